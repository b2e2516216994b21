"""The values of spec.vars. They are read as the API server stores them, so a manifest means the same without one."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from keel.api.validation.model import RefusalError
from keel.errors import InputError

VALUES = "keel_values"
CONTEXT = "keel_context"
INT64 = range(-(2**63), 2**63)
_DEEPEST = 50  # The API server takes more than Python can serialize.
_WRITTEN_WITH_EXPONENT = 1e21


def use_context(given: Mapping[str, Any]) -> bool:
    return bool(re.search(rf"{CONTEXT}\b", repr(given)))


def as_stored(value: Any, depth: int = 0) -> Any:
    """Return the value with each mapping's keys sorted, and each number as Go's JSON gives it back."""
    if depth > _DEEPEST:
        raise _refusal(f"a value is nested more than {_DEEPEST} deep. Flatten it.")
    if isinstance(value, dict):
        return {key: as_stored(value[key], depth + 1) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return [as_stored(item, depth + 1) for item in value]
    if isinstance(value, float) or (isinstance(value, int) and value not in INT64):
        number = float(Decimal(value))
        if not math.isfinite(number):
            raise _refusal("a number is too large for JSON. Quote it.")
        return int(Decimal(repr(number))) if number.is_integer() and abs(number) < _WRITTEN_WITH_EXPONENT else number
    return value


def _refusal(message: str) -> RefusalError:
    return RefusalError(InputError(reason="InvalidVariable", message=message))
