"""Find the host's own Python, from inside the host or outside it."""

import os
from pathlib import Path

from keel.host import enter, paths

USUAL = "/usr/bin/python3"
# The distribution's come first, since its packages install libraries for them.
_PLACES = (
    USUAL,
    "/usr/libexec/platform-python",
    *(f"{directory}/python3" for directory in enter.host_environment()["PATH"].split(":")),
)


def find(root: Path, wanted: str = "") -> str | None:
    """Return its path in the host. `wanted` is the role's ansible_python_interpreter, and wins if the host has it."""
    name = wanted.removeprefix("/usr/bin/env ").strip()
    directories = [""] if name.startswith("/") else enter.host_environment()["PATH"].split(":")
    chosen = [os.path.join(directory, name) for directory in directories if name]
    return next((path for path in (*chosen, *_PLACES) if identity(root, path)), None)


def identity(root: Path, path: str | None) -> tuple[int, ...] | None:
    """Return what changes when that program is replaced, and None if there is no such program."""
    try:
        found = os.stat(program := paths.resolve(root, path or "/"))
    except (OSError, ValueError):
        return None
    return (found.st_ino, found.st_mtime_ns) if os.path.isfile(program) and found.st_mode & 0o111 else None
