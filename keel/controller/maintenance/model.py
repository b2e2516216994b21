"""What the decision on maintenance is made on, and what it yields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto

from keel.api.progress import NodeInfo
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec, Visit
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Answer, NodeAdmissionSpec, Stage
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.controller.rollout.snapshot import Gate, Gates, Hold, RolloutSnapshot
from keel.maintenance import obstacles
from keel.maintenance.obstacles import BudgetUse, Obstacle

HELD, NOT_BACK, BLOCKED = PROBLEMS = "NodeHeld", "NodeNotBack", "DrainBlocked"
UNANSWERED = "OfferUnanswered"
DEPENDENCY = "DependencyNotReady"
SUCCEEDED = "Succeeded"


class Action(Enum):
    INSPECT = auto()
    """Look at the node's pods, and change nothing."""
    CORDON = auto()
    CHECK_CORDON = auto()
    EVICT = auto()
    AWAIT_DAEMONS = auto()
    UNCORDON = auto()
    UNMARK = auto()


@dataclass(frozen=True)
class Step:
    """What to do to one node next. It is safe to repeat."""

    action: Action
    node_uid: str
    ticket: str
    in_visit: bool = True
    drains: bool = False
    """For INSPECT: whether to look for what would block a drain."""


@dataclass(frozen=True)
class Finding:
    """What came of a step, as the API server itself told it."""

    step: Step
    error: str = ""
    """If it is set, the step has failed and the rest says nothing."""
    refused: bool = False
    """Whether that error, or the drain's obstacle, will last."""
    cordoned: bool = False
    empty_and_tainted: bool = False
    awaited: str = ""
    """What is still waited for, in one line."""
    names: Sequence[str] = ()
    """The daemons that are Ready, or after EVICT the volumes in use."""


@dataclass(frozen=True)
class Config:
    """A NodeConfig with a disruption."""

    record: NodeRolloutSpec
    """As it is stored. It never lags."""
    seen: RolloutSnapshot


@dataclass(frozen=True)
class Observed:
    """The cluster, as caches show it. Any part may lag, but for `deleted` and `findings`."""

    settings: Maintenance | None
    nodes: Mapping[str, NodeInfo]
    configs: Sequence[Config] = ()
    answers: Mapping[str, Answer] = field(default_factory=dict)
    findings: Mapping[str, Finding] = field(default_factory=dict)
    deleted: frozenset[str] = frozenset()
    """The nodes in a visit that the API server itself no longer knows."""
    batching: Mapping[str, timedelta] = field(default_factory=dict)
    """How much longer each node with a recent request waits for more."""
    own_node: str = ""
    complete: bool = True
    """False while some config with a disruption has yet to be judged."""
    off: Obstacle = obstacles.OFF
    """Why there are no settings, if so."""


@dataclass(frozen=True)
class Decision:
    """Nothing in it may be acted on before `record` is stored."""

    record: ClusterMaintenanceSpec
    offers: Mapping[str, NodeAdmissionSpec]
    steps: Mapping[str, Step]
    waiting: Mapping[str, Obstacle]
    holds: Mapping[str, Hold]
    """By the config's key."""
    budgets: Sequence[BudgetUse]
    due: datetime | None
    """When to decide again, though nothing else has changed."""


def gates(record: ClusterMaintenanceSpec, config: str) -> Gates:
    """Return what the visits let a config's rollout do."""

    def gate(visit: Visit) -> Gate:
        drained = visit.stage == Stage.DRAINED
        grants = drained and (not visit.granted or visit.agent_stage == Stage.HELD)
        admits = grants or visit.stage in (Stage.OFFERED, Stage.DRAINING)
        listed, away = config in visit.configs, not visit.soaking_since
        return Gate(visit.node_uid, visit.ticket, visit.disruption, listed, admits, grants, away, visit.configs)

    return {name: gate(each) for name, each in record.visits.items()}


def stage_of(visit: Visit) -> tuple[str, datetime]:
    """Return the stage of whichever side is at work, and when it began."""
    is_agents = visit.stage == Stage.DRAINED and visit.agent_stage not in ("", Stage.ACCEPTED)
    return (visit.agent_stage, visit.heard_at or visit.since) if is_agents else (visit.stage, visit.since)
