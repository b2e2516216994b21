"""Undoes a trim that fell between an agent's copy of its entries to status.nodes and the deletion of its report."""

from dataclasses import dataclass

from keel.api.compact import CompactEntry
from keel.controller.roster import Roster
from keel.controller.sample import Edits
from keel.controller.stored import Stored

_KEPT_SECONDS = 120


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

    def to_restore(self, stored: Stored, roster: Roster, now: float) -> Edits:
        """Return the entries that were lately removed in favour of a report that is now gone."""
        restored = {}
        for name, removed in list(self._removed.items()):
            node = roster.nodes.get(name)
            if name in roster.reporting and now < removed.until:
                removed.entry = roster.entries.get(name, removed.entry)
            elif name in roster.reporting or name in stored.listed or not node or node.uid != removed.entry.node_uid:
                del self._removed[name]
            else:
                restored[name] = removed.entry.to_json()
        return restored
