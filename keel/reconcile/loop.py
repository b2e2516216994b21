"""The loop that carries out the state machine's actions, for all configs of a pass. It holds the node's lock."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import structlog

from keel.errors import CancelledError, KeelError
from keel.host import waiting
from keel.reconcile import history, machine, report
from keel.reconcile.actions import apply, arming, disruption, ensure, removed_steps, restart, rollback, start, verify
from keel.reconcile.change import Change, Runtime, failing_only
from keel.reconcile.job import Job
from keel.reconcile.machine import Action, Requeue
from keel.reconcile.maintenance.requests import Requests
from keel.reconcile.outcome import Outcome
from keel.reconcile.record import ConfigState
from keel.reconcile.select import dependencies
from keel.reconcile.select.dependencies import Dependencies, Obstacle, Progress
from keel.reconcile.select.queue import Queue
from keel.reconcile.select.resolve import Resolved
from keel.rollback.transaction import Transaction
from keel.state.journal import ChangePhase, Journal

# One `kubectl apply` of several configs arrives piece by piece.
GATHER_SECONDS = 1
_LONGEST_GATHERING = 30
_LAST_LOOK_SECONDS = 0.05
_LONGEST_WAIT_FOR_OTHER_UNITS = 5
# A new agent learns of a config a moment before it has read that config's ConfigMaps and Secrets.
_SECONDS_TO_BECOME_DUE = 10

_ACTIONS: dict[Action, Callable[..., None]] = {
    Action.START: start.start,
    Action.ARM_ROLLBACK: arming.arm,
    Action.APPLY: apply.apply,
    Action.RESTART: restart.restart_services,
    Action.VERIFY: verify.verify,
    Action.COMMIT: rollback.commit,
    Action.RETRY: rollback.retry,
    Action.ROLL_BACK: rollback.roll_back,
    Action.CONFIRM: disruption.confirm,
}

log = structlog.get_logger()


@dataclass
class Loop:
    runtime: Runtime
    dependencies: Dependencies
    journal: Journal
    gather: Callable[[float], list[Job]]
    """Waits at most so many seconds for more configs that are due."""
    is_outdated: Callable[[str], bool]
    """Whether a config has changed since it was last decided on."""
    maintenance: Requests | None = None
    lock_error: KeelError | None = None
    """Why the lock could not be had. Every job then fails, and nothing is stored."""
    conflicting: list[str] = field(default_factory=list)
    """The configs that were seen to undo each other's work."""
    applied: list[Resolved] = field(default_factory=list)
    """The configs that have succeeded."""

    def __post_init__(self) -> None:
        self._queue = Queue(self.dependencies)
        self._to_restart: list[Change] = []
        self._first_ready_to_restart = 0.0
        self._last_arrival = 0.0
        self._open: list[Transaction] = []
        self._stuck: dict[str, KeelError] = {}  # For each config whose open change could not be ended, the cause.

    def run(self, jobs: list[Job]) -> None:
        """Take the jobs to their reports, in an order that restarts each unit once."""
        self._queue.add(jobs)
        self._take_up_open_changes()
        self._last_arrival = time.monotonic()
        while self._queue or self._to_restart:
            job = self._queue.first_free()
            if not self._to_restart:
                self._take(job or next(iter(self._queue)))  # With none free, they are in a cycle.
                self._first_ready_to_restart = time.monotonic()
            elif job and job.resolved.alone:
                self._restart_together()
            elif job and self._goes_before_the_restarts(job):
                self._take(job)
            elif not self._gather_more():
                self._restart_together()

    def _advance(self, change: Change) -> None:
        """Carry out actions until the change has ended, or waits without holding up the others."""
        while True:
            match machine.next_step(change.state.machine_state, self._observe(change), time.monotonic()):
                case Requeue(at):
                    delay = timedelta(seconds=max(0, at - time.monotonic()))
                    if not change.backup and self.runtime.source.requeue_after(change.job.key, delay):
                        return self._queue.finish(change.job)
                    waiting.pause(delay.total_seconds(), self.runtime.cancelled)
                case Action.START:
                    if not self.runtime.source.start(change.job.resolved, change.job.reason):
                        self._open += [change.backup] if change.backup else []
                        return self._queue.finish(change.job)
                    if self._open:  # No role runs while another change could still be rolled back over its work.
                        self._end_open_changes()
                        change = self._load(change.job.key, change.job, change.backup)
                    self._carry_out(Action.START, change)
                case Action.RESTART if not change.job.resolved.alone:
                    return self._to_restart.append(change)
                case Action.REPORT if change.need:
                    return self._ask(change)
                case Action.REPORT:
                    return self._report(change) if change.due else self._log_the_end(change)
                case Action() as action:
                    self._carry_out(action, change)

    def _observe(self, change: Change) -> machine.Observed:
        job, backup, runtime = change.due, change.backup, self.runtime
        enforcing = bool(job and job.enforcing)
        started = job is None or change.started_at is not None
        applied = enforcing and change.attempted and not change.errors
        holds = bool(job and job.needs_visit and change.attempted and not (change.errors or change.need))
        return machine.Observed(
            boot_id=runtime.boot_id,
            started=started,
            wanted=job is not None and not change.refused,
            result=None if not change.attempted else "failed" if change.errors else "succeeded",
            up_to_date=change.up_to_date,
            rolls_back=enforcing and change.job.resolved.rolls_back,
            most_retries=job.resolved.retries_before_rollback if job else 0,
            may_restart=runtime.settings.restart,
            restart_pending=applied and bool(change.all_pending_units),
            check_pending=(applied or holds) and change.state.check_pending and (applied or _has_a_probe(change)),
            awaits_reboot=bool(job and job.resolved.may_reboot and change.state.reboot_pending),
            unconfirmed=job is not None and disruption.has_to_confirm(change),
            backup=machine.Backup(backup.marker, backup.apply_by, not change.left_host_alone) if backup else None,
            orphan_until=ensure.orphan_until(runtime, change.job) if enforcing and not started else 0,
        )

    def _carry_out(self, action: Action, *changes: Change) -> None:
        with failing_only(*changes):
            for change in changes if action in machine.PHASE_OF else ():
                change.attempted = True
                if action != Action.ROLL_BACK:  # Those of an earlier try.
                    change.errors.clear()
                backed_up = action == Action.ARM_ROLLBACK or change.backup is not None
                change.state.enter(machine.PHASE_OF[action], backed_up=backed_up)
            _ACTIONS[action](self.runtime, *changes)

    def _take(self, job: Job) -> None:
        self._queue.take(job)
        for key in self.dependencies.of(job.key):
            if self.is_outdated(key):
                self.dependencies.finish(key, applied=False)
        obstacle = None if job.error else self.dependencies.check(job.key)
        if obstacle and obstacle.reason == dependencies.NOT_READY:
            self._wait_for_dependencies(job, obstacle)
            return
        if obstacle:
            job = dataclasses.replace(job, error=KeelError(reason=obstacle.reason, message=obstacle.message))
        with failing_only(change := self._load(job.key, job)):
            if self.maintenance and job.visit:
                self.maintenance.before_run(job)
        self._advance(change)

    def _wait_for_dependencies(self, job: Job, obstacle: Obstacle) -> None:
        """Ask for the same maintenance as they do, if that is all that they wait for."""
        if job.needs_visit and obstacle.all_ask:
            change = self._load(job.key, job)
            if need := disruption.need_without_a_check(change):
                change.need = dataclasses.replace(need, after=obstacle.awaited)
                self._ask(change)
                return
        if self.maintenance:
            with contextlib.suppress(KeelError):
                self.maintenance.blocked(job, obstacle.message, self.journal.read(job.key) if job.visit else None)
        self.dependencies.finish(job.key, applied=False)
        outcome = Outcome(job.resolved.ref, "skipped", obstacle.reason, obstacle.message, True, obstacle.awaited)
        self.runtime.source.report(job.resolved, outcome)
        self._queue.finish(job)

    def _ask(self, change: Change) -> None:
        job, need = change.job, change.need
        assert self.maintenance
        assert need
        with failing_only(change):
            change.state.finish(job.resolved.revision, job.attempts)
            self.maintenance.ask(job, need)
        if change.errors:
            change.need = None
            self._report(change)
            return
        self.dependencies.finish(job.key, applied=need.kind == "upstream", progress="" if need.not_before else "asks")
        self.runtime.source.requeue_after(job.key, timedelta(0))
        self._queue.finish(job)

    def _load(self, key: str, job: Job | None, backup: Transaction | None = None) -> Change:
        """Return the change as the journal has it."""
        obstacle = self.lock_error or (self._stuck.get(key) if job else None)
        errors = [each for each in (job and job.error, obstacle) if isinstance(each, KeelError)]
        pending = bool(job and job.last and job.last.restart_pending)

        def read(journal: Journal | None) -> ConfigState:
            root, boot_id = self.runtime.settings.root, self.runtime.boot_id
            return ConfigState(journal, root, key, boot_id=boot_id, pending_in_status=pending)

        try:
            state = read(self.journal if key and not obstacle else None)
        except KeelError as error:
            state, errors = read(None), [*errors, error]
        if backup and backup.terms.cause:
            state.phase = ChangePhase.ROLLING_BACK
        elif backup and backup.terms.ensured and state.phase == ChangePhase.APPLYING:
            state.phase = ChangePhase.RESTARTING
        return Change(state, job, backup, errors=errors, units=job.units if job else ())

    def _take_up_open_changes(self) -> None:
        """Resume the change that an earlier process left open, if its config still asks for it. End all others."""
        settings = self.runtime.settings
        if settings.check or self.lock_error:
            return
        self._open = Transaction.all(settings.root, self.runtime.systemd, settings.state_dir)
        deadline = time.monotonic() + _SECONDS_TO_BECOME_DUE
        for backup in filter(self._can_be_resumed, self._open):
            key = backup.terms.config
            while not (job := self._queue.get(key)) and (more := self.gather(deadline - time.monotonic())):
                self._queue.add(more)
            if job and arming.asks_for(job, backup, settings) and self._can_be_resumed(backup):  # Time has passed.
                self._open.remove(backup)
                self._queue.take(job)  # Its dependencies were met when it began.
                self._advance(self._load(key, job, backup))
                return
        self._end_open_changes()

    def _can_be_resumed(self, backup: Transaction) -> bool:
        change = self._load(backup.terms.config, None, backup)
        observed = dataclasses.replace(self._observe(change), wanted=True, started=False)
        return machine.next_step(change.state.machine_state, observed, time.monotonic()) == Action.START

    def _end_open_changes(self) -> None:
        while self._open:
            backup = self._open.pop(0)
            self._advance(self._load(backup.terms.config, None, backup))

    def _goes_before_the_restarts(self, job: Job) -> bool:
        if restart.is_shared(self._to_restart, self._queue):
            return True
        patient = time.monotonic() - self._first_ready_to_restart < _LONGEST_WAIT_FOR_OTHER_UNITS
        return patient and restart.shares_the_watch(self._to_restart, job, self._queue)

    def _gather_more(self) -> bool:
        """Take in the configs that have arrived, or do soon after the last. The time spent on runs counts."""
        now = time.monotonic()
        patient = now - self._first_ready_to_restart < _LONGEST_GATHERING
        seconds = max(self._last_arrival + GATHER_SECONDS - now, min(GATHER_SECONDS, _LAST_LOOK_SECONDS))
        if more := self.gather(seconds) if patient else []:
            self._queue.add(more)
            self._last_arrival = time.monotonic()
        return bool(more)

    def _restart_together(self) -> None:
        changes, self._to_restart = self._to_restart, []
        self._carry_out(Action.RESTART, *changes)
        for change in changes:
            self._advance(change)

    def _report(self, change: Change) -> None:
        job, source = change.job, self.runtime.source
        if change.result and change.errors and source.is_shutting_down():
            raise CancelledError  # The shutdown may be the cause. The journal has what is left to do.
        outcome = report.outcome_of(change, self.runtime, self.dependencies)
        if recorded := history.note_end(self.runtime, change, outcome):
            outcome = dataclasses.replace(outcome, recorded=recorded)
        is_whole = outcome.result == "success" and not (change.result and change.result.awaits_reboot)
        if job.enforcing and job.rendered and is_whole and not change.left_pending:
            removed_steps.forget(self.runtime, change)
        if not self.runtime.settings.check:
            change.state.finish(job.resolved.revision, outcome.attempts)
        rebooting = outcome.reboot_pending and not self.runtime.settings.check
        applied = outcome.result == "success" and outcome.reason != report.DRIFTED and not rebooting
        progress: Progress = "awaits_reboot" if is_whole and rebooting and job.resolved.may_reboot else ""
        self.dependencies.finish(job.key, applied=applied and not job.resolved.candidate.superseded, progress=progress)
        if self.maintenance:
            with contextlib.suppress(KeelError):  # What is stored then errs on the side of holding the node.
                self.maintenance.after_run(job, outcome, change.result)
        self.applied += [job.resolved] if applied else []
        self._queue.finish(job)
        self.conflicting += [job.key, change.conflicts_with] if change.conflicts_with else []
        source.report(job.resolved, outcome)

    def _log_the_end(self, change: Change) -> None:
        key, hide = change.state.key, self.runtime.secrets.hide
        change.state.finish()
        if undone := change.rolled_back:
            log.warning("an open change was undone", config=key, reason=undone.reason, message=hide(undone.message))
        elif failure := change.failure:
            self._stuck[key] = failure
            log.error("an open change was not ended", config=key, message=hide(failure.message))


def _has_a_probe(change: Change) -> bool:
    return bool(change.job.rendered and change.job.rendered.probe)
