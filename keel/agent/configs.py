"""The NodeConfigs that an agent watches, cut down to what concerns its node."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from keel.api import annotations, nodeconfig, status
from keel.api.nodeconfig import ConfigRef, NodeConfig
from keel.api.selector import LabelSelector
from keel.api.status import NodeEntry
from keel.errors import InputError
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.resources import Object
from keel.kube.watch import Watch


@dataclass(frozen=True)
class StoredConfig:
    ref: ConfigRef
    generation: int
    resource_version: str
    config: NodeConfig | InputError
    selector: LabelSelector | None
    entry: NodeEntry | None
    has_summary: bool
    run_request: str | None
    reverting: bool


class Configs:
    """Calls `on_change` with a NodeConfig's key, and with "" whenever a namespace has first been listed."""

    def __init__(
        self, client: Client, node_name: str, namespaces: Sequence[str], on_change: Callable[[str], None]
    ) -> None:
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

    def get(self, key: str) -> StoredConfig | None:
        """Return the config, unless it is gone, or being deleted with nothing to revert."""
        watch = self._watch_for(key)
        cached = watch.get(key) if watch else None
        return cached.get("stored") if cached else None

    def is_gone(self, key: str) -> bool:
        """Return whether the config is known not to exist. One in a namespace that is not watched may."""
        watch = self._watch_for(key)
        return watch is not None and watch.synced.is_set() and self.get(key) is None

    def _watch_for(self, key: str) -> Watch | None:
        return self._watches.get(None) or self._watches.get(key.partition("/")[0])


def _reduce(node_name: str, raw: Object) -> Object:
    metadata = raw["metadata"]
    reverting = nodeconfig.is_reverting(raw)
    if metadata.get("deletionTimestamp") and not reverting:
        return {}
    metadata.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    config: NodeConfig | InputError
    try:
        config = nodeconfig.parse(raw)
        selector = config.spec.node_selector
    except InputError as error:
        config, selector = error.with_traceback(None), nodeconfig.readable_selector(raw)
        if reverting:
            config = _salvaged(raw)
    stored = StoredConfig(
        ref=ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]),
        generation=metadata["generation"],
        resource_version=metadata["resourceVersion"],
        config=config,
        selector=selector,
        entry=status.entry_of(raw, node_name),
        has_summary="summary" in (raw.get("status") or {}),
        run_request=annotations.run_request_for(metadata.get("annotations", {}), node_name),
        reverting=reverting,
    )
    return {"stored": stored}


def _salvaged(raw: Object) -> NodeConfig:
    """Return what holds back the revert of a malformed config."""
    spec = {"type": "unknown", "suspend": raw["spec"].get("suspend") is True}
    rollout: Object | None = None if raw["spec"].get("rollout") is None else {}
    return nodeconfig.parse({"metadata": raw["metadata"], "spec": spec | {"rollout": rollout}})
