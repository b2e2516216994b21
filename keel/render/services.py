"""Entries of `spec.services` as unit names."""

from keel.api.validation import units
from keel.errors import InputError


def unit_of(service: str, index: int) -> str:
    """Return the unit that a rendered entry names. An error says which entry is at fault."""
    field = ("spec", "services", index)
    try:
        return units.normalize(service)
    except InputError as error:
        raise InputError(
            reason=error.reason, message=f"spec.services[{index}]: {error.message}", field=field
        ) from error
