"""The actions of a change under `rollback`: arm it, try again, commit, and roll back."""

import contextlib
import hashlib
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta

import structlog

from keel.api.v1 import status, steps
from keel.errors import KeelError
from keel.host import footprint, systemd
from keel.reconcile.actions import ensure, removed_steps, restart, step_rollback, verify
from keel.reconcile.actions.originals import Saver
from keel.reconcile.change import Change, Runtime
from keel.reconcile.job import Job
from keel.reconcile.select import decide
from keel.reconcile.settings import Settings
from keel.render.rendered import RenderedConfig
from keel.rollback.transaction import Cause, Terms, Transaction, UnitAction
from keel.state.journal import RolledBack
from keel.state.revert_record import RevertRecord

_LONGEST_PAUSE = timedelta(seconds=30)  # Nothing else runs on the node meanwhile.
_SLACK = timedelta(seconds=10)

log = structlog.get_logger()


def arm(runtime: Runtime, change: Change) -> None:
    """Back up the footprint, and have the host restore it unless the change is committed in time."""
    job, rendered, settings = change.job, change.job.rendered, runtime.settings
    assert rendered
    ensure.wait_for_orphans(runtime, job.key)
    removed = list(map(Saver(settings).read, removed_steps.to_revert(runtime, change)))
    terms = _terms(runtime, change, rendered, removed)
    backup = Transaction.new(settings.root, runtime.systemd, settings.state_dir, terms)
    with_revert = [step for step in rendered.steps if step.rolls_back_with_revert]
    try:
        _take_checkpoints(settings, backup, rendered)
        for step in with_revert:
            if step.type.has_tasks(step_rollback.PREPARE) and not ensure.is_verified(runtime, change, step):
                step_rollback.prepare(runtime, job, backup, step)
        timeout, retries = restart.timeout_of(job, settings), job.resolved.retries_before_rollback
        patience = allowance(rendered, timeout, terms.needs_cluster, retries, len(removed))
        backup.arm(patience, needs_roles=bool(with_revert))
    except KeelError:
        backup.remove()
        raise
    change.backup = backup


def retry(runtime: Runtime, change: Change) -> None:
    number = change.state.machine_state.retries + 1
    log.warning("trying again", config=change.job.key, retry=number, reason=change.errors[0].reason)
    change.attempted = False
    change.state.note_retry(time.monotonic() + _pause_before(number).total_seconds())


def commit(runtime: Runtime, change: Change) -> None:
    """Disarm the rollback and remove the backup, unless the host's timer has fired first."""
    backup, change.left_host_alone = change.backup, False
    assert backup
    if backup.marker != "committed" and not backup.commit():
        backup.note_change()
        return
    change.backup = None
    if backup.changed:
        change.state.note_check(None)
    backup.remove()


def roll_back(runtime: Runtime, change: Change) -> None:
    """Restore the host, and remove the backup. If that fails, the change stays open."""
    backup = change.backup
    assert backup
    if backup.marker:
        change.rolled_back = _restore(runtime, change, backup)
    backup.remove()
    if change.due and not (change.rolled_back or change.errors):
        message = "The change was not committed, as its backup has gone from the state directory."
        cause = backup.terms.cause or Cause(reason="RollbackFailed", message=message)
        raise KeelError(reason=cause.reason, message=cause.message)


def asks_for(job: Job, backup: Transaction, settings: Settings) -> bool:
    """Return whether the job asks for the very change that this backup was taken for."""
    units = job.rendered.all_units if job.rendered else ()
    able = job.enforcing and job.resolved.rolls_back and not job.error and (settings.restart or not units)
    asked = (job.key, job.resolved.revision, job.rendered and _digest(job.rendered))
    return able and asked == (backup.terms.config, backup.terms.revision, backup.terms.rendered)


