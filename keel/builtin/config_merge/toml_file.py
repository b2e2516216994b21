"""TOML, edited a statement at a time, so that tables stay in their order and every comment stays."""

from __future__ import annotations

import bisect
import contextlib
import functools
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit

from keel.builtin.config_merge import values
from keel.builtin.config_merge.source import Edit, ParseError, Source, Splice
from keel.builtin.config_merge.values import Data, Keys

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
        self.text, self._source = text, Source(text)
        try:
            self.data: Data = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            problem, _, position = str(error).rpartition(" (at ")
            line = re.match(r"line (\d+)", position)
            problem = problem.replace("Cannot overwrite a value", "a key is given twice")
            raise ParseError(int(line[1]) if line else self._source.line(len(text.rstrip())), problem) from error
        self._statements = list(_statements(text))
        self._headers = [each for each in self._statements if not each.value]
        self._assignments = {each.keys: each for each in reversed(self._statements) if each.value}
        self._under: dict[Keys, list[_Statement]] = {}
        self._headers_under: dict[Keys, list[_Statement]] = {}
        self._last_in: dict[Keys, _Statement] = {}  # Under the table's own header, or defining it by dotted keys.
        for each in self._statements:
            for table in values.prefixes(each.keys):
                self._under.setdefault(table, []).append(each)
                if not each.value:
                    self._headers_under.setdefault(table, []).append(each)
                if len(each.table) <= len(table):
                    self._last_in[table] = each

    def line_of(self, keys: Keys) -> int:
        nearest = max(self._statements, key=lambda each: _shared(each.keys, keys), default=None)
        return self._source.line(nearest.start if nearest else 0)

    def edited(self, changes: Mapping[Keys, TomlFile | None]) -> tuple[str, list[Keys]]:
        edits, inline = [], dict[Keys, dict[Keys, TomlFile | None]]()
        for keys, fragment in changes.items():
            if (old := self._assignment(keys)) and old.keys != keys:
                inline.setdefault(old.keys, {})[keys] = fragment
            else:
                edits.append(self._put(keys, fragment) if fragment else Edit([keys], self._remove(keys)))
        return self._source.edited([*edits, *(self._edit_inline(*each) for each in inline.items())])

    def extract(self, keys: Keys, under: Keys) -> str:
        return f"{_dotted(under)} = {self._spelling(keys)}\n"

    def _put(self, keys: Keys, fragment: TomlFile) -> Edit:
        old, value = self._assignment(keys), values.at(fragment.data, keys)
        if old and old.value and (fragment._assignment(keys) or not isinstance(value, dict)):
            return Edit([keys], [self._source.splice(old.value.start, old.value.stop, fragment._spelling(keys))])
        if keys in self._under:
            return Edit([], self._remove(keys))  # The next edit adds it.
        if fragment._assignment(keys):
            return self._add_assignment(keys, fragment._spelling(keys))
        index, indent, nests = self._position_for(keys)
        return self._add_tables(keys, index, list(fragment._tables(keys, indent, self._step, nests=nests)))

    def _remove(self, keys: Keys) -> list[Splice]:
        """Return the splices that remove the keys. A header goes with the blank line above it."""
        text, splices = self._source, []
        for each in self._under[keys]:
            above = text.line_start(each.start - 1) if each.start else 0
            blank = not each.value and above > 0 and text.text[above : each.start] in ("\n", "\r\n")
            splices.append(Splice(above if blank else each.start, each.end))
        return splices

    def _assignment(self, keys: Keys) -> _Statement | None:
        """Return the `key = value` that is at `keys`, or whose inline table holds them."""
        return next((self._assignments[each] for each in values.prefixes(keys) if each in self._assignments), None)

    def _spelling(self, keys: Keys) -> str:
        found = self._assignment(keys)
        text = self._source.text[found.value] if found and found.value and found.keys == keys else ""
        return text if text and "\n" not in text else _inline(values.at(self.data, keys))

    def _edit_inline(self, top: Keys, changes: Mapping[Keys, TomlFile | None]) -> Edit:
        span = self._assignments[top].value
        assert span
        table = tomlkit.value(self._source.text[span])
        for keys, fragment in changes.items():
            if fragment:
                values.at(table, keys[len(top) : -1])[keys[-1]] = tomlkit.value(fragment._spelling(keys))
            else:
                del values.at(table, keys[len(top) : -1])[keys[-1]]
        return Edit(
            list(changes), [self._source.splice(span.start, span.stop, table.as_string().replace("\r\n", "\n"))]
        )

    def _tables(self, keys: Keys, indent: str, step: str, *, nests: bool) -> Iterator[str]:
        """Yield the lines of the tables at `keys`, for another file. With `nests`, a table's own are indented."""
        value = values.at(self.data, keys)
        if isinstance(value, list):
            for table in value:
                yield from ("", f"{indent}[[{_dotted(keys)}]]")
                yield from (f"{indent}{step}{_dotted((key,))} = {_inline(each)}" for key, each in table.items())
            return
        own = dict.fromkeys(key for key in value if self._assignment((*keys, key)))
        if own or not value:
            yield from ("", f"{indent}[{_dotted(keys)}]")
            yield from (f"{indent}{step}{_dotted((key,))} = {self._spelling((*keys, key))}" for key in own)
        for key in value:
            if key not in own:
                yield from self._tables((*keys, key), indent + (step if own and nests else ""), step, nests=nests)

    def _add_assignment(self, keys: Keys, value: str) -> Edit:
        text, parent = self._source, keys[:-1]
        if last := self._last_in.get(parent):
            indent = text.indent(last.start) + ("" if last.value else self._step)
            line = f"{indent}{_dotted(keys[len(last.table) :])} = {value}"
            return Edit([keys], [text.insert_lines(last.end, [line])], order=-len(keys))
        if not parent:
            splice = text.insert_lines(self._before_header(0), [f"{_dotted(keys)} = {value}"])
            return Edit([keys], [splice], order=-1, creates=())
        index, indent, _ = self._position_for(parent)
        lines = ["", f"{indent}[{_dotted(parent)}]", f"{indent}{self._step}{_dotted(keys[-1:])} = {value}"]
        return self._add_tables(keys, index, lines, creates=parent)

    def _add_tables(self, keys: Keys, index: int, lines: list[str], creates: Keys | None = None) -> Edit:
        splice = self._source.insert_lines(index, lines if index else lines[1:])
        return Edit([keys], [splice], order=1 + (len(keys) == 1), creates=creates if index else ())

    def _position_for(self, keys: Keys) -> tuple[int, str, bool]:
        """Return where a new table goes, after its nearest relatives, its indent, and whether its family nests."""
        shared = next((each for each in reversed(values.prefixes(keys)) if each and each in self._headers_under), ())
        if not shared:
            return len(self._source.text), "", False
        eldest, nests = self._eldest[shared], keys[0] in self._nesting
        step = self._step if nests and eldest.keys == shared != keys else ""
        return self._before_header(self._headers_under[shared][-1].end), self._source.indent(eldest.start) + step, nests

    @functools.cached_property
    def _eldest(self) -> dict[Keys, _Statement]:
        return {keys: min(headers, key=lambda each: len(each.keys)) for keys, headers in self._headers_under.items()}

    @functools.cached_property
    def _nesting(self) -> set[str]:
        return {each.keys[0] for each in self._headers if self._source.indent(each.start)}

    def _before_header(self, after: int) -> int:
        """Return the end of the section that `after` is in. A comment that leads up to the next header is not in it."""
        following = bisect.bisect_left(self._headers, after, key=lambda each: each.start)
        if following == len(self._headers):
            return len(self._source.text)
        header = self._headers[following]
        above = bisect.bisect_left(self._statements, header.start, key=lambda each: each.start)
        floor = self._statements[above - 1].end if above else 0
        lines = _LINE.findall(self._source.text, floor, header.start)
        while lines and lines[-1].strip():
            lines.pop()
        while lines and not lines[-1].strip():
            lines.pop()
        return floor + sum(map(len, lines))

    @functools.cached_property
    def _step(self) -> str:
        for header, first in zip(self._statements, self._statements[1:], strict=False):
            if first.value and not header.value:
                return self._source.indent(first.start).removeprefix(self._source.indent(header.start))
        return ""


def _statements(text: str) -> Iterator[_Statement]:
    """Yield the statements of a text that is known to be TOML."""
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
    """Return where a value ends: at the first comment or line end up to which it parses."""
    opener = text[start : start + 3]
    closer = opener if opener in ('"""', "'''") else {"[": "]", "{": "}"}.get(opener[0], "")
    for stop in re.compile(r"#|\n|\Z").finditer(text, start):
        end = stop.start()
        while text[end - 1] in " \t\r":
            end -= 1
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if text.endswith(closer, start, end) and tomllib.loads(f"key = {text[start:end]}"):
                break
    return end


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
