"""What the nodes ask for, and what the rollouts would say to it. Pure, and time is an argument."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from keel.api.v1 import maintenance
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec, Visit
from keel.api.v1.nodeadmission import Grant
from keel.controller.maintenance import model
from keel.controller.maintenance.model import Config, Observed
from keel.controller.rollout.decide import Decider, Verdict
from keel.controller.rollout.snapshot import RolloutSnapshot


class Request(NamedTuple):
    """One config's request on one node. Each decision makes them all, and a frozen dataclass is slow to make."""

    config: str
    ticket: str
    disruption: str
    rollout: Decider | None
    """None for a new node that needs no slot."""
    suspended: bool
    after: tuple[str, ...]
    """The configs without which it cannot run."""
    is_update: bool
    """Whether the node has the completed revision already, and asks for a slot."""

    def verdict(self, name: str) -> Verdict:
        if self.rollout:
            return self.rollout.verdict(name)
        return Verdict.REFUSE if self.suspended else Verdict.ADMIT


@dataclass(frozen=True)
class Batch:
    """Where an open visit stands with the rollouts."""

    requests: list[Request]
    """Those that have a slot, are about to get one, or need none."""
    grants: dict[str, Grant]
    """The stored grants that the node has yet to answer, by the config's UID."""
    settled: bool
    """Whether the stored rollouts have granted all that they will."""
    repairs: bool
    """Whether the node is NotReady, and asks anew for a change that may bring it back. That needs the next visit."""


class Requests:
    """Building it takes one look at each request."""

    def __init__(self, record: ClusterMaintenanceSpec, observed: Observed, now: datetime) -> None:
        self._answers, self._nodes = observed.answers, observed.nodes
        self._rollouts: list[tuple[Config, Decider]] = []
        self.by_node: dict[str, list[Request]] = {}
        for each in observed.configs:
            key, seen = each.record.config, each.seen
            if not (seen.visits_wanted or each.record.slots):
                continue
            rollout = Decider(each.record, seen, now, model.gates(record, key))
            self._rollouts.append((each, rollout))
            for name, wanted in seen.visits_wanted.items():
                needed = rollout if name in seen.requests else None
                is_update = needed is not None and seen.has_completed(name)
                request = Request(
                    key, wanted.requested, wanted.disruption, needed, seen.suspended, wanted.after or (), is_update
                )
                self.by_node.setdefault(name, []).append(request)

    def fresh(self, name: str) -> list[Request]:
        """Return the node's requests under its present ticket. One that it has answered before is never offered."""
        answer = self._answers.get(name)
        found = [each for each in self.by_node[name] if not answer or each.ticket != answer.ticket]
        if all(each.ticket == found[0].ticket for each in found):
            return found
        # The entries of its configs arrive one by one.
        [(ticket, _)] = Counter(each.ticket for each in found).most_common(1)
        return [each for each in found if each.ticket == ticket]

    def batch(self, name: str, visit: Visit) -> Batch:
        def is_in(request: Request) -> bool:
            if request.rollout:
                return name in request.rollout.slots and not request.rollout.slots[name].answered
            return not request.suspended and (maintenance.drains(visit.disruption) or request.disruption == "InPlace")

        grants, settled = {}, True
        for config, rollout in self._rollouts:
            stored, coming = config.record.slots.get(name), rollout.slots.get(name)
            if stored and stored.node_uid == visit.node_uid and not (stored.answered or stored.withheld):
                grants[config.record.config_uid] = Grant(config=config.record.config, ticket=stored.ticket)
            elif (stored and stored.withheld) or (coming and not coming.answered):
                settled = False
        requests = [each for each in self.by_node.get(name, ()) if each.ticket == visit.ticket and is_in(each)]
        able = able_to_run(requests, visit.configs if visit.granted else ())
        return Batch(able, grants, settled, self._repairs(name, visit))

    def _repairs(self, name: str, visit: Visit) -> bool:
        node = self._nodes.get(name)
        later = (each for each in self.by_node.get(name, ()) if each.ticket != visit.ticket)
        return bool(node and node.is_down) and any(each.verdict(name) is Verdict.ADMIT for each in later)


def able_to_run(requests: list[Request], besides: Collection[str] = ()) -> list[Request]:
    """Leave out each that depends, directly or not, on a config that is not among them."""
    while True:
        present = {*besides, *(each.config for each in requests)}
        kept = [each for each in requests if present.issuperset(each.after)]
        if len(kept) == len(requests):
            return kept
        requests = kept


def highest(levels: Iterable[str]) -> str:
    return max(levels, key=(*maintenance.LEVELS,).index)


@dataclass(frozen=True)
class _Ends:
    """When the wait ends for each request in one snapshot of a config."""

    seen: RolloutSnapshot
    by_request: dict[tuple[str, str, str], timedelta]
    last: timedelta


class Batching:
    """Remembers when each node's newest request was first seen. A new leader starts anew."""

    def __init__(self, delay: timedelta) -> None:
        self._delay = delay
        self._known: dict[str, _Ends] = {}

    def remaining(self, configs: Sequence[Config], uptime: timedelta) -> dict[str, timedelta]:
        """Return how much longer each node waits for more requests."""
        self._known = {each.record.config_uid: self._ends(each, uptime) for each in configs}
        left: dict[str, timedelta] = {}
        for ends in (each for each in self._known.values() if each.last > uptime):
            for (name, _, _), end in ends.by_request.items():
                if end > uptime:
                    left[name] = max(end - uptime, left.get(name, timedelta(0)))
        return left

    def _ends(self, config: Config, uptime: timedelta) -> _Ends:
        known, seen, new_end = self._known.get(config.record.config_uid), config.seen, uptime + self._delay
        if known and known.seen is seen:
            return known
        earlier = known.by_request if known else {}
        requests = ((name, each.requested, seen.requests.get(name, "")) for name, each in seen.visits_wanted.items())
        ends = {each: earlier.get(each, new_end) for each in requests}
        return _Ends(seen, ends, max(ends.values(), default=uptime))