def allowance(
    rendered: RenderedConfig, timeout: timedelta, needs_cluster: bool, retries: int, removed: int = 0
) -> timedelta:
    """Return how long the host waits for a commit. `removed` is the number of steps that it reverts."""
    roles = sum((step.timeout or timeout for step in rendered.steps), 2 * removed * timeout)
    restarts = sum((len(step.units) for step in rendered.steps), len(rendered.units)) * (timeout + systemd.STAY_UP_TIME)
    check = rendered.probe.timeout + _SLACK if rendered.probe else timedelta(0)
    one_try = roles + restarts + check + (verify.cluster_patience(rendered) + _SLACK) * needs_cluster + _SLACK
    return sum((_pause_before(number) + one_try for number in range(1, retries + 1)), one_try)


def _terms(runtime: Runtime, change: Change, rendered: RenderedConfig, removed: Sequence[RevertRecord]) -> Terms:
    job, resolved = change.job, change.job.resolved
    of_removed = [unit for record in removed for unit in removed_steps.units_of(record)]
    units = (*rendered.all_units, *of_removed) if runtime.systemd.is_running() else ()
    ways_back = {unit: _way_back(runtime.systemd.state(unit), resolved.service_action) for unit in units}
    pending = [unit for step in rendered.steps for unit in change.state.of_step(step.name).pending_units(step.units)]
    pending += change.state.pending_units(rendered.units)
    always = {*rendered.units, *of_removed, *pending}
    written = [path for step in rendered.steps for path in step.written_files]
    written = list(dict.fromkeys([*written, *(path for each in removed for path in removed_steps.files_of(each))]))
    whole_trees = {path for step in rendered.steps if not step.type.files_only for path in step.written_files}
    return Terms(
        config=job.key,
        revision=resolved.revision,
        run_request=resolved.candidate.run_request,
        role_digest=resolved.role_digest,
        rendered=_digest(rendered),
        boot_id=runtime.boot_id,
        restart_seconds=restart.timeout_of(job, runtime.settings).total_seconds(),
        footprint=footprint.digests(runtime.settings.root, written),
        units=ways_back,
        on_demand=tuple(unit for unit, action in ways_back.items() if action != "stop" and unit not in always),
        pending=tuple(pending),
        check_was_pending=change.state.check_pending,
        files_only=tuple(path for path in written if path not in whole_trees),
        steps=tuple(step.name for step in rendered.steps),
        removed_steps=tuple(steps.name_in(record.config) for record in removed),
        needs_cluster=runtime.source.reaches_cluster(),
    )


def _pause_before(retry: int) -> timedelta:
    return min(decide.backoff(retry), _LONGEST_PAUSE)


def _digest(rendered: RenderedConfig) -> str:
    return hashlib.sha256(
        repr((rendered.params_digest, rendered.units, rendered.written_paths or None)).encode()
    ).hexdigest()


def _way_back(before: systemd.UnitState, service_action: str) -> UnitAction:
    """Return what a rollback does to a unit. A one-shot unit is how its config takes effect, so it runs again."""
    was_stopped = before.active in ("inactive", "failed") and not before.finished
    return "stop" if was_stopped else restart.decide(before, [service_action], tried=False) or "stop"


def _take_checkpoints(settings: Settings, backup: Transaction, rendered: RenderedConfig) -> None:
    backup.amend()
    sensitive = {step.name: step.written_paths or () for step in rendered.steps if step.sensitive}
    for step in backup.steps:
        record, written = None, sensitive.get(step.name, ())
        with contextlib.suppress(KeelError, OSError, ValueError):  # The run says so, if that matters.
            record = Saver(settings).read(steps.key_of(backup.terms.config, step.name))
        step.checkpoint.take(record, {*written, *footprint.realpaths(settings.root, written)})


