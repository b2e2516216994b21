"""What keeps a node from maintenance, apart from its rollouts and its pods. Pure, and time is an argument."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from keel.api.progress import NodeInfo
from keel.api.v1 import maintenance
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec
from keel.api.v1.maintenance import Maintenance, MaintenanceBudget
from keel.maintenance.windows import Calendar

_CONTROL_PLANE = frozenset(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "etcd"))
_MOST_NAMED = 3


@dataclass(frozen=True)
class Obstacle:
    reason: str
    message: str
    stalled: bool = False
    """Whether only a person can remove it."""
    until: datetime | None = None
    """When it ends by itself, if that is known."""


def off(*, has_settings: bool, has_rights: bool) -> Obstacle:
    """Return what to enable."""
    parts = {
        "No KeelConfig enables it. Set spec.maintenance in one; {} takes the defaults.": has_settings,
        "The controller lacks its rights or its CRD. Install Keel's CRDs, and set maintenance.enabled in the chart or "
        "add deploy/components/maintenance.": has_rights,
    }
    missing = (words for words, is_there in parts.items() if not is_there)
    return Obstacle("MaintenanceOff", " ".join(["spec.disruption waits for maintenance.", *missing]), stalled=True)


OFF = off(has_settings=False, has_rights=True)


@dataclass
class BudgetUse:
    budget: MaintenanceBudget
    selected: set[str]
    unavailable: dict[str, str]
    """Each selected node that counts against it, with the cause."""

    @property
    def limit(self) -> int:
        return self.budget.limit(len(self.selected))


class Fleet:
    """The nodes under the cluster's settings. Building it takes one look at each node, and a question takes none."""

    def __init__(
        self, settings: Maintenance, nodes: Mapping[str, NodeInfo], record: ClusterMaintenanceSpec, now: datetime
    ) -> None:
        self._settings, self._nodes, self._record, self._now = settings, nodes, record, now
        self.calendar = Calendar(settings, now)
        self._new = {name for name, each in record.visits.items() if each.new_node}
        causes = ((name, _why_unavailable(node)) for name, node in nodes.items() if name not in self._new)
        self._out = {name: cause for name, cause in causes if cause}
        self._control_plane = {name for name, node in nodes.items() if is_control_plane(node)}
        self._in_maintenance: set[str] = set()
        self._visiting: set[str] = set()
        self._zones: dict[str | None, str] = {}
        self.budgets = [self._use_of(each) for each in settings.all_budgets]
        for name in record.visits:
            self.take(name)

    def take(self, name: str, *, is_new: bool = False) -> None:
        """Count a node as in maintenance. Those of the record count already. A new, empty one fills no budget."""
        self._visiting.add(name)
        if is_new or name in self._new:
            return
        self._in_maintenance.add(name)
        self._out[name] = "in maintenance"
        if name in self._nodes:
            self._zones.setdefault(self._zone(self._nodes[name]), name)
        for use in self.budgets:
            if name in use.selected or name not in self._nodes:  # The labels of one that is missing are not known.
                use.unavailable[name] = self._out[name]

    def obstacle(self, node: NodeInfo, disruption: str) -> Obstacle | None:
        """Return why a node that asks for this level cannot go now."""
        drains = maintenance.drains(disruption) and not self._settings.drain.skip
        if drains and len(self._nodes) == 1:
            fix = "Set maintenance.drain.skip to change it with its pods running."
            return Obstacle("SingleNode", f"{node.name} is the only node, so its pods have nowhere to go. {fix}", True)
        if node.leaving:
            return Obstacle("CordonedByOthers", f"Another tool is about to remove or reboot {node.name}.")
        return (None if node.maintenance_now else self._waivable(node)) or self._no_room(node)

    def is_frozen(self, name: str) -> bool:
        return any(name in use.selected and not use.limit for use in self.budgets)

    def needs_its_peers(self, node: NodeInfo) -> bool:
        """Return whether it is of the control plane, and another such node is away."""
        return node.name in self._control_plane and bool(self._absent_peers(node))

    def _waivable(self, node: NodeInfo) -> Obstacle | None:
        name, now, go_now = node.name, self._now, f"To go on, use keel maintenance now {node.name}."
        if (opening := self.calendar.opening(node.labels)) is None:
            return Obstacle("NoWindow", f"No maintenance window selects {name}. Add one.", stalled=True)
        if node.cordoned and not node.cordon_is_ours:
            return Obstacle("CordonedByOthers", f"{name} has been cordoned by someone else. Uncordon it. {go_now}")
        backoff = self._record.backoffs.get(name)
        if backoff and backoff.node_uid == node.uid and backoff.until > now:
            message = f"{name}: {backoff.message} It is tried again at {when(backoff.until)}."
            return Obstacle(backoff.reason or "DrainBlocked", message, until=backoff.until)
        if (until := self._record.paused_until) and until > now:
            message = f"Three drains in a row have failed, so no node goes until {when(until)}."
            return Obstacle("DrainBlocked", message, until=until)
        if opening.start and not opening.includes(now):
            return Obstacle("AwaitingWindow", f"The next window opens at {when(opening.start)}.", until=opening.start)
        return None

    def _no_room(self, node: NodeInfo) -> Obstacle | None:
        name = node.name
        for index, use in enumerate(self.budgets):
            if name in use.selected and not use.limit:
                return Obstacle("BudgetFull", f"maintenance.budgets[{index}] is 0, which is a freeze.")
            # Keel's own cordon outside a visit is most likely a lagging cache, and the node is back in service.
            counted = name in use.unavailable and not node.cordon_is_ours
            if name in use.selected and not counted and len(use.unavailable) - (name in use.unavailable) >= use.limit:
                message = f"maintenance.budgets[{index}] allows {use.limit} out of service: {_some(use.unavailable)}."
                return Obstacle("BudgetFull", message)
        if name in self._control_plane:
            if busy := {each: self._out[each] for each in sorted(self._in_maintenance)} | self._absent_peers(node):
                return Obstacle("BudgetFull", f"A control-plane node goes alone, with its peers Ready: {_some(busy)}.")
        elif first := min(self._in_maintenance & self._control_plane, default=None):
            return Obstacle("BudgetFull", f"A control-plane node goes alone: {first} is in maintenance.")
        if first := next((each for zone, each in self._zones.items() if zone != self._zone(node)), None):
            return Obstacle("BudgetFull", f"{first} is in maintenance, and has another {self._settings.topology_key}.")
        return None

    def _absent_peers(self, node: NodeInfo) -> dict[str, str]:
        """One that is only cordoned still serves. A new one's etcd member may count already."""
        found = {}
        for peer in map(self._nodes.__getitem__, sorted(self._control_plane - {node.name})):
            if peer.name in self._visiting:
                found[peer.name] = "in maintenance"
            # The nodes of a new cluster may all need their visit to become Ready.
            elif peer.leaving or (peer.is_down and not (node.unconfigured and peer.unconfigured)):
                found[peer.name] = _why_unavailable(peer)
        return found

    def _zone(self, node: NodeInfo) -> str | None:
        return node.labels.get(self._settings.topology_key or "")

    def _use_of(self, budget: MaintenanceBudget) -> BudgetUse:
        selector = budget.node_selector
        selected = {name for name, node in self._nodes.items() if not selector or selector.matches(node.labels)}
        return BudgetUse(budget, selected, {name: cause for name, cause in self._out.items() if name in selected})


def is_control_plane(node: NodeInfo) -> bool:
    return not _CONTROL_PLANE.isdisjoint(node.labels)


def when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _why_unavailable(node: NodeInfo) -> str:
    if node.leaving:
        return "being removed or rebooted"
    if node.is_down:
        return "NotReady"
    return "cordoned" if node.cordoned else ""


def _some(causes: Mapping[str, str]) -> str:
    names = itertools.islice(causes, _MOST_NAMED)
    more = f", and {len(causes) - _MOST_NAMED} more" if len(causes) > _MOST_NAMED else ""
    return ", ".join(f"{name} is {causes[name]}" for name in names) + more
