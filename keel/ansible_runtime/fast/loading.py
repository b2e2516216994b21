"""Have the playbook server load less."""

import sys
import types
from collections.abc import Iterator
from typing import Any

import yaml
from ansible.executor import playbook_executor
from ansible.utils.collection_loader import _collection_finder


def install() -> None:
    _read_redirects_as_a_stream()
    # Relies on PlaybookExecutor using these only to load every such plugin for its workers. A task loads its own.
    for name in ("become_loader", "connection_loader", "shell_loader"):
        getattr(playbook_executor, name)
        setattr(playbook_executor, name, types.SimpleNamespace(all=lambda **_: ()))


def _read_redirects_as_a_stream() -> None:
    """Relies on _meta_yml_to_dict giving every scalar as text. As a graph of nodes, the table leaves 8 MiB of holes."""
    read = _collection_finder._meta_yml_to_dict
    _collection_finder._meta_yml_to_dict = lambda text, source: (
        parse(text) if source[0] == "ansible.builtin" else read(text, source)
    )


def parse(text: bytes) -> Any:
    events = yaml.parse(text, yaml.CBaseLoader)
    return _value(next(each for each in events if isinstance(each, yaml.MappingStartEvent)), events, {})


def _value(event: Any, events: Iterator[Any], anchors: dict[str, Any]) -> Any:
    value: Any
    if isinstance(event, yaml.ScalarEvent):
        value = sys.intern(event.value)
    elif isinstance(event, yaml.AliasEvent):
        return anchors[str(event.anchor)]
    else:
        items = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            items.append(_value(inner, events, anchors))
        value = items if isinstance(event, yaml.SequenceStartEvent) else dict(zip(items[::2], items[1::2], strict=True))
    if event.anchor:
        anchors[event.anchor] = value
    return value
