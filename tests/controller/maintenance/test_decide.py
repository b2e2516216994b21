"""The rules that take hours of the clock or many nodes, in the simulated cluster."""

from datetime import UTC, datetime, timedelta

import pytest

from keel.api.v1.maintenance import Maintenance
from keel.api.v1.status import MaintenanceRequest, NodeEntry, Tickets
from keel.controller.maintenance import holds
from keel.controller.rollout.snapshot import Hold
from tests.controller.maintenance.world import DELAY, World

EVENING = {"start": "18:00", "duration": "1h", "timeZone": "UTC"}
YES = {"canary": "yes"}


def at(stage, names="ab", **settings):
    """Return a world with one config, whose first node has come to the stage."""
    world = World(names, **settings)
    world.add("x")
    world.stubborn = {"a"} if stage == "Draining" else set()
    world.until(lambda: world.stage("a") == stage and world.nodes["a"].cordoned)
    return world


def test_a_node_goes_thirty_seconds_after_its_newest_request():
    world = World("ab")
    world.add("x")
    world.round(seconds=20)
    world.add("y")
    asked = world.now
    world.until(lambda: world.record.visits, seconds=1)
    assert world.record.visits["a"].since - asked == DELAY
    assert world.record.visits["a"].configs == ["x", "y"]


def test_a_node_waits_for_a_full_rollout_and_holds_nothing_meanwhile():
    world = World("ab", budgets=[{"maxUnavailable": 2}])
    world.add("narrow", maxUnavailable=1)
    world.add("wide")
    world.until(lambda: world.stage("a") == "Rebooting")
    assert world.decision.waiting["b"].reason == "AwaitingRollout"
    assert list(world.configs["wide"].record.slots) == list(world.record.visits) == ["a"]
    world.until(world.is_at_rest)
    assert world.drains == {"a": 1, "b": 1}


@pytest.mark.parametrize("fault", ["stalled", "suspended"])
def test_a_node_goes_without_a_rollout_that_has_stopped(fault):
    world = World("ab")
    world.add("good")
    world.add("stopped", bad=fault == "stalled")
    world.configs["stopped"].suspended = fault == "suspended"
    world.until(lambda: world.order() == "ab" and not world.record.visits)
    assert [key for name, key, _ in world.worked if name == "b"] == ["good"]


def add_chain(world, *, bad=False):
    world.add("base", bad=bad)
    world.add("middle", needs=("base",))
    world.add("top", needs=("middle",))


@pytest.mark.parametrize("fault", ["stalled", "suspended"])
def test_no_node_is_drained_for_the_dependents_of_a_rollout_that_has_stopped(fault):
    world = World("ab")
    add_chain(world, bad=fault == "stalled")
    world.configs["base"].suspended = fault == "suspended"
    world.run_for(minutes=20)
    assert world.drains == ({"a": 1} if fault == "stalled" else {})
    assert world.says("top") == "DependencyNotReady"

    world.edit("base")
    world.configs["base"].suspended = False
    world.until(world.is_at_rest)
    assert world.drains["b"] == 1


def test_a_visit_for_another_config_grants_nothing_to_those_dependents():
    world = World("ab")
    add_chain(world)
    world.configs["base"].suspended = True
    world.add("other")
    world.until(lambda: world.order() == "ab" and not world.record.visits)
    assert {key for _, key, _ in world.worked} == {"other"}


def test_a_drain_is_given_up_once_only_dependents_are_left():
    world = World("ab")
    add_chain(world)
    world.stubborn = {"a"}
    world.until(lambda: world.nodes["a"].cordoned)
    world.configs["base"].suspended = True
    world.until(lambda: not world.record.visits, rounds=10)
    assert (world.worked, world.nodes["a"].cordoned) == ([], False)


def test_dependents_follow_a_config_that_joins_at_the_end_of_the_drain():
    world = World("ab")
    add_chain(world)
    world.configs["base"].suspended = True
    world.add("other")
    world.stubborn = {"a"}
    world.until(lambda: world.nodes["a"].cordoned)
    world.stubborn = set()
    while world.stage("a") != "Drained":
        world.control()
    world.configs["base"].suspended = False
    world.until(world.is_at_rest)
    assert world.drains == {"a": 1, "b": 1}


def test_canaries_go_first_and_wait_for_no_other_rollout():
    world = World("abc", {"b": {"x": "yes"}, "c": {"y": "yes"}})
    for key in "xy":
        world.add(key, canary={"matchLabels": {key: "yes"}})
    world.until(world.is_at_rest)
    assert [name + key for name, key, _ in world.worked] == ["bx", "cx", "cy", "ax", "ay", "by"]
    assert world.drains == {"a": 1, "b": 2, "c": 1}


def test_a_hurt_node_gets_the_correction_first_and_the_leaders_node_goes_last():
    world = World("abc", {"c": YES})
    world.own_node = "a"
    world.add("x", bad=True, canary={"matchLabels": YES})
    world.until(lambda: world.worked and not world.record.visits)
    world.configs["x"].rules = world.configs["x"].rules.model_copy(update={"canary": None})
    world.edit("x")
    world.until(world.is_at_rest)
    assert [name for name, *_ in world.worked] == ["c", "c", "b", "a"]


