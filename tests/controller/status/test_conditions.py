from datetime import UTC, datetime, timedelta

import pytest

from keel.api import progress
from keel.api.progress import NodeInfo
from keel.api.v1 import status
from keel.api.v1.status import NodeConfigStatus, NodeEntry
from keel.controller.rollout.snapshot import Hold
from keel.controller.status import conditions as status_conditions
from keel.controller.status.conditions import ConfigTarget
from keel.errors import InputError, KeelError

NOW = datetime(2026, 10, 15, 12, tzinfo=UTC)
BEFORE, LATER = NOW - timedelta(hours=1), NOW + timedelta(hours=1)
DOWN = {"ready": False, "not_ready_since": BEFORE}
NEW = NodeConfigStatus()


def ran(**fields):
    usual = {"last_result": "success", "phase": "Applied", "revision": "new", "observed_generation": 2, "node_uid": "u"}
    return NodeEntry(**usual | fields)


def failed(**fields):
    return ran(**{"last_result": "error", "phase": "Failed", "reason": "TaskFailed", "message": "Disk full."} | fields)


KINDS = {
    "applied": ({}, ran()),
    "failed": ({}, failed()),
    "waiting": ({}, None),
    "paused": ({"paused": True}, None),
    "drifted": ({}, ran(phase="Drifted")),
    "down": (DOWN, None),
}


def judge(kinds, previous=NEW, now=NOW, **target):
    named = {f"node-{index}": KINDS[kind] for index, kind in enumerate(kinds.split())}
    nodes = [NodeInfo(name, "u", **fields) for name, (fields, _) in named.items()]
    entries = {name: entry for name, (_, entry) in named.items() if entry}
    return status_conditions.judge(
        ConfigTarget(**{"generation": 2, "revision": "new"} | target), nodes, entries, previous, now
    )


@pytest.mark.parametrize(
    ("node", "entry", "state"),
    [
        pytest.param({}, None, "waiting", id="no-entry"),
        pytest.param({}, ran(), "applied", id="applied"),
        pytest.param({}, ran(observed_generation=1), "applied", id="suspending-moved-the-generation"),
        pytest.param({}, ran(revision="old"), "waiting", id="trigger-changed"),
        pytest.param({}, ran(node_uid="earlier"), "waiting", id="another-nodes-entry"),
        pytest.param({}, ran(revision=""), "waiting", id="success-of-no-revision"),
        pytest.param({}, ran(restart_pending=True), "waiting", id="restart-pending"),
        pytest.param({}, ran(phase="Novel"), "waiting", id="phase-of-a-later-release"),
        pytest.param({}, ran(phase="Waiting"), "applied", id="edited-back-while-held"),
        pytest.param({}, failed(), "failed", id="failed"),
        pytest.param({}, failed(revision="old"), "waiting", id="old-failure"),
        pytest.param({}, failed(revision=""), "failed", id="could-not-read-this-generation"),
        pytest.param({}, failed(revision="", observed_generation=1), "waiting", id="could-not-read-an-old-one"),
        pytest.param(DOWN, ran(revision="old"), "unreachable", id="down-since-before"),
        pytest.param(DOWN, ran(), "applied", id="down-but-applied"),
        pytest.param(DOWN, failed(), "failed", id="down-but-failed"),
        pytest.param(DOWN | {"not_ready_since": LATER}, None, "waiting", id="went-down-after"),
        pytest.param(DOWN | {"not_ready_since": NOW}, None, "waiting", id="went-down-in-the-same-second"),
        pytest.param({"ready": False}, None, "waiting", id="no-ready-condition"),
    ],
)
def test_only_its_own_run_of_this_revision_counts_for_a_node(node, entry, state):
    found = progress.classify(NodeInfo("a", "u", **node), entry, revision="new", generation=2, revision_time=NOW)
    assert found == state


