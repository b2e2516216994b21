"""What a rollout's decision is made on, and what it yields."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from keel.api import progress
from keel.api.compact import Entry
from keel.api.progress import NodeInfo, State
from keel.api.v1 import maintenance
from keel.api.v1.maintenance import Disruption
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.policies import Rollout
from keel.api.v1.status import MaintenanceRequest, Tickets

TOO_LARGE = "RevisionTooLarge"
"""The one hold that leaves a config Ready."""
_NO_TICKETS = Tickets()
# The NodeRollout is one object, and has to fit into etcd.
_MOST_SLOTS = 1000
# A ticket is stored there, or in the ClusterMaintenance. One node's must not keep those from being written.
_LONGEST_TICKET = 128


@dataclass(frozen=True)
class Gate:
    """What a node's visit lets the rollout of a config with a disruption do there."""

    node_uid: str
    ticket: str
    disruption: str
    listed: bool
    """Whether the visit is for this config."""
    admits: bool
    grants: bool
    out_of_service: bool
    batch: Collection[str] = ()
    """The configs that the visit is for."""

    def covers(self, request: MaintenanceRequest) -> bool:
        is_prepared = maintenance.drains(self.disruption) or not maintenance.drains(request.disruption)
        can_run = all(each in self.batch for each in request.after or ())
        return self.admits and request.requested == self.ticket and is_prepared and can_run


Gates = Mapping[str, Gate]
"""By node name."""


@dataclass(frozen=True)
class RolloutSnapshot:
    """One config and its nodes, as caches show them. Any part may lag."""

    rollout: Rollout
    revision: str
    generation: int
    nodes: Mapping[str, NodeInfo]
    """Those that the config concerns, by name."""
    entries: Mapping[str, Entry]
    deleted: Collection[str] = ()
    """The holders of slots whose Node the API server itself no longer knows."""
    unselected: Collection[str] = ()
    """The holders of slots whose Node is there, but no longer concerned."""
    revision_time: datetime | None = None
    run_requested_at: str = ""
    suspended: bool = False
    needs_canary: bool = True
    """False for a revert and for a completed revision, which do not wait for a canary that does not exist."""
    disruption: Disruption | None = None
    """If it is set, a node is admitted only in a visit."""
    completed: str | None = None
    """The last revision whose rollout ended."""

    def entry(self, name: str, node_uid: str) -> Entry | None:
        found = self.entries.get(name)
        return found if found and found.node_uid == node_uid else None

    def node(self, name: str, node_uid: str) -> NodeInfo | None:
        found = self.nodes.get(name)
        return found if found and found.uid == node_uid else None

    @functools.cached_property
    def states(self) -> dict[str, State]:
        """Return the state of each node that is not skipped."""
        return {
            name: progress.classify(
                node, entry, revision=self.revision, generation=self.generation, revision_time=self.revision_time
            )
            for name, node in self.nodes.items()
            if not progress.is_skipped(node, entry := self.entries.get(name), self.revision)
        }

    @functools.cached_property
    def requests(self) -> dict[str, str]:
        """Return the ticket of each node that asks for this revision."""
        found = {}
        for name, node in self.nodes.items():
            entry = self.entry(name, node.uid)
            tickets = (entry and entry.rollout) or _NO_TICKETS
            is_open = _is_ticket(tickets.requested) and tickets.requested not in (tickets.used, tickets.returned)
            if is_open and tickets.revision == self.revision:
                found[name] = tickets.requested
        return found

    @functools.cached_property
    def visits_wanted(self) -> dict[str, MaintenanceRequest]:
        """Return each node's request for maintenance, at no higher level than the config's own."""
        if (most := self.disruption) is None:
            return {}
        found = {}
        for name, entry in self.entries.items():
            wanted, node = entry.maintenance, self.node(name, entry.node_uid)
            if wanted and _is_ticket(wanted.requested) and node and (name in self.requests or self.needs_no_slot(name)):
                is_lower = wanted.disruption in maintenance.LEVELS[: maintenance.LEVELS.index(most) + 1]
                found[name] = wanted if is_lower else wanted.model_copy(update={"disruption": most})
        return found

    def needs_no_slot(self, name: str) -> bool:
        """Return whether a node that asks for maintenance is new, and runs the completed revision."""
        return self.nodes[name].unconfigured and not (self.entries[name].rollout or _NO_TICKETS).requested

    def has_completed(self, name: str) -> bool:
        """Return whether the node has applied the completed revision, which is enough for its taint to go."""
        return self.entries[name].revision == self.completed and progress.has_applied(self.entries[name])

    @functools.cached_property
    def all_applied(self) -> bool:
        return set(self.states.values()) - {State.UNREACHABLE} == {State.APPLIED}

    @functools.cached_property
    def retries(self) -> set[str]:
        return {name for name in self.requests if progress.awaits_retry(self.entries[name])}

    @functools.cached_property
    def canaries(self) -> set[str]:
        selector = self.rollout.canary
        return {name for name, node in self.nodes.items() if selector and selector.matches(node.labels)}

    @property
    def budget(self) -> int:
        return min(self.rollout.budget(len(self.states)), _MOST_SLOTS)


@dataclass(frozen=True)
class Hold:
    """Why a config is not done, beyond what its entries show."""

    reason: str
    message: str
    stalled: bool = False


@dataclass(frozen=True)
class Decision:
    record: NodeRolloutSpec
    hold: Hold | None = None
    complete: bool = False
    soak_ends: datetime | None = None
    """When to decide again, though nothing else has changed."""


def _is_ticket(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_TICKET


def some(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    return f"{first} and {len(others)} more" if others else first
