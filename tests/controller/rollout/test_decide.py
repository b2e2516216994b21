"""The rules of a rollout, of the taint and of a revert, case by case."""

from datetime import UTC, datetime, timedelta

import pytest

from keel.api.progress import NodeInfo
from keel.api.v1 import revision
from keel.api.v1.noderollout import NodeFailure, NodeRolloutSpec, Slot
from keel.api.v1.policies import Rollout
from keel.api.v1.status import NodeEntry, Tickets
from keel.controller import finalizer, taint
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.rollout.decide import decide
from keel.controller.rollout.snapshot import RolloutSnapshot

NOW = datetime(2026, 10, 15, 12, tzinfo=UTC)
BEFORE = NOW - timedelta(hours=1)
CANARY = {"matchLabels": {"canary": "yes"}}
ASKS = Tickets(requested="next", revision="new", used="t")
ERROR = {"last_result": "error", "phase": "Failed", "reason": "TaskFailed"}
RAN = {"last_result": "success", "phase": "Applied", "revision": "new"}

# What each word of a case says of the Node, its entry, its slot and its failure.
WORDS = {
    "canary": {"node": {"labels": {"canary": "yes"}}},
    "paused": {"node": {"paused": True}},
    "down": {"node": {"ready": False, "not_ready_since": NOW}},
    "away": {"node": {"ready": False, "not_ready_since": BEFORE}},
    "tainted": {"node": {"unconfigured": True}},
    "silent": {},
    "asks": {"entry": {"rollout": ASKS, "phase": "Waiting"}},
    "asks-for-old": {"entry": {"rollout": Tickets(requested="next", revision="old")}},
    "applied": {"entry": RAN},
    "skipped": {"entry": RAN | {"phase": "Skipped"}},
    "errs": {"entry": RAN | ERROR},
    "failed": {"entry": RAN | ERROR, "failure": {"revision": "new"}},
    "retries": {"entry": RAN | ERROR | {"rollout": ASKS, "last_run_time": NOW}},
    "long-since": {"entry": {"last_run_time": BEFORE}},
    "failed-old": {"entry": RAN | ERROR | {"revision": "old"}, "failure": {"revision": "old"}},
    "namesake-failed": {"failure": {"revision": "new", "node_uid": "earlier"}},
    "recovered": {"entry": RAN | {"rollout": Tickets(used="t")}, "failure": {"revision": "new"}},
    "changing": {"slot": {}},
    "used": {"slot": {}, "entry": {"rollout": Tickets(used="t")}},
    "returned": {"slot": {}, "entry": {"rollout": Tickets(requested="next", revision="new", returned="t")}},
    "soaking": {"slot": {"answered": True, "touched": True}},
}


def decision_for(case, now=NOW, record=None, node=None, **rules):
    """Nodes are named a, b, c and so on."""
    nodes, entries, slots, failures = {}, {}, {}, {}
    for name, words in zip("abcdefghij", case.split(", "), strict=False):
        said = {"node": node or {}, "entry": {}}
        for word in words.split():
            said |= {part: said.get(part, {}) | fields for part, fields in WORDS[word].items()}
        nodes[name], entries[name] = NodeInfo(name, "u", **said["node"]), NodeEntry(node_uid="u", **said["entry"])
        if "slot" in said:
            slots[name] = Slot(node_uid="u", revision="new", ticket="t", **said["slot"])
        if "failure" in said:
            failures[name] = NodeFailure(**{"node_uid": "u", "ticket": "t"} | said["failure"])
    record = record or NodeRolloutSpec(config="a/b", config_uid="u", slots=slots, failures=failures)
    return decide(record, RolloutSnapshot(Rollout(**rules), "new", 2, nodes, entries, revision_time=NOW), now)


@pytest.mark.parametrize(
    ("case", "rules", "admitted", "stall"),
    [
        ("asks, asks, asks", {"max_unavailable": 2}, "ab", None),
        ("asks, asks, asks, skipped", {"max_unavailable": "50%"}, "a", None),
        ("asks, changing", {}, "", None),
        ("asks, soaking down", {}, "", None),
        ("asks, returned", {}, "b", None),
        ("asks down, asks down tainted", {}, "b", None),
        ("asks down, asks paused, asks-for-old, asks", {}, "d", None),
        ("asks, canary asks", {"canary": CANARY, "max_unavailable": 2}, "b", None),
        ("asks, canary silent", {"canary": CANARY}, "", None),
        ("asks, canary down", {"canary": CANARY}, "", None),
        ("asks, canary applied soaking", {"canary": CANARY, "max_unavailable": 2, "soak": "1m"}, "", None),
        ("asks, canary away, canary paused, canary skipped", {"canary": CANARY}, "a", None),
        ("returned, canary asks", {"canary": CANARY}, "b", None),
        ("asks, asks", {"canary": CANARY}, "", "NoCanary"),
        ("asks, canary failed", {"canary": CANARY, "max_failures": 5}, "", "CanariesFailed"),
        ("asks, canary failed, canary applied", {"canary": CANARY, "max_failures": 1}, "a", None),
        ("asks, failed", {}, "", "RolloutStalled"),
        ("asks, errs", {}, "", "RolloutStalled"),
        ("asks, used errs", {"max_unavailable": 2}, "", "RolloutStalled"),
        ("asks, used", {}, "", "RolloutStalled"),
        ("asks, failed", {"max_failures": 1}, "a", None),
        ("asks, failed asks down", {"max_unavailable": 2}, "b", "RolloutStalled"),
        ("asks, failed retries, failed retries", {}, "b", "RolloutStalled"),
        ("asks, retries", {}, "b", "RolloutStalled"),
        ("changing, failed retries", {"max_failures": 1}, "", None),
        ("asks, failed retries", {"max_failures": 1}, "b", None),
        ("asks, failed retries, failed retries", {"max_failures": 2, "max_unavailable": 2}, "ab", None),
        ("failed retries, failed retries long-since", {}, "b", "RolloutStalled"),
        ("asks, failed retries soaking", {"max_failures": 1}, "a", None),
        ("asks, failed retries soaking", {"max_failures": 1, "soak": "1m"}, "", None),
        ("asks, failed retries soaking", {"soak": "1m"}, "b", "RolloutStalled"),
        ("failed retries, failed retries soaking", {"soak": "1m"}, "", "RolloutStalled"),
        ("asks, canary failed retries", {"canary": CANARY, "max_failures": 1}, "b", "CanariesFailed"),
        ("asks, canary failed retries soaking, canary applied", {"canary": CANARY, "max_failures": 1}, "a", None),
        ("namesake-failed asks", {}, "", "RolloutStalled"),
        ("errs asks, failed", {}, "", "RolloutStalled"),
        ("failed-old asks, failed", {}, "", "RolloutStalled"),
        ("asks, recovered", {}, "a", None),
        ("asks, recovered", {"soak": "1m"}, "", None),
        ("asks, failed-old", {}, "", None),
        ("asks, failed-old down", {}, "a", None),
        ("canary asks, failed-old asks", {"canary": CANARY}, "b", None),
        ("canary asks, soaking down asks", {"canary": CANARY}, "b", None),
        ("soaking down asks, soaking down asks", {}, "a", None),
    ],
)
def test_who_is_admitted(case, rules, admitted, stall):
    decision = decision_for(case, **rules)
    assert "".join(name for name, each in sorted(decision.record.slots.items()) if each.ticket == "next") == admitted
    assert (decision.hold.reason if decision.hold and decision.hold.stalled else None) == stall


