"""The NodeConfigs and KeelConfigs in the files that -f names."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from keel.api.v1 import keelconfig, nodeconfig, revision
from keel.api.v1.nodeconfig import InvalidConfigError, NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import wording
from keel.errors import InputError
from keel.manifests import directories, hints, kinds, kustomize, source, stream, tree
from keel.manifests.kinds import Category
from keel.manifests.loaded import Document, KeelConfigDocument, Manifests
from keel.manifests.source import PositionedError, SourceText
from keel.manifests.strict import StrictKeelConfig, StrictNodeConfig
from keel.manifests.tree import Node

_MOST_FAULTS = 100
_MOST_FOREIGN_NOTES = 5


def load(
    sources: Sequence[str], namespace: str = nodeconfig.DEFAULT_NAMESPACE, home: str = keelconfig.DEFAULT_NAMESPACE
) -> Manifests:
    """Read files, directories, kustomizations and "-". Bad input becomes a Document with problems, and is never raised.

    `namespace` is for objects that name none. A KeelConfig that names none is in `home`.
    """
    collector = _Collector(namespace, home)
    for each in sources:
        collector.add_source(each)
    if (more := collector.foreign - _MOST_FOREIGN_NOTES) > 0:
        collector.manifests.notes.append(f"skipped objects that are not Keel's: {more} more.")
    return collector.manifests


def load_mapping(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Callable[[InputError], str]]:
    """Return the one mapping in a file, and a function that puts the position before an error in one of its fields.

    Raises:
        InputError: With the position in its message.
    """
    try:
        origin = source.read(os.fspath(path))
    except InputError as error:
        raise error.reworded(f"{source.display_name(os.fspath(path))}: {error.message}") from None
    try:
        node = _only_mapping(origin)
    except PositionedError as error:
        raise error.reworded(f"{origin.position(error.offset)}: {error.message}") from None
    return node.value, lambda error: f"{_locate(origin, node, error)}: {error.message}"


class _Collector:
    def __init__(self, namespace: str, home: str) -> None:
        self._home = home
        self._namespace = namespace
        self.manifests = Manifests()
        self.foreign = 0
        self._first_seen: dict[str, tuple[SourceText, int]] = {}
        self._files_read: set[str] = set()

    def add_source(self, given: str) -> None:
        if isinstance(given, kustomize.Kustomization):
            self._add_built(given)
            return
        listing = directories.expand(given)
        self.manifests.notes.extend(listing.notes)
        self.manifests.skipped.extend(listing.notes)
        for path, fault in listing.unreadable:
            self._refuse_file(path, fault)
        for path in listing.files:
            real = path if path == source.STDIN else os.path.realpath(path)
            if real in self._files_read:  # By a link, or by a directory and one inside it.
                continue
            self._files_read.add(real)
            try:
                self._add_file(source.read(path))
            except InputError as error:
                self._refuse_file(path, error)

    def _add_built(self, directory: str) -> None:
        try:
            origin, warnings = kustomize.build(directory)
        except InputError as error:
            self._refuse_file(directory, error)
            return
        self.manifests.notes.extend(warnings)
        self._add_file(origin)

    def _add_file(self, origin: SourceText) -> None:
        for each, text in stream.documents(origin):
            if isinstance(each, Node) and kustomize.is_transformer_settings(each.value):
                self.manifests.notes.append(f"{origin.position(each.offset)}: skipped settings for kustomize.")
            elif isinstance(each, Node):
                self._add_object(origin, each, {}, depth=1)
            elif kinds.mentions_keelconfig(text):
                self._record_keelconfig(origin, Node(None, each.offset), None, [each])
            else:
                self._record(origin, Node(None, each.offset), None, [each])

    def _add_object(self, origin: SourceText, node: Node, implied: Mapping[str, str], depth: int) -> None:
        try:
            if depth > tree.MAX_DEPTH:  # Aliases can put a List in a List, deeper than the text nests.
                raise hints.past_limit(node.offset, tree.new_budget().too_deep())
            raw = {**implied, **_mapping(node)}
            category = kinds.categorize(raw)
            items = _items(node) if category is Category.LIST else None
        except InputError as error:
            self._refuse(origin, node, implied, _first_few(node.faults()) or [error])
            return
        if faults := _first_few(node.faults(skip=items)):
            self._refuse(origin, node, implied, faults)
        if items:
            for _, item in items.children.values():
                self._add_object(origin, item, kinds.implied_by(raw), depth + 1)
        elif faults:
            return
        elif category is Category.NODECONFIG:
            self._add_config(origin, node, raw)
        elif category is Category.KEELCONFIG:
            self._add_keelconfig(origin, node, raw)
        elif category is Category.STAND_IN:
            self._add_stand_in(origin, node, raw)
        else:
            kind, name = wording.dotted((raw["kind"],)), _metadata(node, "name")
            what = f"{kind} {wording.quote(name)}" if name else kind
            self.foreign += 1
            if self.foreign <= _MOST_FOREIGN_NOTES:
                self.manifests.notes.append(f"{origin.position(node.offset)}: skipped {what}, which is not Keel's.")

    def _add_stand_in(self, origin: SourceText, node: Node, raw: Mapping[str, Any]) -> None:
        kind, name = raw["kind"], _metadata(node, "name")
        try:
            data = revision.data_of(raw)
        except (ValueError, TypeError, AttributeError):  # The value is not quoted, as it may be a Secret.
            encoded = "data" if kind == "Secret" else "binaryData"
            message = (
                f"the {kind} has a value that is not text. Quote each one, and write those in {encoded} as base64."
            )
            self._refuse(origin, node, raw, [InputError(reason="InvalidValue", message=message)])
            return
        namespace = _metadata(node, "namespace") or self._namespace
        self.manifests.stand_ins[kind, namespace, name] = InputVersion(kind, name, uid="file", data=data)
        if not _metadata(node, "namespace"):
            self.manifests.without_namespace[kind, name] = self.manifests.stand_ins[kind, namespace, name]

    def _add_config(self, origin: SourceText, node: Node, raw: Mapping[str, Any]) -> None:
        try:
            nodeconfig.parse_as(StrictNodeConfig, raw, None if origin.is_built else node.spelling_of)
        except InvalidConfigError as error:
            self._record(origin, node, None, _in_file_order(error.problems, node))
            return
        config = nodeconfig.parse(raw)
        if not _metadata(node, "namespace"):
            metadata = config.metadata.model_copy(update={"namespace": self._namespace})
            config = config.model_copy(update={"metadata": metadata})
        repeats = self._repeats(origin, node, f"NodeConfig {config.ref.key}")
        self._record(origin, node, None if repeats else config, repeats)

    def _add_keelconfig(self, origin: SourceText, node: Node, raw: Mapping[str, Any]) -> None:
        try:
            spec = nodeconfig.parse_as(StrictKeelConfig, raw, None if origin.is_built else node.spelling_of).spec
        except InvalidConfigError as error:
            self._record_keelconfig(origin, node, None, _in_file_order(error.problems, node))
            return
        key = f"{_metadata(node, 'namespace') or self._home}/{_metadata(node, 'name')}"
        repeats = self._repeats(origin, node, f"KeelConfig {key}")
        self._record_keelconfig(origin, node, None if repeats else spec, repeats)

    def _repeats(self, origin: SourceText, node: Node, title: str) -> list[InputError]:
        name_field = ("metadata", "name")
        if title not in self._first_seen:
            self._first_seen[title] = (origin, node.find(name_field)[0])
            return []
        first, offset = self._first_seen[title]
        message = f"the {title} is already defined at {first.position(offset)}. Rename or remove one."
        return [InputError(reason="DuplicateConfig", message=message, field=name_field)]

    def _record(self, origin: SourceText, node: Node, config: NodeConfig | None, found: list[InputError]) -> None:
        name = _metadata(node, "name")
        namespace = _metadata(node, "namespace") or (self._namespace if name else "")
        locate = functools.partial(_locate, origin, node, namespace=namespace)
        self.manifests.documents.append(Document(name, namespace, found, locate, config))

    def _record_keelconfig(
        self, origin: SourceText, node: Node, spec: keelconfig.KeelConfigSpec | None, found: list[InputError]
    ) -> None:
        name = _metadata(node, "name")
        namespace = _metadata(node, "namespace") or (self._home if name else "")
        locate = functools.partial(_locate, origin, node, namespace=namespace)
        self.manifests.keelconfigs.append(KeelConfigDocument(name, namespace, found, locate, spec))

    def _refuse(self, origin: SourceText, node: Node, implied: Mapping[str, str], found: list[InputError]) -> None:
        raw = {**implied, **node.value} if isinstance(node.value, dict) else {}
        items = node.value if isinstance(node.value, list) else [raw]
        if any(isinstance(each, dict) and kinds.is_meant_as_keelconfig(each) for each in items):
            self._record_keelconfig(origin, node, None, found)
            return
        if raw.get("kind") == "ConfigMap":
            namespace = _metadata(node, "namespace") or self._namespace
            self.manifests.refused.add(("ConfigMap", namespace, _metadata(node, "name")))
        self._record(origin, node, None, found)

    def _refuse_file(self, path: str, error: InputError) -> None:
        self.manifests.documents.append(Document("", "", [error], lambda _: source.display_name(path)))


def _locate(origin: SourceText, node: Node, error: InputError, namespace: str = "") -> str:
    if origin.is_built:
        return ": ".join(filter(None, (origin.name, _title(node, namespace), _unnamed_field(node, error))))
    if isinstance(error, PositionedError):
        return origin.position(error.offset)
    item = f": {wording.dotted(node.json_path)}" if node.json_path else ""
    return origin.position(node.find(error.field)[0]) + item


def _title(node: Node, namespace: str) -> str:
    kind, name = node.find(("kind",))[1], _metadata(node, "name")
    shown = wording.dotted((kind.value,)) if kind and isinstance(kind.value, str) else ""
    return f"{shown} {namespace}/{name}".lstrip() if name else shown


def _unnamed_field(node: Node, error: InputError) -> str:
    """Return the field at fault, unless the message names it."""
    field = node.path_to(error) if isinstance(error, PositionedError) else error.field
    return wording.dotted(field) if field and wording.dotted(field) not in error.message else ""


def _in_file_order(found: list[InputError], node: Node) -> list[InputError]:
    return sorted(found, key=lambda each: node.find(each.field)[0])


def _first_few(faults: Iterable[InputError]) -> list[InputError]:
    """Return the first faults, each once: an alias repeats those of its anchor."""
    return list(dict.fromkeys(itertools.islice(faults, _MOST_FAULTS)))


def _mapping(node: Node) -> dict[str, Any]:
    if isinstance(node.value, dict):
        return node.value
    fix = (
        "Separate objects with ---, or put them under the items of a kind: List"
        if isinstance(node.value, list)
        else "Write key: value lines, starting with apiVersion and kind"
    )
    message = f"this is {wording.kind_of(node.value)}, not a Kubernetes object. {fix}."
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


def _only_mapping(origin: SourceText) -> Node:
    nodes = []
    for each, _ in stream.documents(origin)[:2]:
        if isinstance(each, PositionedError):
            raise each
        if fault := next(each.faults(), None):
            raise fault
        nodes.append(each)
    if len(nodes) > 1:
        message = "a second document starts here, but this file takes one mapping. Merge them."
        raise PositionedError(nodes[1].offset, reason="NotAMapping", message=message)
    node = nodes[0] if nodes else Node(None, 0)
    if not isinstance(node.value, dict):
        message = f"the file is {wording.kind_of(node.value)}, not a mapping. Write key: value lines, or {{}} for none."
        raise PositionedError(node.offset, reason="NotAMapping", message=message)
    return node
