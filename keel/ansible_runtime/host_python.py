"""Find the host's own Python, from inside the host or outside it."""

import os
import stat
from pathlib import Path

from keel.facts import osrelease
from keel.host import enter, paths

USUAL = "/usr/bin/python3"
_PATH = enter.host_environment()["PATH"].split(":")
# The distribution's come first, since its packages install libraries for them.
_PLACES = tuple(dict.fromkeys((USUAL, "/usr/libexec/platform-python", *(f"{each}/python3" for each in _PATH))))
# A release keeps one minor version as its python3. Red Hat's and its rebuilds' go by the major release.
_RED_HAT = {"8": 6, "9": 9, "10": 12}
_MINOR_VERSIONS = {
    "debian": {"10": 7, "11": 9, "12": 11, "13": 13},
    "ubuntu": {"20.04": 8, "22.04": 10, "24.04": 12},
    "amzn": {"2023": 9},
    **dict.fromkeys(("almalinux", "centos", "ol", "rhel", "rocky"), _RED_HAT),
}


def version_of_release(root: Path) -> tuple[int, ...]:
    """Return what is sure of the version that the host's python3 package has, even if it is not installed."""
    text = paths.read_text(root, "/etc/os-release") or paths.read_text(root, "/usr/lib/os-release")
    release = osrelease.parse(text or "")
    known, version = _MINOR_VERSIONS.get(release.get("ID", ""), {}), release.get("VERSION_ID", "")
    minor = known.get(version) or known.get(version.partition(".")[0])
    return (3, minor) if minor else (3,)


def find(root: Path, wanted: str = "") -> str | None:
    """Return its path in the host. `wanted` is the role's ansible_python_interpreter, and wins if the host has it."""
    name = wanted.removeprefix("/usr/bin/env ").strip()
    directories = [""] if name.startswith("/") else _PATH
    chosen = [os.path.join(directory, name) for directory in directories if name]
    return next((path for path in (*chosen, *_PLACES) if identity(root, path)), None)


def identity(root: Path, path: str | None) -> tuple[int, ...] | None:
    """Return what changes when that program is replaced, and None if there is no such program."""
    try:
        found = os.stat(paths.resolve_as_text(root, path or "/"))
    except (OSError, ValueError):
        return None
    return (found.st_ino, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) and found.st_mode & 0o111 else None
