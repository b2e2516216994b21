"""One YAML document as a tree of values, with kubectl's types and merges."""

import math
import re
from typing import Any

import yaml

from keel.manifests import hints, tree
from keel.manifests.source import PositionedError, SourceText
from keel.manifests.tree import Node
from keel.parsing import scalars, yaml_reader
from keel.parsing.yaml_reader import Budget, YAMLError

# libyaml scans about this many open brackets before it reports the first, and slowly.
_LOOKAHEAD_VALUES = 1024
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_ESCAPED_SLASH = re.compile(r"(?<!\\)(?:\\\\)*+\\/")


def read(origin: SourceText, start: int, end: int, budget: Budget) -> Node | PositionedError | None:
    """Return the document between two offsets, why it cannot be read, or None if there is none."""
    if found := _UNPRINTABLE.search(origin.text, start, end):
        return hints.bad_character(found[0], found.start())
    try:
        composed = yaml_reader.compose(origin.text[start:end], yaml_reader.Kubectl, budget)
    except YAMLError as error:
        budget.values += _LOOKAHEAD_VALUES if error.reason == "NestedTooDeeply" else 0
        return hints.explain(origin, start, end, error)
    return _Builder(origin, start).node(composed) if composed else None


class _Builder:
    def __init__(self, origin: SourceText, start: int) -> None:
        self._origin = origin
        self._start = start
        self._built: dict[yaml.Node, Node] = {}  # An alias shares its anchor's node.

    def node(self, composed: Any) -> Node:
        if composed not in self._built:
            build = {"scalar": self._scalar, "sequence": self._sequence, "mapping": self._mapping}[composed.id]
            self._built[composed] = build(composed, self._start + composed.start_mark.index)
        return self._built[composed]

    def _scalar(self, composed: Any, offset: int) -> Node:
        text, end = composed.value, self._start + composed.end_mark.index
        if composed.tag == yaml_reader.UNKNOWN_ALIAS:
            message = (
                f"*{text[:80]} is an alias, but no anchor of that name is complete above it in this document. "
                "Define the anchor first, or quote the value."
            )
            return Node(None, offset, fault=PositionedError(offset, reason="UnknownAlias", message=message))
        try:
            value = scalars.plain(text) if composed.tag == yaml_reader.PLAIN else scalars.tagged(composed.tag, text)
        except ValueError:
            return Node(text, offset, fault=_invalid(offset, "this value does not suit its tag. Remove the tag."))
        node = Node(value, offset, None if composed.style and composed.tag.endswith(":str") else text)
        if type(value) is float and not math.isfinite(value):
            node.fault = _invalid(offset, f'{text} is a number that JSON cannot hold. Quote it, as in "{text}".')
        elif composed.style == '"' and _ESCAPED_SLASH.search(self._origin.text, offset, end):
            node.fault = _invalid(offset, r"kubectl does not know the escape \/ in YAML. Write a plain /.")
        return node

    def _sequence(self, composed: Any, offset: int) -> Node:
        node = Node([], offset)
        for index, item in enumerate(map(self.node, composed.value)):
            node.put(index, item.offset, item)
        return node

    def _mapping(self, composed: Any, offset: int) -> Node:
        node = Node({}, offset)
        written: dict[str, int] = {}
        for key, value in (map(self.node, pair) for pair in composed.value):
            if key.spelling == "<<":
                _merge(node, key.offset, value)
            elif not isinstance(key.value, str | int | float):
                node.fault = node.fault or self._bad_key(offset, key.offset)
            elif (name := scalars.as_key(key.value)) in written:
                first = f" on line {self._origin.line_number(written[name])}"
                node.fault = node.fault or tree.duplicate_key(name, key.offset, first)
            else:
                written[name] = key.offset
                node.fault = node.fault or key.fault
                node.put(name, key.offset, value)
        return node

    def _bad_key(self, mapping_offset: int, key_offset: int) -> PositionedError:
        if self._origin.text.startswith("{{", mapping_offset):
            return hints.bare_template(self._origin, mapping_offset)
        return _invalid(key_offset, "this key is null, a list or a mapping, not a string. Quote it.")


def _merge(node: Node, offset: int, merged: Node) -> None:
    """Apply a << key. As in kubectl, and unlike the YAML standard, it replaces the keys that stand above it."""
    parts = [each for _, each in merged.children.values()] if isinstance(merged.value, list) else [merged]
    for part in reversed(parts):
        if not isinstance(part.value, dict):
            node.fault = _invalid(offset, "<< merges only mappings. Follow it with an alias, as in <<: *defaults.")
            return
        node.fault = node.fault or part.fault
        for key, (key_offset, child) in part.children.items():
            node.put(key, key_offset, child)


def _invalid(offset: int, message: str) -> PositionedError:
    return PositionedError(offset, reason="InvalidYAML", message=message)