def test_the_slot_is_kept_until_the_entries_have_followed_the_answer():
    world = World("ab", soak="0s")
    world.add("x", bad=True)
    world.until(lambda: world.stage("a") == "Restoring")
    world.asleep = {"a"}
    world.run_for(hours=1)
    assert (list(world.record.visits), world.nodes["a"].cordoned) == (["a"], False)
    world.asleep = set()
    world.run_for(hours=1)
    assert (world.record.visits, world.order(), world.configs["x"].hold.reason) == ({}, "a", "RolloutStalled")


def test_a_rollout_that_stalls_during_a_drain_grants_nothing():
    world = World("ab", budgets=[{"maxUnavailable": 2}])
    world.add("x", bad=True)
    world.stubborn = {"b"}
    world.until(lambda: world.worked and not world.record.visits)
    assert (world.order(), world.nodes["b"].cordoned, world.record.backoffs) == ("a", False, {})


def test_an_offer_that_is_not_answered_is_withdrawn_and_another_node_goes():
    world = World("ab")
    world.add("x")
    world.round()
    world.asleep = {"a"}
    world.until(lambda: world.stage("a") == "Offered")
    offered = world.record.visits["a"].since
    world.until(lambda: world.stage("b"))
    assert timedelta(minutes=2) <= world.now - offered < timedelta(minutes=3)
    assert (world.drains, world.offers["a"], world.says("x")) == ({}, None, "OfferUnanswered")


def test_a_node_that_cannot_be_drained_is_passed_over_for_twice_as_long_each_time():
    world, pauses = at("Draining"), []
    for failures in range(1, 8):
        world.until(lambda count=failures: getattr(world.record.backoffs.get("a"), "failures", 0) == count, seconds=600)
        pauses.append(world.record.backoffs["a"].until - world.record.visits["a"].since)
    assert pauses == [timedelta(hours=each) for each in (1, 2, 4, 8, 16, 24, 24)]


def test_three_failed_drains_in_a_row_pause_all_visits_for_an_hour():
    world = World("abcd", drain={"timeout": "1m"})
    world.add("x")
    world.stubborn = set("abc")
    world.until(lambda: world.record.paused_until)
    world.run_for(minutes=58)
    assert (world.record.visits, world.says("x")) == ({}, "DrainBlocked")
    world.run_for(minutes=10)
    assert world.order() == "d"


@pytest.mark.parametrize(
    ("change", "result"),
    [
        (lambda world: setattr(world, "settings", None), "MaintenanceOff"),
        (lambda world: setattr(world, "settings", Maintenance(budgets=[{"maxUnavailable": 0}])), "Frozen"),
        (lambda world: setattr(world, "settings", Maintenance(windows=[EVENING])), "WindowClosed"),
        (lambda world: world.edit_node("a", paused=True), "Paused"),
        (lambda world: setattr(world.configs["x"], "suspended", True), "Withdrawn"),
    ],
)
def test_a_drain_is_given_up_with_no_grant_and_no_cordon_left(change, result):
    world = at("Draining")
    change(world)
    world.control()
    assert world.record.visits["a"].result == result
    world.until(lambda: not world.stage("a"))
    assert (world.nodes["a"].cordoned, world.nodes["a"].marked) == (False, False)
    assert (world.worked, world.record.backoffs) == ([], {})


def test_no_drain_begins_before_a_window_or_goes_on_into_its_last_minutes():
    world = World("ab", windows=[EVENING], drain={"timeout": "2h"})
    world.add("x")
    world.stubborn = {"a"}
    world.run_for(hours=5)
    assert (world.says("x"), world.decision.due) == ("AwaitingWindow", datetime(2026, 1, 5, 18, tzinfo=UTC))
    world.until(lambda: world.nodes["a"].cordoned, seconds=60)
    assert world.offers["a"].not_after == datetime(2026, 1, 5, 18, 45, tzinfo=UTC)
    world.until(lambda: not world.nodes["a"].cordoned, seconds=60)
    assert f"{world.now:%H:%M}" == "18:46"


def test_work_that_has_begun_ends_though_maintenance_is_switched_off():
    world = at("Rebooting")
    world.settings = None
    world.until(lambda: not world.record.visits)
    assert (world.order(), world.nodes["a"].cordoned, world.says("x")) == ("a", False, "MaintenanceOff")


def test_a_node_that_takes_hours_to_come_back_keeps_its_slot():
    world = at("Rebooting")
    world.asleep = {"a"}
    world.run_for(minutes=29)
    assert world.says("x") == "BudgetFull"
    world.run_for(hours=30)
    assert (world.says("x"), list(world.record.visits)) == ("NodeNotBack", ["a"])
    world.asleep = set()
    world.until(world.is_at_rest)
    assert (world.order(), world.nodes["a"].cordoned) == ("ab", False)


