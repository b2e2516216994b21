"""A document's text, and positions in it."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from keel.builtin.config_merge.values import Keys

_INSERTED, _REPLACED = b"\1", b"\2"


class ParseError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {' '.join(problem.split()).rstrip('.')}")
        self.line = line


@dataclass(frozen=True)
class Splice:
    start: int
    end: int
    text: str = ""


@dataclass(frozen=True)
class Edit:
    """What changes some keys. Edits that do not clash are made together, so that the text is read once for all."""

    keys: list[Keys]
    """Those that need no further edit."""
    splices: list[Splice]
    order: int = 0
    """Of the edits that insert at one position, the lowest comes first."""
    creates: Hashable = None
    """Two edits that create the same thing clash."""


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"

    def line(self, index: int) -> int:
        return self.text.count("\n", 0, index) + 1

    def line_start(self, index: int) -> int:
        return self.text.rfind("\n", 0, index) + 1

    def next_line(self, index: int) -> int:
        return self.text.find("\n", index) + 1 or len(self.text)

    def rest_of_line(self, index: int) -> str:
        return self.text[index : self.next_line(index)].rstrip("\r\n")

    def column(self, index: int) -> int:
        return index - self.line_start(index)

    def indent(self, index: int) -> str:
        line = self.rest_of_line(self.line_start(index))
        return line[: len(line) - len(line.lstrip(" \t"))]

    def starts_line(self, index: int) -> bool:
        return self.column(index) == len(self.indent(index))

    def spans_lines(self, node: Node) -> bool:
        return self.text.find("\n", node.start, node.end) >= 0

    def splice(self, start: int, end: int, new: str = "") -> Splice:
        return Splice(start, end, new.replace("\n", self.newline))

    def insert_lines(self, index: int, lines: list[str]) -> Splice:
        new = "".join(f"{line}\n" for line in lines)
        if index > 0 and self.text[index - 1] != "\n":
            # It takes in the last character, so that only one ends the line.
            return self.splice(index - 1, index, f"{self.text[index - 1]}\n{new}")
        return self.splice(index, index, new)

    def edited(self, edits: Iterable[Edit]) -> tuple[str, list[Keys]]:
        """Make each edit that clashes with no earlier one. Return the text, and the keys that are done."""
        taken, created, chosen = bytearray(2 * len(self.text) + 1), set(), []
        for edit in edits:
            # An odd position stands for a character, and an even one for the gap in which an insertion goes.
            spans = [
                (2 * each.start + (each.start < each.end), 2 * each.end + (each.start == each.end))
                for each in edit.splices
            ]
            marks = [_INSERTED if each.start == each.end else _REPLACED for each in edit.splices]
            clashes = (
                taken.find(_REPLACED, *span) >= 0 or (mark == _REPLACED and taken.find(_INSERTED, *span) >= 0)
                for span, mark in zip(spans, marks, strict=True)
            )
            if edit.creates in created or any(clashes):
                continue
            for (start, end), mark in zip(spans, marks, strict=True):
                taken[start:end] = mark * (end - start)
            created |= {edit.creates} - {None}
            chosen.append(edit)
        pieces, position = [], 0
        splices = [splice for edit in sorted(chosen, key=lambda edit: edit.order) for splice in edit.splices]
        for splice in sorted(splices, key=lambda each: (each.start, each.end)):
            pieces += [self.text[position : splice.start], splice.text]
            position = splice.end
        return "".join([*pieces, self.text[position:]]), [keys for edit in chosen for keys in edit.keys]


@dataclass
class Node:
    """A JSON or YAML value, and the span of its text."""

    start: int
    end: int
    value: Any = None
    entries: dict[str, tuple[Node, Node]] = field(default_factory=dict)  # The key's node, and the value's.
    items: list[Node] = field(default_factory=list)
    block: bool = False  # YAML that is laid out by indentation.
    anchor: str = ""
    tag: str = ""
    alias_of: Node | None = None

    @functools.cached_property
    def neighbors(self) -> dict[str, tuple[str | None, str | None]]:
        """The names of the entries before and after each one."""
        names = [None, *self.entries, None]
        return {name: (names[position], names[position + 2]) for position, name in enumerate(self.entries)}

    @property
    def last(self) -> tuple[Node, Node]:
        return next(reversed(self.entries.values()))

    def at(self, keys: Keys) -> Node:
        return self.entries[keys[0]][1].at(keys[1:]) if keys else self

    def line_of(self, source: Source, keys: Keys) -> int:
        """Return the line of the last of `keys` that is written out."""
        node, index = self, self.start
        for key in keys:
            if key not in node.entries:
                break
            name, node = node.entries[key]
            index = name.start
        return source.line(index)

    def add(self, source: Source, name: str, key: Node, value: Node) -> None:
        if name in self.entries:
            first = source.line(self.entries[name][0].start)
            raise ParseError(source.line(key.start), f"the key {name!r} is also on line {first}")
        self.entries[name] = key, value


def add_in_braces(source: Source, parent: Node, entry: str) -> Splice:
    """Add an entry to a map that has some, set off as its last is."""
    key, value = parent.last
    if not source.starts_line(key.start):
        tight = source.text[key.start - 1] == "," or source.text[key.end : value.start] == ":"
        return source.splice(value.end, value.end, f",{'' if tight else ' '}{entry}")
    rest = source.rest_of_line(value.end)
    kept = rest if re.fullmatch(r"\s*,?\s*(#.*)?", rest) else ""
    comma = "" if kept.lstrip().startswith(",") else ","
    return source.splice(value.end, value.end + len(kept), f"{comma}{kept}\n{source.indent(key.start)}{entry}")


def remove_in_braces(source: Source, parent: Node, name: str) -> list[Splice]:
    (key, value), (previous, following) = parent.entries[name], parent.neighbors[name]
    if previous is None and following is None:
        return [Splice(source.text.index("{", parent.start) + 1, parent.end - 1)]
    rest = source.starts_line(key.start) and re.fullmatch(r"\s*(,?)\s*(#.*)?", source.rest_of_line(value.end))
    if rest and rest[1]:
        return [Splice(source.line_start(key.start), source.next_line(value.end))]
    if following is not None:
        return [Splice(key.start, parent.entries[following][0].start)]
    assert previous is not None
    before = parent.entries[previous][1].end
    if not rest:
        return [Splice(before, value.end)]
    comma = re.compile(r"\s*,").match(source.text, before)
    line = Splice(source.line_start(key.start), source.next_line(value.end))
    return [Splice(comma.end() - 1, comma.end()), line] if comma else [line]
