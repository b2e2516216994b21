"""The values of spec.vars. They are read as the API server stores them, so a manifest means the same without one."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

VALUES = "keel_values"
CONTEXT = "keel_context"
INT64 = range(-(2**63), 2**63)
_WRITTEN_WITH_EXPONENT = 1e21


def use_context(given: Mapping[str, Any]) -> bool:
    return bool(re.search(rf"{CONTEXT}\b", repr(given)))


def as_stored(value: Any) -> Any:
    """Return the value with each mapping's keys sorted, and each number as Go's JSON gives it back."""
    if isinstance(value, dict):
        return {key: as_stored(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return [as_stored(item) for item in value]
    if isinstance(value, float) or (isinstance(value, int) and value not in INT64):
        number = float(Decimal(value))
        if not math.isfinite(number):
            raise ValueError("a number is too large for JSON. Quote it")
        return int(Decimal(repr(number))) if number.is_integer() and abs(number) < _WRITTEN_WITH_EXPONENT else number
    return value
