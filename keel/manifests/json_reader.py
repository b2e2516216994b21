"""One JSON value, with the places that the json module does not keep. libyaml refuses some valid JSON."""

import json
import math
import re

from keel.manifests import hints, tree
from keel.manifests.source import PlacedError, Source
from keel.manifests.tree import Budget, Node

_SPACE = re.compile(r"[ \t\n]*")
_SCALAR = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"|-?(?:0|[1-9][0-9]{0,400})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null'
)
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class JSONSyntaxError(PlacedError):
    def __init__(self, offset: int, fix: str) -> None:
        super().__init__(offset, reason="InvalidJSON", message=f"this is not valid JSON. {fix}")


def read(origin: Source, start: int, end: int, budget: Budget) -> tuple[Node, int]:
    """Return the value at `start`, and the offset of what follows it.

    Raises:
        PlacedError: The value cannot be read to its end.
    """
    reader = _Reader(origin, start, end, budget)
    return reader.node(depth=1), reader.offset


class _Reader:
    def __init__(self, origin: Source, start: int, end: int, budget: Budget) -> None:
        self._origin = origin
        self._end = end
        self._budget = budget
        self.offset = start

    def node(self, depth: int) -> Node:
        start = self.offset
        self._budget.spend(start, 1)
        if self._take("{"):
            return self._collection(Node({}, start), "}", depth)
        if self._take("["):
            return self._collection(Node([], start), "]", depth)
        token = _SCALAR.match(self._origin.text, start, self._end)
        if not token:
            raise self._expected("a value; text goes in double quotes, on one line")
        self._move_to(token.end())
        return _scalar(token[0], start)

    def _collection(self, node: Node, closer: str, depth: int) -> Node:
        tree.check_depth(node.offset, depth)
        if self._take(closer):
            return node
        while True:
            if closer == "}":
                self._member(node, depth)
            else:
                node.put(len(node.value), self.offset, self.node(depth + 1))
            if self._take(closer):
                return node
            if not self._take(","):
                raise self._expected(f"a comma or {closer}")

    def _member(self, node: Node, depth: int) -> None:
        if not self._origin.text.startswith('"', self.offset, self._end):
            raise self._expected("a key in double quotes; JSON has no comments, and no comma after the last member")
        key = self.node(depth + 1)
        if not self._take(":"):
            raise self._expected("a colon")
        value = self.node(depth + 1)
        if key.value in node.value:
            first_offset = node.find((key.value,))[0]
            node.fault = node.fault or tree.duplicate_key(self._origin, key.value, key.offset, first_offset)
        else:
            node.fault = node.fault or key.fault
            node.put(key.value, key.offset, value)

    def _take(self, mark: str) -> bool:
        found = self._origin.text.startswith(mark, self.offset, self._end)
        if found:
            self._move_to(self.offset + 1)
        return found

    def _move_to(self, offset: int) -> None:
        space = _SPACE.match(self._origin.text, offset, self._end)
        self.offset = space.end() if space else offset

    def _expected(self, what: str) -> JSONSyntaxError:
        if self.offset >= self._end:
            return JSONSyntaxError(self._end - 1, "It ends too soon: close each { and [.")
        return JSONSyntaxError(self.offset, f"Here it needs {what}.")


def _scalar(token: str, offset: int) -> Node:
    if stray := _SURROGATE.search(token):
        return Node("", offset, fault=hints.bad_character(stray[0], offset + stray.start()))
    try:
        node = Node(json.loads(token), offset, token)
    except json.JSONDecodeError as error:
        raise JSONSyntaxError(offset + error.pos, r"In a string, write a backslash as \\ and a tab as \t.") from None
    if isinstance(node.value, str) and _SURROGATE.search(node.value):
        node.fault = JSONSyntaxError(offset, r"A \u escape is half of a pair: add the other half, or remove it.")
    elif isinstance(node.value, float) and not math.isfinite(node.value):
        node.fault = JSONSyntaxError(offset, "The number is too large: quote it.")
    return node
