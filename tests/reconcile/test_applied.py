"""A node that differs from the spec never counts as having applied it."""

from datetime import UTC, datetime

import pytest

from keel.api import progress
from keel.api.v1 import nodeconfig
from keel.api.v1.status import NodeEntry
from keel.controller import taint
from keel.reconcile import local, report
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import decide, resolve
from tests import samples

NODE = progress.NodeInfo("node", "uid")


def resolved(content):
    config = samples.nodeconfig(params={"path": "/a", "content": content}, enforcement="Audit")
    [candidate] = local.candidates([nodeconfig.parse(config)])
    return resolve.resolve(candidate, decide.LONGEST_RETRY)


def verdicts(entry, config):
    """Return what the summary, the taint and a dependent config make of the entry."""
    state = progress.classify(NODE, entry, revision=config.revision, generation=1, revision_time=None)
    return state, taint.is_satisfied(NODE, entry, {config.revision}), decide.has_applied(config, decide.LastRun(entry))


@pytest.mark.parametrize(
    ("found", "waits_with", "state"),
    [
        pytest.param("Drifted", "first", "drifted", id="drifted"),
        pytest.param("Drifted", "edited", "waiting", id="drifted-then-edited-and-edited-back"),
        pytest.param("Unchanged", "first", "applied", id="matching"),
    ],
)
def test_waiting_for_a_dependency_keeps_what_the_last_run_found(found, waits_with, state):
    config = resolved("first")
    ran = report.entry_of(config, Outcome(config.ref, "success", found, ""), NODE.uid, datetime.now(UTC), None)
    blocked = Outcome(config.ref, "skipped", "DependencyNotReady", "waiting for default/base", waiting=True)

    entry = report.waiting_entry(resolved(waits_with), blocked, NODE.uid, ran)

    assert entry.reason == "DependencyNotReady"
    assert verdicts(entry, config) == (state, state == "applied", state == "applied")


@pytest.mark.parametrize(
    "fields", [{"restart_pending": True}, {"phase": "OfALaterRelease"}, {"last_result": None}], ids=str
)
def test_no_reader_takes_an_unfinished_run_for_applied(fields):
    config = resolved("first")
    entry = NodeEntry(
        **{"phase": "Applied", "last_result": "success", **fields}, revision=config.revision, node_uid="uid"
    )
    assert verdicts(entry, config) == ("waiting", False, False)
