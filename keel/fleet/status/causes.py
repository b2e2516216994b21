"""Why a node waits, where its own entry cannot say: its agent, the controller, a rollout's slots, or maintenance."""

import contextlib
import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import pydantic

import keel
from keel.api import progress
from keel.api.progress import NodeInfo
from keel.api.v1 import clustermaintenance
from keel.api.v1.clustermaintenance import ClusterMaintenance, ClusterMaintenanceSpec
from keel.api.v1.maintenance import Maintenance
from keel.errors import KeelError
from keel.fleet import install
from keel.fleet.status.model import ConfigStatus, NodeStatus
from keel.fleet.status.rollout import NO_CONTROLLER, RolloutStatus
from keel.kube import client as kube
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.maintenance import obstacles

_MOST_PODS_LISTED = 300
_MOST_PODS_READ_SINGLY = 10
_EXPLAINED = ("Suspended", "Paused", "NodeNotReady", "Rebooting")
_SLOT_WORDS = (
    progress.AWAITS_SLOT,
    # As agents of earlier releases write it.
    "waiting for the controller to admit this node; with no controller running, none is (see keel doctor).",
)
_SEE_MAINTENANCE = "See keel maintenance."


class Causes:
    """Reads each thing once, and only if a node waits. What the user may not read is never guessed at."""

    def __init__(self, client: Client, nodes: Sequence[NodeInfo] | None, namespace: str) -> None:
        self._client = client
        self._nodes = {each.name: each for each in nodes or ()}
        self._namespace = namespace
        self._pods_by_node: dict[str, Sequence[Object] | None] = {}
        self._fleet: obstacles.Fleet | None = None

    def explain(self, config: ConfigStatus, settings: Maintenance | None, asked: Collection[str]) -> ConfigStatus:
        """Return the status with each waiting node's cause. The agents of `asked` nodes are checked in any state."""
        if config.rollout and config.result != "applied" and not config.audit:
            config = replace(config, rollout=replace(config.rollout, has_controller=self._has_controller))
        explained = {}
        # In a large cluster few pods are read, so those that hold others up go first.
        for node in sorted(config.nodes, key=lambda each: (not each.slot, each.asks)):
            waits = node.state == "waiting" and node.reason not in _EXPLAINED
            if (waits or node.name in asked) and (fault := self._agent_fault(config, node)):
                cause, message = fault if waits else ("", node.message)
                explained[node.name] = replace(node, cause=cause, message=message, agent_fault=fault)
            elif waits and node.reason == "AwaitingAdmission" and config.rollout:
                explained[node.name] = replace(node, message=_slot(node.message, config.rollout))
            elif waits and node.disruption and (obstacle := self._obstacle(config, node, settings)):
                message = f"{node.message.removesuffix(_SEE_MAINTENANCE).strip()} {obstacle}"
                explained[node.name] = node if obstacle in node.message else replace(node, message=message)
        return replace(config, nodes=[explained.get(each.name, each) for each in config.nodes])

    def _agent_fault(self, config: ConfigStatus, node: NodeStatus) -> tuple[str, str] | None:
        if (found := self._pods_on(node.name)) is None:
            return None
        if not (pods := [each for each in found if install.is_meant_to_run(each)]):
            # Without a DaemonSet, agents may run outside pods.
            return ("NoAgent", "no agent pod is on this node. Find out why: keel doctor") if self._installed else None
        pod = min(pods, key=lambda each: bool(install.why_unready(each)))
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        if why := install.why_unready(pod):
            command = f"kubectl -n {namespace} describe pod {name}"
            return "AgentNotReady", f"its agent is not ready ({why}). Read why: {command}"
        container = install.container(pod["spec"], install.AGENT)
        watched = {each for other in pods for each in _namespaces(other) or [config.ref.namespace]}
        if config.ref.namespace not in watched:
            fix = "Move the NodeConfig, or add its namespace to the agent's --namespace."
            return "NamespaceNotWatched", f"its agent watches only {', '.join(sorted(watched))}. {fix}"
        version = install.version(container)
        if version and _numbers(version) < _numbers(keel.__version__) and node.reads_spec_otherwise:
            fault = f"its agent is {version}, and got another revision from this spec than keel {keel.__version__} does"
            return "AgentTooOld", f"{fault}. If that lasts, upgrade the agent."
        return None

    def _pods_on(self, node: str) -> Sequence[Object] | None:
        """Return the node's agent pods, or None if they are not known."""
        if 0 < len(self._nodes) <= _MOST_PODS_LISTED:
            pods = self._all_pods
            return None if pods is None else [each for each in pods if each["spec"].get("nodeName") == node]
        may_read = len(self._pods_by_node) < _MOST_PODS_READ_SINGLY and None not in self._pods_by_node.values()
        if may_read and node not in self._pods_by_node:
            self._pods_by_node[node] = self._find(resources.PODS, kube.field_is("spec.nodeName", node))
        return self._pods_by_node.get(node)

    @functools.cached_property
    def _all_pods(self) -> Sequence[Object] | None:
        return self._find(resources.PODS)

    @functools.cached_property
    def _installed(self) -> bool:
        return bool(self._find(resources.DAEMONSETS))

    def _find(self, resource: resources.Resource, fields: str = "") -> Sequence[Object] | None:
        with contextlib.suppress(KeelError):
            return install.find(self._client, resource, install.AGENT, self._namespace, fields)
        return None

    @functools.cached_property
    def _has_controller(self) -> bool | None:
        return install.has_controller(self._client, self._namespace)

    @functools.cached_property
    def _record(self) -> ClusterMaintenanceSpec | None:
        try:
            raw = self._client.get(resources.MAINTENANCES, clustermaintenance.NAME)
            return ClusterMaintenance.model_validate(raw).spec
        except ApiError as error:
            return ClusterMaintenanceSpec() if error.status == 404 else None
        except pydantic.ValidationError:
            return None

    def _obstacle(self, config: ConfigStatus, node: NodeStatus, settings: Maintenance | None) -> str:
        """Return what keeps a node that asks for maintenance from going."""
        rollout, record, info = config.rollout, self._record, self._nodes.get(node.name)
        if record and (visit := record.visits.get(node.name)):
            return visit.message
        if rollout and rollout.no_node_can_go:
            return rollout.message
        if settings and record and info and not info.unconfigured:
            self._fleet = self._fleet or obstacles.Fleet(settings, self._nodes, record, self._client.now())
            if found := self._fleet.obstacle(info, node.disruption or ""):
                return found.message
        # The controller's words for maintenance may be about another node.
        return _of_rollout(rollout) if rollout and not rollout.is_held_by_maintenance else ""


def _slot(message: str, rollout: RolloutStatus) -> str:
    """Put the rollout's state into an agent's message, which cannot know it."""
    for words in _SLOT_WORDS:
        if message.startswith(words):
            parts = progress.AWAITS_SLOT, _of_rollout(rollout), message.removeprefix(words).strip()
            return " ".join(filter(None, parts))
    return message


def _of_rollout(rollout: RolloutStatus) -> str:
    if rollout.has_controller is False:
        return NO_CONTROLLER
    if not rollout.seen:
        return "The controller has yet to see this revision."
    if rollout.stalled:
        return rollout.stall_in_brief
    return rollout.without_tally


def _namespaces(pod: Object) -> list[str]:
    return install.watched_namespaces(install.container(pod["spec"], install.AGENT))


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)[:3]]
