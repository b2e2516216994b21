"""Digests of what stands at a config's paths: content, mode and owner, never times."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from keel.errors import KeelError
from keel.host import mounts, paths

# A mistake such as `path: /var` must not hold up the node. Past these, a path counts as unreadable.
MOST_ENTRIES = 10_000
MOST_BYTES = 1 << 30
_UNREADABLE = "unreadable"
# Whichever /proc they are read through, these are the values of the reader's IPC namespace, and so the pod's.
_OF_THE_READER = re.compile(r"/proc/sys/(kernel/(shm|msg|sem|auto_msgmni)|fs/mqueue)")


def digests(root: Path, host_paths: Iterable[str]) -> dict[str, str]:
    """Return a digest for each path. It covers a link and its target, and all that is below a directory."""
    return {path: _digest(root, path) for path in host_paths}


def same(before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """Return whether the paths are known to be as they were. One that cannot be read may have changed."""
    return before == after and _UNREADABLE not in after.values()


def is_unchanged(root: Path, before: Mapping[str, str]) -> bool:
    return same(before, digests(root, before))


def ends(root: Path, path: str) -> list[Path]:
    """Return where the path leads: one file, or a link and its target."""
    last = paths.resolve(root, path, follow_last=False)
    return [last, paths.resolve(root, path)] if os.path.islink(last) else [last]


def realpaths(root: Path, host_paths: Iterable[str]) -> frozenset[str]:
    """Return the paths as the host would name them. Two spellings of one file give one path."""
    found: set[str] = set()
    depth = len(root.parts)
    for path in host_paths:
        try:
            found.update("/" + "/".join(end.parts[depth:]) for end in ends(root, path))
        except OSError:
            found.add(path)
    return frozenset(found)


def entries(root: Path, path: str) -> list[tuple[Path, os.stat_result]]:
    """Return all that exists at and below the path.

    Raises:
        OSError: Something cannot be read, or there is too much.
    """
    found, size = [], 0
    for entry in _walk(ends(root, path)):
        found.append(entry)
        size += entry[1].st_size
        if len(found) > MOST_ENTRIES or size > MOST_BYTES:
            raise OSError(f"{path} is too large for a footprint")
    return found


def refuse_unanswered_mounts(root: Path, host_paths: Iterable[str]) -> None:
    """Raise KeelError if a path leads into a mount that does not answer, or has one below it."""
    for path in host_paths if mounts.any_remote() else ():
        try:
            entries(root, path)
        except mounts.NoAnswerError as error:
            point = "/" + os.path.relpath(error.filename, root)
            message = f"{path} needs the mount {point}, which does not answer. Fix its server, or unmount it."
            raise KeelError(reason="MountNotAnswering", message=message) from error
        except OSError:  # The role says what else is wrong with the path.
            continue


def _walk(remaining: list[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    while remaining:
        current = remaining.pop()
        mounts.require_answer(str(current))
        try:
            found = current.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        yield current, found
        if stat.S_ISDIR(found.st_mode):
            remaining += sorted(current.iterdir())


def _digest(root: Path, path: str) -> str:
    digest = hashlib.sha256()
    try:
        for entry, found in entries(root, path):
            name = str(entry).removeprefix(str(root).rstrip("/"))
            if _OF_THE_READER.match(name):
                return _UNREADABLE
            digest.update(repr((name, found.st_mode, found.st_uid, found.st_gid, _content(entry, found))).encode())
    except OSError:
        return _UNREADABLE
    return digest.hexdigest()


def _content(path: Path, found: os.stat_result) -> str | None:
    if stat.S_ISLNK(found.st_mode):
        return os.readlink(path)
    if not stat.S_ISREG(found.st_mode):
        return None
    digest = hashlib.sha256()
    # O_NONBLOCK: some of the kernel's files wait for news.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        while block := os.read(descriptor, 1 << 16):
            digest.update(block)
    finally:
        os.close(descriptor)
    return digest.hexdigest()
