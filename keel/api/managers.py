"""Who wrote a spec, by metadata.managedFields."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from keel.api.v1 import history


@dataclass(frozen=True)
class FieldManager:
    name: str
    time: datetime
    applies: bool
    """Whether it uses server-side apply."""
    fields: Mapping[str, Any]


def of_spec(metadata: Mapping[str, Any]) -> tuple[FieldManager, ...]:
    return tuple(
        FieldManager(each.get("manager", ""), datetime.fromisoformat(each["time"]), each["operation"] == "Apply", owned)
        for each in metadata.get("managedFields") or ()
        if each.get("time") and (owned := each.get("fieldsV1", {}).get("f:spec"))
    )


def author(
    managers: Iterable[FieldManager], before: Mapping[str, Any], after: Mapping[str, Any], since: datetime | None
) -> FieldManager | None:
    """Return the latest to own a changed field. Nobody owns a removed one, so then any that wrote after `since`."""
    latest_first = sorted(managers, key=lambda each: each.time, reverse=True)
    owners = (each for each in latest_first if _owns_a_change(each.fields, before, after))
    return next(owners, None) or next((each for each in latest_first if since and each.time > since), None)


def _owns_a_change(fields: Mapping[str, Any], before: Any, after: Any) -> bool:
    if not (isinstance(after, dict) and fields):
        return not history.same(before, after)
    earlier = before if isinstance(before, dict) else {}
    return any(
        _owns_a_change(fields[f"f:{key}"], earlier.get(key), after[key]) for key in after if f"f:{key}" in fields
    )
