"""Entries of `spec.services` as unit names."""

from collections.abc import Iterator, Sequence

from keel.api.validation import units
from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.render import templates
from keel.render.values import Values


def problems(written: Sequence[str]) -> Iterator[InputError]:
    for index, text in enumerate(written):
        try:
            templates.check(text, ("spec", "services", index))
            if (literal := templates.literal(text)) is not None:
                unit_of(literal, index)
        except InputError as error:
            yield error


def render(written: Sequence[str], facts: Facts, known: Values) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the entries as rendered, and their units: with suffixes, and without repeats."""
    rendered = tuple(
        templates.render(text, ("spec", "services", index), facts, known.public, known.shared)
        for index, text in enumerate(written)
    )
    return rendered, tuple(dict.fromkeys(unit_of(service, index) for index, service in enumerate(rendered)))


def unit_of(service: str, index: int) -> str:
    """Return the unit that a rendered entry names. An error says which entry is at fault."""
    try:
        return units.normalize(service)
    except InputError as error:
        message = f"spec.services[{index}]: {error.message}"
        raise InputError(reason=error.reason, message=message, field=("spec", "services", index)) from error
