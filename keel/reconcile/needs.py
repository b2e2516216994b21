"""Whether a config with a disruption asks for maintenance, and how soon it may. Pure, and time is an argument."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from keel.reconcile.select.resolve import Resolved
from keel.state.journal import VisitHistory
from keel.state.visit import Kind

NOT_CONVERGED = "NotConverged"
_FIRST_RETRY = timedelta(minutes=1)
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Need:
    kind: Kind
    not_before: datetime | None = None
    trial: bool = False
    reason: str = ""
    """For an upstream release, the type's word for it."""
    after: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """What check mode and the journal show."""

    differs: bool
    """Whether a run would change something, or a restart or a reboot is pending."""
    unsure: bool = False
    """Whether check mode has left something out."""
    params: str = ""
    pending_reason: str = ""
    trial: bool = False


def history_of(stored: VisitHistory | None, resolved: Resolved) -> VisitHistory:
    """New facts make no new change, or a template that prints the boot ID would reboot the node for ever."""
    is_same = stored and (stored.revision, stored.role_digest) == (resolved.revision, resolved.role_digest)
    return stored if stored and is_same else VisitHistory(revision=resolved.revision, role_digest=resolved.role_digest)


def need_of(finding: Finding, history: VisitHistory, *, requested: bool, now: datetime) -> Need | None:
    """Return None if the node can stay in service. `requested` says that someone has asked for this run."""
    if not (finding.differs or (finding.unsure and (requested or history.applied != finding.params))):
        return None
    if requested or not (history.applied or history.visits):
        return Need("change", trial=finding.trial)
    if not history.applied:
        pause = min(_DAY, _FIRST_RETRY * 4 ** min(history.visits - 1, 10))
        return Need("retry", _unless_past(history.visited_at, pause, now), finding.trial)
    reason = finding.pending_reason if history.applied == finding.params else ""
    kind: Kind = "upstream" if reason else "drift"
    return Need(kind, _unless_past(history.repaired_at, _DAY, now), finding.trial, reason)


def after_admission(history: VisitHistory, ticket: str, kind: Kind, request: str | None, now: datetime) -> VisitHistory:
    if history.ticket == ticket:
        return history.model_copy(update={"applied": "", "visits": max(1, history.visits)})
    repaired_at = now if kind in ("drift", "upstream") else history.repaired_at
    begun = {"ticket": ticket, "visits": history.visits + 1, "visited_at": now, "repaired_at": repaired_at}
    return history.model_copy(update=begun | {"applied": "", "not_converged": False, "run_request": request})


def after_success(history: VisitHistory, params: str) -> VisitHistory:
    return history.model_copy(update={"applied": params, "visits": 0, "not_converged": False})


def _unless_past(last: datetime | None, pause: timedelta, now: datetime) -> datetime | None:
    """A time in the future means that the clock was set back, and says nothing."""
    return last + pause if last and last <= now < last + pause else None
