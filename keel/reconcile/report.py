"""Stage five: put a run into words, and into a status entry."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime

from keel.api.v1 import status
from keel.api.v1.status import NodeEntry, Phase
from keel.engine.request import EnsureResult
from keel.host import systemd
from keel.reconcile.job import Job
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import dependencies
from keel.reconcile.select.resolve import Resolved
from keel.reconcile.settings import Settings

DRIFTED = "Drifted"
WHEN_FALSE = "WhenFalse"
UNSETTLED = {
    "ChangeOpen": "an earlier change is still open, and a run may commit or undo it",
    "HealthCheckOwed": "an earlier change has yet to pass its health check, which a run would try",
}


def outcome_of(job: Job, settings: Settings, hide: Callable[[str], str], dependents: Sequence[str]) -> Outcome:
    """`hide` takes Secrets' values out of a text, and `dependents` are the configs that wait for this one."""
    result = job.result
    differs = bool(result and result.changed)
    failure = job.rolled_back or job.failure
    reason, message = (failure.reason, failure.message) if failure else _describe_success(job, differs, settings)
    if settings.check and not failure and (unsettled := _unsettled(job, differs)):
        then = f", would restart {', '.join(job.owed)}" if job.owed and settings.restart else ""
        reason, message, differs = unsettled, UNSETTLED[unsettled] + then, True
    if result and result.notices and not (failure or job.resolved.reverting):
        message = f"{message}. {' '.join(result.notices)}"
    if failure and job.is_last_try and settings.heeds_rollbacks and not settings.check:
        message = f"No retries are left; use keel run. {message}"
    if dependents and reason == "RestartFailed" and systemd.NO_UNIT in message:
        message += f" If {' or '.join(dependents)} brings it, reverse the dependsOn: each now waits for the other."
    quotes_the_host = failure or job.resolved.reverting or (result and result.notices)
    return Outcome(
        ref=job.resolved.ref,
        result="error" if failure else "success",
        reason=reason,
        message=status.one_line(hide(message) if quotes_the_host else message),
        type=job.plan.type.name if job.plan else "",
        seconds=time.monotonic() - job.started_at,
        from_footprint=job.from_footprint,
        changed=differs and not job.rolled_back and (settings.check or not job.resolved.audit),
        needs_restart=job.needs_restart,
        restart_pending=job.state.pending if job.state else job.pending_in_status,
        restarted=tuple(job.restarted),
        detail=hide(job.check_output or (result.detail if result else "")),
        warnings=(*(job.plan.warnings if job.plan else ()), *map(hide, result.warnings if result else ())),
        diff=hide(result.diff) if result else "",
        rolled_back=job.rolled_back is not None,
    )


def _unsettled(job: Job, differs: bool) -> str:
    """Return why a check cannot tell what a run would come to, if it cannot."""
    if job.change_open:
        return "ChangeOpen"
    checks = job.plan and job.plan.probe and not job.resolved.audit
    return "HealthCheckOwed" if checks and not differs and job.state and job.state.check_pending else ""


def _describe_success(job: Job, changed: bool, settings: Settings) -> tuple[str, str]:
    if job.resolved.reverting:
        said = job.result or EnsureResult(ok=True, changed=False)
        done = " and ".join(sorted(set(job.restarted.values())))
        message = f"configuration reverted, services {done}" if done else "configuration reverted"
        return said.reason or "Reverted", said.message or message
    if job.resolved.audit:
        return (DRIFTED, "differs from the spec, and is only audited") if changed else ("Unchanged", "matches the spec")
    if settings.check:
        reason, message = ("WouldChange", "would change") if changed else ("Unchanged", "no changes")
        units = job.units if job.needs_restart else job.owed
        return reason, f"{message}, would restart {', '.join(units)}" if units and settings.restart else message
    reason, message = ("Changed", "configuration applied") if changed else ("Unchanged", "no changes")
    if job.owed:
        then = ", and the health check after it" if job.state and job.state.check_pending else ""
        return reason, f"{message}, restart still owed: {', '.join(job.owed)}{then}"
    checked = ", health check passed" if job.healthy else ""
    if job.restarted:
        done = " and ".join(sorted(set(job.restarted.values())))
        return reason if changed else "Restarted", f"configuration applied, services {done}{checked}"
    return reason, message + checked


def entry_of(
    resolved: Resolved, outcome: Outcome, node_uid: str, now: datetime, previous: NodeEntry | None
) -> NodeEntry:
    succeeded = outcome.result == "success"
    return NodeEntry(
        last_run_time=now,
        last_result="success" if succeeded else "error",
        changed=outcome.changed,
        observed_generation=resolved.candidate.generation,
        trigger_digest=resolved.trigger_digest,
        restart_pending=outcome.restart_pending,
        message=outcome.message,
        phase=_phase(resolved, outcome),
        reason=outcome.reason,
        revision=resolved.revision,
        node_uid=node_uid,
        run_requested_at=resolved.candidate.run_request or (previous.run_requested_at if previous else None),
    )


def _phase(resolved: Resolved, outcome: Outcome) -> Phase:
    if outcome.result != "success":
        return Phase.ROLLED_BACK if outcome.rolled_back else Phase.FAILED
    if resolved.reverting:
        return Phase.REVERTED
    return Phase.DRIFTED if outcome.reason == DRIFTED else Phase.APPLIED


def waiting_entry(resolved: Resolved, outcome: Outcome, node_uid: str, previous: NodeEntry | None) -> NodeEntry:
    """Waiting is not a run, so the last run's fields stay. Holding back what has run already is no news."""
    held_back = outcome.reason != dependencies.NOT_READY
    if (
        held_back
        and previous
        and previous.revision == resolved.revision
        and previous.phase not in (Phase.WAITING, Phase.SKIPPED)
    ):
        return previous
    news: dict[str, object] = {
        "phase": Phase.WAITING,
        "reason": outcome.reason,
        "message": status.one_line(outcome.message),
        "node_uid": node_uid,
    }
    if previous and previous.phase == Phase.DRIFTED:  # Waiting after a success would read as applied.
        news |= {"phase": Phase.DRIFTED} if previous.revision == resolved.revision else {"last_result": None}
    return (previous or NodeEntry()).model_copy(update=news)


def skipped_entry(resolved: Resolved, outcome: Outcome, node_uid: str, previous: NodeEntry | None) -> NodeEntry:
    return NodeEntry(
        observed_generation=resolved.candidate.generation,
        restart_pending=bool(previous and previous.restart_pending),
        message=outcome.message,
        phase=Phase.SKIPPED,
        reason=outcome.reason,
        revision=resolved.revision,
        node_uid=node_uid,
    )


def contested_entry(previous: NodeEntry) -> NodeEntry:
    message = (
        "Another writer keeps changing this config's paths, so repairs back off. Find it, and stop one of the two."
    )
    return previous.model_copy(update={"phase": Phase.DRIFTED, "reason": "Contested", "message": message})


def is_news(entry: NodeEntry, stored: NodeEntry | None) -> bool:
    """Return whether the entry is worth a write: a change to the host always is, a later time alone never."""
    return stored is None or entry.changed or entry != stored.model_copy(update={"last_run_time": entry.last_run_time})
