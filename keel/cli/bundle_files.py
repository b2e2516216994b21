"""The bundles that a local command has at hand, and the types that each config sees."""

import atexit
import contextlib
import dataclasses
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from keel.api.v1 import references
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.references import Input
from keel.api.v1.revision import InputVersion
from keel.api.v1.source import CONFIG_MAP_KEY, MOST_IN_A_CONFIG_MAP
from keel.bundles import archive, unfetched
from keel.bundles.fetcher import Fetcher
from keel.bundles.manifest import BundleFile
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from keel.cli import output
from keel.errors import InputError, KeelError
from keel.manifests import Manifests
from keel.manifests.loaded import ObjectKey
from keel.registry.catalog import Registry
from keel.registry.versions import Bundle


class Types:
    """Unpacks into a temporary directory, which goes when the command ends."""

    def __init__(self, registry: Registry, paths: Sequence[Path] = ()) -> None:
        self.registry = registry
        self._files = [BundleFile.read(path) for path in paths]
        self._loaded = Manifests()
        self._scratch: Path | None = None
        self._registries: dict[str, Registry] = {}

    @property
    def downloader(self) -> Downloader:
        return Downloader(self._read, files=self._files, as_user=True)

    @property
    def scratch(self) -> Path:
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="keel-bundles-"))
            atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
        return self._scratch

    def use(self, loaded: Manifests) -> None:
        """Take ConfigMaps and Secrets from these files, and warn of a bundle that they do not name."""
        self._loaded = loaded
        sources = (each.config.spec.source for each in loaded.documents if each.config)
        named = {each.digest for each in sources if each}
        for file in self._files:
            if not any(map(file.has, named)):
                digests = f"sha256: {file.sha256}, or an oci that ends in @sha256:{file.manifest_digest}"
                output.warning(f"{file.path} is not used, since no spec.source has {digests}.")

    def of(self, config: NodeConfig, *, fetch: bool = False) -> Registry:
        """Return the types that a config sees, or NO_TYPES if its bundle is not at hand. Raises InputError."""
        if (source := config.spec.source) is None:
            return self.registry
        if source.digest not in self._registries:
            name = source.config_map_ref.name if source.config_map_ref else ""
            in_the_files = ("ConfigMap", config.ref.namespace, name) in self._loaded.stand_ins
            if not (fetch or in_the_files or any(each.has(source.digest) for each in self._files)):
                return unfetched.NO_TYPES
            try:
                self._registries[source.digest] = self.registry.with_bundle(self._fetch(config))
            except KeelError as error:
                raise InputError(reason=error.reason, message=error.message, field=("spec", "source")) from None
        return self._registries[source.digest]

    def for_a_plan(self) -> dict[ObjectKey, InputVersion]:
        """Return the files as ConfigMaps, each named after the digest that a config has for it."""
        found = {}
        for config in (each.config for each in self._loaded.documents if each.config):
            digest = config.spec.source.digest if config.spec.source else ""
            for file in (each for each in self._files if each.has(digest)):
                if file.size > MOST_IN_A_CONFIG_MAP:
                    output.note(f"{file.path} is too large to send with the plan, so the agents fetch spec.source.")
                    continue
                version = InputVersion("ConfigMap", digest, "local", data={CONFIG_MAP_KEY: file.path.read_bytes()})
                found["ConfigMap", config.ref.namespace, digest] = version
        return found

    def in_file(self, file: BundleFile) -> Registry:
        """Return the types with a bundle that no config need name."""
        if file.size > archive.MOST_BYTES:
            raise archive.too_large(f"is over {archive.MOST_BYTES >> 20} MiB")
        with file.path.open("rb") as content:
            archive.unpack(content, self.scratch / "files")
        return self.registry.with_bundle(Bundle(self.scratch / "files", file.sha256))

    def _fetch(self, config: NodeConfig) -> Bundle:
        fetcher = Fetcher(Store(self.scratch / "unpacked"), self.downloader)
        with contextlib.closing(fetcher.store):
            fetcher.request(config, lambda: False)
            if isinstance(found := fetcher.get(config), KeelError):
                raise found
            return found

    def _read(self, namespace: str, wanted: Input) -> InputVersion:
        home, name = references.locate(wanted.name, namespace)
        found = self._loaded.stand_ins.get((wanted.kind, home, name))
        if found is None and name != wanted.name:  # As with all that a KeelConfig looks for in Keel's namespace.
            found = self._loaded.without_namespace.get((wanted.kind, name))
        return dataclasses.replace(found, name=wanted.name) if found else InputVersion(wanted.kind, wanted.name)
