"""What a host's own files say about it."""

import platform
from pathlib import Path

from keel.facts import osrelease
from keel.facts.collect import HostFacts
from keel.host import disks, paths

# The kubelet reports Go's name. Where the kernel's is the same (s390x, ppc64le, riscv64), there is no entry.
_GO_ARCHITECTURES = {
    "x86_64": "amd64",
    "aarch64": "arm64",
    "loongarch64": "loong64",
    **dict.fromkeys(("i386", "i486", "i586", "i686"), "386"),
    **dict.fromkeys(("armv5tel", "armv6l", "armv7l", "armv8l"), "arm"),
}


def read(root: Path) -> HostFacts:
    """Read the facts under `root`. A missing file leaves its fields empty."""
    texts = (paths.read_text(root, path) for path in ("/etc/os-release", "/usr/lib/os-release"))
    release = osrelease.parse(next((text for text in texts if text is not None), ""))
    # Kernels before 6.1 have no such file, and the host runs on the same kernel as this process.
    machine = _line(root, "/proc/sys/kernel/arch") or platform.machine()
    return HostFacts(
        hostname=hostname(root),
        os=release.get("ID", ""),
        os_version=release.get("VERSION_ID", ""),
        os_name=release.get("NAME", ""),
        kernel=_line(root, "/proc/sys/kernel/osrelease"),
        boot_id=boot_id(root),
        machine_id=_line(root, "/etc/machine-id"),
        arch=_GO_ARCHITECTURES.get(machine, machine),
        os_like=release.get("ID_LIKE", ""),
        machine=machine,
        disks=disks.read(root),
    )


def hostname(root: Path) -> str:
    return _line(root, "/proc/sys/kernel/hostname")


def boot_id(root: Path) -> str:
    return _line(root, "/proc/sys/kernel/random/boot_id")


def _line(root: Path, path: str) -> str:
    return (paths.read_text(root, path) or "").strip()
