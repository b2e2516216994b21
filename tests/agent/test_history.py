"""What a new agent makes of the status and the journal that an earlier one has left."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from keel.agent.history import History
from keel.agent.inputs.node import NodeView
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.facts.snapshot import Facts
from keel.state.journal import Journal, Record, RolledBack

UNDONE = RolledBack(revision="r", reason="RebootedInChange", message="")


@pytest.mark.parametrize(
    ("result", "stored", "requeued"),
    [
        pytest.param("success", {}, None, id="a-success"),
        pytest.param("success", {"revision": "r", "attempts": 1}, "Unfinished", id="a-failure-was-not-reported"),
        pytest.param("success", {"rolled_back": UNDONE}, "Unfinished", id="a-rollback-was-not-reported"),
        pytest.param("success", {"revision": "other", "attempts": 1}, None, id="another-revision-failed"),
        pytest.param("error", {"revision": "r", "attempts": 1}, None, id="a-failure-waits-for-its-retry"),
    ],
)
def test_a_config_is_due_if_its_status_has_missed_a_failure(tmp_path, result, stored, requeued):
    journal, ref = Journal(tmp_path), ConfigRef("default", "app", "uid")
    journal.write(Record(config=ref.key, boot_id="boot", **stored))
    entry = NodeEntry(last_run_time=datetime.now(UTC), last_result=result, revision="r")
    view = NodeView("node", "boot", Facts(), False, datetime.now(UTC), False)

    assert History(journal).last_run(SimpleNamespace(config=None, ref=ref, entry=entry), view).requeued == requeued
