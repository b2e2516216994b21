"""Visits in which a node, its agent or its peers let the controller down, in the simulated cluster."""

import pytest

from keel.api.v1.status import MaintenanceRequest, NodeEntry, Tickets
from tests.controller.maintenance.world import World

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def take_down(world, name):
    world.edit_node(name, ready=False, not_ready_since=world.now)


@pytest.mark.parametrize("held", [False, True])
def test_a_correction_reaches_a_node_that_its_visit_has_left_not_ready(held):
    world = World("ab")
    world.holds = True
    world.add("x", bad=held)
    world.until(lambda: world.stage("a") == "Verifying")
    take_down(world, "a")
    if held:
        world.until(lambda: world.stage("a") == "Held")
        world.uncordon("a")
    world.run_for(hours=1)
    assert (world.stage("a"), world.says("x")) == ("Restoring", "NodeNotBack")
    world.edit("x")
    world.until(world.is_at_rest)
    assert [name + revision for name, _, revision in world.worked] == ["ar1", "ar2", "br2"]


def test_a_node_that_goes_down_in_its_soak_soaks_again():
    world = World("ab", soak="10m")
    world.add("x")
    world.until(lambda: world.stage("a") and world.record.visits["a"].soaking_since)
    take_down(world, "a")
    world.run_for(minutes=20)
    world.edit_node("a", ready=True, not_ready_since=None)
    world.run_for(minutes=9)
    assert list(world.record.visits) == ["a"]
    world.run_for(minutes=2)
    assert "a" not in world.record.visits


def test_a_slot_that_waits_for_an_agents_results_says_so():
    world = World("ab")
    world.add("x")
    world.until(lambda: world.stage("a") == "Restoring")
    world.asleep = {"a"}
    world.run_for(hours=1)
    assert world.says("x") == "NodeNotBack"
    assert "its agent to report on x" in world.decision.holds["x"].message
    world.asleep = set()
    world.until(world.is_at_rest)


def test_a_control_plane_node_is_not_changed_if_a_peer_goes_down_during_its_drain():
    world = World("abc", dict.fromkeys("abc", CONTROL_PLANE), budgets=[{"maxUnavailable": 3}])
    world.add("x")
    world.stubborn = {"a"}
    world.until(lambda: world.nodes["a"].cordoned)
    take_down(world, "c")
    world.stubborn = set()
    world.run_for(minutes=10)
    assert (world.worked, world.nodes["a"].cordoned, world.says("x")) == ([], False, "BudgetFull")


@pytest.mark.parametrize("new", ["a", "b", "ab"])
def test_a_new_control_plane_node_goes_alone_too(new):
    world = World("ab", dict.fromkeys("ab", CONTROL_PLANE))
    for name in new:
        world.edit_node(name, unconfigured=True)
    world.add("x")
    world.until(lambda: len(world.record.visits) > 1 or (world.worked and world.is_at_rest()))
    assert world.record.visits == {}


@pytest.mark.parametrize(("peer_is_new", "order"), [(False, ""), (True, "ab")])
def test_a_new_control_plane_node_waits_for_a_peer_that_is_down_unless_that_is_new_too(peer_is_new, order):
    world = World("ab", dict.fromkeys("ab", CONTROL_PLANE))
    world.edit_node("a", unconfigured=True)
    world.edit_node("b", unconfigured=peer_is_new)
    take_down(world, "b")
    world.add("x")
    world.run_for(minutes=10)
    assert world.order() == order


@pytest.mark.parametrize(("visit", "slot"), [(2**20, 16), (16, 2**20)])
def test_a_ticket_too_long_to_store_is_no_request(visit, slot):
    world = World("ab")
    world.add("x")
    world.asleep = {"a"}
    wanted, tickets = MaintenanceRequest(requested="T" * visit), Tickets(requested="t" * slot, revision="r1")
    world.configs["x"].entries["a"] = NodeEntry(node_uid="a", maintenance=wanted, rollout=tickets)
    world.until(lambda: world.record.visits)
    assert list(world.record.visits) == list(world.configs["x"].record.slots or "b") == ["b"]
