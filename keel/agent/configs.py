"""The NodeConfigs as this node is to run them."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from keel.agent.listing import Listed, Listing
from keel.api import annotations, nodeconfig
from keel.api.nodeconfig import ConfigRef, NodeConfig
from keel.api.selector import LabelSelector
from keel.api.site import Site
from keel.api.status import NodeEntry
from keel.errors import InputError
from keel.kube.resources import Object
from keel.kube.sites import Sites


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

    def asks_the_same_as(self, other: "StoredConfig") -> bool:
        """A KeelConfig can change what is asked and leave the generation alone."""

        def gist(of: StoredConfig) -> object:
            return of.ref, of.generation, of.config.message if isinstance(of.config, InputError) else of.config.spec

        return gist(self) == gist(other)


class Configs:
    """The listed NodeConfigs under the site's present configuration."""

    def __init__(self, listing: Listing, sites: Sites) -> None:
        self.listing = listing
        self._sites = sites
        self._made: dict[str, tuple[Listed, Site, StoredConfig | None]] = {}
        self._lock = threading.Lock()

    @property
    def site(self) -> Site | None:
        return self._sites.current

    def unready(self) -> str | None:
        """Return why some NodeConfigs are not known yet."""
        return self._sites.unready() or self.listing.unready()

    def is_listing(self) -> bool:
        return self.site is None or self.listing.is_listing()

    def known(self) -> list[str]:
        return self.listing.known()

    def get(self, key: str) -> StoredConfig | None:
        """Return the config, unless it is gone, or being deleted with nothing to revert."""
        with self._lock:
            listed, site, made = self.listing.get(key), self.site, self._made.pop(key, None)
            if listed is None or site is None:
                return None
            if not (made and made[0] is listed and made[1] is site):
                made = listed, site, _stored(listed, site, self.listing.node_name)
            self._made[key] = made
            return made[2]

    def is_gone(self, key: str) -> bool:
        """Return whether the config is known not to exist. One in a namespace that is not watched may."""
        return self.site is not None and self.listing.is_sure_of(key) and self.get(key) is None


def _stored(listed: Listed, site: Site, node_name: str) -> StoredConfig | None:
    metadata, raw = listed.metadata, {"metadata": listed.metadata, "spec": listed.spec}
    patched = site.patched(raw)
    reverting = nodeconfig.is_reverting(patched)
    if metadata.get("deletionTimestamp") and not reverting:
        return None
    config: NodeConfig | InputError
    try:
        config = site.parse(raw)
        selector = config.spec.node_selector
    except InputError as error:
        config = _salvaged(patched) if reverting else error.with_traceback(None)
        selector = nodeconfig.readable_selector(patched)
    return StoredConfig(
        ref=ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]),
        generation=metadata["generation"],
        resource_version=metadata["resourceVersion"],
        config=config,
        selector=selector,
        entry=listed.entry,
        has_summary=listed.has_summary,
        run_request=annotations.run_request_for(metadata.get("annotations", {}), node_name),
        reverting=reverting,
    )


def _salvaged(raw: Mapping[str, Any]) -> NodeConfig:
    """Return what holds back the revert of a malformed config."""
    spec = {"type": "unknown", "suspend": raw["spec"].get("suspend") is True}
    rollout: Object | None = None if raw["spec"].get("rollout") is None else {}
    return nodeconfig.parse({"metadata": raw["metadata"], "spec": spec | {"rollout": rollout}})
