"""What an archive holds. All of it is read and judged before anything is written."""

import hashlib
import os
import posixpath
from collections.abc import Collection, Iterator
from typing import IO, Literal, NamedTuple

from keel.builtin.archive import formats
from keel.builtin.archive.formats import Member, bad, quoted

MOST_MEMBERS = 100_000
MOST_DEPTH = 100
MOST_GROWTH = 100  # Programs and text pack to a third or a tenth. Deflate's best is a thousandth.
ALWAYS_ALLOWED_BYTES = 256 << 20
_LONGEST_NAME = 255
_ASK = "Ask its publisher for another"


class Entry(NamedTuple):
    kind: Literal["file", "directory", "link", "special"]
    mode: int | None = None
    """None for a link, and for a directory that the archive only implies."""
    content: str = ""
    """A file's sha256, or a link's target."""
    size: int = 0

    def holds_the_same(self, other: "Entry | None") -> bool:
        return other is not None and (self.kind, self.content) == (other.kind, other.content)


class Listing:
    """Raises KeelError for an archive that must not be unpacked. Where its links lead is for the plan to judge."""

    def __init__(self, archive: IO[bytes], strip: int) -> None:
        self.entries: dict[str, Entry] = {}
        """By relative name, with every parent."""
        self._archive, self._strip = archive, strip
        self._most_bytes = max(ALWAYS_ALLOWED_BYTES, MOST_GROWTH * archive.seek(0, os.SEEK_END))
        self._total = 0
        self._positions: dict[str, int] = {}  # The first member with each sha256.
        self._linkable: dict[str, Entry] = {}  # By whole name.
        self._whole_names: dict[str, str] = {}
        for position, member in enumerate(formats.members(archive, self._most_bytes)):
            self._add(position, member)
            if max(position + 1, len(self.entries)) > MOST_MEMBERS:
                raise bad(f"has over {MOST_MEMBERS} members. Split it")
        if not self.entries:
            raise bad("has nothing left after strip_components. Lower that" if strip else "is empty. Check url")

    def contents(self, sha256s: Collection[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield each of these files once, in the archive's order."""
        wanted = {self._positions[each]: each for each in sha256s}
        for position, member in enumerate(formats.members(self._archive, self._most_bytes)):
            if position in wanted:
                yield wanted.pop(position), member.pieces
            if not wanted:
                return

    def _add(self, position: int, member: Member) -> None:
        parts = _parts(member.name, member.name)
        entry = self._linkable[_joined(parts)] = self._entry(position, member)
        if not (name := _joined(parts[self._strip :])):  # As for tar, a leading ./ counts.
            return
        earlier = self.entries.get(name, entry)
        from_elsewhere = self._whole_names.setdefault(name, _joined(parts)) != _joined(parts)
        if (earlier.kind == "directory") != (entry.kind == "directory"):
            raise bad(f"has {quoted(name)} both as a directory and as a link or file. {_ASK}")
        if from_elsewhere and not entry.holds_the_same(earlier):
            raise bad(f"has two members that strip_components turns into {quoted(name)}. Lower it")
        self.entries[name] = entry  # Of several with one name, the last counts, as it does for tar.
        while name := posixpath.dirname(name):
            if self.entries.setdefault(name, Entry("directory")).kind != "directory":
                raise bad(f"has {quoted(member.name)}, which goes through its link or file {quoted(name)}. {_ASK}")

    def _entry(self, position: int, member: Member) -> Entry:
        mode = member.mode & 0o755  # As Python's data filter has it: no setuid bit, and only the owner writes.
        if member.kind == "directory":
            return Entry("directory", mode | 0o700)
        if member.kind == "link":
            if not member.target or "\0" in member.target:
                raise bad(f"has the link {quoted(member.name)}, whose target is no path. {_ASK}")
            return Entry("link", None, member.target)
        if member.kind == "hard link":
            original = self._linkable.get(_joined(_parts(member.target, member.name)))
            if original is None or original.kind == "directory":
                raise bad(f"has the hard link {quoted(member.name)}, which leads to none of its files. {_ASK}")
            self._count(original.size)  # It becomes a copy.
            return original
        if member.kind != "file":
            raise bad(f"has {quoted(member.name)}, which is a device or a pipe. {_ASK}")
        self._count(member.size)
        digest = hashlib.sha256()
        for piece in member.pieces:
            digest.update(piece)
        self._positions.setdefault(digest.hexdigest(), position)
        return Entry("file", mode | 0o400, digest.hexdigest(), member.size)

    def _count(self, size: int) -> None:
        self._total += size
        if self._total > self._most_bytes:
            raise formats.too_large(self._most_bytes)


def _parts(name: str, member: str) -> list[str]:
    parts = [part for part in name.split("/") if part]
    if name.startswith("/") or ".." in parts:
        raise bad(f"has {quoted(member)}, which points outside it. {_ASK}")
    if "\0" in name or len(parts) > MOST_DEPTH or any(len(os.fsencode(part)) > _LONGEST_NAME for part in parts):
        raise bad(f"has {quoted(member)}, a name that is too long or holds a NUL character. {_ASK}")
    return parts


def _joined(parts: list[str]) -> str:
    return "/".join(part for part in parts if part != ".")
