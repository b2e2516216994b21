"""The steps that bring a directory to an archive's members. Making them reads the host, and changes nothing."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from keel.builtin.archive.formats import bad, quoted
from keel.builtin.archive.listing import Entry
from keel.builtin.archive.record import Found, Record, Step
from keel.builtin.shared import files
from keel.errors import KeelError
from keel.host import atomic, footprint, mounts
from keel.state import path_notes

_DIRECTORY = Entry("directory")
_MOST_LINKS = 40


def look(root: Path, path: str) -> Found | None:
    if not ((file := path_notes.direct(root, path)) and (found := files.look(file))):
        return None
    mode = stat.S_IMODE(found.st_mode)
    if stat.S_ISREG(found.st_mode):
        # O_NONBLOCK: it may have become a FIFO since.
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            entry = Entry("file", mode, hashlib.file_digest(stream, "sha256").hexdigest(), found.st_size)
    elif stat.S_ISLNK(found.st_mode):
        entry = Entry("link", None, os.readlink(file))
    else:
        entry = Entry("directory" if stat.S_ISDIR(found.st_mode) else "special", mode)
    return Found(entry, found.st_uid, found.st_gid)


class Plan:
    """Raises KeelError if a member would land outside the directory, or on something that is not Keel's to destroy.

    `others` returns the records of the node's other archives.
    """

    def __init__(
        self, root: Path, old: Record, new: Record, owner: atomic.Owner, others: Callable[[], Sequence[Record]]
    ) -> None:
        self.installed: dict[str, Entry] = {}
        self.wanted: dict[str, Entry] = {}
        """What each path is to hold, whoever made it."""
        self.warnings: list[str] = []
        self.gives_way = False
        """Whether a path differs from the archive's, and is left to another config."""
        self._root, self._old, self._new, self._owner, self._others = root, old, new, owner, others
        self._seen: dict[str, Found | None] = {}
        self._writes: list[Step] = []
        self._removed: dict[str, Found] = {}
        self._needed_gone: list[str] = []

        for parent in map(str, reversed(Path(new.top).parents)):
            if self._look(parent) is None:
                self.wanted[parent] = _DIRECTORY
                self._writes.append(Step(parent, None, _DIRECTORY))
        directories = {"": self._directory(new.top, _DIRECTORY, "")}
        removable = set(new.owned) & old.installed.keys()
        parents = set(map(posixpath.dirname, new.members))
        for name, entry in sorted(new.members.items()):
            path = posixpath.join(directories[posixpath.dirname(name)], posixpath.basename(name))
            if path in removable and name not in parents and self._look(path) is None:  # As by state: absent.
                self._want(path, entry, name)
                self.installed[path], self.gives_way = entry, True
            elif entry.kind == "directory":
                directories[name] = self._directory(path, entry, name)
            else:
                self._file_or_link(path, entry, name)
        self._remove_the_old()
        for path, entry in self.wanted.items():
            if entry.kind == "link" and self._leads_outside(path):
                raise bad(
                    f"has a link at {quoted(path)}, which points outside {new.top}. Ask its publisher for another"
                )
        removals = [Step(path, self._removed[path], None) for path in sorted(self._removed, reverse=True)]
        self.steps = [step._replace(beside=self._beside(step.path)) for step in (*removals, *self._writes)]

    def _look(self, path: str) -> Found | None:
        if path not in self._seen:
            self._seen[path] = look(self._root, path)
        return self._seen[path]

    def _want(self, path: str, entry: Entry, name: str) -> bool:
        """Return False for a directory that is planned already. Links on the host can lead two names to one path."""
        if path in self.wanted and {entry.kind, self.wanted[path].kind} != {"directory"}:
            raise bad(f"has {quoted(name)}, which a link on the host leads onto another member. Remove that link")
        is_new = path not in self.wanted
        self.wanted.setdefault(path, entry)
        return is_new

    def _directory(self, path: str, entry: Entry, name: str) -> str:
        """Return the directory that its members go into."""
        found, ours = self._look(path), self._old.installed.get(path)
        if found and found.entry.kind != "directory" and found.entry.holds_the_same(ours):
            self._removed[path], found = found, None
        if found and found.entry.kind == "link":
            return self._directory(self._behind(path, name), _DIRECTORY, name)
        if found and found.entry.kind != "directory":
            message = f"{quoted(path)} is not a directory, and the archive needs one there. Move it away."
            raise KeelError(reason="NotADirectory", message=message)
        if self._want(path, entry, name) and (found is None or (ours and ours.kind == "directory")):
            self.installed[path] = entry
            if found is None or not (self._has_access(found, entry) or self._other_writer(path, found, entry)):
                self._writes.append(Step(path, found, entry, *self._owner))
        return path

    def _behind(self, link: str, name: str) -> str:
        [path] = footprint.realpaths(self._root, [f"{link}/./"])
        found = self._look(path)
        if not (self._is_inside(path) and found and found.entry.kind == "directory"):
            fault = f"the host's link {quoted(link)}, which leads to no directory inside {self._new.top}"
            raise bad(f"has {quoted(name)}, which would go through {fault}. Remove the link, or choose another path")
        return path

    def _file_or_link(self, path: str, entry: Entry, name: str) -> None:
        self._want(path, entry, name)
        self.installed[path], found = entry, self._look(path)
        if found and entry.holds_the_same(found.entry) and self._has_access(found, entry):
            return
        if found and (writer := self._other_writer(path, found, entry)):
            self.warnings.append(f"{quoted(path)} differs from the archive's, and is left to {writer}.")
            return
        if found and found.entry.kind == "directory":
            self._needed_gone.append(path)
            found = None
        elif found and found.entry.kind == "special":
            raise _in_the_way(path, "a device, pipe or socket")
        elif found and (found.entry.kind, entry.kind) == ("link", "file") and path not in self._old.installed:
            message = f"{quoted(path)} is a symbolic link, where the archive has a file. Remove the link."
            raise KeelError(reason="PathIsSymlink", message=message)
        self._writes.append(Step(path, found, entry, *self._owner))

    def _other_writer(self, path: str, found: Found, entry: Entry) -> str:
        """Return the config with which a repair would take turns for ever. Of two archives, the later one wins.

        A file that another config only edits gets each new version, and is then edited again.
        """
        if path in self._new.owned or (path in self._new.claimed and entry == self._old.installed.get(path)):
            writer = self._new.claimed[path]
        else:
            later = (each for each in self._others() if each.at > self._new.at)
            same = (each for each in later if found.entry.holds_the_same(each.installed.get(path)))
            writer = next((each.key or "another archive" for each in same), "")
        self.gives_way |= bool(writer)
        return writer

    def _remove_the_old(self) -> None:
        stale = (self._old.installed.keys() - self.wanted.keys()) | (self._old.installed.keys() & self._needed_gone)
        for path in sorted(stale - self._new.claimed.keys(), reverse=True):
            entry, found = self._old.installed[path], self._look(path)
            if found is None or any(found.entry.holds_the_same(each.installed.get(path)) for each in self._others()):
                continue
            if not entry.holds_the_same(found.entry):
                self.warnings.append(
                    f"{quoted(path)} is no longer in the archive. It stays, since it has been changed."
                )
            elif entry.kind == "directory" and not self._ends_up_empty(path):
                self.installed[path] = entry
            else:
                self._removed[path] = found
        for path in self._needed_gone:
            if path not in self._removed:
                raise _in_the_way(path, "a directory")

    def _ends_up_empty(self, path: str) -> bool:
        directory = self._root / path.lstrip("/")
        inside = (posixpath.join(path, name) for name in os.listdir(directory))
        is_needed = any(step.path.startswith(f"{path}/") for step in self._writes)
        return all(each in self._removed for each in inside) and not (is_needed or mounts.is_point(directory))

    def _has_access(self, found: Found, entry: Entry) -> bool:
        uid, gid = self._owner
        return entry.mode in (None, found.entry.mode) and uid in (None, found.uid) and gid in (None, found.gid)

    def _leads_outside(self, link: str) -> bool:
        """Follow one of the archive's links as it will be, through its others and through the host's."""
        if self.wanted[link].content.startswith("/"):
            return True
        path, remaining, links = posixpath.dirname(link), [posixpath.basename(link)], 0
        while remaining and links <= _MOST_LINKS:
            part = remaining.pop(0)
            if part == ".." and path == self._new.top:
                return True
            candidate = posixpath.normpath(posixpath.join(path, part))
            found = None if candidate in self.wanted or candidate in self._removed else self._look(candidate)
            entry = found.entry if found else self.wanted.get(candidate)
            if entry and entry.kind == "link":
                remaining[:0], links = entry.content.split("/"), links + 1
                path = "/" if entry.content.startswith("/") else path
            else:
                path = candidate
        return not self._is_inside(path)

    def _is_inside(self, path: str) -> bool:
        return Path(path).is_relative_to(self._new.top)

    def _beside(self, path: str) -> str:
        while (path := posixpath.dirname(path)) in self._removed or not self._look(path):
            pass
        return path


def _in_the_way(path: str, kind: str) -> KeelError:
    message = f"{quoted(path)} is {kind}, where the archive has a file or link. Move it away."
    return KeelError(reason="NotARegularFile", message=message)
