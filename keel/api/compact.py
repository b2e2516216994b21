"""Nodes' entries for a reader that holds a hundred thousand of them."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import ValidationError

from keel.api.status import NodeEntry, Tickets

_SHARED_VALUES = 8192


@dataclass(frozen=True, slots=True)
class CompactEntry:
    """A NodeEntry in a tenth of the memory."""

    last_run_time: datetime | None
    last_result: Literal["success", "error"] | None
    changed: bool
    observed_generation: int
    trigger_digest: str | None
    restart_pending: bool
    message: str
    phase: str | None
    reason: str
    revision: str
    node_uid: str
    run_requested_at: str | None
    rollout: Tickets | None
    source: int = field(compare=False)
    """A hash of what it was read from."""

    def to_json(self) -> dict[str, Any]:
        return NodeEntry.model_construct(**{name: getattr(self, name) for name in _FIELDS}).to_json()


Entry = NodeEntry | CompactEntry
_FIELDS = [each.name for each in dataclasses.fields(CompactEntry) if each.compare]


def read(raw: Mapping[str, Any], earlier: CompactEntry | None = None) -> CompactEntry | None:
    """Return `earlier` if it was read from the same. One that cannot be read counts as none."""
    source = hash(repr(raw))
    if earlier and earlier.source == source:
        return earlier
    try:
        entry = NodeEntry.model_validate(raw)
    except (OverflowError, ValidationError):
        return None
    return CompactEntry(**{name: shared(getattr(entry, name)) for name in _FIELDS}, source=source)


@functools.lru_cache(_SHARED_VALUES, typed=True)
def shared(value: Any) -> Any:
    """Return an equal value that is already in memory, if one has been seen lately."""
    return value
