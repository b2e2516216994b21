"""The NodeConfigs in the files that -f names."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from keel.api import nodeconfig, revision, wording
from keel.api.nodeconfig import InvalidConfigError, NodeConfig
from keel.api.revision import InputVersion
from keel.errors import InputError
from keel.manifests import kinds, source, stream, tree
from keel.manifests.kinds import Category
from keel.manifests.source import PlacedError, Source
from keel.manifests.strict import StrictNodeConfig
from keel.manifests.tree import Node

_MOST_FAULTS = 100


@dataclass(frozen=True)
class Document:
    """A NodeConfig, or the problems that kept something from being read as one."""

    name: str
    namespace: str
    config: NodeConfig | None
    problems: list[InputError]
    locate: Callable[[InputError], str] = field(repr=False, compare=False)

    def describe(self, error: InputError) -> str:
        """Return "FILE:LINE:COLUMN: message" for one of `problems`, or for any error in a field of this document."""
        return f"{self.locate(error)}: {error.message}"


@dataclass(frozen=True)
class Manifests:
    documents: list[Document]
    notes: list[str]
    stand_ins: dict[tuple[str, str, str], InputVersion] = field(default_factory=dict)
    """The ConfigMaps and Secrets, by kind, namespace and name."""

    def inputs_of(self, config: NodeConfig) -> tuple[InputVersion, ...]:
        return tuple(
            self.stand_ins.get((each.kind, config.ref.namespace, each.name), InputVersion(each.kind, each.name))
            for each in config.spec.inputs
        )


def load(sources: Sequence[str], namespace: str = nodeconfig.DEFAULT_NAMESPACE) -> Manifests:
    """Read files, directories and "-". Bad input becomes a Document with problems, and is never raised.

    `namespace` is for objects that name none.
    """
    collector = _Collector(namespace)
    for each in sources:
        collector.add_source(each)
    return collector.manifests


def load_mapping(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Callable[[InputError], str]]:
    """Return the one mapping in a file, and a function that puts the place before an error in one of its fields.

    Raises:
        InputError: With the place in its message.
    """
    try:
        origin = source.read(os.fspath(path))
    except InputError as error:
        message = f"{source.display_name(os.fspath(path))}: {error.message}"
        raise InputError(reason=error.reason, message=message) from None
    try:
        node = _only_mapping(origin)
    except PlacedError as error:
        raise InputError(reason=error.reason, message=f"{origin.place(error.offset)}: {error.message}") from None
    return node.value, lambda error: f"{_locate(origin, node, error)}: {error.message}"


class _Collector:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self.manifests = Manifests([], [])
        self._first_seen: dict[str, tuple[Source, int]] = {}

    def add_source(self, given: str) -> None:
        try:
            paths = source.expand(given)
        except InputError as error:
            self._refuse_file(given, error)
            return
        for path in paths:
            try:
                self._add_file(source.read(path))
            except InputError as error:
                self._refuse_file(path, error)

    def _add_file(self, origin: Source) -> None:
        for each in stream.documents(origin):
            if isinstance(each, Node):
                self._add_object(origin, each, {}, depth=1)
            else:
                self._record(origin, Node(None, each.offset), None, [each])

    def _add_object(self, origin: Source, node: Node, implied: Mapping[str, str], depth: int) -> None:
        try:
            tree.check_depth(node.offset, depth)  # Aliases can put a List in a List, deeper than the text nests.
            raw = {**implied, **_mapping(node)}
            category = kinds.categorize(raw)
            items = _items(node) if category is Category.LIST else None
        except InputError as error:
            self._record(origin, node, None, _first_few(node.faults()) or [error])
            return
        if faults := _first_few(node.faults(skip=items)):
            self._record(origin, node, None, faults)
        if items:
            for _, item in (items.children or {}).values():
                self._add_object(origin, item, kinds.implied_by(raw), depth + 1)
            return
        if category is Category.NODECONFIG and not faults:
            self._add_config(origin, node, raw)
        elif category is Category.STAND_IN and not faults:
            self._add_stand_in(origin, node, raw)
        elif category is Category.FOREIGN and not faults:
            kind, name = wording.dotted((raw["kind"],)), _metadata(node, "name")
            what = f"{kind} {wording.quote(name)}" if name else kind
            self.manifests.notes.append(f"{origin.place(node.offset)}: skipped {what}, which is not Keel's.")

    def _add_stand_in(self, origin: Source, node: Node, raw: Mapping[str, Any]) -> None:
        kind, name = raw["kind"], _metadata(node, "name")
        try:
            data = revision.data_of(raw)
        except (ValueError, TypeError, AttributeError):  # The value is not quoted, as it may be a Secret.
            encoded = "data" if kind == "Secret" else "binaryData"
            message = (
                f"the {kind} has a value that is not text. Quote each one, and write those in {encoded} as base64."
            )
            self._record(origin, node, None, [InputError(reason="InvalidValue", message=message)])
            return
        namespace = _metadata(node, "namespace") or self._namespace
        self.manifests.stand_ins[kind, namespace, name] = InputVersion(kind, name, uid="file", data=data)

    def _add_config(self, origin: Source, node: Node, raw: Mapping[str, Any]) -> None:
        try:
            nodeconfig.parse_as(StrictNodeConfig, raw, node.spelling_of)
        except InvalidConfigError as error:
            self._record(origin, node, None, sorted(error.problems, key=lambda each: node.find(each.field)[0]))
            return
        config = nodeconfig.parse(raw)
        if not _metadata(node, "namespace"):
            metadata = config.metadata.model_copy(update={"namespace": self._namespace})
            config = config.model_copy(update={"metadata": metadata})
        name_field = ("metadata", "name")
        if config.ref.key not in self._first_seen:
            self._first_seen[config.ref.key] = (origin, node.find(name_field)[0])
            self._record(origin, node, config, [])
            return
        first, offset = self._first_seen[config.ref.key]
        message = f"the NodeConfig {config.ref.key} is already defined at {first.place(offset)}. Rename or remove one."
        self._record(origin, node, None, [InputError(reason="DuplicateConfig", message=message, field=name_field)])

    def _record(self, origin: Source, node: Node, config: NodeConfig | None, problems: list[InputError]) -> None:
        name = _metadata(node, "name")
        namespace = _metadata(node, "namespace") or (self._namespace if name else "")
        locate = functools.partial(_locate, origin, node)
        self.manifests.documents.append(Document(name, namespace, config, problems, locate))

    def _refuse_file(self, path: str, error: InputError) -> None:
        self.manifests.documents.append(Document("", "", None, [error], lambda _: source.display_name(path)))


def _locate(origin: Source, node: Node, error: InputError) -> str:
    return origin.place(error.offset if isinstance(error, PlacedError) else node.find(error.field)[0])


def _first_few(faults: Iterable[InputError]) -> list[InputError]:
    """An alias repeats the faults of its anchor, so repeats are dropped."""
    return list(dict.fromkeys(itertools.islice(faults, _MOST_FAULTS)))


def _mapping(node: Node) -> dict[str, Any]:
    if isinstance(node.value, dict):
        return node.value
    mend = (
        "Separate objects with ---, or put them under the items of a kind: List"
        if isinstance(node.value, list)
        else "Write key: value lines, starting with apiVersion and kind"
    )
    message = f"this is {wording.kind_of(node.value)}, not a Kubernetes object. {mend}."
    raise InputError(reason="NotAnObject", message=message)


def _items(node: Node) -> Node:
    items = node.find(("items",))[1]
    if items is None or items.fault or not isinstance(items.value, list | None):
        message = "a List needs items. Put its objects there, each after a dash."
        raise InputError(reason="MissingField", message=message, field=("items",))
    return items


def _metadata(node: Node, key: str) -> str:
    found = node.find(("metadata", key))[1]
    return found.value if found and isinstance(found.value, str) and found.value.isprintable() else ""


def _only_mapping(origin: Source) -> Node:
    nodes = []
    for each in stream.documents(origin)[:2]:
        if isinstance(each, PlacedError):
            raise each
        if fault := next(each.faults(), None):
            raise fault
        nodes.append(each)
    if len(nodes) > 1:
        message = "a second document starts here, but this file takes one mapping. Merge them."
        raise PlacedError(nodes[1].offset, reason="NotAMapping", message=message)
    node = nodes[0] if nodes else Node(None, 0)
    if not isinstance(node.value, dict):
        message = f"the file is {wording.kind_of(node.value)}, not a mapping. Write key: value lines, or {{}} for none."
        raise PlacedError(node.offset, reason="NotAMapping", message=message)
    return node
