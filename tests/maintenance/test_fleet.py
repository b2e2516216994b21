"""The real controller with real agents, in reports mode."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.bed import agents, fleets, workloads
from tests.maintenance import support

pytestmark = pytest.mark.slow

CLOSED = {"start": f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}", "duration": "1h", "timeZone": "UTC"}
CHECK = {"command": "grep -q good /bad", "timeout": "1s"}
ONCE = {"first": 1, "second": 1}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    # The controller's own node goes last, even if its agent was the quicker to ask.
    options = {"maintenance": True, "pods": True, "controller_flags": (*support.QUICK, "--node-name=second")}
    with fleets.pair(tmp_path_factory.mktemp("fleet"), agents.REPORTS, **options) as fleet:
        yield fleet


@pytest.fixture
def fleet(shared):
    support.enable(shared, budget=0)  # A freeze, which a test lifts once the nodes have asked.
    yield shared
    shared.plane.request("DELETE", f"/apis/keel.tlspu.io/v1/namespaces/{shared.namespace}/nodeconfigs")
    shared.plane.request("DELETE", "/api/v1/namespaces/default/pods", {"gracePeriodSeconds": 0})
    support.await_rest(shared)


@pytest.fixture
def witness(fleet):
    with support.watching(fleet) as watching:
        yield watching


@pytest.fixture
def first(fleet):
    return fleet.agents[0]


def go(fleet, *names, budget=1):
    support.await_requests(fleet, *names)
    support.enable(fleet, budget)


def test_two_configs_with_their_own_rollouts_take_one_node_at_a_time(fleet, first, witness):
    for name in "xy":
        first.create_file(name, disruption="Drain", rollout={"maxUnavailable": 1})
    go(fleet, "x", "y", budget=2)
    for name in "xy":
        fleet.wait_for(name, "Ready")
    support.await_rest(fleet)

    seen = witness.history()
    assert (seen.drains, seen.most_out) == (ONCE, 1)
    assert all(seen.outages[each.node][0].includes(each.root / name) for each in fleet.agents for name in "xy")


def test_a_first_failure_stops_the_change_until_a_correction_joins_the_held_nodes_visit(fleet, first, witness):
    first.create_file("bad", disruption="Drain", healthCheck=CHECK)
    go(fleet, "bad")
    support.await_reason(fleet, "bad", "Stalled", "NodeHeld", "kubectl uncordon first")
    assert (witness.history().drains, fleet.contents("/bad")) == ({"first": 1}, ["text", None])

    first.edit("bad", params={"content": "good"})
    fleet.wait_for("bad", "Ready")
    support.await_rest(fleet)
    seen = witness.history()
    assert (seen.drains, seen.most_out, fleet.contents("/bad")) == (ONCE, 1, ["good", "good"])


def test_no_second_node_is_drained_for_a_change_that_has_failed_or_for_its_dependent(fleet, first, witness):
    first.create_file("sick", disruption="Drain", healthCheck={"command": "false", "timeout": "1s"})
    first.create_file("later", disruption="Drain", dependsOn=[{"name": "sick"}])
    go(fleet, "sick", "later")
    support.await_reason(fleet, "sick", "Stalled", "NodeHeld")

    fleet.plane.kubectl("uncordon", "first")
    support.await_reason(fleet, "sick", "Stalled", "RolloutStalled")
    support.await_reason(fleet, "later", "Reconciling", "DependencyNotReady", "second")
    support.await_rest(fleet)
    assert witness.history().drains == {"first": 1}
    assert (fleet.contents("/sick"), fleet.contents("/later")) == (["text", None], [None, None])


def test_a_config_that_is_deleted_in_mid_drain_leaves_no_cordon_and_no_change(fleet, first, witness):
    fleet.workloads.pod("default", "db", "first")
    fleet.workloads.budget("default", "db", minAvailable=1)
    first.create_file("gone", disruption="Drain")
    go(fleet, "gone")
    fleet.until(lambda: witness.history().drains, "the cordon")

    first.delete("gone")
    support.await_rest(fleet)
    assert (witness.history().drains, fleet.contents("/gone")) == ({"first": 1}, [None, None])
    assert fleet.workloads.on("first") == ["db"]


def test_a_revert_keeps_its_finalizer_until_each_node_has_been_drained_for_it(fleet, first, witness):
    first.create_file("undone", deletionPolicy="Revert")
    fleet.wait_for("undone", "Ready")
    first.edit("undone", disruption="Drain")
    fleet.wait_for("undone", "Ready")

    first.delete("undone")
    support.await_requests(fleet, "undone")
    assert (witness.history().drains, fleet.contents("/undone")) == ({}, ["text", "text"])
    support.enable(fleet)
    fleet.wait_until_gone("undone")
    support.await_rest(fleet)

    seen = witness.history()
    assert (seen.drains, seen.most_out, fleet.contents("/undone")) == (ONCE, 1, [None, None])


@pytest.mark.usefixtures("debian_root")
def test_a_new_node_reboots_for_the_completed_revision_with_no_window_or_slot_and_then_loses_its_taint(
    fleet, first, witness
):
    (first.root / "base").write_text("old")  # It has nothing to do, so the revision completes with no reboot.
    selector = {"matchExpressions": [{"key": "name", "operator": "NotIn", "values": ["second"]}]}
    first.create_file("base", "old", disruption="Reboot", requiredForScheduling=True, nodeSelector=selector)
    fleet.wait_for_completion("base")
    support.enable(fleet, budget=0, windows=[CLOSED])
    first.edit("base", params={"content": "new"})
    support.await_requests(fleet, "base", agents=[first])

    new = fleet.boot("third", taints=[support.TAINT])
    try:
        fleet.until(lambda: not support.is_tainted(fleet.plane.get("node", "third")), "the taint to go")
        assert (new.boots, fleet.contents("/base")) == (2, ["old", None, "old"])
        support.await_rest(fleet)
        support.await_requests(fleet, "base", agents=[new.agent])
        seen = witness.history()
        assert (seen.drains, seen.down_in_service, new.boots) == ({}, set(), 2)
    finally:
        fleet.machines.remove(new)
        fleet.leave(new.agent)


def test_with_no_settings_or_no_rights_nothing_changes_and_the_status_says_what_to_enable(tmp_path):
    with fleets.pair(tmp_path, controller_flags=support.QUICK) as fleet, support.watching(fleet) as witness:
        fleet.agents[0].create_file("x", disruption="Drain")
        support.await_requests(fleet, "x")
        assert "spec.maintenance" in support.await_reason(fleet, "x", "Stalled", "MaintenanceOff")

        support.enable(fleet)
        message = support.await_reason(fleet, "x", "Stalled", "MaintenanceOff", "maintenance. The controller lacks")
        assert "maintenance.enabled" in message
        assert (witness.history().drains, fleet.contents("/x")) == ({}, [None, None])

        workloads.allow_maintenance(fleet.plane)
        fleet.wait_for("x", "Ready")
        assert (witness.history().drains, fleet.contents("/x")) == (ONCE, ["text", "text"])
