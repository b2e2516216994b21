"""The state machine and the journal's record, on a model of a host that can crash, reboot or fail at any action."""

import dataclasses
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from keel.reconcile import machine
from keel.reconcile.machine import Action, Backup, Observed, Requeue, State
from keel.reconcile.record import ConfigState
from keel.state.journal import ChangePhase, PendingCheck, RolledBack

UNITS = ["app.service"]
ARMED = Backup("armed", apply_by=100)


class Journal:
    record = None

    def read(self, _):
        return self.record

    def write(self, record):
        self.record = record


class Node:
    """One config replaces a file that one unit reads. `process` is all that a crash loses."""

    def __init__(self, root, *, rolls_back, checks, most_retries, confirms=False):
        self.confirms = confirms
        self.rolls_back, self.checks, self.most_retries = rolls_back, checks, most_retries
        self.root, self.file, self.journal = root, root / "file", Journal()
        self.file.write_text("old")
        self.boot, self.now, self.wanted = 0, 0, True
        self.marker, self.apply_by, self.changed = "none", 0, False
        self.running, self.verified = "old", None
        self.retries, self.restarts = 0, 0
        self.crash()

    def crash(self):
        self.state = ConfigState(self.journal, self.root, "a/b", boot_id=str(self.boot), pending_in_status=False)
        self.process = Observed(
            str(self.boot), rolls_back=self.rolls_back, most_retries=self.most_retries, unconfirmed=self.confirms
        )

    def reboot(self):
        self.timer_fires()
        self.boot, self.now, self.running = self.boot + 1, 0, self.file.read_text()
        self.crash()

    def timer_fires(self):
        if self.marker in ("armed", "undoing"):
            self.file.write_text("old")
            self.marker, self.running = "undone", "old"

    def next_step(self):
        backup = None if self.marker == "none" else Backup(self.marker, self.apply_by, needed=self.is_needed())
        pending = {"restart_pending": bool(self.state.pending_units(UNITS)), "check_pending": self.state.check_pending}
        started = self.process.started or not self.wanted
        observed = dataclasses.replace(self.process, wanted=self.wanted, started=started, backup=backup, **pending)
        return machine.next_step(self.state.machine_state, observed, self.now)

    def is_needed(self):
        return self.changed or not (self.process.result and self.state.phase == ChangePhase.APPLYING)

    def step(self, fate="succeeded"):
        """Return the action. With the fate "killed" it gets no further than its effect on the host."""
        action = self.next_step()
        if isinstance(action, Requeue):
            assert action.at > self.now
            self.now = action.at
            return action
        if phase := machine.PHASE_OF.get(action):
            self.state.enter(phase, backed_up=self.marker != "none" or action == Action.ARM_ROLLBACK)
            self.process = dataclasses.replace(self.process, result=fate)
        getattr(self, action.name.lower())(fate)
        if fate == "killed":
            self.crash()
        return action

    def start(self, _):
        self.state.begin_run(checks=self.checks, failed_its_check=False)
        self.process = dataclasses.replace(self.process, started=True)

    def arm_rollback(self, fate):
        assert self.marker == "none"
        self.retries, self.changed = 0, False
        if fate != "failed":
            self.marker, self.apply_by = ("armed", self.now + 100) if fate == "succeeded" else (None, 0)

    def apply(self, fate):
        assert self.wanted
        assert not self.rolls_back or (self.marker == "armed" and self.now < self.apply_by)
        if self.checks and not self.rolls_back and self.file.read_text() != "new":
            self.state.note_check(PendingCheck())
        self.state.begin_ensure(UNITS, ["/file"])
        changed = self.file.read_text() != "new"
        if changed:
            self.file.write_text("half" if fate == "failed" else "new")
            self.changed, self.verified = True, None
        if fate != "killed":
            self.state.end_ensure(UNITS, changed=changed, ok=fate == "succeeded", interrupted=False)

    def restart(self, fate):
        assert self.file.read_text() == "new", "a unit is restarted on a change that is not whole"
        if self.state.pending_units(UNITS):
            self.state.begin_restart(UNITS[0], "invocation")
            self.running, self.restarts = None if fate == "failed" else "new", self.restarts + 1
            if fate != "killed":
                self.state.end_restart(UNITS[0], UNITS, ok=fate == "succeeded")

    def verify(self, fate):
        assert self.running == "new", "the health check comes before the restart"
        if fate == "succeeded":
            self.verified = "new"
            self.state.note_check(None)

    def retry(self, _):
        self.retries += 1
        assert self.retries <= self.most_retries
        self.state.note_retry(self.now + 1)
        self.process = dataclasses.replace(self.process, result=None)

    def commit(self, fate):
        assert self.marker in ("armed", "committed")
        assert not self.changed or (self.file.read_text(), self.running, self.verified) == ("new",) * 3
        self.marker = "committed" if fate == "killed" else "none"

    def roll_back(self, fate):
        assert self.marker != "committed"
        if self.marker and self.changed and fate != "succeeded":
            self.marker = "undoing" if self.marker == "armed" else self.marker
            return
        if self.marker and self.changed:
            self.timer_fires()
            undone = RolledBack(revision="new", reason="Failed", message="")
            self.state.end_rollback(undone, pending=set(), restarted=set(UNITS), check=False)
        self.marker = "none"

    def confirm(self, fate):
        assert self.marker == "none"
        assert (self.file.read_text(), self.running) == ("new", "new"), "an unfinished change is confirmed"
        assert self.verified == "new" or not self.checks, "a change is confirmed before its health check"
        self.process = dataclasses.replace(self.process, unconfirmed=False, result=fate)

    def report(self, _):
        succeeded = self.wanted and self.process.result == "succeeded" and self.state.phase != ChangePhase.ROLLING_BACK
        if succeeded:
            assert not self.process.unconfirmed, "a success that is not confirmed"
            assert (self.file.read_text(), self.running, self.marker) == ("new", "new", "none"), "a false success"
            assert self.verified == "new" or not self.checks, "a false success"
        if self.rolls_back and self.marker == "none":
            assert (self.file.read_text(), self.running) in (("old", "old"), ("new", "new"))
        self.state.finish()
        self.succeeded = succeeded
        self.crash()

    def run(self):
        """Return the actions up to the next report."""
        actions = []
        while Action.REPORT not in actions:
            actions.append(self.step())
            assert len(actions) < 12, actions
        return actions


