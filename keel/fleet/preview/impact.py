"""What a plan would cost in drains and reboots, when they could begin, and what would hold them up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from keel.api.effective.config import EffectiveConfig
from keel.api.progress import NodeInfo
from keel.api.v1 import maintenance
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec
from keel.api.v1.maintenance import Drain, Maintenance
from keel.fleet.maintenance import model
from keel.fleet.maintenance.model import NextWindow, NodeState
from keel.fleet.preview import subjects
from keel.fleet.preview.change import Part
from keel.fleet.preview.subjects import KeelConfigChange
from keel.fleet.preview.summary import Forecast
from keel.kube import resources
from keel.kube.client import Client, Query, field_is
from keel.kube.errors import Ignoring
from keel.kube.resources import Object
from keel.maintenance import pods
from keel.maintenance.obstacles import Fleet

_MOST_READ_SINGLY = 20


@dataclass(frozen=True)
class BlockingPod(pods.Blocker):
    node: str


@dataclass(frozen=True)
class Impact:
    """Each node counts once, however many configs need it."""

    configs: frozenset[str]
    enabled: bool | None
    """With the files' KeelConfigs in place. None if those of the cluster are not known."""
    nodes: list[str]
    drains: list[str]
    reboots: list[str]
    maybe_reboots: list[str]
    unknown: list[str]
    """Those that have not checked a config with a disruption, and that no other would take out of service."""
    windows: Sequence[NextWindow] = ()
    held_back: Sequence[NodeState] = ()
    """Those that could not go even in their window."""
    blockers: list[BlockingPod] | None = None
    """None if pods have not been read."""

    def to_json(self) -> Object:
        counted = {"nodes": self.nodes, "drains": self.drains, "reboots": self.reboots}
        counted |= {"maybeReboots": self.maybe_reboots, "unknown": self.unknown}
        return {
            "enabled": self.enabled,
            **{name: len(nodes) for name, nodes in counted.items()},
            "windows": [each.to_json() for each in self.windows],
            "heldBack": [each.to_json() for each in self.held_back],
            "blockers": self.blockers and [asdict(each) for each in self.blockers],
        }


def disruptive(parts: Sequence[Part], effective: EffectiveConfig) -> set[str]:
    """Return the planned configs that have a disruption, perhaps from a specPatch."""
    written = {each.config.ref.key: subjects.as_written(each.config) for part in parts for each in part.subjects}
    return {key for key, raw in written.items() if effective.patched(raw)["spec"].get("disruption")}


def of(
    forecasts: Sequence[Forecast], keys: set[str], change: KeelConfigChange, nodes: Sequence[NodeInfo], now: datetime
) -> Impact | None:
    """Return None if no node would or might need maintenance. `keys` are the configs that have a disruption."""
    asking: dict[str, dict[str, str]] = {}
    reboots: dict[str, set[str]] = {"yes": set(), "maybe": set(), "no": set()}
    unchecked: dict[str, set[str]] = {}
    for key, group in ((each.key, group) for each in forecasts for group in each.groups):
        if (said := group.prediction).disruption:
            reboots[said.reboot].update(group.nodes)
            for name in group.nodes:
                asking.setdefault(name, {})[key] = said.disruption
        elif key in keys and said.state in ("unknown", "waiting"):
            unchecked.setdefault(key, set()).update(group.nodes)
    if not (asking or unchecked):
        return None
    settings = change.after.spec.maintenance
    skips = settings is not None and settings.drain.skip
    found = Impact(
        configs=frozenset(unchecked).union(*asking.values()),
        enabled=settings is not None if change.is_known else None,
        nodes=sorted(asking),
        drains=[] if skips else sorted(name for name, each in asking.items() if maintenance.drains(_highest(each))),
        reboots=sorted(reboots["yes"]),
        maybe_reboots=sorted(reboots["maybe"] - reboots["yes"]),
        unknown=sorted(set[str]().union(*unchecked.values()) - asking.keys()),
    )
    return _scheduled(found, asking, settings, nodes, now) if settings else found


def _scheduled(
    found: Impact, asking: Mapping[str, dict[str, str]], settings: Maintenance, nodes: Sequence[NodeInfo], now: datetime
) -> Impact:
    """Add the windows and the obstacles. Nodes that are in maintenance now count only by their cordon."""
    fleet = Fleet(settings, {each.name: each for each in nodes}, ClusterMaintenanceSpec(), now)
    going, held_back = sorted((each for each in nodes if each.name in asking), key=lambda each: each.name), []
    for node in going:
        level = _highest(asking[node.name])
        obstacle = fleet.obstacle(node, level)
        if obstacle and obstacle.until:  # The window, which would hide the budgets.
            obstacle = fleet.obstacle(replace(node, maintenance_now="in its window"), level)
        if obstacle:
            held_back.append(NodeState(node.name, model.WAITING, level, tuple(sorted(asking[node.name])), obstacle))
    return replace(found, windows=model.next_windows(fleet.calendar, going, now), held_back=held_back)


def _highest(levels: Mapping[str, str]) -> str:
    return next((each for each in reversed(maintenance.LEVELS) if each in levels.values()), "Drain")


def with_blockers(client: Client, found: Impact, change: KeelConfigChange) -> Impact:
    """Add the pods that would hold up a drain now, if the user may list pods and PodDisruptionBudgets."""
    if not found.drains:
        return replace(found, blockers=[])
    settings = (change.after.spec.maintenance or Maintenance()).drain
    with Ignoring(403):
        blockers = sorted(_blockers(client, set(found.drains), settings), key=lambda each: (not each.lasting, each.pod))
        return replace(found, blockers=blockers)
    return found


def _blockers(client: Client, nodes: set[str], settings: Drain) -> Iterator[BlockingPod]:
    budgets: dict[str, list[Object]] = {}
    for raw in client.list(Query(resources.DISRUPTION_BUDGETS)):
        budgets.setdefault(raw["metadata"]["namespace"], []).append(raw)
    selectors = [field_is("spec.nodeName", name) for name in nodes] if len(nodes) <= _MOST_READ_SINGLY else [""]
    # A page at a time, since a large cluster's pods take gigabytes.
    for page in (page for each in selectors for page in client.pages(Query(resources.PODS, field_selector=each))):
        now = client.now()
        for pod in (each for each in page.items if each["spec"].get("nodeName") in nodes):
            for each in pods.blockers([pod], budgets.get(pod["metadata"]["namespace"], ()), settings, now):
                yield BlockingPod(**asdict(each), node=pod["spec"]["nodeName"])
