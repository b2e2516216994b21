"""Undoes a trim that fell between an agent's copy of its entries to status.nodes and the deletion of its report."""

from dataclasses import dataclass

from keel.api.compact import CompactEntry
from keel.controller.cache.entries import NodeEntries
from keel.controller.cache.nodeconfig import Stored
from keel.controller.status.sample import Edits
from keel.kube.resources import Object

_KEPT_SECONDS = 120
# With the removals, this stays within the operations that a JSON Patch may have.
_MOST_AT_ONCE = 1000


@dataclass
class _Removed:
    entry: CompactEntry
    until: float


class Trimmed:
    """Time is an argument."""

    def __init__(self) -> None:
        self._removed: dict[str, _Removed] = {}

    def note(self, stored: Stored, edits: Edits, now: float) -> None:
        for name, each in edits.items():
            if each is None and (entry := stored.entries.get(name)):
                self._removed[name] = _Removed(entry, now + _KEPT_SECONDS)

    def to_restore(self, stored: Stored, roster: NodeEntries, now: float) -> Edits:
        """Return the entries that were lately removed in favour of a report that is now gone."""
        restored: dict[str, Object] = {}
        for name, removed in list(self._removed.items()):
            node = roster.nodes.get(name)
            if now > removed.until or node is None or node.uid != removed.entry.node_uid:
                del self._removed[name]
            elif name in roster.reporting:
                removed.entry = roster.entries.get(name, removed.entry)
            elif name not in stored.listed and len(restored) < _MOST_AT_ONCE:
                restored[name] = removed.entry.to_json()
        return restored
