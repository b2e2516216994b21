"""Where each node stands with one NodeConfig. It is worked out from the entries, so it needs no controller."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from keel.api import annotations, nodeconfig, progress, status
from keel.api.ledger import NodeRolloutSpec
from keel.api.nodeconfig import ConfigRef
from keel.api.progress import NodeInfo
from keel.api.selector import LabelSelector
from keel.api.status import NodeEntry, Phase
from keel.fleet import turns
from keel.fleet.turns import Turns
from keel.kube.resources import Object

# Gravest first. A result is unknown when the user may not read all that the revision depends on.
_STATES = ("failed", "drifted", "unknown", "waiting", "unreachable", "applied")


@dataclass(frozen=True)
class NodeStanding:
    """The reason and message are about the present revision. The entry may be about an earlier one."""

    name: str
    state: str
    reason: str
    message: str
    entry: NodeEntry | None = None
    paused: bool = False
    ready: bool = True
    turn: str | None = None
    """Changing or soaking, while it holds a place in a rollout."""

    @property
    def asks(self) -> bool:
        return bool(self.entry and self.entry.rollout and self.entry.rollout.requested)

    @property
    def label(self) -> str:
        """Return the state, or a more telling word for it."""
        phase = self.entry.phase if self.entry else None
        if self.state == "failed" and self.turn != "changing":
            return "rolled-back" if phase == Phase.ROLLED_BACK else self.state
        return self.turn or ("reverted" if (self.state, phase) == ("applied", Phase.REVERTED) else self.state)

    @property
    def last_run_time(self) -> datetime | None:
        return self.entry.last_run_time if self.entry else None

    def to_json(self) -> Object:
        words = {"name": self.name, "state": self.state, "reason": self.reason, "message": self.message}
        stage = {"phase": self.entry.phase if self.entry else None, "turn": self.turn}
        return {**words, "lastRunTime": timestamp(self.last_run_time), "paused": self.paused, **stage}


@dataclass(frozen=True)
class Standing:
    ref: ConfigRef
    type: str
    suspended: bool
    annotations: Mapping[str, str]
    revision: str | None
    nodes: Sequence[NodeStanding]
    knows_nodes: bool
    """If not, `nodes` holds those that have an entry, and only the controller can say that none is missing."""
    has_controller: bool
    controller_agrees: bool
    audit: bool = False
    rollout: Turns | None = None
    reverting: bool = False

    @property
    def can_finish(self) -> bool:
        return self.revision is not None and (self.knows_nodes or self.has_controller)

    @property
    def verdict(self) -> Literal["applied", "failed"] | None:
        """As for the condition Ready, an unreachable node holds nothing back."""
        states = {each.state for each in self.nodes}
        if self.rollout and self.rollout.seen and not self.audit:
            if self.rollout.stalled:
                return "failed"
            if "waiting" in states or not (self.controller_agrees or "failed" in states):
                return None  # It goes on past the failures that it allows, and its last node may still be soaking.
        if self.reverting or (self.rollout and not self.rollout.seen and not self.audit):
            return "failed" if "failed" in states else None
        if not self.knows_nodes and self.controller_agrees:
            return "applied"
        if "failed" in states:
            return "failed"
        done = {"applied", "unreachable", *(["drifted"] if self.audit else [])}
        return "applied" if self.knows_nodes and self.revision and states <= done else None

    @property
    def state(self) -> str:
        if self.reverting:
            return "reverting"
        if self.suspended:
            return "suspended"
        if self.rollout and self.rollout.stalled:
            return "stalled"
        if self.knows_nodes and not self.nodes:
            return "unmatched"
        if self.verdict != "failed" and any(each.state == "drifted" for each in self.nodes):
            return "drifted"
        return self.verdict or ("waiting" if self.knows_nodes and self.revision is not None else "unknown")

    def to_json(self) -> Object:
        return {
            "name": self.ref.name,
            "namespace": self.ref.namespace,
            "type": self.type,
            "state": self.state,
            "revision": self.revision or None,
            "summary": {"matched": len(self.nodes) if self.knows_nodes else None, **count(self.nodes)},
            "nodes": [each.to_json() for each in self.nodes],
            "reverting": self.reverting,
            "rollout": self.rollout.to_json() if self.rollout else None,
        }


def of(
    raw: Object, nodes: Sequence[NodeInfo] | None, revision: str | None, ledger: NodeRolloutSpec | None = None
) -> Standing:
    """None stands for what the user may not read."""
    metadata, overview = raw["metadata"], status.overview_of(raw)
    suspended = raw["spec"].get("suspend") is True
    judged = overview.revision == revision
    rollout = turns.of(raw, revision, ledger)
    judge = _Judge(revision, metadata["generation"], overview.revision_time if judged else None, suspended, rollout)
    ready = overview.condition("Ready")
    entries = [(node, status.entry_of(raw, node.name)) for node in _matching(raw, nodes)]
    return Standing(
        ref=ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]),
        type=raw["spec"].get("type", ""),
        suspended=suspended,
        annotations=metadata.get("annotations", {}),
        revision=revision,
        nodes=failures_first([judge.place(*each) for each in entries if not progress.is_skipped(*each, revision)]),
        knows_nodes=nodes is not None,
        has_controller=overview.summary is not None,
        controller_agrees=bool(revision and judged and ready and ready.status == "True"),
        audit=raw["spec"].get("enforcement") == "Audit",
        rollout=rollout,
        reverting=nodeconfig.is_reverting(raw),
    )


def failures_first(nodes: Sequence[NodeStanding]) -> list[NodeStanding]:
    return sorted(nodes, key=lambda each: (_STATES.index(each.state), each.name))


def count(nodes: Sequence[NodeStanding]) -> dict[str, int]:
    counts = Counter(each.state for each in nodes)
    return {state: counts[state] for state in _STATES}


def timestamp(time: datetime | None) -> str | None:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else None


def _matching(raw: Object, nodes: Sequence[NodeInfo] | None) -> Sequence[NodeInfo]:
    entries = (raw.get("status") or {}).get("nodes") or {}
    if nodes is None:
        return [NodeInfo(name, entry.get("nodeUID", "")) for name, entry in entries.items()]
    selector = nodeconfig.readable_selector(raw) or LabelSelector()  # Every agent reports one that cannot be read.
    if not nodeconfig.is_reverting(raw):
        return [each for each in nodes if selector.matches(each.labels)]
    created = datetime.fromisoformat(raw["metadata"]["creationTimestamp"])
    return [
        each
        for each in nodes
        if progress.owes_revert(
            each, entries.get(each.name, {}).get("nodeUID"), selected=selector.matches(each.labels), created=created
        )
    ]


@dataclass(frozen=True)
class _Judge:
    revision: str | None
    generation: int
    revision_time: datetime | None
    suspended: bool
    rollout: Turns | None

    def place(self, node: NodeInfo, entry: NodeEntry | None) -> NodeStanding:
        if entry and entry.node_uid != node.uid:
            entry = None
        state = progress.classify(
            node, entry, revision=self.revision or "", generation=self.generation, revision_time=self.revision_time
        ).value
        if entry and state not in ("waiting", "unreachable"):
            words = state, entry.reason, entry.message
        elif entry and self.revision is None and entry.observed_generation == self.generation:
            words = "unknown", entry.reason, f"perhaps before a ConfigMap or Secret changed: {entry.message}"
        else:
            words = state, *self._why_waiting(node, entry)
        turn = self.rollout.of_node(node.name) if self.rollout else None
        if turn == "changing" and state == "waiting" and node.ready:
            words = state, *turns.ADMITTED
        return NodeStanding(node.name, *words, entry, node.paused, node.ready, turn)

    def _why_waiting(self, node: NodeInfo, entry: NodeEntry | None) -> tuple[str, str]:
        if self.suspended:
            return "Suspended", "spec.suspend is true"
        if node.paused:
            return "Paused", f"the Node has the annotation {annotations.PAUSED}"
        if node.not_ready_since:
            return "NodeNotReady", f"the Node has not been ready since {timestamp(node.not_ready_since)}"
        if entry is None:
            return "Pending", "its agent has not reported"
        if entry.reason == "DependencyNotReady" or (entry.phase == Phase.WAITING and entry.rollout):
            return entry.reason, entry.message
        if entry.revision == self.revision and entry.restart_pending:
            return "RestartPending", entry.message
        return "Pending", "has not run this revision"
