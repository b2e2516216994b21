"""What Keel has changed on this node, as lines of JSON that are only ever appended.

Nothing is synced, since no run depends on it: a power cut can lose the last lines, and tear one. A run writes a line
for each step that changes something and one as it ends, so a crash between them loses only the end.
"""

import contextlib
import heapq
import os
import re
import stat
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from keel.errors import KeelError
from keel.state import store

FILE_BYTES = 96 * 1024
"""A file this large takes the place of the one before it."""
UNFINISHED = "unfinished"
_MOST_LINE_BYTES = 32 * 1024
# Repairs of drift have files of their own, so that a config that flaps pushes nothing else out.
_CHANGES, _REPEATS = "history", "history-repeats"
_LISTS = ("paths", "packages", "restarted", "reloaded")
_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"

log = structlog.get_logger()


class PackageChange(NamedTuple):
    name: str
    before: str
    """Its version, or empty if it was not installed."""
    after: str

    def __str__(self) -> str:
        if self.before and self.after:
            return f"{self.name} {self.before} -> {self.after}"
        return f"{self.name} {self.after} installed" if self.after else f"{self.name} {self.before} removed"


class Entry(NamedTuple):
    """One run, rollback or reboot, or the part of it that one line has. It holds no content of a file."""

    id: str
    config: str
    action: str = UNFINISHED
    time: str = ""
    revision: str = ""
    generation: int = 0
    type: str = ""
    cause: str = ""
    """Why the run was due."""
    reason: str = ""
    message: str = ""
    paths: tuple[str, ...] = ()
    packages: tuple[PackageChange, ...] = ()
    restarted: tuple[str, ...] = ()
    reloaded: tuple[str, ...] = ()
    omitted: int = 0
    """How many items its lists had no room for."""

    @property
    def has_details(self) -> bool:
        return bool(self.paths or self.packages or self.restarted or self.reloaded)

    def followed_by(self, later: "Entry") -> "Entry":
        """Return both parts as one. The later one says how it ended."""
        packages = {each.name: each for each in self.packages}
        for each in later.packages:
            packages[each.name] = each._replace(before=packages.get(each.name, each).before)
        return later._replace(
            paths=tuple(dict.fromkeys(self.paths + later.paths)),
            packages=tuple(each for each in packages.values() if each.before or each.after),
            restarted=tuple(dict.fromkeys(self.restarted + later.restarted)),
            reloaded=tuple(dict.fromkeys(self.reloaded + later.reloaded)),
            omitted=self.omitted + later.omitted,
        )


class History(NamedTuple):
    entries: list[Entry]
    """The oldest first."""
    damaged: int
    """How many lines could not be read."""
    newer: int
    """How many lines are in a later release's format."""


def append(state_dir: Path, entry: Entry, *, repeat: bool = False) -> None:
    """Add a line, with the time. The caller holds the lock. A failure is only logged."""
    path = f"{state_dir}/{_REPEATS if repeat else _CHANGES}"
    try:
        line = _encode(entry._replace(time=datetime.now(UTC).strftime(_TIME)))
        with contextlib.suppress(FileNotFoundError):
            found = os.lstat(f"{path}.jsonl")
            if not stat.S_ISREG(found.st_mode):
                os.unlink(f"{path}.jsonl")
            elif found.st_size >= FILE_BYTES:
                os.rename(f"{path}.jsonl", f"{path}.1.jsonl")
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(f"{path}.jsonl", flags, 0o600)
        try:
            os.write(descriptor, b"\n" + line)  # With the break first, a torn line does not spoil the next.
        finally:
            os.close(descriptor)
    except OSError as error:
        log.warning(
            "a change is missing from the history", config=entry.config, message=f"{path}.jsonl: {error.strerror}"
        )


