"""YAML, edited where its values stand. New values are spelled as in the fragment, and indented as in the file."""

import collections
import datetime
import functools
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from keel.builtin.config_merge import source, values, yaml_tree
from keel.builtin.config_merge.source import Edit, Node, ParseError, Source, Splice
from keel.builtin.config_merge.values import Data, Keys

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class YamlFile:
    def __init__(self, text: str) -> None:
        self.text, self._source = text, Source(text)
        self._root = yaml_tree.read(self._source)
        self.data: Data = self._root.value

    def line_of(self, keys: Keys) -> int:
        return self._root.line_of(self._source, keys)

    def edited(self, changes: Mapping[Keys, Self | None]) -> tuple[str, list[Keys]]:
        return self._source.edited(
            Edit([keys], [self._put(keys, fragment)] if fragment else self._remove(keys), order=-len(keys))
            for keys, fragment in changes.items()
        )

    def extract(self, keys: Keys, under: Keys) -> str:
        writer, (key, value) = _Writer(self._source, *self._layout), self._entry(keys)
        *above, name = (f"{'  ' * depth}{json.dumps(each, ensure_ascii=False)}:" for depth, each in enumerate(under))
        if under == keys:
            return "".join(f"{line}\n" for line in (*above, *writer.entry(key, value, 2 * len(above))))
        head, body = writer.value(value, 2 * len(above))
        return "".join(f"{line}\n" for line in (*above, f"{name} {head}", *body))

    def as_json(self, *, keys_only: bool = False) -> str:
        """Return the text as JSON. Raises ParseError for a value that JSON lacks, or YAML's readers disagree on."""

        def plain(node: Node) -> Any:
            node = node.alias_of or node
            if isinstance(node.value, dict):
                return {name: plain(child) for name, (_, child) in _entries(node).items()}
            if keys_only:
                return None
            if isinstance(node.value, list):
                return list(map(plain, node.items))
            if isinstance(node.value, datetime.date):
                return _Writer(self._source, 0, 0).inline(node)
            if isinstance(node.value, tuple) or (isinstance(node.value, float) and not math.isfinite(node.value)):
                spelled = self.text[node.start : node.end]
                raise ParseError(self._source.line(node.start), f"{spelled[:40]} has no single meaning in JSON")
            return node.value

        return json.dumps(plain(self._root))

    def _put(self, keys: Keys, fragment: Self) -> Splice:
        text, parent = self._source, self._written(keys[:-1])
        writer = _Writer(fragment._source, *(self._layout if self._root.entries else fragment._layout))
        new_key, new = fragment._entry(keys)
        if keys[-1] in parent.entries:
            key, old = parent.entries[keys[-1]]
            if parent.block and (old.block or not old.items):
                return self._replace(key, old, new, writer)
            return self._replace_inline(old, writer.inline(new))
        if parent.block:
            lines = writer.entry(new_key, new, len(text.indent(parent.last[0].start)) if parent.entries else 0)
            return text.insert_lines(text.next_line(parent.end) if parent.entries else parent.end, lines)
        entry = f"{writer.inline(new_key)}: {writer.inline(new)}"
        if parent.entries:
            return source.add_in_braces(text, parent, entry)
        if len(keys) > 1 and self._written(keys[:-2]).block:
            only = Node(0, 0, {keys[-1]: new.value}, {keys[-1]: (new_key, new)})  # An empty {} gives way to a block.
            return self._replace(*self._entry(keys[:-1]), only, writer)
        return text.splice(parent.end - 1, parent.end, f"{entry}}}")

    def _remove(self, keys: Keys) -> list[Splice]:
        text, parent = self._source, self._written(keys[:-1])
        if keys[-1] not in parent.entries:
            raise ParseError(self.line_of(keys), "the value comes from an alias")
        if not parent.block:
            return source.remove_in_braces(text, parent, keys[-1])
        key, value = parent.entries[keys[-1]]
        return [Splice(text.line_start(key.start), text.next_line(value.end))]

    def _written(self, keys: Keys) -> Node:
        """Return the map at `keys`, if it is written out there."""
        node = self._root
        for key in keys:
            if key not in node.entries or (node := node.entries[key][1]).alias_of:
                raise ParseError(self.line_of(keys), "the value comes from an alias")
        return node

    def _entry(self, keys: Keys) -> tuple[Node, Node]:
        entry = self._root, self._root
        for key in keys:
            entry = _entries(entry[1])[key]
        return entry

    def _replace_inline(self, old: Node, new: str) -> Splice:
        gap = " " * (old.start == old.end)
        return self._source.splice(old.start, old.end, gap + (f"&{old.anchor} " if old.anchor else "") + new)

    def _replace(self, key: Node, old: Node, new: Node, writer: "_Writer") -> Splice:
        text, colon = self._source, yaml_tree.after_colon(self._source, key)
        head, body = writer.value(new, len(text.indent(key.start)))
        if not body and not old.block:
            return self._replace_inline(old, head)
        if (items := (new.alias_of or new).items) and old.items and (dash := self._first_dash(key, old)):
            return self._replace_items(old, dash, items, writer)
        comment = re.search(r"\s+#.*", text.rest_of_line(colon if old.block else old.end))
        first = "".join(f" {part}" for part in (old.anchor and f"&{old.anchor}", head) if part)
        lines = [first + (comment[0] if comment else ""), *body]
        return text.splice(colon, text.next_line(old.end), "".join(f"{line}\n" for line in lines))

    def _replace_items(self, old: Node, dash: int, items: list[Node], writer: "_Writer") -> Splice:
        """Return the splice for a new list. An item that stays keeps its text and its comments."""
        text, lines = self._source, []
        edges = [text.line_start(dash), *(text.next_line(item.end) for item in old.items)]
        spare = collections.defaultdict[str, list[str]](list)
        for position, item in reversed(list(enumerate(old.items))):
            spare[values.identity(item.value)].append(text.text[edges[position] : edges[position + 1]])
        for item in items:
            if alike := spare[values.identity(item.value)]:
                lines.append(alike.pop().replace("\r\n", "\n").removesuffix("\n"))
            else:
                lines += writer.item(item, text.column(dash))
        return text.splice(edges[0], edges[-1], "".join(f"{line}\n" for line in lines))

    def _first_dash(self, key: Node, node: Node) -> int | None:
        found = re.compile(r"^ *-", re.MULTILINE).search(self._source.text, key.end, node.end)
        return found.end() - 1 if found else None

    @functools.cached_property
    def _layout(self) -> tuple[int, int]:
        """How far the file indents a map and a list under their key."""
        maps, lists = [], []
        for key, node in _blocks(self._root):
            column = self._source.column(key.start)
            if node.entries:
                maps.append(self._source.column(next(iter(node.entries.values()))[0].start) - column)
            elif node.items and (dash := self._first_dash(key, node)):
                lists.append(self._source.column(dash) - column)
        step = maps[0] if maps else 2
        return step, lists[0] if lists else step


