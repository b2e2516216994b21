"""The NodeConfigs as this node is to run them."""

import dataclasses
import functools
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from keel.agent.inputs.listing import Listed, Listing
from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import annotations, maintenance, nodeconfig
from keel.api.v1.nodeconfig import ConfigRef, NodeConfig
from keel.api.v1.references import Input
from keel.api.v1.selector import LabelSelector
from keel.api.v1.status import NodeEntry
from keel.errors import InputError, KeelError
from keel.kube.keelconfigs import KeelConfigs
from keel.kube.resources import Object
from keel.kube.triggers import Triggers
from keel.reconcile.select.resolve import Candidate


@dataclass(frozen=True)
class StoredConfig:
    ref: ConfigRef
    generation: int
    config: NodeConfig | InputError
    selector: LabelSelector | None
    run_request: str | None
    reverting: bool
    entry: NodeEntry | None = None

    def has_same_spec(self, other: "StoredConfig") -> bool:
        """Compare the effective specs too, since a KeelConfig can change one and leave the generation alone."""

        def gist(of: StoredConfig) -> object:
            return of.ref, of.generation, of.config.message if isinstance(of.config, InputError) else of.config.spec

        return gist(self) == gist(other)

    def inputs(self, labels: Mapping[str, str]) -> list[Input]:
        """Return the ConfigMaps and Secrets that a node with these labels has to follow for it."""
        selected = self.reverting or self.selector is None or self.selector.matches(labels)
        return self.config.spec.inputs if selected and isinstance(self.config, NodeConfig) else []

    def candidate(self, followed: Triggers, labels: Mapping[str, str]) -> Candidate:
        """Return it as a candidate for a pass, with the versions of the inputs that are followed."""
        found = functools.partial(Candidate, self.ref, self.generation, self.selector, self.config)
        try:
            return found(followed.versions(self.ref.namespace, self.inputs(labels)))
        except KeelError as error:
            return found(error)


class StoredEntries(Protocol):
    """This node's entries, as the API server holds them."""

    def unready(self) -> str | None: ...

    def entry(self, key: str) -> NodeEntry | None: ...


class Configs:
    """The listed NodeConfigs, with the present KeelConfigs applied."""

    def __init__(self, listing: Listing, keelconfigs: KeelConfigs, entries: StoredEntries) -> None:
        self._entries = entries
        self._listing = listing
        self._keelconfigs = keelconfigs
        self._made: dict[str, tuple[Listed, EffectiveConfig, StoredConfig | None]] = {}
        self._lock = threading.Lock()

    @property
    def effective(self) -> EffectiveConfig | None:
        return self._keelconfigs.current

    def unready(self) -> str | None:
        """Return why some NodeConfigs are not known yet."""
        return self._keelconfigs.unready() or self._listing.unready() or self._entries.unready()

    def is_listing(self) -> bool:
        return self.effective is None or self._listing.is_listing() or self._entries.unready() is not None

    def is_behind(self) -> bool:
        """Return whether any spec has yet to be fetched."""
        return self.is_listing() or self._listing.any_pending()

    def get(self, key: str) -> StoredConfig | None:
        """Return the config, unless it is pending, gone, or being deleted with nothing to revert."""
        with self._lock:
            listed, effective, made = self._listing.get(key), self.effective, self._made.pop(key, None)
            if listed is None or effective is None:
                return None
            if not (made and made[0] == listed and made[1] is effective):
                made = listed, effective, _stored(listed, effective, self._listing.node_name)
            self._made[key] = made
        return made[2] and dataclasses.replace(made[2], entry=self._entries.entry(key))

    def is_gone(self, key: str) -> bool:
        """Return whether the config is known not to exist. One in a namespace that is not watched may."""
        if (effective := self.effective) is None:
            return False
        listed = self._listing.get(key)
        return self._listing.is_gone(key) or bool(listed and not _stored(listed, effective, self._listing.node_name))


def _stored(listed: Listed, effective: EffectiveConfig, node_name: str) -> StoredConfig | None:
    metadata, raw = listed.metadata, {"metadata": listed.metadata, "spec": listed.spec}
    patched = effective.patched(raw)
    reverting = nodeconfig.is_reverting(patched)
    if metadata.get("deletionTimestamp") and not reverting:
        return None
    config: NodeConfig | InputError
    try:
        config = effective.parse(raw)
        selector = config.spec.node_selector
    except InputError as error:
        config = _salvaged(patched) if reverting else error.with_traceback(None)
        selector = nodeconfig.readable_selector(patched)
    return StoredConfig(
        ref=ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]),
        generation=metadata["generation"],
        config=config,
        selector=selector,
        run_request=annotations.run_request_for(metadata.get("annotations", {}), node_name),
        reverting=reverting,
    )


def _salvaged(raw: Mapping[str, Any]) -> NodeConfig:
    """Return what holds back the revert of a malformed config."""
    spec: Object = {"type": "unknown", "suspend": raw["spec"].get("suspend") is True}
    level = raw["spec"].get("disruption") or None
    spec["disruption"] = level if level in (None, *maintenance.LEVELS) else "Drain"
    spec["rollout"] = None if raw["spec"].get("rollout") is None and not level else {}
    return nodeconfig.parse({"metadata": raw["metadata"], "spec": spec})
