"""What spec.disruption adds to a run: the reboots that it needs, and the checks before and after maintenance."""

from collections.abc import Iterable
from datetime import UTC, datetime

from keel.api import progress
from keel.api.v1.status import Phase
from keel.engine.request import EnsureResult, RebootRequest
from keel.errors import CancelledError, KeelError
from keel.reconcile import needs, reboots
from keel.reconcile.actions import roles
from keel.reconcile.change import Change, Runtime
from keel.reconcile.job import Job
from keel.reconcile.needs import Finding, Need
from keel.reconcile.select import decide
from keel.state import handlers
from keel.state.journal import Reboots, VisitHistory

_REVERTED = "reverted"


def reboots_of(runtime: Runtime, change: Change) -> Reboots:
    return reboots.current(change.state.reboots, change.job.resolved, runtime.boot_id)


def count_the_visit(change: Change) -> None:
    """Journal it before anything can fail, or a run that never reaches its role would ask again with no pause."""
    job = change.job
    if job.visit:
        request, now = job.resolved.candidate.run_request, datetime.now(UTC)
        change.state.note_maintenance(
            needs.after_admission(_history(change), job.visit.ticket, job.visit.kind, request, now)
        )


def before_apply(runtime: Runtime, change: Change) -> bool:
    """Journal the reboot that any change would call for. Return whether that is only a precaution."""
    job = change.job
    if not job.enforcing or job.resolved.disruption != "Reboot" or change.up_to_date:
        return False
    known = reboots_of(runtime, change)
    if reboots.AFTER_A_CHANGE.signal in (*known.done, *known.pending) or (job.visit and job.visit.rebooted):
        return False
    change.state.note_reboots(reboots.to_store(reboots.asking(known, [reboots.AFTER_A_CHANGE])))
    return True


def after_apply(runtime: Runtime, change: Change, *, precaution: bool) -> None:
    job, result = change.job, change.result
    if not (job.resolved.disruption or job.visit or job.needs_visit or change.state.reboots):
        return
    known = reboots_of(runtime, change)
    if precaution and result and not (result.changed or result.interrupted):
        pending = {signal: each for signal, each in known.pending.items() if signal != reboots.AFTER_A_CHANGE.signal}
        known = known.model_copy(update={"pending": pending})
    if result:
        if job.visit and not job.visit.reboots_left and (result.reboots or known.pending):
            known = known.model_copy(update={"count": reboots.MOST})
        count, known = known.count, reboots.after_run(known, result, check=not job.enforcing)
        if job.enforcing and not job.visit and job.resolved.disruption == "Reboot" and result.changed:
            known = known.model_copy(update={"count": count})  # Two that never converge would take turns for ever.
        known = known.model_copy(update={"has_steps": bool(job.rendered and len(job.rendered.steps) > 1)})
        change.useless_reboots = reboots.in_vain(known, result.reboots)
        if precaution and result.changed and reboots.AFTER_A_CHANGE.signal not in known.pending:
            change.useless_reboots.append(reboots.AFTER_A_CHANGE)
    if job.enforcing or job.needs_visit:
        change.state.note_reboots(reboots.to_store(known))
    if job.needs_visit and result and not result.interrupted:
        _judge_the_check(runtime, change, result)


def need_without_a_check(change: Change) -> Need | None:
    """Return the need of a revert, or of a config whose dependency has yet to run. One that has succeeded has none."""
    history = _history(change)
    if history.applied and not (change.state.restart_pending or change.state.reboot_pending):
        return None
    return needs.need_of(Finding(differs=True), history, requested=_is_requested(change), now=datetime.now(UTC))


def has_to_confirm(change: Change) -> bool:
    job = change.job
    return not (change.confirmed or change.need) and bool(change.useless_reboots or job.visit or job.needs_visit)


