"""JSON, edited where its values stand."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, Self

from keel.builtin.config_merge import source, values
from keel.builtin.config_merge.source import Edit, Node, ParseError, Source, Splice
from keel.builtin.config_merge.values import Data, Keys

_DECODER = json.JSONDecoder()
_TOKEN = re.compile(r"[^\s,:]")


class JsonFile:
    def __init__(self, text: str) -> None:
        if not text.strip(" \t\r\n"):
            text = "{}" + (text or "\n")
        self.text, self._source = text, Source(text)
        try:
            json.loads(text)
        except json.JSONDecodeError as error:
            comment = text.startswith(("//", "/*", "#"), error.pos)
            problem = "JSON has no comments" if comment else error.msg.removesuffix(" at").removesuffix(" starting")
            if text.startswith(("}", "]"), error.pos) and text[: error.pos].rstrip().endswith(","):
                problem = "JSON allows no comma before a closing bracket"
            raise ParseError(error.lineno, problem) from error
        self._root = self._read(0)
        if not isinstance(self._root.value, dict):
            raise ParseError(self._source.line(self._root.start), "the top level is not an object")
        self.data: Data = self._root.value

    def line_of(self, keys: Keys) -> int:
        return self._root.line_of(self._source, keys)

    def edited(self, changes: Mapping[Keys, Self | None]) -> tuple[str, list[Keys]]:
        return self._source.edited(
            Edit([keys], [self._put(keys, fragment)] if fragment else self._remove(keys), order=-len(keys))
            for keys, fragment in changes.items()
        )

    def extract(self, keys: Keys, under: Keys) -> str:
        node = self._root.at(keys)
        opening = "".join(f"{{{json.dumps(key)}: " for key in under)
        return opening + self._source.text[node.start : node.end] + "}" * len(under)

    def _put(self, keys: Keys, fragment: Self) -> Splice:
        text, parent, value = self._source, self._root.at(keys[:-1]), values.at(fragment.data, keys)
        if keys[-1] in parent.entries:
            key, old = parent.entries[keys[-1]]
            on_one_line = bool(old.items) and not text.spans_lines(old)
            spread = text.starts_line(key.start) and not on_one_line
            return text.splice(old.start, old.end, self._render(value, key.start, spread=spread))
        if not parent.entries:
            spread = parent is self._root or text.spans_lines(self._root)
            return text.splice(parent.start, parent.end, self._render({keys[-1]: value}, parent.start, spread=spread))
        key, last = parent.last
        entry = json.dumps(keys[-1], ensure_ascii=False) + (text.rest_of_line(key.end)[: last.start - key.end] or ": ")
        entry += self._render(value, key.start, spread=text.starts_line(key.start))
        return source.add_in_braces(text, parent, entry)

    def _remove(self, keys: Keys) -> list[Splice]:
        return source.remove_in_braces(self._source, self._root.at(keys[:-1]), keys[-1])

    def _render(self, value: Any, beside: int, *, spread: bool) -> str:
        steps = (self._source.indent(key.start) for key, _ in self._root.entries.values())
        step = next(steps, "").removeprefix(self._source.indent(self._root.start)) or "  "
        rendered = json.dumps(value, ensure_ascii=False, indent=step if spread else None)
        return rendered.replace("\n", "\n" + self._source.indent(beside))

    def _skip(self, index: int) -> int:
        return next(_TOKEN.finditer(self._source.text, index)).start()

    def _read(self, index: int) -> Node:
        """Return the value at `index` with its span. The text is known to be JSON."""
        text, start = self._source.text, self._skip(index)
        value, end = _DECODER.raw_decode(text, start)
        if isinstance(value, float) and not math.isfinite(value):
            raise ParseError(self._source.line(start), "a number is not finite")
        node, index = Node(start, end, value), start + 1
        while isinstance(value, dict | list) and self._skip(index) < end - 1:
            child = self._read(index)
            if isinstance(value, dict):
                key, child = child, self._read(child.end)
                node.add(self._source, key.value, key, child)
            else:
                node.items.append(child)
            index = child.end
        return node
