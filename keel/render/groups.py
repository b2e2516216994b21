"""Entries of `spec.groups` as the names of Ansible groups."""

import re
from collections.abc import Iterator, Sequence

from keel.api.validation import wording
from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.render import templates
from keel.render.values import Values

_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)


def problems(entries: Sequence[str]) -> Iterator[InputError]:
    for index, text in enumerate(entries):
        try:
            templates.check(text, ("spec", "groups", index))
            if (literal := templates.literal(text)) is not None:
                _name_of(literal, index)
        except InputError as error:
            yield error


def render(entries: Sequence[str], facts: Facts, known: Values) -> tuple[str, ...]:
    """Return the groups, sorted. An entry that renders to nothing names none, so a template can choose."""
    names = (
        _name_of(templates.render(text, ("spec", "groups", index), facts, known.public, known.shared), index)
        for index, text in enumerate(entries)
    )
    return tuple(sorted(set(names) - {"", "all"}))


def _name_of(text: str, index: int) -> str:
    if (name := text.strip()) == "ungrouped":
        advice = "Ansible puts a node there when it is in no other group. Remove it."
    elif name and not _NAME.fullmatch(name):
        advice = "Name one group, with up to 200 letters, digits, _, . and -, and no . or - first."
    else:
        return name
    message = f"spec.groups[{index}] cannot be {wording.quote(name)}. {advice}"
    raise InputError(reason="InvalidGroup", message=message, field=("spec", "groups", index))
