"""Applying: take the config's steps in order, each with its own restarts, until one fails."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from keel.api.v1 import steps
from keel.engine.request import EnsureResult
from keel.errors import KeelError
from keel.host import footprint
from keel.reconcile.actions import disruption, ensure, removed_steps, restart, revert
from keel.reconcile.change import Change, Runtime, failing_only
from keel.render.rendered import RenderedConfig
from keel.state.journal import PendingCheck
from keel.state.originals import Originals


def apply(runtime: Runtime, change: Change) -> None:
    """Leave the result in the change, and in the journal the restarts and the health check that it calls for."""
    job, state = change.job, change.state
    check_was_pending, is_retry = state.check_pending, change.result is not None
    # A role that is run again knows nothing of what it wrote in an earlier try, or for an earlier process.
    is_first_try = bool(change.backup and change.backup.is_new and not is_retry)
    tells_all = is_first_try and bool(job.rendered and all(step.type.built_in for step in job.rendered.steps))
    change.result, change.left_pending = None, []
    precaution = disruption.before_apply(runtime, change)
    with failing_only(change):
        if job.rendered:
            _apply_steps(runtime, change, job.rendered)
        else:
            _revert_steps(runtime, change)
    with failing_only(change):
        disruption.after_apply(runtime, change, precaution=precaution)
    if not job.enforcing:
        return
    if change.backup:
        change.left_host_alone = _left_host_alone(runtime, change, tells_all=tells_all)
        if not change.left_host_alone:
            change.backup.note_change()
    if not (job.rendered and (result := change.result)):
        return
    if is_retry:
        change.result = dataclasses.replace(result, changed=True)
    if job.rendered.probe and (change.left_host_alone or not change.backup):
        disturbed = change.all_pending_units or change.restarted or job.visit or state.reboot_pending
        state.note_check(
            PendingCheck() if check_was_pending or result.changed or result.interrupted or disturbed else None
        )


def _apply_steps(runtime: Runtime, change: Change, rendered: RenderedConfig) -> None:
    removed = removed_steps.to_revert(runtime, change)
    if change.job.enforcing:
        units = {step.name: step.units for step in rendered.steps} | {"": rendered.units}
        leaving = (change.for_step(key, removed=True).state.name for key in removed)
        change.state.follow_services(units, left_alone={*rendered.left_out, *leaving})
        removed_steps.pass_on_handlers(runtime, change)
    else:
        change.unknown += map(removed_steps.describe, removed)
        removed = []
    for key in removed:
        if not _take_step(runtime, change, removed_steps.Removal(runtime, change, key).run, key, removed=True):
            return
    for step in rendered.steps:
        if not _take_step(runtime, change, functools.partial(ensure.ensure, runtime, change, step), step.key):
            return
    change.result = change.result or EnsureResult(ok=True, changed=False)
    _restart_for_reverted(runtime, change, removed)


def _revert_steps(runtime: Runtime, change: Change) -> None:
    ensure.wait_for_orphans(runtime, change.job.key)
    deletion = revert.Deletion(runtime, change)
    for key in deletion.keys:
        if not _take_step(runtime, change, functools.partial(deletion.revert_step, key), key):
            return
    deletion.finish()
    _restart_for_reverted(runtime, change, list(filter(steps.name_in, deletion.keys)))
    if not (change.errors or change.left_pending):
        change.state.keep_only(())


def _restart_for_reverted(runtime: Runtime, change: Change, keys: Sequence[str]) -> None:
    """Restart the reverted steps' own units, last of all. Before that, a unit may lack what it needs to start."""
    for key in keys:
        part = change.for_step(key, removed=True)
        with failing_only(part):
            record, done = Originals(runtime.settings.state_dir).read(key), {*change.restarted, *change.pending_units}
            if units := tuple(part.state.pending_units([u for u in removed_steps.units_of(record) if u not in done])):
                part.units = revert.still_there(runtime, units)
            part.result = EnsureResult(ok=True, changed=False)
            part.state.end_ensure(part.units, changed=False, ok=True, interrupted=False)
            _restart_own_units(runtime, change, part)
        change.errors += [each.in_step(steps.name_in(key)) for each in part.errors]


def _restart_own_units(runtime: Runtime, change: Change, part: Change) -> None:
    if part.pending_units and change.job.enforcing and runtime.settings.restart and not part.errors:
        if change.backup:
            change.backup.demand(part.pending_units)
        restart.restart_services(runtime, part)
    would_restart = part.needs_restart and not change.job.enforcing
    change.left_pending += part.units if would_restart else part.pending_units


def _take_step(
    runtime: Runtime, change: Change, run: Callable[[Change], None], key: str, *, removed: bool = False
) -> bool:
    """Run a step, and restart its own units unless it is a revert. Return whether the next may follow."""
    part, earlier = change.for_step(key, removed=removed), change.result
    with failing_only(part):
        if change.backup and change.backup.marker != "armed":
            raise KeelError(reason="DeadlinePassed", message="The node has begun to undo the change.")
        run(part)
        if change.backup and part.result and part.result.ok and part.result.changed:
            change.backup.note_change()
        if change.job.rendered and not removed:
            _restart_own_units(runtime, change, part)
    name, result = steps.name_in(key), part.result
    if not change.job.enforcing and earlier and earlier.changed and result and not (result.ok or result.interrupted):
        change.unknown.append(f"the step {name} cannot be checked until an earlier one has run ({result.message})")
        return True
    if result:
        change.result = earlier.followed_by(result) if earlier else result
    change.conflicts_with = change.conflicts_with or part.conflicts_with
    change.errors += [each.in_step(name) for each in part.errors]
    return not (part.errors or (result and result.awaits_reboot and change.job.enforcing))


def _left_host_alone(runtime: Runtime, change: Change, *, tells_all: bool) -> bool:
    """Return whether there is nothing to roll back. `tells_all` says that the result shows all that the roles did."""
    assert change.backup
    result = change.result
    if not result or result.interrupted:
        try:
            ensure.wait_for_orphans(runtime, change.job.key)
        except KeelError:
            return False
    if change.backup.changed or any(step.is_pending for step in change.backup.steps):
        return False
    if tells_all and result and not (result.changed or result.interrupted):
        return True
    return footprint.is_unchanged(runtime.settings.root, change.backup.terms.footprint)