def test_a_volume_that_stays_mounted_holds_the_grant_for_two_minutes():
    world = World("ab")
    world.add("x")
    world.volumes = {"a"}
    world.until(lambda: world.drains)
    emptied = world.now
    world.until(lambda: world.offers["a"].stage == "Drained")
    assert timedelta(minutes=2) <= world.now - emptied < timedelta(seconds=150)
    assert world.record.visits["a"].reason == "VolumesInUse"


def test_nothing_is_evicted_until_load_balancers_have_had_their_time():
    world = at("Draining", drain={"loadBalancerDelay": "5m"})
    world.stubborn = set()
    world.run_for(minutes=4)
    assert not world.drains
    world.run_for(minutes=2)
    assert world.drains == {"a": 1}


def test_a_daemon_that_never_returns_keeps_the_cordon_until_someone_says_to_go_on():
    world = at("Rebooting")
    world.daemons_down = {"a"}
    world.run_for(hours=1)
    assert (world.says("x"), world.nodes["a"].cordoned) == ("NodeNotBack", True)
    world.edit_node("a", maintenance_now="1")
    world.until(world.is_at_rest)
    assert world.nodes["a"].maintenance_now == ""


@pytest.mark.parametrize("way_out", ["correction", "uncordon", "maintenance-now"])
def test_a_held_node_keeps_its_slot_until_someone_acts(way_out):
    world = World("ab", windows=[EVENING | {"start": "12:00"}], drain={"skip": way_out == "maintenance-now"})
    world.holds = True
    world.add("x", bad=True)
    world.until(lambda: world.stage("a") == "Held")
    world.run_for(hours=3)
    assert (world.says("x"), list(world.record.visits), world.offers["a"].not_after) == ("NodeHeld", ["a"], None)
    if way_out == "correction":
        world.edit("x")
    elif way_out == "uncordon":
        world.uncordon("a")
    else:
        world.edit_node("a", maintenance_now="1")
    world.until(lambda: not world.record.visits)
    assert [each[2] for each in world.worked] == ["r1", "r2"][: 1 + (way_out == "correction")]
    assert world.drains["a"] <= 1
    assert not world.nodes["a"].cordoned


def test_a_change_in_place_touches_no_node_and_takes_no_draining_config_along():
    world = World("ab")
    world.add("x", "InPlace")
    world.until(lambda: world.stage("a") == "Offered")
    world.add("y", "Drain")
    world.until(lambda: world.worked)
    assert (world.worked, world.drains, world.nodes["a"].marked) == ([("a", "x", "r1")], {}, False)


@pytest.mark.parametrize(
    ("tainted", "ticket", "level"), [(False, "t", "Drain"), (True, "", "Drain"), (False, "", None)]
)
def test_an_entry_gets_no_more_than_its_config_allows_and_skips_the_rollout_only_on_a_new_node(tainted, ticket, level):
    world = World("ab")
    world.add("x", "Drain")
    world.asleep = set("ab")
    world.edit_node("a", unconfigured=tainted)
    wanted, rollout = MaintenanceRequest(requested="T", disruption="Reboot"), Tickets(requested=ticket, revision="r1")
    world.configs["x"].entries["a"] = NodeEntry(node_uid="a", maintenance=wanted, rollout=rollout)
    world.run_for(minutes=1)
    assert getattr(world.offers.get("a"), "disruption", None) == level


@pytest.mark.parametrize(("completed", "visits"), [("r1", 1), (None, 2)])
def test_a_node_that_has_the_completed_revision_is_not_new_though_its_taint_is_still_there(completed, visits):
    world = World("ab", windows=[EVENING])
    world.add("x")
    world.edit_node("a", unconfigured=True)
    world.until(lambda: world.order() == "a" and not world.record.visits)
    world.configs["x"].completed = completed
    world.edit("x")
    world.run_for(minutes=10)
    assert world.reboots == {"a": visits}


def test_a_tainted_node_that_has_pods_waits_like_any_other():
    world = World("ab", windows=[EVENING])
    world.add("x")
    world.stubborn = {"a"}
    for name in "ab":
        world.edit_node(name, unconfigured=True)
    world.run_for(minutes=10)
    assert (world.order(), world.says("x")) == ("b", "AwaitingWindow")


@pytest.mark.parametrize(
    ("rollout", "visits", "all_applied", "shown"),
    [
        (None, "AwaitingWindow", True, None),
        (None, "NoWindow!", True, "NoWindow"),
        (None, "AwaitingWindow", False, "AwaitingWindow"),
        ("RollingOut", "BudgetFull", False, "BudgetFull"),
        ("RolloutStalled!", "BudgetFull", False, "RolloutStalled"),
        ("RolloutStalled!", "NodeHeld!", False, "NodeHeld"),
    ],
)
def test_the_condition_names_what_matters_most(rollout, visits, all_applied, shown):
    first, second = (each and Hold(each.rstrip("!"), "", stalled="!" in each) for each in (rollout, visits))
    assert getattr(holds.combine(first, second, all_applied=all_applied), "reason", None) == shown
