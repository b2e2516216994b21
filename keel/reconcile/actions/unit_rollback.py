"""The end of a rollback: units that it has not restarted return to their state from before the first step.

A package's scripts, for one, can stop or start a unit whose own step has changed nothing, or has never begun.
"""

import contextlib
from datetime import timedelta

from keel.errors import KeelError
from keel.reconcile.change import Runtime
from keel.rollback.step_backup import StepBackup
from keel.rollback.transaction import Transaction
from keel.state import revert_notes


def restore_noted(runtime: Runtime, backup: Transaction) -> dict[str, str]:
    """Start or stop the units that the roles have noted. Return what is not back, by step."""
    faults: dict[str, str] = {}
    seen = set(backup.units)
    for step in backup.steps if _has_reverted(runtime, backup) else ():
        for unit, note in _noted(step).items():
            if unit not in seen and not _restore(runtime, backup, unit, running=bool(note.found)):
                name, fault = "Its unit" if note.left else unit, "start" if note.found else "stop"
                faults[step.name] = f"{name} will not {fault}."
            seen.add(unit)
    return faults


def restore_spared(runtime: Runtime, backup: Transaction) -> list[str]:
    """Start what is dead of the `services` of steps that have changed nothing. Return those that will not start."""
    spared = [unit for unit in backup.terms.on_demand if unit not in backup.units]
    if not (spared and _has_reverted(runtime, backup)):
        return []
    daemons = (unit for unit in spared if not runtime.systemd.state(unit).finished)
    return [unit for unit in daemons if not _restore(runtime, backup, unit, running=True)]


def _has_reverted(runtime: Runtime, backup: Transaction) -> bool:
    """Files alone start and stop nothing, so whatever has happened to a unit is then another's doing."""
    return any((record := step.read()) and record.ended for step in backup.steps) and runtime.systemd.is_running()


def _noted(step: StepBackup) -> dict[str, revert_notes.Note]:
    with contextlib.suppress(KeelError):  # If the step has begun, its revert has reported the damage.
        return revert_notes.of_kind(step.notes(), revert_notes.UNIT)
    return {}


def _restore(runtime: Runtime, backup: Transaction, unit: str, *, running: bool) -> bool:
    systemd, timeout = runtime.systemd, timedelta(seconds=backup.terms.restart_seconds)
    try:
        now = systemd.state(unit)
        if running and not (now.running and systemd.stays_up(unit)):
            systemd.restart(unit, systemd.state(unit), timeout)
        # Whether it starts at boot is not Keel's business.
        elif not running and now.active not in ("inactive", "failed") and backup.terms.boot_id == runtime.boot_id:
            systemd.stop(unit, timeout)
    except KeelError:
        return False
    return True
