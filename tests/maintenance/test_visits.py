"""The node's side of maintenance, under crashes, edits and roles that never settle."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from keel.api import progress
from keel.api.v1.nodeadmission import Stage
from keel.errors import KeelError
from keel.reconcile import local, loop, reboots
from keel.reconcile.machine import Action
from keel.reconcile.select.admission import Completed
from keel.state import history
from tests.maintenance import simulation

NAMES = st.sampled_from("ab")
LEVELS = st.sampled_from(["Drain", "RebootIfNeeded", "Reboot"])


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return simulation.registry_in(tmp_path_factory.mktemp("roles"))


@pytest.fixture
def node(tmp_path, registry, monkeypatch):
    return simulation.Node(tmp_path, registry, monkeypatch)


def refuse(*_):
    raise KeelError(reason="Refused", message="Refused.")


@pytest.mark.parametrize(
    ("role", "count", "reason"),
    [
        ("plain", 1, "Rebooted"),
        ("asks_once", 1, "Rebooted"),
        ("trial", 1, "Rebooted"),
        ("restless", 1, "NotConverged"),
        ("failing", 0, "TaskFailed"),
        ("asks_for_ever", 1, "RebootLoop"),
        ("asks_anew", reboots.MOST, "RebootLoop"),
    ],
)
def test_any_role_costs_one_visit_and_few_reboots(node, role, count, reason):
    node.put("a", role)
    node.run(12)
    assert (node.visits, node.reboots, node.entry("a").reason) == (1, count, reason)
    assert (node.offer, node.grants, node.trial.now) == (None, {}, "none")


def test_a_visit_ends_if_the_config_for_its_reboot_is_deleted_after_a_crash(node):
    node.put("a")
    node.put("b", disruption="Drain")
    node.busy = "dpkg"
    node.run(until=Stage.REBOOTING)
    node.start_agent()
    node.delete("a")
    node.run(until=Stage.DONE)
    assert node.reboots == 0


def test_a_new_agent_returns_the_grant_of_a_suspended_config(node):
    node.put("a")
    node.run(2)
    node.put("a", suspend=True)
    node.requests.release(node.configs["default/a"].ref)  # And it dies before the entry is written.
    node.start_agent()
    node.run(3)
    assert (node.grants, node.entry("a").maintenance) == ({}, None)


def join_during_a_rollout(node):
    node.put("a")
    node.tainted, node.completed = True, Completed(local.candidates([node.configs["default/a"]])[0], node_is_new=True)
    node.put("a", params={"value": "2"})


def test_a_new_node_runs_the_completed_revision_with_no_slot_and_then_asks_for_the_next(node):
    join_during_a_rollout(node)
    node.run(until=Stage.DONE)
    assert (node.values["default/a"], node.reboots, node.grants) == ("1", 1, {})
    node.work()
    assert node.entry("a").rollout.requested


def test_a_correction_joins_a_new_node_that_is_held_on_the_completed_revision(node):
    join_during_a_rollout(node)
    node.unhealthy.add("a")
    node.run(until=Stage.HELD)
    node.run(3)
    assert node.values["default/a"] == "2"


def test_a_change_that_is_suspended_before_its_reboot_holds_the_node_with_no_reboot(node):
    node.put("a")
    node.put("b")
    node.busy = "dpkg"
    node.run(until=Stage.REBOOTING)
    node.put("a", suspend=True)
    node.busy = ""
    node.run(until=Stage.HELD)
    assert node.reboots == 0


def test_a_trial_is_committed_though_another_config_was_deleted_before_it(node):
    node.put("a", "trial")
    node.put("b", disruption="Drain")
    node.busy = "dpkg"
    node.run(until=Stage.REBOOTING)
    node.delete("b")
    node.busy = ""
    node.run(until=Stage.DONE)
    assert (node.reboots, node.trial.now) == (1, "none")


def test_no_trial_stays_armed_on_a_node_that_is_back_in_service(node):
    node.put("a", "trial")
    node.refuses_reboots = True
    node.run(until=Stage.REBOOTING)
    assert node.trial.now == "armed"
    node.cordoned = False
    node.run(until=Stage.DONE)
    assert (node.trial.now, node.host.configs_on_trial()) == ("none", [])


def test_a_visit_ends_even_if_its_pin_cannot_be_dropped(node):
    node.put("a", "trial")
    node.busy = "dpkg"
    node.run(until=Stage.REBOOTING)
    node.cordoned, node.trial.release = False, refuse
    node.run(until=Stage.DONE)


def test_a_trial_that_fails_falls_back_and_is_not_tried_again(node):
    node.put("a", "trial")
    node.unhealthy.add("a")
    node.run(until=Stage.VERIFYING)
    node.run(2)
    node.boot()
    node.start_agent()
    node.run()
    assert (node.entry("a").reason, node.visits, node.reboots, node.offer) == ("TrialBootFailed", 1, 1, None)


def test_a_trial_whose_time_runs_out_during_its_run_does_not_blame_the_kernel(node):
    node.put("a", "trial")
    node.run(until=Stage.REBOOTING)
    assert node.trial.now == "booted"
    node.start_agent()
    node.driver.advance("node")
    node.boot()
    node.start_agent()
    node.run()
    assert "Keel was still verifying it" in node.entry("a").message


def test_a_node_that_has_lost_its_visit_stays_cordoned_until_its_trial_has_fallen_back(node):
    node.put("a", "trial")
    node.run(until=Stage.REBOOTING)
    shutil.rmtree(node.state_dir / "maintenance")
    node.start_agent()
    node.run(3)
    assert (node.trial.now, node.cordoned) == ("booted", True)
    node.boot()
    node.start_agent()
    node.run(until=Stage.DONE)


def test_a_run_that_fails_before_its_role_does_not_drain_the_node_again_at_once(node, monkeypatch):
    monkeypatch.setitem(loop._ACTIONS, Action.APPLY, fail_in_a_visit)
    node.put("a", disruption="Drain")
    node.run(until=Stage.DONE)
    node.history.requeue("default/a", "Retry")
    node.run()
    assert (node.visits, node.entry("a").phase) == (1, "Failed")


def fail_in_a_visit(runtime, change, apply=loop._ACTIONS[Action.APPLY]):
    """As a backup does that cannot be made."""
    return refuse() if change.job.visit else apply(runtime, change)


def test_a_dependent_stops_asking_once_its_dependency_is_suspended(node):
    node.put("a")
    node.put("b", dependsOn=[{"name": "a"}])
    node.work()
    assert node.entry("b").maintenance
    node.put("a", suspend=True)
    node.run(12)
    assert (node.visits, node.entry("b").maintenance) == (0, None)


def test_a_change_that_a_dependency_keeps_from_its_health_check_holds_the_node(node):
    node.put("a", "asks_for_ever")
    node.put("b", dependsOn=[{"name": "a"}])
    node.run(until=Stage.HELD)
    assert "default/b: Its change is not verified" in node.said.message


@pytest.mark.parametrize("cordoned", [True, False])
def test_what_a_boot_has_undone_is_set_again_only_on_a_node_that_is_still_cordoned(node, cordoned):
    node.put("volatile", disruption="Drain")
    node.run()
    node.put("a")
    node.run(until=Stage.REBOOTING)
    del node.values["default/volatile"]
    node.cordoned = cordoned
    node.run(until=Stage.DONE)
    assert ("default/volatile" in node.values) == cordoned


def test_a_step_that_cannot_be_checked_is_no_success(node, monkeypatch):
    apply_steps = loop.apply._apply_steps
    monkeypatch.setattr(loop.apply, "_apply_steps", lambda *arguments: apply_steps(*arguments) or refuse())
    node.values["default/a"] = "1"
    node.put("a")
    node.work()
    assert (node.entry("a").phase, node.entry("a").reason) == ("Failed", "Refused")


def test_keel_apply_at_every_boot_stops_rebooting_for_two_roles_that_never_converge(node):
    node.put("a", "restless")
    node.apply()
    node.put("b", "restless")
    for _ in range(2 * reboots.MOST + 1):
        outcomes, has_rebooted = node.apply()
        if not has_rebooted:
            break
    assert (has_rebooted, reboots.LOOP in {each.reason for each in outcomes}) == (False, True)


def test_keel_apply_makes_one_reboot_for_a_signal_that_outlives_it(node):
    node.values["default/a"] = "1"
    node.put("a", "asks_for_ever", disruption="RebootIfNeeded")
    runs = [node.apply() for _ in range(3)]
    expected = [("RebootRequired", True), ("RebootLoop", False), ("RebootLoop", False)]
    assert [(outcomes[0].reason, has_rebooted) for outcomes, has_rebooted in runs] == expected


class Faults(RuleBasedStateMachine):
    """The made-up engine and host refuse a run or a reboot outside a visit."""

    def __init__(self, registry):
        super().__init__()
        self.directory, self.patch = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
        self.node, self.causes = simulation.Node(Path(self.directory.name), registry, self.patch), 0

    @initialize(first=st.sampled_from(simulation.ROLES), second=st.sampled_from(simulation.ROLES), level=LEVELS)
    def begin(self, first, second, level):
        self.node.put("a", first)
        self.node.put("b", second, disruption=level, dependsOn=[{"name": "a"}] * (second == "plain"))
        self.node.run(2)
        self.causes = 2

    @rule(rounds=st.integers(1, 3), dies_at_write=st.integers(0, 12), intervals_pass=st.booleans())
    def work(self, rounds, dies_at_write, intervals_pass):
        self.node.writes_left = dies_at_write
        for key in self.node.configs if intervals_pass else ():
            self.node.history.requeue(key, "IntervalElapsed")
        self.node.run(rounds)
        self.node.writes_left = 0

    @rule(name=NAMES, value=st.sampled_from("12"), level=LEVELS, suspend=st.sampled_from([False, False, True]))
    def edit(self, name, value, level, suspend):
        self.node.put(name, params={"value": value}, disruption=level, suspend=suspend)
        self.causes += 1
        self.node.run(1)

    @rule(name=NAMES, fault=st.sampled_from(["delete", "crash", "boot", "uncordon", "busy", "unhealthy"]))
    def suffer(self, name, fault):
        node, self.causes = self.node, self.causes + 1
        node.busy = "dpkg" if fault == "busy" else ""
        node.unhealthy = {name} if fault == "unhealthy" else set()
        node.cordoned &= fault != "uncordon"
        if fault == "delete":
            node.delete(name)
        if fault == "boot":
            node.boot()
        if fault in ("crash", "boot"):
            node.start_agent()
        node.run(1)

    @invariant()
    def visits_and_reboots_are_bounded(self):
        assert self.node.visits <= self.causes
        assert self.node.reboots <= reboots.MOST * self.causes

    @invariant()
    def applied_is_true(self):
        for key, entry in self.node.entries.items():
            config = self.node.configs[key]
            is_current = entry.observed_generation == config.metadata.generation and not config.spec.suspend
            if is_current and entry.phase == "Applied" and progress.has_applied(entry):
                assert self.node.values[key] == config.spec.params["value"]

    def teardown(self):
        """With no more faults, the visit ends or is held, and every ticket is answered once it has ended."""
        node, node.busy, node.unhealthy = self.node, "", set()
        try:
            for _ in range(24):
                node.run(1)
                if node.stage == Stage.HELD:
                    node.cordoned = False
                if node.trial.now == "booted" and node.stage == Stage.VERIFYING:  # The host's timer.
                    node.boot()
                    node.start_agent()
                if not (node.offer or node.grants or node.requests.visit.requests):
                    break
            assert (node.offer, node.grants, node.trial.now) == (None, {}, "none")
        finally:
            self.patch.undo()
            self.directory.cleanup()


@pytest.mark.slow
def test_under_any_faults_work_stays_in_visits_and_comes_to_an_end(registry):
    run_state_machine_as_test(lambda: Faults(registry), settings=settings(max_examples=25, stateful_step_count=8))


def test_a_visit_leaves_its_change_and_its_reboot_in_the_history(node):
    node.put("a")
    node.run(12)
    actions = [each.action for each in history.parse(history.lines(node.state_dir)).entries]
    assert (node.reboots, actions) == (1, ["changed", "rebooted"])  # The simulation replaces the request itself.
