"""One node's progress with one NodeConfig."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from keel.api.compact import Entry
from keel.api.v1 import annotations, nodeconfig
from keel.api.v1.status import Phase

AWAITS_SLOT = "It waits for a slot in the rollout."
_LEAVING = frozenset(
    {"karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler", "weave.works/kured-reboot-in-progress"}
)


class State(StrEnum):
    APPLIED = "applied"
    FAILED = "failed"
    WAITING = "waiting"
    DRIFTED = "drifted"
    UNREACHABLE = "unreachable"


@dataclass(frozen=True, slots=True)
class NodeInfo:
    """The part of a Node that bears on progress. A heartbeat changes none of it."""

    name: str
    uid: str
    labels: Mapping[str, str] = field(default_factory=dict)
    ready: bool = True
    not_ready_since: datetime | None = None
    """None for a Node that is ready, and for one that has no Ready condition yet."""
    paused: bool = False
    ready_since: datetime | None = None
    unconfigured: bool = False
    """Whether it has the taint that keeps pods off a new Node."""
    has_condition: bool = True
    cordoned: bool = False
    cordon_is_ours: bool = False
    leaving: bool = False
    """Whether it is being deleted, or an autoscaler or kured is about to take it down."""
    maintenance_now: str = ""
    boot_id: str = ""
    marked: bool = False
    """Whether maintenance has left a cordon or another mark on it."""

    @property
    def is_down(self) -> bool:
        """Return whether it is NotReady. One with no Ready condition has no kubelet, and is not waited for."""
        return self.has_condition and not self.ready

    @classmethod
    def of(cls, raw: Mapping[str, Any]) -> Self:
        metadata = raw["metadata"]
        conditions = (raw.get("status") or {}).get("conditions") or ()
        condition: Mapping[str, Any] = next((each for each in conditions if each.get("type") == "Ready"), {})
        ready = condition.get("status") == "True"
        marks, spec = metadata.get("annotations") or {}, raw.get("spec") or {}
        taints = (each["key"] for each in spec.get("taints") or ())
        moved = condition.get("lastTransitionTime")
        since = datetime.fromisoformat(moved) if moved else None
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            labels=metadata.get("labels") or {},
            ready=ready,
            not_ready_since=None if ready else since,
            paused=annotations.is_paused(marks),
            ready_since=since if ready else None,
            unconfigured=is_unconfigured(raw),
            has_condition=bool(condition),
            cordoned=bool(spec.get("unschedulable")),
            cordon_is_ours=bool(spec.get("unschedulable")) and annotations.CORDONED in marks,
            leaving=bool(metadata.get("deletionTimestamp")) or not _LEAVING.isdisjoint([*marks, *taints]),
            maintenance_now=marks.get(annotations.MAINTENANCE_NOW, ""),
            boot_id=((raw.get("status") or {}).get("nodeInfo") or {}).get("bootID", ""),
            marked=annotations.CORDONED in marks or annotations.MAINTENANCE in marks,
        )


def is_unconfigured(raw_node: Mapping[str, Any]) -> bool:
    return any(
        each["key"] == nodeconfig.UNCONFIGURED_TAINT for each in (raw_node.get("spec") or {}).get("taints") or ()
    )


def is_skipped(node: NodeInfo, entry: Entry | None, revision: str | None) -> bool:
    """Return whether spec.when is false there, so that the node counts as not matched."""
    return entry is not None and (entry.phase, entry.node_uid, entry.revision) == (Phase.SKIPPED, node.uid, revision)


def needs_revert(node: NodeInfo, entry_node_uid: str | None, *, selected: bool, created: datetime) -> bool:
    """Return whether the node may have applied a config. It may have done so, and never got to say."""
    was_away = node.not_ready_since is not None and node.not_ready_since < created
    return entry_node_uid == node.uid or (selected and not was_away)


def classify(
    node: NodeInfo, entry: Entry | None, *, revision: str, generation: int, revision_time: datetime | None
) -> State:
    """Return the state of a node that the config matches. `revision` is empty if there is none to tell."""
    if entry is not None and entry.node_uid == node.uid and _has_run(entry, revision, generation):
        return _result_of(entry)
    if node.not_ready_since and revision_time and node.not_ready_since < revision_time:
        return State.UNREACHABLE
    return State.WAITING


def _has_run(entry: Entry, revision: str, generation: int) -> bool:
    if entry.revision:
        return entry.revision == revision
    # A node that cannot read the spec or a trigger has no revision to name.
    return entry.last_result == "error" and entry.observed_generation == generation


def has_applied(entry: Entry) -> bool:
    """Return whether the node has the entry's revision, restarts included. This is the one rule for "applied"."""
    # Waiting keeps the last run's fields. A phase from a later release is never taken for a success.
    done = (Phase.APPLIED, Phase.REVERTED, Phase.WAITING)
    pending = entry.restart_pending or entry.reboot_pending
    return entry.last_result == "success" and not pending and entry.phase in done


def awaits_retry(entry: Entry) -> bool:
    """Return whether the node asks to try a failed change again. For any other request its phase is Waiting."""
    tickets = entry.rollout
    return bool(tickets and tickets.requested and (entry.phase, entry.revision) == (Phase.FAILED, tickets.revision))


def _result_of(entry: Entry) -> State:
    if entry.last_result == "error":
        return State.FAILED
    # Its facts or its role have changed under the same revision. With maintenance, the phase tells that from drift.
    if entry.rollout and entry.rollout.requested and not entry.maintenance:
        return State.WAITING
    if entry.pending_role_digest:
        return State.WAITING
    if entry.phase == Phase.DRIFTED:
        return State.DRIFTED
    return State.APPLIED if has_applied(entry) else State.WAITING
