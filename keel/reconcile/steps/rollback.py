"""The beginning and the end of a change that has an undo, with the journal kept in step."""

import contextlib
import hashlib
import time
from collections.abc import Callable
from datetime import timedelta

from keel.api.v1 import status
from keel.errors import CancelledError, KeelError
from keel.host import footprint, systemd
from keel.reconcile.job import Job
from keel.reconcile.record import ConfigState
from keel.reconcile.select import decide
from keel.reconcile.settings import Settings
from keel.reconcile.steps.ensure import Engine
from keel.reconcile.steps.originals import Saver
from keel.render.render import RenderedConfig
from keel.rollback.transaction import Cause, Terms, Transaction, UnitAction
from keel.state.journal import RolledBack

_CLUSTER_PATIENCE = timedelta(seconds=30)
_LONGEST_PAUSE = timedelta(seconds=30)
_SLACK = timedelta(seconds=10)


def restart_timeout(job: Job, settings: Settings) -> timedelta:
    """With a rollback, spec.timeout bounds each restart too, so that it sets the deadline."""
    return (job.resolved.timeout if job.resolved.rolls_back else None) or settings.timeout


def cluster_patience(plan: RenderedConfig) -> timedelta:
    return plan.probe.timeout if plan.probe else _CLUSTER_PATIENCE


def pause_before(retry: int) -> timedelta:
    """Nothing else runs on the node meanwhile, so it stays short."""
    return min(decide.backoff(retry), _LONGEST_PAUSE)


def allowance(plan: RenderedConfig, timeout: timedelta, *, needs_cluster: bool, retries: int = 0) -> timedelta:
    """Return how long the host waits for a commit."""
    restarts = len(plan.units) * (timeout + systemd.STAY_UP_TIME)
    check = plan.probe.timeout + _SLACK if plan.probe else timedelta(0)
    one_try = timeout + restarts + check + (cluster_patience(plan) + _SLACK) * needs_cluster + _SLACK
    return sum((pause_before(retry) + one_try for retry in range(1, retries + 1)), one_try)


def _digest(plan: RenderedConfig) -> str:
    return hashlib.sha256(repr((plan.params_digest, plan.units, plan.written_paths)).encode()).hexdigest()


