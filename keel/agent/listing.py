"""The NodeConfigs that an agent watches, cut down to what concerns its node."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from keel.api import status
from keel.api.status import NodeEntry
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.resources import Object
from keel.kube.watch import Watch


@dataclass(frozen=True)
class Listed:
    metadata: Object
    spec: Object
    entry: NodeEntry | None
    has_summary: bool


class Listing:
    """Calls `on_change` with a NodeConfig's key, and with "" whenever a namespace has first been listed."""

    def __init__(
        self, client: Client, node_name: str, namespaces: Sequence[str], on_change: Callable[[str], None]
    ) -> None:
        self.node_name = node_name
        scopes: Sequence[str | None] = list(namespaces) or [None]
        self._watches = {
            namespace: Watch(
                client,
                resources.NODECONFIGS,
                namespace=namespace,
                transform=functools.partial(_reduce, node_name),
                on_change=on_change,
            )
            for namespace in scopes
        }

    def start(self) -> None:
        for watch in self._watches.values():
            watch.start()

    def stop(self) -> None:
        for watch in self._watches.values():
            watch.stop()

    def unready(self) -> str | None:
        """Return why some NodeConfigs are not known yet."""
        for watch in self._watches.values():
            if not watch.synced.is_set():
                return watch.error.message if watch.error else "NodeConfigs have not been listed yet."
        return None

    def is_healthy(self) -> bool:
        return all(watch.is_healthy() for watch in self._watches.values())

    def is_listing(self) -> bool:
        """Return whether a first list is under way. One that fails does not hold up the other namespaces."""
        return any(not watch.synced.is_set() and watch.error is None for watch in self._watches.values())

    def known(self) -> list[str]:
        return [key for watch in self._watches.values() for key in watch.items()]

    def get(self, key: str) -> Listed | None:
        """Return the same object for as long as nothing changes."""
        watch = self._watch_for(key)
        cached = watch.get(key) if watch else None
        return cached["listed"] if cached else None

    def is_sure_of(self, key: str) -> bool:
        """Return whether the config does not exist if `get` does not find it."""
        watch = self._watch_for(key)
        return watch is not None and watch.synced.is_set()

    def _watch_for(self, key: str) -> Watch | None:
        return self._watches.get(None) or self._watches.get(key.partition("/")[0])


def _reduce(node_name: str, raw: Object) -> Object:
    metadata = raw["metadata"]
    metadata.pop("managedFields", None)
    metadata.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    has_summary = "summary" in (raw.get("status") or {})
    return {"listed": Listed(metadata, raw["spec"], status.entry_of(raw, node_name), has_summary)}
