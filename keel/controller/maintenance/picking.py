"""Which of the nodes that ask go now, and what the others wait for. Pure, and time is an argument."""

from dataclasses import dataclass, field
from datetime import datetime

from keel.api.progress import NodeInfo
from keel.api.v1 import maintenance
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec, Visit
from keel.api.v1.nodeadmission import Stage
from keel.controller.maintenance import model, requests
from keel.controller.maintenance.model import Action, Observed, Step
from keel.controller.maintenance.requests import Request, Requests
from keel.controller.rollout import snapshot
from keel.controller.rollout.decide import Verdict
from keel.maintenance.obstacles import Fleet, Obstacle

# The ClusterMaintenance is one object, and has to fit into etcd.
MOST_VISITS = 500
BATCHING = Obstacle("Batching", "More requests may be on their way.")
ROLLOUT = Obstacle("AwaitingRollout", "A rollout that it asks for admits other nodes first.")
_TOO_MANY = Obstacle("BudgetFull", f"No more than {MOST_VISITS} nodes are in maintenance at once.")


@dataclass
class Picks:
    visits: dict[str, Visit] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    waiting: dict[str, Obstacle] = field(default_factory=dict)
    affected: dict[str, list[str]] = field(default_factory=dict)
    """For each node that waits, the configs that wait with it."""


def pick(record: ClusterMaintenanceSpec, observed: Observed, asked: Requests, fleet: Fleet, now: datetime) -> Picks:
    """Open a visit for each node that may go, and count it in `fleet` and in its rollouts."""
    picker = _Picker(record, observed, fleet, now)
    names = (name for name in asked.by_node if name not in record.visits and name in observed.nodes)
    fresh = {name: found for name in names if not observed.nodes[name].paused and (found := asked.fresh(name))}
    urgency = {name: _urgency(name, found) for name, found in fresh.items()}

    def rank(name: str) -> tuple[object, ...]:
        is_own, was_passed_over = name == observed.own_node, name in record.backoffs
        return -urgency[name], not observed.nodes[name].maintenance_now, was_passed_over, is_own, name

    for name in sorted(fresh, key=rank):
        picker.consider(observed.nodes[name], fresh[name])
    return picker.picks


def _urgency(name: str, found: list[Request]) -> int:
    return max(each.rollout.urgency(name) if each.rollout else 0 for each in found)


class _Picker:
    def __init__(self, record: ClusterMaintenanceSpec, observed: Observed, fleet: Fleet, now: datetime) -> None:
        self._record, self._observed, self._fleet, self._now = record, observed, fleet, now
        self._someone_batches = False
        self.picks = Picks()

    def consider(self, node: NodeInfo, found: list[Request]) -> None:
        name = node.name
        verdicts = {each.config: each.verdict(name) for each in found}
        allowed = [each for each in found if verdicts[each.config] is not Verdict.REFUSE]
        if not (possible := requests.able_to_run(allowed)):
            if allowed:
                self._wait(name, allowed, _without_dependencies(name, allowed))
            return
        going = requests.able_to_run([each for each in possible if verdicts[each.config] is Verdict.ADMIT])
        # Its taint is about to go. A second visit as a new node would try a revision outside windows and budgets.
        is_new = not all(each.is_update for each in possible) and self._is_new(node, found[0].ticket)
        # Two rollouts with different canaries would otherwise wait for each other.
        may_go = bool(going) and bool(is_new or len(going) == len(possible) or _is_urgent(name, going))
        wanted = going if may_go else possible
        level = requests.highest(each.disruption for each in wanted)
        obstacle = self._obstacle(node, level, is_new=is_new, may_go=may_go)
        if obstacle:
            self._someone_batches |= obstacle is BATCHING
            self._wait(name, possible, obstacle)
        else:
            self._open(node, going, level, is_new=bool(is_new))

    def _wait(self, name: str, found: list[Request], obstacle: Obstacle) -> None:
        self.picks.waiting[name], self.picks.affected[name] = obstacle, [each.config for each in found]

    def _obstacle(self, node: NodeInfo, level: str, *, is_new: bool | None, may_go: bool) -> Obstacle | None:
        observed = self._observed
        if observed.settings is None:
            return observed.off
        if is_new is None:
            return BATCHING
        if not is_new and (found := self._fleet.obstacle(node, level)):
            return found
        if len(self._record.visits) + len(self.picks.visits) >= MOST_VISITS:
            return _TOO_MANY
        if not may_go:
            return ROLLOUT
        is_early = node.name in observed.batching or (node.name == observed.own_node and self._someone_batches)
        return BATCHING if not observed.complete or (is_early and not (is_new or node.maintenance_now)) else None

    def _is_new(self, node: NodeInfo, ticket: str) -> bool | None:
        """Return whether it is tainted and has no pod to evict, or None until its pods have been looked at."""
        backoff = self._record.backoffs.get(node.name)
        if not node.unconfigured or node.leaving or self._observed.settings is None:
            return False
        if backoff and backoff.until > self._now and not node.maintenance_now:
            return False
        if self._fleet.needs_its_peers(node):
            return False
        step = self.picks.steps[node.name] = Step(Action.INSPECT, node.uid, ticket, in_visit=False)
        found = self._observed.findings.get(node.name)
        return found.empty_and_tainted if found and found.step == step else None

    def _open(self, node: NodeInfo, going: list[Request], level: str, *, is_new: bool) -> None:
        name, settings = node.name, self._observed.settings or maintenance.Maintenance()
        opening = None if is_new or node.maintenance_now else self._fleet.calendar.opening(node.labels)
        self.picks.visits[name] = Visit(
            node_uid=node.uid,
            ticket=going[0].ticket,
            stage=Stage.OFFERED.value,
            since=self._now,
            disruption=level,
            configs=sorted(each.config for each in going),
            not_after=opening.not_after if opening else None,
            reboot_timeout=settings.reboot_timeout,
            new_node=is_new,
            waived=bool(node.maintenance_now),
            request=node.maintenance_now,
        )
        self.picks.steps.pop(name, None)
        self._fleet.take(name, is_new=is_new)
        for each in going:
            if each.rollout:
                each.rollout.take(name)


def _without_dependencies(name: str, found: list[Request]) -> Obstacle:
    missing = {key for each in found for key in each.after} - {each.config for each in found}
    message = f"{name} goes only together with {snapshot.some(missing)}, which cannot go now. Look at its status."
    return Obstacle(model.DEPENDENCY, message)


def _is_urgent(name: str, going: list[Request]) -> bool:
    """Return whether the node is a canary, or has been hurt, in a rollout that admits it."""
    return any(each.rollout and each.rollout.urgency(name) for each in going)
