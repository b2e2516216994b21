"""Find the files of /proc/sys and /sys that a path with `*` stands for."""

import contextlib
import os
import re
from pathlib import Path

from keel.host import paths


def expand(root: Path, pattern: str) -> list[str]:
    """Return the matching files, cpu2 before cpu10. A `*` is any part of one name, and no other sign is special."""
    found = [""]
    for part in filter(None, pattern.split("/")):
        found = [f"{parent}/{name}" for parent in found for name in _names(root, parent, part)]
    return [path for path in found if os.path.isfile(paths.resolve(root, path))]


def _names(root: Path, parent: str, part: str) -> list[str]:
    if "*" not in part:
        return [part]
    wanted = re.compile(".*".join(map(re.escape, re.split(r"\*+", part))))
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        names = filter(wanted.fullmatch, os.listdir(paths.resolve(root, parent)))
        return sorted(names, key=lambda name: (len(name), name))
    return []
