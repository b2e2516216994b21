"""How --status-mode changes what the controller writes to one NodeConfig, and when. Time is an argument."""

from collections.abc import Mapping
from datetime import timedelta

from keel.api.compact import CompactEntry
from keel.api.v1.nodereport import StatusMode
from keel.api.v1.status import NodeConfigStatus
from keel.controller.cache.entries import NodeEntries
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.status import sample
from keel.controller.status.pacing import Pace
from keel.controller.status.sample import Edits
from keel.kube.resources import Object

_RESTORABLE_SECONDS = 120
# With the removals, this stays within the operations that a JSON Patch may have.
_MOST_RESTORED = 1000


class Mode:
    """Nodes mode, and the interface of both. It leaves status.nodes to the agents, and adds no delay."""

    name: str | None = None
    """The value of status.statusMode."""
    needs_reports = False

    def __init__(self, interval: timedelta) -> None:
        self.pace = Pace(interval.total_seconds())

    def edits(self, fleet: NodeEntries, found: NodeConfigStatus) -> Edits:
        """Return the changes that status.nodes needs."""
        return {}

    def due(self, fleet: NodeEntries, found: NodeConfigStatus, edits: Edits, now: float) -> float:
        """Return the earliest time for a write that is not urgent."""
        return now

    def note_removals(self, stored: CachedConfig, edits: Edits, now: float) -> None:
        """Remember the entries that are about to be removed."""

    def to_restore(self, fleet: NodeEntries, now: float) -> Edits:
        """Return the entries that were removed in favour of a report that is now gone."""
        return {}


class ReportsMode(Mode):
    """Keeps only a sample in status.nodes, and paces the writes.

    A removal can fall between an agent's copy of its entries to status.nodes and the deletion of its report, so
    removed entries are kept for a while.
    """

    name = "reports"
    needs_reports = True

    def __init__(self, interval: timedelta) -> None:
        super().__init__(interval)
        self._removed: dict[str, tuple[CompactEntry, float]] = {}

    def edits(self, fleet: NodeEntries, found: NodeConfigStatus) -> Edits:
        return sample.edits(fleet, found)

    def due(self, fleet: NodeEntries, found: NodeConfigStatus, edits: Edits, now: float) -> float:
        if sample.is_worth_a_write(edits, fleet.config):
            return now
        return self.pace.due(found, fleet.config.overview(), (found.to_json(), edits, fleet.suspects), now)

    def note_removals(self, stored: CachedConfig, edits: Edits, now: float) -> None:
        for name, each in edits.items():
            if each is None and (entry := stored.entries.get(name)):
                self._removed[name] = entry, now + _RESTORABLE_SECONDS

    def to_restore(self, fleet: NodeEntries, now: float) -> Edits:
        restored: dict[str, Object] = {}
        for name, (entry, until) in list(self._removed.items()):
            node = fleet.nodes.get(name)
            if now > until or node is None or node.uid != entry.node_uid:
                del self._removed[name]
            elif name in fleet.reporting:
                self._removed[name] = fleet.entries.get(name, entry), until
            elif name not in fleet.config.listed and len(restored) < _MOST_RESTORED:
                restored[name] = entry.to_json()
        return restored


BY_NAME: Mapping[StatusMode, type[Mode]] = {"nodes": Mode, "reports": ReportsMode}