def confirm(runtime: Runtime, change: Change) -> None:
    """Fail a config that would ask for the same reboot or visit again, and journal the success of any other."""
    job, state, change.confirmed = change.job, change.state, True
    if change.useless_reboots:
        raise reboots.loop_error(reboots_of(runtime, change), change.useless_reboots)
    if state.reboot_pending and job.resolved.may_reboot:
        if job.visit and job.visit.reboot_error:
            raise job.visit.reboot_error
        if job.visit and not job.visit.reboots_left:
            known = reboots_of(runtime, change)
            requests = [RebootRequest(signal, cause.message) for signal, cause in known.pending.items()]
            raise reboots.loop_error(known, requests)
        return
    if job.visit and not (change.up_to_date or _converges(runtime, change)):
        state.note_maintenance(_history(change).model_copy(update={"not_converged": True}))
        raise _not_converged()
    if job.needs_visit:
        state.begin_run(checks=False, failed_its_check=False)  # An earlier rollback no longer counts.
    state.note_maintenance(needs.after_success(_history(change), _params(job)))


def _judge_the_check(runtime: Runtime, change: Change, result: EnsureResult) -> None:
    """Leave in the change why it needs a visit, if it does. A role may fail for lack of what its tasks would make."""
    job, history = change.job, _history(change)
    assert job.rendered
    is_added = not all(step.type.built_in for step in job.rendered.steps)
    may_be_check_modes_fault = not result.ok and (result.unchecked or (result.changed and is_added))
    if change.errors and not may_be_check_modes_fault:
        return
    requests = [each for each in result.reboots if each not in change.useless_reboots]
    reboot = job.resolved.may_reboot and bool(requests or change.state.reboot_pending)
    restart = change.state.needs_a_restart(job.rendered.left_out) or _has_pending_handlers(runtime, job)
    finding = Finding(
        differs=bool(result.changed or change.unknown or reboot or (restart and not change.useless_reboots)),
        unsure=bool(result.unchecked) and not change.useless_reboots,
        params=_params(job),
        pending_reason=next((step.type.pending_reason for step in job.rendered.steps if step.type.pending_reason), ""),
        trial=any(each.trial for each in requests),
    )
    change.errors.clear()
    change.state.note_maintenance(history)
    requested = _is_requested(change)
    need = needs.need_of(finding, history, requested=requested, now=datetime.now(UTC))
    if need and history.not_converged and not requested:
        raise _not_converged()
    change.need = need


def _converges(runtime: Runtime, change: Change) -> bool:
    """Return whether a check would now leave the node in service. New upstream releases are no fault of the config."""
    job, known = change.job, reboots_of(runtime, change)
    for step in job.rendered.steps if job.rendered else ():
        if step.type.pending_reason:
            continue
        result = roles.run(runtime, job, step, check=True, rebooted_for=known.done)
        if runtime.cancelled():
            raise CancelledError
        if result.changed or (result.reboots and job.resolved.may_reboot):
            return False
    return True


def _not_converged() -> KeelError:
    message = (
        "The host still differs after its maintenance, so Keel asks for no more. See keel plan for what a run would "
        "change again. Then edit the config, or use keel run."
    )
    return KeelError(reason=needs.NOT_CONVERGED, message=message)


def _history(change: Change) -> VisitHistory:
    """Giving a disruption to a config that is applied already is no change."""
    job, last = change.job, change.job.last
    history = needs.history_of(change.state.maintenance, job.resolved)
    if history is change.state.maintenance or last is None or last.phase == Phase.WAITING:
        return history
    same = (last.revision, last.role_digest) == (job.resolved.revision, job.resolved.role_digest)
    return needs.after_success(history, _params(job)) if same and progress.has_applied(last) else history


def _is_requested(change: Change) -> bool:
    job = change.job
    return job.reason == decide.REQUESTED and job.resolved.candidate.run_request != _history(change).run_request


def _params(job: Job) -> str:
    return job.rendered.params_digest if job.rendered else _REVERTED


def _has_pending_handlers(runtime: Runtime, job: Job) -> bool:
    steps = job.rendered.steps if job.rendered else ()
    names: Iterable[str] = (roles.request_for(runtime, step, None).handlers_name for step in steps)
    return any(handlers.load(handlers.path_for(runtime.settings.state_dir, job.key, name)) for name in names)
