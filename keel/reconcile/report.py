"""Put a run into words, and into a status entry."""

import time
from datetime import datetime

from keel.api.v1 import status
from keel.api.v1.status import NodeEntry, Phase
from keel.engine.request import EnsureResult
from keel.host import footprint, systemd
from keel.reconcile import reboots
from keel.reconcile.change import Change, Runtime
from keel.reconcile.job import Job
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import dependencies
from keel.reconcile.select.dependencies import Dependencies
from keel.reconcile.select.resolve import Resolved
from keel.reconcile.settings import Settings
from keel.render.rendered import RenderedConfig
from keel.rollback.transaction import Transaction
from keel.state.journal import ChangePhase

DRIFTED = "Drifted"
WHEN_FALSE = "WhenFalse"
UNKNOWN = {
    "ChangeOpen": "an earlier change is still open, and a run may commit it or roll it back",
    "HealthCheckOwed": "an earlier change has yet to pass its health check, which a run would try",
    "AfterStep": "would change",
}


def outcome_of(change: Change, runtime: Runtime, links: Dependencies) -> Outcome:
    job, result, settings, hide = change.job, change.result, runtime.settings, runtime.secrets.hide
    differs = bool(result and (result.changed or (result.reboots and job.resolved.audit)))
    failure = change.rolled_back or change.failure
    reason, message = (failure.reason, failure.message) if failure else _describe_success(change, differs, settings)
    if settings.check and not failure and (unknown := _why_unknown(change, runtime, differs)):
        units = _would_restart(change) if unknown == "AfterStep" else change.all_pending_units
        then = f", would restart {', '.join(units)}" if units and settings.restart else ""
        then += f". Then {', and '.join(change.unknown)}" if unknown == "AfterStep" else ""
        reason, message, differs = unknown, UNKNOWN[unknown] + then, True
    causes = _reboot_causes(change, settings)
    if causes and not failure:
        reason, message = (
            reason if settings.check else reboots.REQUIRED,
            f"{message}. {_reboot_words(job, settings)} {causes}",
        )
    if result and result.notices and not (failure or job.resolved.reverting):
        message = f"{message.removesuffix('.')}. {' '.join(result.notices)}"
    if failure and job.is_last_try and settings.heeds_rollbacks and not settings.check:
        message = f"{status.NO_RETRIES_LEFT} {message}"
    if reason == "RestartFailed" and systemd.NO_UNIT in message and (dependents := links.dependents(job.key)):
        message += f" If {' or '.join(dependents)} brings it, reverse the dependsOn: each now waits for the other."
    quotes_the_host = failure or causes or change.unknown or job.resolved.reverting or (result and result.notices)
    return Outcome(
        ref=job.resolved.ref,
        result="error" if failure else "success",
        reason=reason,
        message=status.one_line(hide(message) if quotes_the_host else message),
        type=_type_of(job.rendered),
        step=failure.step if failure else "",
        step_restarts=tuple(change.left_pending),
        seconds=time.monotonic() - (change.started_at or 0),
        attempts=job.attempts + 1 if failure else 0,
        from_footprint=change.from_footprint,
        changed=differs and not change.rolled_back and (settings.check or job.enforcing),
        needs_restart=change.needs_restart,
        restart_pending=change.state.needs_a_restart(job.rendered.left_out if job.rendered else ()),
        reboot_pending=bool(causes),
        restarted=tuple(change.restarted),
        detail=hide((failure and failure.detail) or (result.detail if result else "")),
        warnings=(*(job.rendered.warnings if job.rendered else ()), *map(hide, result.warnings if result else ())),
        diff=hide(result.diff) if result else "",
        rolled_back=bool(change.rolled_back and change.rolled_back.is_whole),
    )


def _reboot_causes(change: Change, settings: Settings) -> str:
    """Return why a reboot is pending, or in check mode would be."""
    job, result, known = change.job, change.result, change.state.reboots
    if job.resolved.audit:
        return ""
    causes = [each.message for each in known.pending.values()] if known and change.state.reboot_pending else []
    if settings.check and result:
        causes += [each.message for each in result.reboots if each not in change.useless_reboots]
        causes += [reboots.AFTER_A_CHANGE.message] if result.changed and job.resolved.disruption == "Reboot" else []
    return " ".join(dict.fromkeys(causes))


