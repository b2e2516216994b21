"""Works out a config's status: from the entries, which needs no controller, or else from the controller's summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from keel.api import progress
from keel.api.progress import NodeInfo
from keel.api.v1 import annotations, nodeconfig, status
from keel.api.v1.nodeadmission import Stage
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.selector import LabelSelector
from keel.api.v1.status import NodeEntry, Phase, Summary
from keel.fleet.status import model
from keel.fleet.status.desired import Desired
from keel.fleet.status.model import ConfigStatus, NodeStatus
from keel.fleet.status.rollout import ADMITTED, WITHHELD, RolloutStatus, status_of
from keel.kube.resources import Object

SUSPENDED = "Suspended", "spec.suspend is true. Clear it to go on."
PAUSED = "Paused", f"the Node has the annotation {annotations.PAUSED}. Remove it to go on."


def of(desired: Desired, nodes: Sequence[NodeInfo] | None, record: NodeRolloutSpec | None) -> ConfigStatus:
    """Return the status that the entries show. An argument is None if the user may not read it."""
    raw, revision = desired.raw, desired.revision
    metadata, overview = raw["metadata"], status.overview_of(raw)
    suspended = raw["spec"].get("suspend") is True
    judged = overview.revision == revision
    rollout = status_of(raw, revision, record)
    classifier = _NodeClassifier(
        revision, metadata["generation"], overview.revision_time if judged else None, suspended, rollout
    )
    ready = overview.condition("Ready")
    entries = [(node, status.entry_of(raw, node.name)) for node in _matching(raw, nodes)]
    return ConfigStatus(
        ref=ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]),
        type=raw["spec"].get("type", ""),
        suspended=suspended,
        annotations=metadata.get("annotations", {}),
        revision=revision,
        nodes=model.failures_first(
            [classifier.classify(*each) for each in entries if not progress.is_skipped(*each, revision)]
        ),
        knows_nodes=nodes is not None,
        has_controller=overview.summary is not None,
        controller_agrees=bool(revision and judged and ready and ready.status == "True"),
        audit=raw["spec"].get("enforcement") == "Audit",
        rollout=rollout,
        reverting=nodeconfig.is_reverting(raw),
        caveat=desired.caveat,
        disruption=raw["spec"].get("disruption") or None,
    )


def summed_up(desired: Desired, record: NodeRolloutSpec | None) -> ConfigStatus:
    """Return the controller's summary of this revision, with the nodes that fail or hold a slot."""
    found, summary = of(desired, None, record), status.overview_of(desired.raw).summary or Summary()
    if desired.revision is None:  # The summary may be from before a change to an input that the user cannot see.
        return replace(found, nodes=(), knows_nodes=True, summary=Summary(matched=summary.matched))
    shown = {each.name: each for each in found.nodes if each.state in ("failed", "drifted")}
    for name in record.slots.keys() - shown.keys() if record and found.rollout else ():
        slot = found.rollout.of_node(name) if found.rollout else None
        words = {"changing": ("waiting", *ADMITTED), "withheld": ("waiting", *WITHHELD)}
        shown[name] = NodeStatus(name, *words.get(slot or "", ("unknown", "", "")), slot=slot)
    nodes = model.failures_first(list(shown.values()))
    return replace(found, nodes=nodes, knows_nodes=True, summary=summary)


def unseen(desired: Desired, nodes: Sequence[NodeInfo] | None, record: NodeRolloutSpec | None) -> ConfigStatus:
    """Return every node as unknown, for a user who may not read the reports when the summary will not do."""
    found = of(desired, nodes, record)
    words = "unknown", "Forbidden", "you may not list NodeReports"
    shown = [NodeStatus(each.name, *words, None, each.paused, each.ready, each.slot) for each in found.nodes]
    return replace(found, nodes=model.failures_first(shown if nodes else ()), knows_entries=False)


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
        if progress.needs_revert(
            each, entries.get(each.name, {}).get("nodeUID"), selected=selector.matches(each.labels), created=created
        )
    ]


@dataclass(frozen=True)
class _NodeClassifier:
    revision: str | None
    generation: int
    revision_time: datetime | None
    suspended: bool
    rollout: RolloutStatus | None

    def classify(self, node: NodeInfo, entry: NodeEntry | None) -> NodeStatus:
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
        slot = self.rollout.of_node(node.name) if self.rollout else None
        if (
            slot == "changing"
            and state == "waiting"
            and not (node.is_down or node.paused or (entry and entry.maintenance))
        ):
            words = state, *ADMITTED
        elif slot != "changing" and state == "failed" and entry and progress.awaits_retry(entry):
            awaited = "maintenance" if entry.maintenance else "a slot"
            words = state, entry.reason, f"{entry.message} Its retry waits for {awaited}."
        has_seen = entry is not None and entry.observed_generation == self.generation and self.revision is not None
        differs = has_seen and entry and self.revision not in (entry.revision, entry.rollout and entry.rollout.revision)
        return NodeStatus(node.name, *words, entry, node.paused, node.ready, slot, bool(differs))

    def _why_waiting(self, node: NodeInfo, entry: NodeEntry | None) -> tuple[str, str]:
        if self.suspended:
            return SUSPENDED
        if node.paused:
            return PAUSED
        # Its Node is expected to be NotReady while it reboots.
        if entry and entry.maintenance and (entry.reason == Stage.REBOOTING or not node.not_ready_since):
            return entry.reason, entry.message
        if node.not_ready_since:
            return "NodeNotReady", f"the Node has not been ready since {model.timestamp(node.not_ready_since)}"
        if entry is None:
            return "Pending", "its agent has not reported"
        if entry.reason == "DependencyNotReady" or (entry.phase == Phase.WAITING and entry.rollout):
            return entry.reason, entry.message
        if entry.revision == self.revision and entry.pending_role_digest:
            return "Pending", f"has not run version {entry.pending_role_digest} of its role"
        if entry.revision == self.revision and entry.restart_pending:
            return "RestartPending", entry.message
        if entry.revision == self.revision and entry.reboot_pending:
            return "RebootPending", entry.message
        return "Pending", "has not run this revision"
