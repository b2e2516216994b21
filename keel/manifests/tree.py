"""Parsed values that remember where they were written, and the limits on building them."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from keel.api.validation import wording
from keel.errors import FieldPath
from keel.manifests import hints, source
from keel.manifests.source import PositionedError
from keel.parsing.yaml_reader import Budget

MAX_DEPTH = 64
MAX_DOCUMENTS = 5_000
MAX_VALUES = 150_000

_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(slots=True)
class Node:
    """A JSON value. `children` holds each child with the offset of its key, or of itself in a list.

    A fault that parsing can go on from stays on its node, so that it spoils only one item of a List.
    """

    value: Any
    offset: int
    spelling: str | None = None
    children: dict[str | int, tuple[int, "Node"]] = field(default_factory=dict)
    fault: PositionedError | None = None
    json_path: FieldPath = ()  # In JSON, only a whole document has an offset. This leads on from there.

    def find(self, field: FieldPath) -> tuple[int, "Node | None"]:
        """Return the field's offset and node. For a missing field, return its nearest parent's offset."""
        offset, node = self.offset, self
        for step in field:
            if step not in node.children:
                return offset, None
            offset, node = node.children[step]
        return offset, node

    def spelling_of(self, field: FieldPath) -> str | None:
        node = self.find(field)[1]
        return node.spelling if node else None

    def faults(self, skip: "Node | None" = None) -> Iterator[PositionedError]:
        pending = [self]  # Aliases can nest deeper than Python can recurse.
        while pending:
            node = pending.pop()
            if node.fault:
                yield node.fault
            pending += [child for _, child in reversed(node.children.values()) if child is not skip]

    def path_to(self, fault: PositionedError) -> FieldPath:
        """Return the field that has one of `faults`."""
        pending: list[tuple[FieldPath, Node]] = [((), self)]
        while pending:
            path, node = pending.pop()
            if node.fault is fault:
                return path
            pending += [((*path, key), child) for key, (_, child) in node.children.items()]
        return ()

    def put(self, key: str | int, offset: int, child: "Node") -> None:
        self.children[key] = (offset, child)
        if isinstance(key, int):
            self.value.append(child.value)
        else:
            self.value[key] = child.value


def new_budget() -> Budget:
    """Return the limits on one source."""
    return Budget(
        MAX_DEPTH,
        MAX_VALUES,
        source.MAX_BYTES,
        max_aliased_values=30_000,
        max_aliased_characters=4 * 2**20,
        if_too_large="Split it into several files.",
    )


def from_json(raw: object, offset: int, budget: Budget, path: FieldPath = ()) -> Node:
    """Return the tree of decoded JSON, in which an object is a tuple of pairs and a number is its spelling in bytes."""
    budget.spend(1 + len(raw) if isinstance(raw, tuple) else 1)
    node, fault = Node(raw, offset, json_path=path), None
    if isinstance(raw, tuple | list):
        if len(path) >= MAX_DEPTH:
            raise budget.too_deep()
        node.value = {} if isinstance(raw, tuple) else []
        for key, child in raw if isinstance(raw, tuple) else enumerate(raw):
            if key in node.children:
                fault = fault or duplicate_key(str(key), offset)
            else:
                fault = fault or _undecoded(str(key), offset)
                node.put(key, offset, from_json(child, offset, budget, (*path, key)))
    elif isinstance(raw, bytes):
        node.value, node.spelling = json.loads(raw), raw.decode()
        if abs(node.value) == math.inf:
            fault = PositionedError(offset, reason="InvalidJSON", message="the number is too large. Quote it.")
    elif isinstance(raw, str):
        fault = _undecoded(raw, offset)
    if fault:
        node.fault = PositionedError(offset, reason=fault.reason, message=f"{wording.dotted(path)}: {fault.message}")
    return node


def duplicate_key(key: str, offset: int, where_first: str = "") -> PositionedError:
    message = f"the key {wording.quote(key)} is already set{where_first}. Remove one of the two"
    if key in ("apiVersion", "kind"):
        message += ", or put a line of --- between the documents"
    return PositionedError(offset, reason="DuplicateKey", message=f"{message}.")


def _undecoded(text: str, offset: int) -> PositionedError | None:
    found = _SURROGATE.search(text)
    return hints.bad_character(found[0], offset) if found else None
