"""The state of maintenance, and of each node that is in it or waits for it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from keel.api.progress import NodeInfo
from keel.fleet.status.model import timestamp
from keel.kube.resources import Object
from keel.maintenance.obstacles import BudgetUse, Obstacle
from keel.maintenance.windows import Calendar, Opening

WAITING = "Waiting"
QUEUED = "Queued"
"""The reason of a node that nothing but its rollouts keeps waiting."""


@dataclass(frozen=True)
class NodeState:
    name: str
    stage: str
    """Waiting, or a stage of the controller's or the agent's."""
    disruption: str
    configs: tuple[str, ...]
    obstacle: Obstacle | None = None
    since: datetime | None = None
    """When that stage began, as the controller saw it."""

    def to_json(self) -> Object:
        said = obstacle_json(self.obstacle or Obstacle("", ""))
        place = {"name": self.name, "stage": self.stage, "since": timestamp(self.since)}
        return {**place, "disruption": self.disruption, "configs": self.configs, **said}


@dataclass(frozen=True)
class NextWindow:
    """The present or next opening that some nodes share."""

    opening: Opening | None
    """None for the nodes that no window selects."""
    nodes: int
    is_open: bool

    def to_json(self) -> Object:
        start, end = (self.opening.start, self.opening.not_after) if self.opening else (None, None)
        return {"nodes": self.nodes, "open": self.is_open, "start": timestamp(start), "notAfter": timestamp(end)}


@dataclass(frozen=True)
class Overview:
    enabled: bool | None
    """None if the KeelConfigs are not known."""
    problem: Obstacle | None
    """What keeps every node from going."""
    nodes: Sequence[NodeState]
    """Those in maintenance, then those that wait. Of each, those that need a person come first."""
    budgets: Sequence[BudgetUse]
    windows: Sequence[NextWindow]
    reboot_pending: Sequence[str]
    """The nodes whose reboot is left to others."""
    gaps: Sequence[str]

    def of_node(self, name: str) -> NodeState | None:
        return next((each for each in self.nodes if each.name == name), None)

    def to_json(self) -> Object:
        return {
            "enabled": self.enabled,
            "problem": self.problem and obstacle_json(self.problem),
            "nodes": [each.to_json() for each in self.nodes],
            "budgets": [_budget_json(each) for each in self.budgets],
            "windows": [each.to_json() for each in self.windows],
            "rebootPending": self.reboot_pending,
            "gaps": self.gaps,
        }


def next_windows(calendar: Calendar, nodes: Iterable[NodeInfo], now: datetime) -> list[NextWindow]:
    """Return the nodes' openings, the earliest first."""
    counts = Counter(calendar.opening(each.labels) for each in nodes)
    ordered = sorted(counts, key=lambda each: (each is None, (each and each.start) or now))
    return [NextWindow(each, counts[each], bool(each and each.includes(now))) for each in ordered]


def obstacle_json(obstacle: Obstacle) -> Object:
    words = {"reason": obstacle.reason, "message": obstacle.message}
    return {**words, "stalled": obstacle.stalled, "until": timestamp(obstacle.until)}


def _budget_json(use: BudgetUse) -> Object:
    size = {"maxUnavailable": use.budget.max_unavailable, "selected": len(use.selected), "limit": use.limit}
    return {**size, "unavailable": dict(sorted(use.unavailable.items()))}
