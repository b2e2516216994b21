"""TOML, edited a statement at a time, so that tables stay in their order and every comment stays."""

from __future__ import annotations

import contextlib
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tomlkit

from . import values
from .source import ParseError, Source
from .values import Data, Keys

_KEY = re.compile(r"""[ \t]*((?:"(?:\\.|[^"\\])*"|'[^']*'|[^="'])+)=[ \t]*""")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class _Statement:
    """A table's header, or a key and its value: whole lines."""

    start: int
    end: int
    table: Keys
    keys: Keys  # From the top.
    value: slice | None = None


class TomlFile:
    def __init__(self, text: str) -> None:
        self._source = Source(text)
        try:
            self.data: Data = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            problem, _, place = str(error).rpartition(" (at ")
            line = re.match(r"line (\d+)", place)
            problem = problem.replace("Cannot overwrite a value", "a key is given twice")
            raise ParseError(int(line[1]) if line else self._source.line(len(text.rstrip())), problem) from error
        self._statements = list(_statements(text))

    def line_of(self, keys: Keys) -> int:
        nearest = max(self._statements, key=lambda each: _shared(each.keys, keys), default=None)
        return self._source.line(nearest.start if nearest else 0)

    def put(self, keys: Keys, fragment: TomlFile) -> str:
        old, value = self._assignment(keys), values.at(fragment.data, keys)
        if old and old.value and old.keys != keys:
            return self._edit_inline(old.value, keys[len(old.keys) :], fragment._spelling(keys))
        if old and old.value and (fragment._assignment(keys) or not isinstance(value, dict)):
            return self._source.splice(old.value.start, old.value.stop, fragment._spelling(keys))
        if keys[-1] not in values.at(self.data, keys[:-1]):
            return self._add(keys, fragment)
        return TomlFile(self.remove(keys))._add(keys, fragment)

    def remove(self, keys: Keys) -> str:
        if (old := self._assignment(keys)) and old.value and old.keys != keys:
            return self._edit_inline(old.value, keys[len(old.keys) :], None)
        text = self._source.text
        for each in reversed(self._statements):
            if each.keys[: len(keys)] == keys:
                blank = None if each.value else re.search(r"(?<=\n)\r?\n\Z", text[: each.start])
                text = text[: blank.start() if blank else each.start] + text[each.end :]
        return text

    def extract(self, keys: Keys) -> str:
        return f"{_dotted(keys)} = {self._spelling(keys)}\n"

    def _assignment(self, keys: Keys) -> _Statement | None:
        """Return the `key = value` that is at `keys`, or whose inline table holds them."""
        return next((each for each in self._statements if each.value and keys[: len(each.keys)] == each.keys), None)

    def _spelling(self, keys: Keys) -> str:
        found = self._assignment(keys)
        text = self._source.text[found.value] if found and found.value and found.keys == keys else ""
        return text if text and "\n" not in text else _inline(values.at(self.data, keys))

    def _edit_inline(self, span: slice, keys: Keys, value: str | None) -> str:
        table = tomlkit.value(self._source.text[span])
        if value is None:
            del values.at(table, keys[:-1])[keys[-1]]
        else:
            values.at(table, keys[:-1])[keys[-1]] = tomlkit.value(value)
        return self._source.splice(span.start, span.stop, table.as_string().replace("\r\n", "\n"))

    def _add(self, keys: Keys, fragment: TomlFile) -> str:
        value = values.at(fragment.data, keys)
        if fragment._assignment(keys):
            return self._add_assignment(keys, fragment._spelling(keys))
        if isinstance(value, list):
            return self._add_tables(keys, f"[[{_dotted(keys)}]]", value)
        if not value:
            return self._add_tables(keys, f"[{_dotted(keys)}]", [{}])
        grown = self
        for key in sorted(value, key=lambda key: not fragment._assignment((*keys, key))):
            grown = TomlFile(grown._add((*keys, key), fragment))
        return grown._source.text

    def _add_assignment(self, keys: Keys, value: str) -> str:
        text, parent = self._source, keys[:-1]
        # Those under the parent's own header, or that define the parent by dotted keys.
        beside = [
            each for each in self._statements if each.keys[: len(parent)] == parent and len(each.table) <= len(parent)
        ]
        if beside:
            last = beside[-1]
            indent = text.indent(last.start) + ("" if last.value else self._step())
            return text.insert_lines(last.end, [f"{indent}{_dotted(keys[len(last.table) :])} = {value}"])
        if parent:
            return TomlFile(self._add_tables(parent, f"[{_dotted(parent)}]", [{}]))._add_assignment(keys, value)
        return text.insert_lines(self._before_header(0), [f"{_dotted(keys)} = {value}"])

    def _add_tables(self, keys: Keys, header: str, tables: list[Data]) -> str:
        """They go after their nearest relatives."""
        text, index, indent = self._source, len(self._source.text), ""
        headers = [each for each in self._statements if not each.value and each.keys[0] == keys[0]]
        if headers:
            depth = max(_shared(each.keys, keys) for each in headers)
            relatives = [each for each in headers if _shared(each.keys, keys) == depth]
            index = self._before_header(relatives[-1].end)
            eldest = min(relatives, key=lambda each: len(each.keys))
            indent = text.indent(eldest.start)
            if len(eldest.keys) == depth < len(keys) and any(text.indent(each.start) for each in headers):
                indent += self._step()
        lines = []
        for table in tables:
            lines += ["", indent + header]
            lines += [f"{indent}{self._step()}{_dotted((key,))} = {_inline(value)}" for key, value in table.items()]
        return text.insert_lines(index, lines if index else lines[1:])

    def _before_header(self, after: int) -> int:
        """Return the end of the section that `after` is in. A comment that leads up to the next header is not in it."""
        header = next((each for each in self._statements if not each.value and each.start >= after), None)
        if header is None:
            return len(self._source.text)
        floor = max((each.end for each in self._statements if each.end <= header.start), default=0)
        lines = _LINE.findall(self._source.text, floor, header.start)
        while lines and lines[-1].strip():
            lines.pop()
        while lines and not lines[-1].strip():
            lines.pop()
        return floor + sum(map(len, lines))

    def _step(self) -> str:
        for header, first in zip(self._statements, self._statements[1:], strict=False):
            if first.value and not header.value:
                return self._source.indent(first.start).removeprefix(self._source.indent(header.start))
        return ""


