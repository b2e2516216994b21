"""One YAML document, read as kubectl reads it.

Only libyaml's parser is used. Its composer recurses in C without a limit, and PyYAML's types are not kubectl's.
"""

import math
import re
from typing import Any, NamedTuple

import yaml

from keel.manifests import hints, tree
from keel.manifests.source import PlacedError, Source
from keel.manifests.tree import Budget, Node, TooDeepError
from keel.parsing import scalars

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# libyaml scans about this many open brackets before it reports the first, and slowly.
_LOOKAHEAD_VALUES = 1024
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_ESCAPED_SLASH = re.compile(r"(?<!\\)(?:\\\\)*+\\/")


class _Anchor(NamedTuple):
    node: Node
    values: int
    characters: int


def read(origin: Source, start: int, end: int, budget: Budget) -> Node | None:
    """Return the document between two offsets, or None if there is none.

    Raises:
        PlacedError: The document cannot be read to its end.
    """
    if found := _UNPRINTABLE.search(origin.text, start, end):
        raise hints.bad_character(found[0], found.start())
    try:
        return _Reader(origin, start, end, budget).document()
    except yaml.MarkedYAMLError as error:
        problem = hints.syntax_error(origin, start, end, error)
        if "nesting depth" not in str(error.problem):  # Some builds of libyaml have a limit, and look ahead to it.
            raise problem from None
        budget.spend(start, _LOOKAHEAD_VALUES)
        raise TooDeepError(problem.offset) from None
    except TooDeepError:
        budget.spend(start, _LOOKAHEAD_VALUES)
        raise
    except UnicodeDecodeError:  # From a tag with percent escapes.
        raise _invalid(start, "a tag in this document is not valid. Quote the value that starts with !.") from None


class _Reader:
    def __init__(self, origin: Source, start: int, end: int, budget: Budget) -> None:
        self._origin = origin
        self._start = start
        self._budget = budget
        self._next_event: Any = _Parser(origin.text[start:end]).get_event
        self._anchors: dict[str, _Anchor] = {}
        self._aliased_values = 0
        self._aliased_characters = 0

    def document(self) -> Node | None:
        self._next_event()
        if isinstance(self._next_event(), yaml.StreamEndEvent):
            return None
        node = self._node(self._next_event(), depth=1)
        self._next_event()
        if not isinstance(after := self._next_event(), yaml.StreamEndEvent):
            raise _invalid(self._start + after.start_mark.index, "start this document with a line that is only ---.")
        return node

    def _node(self, event: Any, depth: int) -> Node:
        offset, kind, budget = self._start + event.start_mark.index, type(event), self._budget
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, offset)
        values, characters = budget.values, budget.characters
        if kind is yaml.ScalarEvent:
            budget.spend(offset, 1, len(event.value))
            node = self._scalar(event, offset)
        else:
            budget.spend(offset, 1)
            tree.check_depth(offset, depth)
            node = self._mapping(offset, depth) if kind is yaml.MappingStartEvent else self._sequence(offset, depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(node, budget.values - values, budget.characters - characters)
        return node

    def _scalar(self, event: Any, offset: int) -> Node:
        text = event.value
        if event.tag:
            try:
                node = Node(scalars.tagged(event.tag, text), offset, text)
            except ValueError:
                return Node(text, offset, fault=_invalid(offset, "this value does not suit its tag. Remove the tag."))
        elif event.style:
            node = Node(text, offset)
        else:
            node = Node(scalars.plain(text), offset, text)
        if type(node.value) is float and not math.isfinite(node.value):
            node.fault = _invalid(offset, f'{text} is a number that JSON cannot hold. Quote it, as in "{text}".')
        elif event.style == '"' and _ESCAPED_SLASH.search(
            self._origin.text, offset, self._start + event.end_mark.index
        ):
            node.fault = _invalid(offset, r"kubectl does not know the escape \/ in YAML. Write a plain /.")
        return node

    def _sequence(self, offset: int, depth: int) -> Node:
        node = Node([], offset)
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            node.put(len(node.value), self._start + event.start_mark.index, self._node(event, depth + 1))
        return node

    def _mapping(self, offset: int, depth: int) -> Node:
        node = Node({}, offset)
        written: dict[str, int] = {}
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key_offset = self._start + event.start_mark.index
            key = self._node(event, depth + 1)
            value = self._node(self._next_event(), depth + 1)
            if key.spelling == "<<":
                self._merge(node, key_offset, value)
            elif not isinstance(key.value, str | int | float):
                node.fault = node.fault or self._bad_key(offset, key_offset)
            elif (name := scalars.as_key(key.value)) in written:
                node.fault = node.fault or tree.duplicate_key(self._origin, name, key_offset, written[name])
            else:
                written[name] = key_offset
                node.fault = node.fault or key.fault
                node.put(name, key_offset, value)
        return node

    def _merge(self, node: Node, offset: int, merged: Node) -> None:
        """As in kubectl, and unlike the YAML standard, a merge replaces the keys that stand above it."""
        parts = [each for _, each in (merged.children or {}).values()] if isinstance(merged.value, list) else [merged]
        for part in reversed(parts):
            if not isinstance(part.value, dict):
                node.fault = _invalid(offset, "<< merges only mappings. Follow it with an alias, as in <<: *defaults.")
                return
            node.fault = node.fault or part.fault
            for key, (key_offset, child) in (part.children or {}).items():
                node.put(key, key_offset, child)

    def _alias(self, name: str, offset: int) -> Node:
        if name not in self._anchors:
            message = (
                f"*{name[:80]} is an alias, but no anchor of that name is complete above it in this document. "
                "Define the anchor first, or quote the value."
            )
            return Node(None, offset, fault=PlacedError(offset, reason="UnknownAlias", message=message))
        anchor = self._anchors[name]
        self._aliased_values += anchor.values
        self._aliased_characters += anchor.characters
        if self._aliased_values > tree.MAX_ALIASED_VALUES or self._aliased_characters > tree.MAX_ALIASED_CHARACTERS:
            message = (
                f"this document's aliases expand to more than {tree.MAX_ALIASED_VALUES:,} values or "
                f"{tree.MAX_ALIASED_CHARACTERS >> 20} MiB. Use fewer aliases, or split the document."
            )
            raise PlacedError(offset, reason="TooManyAliases", message=message)
        self._budget.spend(offset, anchor.values, anchor.characters)
        return anchor.node

    def _bad_key(self, mapping_offset: int, key_offset: int) -> PlacedError:
        if self._origin.text.startswith("{{", mapping_offset):
            return hints.bare_template(self._origin, mapping_offset)
        return _invalid(key_offset, "this key is null, a list or a mapping, not a string. Quote it.")


def _invalid(offset: int, message: str) -> PlacedError:
    return PlacedError(offset, reason="InvalidYAML", message=message)