def _reboot_words(job: Job, settings: Settings) -> str:
    if settings.check:
        return "The node would need a reboot."
    if not job.resolved.may_reboot:
        return "The node needs a reboot, which this disruption leaves to others."
    return "A reboot is pending." if settings.reboot else "A reboot is pending; use --reboot."


def _type_of(rendered: RenderedConfig | None) -> str:
    if rendered is None:
        return ""
    return "steps" if rendered.has_steps else rendered.steps[0].type.name


def _would_restart(change: Change) -> list[str]:
    return list(
        dict.fromkeys([*change.left_pending, *(change.units if change.needs_restart else change.pending_units)])
    )


def _why_unknown(change: Change, runtime: Runtime, differs: bool) -> str:
    """Return why a check cannot tell what a run would come to, if it cannot."""
    job, root = change.job, runtime.settings.root
    for backup in Transaction.all(root, runtime.systemd, runtime.settings.state_dir):
        ours = footprint.realpaths(root, job.rendered.footprint_paths if job.rendered else ())
        # Another config's counts too, if its rollback would write one of this one's paths.
        meets = backup.terms.config == job.key or ours & footprint.realpaths(root, backup.terms.footprint)
        if meets and backup.marker not in (None, "committed"):
            return "ChangeOpen"
    if change.unknown and not job.resolved.audit:
        return "AfterStep"
    checks = job.rendered and job.rendered.probe and not job.resolved.audit
    return "HealthCheckOwed" if checks and not differs and change.state.check_pending else ""


def _describe_success(change: Change, changed: bool, settings: Settings) -> tuple[str, str]:
    job, done = change.job, " and ".join(sorted(set(change.restarted.values())))
    if job.resolved.reverting:
        said = change.result or EnsureResult(ok=True, changed=False)
        message = f"configuration reverted, services {done}" if done else "configuration reverted"
        return said.reason or "Reverted", said.message or message
    if job.resolved.audit:
        return (DRIFTED, "differs from the spec, and is only audited") if changed else ("Unchanged", "matches the spec")
    if settings.check:
        reason, message = ("WouldChange", "would change") if changed else ("Unchanged", "no changes")
        units = _would_restart(change)
        return reason, f"{message}, would restart {', '.join(units)}" if units and settings.restart else message
    if job.needs_visit and change.result and change.result.unchecked:
        return "NoCheckMode", "applied earlier; check mode cannot tell whether all of it still holds"
    reason, message = ("Changed", "configuration applied") if changed else ("Unchanged", "no changes")
    if job.visit and job.visit.rebooted:
        reason, message = "Rebooted", "configuration applied, node rebooted"
    if pending := change.all_pending_units:
        then = ", and the health check after it" if change.state.check_pending else ""
        return reason, f"{message}, restart still pending: {', '.join(pending)}{then}"
    healthy = change.state.phase == ChangePhase.VERIFYING and job.rendered and job.rendered.probe
    checked = ", health check passed" if healthy else ""
    if done:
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
        reboot_pending=outcome.reboot_pending or None,
        message=outcome.message,
        phase=_phase(resolved, outcome),
        reason=outcome.reason,
        step=outcome.step or None,
        revision=resolved.revision,
        node_uid=node_uid,
        run_requested_at=resolved.candidate.run_request or (previous.run_requested_at if previous else None),
        role_digest=resolved.role_digest,
    )


def _phase(resolved: Resolved, outcome: Outcome) -> Phase:
    if outcome.result != "success":
        return Phase.ROLLED_BACK if outcome.rolled_back else Phase.FAILED
    if resolved.reverting:
        return Phase.REVERTED
    return Phase.DRIFTED if outcome.reason == DRIFTED else Phase.APPLIED


def waiting_entry(resolved: Resolved, outcome: Outcome, node_uid: str, previous: NodeEntry | None) -> NodeEntry:
    """Return the entry of a config that is held back. If it has run this revision, that is no news."""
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
    return stored is None or entry.changed or vars(entry) != vars(stored) | {"last_run_time": entry.last_run_time}
