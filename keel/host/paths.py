"""Paths as the host sees them, for a process that has not entered its root."""

import errno
import os
import stat
from pathlib import Path

from keel.host import mounts

_MAX_LINKS = 40  # The kernel's own limit.
_MAX_TEXT_BYTES = 1 << 20


def resolve(root: Path, path: str, *, follow_last: bool = True) -> Path:
    """Follow links and `..` as a chroot would, so that the result is never outside `root`."""
    return Path(_walk(root, path, follow_last, []))


def resolve_as_text(root: Path, path: str, *, follow_last: bool = True) -> str:
    """As `resolve`, for what is done in every run: a Path costs more than a system call."""
    return _walk(root, path, follow_last, [])


def trail(root: Path, path: str) -> list[Path]:
    """Return every name that the path leads through, in order, whether or not it exists."""
    steps: list[str] = []
    _walk(root, path, True, steps)
    return list(map(Path, steps))


def _walk(root: Path, path: str, follow_last: bool, steps: list[str]) -> str:
    top = str(root).rstrip("/")
    resolved: list[str] = []
    remaining = path.split("/")
    links = 0
    while remaining:
        name = remaining.pop(0)
        if name in ("", "."):
            continue
        if name == "..":
            del resolved[-1:]
            continue
        candidate = "/".join((top, *resolved, name))
        steps.append(candidate)
        mounts.require_answer(candidate)
        if (remaining or follow_last) and os.path.islink(candidate):
            links += 1
            if links > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            target = os.readlink(candidate)
            if target.startswith("/"):
                resolved.clear()
            remaining[:0] = target.split("/")
        else:
            resolved.append(name)
    return "/".join((top, *resolved)) or "/"


def is_directory(root: Path, path: str) -> bool:
    try:
        return os.path.isdir(resolve_as_text(root, path))
    except OSError:
        return False


def read_text(root: Path, path: str) -> str | None:
    """Return a small regular file of the host, or None if it has no such readable file."""
    try:
        found = resolve_as_text(root, path)
        # O_NONBLOCK: opening a FIFO would wait for a writer.
        with open(found, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return None
            return file.read(_MAX_TEXT_BYTES).decode(errors="replace")
    except OSError:
        return None
