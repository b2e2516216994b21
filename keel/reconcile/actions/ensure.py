"""Applying: run the type's role between two entries in the journal, unless it is known to have nothing to do."""

import dataclasses
from pathlib import Path

from keel.api.effective import config as effective
from keel.engine.request import EnsureRequest, EnsureResult, Inventory
from keel.errors import CancelledError, KeelError
from keel.host import footprint, mounts
from keel.reconcile.actions import conflicts, fastpath, masking, revert
from keel.reconcile.actions.originals import Saver
from keel.reconcile.change import Change, Runtime, failing_only
from keel.reconcile.job import Job
from keel.reconcile.select import digests
from keel.render.render import RenderedConfig
from keel.state.journal import ObservedState, PendingCheck
from keel.state.sensitive import SensitivePaths


def apply(runtime: Runtime, change: Change) -> None:
    """Leave the result in the change, and in the journal the restarts and the health check that it calls for."""
    job, state = change.job, change.state
    earlier, check_was_pending, is_retry = state.observed, state.check_pending, change.result is not None
    # A role that is run again knows nothing of what it wrote in an earlier try, or for an earlier process.
    is_first_try = bool(change.backup and change.backup.is_new and not is_retry)
    tells_all = is_first_try and bool(job.rendered and job.rendered.type.built_in)
    with failing_only(change):
        if job.rendered:
            _ensure(runtime, change, job.rendered)
        else:
            wait_for_orphans(runtime, job.key)
            _take_result(runtime, change, revert.Revert(runtime, change).run())
    if not job.enforcing:
        return
    if change.backup:
        change.left_host_alone = _left_host_alone(runtime, change, tells_all=tells_all)
        if not change.left_host_alone:
            change.backup.note_change()
    if not (job.rendered and (result := change.result)):
        return
    conflicts.look_for(runtime, change, earlier)
    if is_retry:
        change.result = dataclasses.replace(result, changed=True)
    if job.rendered.probe and (change.left_host_alone or not change.backup):
        pending = check_was_pending or result.changed or result.interrupted or change.pending_units
        state.note_check(PendingCheck() if pending else None)


def orphan_until(runtime: Runtime, job: Job) -> float:
    """Return the end of the grace of a module that has timed out, if it may still write one of this config's paths."""
    graces = runtime.engine.timed_out_modules()
    return max(graces.get(key, 0) for key in (job.key, *runtime.renderer.claims.sharers(job.key))) if graces else 0


def wait_for_orphans(runtime: Runtime, key: str) -> None:
    runtime.engine.wait_for_orphans(key, runtime.cancelled)
    if runtime.cancelled():
        raise CancelledError


def _ensure(runtime: Runtime, change: Change, rendered: RenderedConfig) -> None:
    job, state, root = change.job, change.state, runtime.settings.root
    saver = Saver(runtime.settings)
    state.note_owned((rendered.owned_paths or ()) if job.enforcing else ())
    if change.from_footprint:
        change.result = EnsureResult(ok=True, changed=False)
        if job.enforcing and job.last and job.last.revision != job.resolved.revision:
            saver.note_units(job.key, rendered)
        _journal_the_end(runtime, change, change.result, state.observed)
        return
    if job.enforcing:
        wait_for_orphans(runtime, job.key)
    elif runtime.cancelled():
        raise CancelledError
    before, notes = footprint.digests(root, rendered.footprint_paths), None
    if job.enforcing:
        written = {path: before[path] for path in rendered.written_paths} if rendered.written_paths else None
        if rendered.probe and not state.check_pending:  # Under a backup too, since that can be lost.
            state.note_check(PendingCheck(unless=written))
        notes = saver.begin(job, rendered, state)
        state.begin_ensure(rendered.units, rendered.written_paths)
    result = _run_role(runtime, change, rendered, notes)
    if job.enforcing and not result.interrupted:  # An abandoned module may still write.
        saver.end(job.key, result)
    after = footprint.digests(root, rendered.footprint_paths)
    observed = fastpath.after_run(
        state.observed, digests.inputs(rendered), before, after, result, check=not job.enforcing
    )
    try:
        _journal_the_end(runtime, change, result, observed)
    finally:
        _take_result(runtime, change, result)


def _journal_the_end(runtime: Runtime, change: Change, result: EnsureResult, observed: ObservedState | None) -> None:
    if change.job.enforcing:
        changed = result.changed and result.needs_restart
        change.state.end_ensure(
            change.units, changed=changed, ok=result.ok, interrupted=result.interrupted, observed=observed
        )
    elif not runtime.settings.check:
        change.state.end_audit(observed)


def _take_result(runtime: Runtime, change: Change, result: EnsureResult) -> None:
    change.result = result
    if (result.interrupted and runtime.cancelled()) or (not result.ok and runtime.source.is_shutting_down()):
        raise CancelledError
    if not result.ok:
        change.errors.append(KeelError(reason=result.reason, message=result.message))


def _run_role(runtime: Runtime, change: Change, rendered: RenderedConfig, notes: Path | None) -> EnsureResult:
    job, settings = change.job, runtime.settings
    sensitive_paths, written = SensitivePaths(settings.state_dir), rendered.written_paths or ()
    paths = {*written, *footprint.realpaths(settings.root, written)}
    if rendered.sensitive and job.enforcing:
        sensitive_paths.add(paths)
    elif rendered.stores_credentials and job.enforcing:
        owned = rendered.owned_paths or ()
        sensitive_paths.add({*owned, *footprint.realpaths(settings.root, owned)})
    request = EnsureRequest(
        owner=job.key,
        role=rendered.type.role,
        version=rendered.type.version,
        variables=rendered.role_variables,
        inventory=Inventory.of(rendered),
        facts=runtime.source.facts().to_json(),
        gather_facts=rendered.type.gather_facts,
        timeout=job.resolved.timeout or settings.timeout,
        check=not job.enforcing,
        diff=settings.diff,
        notes_file=notes,
        backed_up=change.backup is not None,
    )
    result = runtime.engine.ensure(request, runtime.cancelled)
    mounts.refresh()  # The role may have added one, or cut one off from its server.
    shown = "".join([result.diff, result.detail, result.message, *result.warnings])
    if rendered.sensitive or (shown and sensitive_paths.matches(paths, shown)):
        # The types that take a redirect quote no file when they fail, and keep its Secrets out of the cause.
        if rendered.type.built_in and effective.REDIRECTED_PARAM in rendered.type.params and not rendered.sensitive:
            return masking.without_diff(result)
        return masking.without_output(result, built_in=rendered.type.built_in)
    return result


def _left_host_alone(runtime: Runtime, change: Change, *, tells_all: bool) -> bool:
    """Return whether there is nothing to roll back. `tells_all` says that the result shows all that the role did."""
    assert change.backup
    result = change.result
    if not result or result.interrupted:
        try:
            wait_for_orphans(runtime, change.job.key)
        except KeelError:
            return False
    if change.backup.changed or (result and result.ok and result.changed):
        return False
    if tells_all and result and not (result.changed or result.interrupted):
        return True
    return footprint.is_unchanged(runtime.settings.root, change.backup.terms.footprint)
