"""The context ConfigMaps, merged: what templates see as .Context."""

import contextlib
import functools
import json
import re
from collections.abc import Iterable

import yaml
from pydantic import JsonValue

from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import wording
from keel.errors import InputError
from keel.gotemplate import runes, values
from keel.gotemplate.values import Map, Slice, Value, Written
from keel.parsing import scalars, yaml_reader

_MOST_NODES = 100_000  # Aliases can make a few lines stand for billions.
_DEEPEST = 50
_NULL = Written.of(b"", None)  # Unlike values.NULL, `eq` takes this for an empty string and never for nil.
_EMPTY_MAPPING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{\s*\}\s*")
_PLAIN_WORDS: dict[str, Value] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("~", "null", "Null", "NULL"), _NULL),
}

EMPTY = Map({}, values.ANY, _NULL)


def collect(config: NodeConfig, inputs: Iterable[InputVersion]) -> Map:
    """Return the config's contexts merged in order. A default context that does not exist is an InputError."""
    found = {each.name: each for each in inputs if each.kind == "ConfigMap" and each.uid}
    merged = EMPTY
    for context in config.spec.cluster_defaults.contexts:
        if source := found.get(context.name):
            entries = {runes.from_text(key): _read(text, context.name, key) for key, text in source.data.items()}
            merged = _merge(merged, Map(entries, values.ANY))
        elif context.required:
            message = (
                f"There is no ConfigMap {context.name}. Create it, or take it out of the KeelConfig's defaultContexts."
            )
            raise InputError(reason="ContextNotFound", message=message)
    return merged


def as_json(value: Value) -> JsonValue:
    """Return a context as Jinja sees it. Binary data is left out, since Ansible's variables are text."""
    if isinstance(value, Map):
        return {key.decode(): as_json(item) for key, item in value.entries.items() if _is_text(key) and _is_text(item)}
    if isinstance(value, Slice):
        return [as_json(item) for item in value.items if _is_text(item)]
    return value.decode() if isinstance(value, bytes) else bool(value)


def _is_text(value: Value) -> bool:
    return not isinstance(value, bytes) or value.decode(errors="ignore").encode() == value


def _merge(earlier: Map, later: Map) -> Map:
    entries = dict(earlier.entries)
    for key, value in later.entries.items():
        before = entries.get(key)
        entries[key] = _merge(before, value) if isinstance(before, Map) and isinstance(value, Map) else value
    # A line such as "Note: text" reads as a mapping too, and must still print as it was written.
    return Map(entries, values.ANY, _NULL, printed=later.printed)


@functools.lru_cache(maxsize=64)
def _read(text: bytes, source: str, key: str) -> Value:
    """Return a value that is a YAML mapping as one. Any other stays text, which can stand for a list."""
    may_be_mapping = b":" in text or _EMPTY_MAPPING.fullmatch(text)
    node = _compose(text) if may_be_mapping or text.lstrip().startswith((b"-", b"[", b"#")) else None
    if isinstance(node, yaml.SequenceNode):
        with contextlib.suppress(OverflowError, TypeError):
            return Written.of(text, _Converter().convert(node, depth=0))
    if not (isinstance(node, yaml.MappingNode) and may_be_mapping):
        return text
    try:
        mapping = _Converter().convert(node, depth=0)
    except OverflowError:
        message = (
            f"The key {wording.quote(key)} of the ConfigMap {source} nests too deeply, or holds too much. Cut it down."
        )
        raise InputError(reason="InvalidContext", message=message) from None
    except TypeError:
        return text
    assert isinstance(mapping, Map)
    return Map(mapping.entries, values.ANY, _NULL, printed=text)


def _compose(text: bytes) -> yaml.Node | None:
    """Return the tree of a value that may be a mapping. JSON is rewritten first, as not all of it is YAML."""
    with contextlib.suppress(ValueError, RecursionError):
        text = _as_yaml(json.loads(text, parse_int=str.encode, parse_float=str.encode)).encode()
    try:  # libyaml draws the line between a mapping and other text elsewhere, which would change some contexts.
        return yaml_reader.compose(text, yaml.BaseLoader)
    except yaml_reader.YAMLError:
        return None


def _as_yaml(value: object) -> str:
    """Return JSON on one line. Its numbers are given as the bytes that spell them."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_yaml(key)}: {_as_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_yaml, value)) + "]"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def _scalar(node: yaml.ScalarNode) -> Value:
    """Numbers stay text, so that 0644 and 1.10 print as they were written, but they keep their type beside it."""
    text = runes.from_text(node.value)
    if node.style:
        return text
    if node.value in _PLAIN_WORDS:
        return _PLAIN_WORDS[node.value]
    start, end = node.start_mark, node.end_mark
    is_tagged_as_text = "!!str" in (start.buffer or "")[start.pointer : end.pointer]
    meant = scalars.plain(node.value)
    return text if isinstance(meant, str) or is_tagged_as_text else Written.of(text, meant)


class _Converter:
    """Makes a template's values of nodes. An alias counts as a copy would, but shares its anchor's memory."""

    def __init__(self) -> None:
        self._count = 0
        self._done: dict[tuple[yaml.Node, int], tuple[Value, int]] = {}
        self._key = functools.cache(runes.from_text)

    def convert(self, node: yaml.Node, depth: int) -> Value:
        before = self._count
        if depth > _DEEPEST:
            raise OverflowError
        if (node, depth) not in self._done:
            self._count += 1
            value = _scalar(node) if isinstance(node, yaml.ScalarNode) else self._collection(node, depth + 1)
            self._done[node, depth] = value, self._count - before
        value, count = self._done[node, depth]
        self._count = before + count
        if self._count > _MOST_NODES:
            raise OverflowError
        return value

    def _collection(self, node: yaml.Node, depth: int) -> Value:
        if isinstance(node, yaml.SequenceNode):
            items = [self.convert(each, depth) for each in node.value]
            return Slice.of(items, values.STRING if all(isinstance(each, bytes) for each in items) else values.ANY)
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise TypeError("a key is no text")
        own: dict[bytes, Value] = {}
        inherited: dict[bytes, Value] = {}
        for key, child in node.value:
            value = self.convert(child, depth)
            if key.value != "<<" or key.style:
                own[self._key(key.value)] = value
                continue
            for parent in value.items if isinstance(value, Slice) else (value,):
                if not isinstance(parent, Map):
                    raise TypeError("a merge key names no mapping")
                inherited = parent.entries | inherited
        return Map(inherited | own, values.ANY, _NULL)
