"""What a rollout's decision is made on, and what it yields."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from keel.api import progress
from keel.api.compact import Entry
from keel.api.progress import NodeInfo, State
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.policies import Rollout
from keel.api.v1.status import Tickets

TOO_LARGE = "RevisionTooLarge"
"""The one hold that leaves a config Ready."""
_NO_TICKETS = Tickets()
# The NodeRollout is one object, and has to fit into etcd.
_MOST_SLOTS = 1000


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
            if tickets.revision == self.revision and tickets.requested not in ("", tickets.used, tickets.returned):
                found[name] = tickets.requested
        return found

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


def some(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    return f"{first} and {len(others)} more" if others else first