@pytest.mark.parametrize(
    ("case", "complete"),
    [
        ("applied, skipped, away", True),
        ("applied used", True),
        ("away", False),
        ("skipped", False),
        ("applied, paused", False),
        ("applied, down", False),
        ("applied, failed", False),
        ("applied, applied asks", False),
        ("applied soaking down", False),
    ],
)
def test_a_rollout_is_complete_once_every_reachable_node_has_applied_it(case, complete):
    assert decision_for(case, max_failures=1).complete == complete


@pytest.mark.parametrize(("conditions", "slots"), [([], ["b"]), ([{"type": "Ready", "status": "Unknown"}], ["a"])])
def test_a_node_with_no_ready_condition_is_admitted_and_soaks(conditions, slots):
    made = NodeInfo.of({"metadata": {"name": "a", "uid": "u"}, "status": {"conditions": conditions}})
    node = {"ready": made.ready, "has_condition": made.has_condition}
    assert list(decision_for("soaking, asks", node=node, soak="0s").record.slots) == slots


def test_a_soak_is_never_short_and_begins_anew_after_a_flap_that_nobody_saw():
    def at(seconds, record, **node):
        return decision_for("applied used", NOW + timedelta(seconds=seconds), record, node, soak="1m")

    began = at(0.5, None)
    assert began.soak_ends == NOW + timedelta(seconds=61)
    assert (at(60.4, began.record).complete, at(61, began.record).complete) == (False, True)
    assert at(61, began.record, ready_since=BEFORE).soak_ends == NOW + timedelta(seconds=121)


def test_a_soak_that_began_in_the_future_begins_anew():
    ahead = decision_for("applied used", NOW + timedelta(hours=1), soak="40s")
    assert decision_for("applied used", NOW, ahead.record, soak="40s").soak_ends == NOW + timedelta(seconds=40)


@pytest.mark.parametrize(
    ("fields", "applied"),
    [
        ({}, True),
        ({"phase": "Waiting"}, True),
        ({"phase": "Skipped", "last_result": None}, True),
        ({"revision": "old"}, False),
        ({"node_uid": "earlier"}, False),
        ({"restart_pending": True}, False),
        ({"phase": "Drifted"}, False),
        (ERROR | {"phase": "Waiting"}, False),
    ],
)
def test_only_a_whole_success_on_this_node_lifts_the_taint(fields, applied):
    assert taint.is_satisfied(NodeInfo("a", "u"), NodeEntry(**RAN | {"node_uid": "u"} | fields), {"new"}) == applied


@pytest.mark.parametrize(
    ("spec", "metadata", "required"),
    [
        ({"suspend": True}, {}, True),
        ({"interval": "malformed"}, {}, True),
        ({"enforcement": "Audit"}, {}, False),
        ({}, {"deletionTimestamp": "2026-01-01T00:00:00Z"}, False),
    ],
)
def test_a_config_holds_the_taint_unless_it_will_never_change_the_node(spec, metadata, required):
    usual = {"name": "a", "namespace": "b", "uid": "u", "generation": 1, "resourceVersion": "1"}
    raw = {
        "metadata": usual | {"creationTimestamp": "2026-01-01T00:00:00Z"} | metadata,
        "spec": {"type": "file", "requiredForScheduling": True} | spec,
    }
    assert taint.is_required(CachedConfig.of(raw)) == required


@pytest.mark.parametrize(
    "flaw", [{"phase": "Waiting"}, {"revision": "new"}, {"node_uid": "x"}, {"restart_pending": True}, ERROR]
)
def test_only_a_whole_revert_releases_a_share(flaw):
    whole = {"phase": "Reverted", "revision": revision.of_revert("config"), "node_uid": "u"}
    whole["last_result"] = "success"
    found = [finalizer.has_reverted("config", NodeInfo("a", "u"), NodeEntry(**whole | each)) for each in ({}, flaw)]
    assert found == [True, False]
