from datetime import UTC, datetime, timedelta

import pytest

from keel.api.v1.status import NodeEntry
from keel.reconcile.select import decide, resolve
from tests import samples
from tests.keelconfig.effective import combine
from tests.reconcile.passes import Passes

COMBINED = combine(
    {
        "onFailureStrategies": [{"name": "patient", "strategy": {"retries": 1, "rollback": True}}],
        "defaultOnFailureStrategy": "patient",
        "clusterRoles": ["ntp"],
    }
)


@pytest.fixture
def passes(busybox_root):
    (busybox_root / "app").write_text("old")
    return Passes(busybox_root)


@pytest.mark.parametrize(("checks_needed", "content"), [(2, "new"), (3, "old")])
def test_a_change_is_tried_again_so_often_and_then_rolled_back(passes, checks_needed, content):
    check = {"command": f"echo >>/checks; test $(wc -l </checks) -ge {checks_needed}", "timeout": "1ms"}
    [outcome] = passes.apply(
        samples.nodeconfig(params={"path": "/app", "content": "new"}, healthCheck=check), effective=COMBINED
    )
    assert ((passes.root / "app").read_text(), (passes.root / "checks").read_text()) == (content, "\n\n")
    assert (outcome.rolled_back, outcome.changed) == (content == "old", content == "new")


def test_a_type_that_cannot_roll_back_does_without_the_default_and_refuses_it_by_name(passes):
    spec = {"type": "script", "params": {"check": "test -e /done", "apply": "touch /done"}}
    assert passes.apply(samples.nodeconfig(**spec), effective=COMBINED)[0].reason == "Changed"
    assert (
        passes.apply(samples.nodeconfig(onFailureStrategy="patient", **spec), effective=COMBINED)[0].reason
        == "CannotRollBack"
    )


def test_a_cluster_role_satisfies_a_dependency_and_no_other_does(passes):
    for role, reason in (("ntp", "Changed"), ("dns", "DependencyNotReady")):
        config = samples.nodeconfig(params={"path": "/app", "content": role}, dependsOn=[{"role": role}])
        assert passes.apply(config, effective=COMBINED)[0].reason == reason


@pytest.mark.parametrize(
    ("failures", "revision_known", "rests"), [(1, True, False), (2, True, True), (9, False, False)]
)
def test_only_failures_of_the_revision_itself_use_up_its_retries(failures, revision_known, rests):
    limited = combine({"onFailureStrategies": [{"name": "twice", "strategy": {"retries": 1}}]})
    config, now = limited.parse(samples.nodeconfig(onFailureStrategy="twice")), datetime.now(UTC)
    resolved = resolve.resolve(resolve.Candidate(config.ref, 0, None, config), timedelta(hours=1))
    entry = NodeEntry(last_run_time=now, last_result="error", revision=resolved.revision if revision_known else "")
    assert (decide.decide(resolved, {}, decide.LastRun(entry, failures), now) == decide.Rest()) is rests
