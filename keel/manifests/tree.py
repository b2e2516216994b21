"""Parsed values that remember where they were written, and the limits on building them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from keel.api.validation import wording
from keel.errors import FieldPath
from keel.manifests import source
from keel.manifests.source import PlacedError, Source

MAX_DEPTH = 64
MAX_DOCUMENTS = 5_000
MAX_VALUES = 150_000
MAX_ALIASED_VALUES = 30_000
MAX_ALIASED_CHARACTERS = 4 * 2**20


@dataclass(slots=True)
class Node:
    """A JSON value. `children` holds each child with the offset of its key, or of itself in a list.

    A fault that parsing can go on from stays on its node, so that it spoils only one item of a List.
    """

    value: Any
    offset: int
    spelling: str | None = None
    children: dict[str | int, tuple[int, "Node"]] | None = None
    fault: PlacedError | None = None

    def find(self, field: FieldPath) -> tuple[int, "Node | None"]:
        """Return the field's offset and node. For a missing field, return its nearest parent's offset."""
        offset, node = self.offset, self
        for step in field:
            if not node.children or step not in node.children:
                return offset, None
            offset, node = node.children[step]
        return offset, node

    def spelling_of(self, field: FieldPath) -> str | None:
        node = self.find(field)[1]
        return node.spelling if node else None

    def faults(self, skip: "Node | None" = None) -> Iterator[PlacedError]:
        pending = [self]  # Aliases can nest deeper than Python can recurse.
        while pending:
            node = pending.pop()
            if node.fault:
                yield node.fault
            if node.children:
                pending += [child for _, child in reversed(node.children.values()) if child is not skip]

    def put(self, key: str | int, offset: int, child: "Node") -> None:
        if self.children is None:
            self.children = {}
        self.children[key] = (offset, child)
        if isinstance(key, int):
            self.value.append(child.value)
        else:
            self.value[key] = child.value


class SourceTooLargeError(PlacedError):
    """The whole source is refused."""

    def __init__(self, offset: int, limit: str) -> None:
        message = f"the input holds more than {limit}. Split it into several files."
        super().__init__(offset, reason="InputTooLarge", message=message)


class TooDeepError(PlacedError):
    def __init__(self, offset: int) -> None:
        message = f"this is nested more than {MAX_DEPTH} levels deep. Look for brackets that are not closed."
        super().__init__(offset, reason="NestedTooDeeply", message=message)


class Budget:
    """What one source has cost so far. An alias costs as much as a copy would."""

    def __init__(self) -> None:
        self.values = 0
        self.characters = 0

    def spend(self, offset: int, values: int, characters: int = 0) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES:
            raise SourceTooLargeError(offset, f"{MAX_VALUES:,} keys and values")
        if self.characters > source.MAX_BYTES:
            raise SourceTooLargeError(offset, f"{source.MAX_BYTES >> 20} MiB with its aliases expanded")


def check_depth(offset: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooDeepError(offset)


def duplicate_key(origin: Source, key: str, offset: int, first_offset: int) -> PlacedError:
    message = (
        f"the key {wording.quote(key)} is already set on line {origin.line_number(first_offset)}. Remove one of the two"
    )
    if key in ("apiVersion", "kind"):
        message += ", or put a line of --- between the documents"
    return PlacedError(offset, reason="DuplicateKey", message=f"{message}.")
