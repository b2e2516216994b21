"""A bundle's OCI manifest. It is a function of the file alone, so its digest is known with no registry."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keel.bundles import archive
from keel.errors import InputError, KeelError

MEDIA_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG = b"{}"
# The config's type names the artifact, which registries from before OCI 1.1 accept too.
_CONFIG_TYPE = "application/vnd.keel.bundle.config.v1+json"
_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"


@dataclass(frozen=True)
class BundleFile:
    path: Path
    sha256: str
    size: int

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls(path, hashlib.file_digest(file, "sha256").hexdigest(), file.tell())
        except OSError as error:
            message = f"{path}: cannot be read: {error.strerror}. Give a file that keel bundle build wrote."
            raise InputError(reason="InvalidBundle", message=message) from error

    @classmethod
    def of(cls, content: bytes) -> Self:
        """Describe one that has no path."""
        return cls(Path(), sha256_of(content), len(content))

    @property
    def manifest(self) -> bytes:
        """The bytes to push. Any change to them changes every bundle's digest."""
        config = {"mediaType": _CONFIG_TYPE, "digest": f"sha256:{sha256_of(CONFIG)}", "size": len(CONFIG)}
        layer = {"mediaType": _LAYER_TYPE, "digest": f"sha256:{self.sha256}", "size": self.size}
        titled = layer | {"annotations": {"org.opencontainers.image.title": "bundle.tar.gz"}}
        fields = {"schemaVersion": 2, "mediaType": MEDIA_TYPE, "config": config, "layers": [titled]}
        return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()

    @property
    def manifest_digest(self) -> str:
        return sha256_of(self.manifest)

    def has(self, digest: str) -> bool:
        return digest in (self.sha256, self.manifest_digest)


def sha256_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def layer_of(manifest: bytes, origin: str) -> str:
    """Return the SHA-256 of the file that a manifest names."""
    try:
        (layer,) = json.loads(manifest)["layers"]
        if layer["size"] > archive.MOST_BYTES:
            raise archive.too_large(f"is over {archive.MOST_BYTES >> 20} MiB")
        (sha256,) = re.findall(r"\Asha256:([0-9a-f]{64})\Z", layer["digest"])
    except (ValueError, TypeError, LookupError, RecursionError):
        message = f"{origin} is not a bundle, which has exactly one layer. Paste what keel bundle push prints."
        raise KeelError(reason="InvalidBundle", message=message) from None
    return str(sha256)
