"""The node's pure rules: when it asks for maintenance, when it reboots, what it does next and what it says."""

import dataclasses
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from keel.api import progress
from keel.api.v1.nodeadmission import Answer, Stage
from keel.api.v1.status import NodeEntry, Phase
from keel.engine.request import EnsureResult, RebootRequest
from keel.reconcile import needs, reboots
from keel.reconcile.maintenance import machine, notices
from keel.reconcile.maintenance.machine import Action, End, Observed
from keel.reconcile.needs import Finding, Need
from keel.state.journal import RebootCause, Reboots, VisitHistory
from keel.state.visit import Request, Visit

NOW, HOUR = datetime(2026, 1, 3, tzinfo=UTC), timedelta(hours=1)
DIFFERS, UNSURE = Finding(differs=True, params="p"), Finding(differs=False, unsure=True, params="p")
UPSTREAM = dataclasses.replace(DIFFERS, pending_reason="UpgradesPending")
SHOWN, ASKED = RebootRequest("shown", ""), RebootRequest("asked", "", observed=False)
PENDING = {"shown": RebootCause(message="", observed=True), "asked": RebootCause(message="")}
REQUEST = Request(uid="u", revision="r", disruption="Reboot", kind="change")
APPLIED = NodeEntry(phase=Phase.APPLIED, revision="r", last_result="success")


def cases(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table)


@cases(
    ("finding", "history", "requested", "need"),
    {
        "no-difference": (Finding(differs=False), {}, True, None),
        "new": (DIFFERS, {}, False, Need("change")),
        "unsure-and-new": (UNSURE, {}, False, Need("change")),
        "unsure-and-applied": (UNSURE, {"applied": "p"}, False, None),
        "unsure-and-run": (UNSURE, {"applied": "p"}, True, Need("change")),
        "unsure-with-new-facts": (UNSURE, {"applied": "old"}, False, Need("drift")),
        "retry": (DIFFERS, {"visits": 2, "visited_at": NOW}, False, Need("retry", NOW + timedelta(minutes=4))),
        "retry-at-most-a-day": (DIFFERS, {"visits": 999, "visited_at": NOW}, False, Need("retry", NOW + 24 * HOUR)),
        "run-ends-the-pause": (DIFFERS, {"visits": 2, "visited_at": NOW}, True, Need("change")),
        "drift-again": (DIFFERS, {"applied": "p", "repaired_at": NOW - HOUR}, False, Need("drift", NOW + 23 * HOUR)),
        "drift-a-day-later": (DIFFERS, {"applied": "p", "repaired_at": NOW - 24 * HOUR}, False, Need("drift")),
        "clock-set-back": (DIFFERS, {"applied": "p", "repaired_at": NOW + HOUR}, False, Need("drift")),
        "upstream": (UPSTREAM, {"applied": "p"}, False, Need("upstream", reason="UpgradesPending")),
        "other-params-are-not-upstream": (UPSTREAM, {"applied": "old"}, False, Need("drift")),
    },
)
def test_a_config_asks_only_for_a_difference_and_not_too_often(finding, history, requested, need):
    assert needs.need_of(finding, VisitHistory(revision="r", **history), requested=requested, now=NOW) == need


def test_each_ticket_counts_as_one_try():
    history = VisitHistory(revision="r", applied="p")
    for ticket in ("a", "a", "b"):
        history = needs.after_admission(history, ticket, "drift", None, NOW)
    assert (history.visits, history.applied, history.repaired_at) == (2, "", NOW)


