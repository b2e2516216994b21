"""One step's Ensure: run its role between two entries in the journal, unless it is known to have nothing to do."""

from pathlib import Path

from keel.api.v1 import steps
from keel.engine.request import EnsureResult
from keel.errors import CancelledError, KeelError
from keel.host import footprint
from keel.reconcile import history
from keel.reconcile.actions import conflicts, disruption, fastpath, roles, step_rollback
from keel.reconcile.actions.originals import Saver
from keel.reconcile.change import Change, Runtime
from keel.reconcile.job import Job
from keel.reconcile.select import decide, digests
from keel.render.rendered import RenderedStep
from keel.state.journal import ObservedState, PendingCheck


def ensure(runtime: Runtime, change: Change, step: RenderedStep, part: Change) -> None:
    """Leave the result in `part`, which is the step's share of the change."""
    job, root = change.job, runtime.settings.root
    assert job.rendered
    part.units, earlier = step.units, part.state.observed
    if part.state is not change.state:
        change.state.note_owned(())  # Those of a type that it once had.
    part.state.note_owned((step.owned_paths or ()) if job.enforcing or job.needs_visit else ())
    if change.up_to_date or (step.name and is_verified(runtime, change, step)):
        part.result = EnsureResult(ok=True, changed=False)
        if job.enforcing and job.last and job.last.revision != job.resolved.revision:
            Saver(runtime.settings).note_units(job.rendered, step)
        _journal_the_end(runtime, change, part, part.result, earlier)
        return
    if job.enforcing:
        wait_for_orphans(runtime, job.key)
    elif runtime.cancelled():
        raise CancelledError
    before = footprint.digests(root, step.footprint_paths)
    notes = _journal_the_start(runtime, change, step, part, before) if job.enforcing else None
    demanded = change.backup.demand(step.units) if change.backup else []
    backed_up = change.backup is not None
    done = disruption.reboots_of(runtime, change).done if change.state.reboots else ()
    result = roles.run(runtime, job, step, check=not job.enforcing, notes=notes, backed_up=backed_up, rebooted_for=done)
    after = footprint.digests(root, step.footprint_paths)
    _record(runtime, change, step, result, before, after)
    if job.enforcing and not result.interrupted:  # An abandoned module may still write.
        Saver(runtime.settings).end(step.key, result)
        if change.backup:
            change.backup.step(step.name).end(changed=result.changed)
    if change.backup and not (result.changed or result.interrupted) and footprint.same(before, after):
        change.backup.spare(demanded)
    observed = fastpath.after_run(earlier, digests.inputs(step), before, after, result, check=not job.enforcing)
    try:
        _journal_the_end(runtime, change, part, result, observed)
    finally:
        take_result(runtime, part, result)
    if job.enforcing:
        if step.name and result.changed and job.rendered.probe:  # Whatever the next step's footprint shows.
            change.state.note_check(PendingCheck())
        conflicts.look_for(runtime, part, step, earlier)


def is_verified(runtime: Runtime, change: Change, step: RenderedStep) -> bool:
    """Return whether the footprint shows that the step's role has nothing to do."""
    if not (step.complete and may_skip(runtime, change, step)):
        return False
    observed = change.state.of_step(step.name).observed
    if observed is None or observed.inputs != (inputs := digests.inputs(step)):  # No file need be read then.
        return False
    now = footprint.digests(runtime.settings.root, step.footprint_paths)
    only_looks = not (change.job.enforcing or (change.job.needs_visit and not step.type.built_in))
    return fastpath.proves(observed, inputs, now, check=only_looks)


def may_skip(runtime: Runtime, change: Change, step: RenderedStep) -> bool:
    forced = runtime.settings.always_run or change.job.reason == decide.REQUESTED
    return not (forced or change.state.interrupted or change.state.of_step(step.name).interrupted)


def orphan_until(runtime: Runtime, job: Job) -> float:
    """Return the end of the grace of a module that has timed out, if it may still write one of this config's paths."""
    if not (graces := runtime.engine.timed_out_modules()):
        return 0
    sharers = (other for key in runtime.renderer.step_keys(job.key) for other in runtime.renderer.claims.sharers(key))
    return max(graces.get(key, 0) for key in (job.key, *map(steps.config_of, sharers)))


def wait_for_orphans(runtime: Runtime, key: str) -> None:
    runtime.engine.wait_for_orphans(key, runtime.cancelled)
    if runtime.cancelled():
        raise CancelledError


def take_result(runtime: Runtime, part: Change, result: EnsureResult) -> None:
    part.result = result
    if (result.interrupted and runtime.cancelled()) or (not result.ok and runtime.source.is_shutting_down()):
        raise CancelledError
    if not result.ok:
        detail = runtime.secrets.hide(result.detail)  # A rollback stores it.
        part.errors.append(KeelError(reason=result.reason, message=result.message, detail=detail))


def _record(
    runtime: Runtime,
    change: Change,
    step: RenderedStep,
    result: EnsureResult,
    before: fastpath.Digests,
    after: fastpath.Digests,
) -> None:
    if change.job.enforcing and (result.changed or result.interrupted):
        paths = step.written_paths and history.differing(step.written_paths, before, after)
        history.note_step(runtime, change, result, paths)


def _journal_the_start(
    runtime: Runtime, change: Change, step: RenderedStep, part: Change, before: fastpath.Digests
) -> Path | None:
    """Return the file for the role's notes, if it has a use for one."""
    job, state = change.job, change.state
    assert job.rendered
    if cut_off := part.state.before_the_interruption | state.before_the_interruption:
        # What a killed agent wrote, in this step or a later one.
        paths = history.differing(cut_off, cut_off, footprint.digests(runtime.settings.root, cut_off))
        history.note_step(runtime, change, EnsureResult(ok=True, changed=False), paths)
    written = {path: before[path] for path in step.written_paths} if step.written_paths else None
    if job.rendered.probe and not state.check_pending:  # Under a backup too, since that can be lost.
        state.note_check(PendingCheck(unless=written))
    part.state.note_existence()
    notes = Saver(runtime.settings).begin(job, step, part.state, runtime.renderer.interests)
    if change.backup and step.rolls_back_with_revert:
        notes = step_rollback.begin(change.backup, step, notes)
    state.begin_ensure(change.units, step.written_paths)
    part.state.begin_ensure(step.units, step.written_paths)
    return notes


def _journal_the_end(
    runtime: Runtime, change: Change, part: Change, result: EnsureResult, observed: ObservedState | None
) -> None:
    if change.job.enforcing:
        change.end_step(part, result, observed)
    elif not runtime.settings.check:
        part.state.end_audit(observed)
