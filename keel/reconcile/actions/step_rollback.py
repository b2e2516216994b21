"""Rolling back the steps that restoring files does not: each role's revert runs, with the notes of this one change.

A rollback of steps goes in this order. With no agent, the host does only the second and the fifth.
- Each such step that has changed something stops what needs its files to stop, the last step first.
- The files of all steps go back.
- Each such step is reverted, the last first. One that fails does not hold up the others.
- The files go back once more, since a package can replace its own.
- Units are restarted or stopped: those of the steps that changed something, and then spec.services.
- Other units return to their earlier state, in unit_rollback.

A failed revert is tried again with each pass. It is given up after three failures if the config has been edited or
deleted, or at once if skip-lost exists. Its originals stay, so a later revert of the config tries again.
"""

import contextlib
import dataclasses
from datetime import timedelta
from pathlib import Path

from keel.api.v1 import steps
from keel.errors import CancelledError, KeelError
from keel.reconcile.actions import roles
from keel.reconcile.change import Runtime
from keel.reconcile.job import Job
from keel.render.rendered import RenderedStep
from keel.rollback.step_backup import StepBackup, StepRecord
from keel.rollback.transaction import Transaction
from keel.state import revert_notes, store
from keel.state.revert_notes import RevertNotes
from keel.state.revert_record import Role

PREPARE = "prepare_rollback"
_TRIES_BEFORE_GIVING_WAY = 2


def prepare(runtime: Runtime, job: Job, backup: Transaction, step: RenderedStep) -> None:
    """Have the role make sure of its way back, before any step has changed the host."""
    own = backup.step(step.name)
    own.open_notes(_notes(backup, step))
    result = roles.run(runtime, job, step, check=False, notes=own.notes_file, tasks=PREPARE)
    if result.interrupted and runtime.cancelled():
        raise CancelledError
    if not result.ok:
        raise KeelError(reason=result.reason, message=f"Nothing was changed. {result.message}").in_step(step.name)


def begin(backup: Transaction, step: RenderedStep, notes_file: Path | None) -> Path:
    """Note that the role begins. `notes_file` is that of a later revert. Return the one to give the role."""
    own, notes = backup.step(step.name), _notes(backup, step)
    own.open_notes(notes)
    own.begin(step.type.name, roles.describe(Role(), step), step.timeout.total_seconds() if step.timeout else 0)
    if notes_file is None:
        return own.notes_file
    both = dataclasses.replace(
        revert_notes.decode(store.read_bytes(notes_file)),
        rollback="armed",
        rollback_directory=notes.rollback_directory,
        rollback_notes=str(own.notes_file),
    )
    store.write(notes_file, both.encode())
    return notes_file


def undo(runtime: Runtime, backup: Transaction) -> dict[str, KeelError]:
    """Run the pending reverts, the last step first. Return the failures that another try may cure, by step."""
    failures: dict[str, KeelError] = {}
    pending = [step for step in reversed(backup.steps) if step.is_pending]
    for tasks in ("before_revert", "revert") if pending else ():
        if tasks == "revert":
            backup.restore_files()
        for step in (each for each in pending if each.name not in failures):
            try:
                _run(runtime, backup, step, tasks)
            except KeelError as error:
                failures[step.name] = error
    failures = {name: error for name, error in failures.items() if not _give_up(runtime, backup, name, error)}
    if not failures:
        backup.end_roles()
    return failures


def not_back(backup: Transaction) -> dict[str, str]:
    """Return what the rollback has had to leave, by step."""
    records = ((step.name, step.read()) for step in backup.steps)
    return {name: " ".join(record.kept) for name, record in records if record and record.kept}


def _run(runtime: Runtime, backup: Transaction, step: StepBackup, tasks: str) -> None:
    record = step.read()
    assert record
    config_type = runtime.renderer.types.with_digest(record.role.bundle).refreshed([record.type]).get(record.type)
    if tasks != "revert" and not config_type.has_tasks(tasks):
        return
    role = dataclasses.replace(record.role, notes=step.notes())
    has_begun = role.changed or any(subject.partition(":")[0] != revert_notes.UNIT for subject in role.notes)
    if has_begun and not record.failures:  # A crash must not lose the restart.
        backup.restart_again()
    directory = backup.on_the_host(step.directory)
    step.open_notes(RevertNotes(record.type, rollback="running", rollback_directory=directory))
    key, rendered = steps.key_of(backup.terms.config, step.name), runtime.renderer.rendered(backup.terms.config)
    present = next((each for each in rendered.steps if each.key == key), None) if rendered else None
    timeout = timedelta(seconds=max(record.timeout_seconds, backup.terms.restart_seconds))
    reverter = roles.Reverter(runtime, key, config_type, role, step.notes_file, timeout, present)
    result = reverter.run(tasks, {"keel_rolling_back": True})
    if (result.changed and (result.ok or not record.failures)) or result.interrupted:
        backup.restart_again()
    if not result.ok and (runtime.cancelled() or runtime.source.is_shutting_down()):
        raise CancelledError
    if result.interrupted:
        runtime.engine.wait_for_orphans(backup.terms.config, runtime.cancelled)
    if not result.ok:
        raise KeelError(reason=result.reason, message=result.message)
    kept = list(dict.fromkeys([*record.kept, *result.kept]))
    step.write(record.model_copy(update={"ended": tasks == "revert", "kept": kept}))


def _give_up(runtime: Runtime, backup: Transaction, name: str, error: KeelError) -> bool:
    """Count the failure. A revert that keeps failing must not keep out the revision that is meant to fix the node."""
    step, record = backup.step(name), StepRecord(type="", role=Role())
    with contextlib.suppress(KeelError):  # A damaged record is given up at once.
        record = step.read() or record
    is_replaced = not runtime.renderer.has_revision(backup.terms.config, backup.terms.revision)
    ends = not record.type or backup.skips_what_is_lost or (is_replaced and record.failures >= _TRIES_BEFORE_GIVING_WAY)
    kept = [*record.kept, error.message] if ends else record.kept
    step.write(record.model_copy(update={"failures": record.failures + 1, "ended": ends, "kept": kept}))
    return ends


def _notes(backup: Transaction, step: RenderedStep) -> RevertNotes:
    return RevertNotes(
        step.type.name,
        sensitive=step.sensitive,
        required=True,
        secrets=revert_notes.secrets_of(step.secrets),
        rollback="armed",
        rollback_directory=backup.on_the_host(backup.step(step.name).directory),
    )
