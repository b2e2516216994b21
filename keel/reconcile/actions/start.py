"""The start of a run: refuse what cannot succeed, journal the admission, and see whether the role has to run."""

import time

import structlog

from keel.engine.request import EnsureResult
from keel.errors import CancelledError, KeelError
from keel.host import footprint, systemctl
from keel.reconcile import reboots
from keel.reconcile.actions import disruption, ensure, removed_steps, roles, verify
from keel.reconcile.change import Change, Runtime, failing_only
from keel.reconcile.select import digests
from keel.render.rendered import RenderedConfig, RenderedStep
from keel.state import handlers
from keel.state.journal import ChangePhase, RolledBack
from keel.state.store import StateError

log = structlog.get_logger()


def start(runtime: Runtime, change: Change) -> None:
    job, state = change.job, change.state
    change.started_at, change.refused = time.monotonic(), True
    with failing_only(change):
        _refuse_what_cannot_succeed(runtime, change)
    if job.enforcing:
        _take_over(runtime, change)
        change.rolled_back = _earlier_rollback(runtime, change)
        if not change.rolled_back and (job.admission or job.rendered):
            state.note_admission(job.admission)
        if not change.rolled_back:
            disruption.count_the_visit(change)
    if change.errors or change.rolled_back:
        return
    if job.needs_visit and job.resolved.reverting:  # A revert has no check mode.
        change.need = disruption.need_without_a_check(change)
        return
    if job.enforcing:
        checks = bool(job.rendered and job.rendered.probe)
        state.begin_run(checks=checks, failed_its_check=bool(job.last and job.last.reason == verify.UNHEALTHY))
    if change.backup and state.phase in (ChangePhase.RESTARTING, ChangePhase.VERIFYING):
        change.result = EnsureResult(ok=True, changed=True)  # That of the earlier process.
    elif job.rendered:
        _see_if_up_to_date(runtime, change, job.rendered)
    change.refused = False


def _earlier_rollback(runtime: Runtime, change: Change) -> RolledBack | None:
    """Even `keel apply` leaves a failed trial boot alone, since a boot may be what runs it."""
    asked, settings = change.job.resolved, runtime.settings
    undone = change.state.holds_back(asked.revision, asked.candidate.run_request, asked.role_digest)
    would_loop = undone and undone.reason in reboots.TRIAL_FAILURES and not settings.always_run
    return undone if settings.heeds_rollbacks or would_loop else None


def _refuse_what_cannot_succeed(runtime: Runtime, change: Change) -> None:
    job, settings = change.job, runtime.settings
    if not job.rendered:
        return
    footprint.refuse_unanswered_mounts(settings.root, job.rendered.footprint_paths)
    if job.resolved.audit:
        return
    if (units := job.rendered.all_units) and settings.restart:
        systemctl.refuse_foreign(settings.root, f"{', '.join(units)} cannot be restarted")
    if job.resolved.rolls_back:
        systemctl.refuse_foreign(settings.root, "The rollback's timer cannot be started")
    if job.resolved.rolls_back and job.enforcing and units and not settings.restart:
        message = "Nothing was changed: a rollback guards a change through its restarts. Leave out --no-restart."
        raise KeelError(reason="RestartNeeded", message=message)


def _take_over(runtime: Runtime, change: Change) -> None:
    """Store whose record this is, and the digests of the Secrets' values that the host may be about to get."""
    job = change.job
    if change.state.is_of_another_object(job.resolved.ref.uid):
        handlers.forget_all(runtime.settings.state_dir, job.key, runtime.renderer.registry.roles)
    change.state.note_object(job.resolved.ref.uid)
    try:
        if job.rendered and job.rendered.secrets:
            runtime.secrets.store()
    except StateError as error:  # A full disk must not stop the run that would free it.
        log.warning("the digests of Secrets' values were not stored", message=error.message)


def _see_if_up_to_date(runtime: Runtime, change: Change, rendered: RenderedConfig) -> None:
    if removed_steps.to_revert(runtime, change):
        return
    others = [step for step in rendered.steps if not step.complete]
    if all(ensure.is_verified(runtime, change, step) for step in rendered.steps if step.complete):
        change.from_footprint = not others
        change.up_to_date = all(_would_change_nothing(runtime, change, step) for step in others)


def _would_change_nothing(runtime: Runtime, change: Change, step: RenderedStep) -> bool:
    """Ask a built-in type in check mode, where a run would begin with a backup of every step at each interval."""
    job, observed = change.job, change.state.of_step(step.name).observed
    if not (
        job.enforcing and job.resolved.rolls_back and step.type.built_in and ensure.may_skip(runtime, change, step)
    ):
        return False
    if not (observed and observed.inputs == digests.inputs(step)):
        return False
    if not footprint.is_unchanged(runtime.settings.root, observed.digests):
        return False
    result = roles.run(runtime, job, step, check=True)
    if runtime.cancelled():
        raise CancelledError
    return result.ok and not (result.changed or result.unchecked or result.notices)
