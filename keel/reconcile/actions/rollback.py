"""The actions of a change under `rollback`: try again, commit, and roll back."""

import contextlib
import time
from collections.abc import Mapping

import structlog

from keel.api.v1 import status
from keel.errors import KeelError
from keel.host import footprint
from keel.reconcile import history
from keel.reconcile.actions import arming, ensure, step_rollback, unit_rollback
from keel.reconcile.change import Change, Runtime
from keel.rollback.transaction import Cause, Terms, Transaction
from keel.state.journal import RolledBack

log = structlog.get_logger()


def retry(runtime: Runtime, change: Change) -> None:
    number = change.state.machine_state.retries + 1
    log.warning("trying again", config=change.job.key, retry=number, reason=change.errors[0].reason)
    change.attempted = False
    change.state.note_retry(time.monotonic() + arming.pause_before(number).total_seconds())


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
        if change.rolled_back:
            history.note_rollback(runtime, change, backup)
    backup.remove()
    if change.due and not (change.rolled_back or change.errors):
        message = "The change was not committed, as its backup has gone from the state directory."
        cause = backup.terms.cause or Cause(reason="RollbackFailed", message=message)
        raise KeelError(reason=cause.reason, message=cause.message)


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
    down += unit_rollback.restore_spared(runtime, backup)
    left = unit_rollback.restore_noted(runtime, backup) | left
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
