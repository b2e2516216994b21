"""What the nodes' entries add up to. Pure, and time is an argument."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from keel.api import progress
from keel.api.compact import Entry
from keel.api.progress import NodeInfo, State
from keel.api.v1 import annotations, status
from keel.api.v1.revision import InputVersion
from keel.api.v1.status import Condition, NodeConfigStatus, Summary
from keel.controller.rollout import snapshot
from keel.controller.rollout.snapshot import Hold
from keel.errors import InputError, KeelError

Truth = Literal["True", "False", "Unknown"]


@dataclass(frozen=True)
class ConfigTarget:
    """What a NodeConfig now asks of the nodes."""

    generation: int
    revision: str | KeelError
    """An InputError stands in for the revision of a malformed spec, another error for unreadable inputs."""
    suspended: bool = False
    began: datetime | None = None
    """When the revision began, if that is known. Otherwise it counts from its first run or status."""
    audit: bool = False
    reverting: bool = False
    inputs: tuple[InputVersion, ...] = ()
    hold: Hold | None = None


@dataclass(frozen=True)
class _Finding:
    ready: Truth
    reason: str
    message: str
    reconciling: bool = False
    stalled: bool = False


def judge(
    target: ConfigTarget,
    nodes: Iterable[NodeInfo],
    entries: Mapping[str, Entry],
    previous: NodeConfigStatus,
    now: datetime,
) -> NodeConfigStatus:
    """Return the status of these nodes, without its entries. It equals `previous` if only the time has changed."""
    revision = target.revision if isinstance(target.revision, str) else ""
    began = beginning(target, entries, previous, now)
    groups: dict[State, list[NodeInfo]] = {state: [] for state in State}
    for node in nodes:
        entry = entries.get(node.name)
        if not progress.is_skipped(node, entry, revision):
            state = progress.classify(node, entry, revision=revision, generation=target.generation, revision_time=began)
            groups[state].append(node)
    counts = {state.value: len(group) for state, group in groups.items()}
    summary = Summary(matched=sum(counts.values()), **counts)
    return NodeConfigStatus(
        observed_generation=target.generation,
        revision=revision or None,
        revision_time=began,
        summary=summary,
        applied_of_matched=f"{summary.applied}/{summary.matched}",
        conditions=_conditions(_find(target, groups, summary, entries), target.generation, previous, now),
    )


def beginning(
    target: ConfigTarget, entries: Mapping[str, Entry], previous: NodeConfigStatus, now: datetime
) -> datetime | None:
    """Return when the revision began, if there is one."""
    if not isinstance(target.revision, str):
        return None
    kept = previous.revision_time if previous.revision == target.revision else None
    return kept or target.began or _first_sign(target, entries.values(), now)


def is_urgent(new_status: NodeConfigStatus, previous: NodeConfigStatus) -> bool:
    """Return whether more has changed than counts and the words for them."""

    def gist(of: NodeConfigStatus) -> object:
        return of.observed_generation, of.revision, of.status_mode, [(each.type, each.status) for each in of.conditions]

    return gist(new_status) != gist(previous)


def _first_sign(target: ConfigTarget, entries: Iterable[Entry], now: datetime) -> datetime:
    """Return the time of the revision's first run, or now. It may have begun while no controller ran."""
    runs = (
        each for each in entries if (each.revision, each.observed_generation) == (target.revision, target.generation)
    )
    return min([now, *(each.last_run_time for each in runs if each.last_run_time)])


