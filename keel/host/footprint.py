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
ITSELF = "/."
"""A path with this ending is shallow: it covers neither what is below a directory, nor the target of a link."""
_UNREADABLE = "unreadable"
# Whichever /proc they are read through, these are the values of the reader's IPC namespace, and so the pod's.
_OF_THE_READER = re.compile(r"/proc/sys/(kernel/(shm|msg|sem|auto_msgmni)|fs/mqueue)")


def is_shallow(path: str) -> bool:
    return path.endswith(ITSELF)


def plain(path: str) -> str:
    """Return the path as people write it."""
    return (path.removesuffix(ITSELF).rstrip("/") or "/") if is_shallow(path) else path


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
    return list(map(Path, _ends(root, path)))


def realpaths(root: Path, host_paths: Iterable[str]) -> frozenset[str]:
    """Return the paths as the host would name them. Two spellings of one file give one path."""
    found: set[str] = set()
    for path in host_paths:
        try:
            found.update(_on_the_host(root, end) or "/" for end in _ends(root, path))
        except OSError:
            found.add(plain(path))
    return frozenset(found)


def entries(root: Path, path: str) -> list[tuple[Path, os.stat_result]]:
    """Return all that exists at and below the path.

    Raises:
        OSError: Something cannot be read, or there is too much.
    """
    return [(Path(entry), found) for entry, found in _entries(root, path)]


def refuse_unanswered_mounts(root: Path, host_paths: Iterable[str]) -> None:
    """Raise KeelError if a path leads into a mount that does not answer, or has one below it."""
    for path in host_paths if mounts.any_remote() else ():
        try:
            _entries(root, path)
        except mounts.NoAnswerError as error:
            point = "/" + os.path.relpath(error.filename, root)
            message = f"{plain(path)} needs the mount {point}, which does not answer. Fix its server, or unmount it."
            raise KeelError(reason="MountNotAnswering", message=message) from error
        except OSError:  # The role says what else is wrong with the path.
            continue


def _ends(root: Path, path: str) -> list[str]:
    last = paths.resolve_as_text(root, plain(path), follow_last=False)
    return [last, paths.resolve_as_text(root, path)] if os.path.islink(last) and not is_shallow(path) else [last]


def _on_the_host(root: Path, entry: str) -> str:
    return entry.removeprefix(str(root).rstrip("/"))


def _entries(root: Path, path: str) -> list[tuple[str, os.stat_result]]:
    found, size = [], 0
    for entry in _walk(_ends(root, path), descend=not is_shallow(path)):
        found.append(entry)
        size += entry[1].st_size
        if len(found) > MOST_ENTRIES or size > MOST_BYTES:
            raise OSError(f"{path} is too large for a footprint")
    return found


def _walk(remaining: list[str], *, descend: bool) -> Iterator[tuple[str, os.stat_result]]:
    while remaining:
        current = remaining.pop()
        mounts.require_answer(current)
        try:
            found = os.lstat(current)
        except (FileNotFoundError, NotADirectoryError):
            continue
        yield current, found
        if descend and stat.S_ISDIR(found.st_mode):
            remaining += (os.path.join(current, name) for name in sorted(os.listdir(current)))


def _digest(root: Path, path: str) -> str:
    digest = hashlib.sha256()
    try:
        for entry, found in _entries(root, path):
            name = _on_the_host(root, entry)
            if _OF_THE_READER.match(name):
                return _UNREADABLE
            digest.update(repr((name, found.st_mode, found.st_uid, found.st_gid, _content(entry, found))).encode())
            if is_shallow(path) and stat.S_ISLNK(found.st_mode) and paths.is_directory(root, path):
                behind = paths.resolve(root, path).stat()  # The link may stand in for a directory.
                digest.update(repr((behind.st_mode, behind.st_uid, behind.st_gid)).encode())
    except OSError:
        return _UNREADABLE
    return digest.hexdigest()


def _content(path: str, found: os.stat_result) -> str | None:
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