def _blocks(node: Node) -> Iterator[tuple[Node, Node]]:
    for key, child in node.entries.values():
        if child.block:
            yield key, child
            yield from _blocks(child)


def _entries(node: Node) -> dict[str, tuple[Node, Node]]:
    """Return a map's entries, with those that `<<` brings."""
    node = node.alias_of or node
    if "<<" not in node.entries or "<<" in node.value:
        return node.entries
    own = dict(node.entries)
    bases = own.pop("<<")[1]
    for base in (bases.alias_of or bases).items or [bases]:
        own = _entries(base) | own
    return own


class _Writer:
    """Writes the fragment's nodes, with their aliases spelled out."""

    def __init__(self, fragment: Source, map_indent: int, list_indent: int) -> None:
        self._fragment, self._map_indent, self._list_indent = fragment, map_indent, list_indent

    def entry(self, key: Node, node: Node, column: int) -> list[str]:
        head, body = self.value(node, column)
        return [f"{' ' * column}{self.inline(key, in_braces=False)}: {head}".rstrip(" "), *body]

    def value(self, node: Node, column: int) -> tuple[str, list[str]]:
        """Return what follows a key at `column` on its own line, and the lines below."""
        node = node.alias_of or node
        if node.value and isinstance(node.value, dict | list) and (node.block or node.entries):
            return "", self.block(node, column + (self._map_indent if node.entries else self._list_indent))
        if node.block and isinstance(node.value, str) and _suits_a_literal(node.value):
            indent, lines = " " * (column + self._map_indent), node.value.removesuffix("\n").split("\n")
            return "|" if node.value.endswith("\n") else "|-", [line and indent + line for line in lines]
        return self.inline(node, in_braces=False), []

    def block(self, node: Node, column: int) -> list[str]:
        lines = [line for key, child in _entries(node).values() for line in self.entry(key, child, column)]
        return lines + [line for item in node.items for line in self.item(item, column)]

    def item(self, node: Node, column: int) -> list[str]:
        head, body = self.value(node, column)
        if not head:
            head, *body = self.block(node.alias_of or node, column + 2)
        return [f"{' ' * column}- {head.lstrip(' ')}", *body]

    def inline(self, node: Node, *, in_braces: bool = True) -> str:
        node = node.alias_of or node
        tag = f"!<{node.tag}> " if node.tag else ""
        inner = node.value[1] if node.tag and isinstance(node.value, tuple) else node.value
        if isinstance(inner, dict):
            pairs = (f"{self.inline(key)}: {self.inline(child)}" for key, child in _entries(node).values())
            return f"{tag}{{{', '.join(pairs)}}}"
        if isinstance(inner, list):
            return f"{tag}[{', '.join(map(self.inline, node.items))}]"
        text = self._fragment.text[node.start : node.end]
        if node.anchor:
            text = re.sub(rf"&{re.escape(node.anchor)}\s*", "", text, count=1)
        breaks_braces = in_braces and not text.startswith(("'", '"')) and re.search(r"[][{},?:]", text)
        if isinstance(inner, str) and (node.block or "\n" in text or breaks_braces):
            quoted = json.dumps(inner, ensure_ascii=False)
            return tag + _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
        return text or "null"


def _suits_a_literal(text: str) -> bool:
    return bool(re.match(r"\S", text)) and not re.search(r"\n\s*\n\Z|\n +\Z", text) and not _UNPRINTABLE.search(text)