def _statements(text: str) -> Iterator[_Statement]:
    """The text is known to be TOML."""
    table: Keys = ()
    end = 0
    for line in _LINE.finditer(text):
        first = line[0].lstrip()[:1]
        if line.start() < end or first in ("", "#"):
            continue
        if first != "[" and (key := _KEY.match(text, line.start())):
            value = slice(key.end(), _value_end(text, key.end()))
            end = text.find("\n", value.stop) + 1 or len(text)
            yield _Statement(line.start(), end, table, table + _only_keys(f"{key[1]}= 0"), value)
        else:
            table = _only_keys(line[0])
            yield _Statement(line.start(), line.end(), table, table)


def _value_end(text: str, start: int) -> int:
    """A value ends at the first comment or line end up to which it parses."""
    closer = {"[": "]", "{": "}"}.get(text[start], "")
    for stop in re.compile(r"#|\n|\Z").finditer(text, start):
        value = text[start : stop.start()].rstrip(" \t\r")
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if value.endswith(closer) and tomllib.loads(f"key = {value}"):
                break
    return start + len(value)


def _only_keys(statement: str) -> Keys:
    keys, node = [], tomllib.loads(statement)
    while isinstance(node, dict) and node:
        [(key, node)] = node.items()
        keys.append(key)
    return tuple(keys)


def _shared(one: Keys, other: Keys) -> int:
    return max(size for size in range(min(len(one), len(other)) + 1) if one[:size] == other[:size])


def _dotted(keys: Keys) -> str:
    return ".".join(key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _inline(key) for key in keys)


def _inline(value: Any) -> str:
    if isinstance(value, str):  # Only JSON's escapes, which a TOML 1.0 reader knows too.
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_dotted((key,))} = {_inline(each)}' for key, each in value.items())}}}"
    return str(tomlkit.item(value).as_string())