@cases(
    ("stored", "run_request", "expected"),
    {
        "same-boot": ({"boot_id": "now"}, None, (["shown", "asked"], (), 1)),
        "keels-reboot": ({"requested": True}, None, ([], ("shown", "asked"), 2)),
        "anothers-reboot-is-no-try": ({}, None, ([], ("asked",), 1)),
        "edited": ({"boot_id": "now", "revision": "old", "done": ("x",)}, None, (["shown", "asked"], (), 0)),
        "keel-run": ({"requested": True}, "q", ([], ("shown", "asked"), 0)),
    },
)
def test_the_record_of_reboots_follows_the_boot_and_the_change(stored, run_request, expected):
    resolved = SimpleNamespace(revision="r", role_digest=None, candidate=SimpleNamespace(run_request=run_request))
    known = reboots.current(Reboots(**{"revision": "r", "pending": PENDING, "count": 1} | stored), resolved, "now")
    assert (list(known.pending), known.done, known.count) == expected


@cases(
    ("stored", "result", "check", "expected"),
    {
        "asks": ({}, {"reboots": (SHOWN, ASKED)}, False, (["shown", "asked"], (), 0)),
        "a-check-keeps-only-what-shows": ({}, {"reboots": (SHOWN, ASKED)}, True, (["shown"], (), 0)),
        "a-change-that-is-only-checked": ({}, {"reboots": (SHOWN,), "changed": True}, True, ([], (), 0)),
        "what-showed-is-gone": ({"pending": PENDING}, {}, False, (["asked"], (), 0)),
        "a-failure-clears-nothing": ({"pending": PENDING}, {"ok": False}, False, (["shown", "asked"], (), 0)),
        "outlives-its-reboot": ({"done": ("shown",), "count": 1}, {"reboots": (SHOWN,)}, False, ([], ("shown",), 1)),
        "cured": ({"done": ("shown",), "count": 1}, {}, False, ([], (), 0)),
        "a-task-is-done": ({"done": ("asked",)}, {"rebooted_for": ("asked",)}, False, ([], ("asked",), 0)),
        "too-many": ({"count": reboots.MOST}, {"reboots": (SHOWN,)}, False, ([], (), reboots.MOST)),
    },
)
def test_a_run_adds_only_reboots_that_can_help(stored, result, check, expected):
    result = EnsureResult(**{"ok": True, "changed": False} | result)
    known = reboots.after_run(Reboots(revision="r", **stored), result, check=check)
    assert (list(known.pending), known.done, known.count) == expected


HELD, ON_TRIAL = {"held": {"a/b": ""}}, {"on_trial": True, "trial_passed": True, "node_ready": True}
REBOOT = {"reboot_pending": True}