def lines(state_dir: Path) -> list[list[str]]:
    """Return the stored lines of the changes, and those of the repeats. It needs no lock.

    Raises:
        KeelError: A file is there, and cannot be read.
    """
    found = []
    for name in (_CHANGES, _REPEATS):
        # In this order a rotation in between loses no newer line. It repeats some.
        newer, older = _read(state_dir / f"{name}.jsonl"), _read(state_dir / f"{name}.1.jsonl")
        found.append(list(dict.fromkeys([*older, *newer])))
    return found


def of_namespace(stored: Iterable[Iterable[str]], namespace: str) -> tuple[list[list[str]], set[str]]:
    """Return the lines of one namespace's configs, and the other namespaces that have some.

    A line that cannot be read may be anyone's, so a stand-in with the same fault replaces it.
    """
    found: list[list[str]] = []
    others = set()
    for texts in stored:
        found.append([])
        for text in texts:
            try:
                owner = _FORMAT.decode(text.encode()).config.partition("/")[0]
            except store.UnreadableError as error:
                found[-1].append(f'{{"version": {_FORMAT.version + 1}}}' if error.newer else "?")
                continue
            if owner == namespace:
                found[-1].append(text)
            else:
                others.add(owner)
    return found, others


def parse(stored: Iterable[Iterable[str]]) -> History:
    """Return the entries in what `lines` gave. Each list keeps its order, even if the clock was set back."""
    faults: list[store.UnreadableError] = []

    def decode(texts: Iterable[str]) -> Iterator[Entry]:
        for text in texts:
            try:
                yield _FORMAT.decode(text.encode(errors="replace"))
            except store.UnreadableError as error:
                faults.append(error)

    entries: dict[str, Entry] = {}
    for part in heapq.merge(*map(decode, stored), key=lambda each: each.time):
        earlier = entries.pop(part.id, None)
        entries[part.id] = earlier.followed_by(part) if earlier else part
    newer = sum(bool(each.newer) for each in faults)
    return History(list(entries.values()), len(faults) - newer, newer)


def _encode(entry: Entry) -> bytes:
    fields: dict[str, Any] = {name: each for name, each in entry._asdict().items() if each}
    while len(line := _FORMAT.encode(fields)) > _MOST_LINE_BYTES and entry.has_details:
        longest = max(_LISTS, key=lambda name: len(str(fields.get(name, ()))))
        if not (items := fields.get(longest)):
            break
        fields[longest] = items[: len(items) * 3 // 4]
        fields["omitted"] = fields.get("omitted", 0) + len(items) - len(fields[longest])
    return line


def _read(path: Path) -> list[str]:
    """Return no more than Keel would have written, as printable ASCII, whatever has happened to the file."""
    most = FILE_BYTES + _MOST_LINE_BYTES + 1
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            content = os.pread(descriptor, most, max(0, os.fstat(descriptor).st_size - most))
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        advice = "Run this as root." if isinstance(error, PermissionError) else "Remove it, and Keel starts a new one."
        message = f"Cannot read the history at {path}: {error.strerror}. {advice}"
        raise KeelError(reason="HistoryUnreadable", message=message) from error
    # After a power cut, a file can end in zeros where a line was to be.
    printable = re.sub(rb"[^ -~\n]", b"?", content.replace(b"\0", b"\n"))
    return list(filter(None, printable.decode().split("\n")))


def _entry_of(fields: store.Fields) -> Entry:
    known = {name: fields[name] for name in Entry._fields if name in fields}
    for name, each in known.items():
        if not isinstance(each, list if name in _LISTS else int if name in ("generation", "omitted") else str):
            raise TypeError(name)
    if datetime.fromisoformat(known["time"]).strftime(_TIME) != known["time"]:
        raise ValueError(known["time"])
    for name in known.keys() & _LISTS:
        known[name] = tuple(PackageChange(*map(str, each)) if name == "packages" else str(each) for each in known[name])
    return Entry(**known)


_FORMAT = store.Format(1, _entry_of)