@pytest.mark.parametrize(("truth", "since"), [("True", None), ("False", BEFORE), ("Unknown", BEFORE)])
def test_a_heartbeat_changes_nothing_that_is_kept_of_a_node(truth, since):
    for beat in (NOW, LATER):
        times = {"lastTransitionTime": BEFORE.isoformat(), "lastHeartbeatTime": beat.isoformat()}
        conditions = [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": truth, **times}]
        raw = {"metadata": {"name": "a", "uid": "u"}, "status": {"conditions": conditions}}
        kept = NodeInfo("a", "u", ready=since is None, not_ready_since=since, ready_since=None if since else BEFORE)
        assert NodeInfo.of(raw) == kept


@pytest.mark.parametrize(
    ("kinds", "target", "ready", "reason", "also"),
    [
        ("", {}, "True", "NoMatchingNodes", []),
        ("applied", {"hold": Hold("RollingOut", "Soaking.")}, "False", "RollingOut", ["Reconciling"]),
        ("waiting", {"hold": Hold("RolloutStalled", "A.", stalled=True)}, "False", "RolloutStalled", ["Stalled"]),
        ("failed", {"hold": Hold("RollingOut", "Soaking.")}, "False", "NodesFailed", ["Reconciling"]),
        ("applied down", {"reverting": True}, "False", "Reverting", ["Reconciling"]),
        ("applied applied", {}, "True", "Applied", []),
        ("applied down", {}, "True", "NodesUnreachable", []),
        ("applied waiting", {}, "False", "Progressing", ["Reconciling"]),
        ("paused waiting", {}, "False", "Progressing", ["Reconciling"]),
        ("applied paused", {}, "False", "NodesPaused", []),
        ("applied drifted", {"audit": True}, "True", "NodesDrifted", []),
        ("applied drifted", {}, "False", "NodesDrifted", []),
        ("failed waiting", {}, "False", "NodesFailed", ["Reconciling"]),
        ("failed paused", {}, "False", "NodesFailed", []),
        ("failed applied down", {}, "False", "NodesFailed", ["Stalled"]),
        ("applied waiting", {"suspended": True}, "False", "Suspended", []),
        ("applied", {"suspended": True}, "True", "Applied", []),
        ("", {"revision": InputError(reason="Bad", message="Bad.")}, "False", "InvalidSpec", ["Stalled"]),
        ("applied", {"revision": KeelError(reason="Denied", message="No.")}, "Unknown", "Denied", ["Stalled"]),
    ],
)
def test_the_conditions_say_what_kstatus_needs(kinds, target, ready, reason, also):
    first, *others = judge(kinds, **target).conditions
    assert (first.type, first.status, first.reason) == ("Ready", ready, reason)
    assert [each.type for each in others if each.status == "True"] == also
    assert {each.observed_generation for each in (first, *others)} == {2}


def test_the_summary_counts_each_node_once_and_the_message_names_a_failure():
    found = judge("applied failed failed waiting paused drifted down")
    counts = {"matched": 7, "applied": 1, "failed": 2, "waiting": 2, "drifted": 1, "unreachable": 1}
    assert (found.summary.to_json(), found.applied_of_matched) == (counts, "1/7")
    assert found.condition("Ready").message == "2 of 7 nodes failed. node-1: TaskFailed: Disk full."


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_status_stands_while_only_time_passes(kind):
    stored = judge(kind).to_json()
    assert judge(kind, status.overview_of({"status": stored}), LATER).to_json() == stored


@pytest.mark.parametrize(
    ("entry", "began"),
    [
        pytest.param(ran(last_run_time=BEFORE), BEFORE, id="run-while-no-controller-ran"),
        pytest.param(ran(last_run_time=LATER), NOW, id="clock-ahead"),
        pytest.param(ran(last_run_time=BEFORE, revision="old"), NOW, id="another-revision"),
        pytest.param(ran(last_run_time=BEFORE, observed_generation=1), NOW, id="before-an-edit-that-was-taken-back"),
    ],
)
def test_a_revision_is_as_old_as_its_first_run(entry, began):
    assert status_conditions.judge(ConfigTarget(2, "new"), [], {"a": entry}, NEW, NOW).revision_time == began


def test_times_move_only_with_what_they_date():
    first = judge("waiting waiting")
    assert {each.last_transition_time for each in first.conditions} == {NOW}
    done = judge("applied applied", first, LATER)
    assert [each.last_transition_time for each in done.conditions] == [LATER, LATER, NOW]
    edited = judge("waiting waiting", first, LATER, generation=3, revision="newer")
    assert {each.last_transition_time for each in edited.conditions} == {NOW}
    assert (done.revision_time, edited.revision_time) == (NOW, LATER)


@pytest.mark.parametrize(
    ("kinds", "target", "urgent"),
    [
        ("applied waiting", {}, False),
        ("applied applied", {}, True),
        ("failed failed", {}, True),
        ("waiting waiting", {"generation": 3}, True),
        ("waiting waiting", {"revision": "newer"}, True),
    ],
)
def test_only_counts_can_wait(kinds, target, urgent):
    previous = judge("waiting waiting")
    assert status_conditions.is_urgent(judge(kinds, previous, **target), previous) == urgent
