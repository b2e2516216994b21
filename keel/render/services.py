"""Entries of `spec.services` as unit names."""

from keel.api.validation import units
from keel.errors import InputError


def unit_of(service: str, index: int) -> str:
    """Return the unit that a rendered entry names. An error says which entry is at fault."""
    try:
        return units.normalize(service)
    except InputError as error:
        message = f"spec.services[{index}]: {error.message}"
        raise InputError(reason=error.reason, message=message, field=("spec", "services", index)) from error
