"""Asking nodes to run a config now, and telling which have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from keel.api import progress
from keel.api.v1 import annotations
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.status import model, summarize
from keel.fleet.status.model import ConfigStatus, NodeStatus
from keel.fleet.status.poll import Poller
from keel.fleet.status.rollout import RolloutStatus
from keel.kube import resources
from keel.kube.client import Client


@dataclass(frozen=True)
class RunRequest:
    token: str
    nodes: tuple[str, ...]
    """Those that are expected to answer."""
    warnings: tuple[str, ...]
    annotations_before: Mapping[str, str]


def send(client: Client, poller: Poller, config: ConfigStatus, only: Sequence[str]) -> RunRequest:
    """Ask the named nodes, or all that match. Nothing is written if one of them could never answer."""
    only = list(dict.fromkeys(only))
    nodes = choose(poller, config, only)
    token = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    # With the UID, a config that has since been made anew refuses the patch.
    metadata = {
        "uid": config.ref.uid,
        "annotations": {annotations.RUN_REQUESTED_AT: annotations.run_request(token, only)},
    }
    client.merge_patch(resources.NODECONFIGS, config.ref.name, {"metadata": metadata}, namespace=config.ref.namespace)
    return RunRequest(token, tuple(nodes), tuple(_warnings(config, nodes)), config.annotations)


def answers(request: RunRequest, config: ConfigStatus) -> list[NodeStatus]:
    """Return each requested node as applied or failed once it has run for the request, and as waiting until then."""
    by_name = {each.name: each for each in config.nodes}
    found = [_answer(request, config, name, by_name.get(name)) for name in request.nodes]
    if config.rollout and _is_halted(config, config.rollout, found):
        cause = "maintenance is stalled" if config.rollout.is_held_by_maintenance else "it is not admitted"
        reason, message = config.rollout.reason, f"{cause}: {config.rollout.message}"
        found = [
            replace(each, state="failed", reason=reason, message=message)
            if each.state == "waiting" and _is_stuck(each, config.rollout)
            else each
            for each in found
        ]
    return model.failures_first(found)


def _is_stuck(node: NodeStatus, rollout: RolloutStatus) -> bool:
    """Return whether a waiting node cannot answer for as long as the rollout is stalled."""
    if rollout.is_node_lost and node.slot:
        return not node.ready
    return not node.slot and (node.asks or (rollout.no_node_can_go and node.disruption is not None))


def _is_halted(config: ConfigStatus, rollout: RolloutStatus, found: Sequence[NodeStatus]) -> bool:
    """Return whether the rollout stays stalled. The request may end a stall that the controller still reports."""
    if rollout.no_node_can_go:
        return True
    answered = {each.name: each.state for each in found}
    failing = {each.name for each in config.nodes if each.state == "failed"}
    if not rollout.stalled or any(answered.get(name) == "waiting" for name in failing):
        return False
    return rollout.stays_stalled(len(failing | {name for name, state in answered.items() if state == "failed"}))


def _answer(request: RunRequest, config: ConfigStatus, name: str, node: NodeStatus | None) -> NodeStatus:
    if node is None:
        if config.knows_nodes:
            return NodeStatus(name, "failed", "NotSelected", "the Node is gone, or no longer matches")
        node = NodeStatus(name, "waiting", "Pending", "")
    latest = annotations.run_request_for(config.annotations, name)
    if latest == annotations.run_request_for(request.annotations_before, name):
        latest = None  # Something has put the old value back, and an answer to that is not an answer to this.
    entry = node.entry
    # While it waits for a slot, a node may have run the completed revision for this request.
    behind = bool(config.rollout and config.revision and entry and entry.revision not in ("", config.revision))
    if entry and entry.run_requested_at and entry.run_requested_at in (request.token, latest):
        if node.asks or behind or (node.reboot_pending and entry.last_result != "error"):
            return replace(node, state="waiting")
        state = "failed" if entry.last_result == "error" else "applied" if progress.has_applied(entry) else "drifted"
        return replace(node, state=state, reason=entry.reason, cause="", message=entry.message)
    if latest is None:
        message = "the request was replaced or removed before it ran"
        return replace(node, state="failed", reason="Superseded", cause="", message=message)
    if node.disruption and node.state != "failed":
        return replace(node, state="waiting")
    cause, message = _why_unanswered(config, node)
    return replace(node, state="waiting", reason="Pending", cause=cause, message=message)


def _why_unanswered(config: ConfigStatus, node: NodeStatus) -> tuple[str, str]:
    if config.suspended:
        return summarize.SUSPENDED
    if node.paused:
        return summarize.PAUSED
    if node.state in ("waiting", "unreachable") and node.reason not in ("Pending", "RestartPending", "RebootPending"):
        return node.shown_reason, node.message
    if not node.ready:
        return "NodeNotReady", "the Node is not ready"
    return node.agent_fault or ("", "has not run for this request")


def choose(poller: Poller, config: ConfigStatus, only: Sequence[str]) -> list[str]:
    """Return the nodes that would be asked, or raise InputError."""
    matching = sorted(each.name for each in config.nodes)
    nodes = poller.nodes()
    if nodes is None or not config.knows_nodes:
        return list(only) or matching
    known = [each.name for each in nodes]
    unmatched = "Check its nodeSelector against: kubectl get nodes --show-labels"
    for name in only:
        if name not in known:
            raise lookup.unknown_node(name, known)
        if name not in matching:
            raise InputError(reason="NotSelected", message=f"{config.ref.key} does not match {name}. {unmatched}")
    if not matching:
        raise InputError(reason="NotSelected", message=f"{config.ref.key} matches no node. {unmatched}")
    return list(only) or matching


def _warnings(config: ConfigStatus, requested: Sequence[str]) -> list[str]:
    chosen = set(requested)
    warnings = []
    if not config.knows_nodes:
        closed = "You may not list Nodes, so it is not known which exist, match or are paused."
        warnings.append(f"{config.caveat} So it is not known which nodes match." if config.caveat else closed)
    if config.suspended:
        warnings.append(f"{config.ref.key} is suspended. It runs once spec.suspend is cleared.")
    if config.rollout and any(each.name in chosen and each.state != "applied" for each in config.nodes):
        warnings.append("A node that has yet to apply this revision waits for a slot in the rollout.")
    if config.disruption and not config.audit:
        warnings.append(f"A node that would change waits for maintenance, with the disruption {config.disruption}.")
    if paused := [each.name for each in config.nodes if each.name in chosen and each.paused]:
        warnings.append(f"Paused, and will run once {annotations.PAUSED} is removed: {lookup.some(paused)}.")
    if down := [each.name for each in config.nodes if each.name in chosen and not each.ready]:
        warnings.append(f"Not ready, and may not answer: {lookup.some(down)}.")
    if dropped := [each.name for each in config.nodes if each.name not in chosen and _has_yet_to_run(config, each)]:
        warnings.append(f"This replaces a request that these have not answered yet: {lookup.some(dropped)}.")
    return warnings


def _has_yet_to_run(config: ConfigStatus, node: NodeStatus) -> bool:
    if not config.knows_entries:
        return False
    token = annotations.run_request_for(config.annotations, node.name)
    return token not in (None, node.entry.run_requested_at if node.entry else None)
