"""BackingUp: decide what a rollback would restore and when, and arm it on the host.

No backup is taken for a run that is skipped, or if check mode shows that built-in types which have run before have
nothing to do. A built-in type that reports no change is trusted, so what others wrote meanwhile stays.
"""

import contextlib
import hashlib
from collections.abc import Sequence
from datetime import timedelta

from keel.api.v1 import steps
from keel.errors import KeelError
from keel.host import footprint, systemd
from keel.reconcile.actions import ensure, removed_steps, restart, step_rollback, verify
from keel.reconcile.actions.originals import Saver
from keel.reconcile.change import Change, Runtime
from keel.reconcile.job import Job
from keel.reconcile.select import decide
from keel.reconcile.settings import Settings
from keel.render.rendered import RenderedConfig
from keel.rollback.transaction import Terms, Transaction, UnitAction
from keel.state.revert_record import RevertRecord

_LONGEST_PAUSE = timedelta(seconds=30)  # Nothing else runs on the node meanwhile.
_SLACK = timedelta(seconds=10)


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
        for step in rendered.steps if with_revert else ():
            if step.type.has_tasks(step_rollback.PREPARE) and not ensure.is_verified(runtime, change, step):
                step_rollback.prepare(runtime, job, backup, step)
        timeout, retries = restart.timeout_of(job, settings), job.resolved.retries_before_rollback
        patience = allowance(rendered, timeout, terms.needs_cluster, retries, len(removed))
        backup.arm(patience, needs_roles=bool(with_revert))
    except KeelError:
        backup.remove()
        raise
    change.backup = backup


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
    return sum((pause_before(number) + one_try for number in range(1, retries + 1)), one_try)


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


def pause_before(retry: int) -> timedelta:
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
