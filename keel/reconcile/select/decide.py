"""Whether a config is due: run, skip or wait. Pure, and time is an argument."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from keel.api import progress
from keel.api.v1 import annotations, status
from keel.api.v1.status import NodeEntry, Phase
from keel.reconcile.select.resolve import Resolved

FIRST_RETRY = timedelta(seconds=1)
LONGEST_RETRY = timedelta(minutes=5)
REQUESTED = "Requested"
_SHORTEST_INTERVAL = timedelta(milliseconds=100)  # A run that is skipped takes no time, and would spin.
_INPUT_POLL = timedelta(seconds=1)  # A watch that is refused sends no event.


@dataclass(frozen=True)
class LastRun:
    entry: NodeEntry
    failures: int = 0
    """Failures in a row under the present facts. With none, a failed entry is retried at once."""
    requeued: str | None = None
    """A reason why a success in the entry may no longer hold."""
    attempts: int = 0
    """Failures of this revision in a row, whatever has changed between them."""
    assumed_role: str | None = None
    """For an entry from a release that stored no role digest: the version that this agent first found."""


@dataclass(frozen=True)
class Run:
    reason: str


@dataclass(frozen=True)
class Wait:
    delay: timedelta


@dataclass(frozen=True)
class Rest:
    """The last result stands until something new is asked."""


@dataclass(frozen=True)
class Skip:
    reason: str
    message: str
    waiting: bool = False
    """Whether the config is for this node, and only held back."""


Decision = Run | Wait | Rest | Skip


def decide(
    resolved: Resolved, labels: Mapping[str, str], last: LastRun | None, now: datetime, *, paused: bool = False
) -> Decision:
    if not selects(resolved, labels):
        return Skip("NotSelected", "nodeSelector does not match this node's labels")
    if resolved.candidate.inputs is None:
        return Wait(_INPUT_POLL)
    if resolved.suspended:
        return Skip("Suspended", "spec.suspend is true", waiting=True)
    if paused:
        return Skip("Paused", f"the Node has the annotation {annotations.PAUSED}", waiting=True)
    if last is None or last.entry.last_run_time is None:
        return Run("FirstRun")
    new_role = "RoleChanged" if role_changed(resolved, last) else None
    if _is_final(resolved, last.entry) and not new_role:
        return Rest()
    if reason := input_change(resolved, last.entry) or new_role or last.requeued:
        return Run(reason)
    if last.entry.last_run_time > now:  # The clock was set back, so the run's age is unknown.
        return Run("ClockSetBack")
    is_spent = resolved.most_retries is not None and last.failures > resolved.most_retries
    if is_spent and last.entry.revision == resolved.revision != "":
        return Rest()
    is_done = last.entry.last_result == "success" and (resolved.audit or not last.entry.restart_pending)
    interval = max(resolved.interval, _SHORTEST_INTERVAL)
    pause = interval if is_done else min(backoff(last.failures), max(resolved.interval, FIRST_RETRY))
    if (delay := pause - (now - last.entry.last_run_time)) > timedelta(0):
        return Wait(delay)
    return Run("IntervalElapsed" if is_done else "Retry")


def has_applied(resolved: Resolved, last: LastRun | None) -> bool:
    """Return whether the node has this revision, restarts included."""
    return last is not None and last.entry.revision == resolved.revision and progress.has_applied(last.entry)


def role_changed(resolved: Resolved, last: LastRun | None) -> bool:
    """Return whether the node ran this revision with another version of its added roles."""
    if last is None or last.entry.last_run_time is None or last.entry.revision != resolved.revision:
        return False
    return resolved.role_digest != (last.entry.role_digest or last.assumed_role)


def _is_final(resolved: Resolved, entry: NodeEntry) -> bool:
    """Neither time nor a reboot makes a revision that was rolled back any better, or a revert worth repeating."""
    rolled_back = entry.phase == Phase.ROLLED_BACK or entry.reason == status.ROLLBACK_INCOMPLETE
    ended = rolled_back or (entry.phase == Phase.REVERTED and progress.has_applied(entry))
    asked_again = resolved.candidate.run_request not in (None, entry.run_requested_at)
    return ended and entry.revision == resolved.revision and not asked_again


def selects(resolved: Resolved, labels: Mapping[str, str]) -> bool:
    selector = resolved.candidate.selector
    return selector is None or selector.matches(labels)


def input_change(resolved: Resolved, entry: NodeEntry) -> str | None:
    """Return what has changed since the run that the entry describes."""
    if resolved.candidate.run_request not in (None, entry.run_requested_at):
        return REQUESTED
    if entry.observed_generation != resolved.candidate.generation:
        return "SpecChanged"
    if entry.trigger_digest != resolved.trigger_digest:
        return "TriggerChanged"
    if entry.revision not in ("", resolved.revision):
        return "RevisionChanged"
    if entry.phase == Phase.WAITING:
        return "Resumed"
    return None


def backoff(failures: int) -> timedelta:
    if failures == 0:
        return timedelta(0)
    return min(LONGEST_RETRY, FIRST_RETRY * (1 << min(failures - 1, 20)))