class Faults(RuleBasedStateMachine):
    node = None

    @initialize(rolls_back=st.booleans(), checks=st.booleans(), most_retries=st.integers(0, 2), confirms=st.booleans())
    def begin(self, **spec):
        self.directory = tempfile.TemporaryDirectory()
        self.node = Node(Path(self.directory.name), **spec)

    @rule(steps=st.integers(0, 4), fate=st.sampled_from(["succeeded", "failed", "killed"]), crash=st.booleans())
    def act(self, steps, fate, crash):
        for _ in range(steps):
            self.node.step()
        self.node.step(fate)
        if crash:
            self.node.crash()

    @rule(phase=st.sampled_from([Action.APPLY, Action.RESTART, Action.VERIFY]), crash=st.booleans())
    def one_action_keeps_failing(self, phase, crash):
        for _ in range(16):
            action = self.node.step("failed" if self.node.next_step() == phase else "succeeded")
            if crash and action == Action.RETRY:
                self.node.crash()

    @rule()
    def reboot(self):
        self.node.reboot()

    @precondition(lambda self: self.node.marker == "armed")
    @rule(fires=st.booleans())
    def time_passes(self, fires):
        self.node.now += 1000
        if fires:
            self.node.timer_fires()
        self.node.crash()

    @rule()
    def the_config_comes_or_goes(self):
        self.node.wanted = not self.node.wanted
        self.node.crash()

    @invariant()
    def a_change_that_is_not_verified_can_be_rolled_back(self):
        if self.node.rolls_back and self.node.marker in ("none", None, "committed"):
            assert self.node.file.read_text() == "old" or self.node.verified == "new"

    def teardown(self):
        """With no more faults, one run ends what is open, the next applies the config, and a third does nothing."""
        if not self.node:
            return
        with self.directory:
            self.node.wanted = True
            self.node.crash()
            self.node.run()
            self.node.run()
            assert self.node.succeeded
            assert Action.RESTART not in self.node.run()
            assert not self.node.journal.record.unfinished


TestFaults = Faults.TestCase
TestFaults.settings = settings(max_examples=150, stateful_step_count=12)


@pytest.mark.parametrize("rolls_back", [False, True])
@pytest.mark.parametrize("done", range(1, 7))
def test_a_crash_after_any_action_costs_no_second_restart(tmp_path, rolls_back, done):
    node = Node(tmp_path, rolls_back=rolls_back, checks=True, most_retries=0)
    before = [node.step() for _ in range(done)]

    node.crash()

    actions = before + node.run()
    assert (node.succeeded, node.restarts, Action.ROLL_BACK in actions) == (True, 1, False)


@pytest.mark.parametrize(
    ("state", "observed", "step"),
    [
        pytest.param(State(), Observed(orphan_until=60), Requeue(11), id="a-timed-out-module-is-waited-for"),
        pytest.param(State(), Observed(started=True, rolls_back=True, up_to_date=True), Action.APPLY, id="no-backup"),
        pytest.param(
            State(ChangePhase.APPLYING),
            Observed(started=True, result="succeeded", restart_pending=True, check_pending=True, may_restart=False),
            Action.REPORT,
            id="without-its-restart-the-check-waits",
        ),
        pytest.param(
            State(ChangePhase.VERIFYING, not_before=30),
            Observed(started=True, backup=ARMED),
            Requeue(30),
            id="a-retry-waits-for-its-time",
        ),
        pytest.param(
            State(ChangePhase.VERIFYING, boot_id="earlier"), Observed(backup=ARMED), Action.ROLL_BACK, id="rebooted"
        ),
        pytest.param(
            State(ChangePhase.APPLYING),
            Observed(started=True, result="succeeded", check_pending=True, awaits_reboot=True, unconfirmed=True),
            Action.CONFIRM,
            id="the-check-waits-for-the-reboot",
        ),
        pytest.param(State(), Observed(backup=ARMED), Action.ROLL_BACK, id="the-journal-is-lost"),
    ],
)
def test_the_next_step_follows_from_the_journal_the_host_and_the_time(state, observed, step):
    assert machine.next_step(state, observed, now=10) == step