class Rollbacks:
    """Serves one pass, under the lock."""

    def __init__(
        self, settings: Settings, host: systemd.Systemd, engine: Engine, boot_id: str, cancelled: Callable[[], bool]
    ) -> None:
        self._settings = settings
        self._systemd = host
        self._engine = engine
        self._boot_id = boot_id
        self._cancelled = cancelled

    def open(self) -> list[Transaction]:
        return Transaction.all(self._settings.root, self._systemd, self._settings.state_dir)

    def is_undecided(self, change: Transaction) -> bool:
        """Return whether it may still be committed. A role is not run again if the deadline could fall inside it."""
        terms = change.terms
        in_time = terms.ensured or time.monotonic() + terms.restart_seconds < terms.deadline
        return change.marker == "armed" and not terms.cause and terms.boot_id == self._boot_id and in_time

    def resumes(self, job: Job, change: Transaction) -> bool:
        """Return whether the job asks for this very change."""
        terms, resolved = change.terms, job.resolved
        able = resolved.rolls_back and not (job.errors or resolved.audit) and (self._settings.restart or not job.units)
        asked = (resolved.ref.key, resolved.revision, job.plan and _digest(job.plan))
        return able and asked == (terms.config, terms.revision, terms.plan) and self.is_undecided(change)

    def begin(self, job: Job, plan: RenderedConfig, state: ConfigState, needs_cluster: bool) -> Transaction:
        timeout = restart_timeout(job, self._settings)
        terms = Terms(
            config=job.resolved.ref.key,
            revision=job.resolved.revision,
            run_request=job.resolved.candidate.run_request,
            plan=_digest(plan),
            boot_id=self._boot_id,
            restart_seconds=timeout.total_seconds(),
            footprint=footprint.digests(self._settings.root, plan.written_paths or ()),
            units={unit: self._way_back(job, unit) for unit in plan.units} if self._systemd.is_running() else {},
            owed=tuple(state.owed(plan.units)),
            files_only=plan.type.files_only,
            needs_cluster=needs_cluster,
        )
        state.note_guard(True)
        change = Transaction.new(self._settings.root, self._systemd, self._settings.state_dir, terms)
        try:
            self._take_checkpoint(change, plan)
            change.arm(
                allowance(plan, timeout, needs_cluster=needs_cluster, retries=job.resolved.retries_before_rollback)
            )
        except KeelError:
            self._discard(change, state)
            raise
        return change

    def ends_unchanged(self, job: Job, change: Transaction, state: ConfigState, *, trusted: bool) -> bool:
        """Disarm, if the role has left nothing to undo. `trusted` says that its result tells all that it has done."""
        result = job.result
        if not result or result.interrupted:
            try:
                self._wait_for_modules(change)
            except KeelError:
                return False
        if change.changed or (result and result.ok and result.changed):
            return False
        idle = trusted and result and not (result.changed or result.interrupted)
        if not (idle or footprint.is_unchanged(self._settings.root, change.terms.footprint)) or not change.commit():
            return False
        self._discard(change, state)
        return True

    def end(
        self, change: Transaction, state: ConfigState | None, cause: Cause | None = None, *, live: bool = False
    ) -> RolledBack | None:
        """Undo it unless it is committed, and clear it away. `live` says that it was this process's until now.

        Raises:
            KeelError: It could not be undone, and stays open.
        """
        undone = None
        if change.marker in ("armed", "undoing", "undone"):
            undone = self._undo(change, state, cause, live or change.marker != "undone")
        elif state and change.marker == "committed" and change.changed:
            state.note_check(None)
        self._discard(change, state)
        return undone

    def _take_checkpoint(self, change: Transaction, plan: RenderedConfig) -> None:
        record = None
        with contextlib.suppress(KeelError, OSError, ValueError):  # The run says so, if that matters.
            record = Saver(self._settings).read(change.terms.config)
        written = (plan.written_paths or ()) if plan.sensitive else ()
        change.amend()
        change.checkpoint.take(record, {*written, *footprint.realpaths(self._settings.root, written)})

    def _undo(
        self, change: Transaction, state: ConfigState | None, cause: Cause | None, fresh: bool
    ) -> RolledBack | None:
        # A failure that follows the host's own undo is that undo's doing.
        cause = change.terms.cause or (cause if change.marker == "armed" else None) or self._infer_cause(change)
        with contextlib.suppress(KeelError):  # A full disk must not stop the undo.
            change.amend(cause=cause)
        try:
            self._wait_for_modules(change)
            change.undo()
        except KeelError as error:
            message = f"The change could not be undone, and Keel keeps trying. {error.message} Cause: {cause.message}"
            raise KeelError(reason="RollbackFailed", message=message) from error
        terms = change.terms
        change.checkpoint.restore(
            verified=bool(terms.footprint) and footprint.is_unchanged(self._settings.root, terms.footprint)
        )
        if not (change.changed and state):
            return None
        down = [unit for unit, action in terms.units.items() if action != "stop" and self._is_down(unit, change)]
        differs = fresh and not footprint.is_unchanged(self._settings.root, terms.footprint)
        news = "Rolled back."
        if down:
            news = f"Rolled back, but {', '.join(down)} will not start. See `journalctl -u {down[0]}` on the node."
        if differs:
            news += " The files have been changed again since."
        message = status.one_line(f"{news} {cause.message}")
        undone = RolledBack(
            revision=terms.revision, run_request=terms.run_request, reason=cause.reason, message=message
        )
        owed = {*down, *(unit for unit in terms.owed if terms.units.get(unit, "stop") == "stop")}
        owed |= terms.units.keys() if differs else set()
        state.end_rollback(undone, owed=owed, paid=terms.units.keys() - owed, check_pending=differs)
        return undone

    def _infer_cause(self, change: Transaction) -> Cause:
        if change.undone_at_boot or (change.marker == "armed" and change.terms.boot_id != self._boot_id):
            return Cause(reason="RebootedInChange", message="The node rebooted before the change was committed.")
        if change.marker == "armed":
            message = "Keel was stopped in the middle of the change, and could not resume it."
            return Cause(reason="ChangeInterrupted", message=message)
        message = "Keel did not commit the change by its deadline, so the node undid it alone."
        return Cause(reason="DeadlinePassed", message=message)

    def _wait_for_modules(self, change: Transaction) -> None:
        self._engine.wait_for_orphans(change.terms.config, self._cancelled)
        if self._cancelled():
            raise CancelledError

    def _way_back(self, job: Job, unit: str) -> UnitAction:
        before, action = self._systemd.state(unit), job.resolved.service_action
        if before.active not in ("inactive", "failed"):
            return "reload" if action == "Reload" else "restart"
        # A one-shot unit is how its config takes effect, so it runs again with the old one.
        return "restart" if before.finished and action == "Restart" else "stop"

    def _is_down(self, unit: str, change: Transaction) -> bool:
        try:
            if change.terms.boot_id != self._boot_id:  # Whether it starts at boot is not Keel's business.
                return self._systemd.state(unit).active == "failed"
            return not self._systemd.stays_up(unit)
        except KeelError:
            return True

    def _discard(self, change: Transaction, state: ConfigState | None) -> None:
        change.remove()
        if state:
            state.note_guard(False)