@cases(
    ("stage", "stored", "seen", "step"),
    {
        "offered": (None, {}, {"offer": "Offered"}, Action.ACCEPT),
        "offered-for-nothing": (None, {"requests": {}}, {"offer": "Offered"}, End("Withdrawn")),
        "drained-and-never-accepted": (None, {}, {"granted": True}, End("Withdrawn")),
        "a-grant-alone": ("Accepted", {}, {"offer": "Draining", "granted": True}, Action.WAIT),
        "offer-unknown": ("Accepted", {}, {"offer": None}, Action.WAIT),
        "offer-gone": ("Accepted", {}, {"offer": ""}, End("Withdrawn")),
        "drained": ("Accepted", {}, {"granted": True}, Action.ADMIT),
        "no-grant": ("Accepted", {}, {}, End("Withdrawn")),
        "too-late": ("Accepted", {}, {"granted": True, "window_closed": True}, End("WindowClosed")),
        "node-unknown": ("Accepted", {}, {"granted": True, "in_service": None}, Action.WAIT),
        "uncordoned": ("Accepted", {}, {"granted": True, "in_service": True}, End("Uncordoned")),
        "another-node": ("Changing", {}, {"node_uid": "new"}, End("NodeDeleted")),
        "running": ("Changing", {}, REBOOT | {"running": True}, Action.WAIT),
        "begun-work-ends": ("Changing", {}, REBOOT | {"window_closed": True}, Action.PREPARE_REBOOT),
        "unhealthy": ("Changing", HELD, REBOOT, Action.HOLD),
        "done": ("Changing", {}, {}, End()),
        "reboot": ("Rebooting", {}, REBOOT, Action.REBOOT),
        "no-reboot-blind": ("Rebooting", {}, REBOOT | {"in_service": None}, Action.WAIT),
        "no-reboot-in-service": ("Rebooting", {}, REBOOT | {"in_service": True}, End("Uncordoned")),
        "reboot-overdue": ("Rebooting", {"reboot_by": 5}, REBOOT, Action.FAIL_REBOOT),
        "going-down": ("Rebooting", {"reboot_by": 5}, REBOOT | {"shutting_down": True}, Action.WAIT),
        "reboot-without-a-cause": ("Rebooting", {}, {"running": True}, Action.CANCEL_REBOOT),
        "back": ("Rebooting", {}, {"boot_id": "new"}, Action.NOTE_BOOT),
        "verified-though-uncordoned": ("Verifying", {}, {"in_service": True, "running": True}, Action.WAIT),
        "trial-passed": ("Verifying", {}, ON_TRIAL, Action.COMMIT),
        "trial-not-ready": ("Verifying", {}, ON_TRIAL | {"node_ready": False}, Action.WAIT),
        "trial-unhealthy": ("Verifying", HELD, ON_TRIAL, Action.WAIT),
        "trial-edited": ("Verifying", {"may_commit": False}, ON_TRIAL, Action.WAIT),
        "held": ("Held", HELD, {}, Action.WAIT),
        "held-and-corrected": ("Held", HELD, {"granted": True}, Action.ADMIT),
        "held-and-restored": ("Held", HELD, {"offer": "Restoring"}, End("Uncordoned")),
    },
)
def test_the_next_step_of_a_visit(stage, stored, seen, step):
    visit = Visit(**{"ticket": "t", "stage": stage, "requests": {"a/b": REQUEST}, "reboot_by": 20} | stored)
    assert machine.next_step(visit, Observed(**{"offer": "Drained", "in_service": False} | seen), now=10) == step


@cases(
    ("stage", "request_", "phase", "reason"),
    {
        "change": (None, {}, "Waiting", "AwaitingMaintenance"),
        "drift": (None, {"kind": "drift"}, "Drifted", "AwaitingMaintenance"),
        "upstream": (None, {"kind": "upstream", "reason": "UpgradesPending"}, "Applied", "UpgradesPending"),
        "draining": ("Accepted", {}, "Waiting", "Draining"),
        "in-place": ("Accepted", {"disruption": "InPlace"}, "Waiting", "AwaitingMaintenance"),
        "upstream-begun": ("Changing", {"kind": "upstream", "admitted": True}, "Waiting", "Admitted"),
        "verifying": ("Verifying", {"admitted": True}, "Waiting", "Rebooting"),
    },
)
def test_only_an_upstream_release_leaves_an_asking_entry_applied(stage, request_, phase, reason):
    visit, request = Visit(ticket="t", stage=stage), REQUEST.model_copy(update=request_)
    entry = notices.of_request(visit, request, obstacle="", has_failed=False).over(APPLIED)
    assert (entry.phase, entry.reason, entry.maintenance.requested) == (phase, reason, "t")
    assert progress.has_applied(entry) == (phase == "Applied")


def test_drift_that_must_wait_is_contested_and_asks_for_nothing():
    entry = notices.of_a_pause("r", Need("drift", NOW)).over(APPLIED)
    assert (entry.phase, entry.reason, entry.maintenance) == ("Drifted", "Contested", None)


@cases(
    ("ticket", "stage", "answer"),
    {
        "not-accepted-yet": ("t", None, None),
        "held": ("t", "Held", ("Held", "ChangeFailed")),
        "the-last-visit": ("last", None, ("Done", "WindowClosed")),
        "unknown": ("other", "Held", ("Done", "Withdrawn")),
    },
)
def test_an_offer_is_answered_by_its_ticket(ticket, stage, answer):
    previous = Answer(ticket="last", stage=Stage.DONE, reason="WindowClosed")
    said = notices.answer_to(ticket, Visit(ticket="t", stage=stage, previous=previous))
    assert (said and (said.stage, said.reason)) == answer
