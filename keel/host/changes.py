"""inotify over footprints. An event is only a hint: digests tell whether anything has really changed."""

import contextlib
import errno
import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import inotify_simple
import structlog
from inotify_simple import flags

from keel.errors import KeelError
from keel.host import footprint, paths

_ENTRIES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_ITSELF = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.DELETE_SELF | flags.MOVE_SELF
_ANY_NAME = None

log = structlog.get_logger()


class ChangeWatcher:
    """Calls `on_change(key)` when one of the key's paths may have changed. The caller then calls `follow` again."""

    _UNWATCHED = "drift waits for the interval, as a path cannot be watched"

    def __init__(self, root: Path, on_change: Callable[[str], None]) -> None:
        self._root = root
        self._on_change = on_change
        self._lock = threading.Lock()
        self._opened = threading.Event()
        self._inotify: inotify_simple.INotify | None = None
        self._interests: dict[int, dict[str | None, set[str]]] = {}
        """For each watch: the keys that care about one name in it, or about all."""
        self._followed: dict[str, set[tuple[int, str | None]]] = {}

    def follow(self, key: str, host_paths: Iterable[str]) -> None:
        """Watch what now stands at these paths, and on the way to them, in place of what the key had."""
        with self._lock:
            before = self._followed.pop(key, set())
            now: set[tuple[int, str | None]] = set()
            try:
                for path in host_paths:
                    now.update(self._watch(path))
            except OSError as error:
                limited = error.errno in (errno.ENOSPC, errno.EMFILE)
                cause = "the host's fs.inotify limits are used up" if limited else str(error)
                log.warning(self._UNWATCHED, config=key, cause=cause)
            for watch, name in now:
                self._interests.setdefault(watch, {}).setdefault(name, set()).add(key)
            for watch, name in before - now:
                self._release(key, watch, name)
            if now:
                self._followed[key] = now

    def run(self) -> None:
        self._opened.wait()
        while self._inotify:
            for key in self._concerned(self._inotify.read()):
                self._on_change(key)

    def _concerned(self, events: Iterable[inotify_simple.Event]) -> set[str]:
        keys: set[str] = set()
        with self._lock:
            for event in events:
                if event.mask & flags.Q_OVERFLOW:
                    log.warning("inotify lost events, so every watched path is looked at again")
                    return set(self._followed)
                interests = self._interests.get(event.wd, {})
                # An event with no name is about the watched thing itself, such as its disk being unmounted.
                for name in (event.name, _ANY_NAME) if event.name else interests:
                    keys.update(interests.get(name, ()))
        return keys

    def _watch(self, path: str) -> Iterator[tuple[int, str | None]]:
        # Parents come first, so whatever appears while we go down is reported. They are watched only for names that
        # come and go, since a directory such as /var/log is written to all the time.
        for step in paths.trail(self._root, path):
            yield from self._add(step.parent, _ENTRIES, step.name)
        entries = dict(footprint.entries(self._root, path))
        for entry, found in entries.items():
            if footprint.is_shallow(path):  # No entry has the empty name, so only the directory's own events count.
                yield from self._add(entry, flags.ATTRIB | flags.DELETE_SELF | flags.MOVE_SELF, "")
            # The host's watches are few, and a directory's own tells of each file that has no other name.
            elif stat.S_ISDIR(found.st_mode) or found.st_nlink > 1 or entry.parent not in entries:
                yield from self._add(entry, _ENTRIES | _ITSELF, _ANY_NAME)

    def _add(self, path: Path, mask: int, name: str | None) -> Iterator[tuple[int, str | None]]:
        if self._inotify is None:
            self._inotify = inotify_simple.INotify()
            self._opened.set()
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            yield self._inotify.add_watch(path, mask | flags.MASK_ADD | flags.DONT_FOLLOW), name

    def _release(self, key: str, watch: int, name: str | None) -> None:
        interests = self._interests[watch]
        interests[name].discard(key)
        if not interests[name]:
            del interests[name]
        if not interests and self._inotify:
            del self._interests[watch]
            with contextlib.suppress(OSError):  # The kernel has dropped the watch of a deleted file.
                self._inotify.rm_watch(watch)


class TreeWatcher(ChangeWatcher):
    """Watches roles and collections through their links. The host's watches are few, so only directories get one."""

    _UNWATCHED = "a role's edit waits for the interval, as a path cannot be watched"

    def _watch(self, path: str) -> Iterator[tuple[int, str | None]]:
        pending, entered = [path], set()
        while pending:
            try:
                trail = paths.trail(self._root, top := pending.pop())
            except (KeelError, OSError) as error:  # A loop of links, or a mount that hangs.
                log.warning(self._UNWATCHED, path=top, cause=str(error))
                continue
            for step in trail:
                yield from self._add(step.parent, _ENTRIES, step.name)
            if os.path.isfile(real := os.path.realpath(top)):
                yield from self._add(Path(real), _ITSELF, _ANY_NAME)
            for parent, directories, files in os.walk(real):
                if parent in entered:
                    directories.clear()
                    continue
                entered.add(parent)
                yield from self._add(Path(parent), _ENTRIES | _ITSELF, _ANY_NAME)
                # An installed collection is large, and its manifest stands for all but its roles.
                is_installed = {"MANIFEST.json", "FILES.json"} <= set(files)
                kept = (each for each in directories if each == "roles" or not is_installed)
                directories[:] = [each for each in kept if each not in (".git", "__pycache__")]
                pending += filter(os.path.islink, (os.path.join(parent, each) for each in (*directories, *files)))
