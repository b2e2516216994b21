"""The types that each config sees: the process's own, and before them those of the config's bundle."""

import contextlib
from collections.abc import Callable, Collection
from pathlib import Path

from keel.api.v1.nodeconfig import NodeConfig
from keel.bundles import store
from keel.bundles.fetcher import Fetcher
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.reconcile.select import decide, digests
from keel.reconcile.select.resolve import Resolved
from keel.registry.catalog import Registry
from keel.registry.types import ConfigType
from keel.render import render
from keel.state.originals import Originals


class Types:
    def __init__(
        self, registry: Registry, fetcher: Fetcher | None, state_dir: Path, cancelled: Callable[[], bool]
    ) -> None:
        self.registry = registry
        self._fetcher, self._cancelled = fetcher, cancelled
        self._originals = Originals(state_dir)
        self._with_bundles: dict[str, Registry] = {}

    def use(self, registry: Registry) -> None:
        """Take a registry whose roles paths have been listed again."""
        if registry.roles != self.registry.roles:
            self._with_bundles = {}
        self.registry = registry

    def refresh(self, names: Collection[str]) -> None:
        """Read these added roles again, and drop what was read of bundles that have gone."""
        self.registry = self.registry.refreshed(names)
        kept = (
            (digest, each) for digest, each in self._with_bundles.items() if each.bundle and each.bundle.path.exists()
        )
        self._with_bundles = {digest: each.refreshed(names) for digest, each in kept}

    def request(self, resolved: Resolved, facts: Facts) -> bool:
        """Have the config's bundle fetched, if this node needs it. Return False while that is under way."""
        config = resolved.candidate.config
        if self._fetcher is None or isinstance(config, KeelError) or not self._is_needed(resolved, config, facts):
            return True
        return self._fetcher.request(config, self._cancelled, resolved.candidate.run_request)

    def forget(self, key: str) -> None:
        if self._fetcher:
            self._fetcher.forget(key)

    def find(self, config: NodeConfig) -> list[ConfigType | KeelError | None]:
        """Return each of the config's types, or why it is missing. One is the same object as long as its files are."""
        try:
            return list(map(self.of(config).find, config.spec.types))
        except KeelError as error:
            return [error.with_traceback(None)]

    def role_digest(self, config: NodeConfig | KeelError) -> str | None:
        """Return the version of the config's added role. It has none while the node lacks its bundle."""
        with contextlib.suppress(KeelError):
            return None if isinstance(config, KeelError) else digests.of_added_roles(config, self.of(config))
        return None

    def of(self, config: NodeConfig) -> Registry:
        """Raises KeelError if the node lacks the config's bundle."""
        if config.spec.source and self._fetcher and isinstance(found := self._fetcher.get(config), KeelError):
            raise found.with_traceback(None)
        return self.with_digest(config.spec.source.digest if config.spec.source else "")

    def with_digest(self, digest: str) -> Registry:
        """Return the types with a bundle that is on the node, or with none for an empty digest."""
        if not digest:
            return self.registry
        if (bundle := self._fetcher.store.find(digest) if self._fetcher else None) is None:
            raise store.missing(digest)
        if digest not in self._with_bundles:
            self._with_bundles[digest] = self.registry.with_bundle(bundle)
        return self._with_bundles[digest]

    def _is_needed(self, resolved: Resolved, config: NodeConfig, facts: Facts) -> bool:
        source, inputs = config.spec.source, resolved.candidate.inputs
        if source is None or resolved.suspended or not isinstance(inputs, tuple):
            return False
        with contextlib.suppress(KeelError):  # The run reports it, and needs no bundle for that.
            if resolved.reverting:
                records = map(self._originals.read, self._originals.of_config(resolved.ref.key))
                return any(source.digest in each.bundles for each in records)
            return decide.selects(resolved, facts.node.labels) and render.applies(config, facts, inputs)
        return False