def _find(
    target: ConfigTarget, groups: Mapping[State, list[NodeInfo]], summary: Summary, entries: Mapping[str, Entry]
) -> _Finding:
    if isinstance(target.revision, InputError):
        return _Finding("False", "InvalidSpec", target.revision.message, stalled=True)
    if isinstance(target.revision, KeelError):
        return _Finding("Unknown", target.revision.reason, target.revision.message, stalled=True)
    hold = target.hold
    if hold and hold.stalled:
        return _Finding("False", hold.reason, hold.message, stalled=True)
    verb = "reverted it" if target.reverting else "applied this revision"
    tally = f"{summary.applied} of {summary.matched} nodes have {verb}"
    found = _sum_up(target, groups, summary, entries, tally)
    if hold and hold.reason == snapshot.TOO_LARGE:
        return _Finding(found.ready, hold.reason, f"{tally}. {hold.message}")
    if hold and found.reason == "NodesFailed":  # The cause goes last, since it may be cut short.
        return _Finding("False", found.reason, f"{hold.message} {found.message}", reconciling=True)
    if hold and found.reason != "Suspended":
        reason = "Reverting" if target.reverting and hold.reason == "RollingOut" else hold.reason
        return _Finding("False", reason, f"{tally}. {hold.message}", reconciling=True)
    if target.reverting and found.reason not in ("NodesFailed", "Suspended", "NodesPaused"):
        return _Finding("False", "Reverting", f"{tally}.{_still_pending(groups)}", reconciling=True)
    return found


def _still_pending(groups: Mapping[State, list[NodeInfo]]) -> str:
    pending = [node for state, group in groups.items() if state != State.APPLIED for node in group]
    if down := [node for node in pending if node.not_ready_since]:
        way_out = "If it will not return, delete its Node or set spec.deletionPolicy to Orphan."
        return f" Waiting for {_some(pending)}. NotReady: {_some(down)}. {way_out}"
    return f" Waiting for {_some(pending)}." if pending else ""


def _sum_up(
    target: ConfigTarget,
    groups: Mapping[State, list[NodeInfo]],
    summary: Summary,
    entries: Mapping[str, Entry],
    tally: str,
) -> _Finding:
    waiting, drifted = groups[State.WAITING], groups[State.DRIFTED]
    working = [] if target.suspended else [node for node in waiting if not node.paused]
    if failed := groups[State.FAILED]:
        first = min(node.name for node in failed)
        cause = f"{first}: {entries[first].reason}: {entries[first].message}"
        message = f"{summary.failed} of {summary.matched} nodes failed. {cause}"
        return _Finding("False", "NodesFailed", message, reconciling=bool(working), stalled=not (waiting or drifted))
    if working:
        return _Finding("False", "Progressing", f"{tally}. Waiting for {_some(working)}.", reconciling=True)
    if waiting and target.suspended:
        return _Finding("False", "Suspended", f"{tally}. Clear spec.suspend to go on.")
    if waiting:
        return _Finding("False", "NodesPaused", f"{tally}. Remove {annotations.PAUSED} from {_some(waiting)} to go on.")
    if drifted:  # An audit asks only that the nodes have checked.
        return _Finding("True" if target.audit else "False", "NodesDrifted", f"{tally}. Drifted: {_some(drifted)}.")
    if unreachable := groups[State.UNREACHABLE]:
        return _Finding("True", "NodesUnreachable", f"{tally}. NotReady since before it: {_some(unreachable)}.")
    if not summary.matched:
        return _Finding("True", "NoMatchingNodes", "No node matches. If some should, check spec.nodeSelector.")
    return _Finding("True", "Applied", f"{tally}.")


def _some(nodes: list[NodeInfo]) -> str:
    return snapshot.some(node.name for node in nodes)


def _conditions(finding: _Finding, generation: int, previous: NodeConfigStatus, now: datetime) -> list[Condition]:
    def condition(kind: str, truth: Truth, message: str) -> Condition:
        before = previous.condition(kind)
        # The schema's default has no generation, and no true time to keep.
        since = before.last_transition_time if before and before.observed_generation else None
        return Condition(
            type=kind,
            status=truth,
            reason=finding.reason,
            message=status.one_line(message),
            observed_generation=generation,
            last_transition_time=since if since and before and before.status == truth else now,
        )

    abnormal = {"Reconciling": finding.reconciling, "Stalled": finding.stalled}
    return [
        condition("Ready", finding.ready, finding.message),
        *(
            condition(kind, "True", finding.message) if holds else condition(kind, "False", "")
            for kind, holds in abnormal.items()
        ),
    ]
