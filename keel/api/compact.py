"""Nodes' entries for a reader that holds a hundred thousand of them."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from keel.api.v1.status import MaintenanceRequest, NodeEntry, Tickets, Time

_SHARED_VALUES = 8192
_SHARED_ENTRIES = 1024
_TIME: TypeAdapter[datetime | None] = TypeAdapter(Time | None)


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
    step: str | None
    revision: str
    node_uid: str
    run_requested_at: str | None
    role_digest: str | None
    pending_role_digest: str | None
    rollout: Tickets | None
    reboot_pending: bool | None
    maintenance: MaintenanceRequest | None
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
    # Apart from these, most nodes say the same.
    common = json.dumps({name: each for name, each in raw.items() if name not in ("nodeUID", "lastRunTime")})
    try:
        time = _TIME.validate_python(raw.get("lastRunTime") or None)
        own = {"node_uid": shared(raw.get("nodeUID") or ""), "last_run_time": shared(time)}
        return CompactEntry(**_parse(common) | own, source=source)
    except (OverflowError, ValidationError):
        return None


@functools.lru_cache(_SHARED_ENTRIES)
def _parse(text: str) -> dict[str, Any]:
    entry = NodeEntry.model_validate(json.loads(text))
    return {name: shared(getattr(entry, name)) for name in _FIELDS}


@functools.lru_cache(_SHARED_VALUES, typed=True)
def shared(value: Any) -> Any:
    """Return an equal value that is already in memory, if one has been seen lately."""
    return value
