"""Where each family of distributions keeps the certificates that it trusts."""

from dataclasses import dataclass
from pathlib import Path

from keel.errors import KeelError
from keel.facts import osrelease
from keel.host import outbound, paths


@dataclass(frozen=True)
class TrustStore:
    anchors: str
    refresh: tuple[str, ...] = ("update-ca-certificates",)
    bundle: str = "/etc/ssl/certs/ca-certificates.crt"
    suffix: str = ".crt"


FAMILIES = {
    "debian ubuntu alpine wolfi": TrustStore("/usr/local/share/ca-certificates"),
    "fedora rhel centos amzn openeuler azurelinux mariner": TrustStore(
        "/etc/pki/ca-trust/source/anchors",
        ("update-ca-trust", "extract"),
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    ),
    "suse opensuse sles": TrustStore("/etc/pki/trust/anchors", bundle="/var/lib/ca-certificates/ca-bundle.pem"),
    "arch archlinux": TrustStore("/etc/ca-certificates/trust-source/anchors", ("trust", "extract-compat")),
    "flatcar": TrustStore("/etc/ssl/certs", suffix=".pem"),
}


def of(root: Path) -> TrustStore:
    text = paths.read_text(root, "/etc/os-release") or paths.read_text(root, "/usr/lib/os-release")
    release = osrelease.parse(text or "")
    own = release.get("ID", "unknown")
    for name in f"{own} {release.get('ID_LIKE', '')}".lower().split():
        for members, store in FAMILIES.items():
            if name in members.split():
                return store
    message = f"Keel knows no trust store for this host (ID={own}). Leave this node out with nodeSelector."
    raise KeelError(reason="NoTrustStore", message=message)


def bundle_of(root: Path) -> Path | None:
    """Return the file of all that a host trusts, even if Keel does not know its family."""
    try:
        candidates = [of(root).bundle]
    except KeelError:
        candidates = list(outbound.BUNDLES)
    return next((file for path in candidates if (file := paths.resolve(root, path)).is_file()), None)