def _restore(runtime: Runtime, change: Change, backup: Transaction) -> RolledBack | None:
    """Return None if the host had not been changed."""
    is_fresh = change.due is not None or backup.marker != "undone"
    cause = backup.terms.cause or _cause(runtime, change, backup)
    with contextlib.suppress(KeelError):  # A full disk must not stop the rollback.
        backup.amend(cause=cause)
    _put_back(runtime, change, backup, cause)
    terms, units, left = backup.terms, backup.units, step_rollback.not_back(backup)
    is_back = footprint.is_unchanged(runtime.settings.root, terms.footprint)
    for step in backup.steps:
        if step.name not in left or step.name in terms.removed_steps:  # Else a later revert has that to undo.
            step.checkpoint.restore(verified=bool(terms.footprint) and is_back)
    if not (backup.changed or left):
        return None
    down = [unit for unit, action in units.items() if action != "stop" and _is_down(runtime, unit, terms)]
    differs = is_fresh and not is_back
    news = "Rolled back."
    if down:
        news = f"Rolled back, but {', '.join(down)} will not start. See `journalctl -u {down[0]}` on the node."
    if left:
        news = (
            f"Not rolled back: {_by_step(left)} " + (f"{', '.join(down)} will not start. " if down else "") + "Cause:"
        )
    elif differs:
        news += " The files have been changed again since."
    message = status.one_line(f"{news} {cause.message}")
    undone = RolledBack(
        revision=terms.revision,
        run_request=terms.run_request,
        role_digest=terms.role_digest,
        reason=status.ROLLBACK_INCOMPLETE if left else cause.reason,
        message=message,
        step=cause.step,
        detail=cause.detail,
        is_whole=not left,
    )
    pending = {*down, *(unit for unit in terms.pending if terms.units.get(unit, "stop") == "stop")}
    pending |= units.keys() if differs else set()
    check_pending = differs or bool(left) or (terms.check_was_pending and change.state.check_pending)
    change.state.end_rollback(undone, pending=pending, restarted=terms.units.keys() - pending, check=check_pending)
    return undone


def _put_back(runtime: Runtime, change: Change, backup: Transaction, cause: Cause) -> None:
    """Run the roles' reverts, and restore the files and the units. A step that fails does not hold up the others."""
    try:
        ensure.wait_for_orphans(runtime, backup.terms.config)
        failures = step_rollback.undo(runtime, backup) if backup.needs_roles else {}
        backup.restore()
    except KeelError as error:
        raise _not_undone(change, error.message, cause) from error
    if failures:
        left = _by_step({name: error.message for name, error in failures.items()})
        raise _not_undone(change, f"Not back yet: {left}", cause)


def _not_undone(change: Change, why: str, cause: Cause) -> KeelError:
    change.errors.clear()
    message = f"The change could not be undone, and Keel keeps trying. {why} Cause: {cause.message}"
    return KeelError(reason="RollbackFailed", message=message, step=cause.step, detail=cause.detail)


def _by_step(faults: Mapping[str, str]) -> str:
    """Name all the steps before any cause, since a status message is cut short."""
    named = ", ".join(f"step {name}" if name else "the role's changes" for name in faults)
    return f"{named}. {' '.join(faults.values())}"


def _cause(runtime: Runtime, change: Change, backup: Transaction) -> Cause:
    armed = backup.marker == "armed"
    if armed and change.due and (failure := change.failure):  # A failure after the host's own rollback is its doing.
        return Cause(reason=failure.reason, message=failure.message, step=failure.step, detail=failure.detail)
    if backup.undone_at_boot or (armed and backup.terms.boot_id != runtime.boot_id):
        return Cause(reason="RebootedInChange", message="The node rebooted before the change was committed.")
    if armed:
        message = "Keel was stopped in the middle of the change, and could not resume it."
        return Cause(reason="ChangeInterrupted", message=message)
    message = "Keel did not commit the change by its deadline, so the node undid it alone."
    return Cause(reason="DeadlinePassed", message=message)


def _is_down(runtime: Runtime, unit: str, terms: Terms) -> bool:
    try:
        if terms.boot_id != runtime.boot_id:  # Whether it starts at boot is not Keel's business.
            return runtime.systemd.state(unit).active == "failed"
        return not runtime.systemd.stays_up(unit)
    except KeelError:
        return True
