"""Read YAML into nodes that know where they stand."""

import functools
import re
import warnings
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, error, events, nodes, reader, resolver

from keel.builtin.config_merge import values
from keel.builtin.config_merge.source import Node, ParseError, Source

_VERSIONS = ((1, 1), (1, 2))
_RESOLVERS = [resolver.VersionedResolver(version) for version in _VERSIONS]
_COLON = re.compile(r"\s*:")


def read(source: Source) -> Node:
    """Return the top-level map. That of an empty document has no entries, and stands where they would go."""
    if lone := re.search(r"\r(?!\n)", source.text):
        raise ParseError(source.line(lone.start()), "a line ends in CR alone, not in LF or CRLF")
    try:
        stream = iter(list(YAML(typ="safe", pure=True).parse(source.text)))
    except reader.ReaderError as problem:
        raise ParseError(source.line(problem.position), "it has a control character") from problem
    except error.MarkedYAMLError as problem:
        begun = f" ({problem.context} from line {problem.context_mark.line + 1})" if problem.context_mark else ""
        raise ParseError(problem.problem_mark.line + 1, f"{problem.problem}{begun}") from problem
    root = None
    for event in stream:
        if not isinstance(event, events.DocumentStartEvent):
            continue
        node = _Reader(source, stream).node(next(stream))
        if root is None:
            root = node
        elif node.start != node.end:
            raise ParseError(source.line(event.start_mark.index), "a second document starts, and Keel merges only one")
    if root is None or root.start == root.end:
        end = len(source.text) if root is None else root.start
        return Node(end, end, {}, block=True)
    if not isinstance(root.value, dict):
        raise ParseError(source.line(root.start), "the top level is not a map")
    return root


def after_colon(source: Source, key: Node) -> int:
    found = _COLON.match(source.text, key.end)
    return found.end() if found else key.end


@functools.cache
def _plain(text: str) -> Any:
    """YAML 1.1 and 1.2 disagree on such as `yes` and 0644. Either may read the file, so both readings count."""
    if all(str(each.resolve(nodes.ScalarNode, text, (True, False))).endswith(":str") for each in _RESOLVERS):
        return text
    old, new = (_load(text, version) for version in _VERSIONS)
    return new if values.same(old, new) else (old, new)


def _load(text: str, version: tuple[int, int]) -> Any:
    loader = YAML(typ="safe", pure=True)
    loader.version = version
    with warnings.catch_warnings(action="ignore"):
        try:
            return loader.load(f"- {text}")[0]
        except (error.YAMLError, ValueError):  # It only looks like a date or a number.
            return text


class _Reader:
    def __init__(self, source: Source, stream: Iterator[Any]) -> None:
        self._source, self._stream = source, stream
        self._anchors: dict[str, Node] = {}

    def node(self, event: Any) -> Node:
        node = Node(event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise ParseError(self._source.line(node.start), "an alias has no complete anchor before it")
            node.alias_of = self._anchors[event.anchor]
            node.value = node.alias_of.value
            return node
        if isinstance(event, events.ScalarEvent):
            self._scalar(node, event)
        else:
            self._collection(node, event)
        if event.tag:
            node.tag = event.tag
            node.value = event.value if event.tag == "tag:yaml.org,2002:str" else (event.tag, node.value)
        if event.anchor:
            node.anchor = event.anchor
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, node: Node, event: Any) -> None:
        node.value = event.value if event.style else _plain(event.value)
        node.block = event.style in ("|", ">")
        if node.block:  # Its span runs on over the blank lines that follow.
            text = self._source.text[node.start : node.end]
            keeps_them = re.search(r"[|>]\d?\+", text.partition("\n")[0])
            node.end = node.start + len(re.sub(r"\r?\n *\Z" if keeps_them else r"(\r?\n *)+\Z", "", text))

    def _collection(self, node: Node, opening: Any) -> None:
        is_map = isinstance(opening, events.MappingStartEvent)
        node.block = not opening.flow_style
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            child = self.node(event)
            if not is_map:
                node.items.append(child)
            elif isinstance(event, events.ScalarEvent):
                key, child = child, self.node(next(self._stream))
                if child.start == child.end:  # The parser puts a missing value at the next token.
                    child.start = child.end = after_colon(self._source, key)
                node.add(self._source, event.value, key, child)
            else:
                raise ParseError(self._source.line(child.start), "a key is a list, a map or an alias")
            node.end = child.end
        if not node.block:
            node.end = event.end_mark.index
        node.value = self._map(node) if is_map else [item.value for item in node.items]

    def _map(self, node: Node) -> values.Data:
        inherited: values.Data = {}
        own = {}
        for name, (key, child) in node.entries.items():
            if self._source.text[key.start : key.end] != "<<":
                own[name] = child.value
                continue
            for base in child.value if isinstance(child.value, list) else [child.value]:
                if not isinstance(base, dict):
                    raise ParseError(self._source.line(key.start), "<< is given something other than a map")
                inherited = base | inherited
        return inherited | own
