"""Where a role notes what it found, just before it changes it, so that a revert can put it back.

The agent writes a file of notes before the run and reads it afterwards. Modules add to it from inside the host.

A line, block, key or value is noted as a digest, so a revert needs no Secret. The host's earlier text is saved unless
it could be a Secret: a sensitive config has written the file before, or is removing what may be its own. A sensitive
config saves a whole copy of a file that it edits only if that is at most 64 KiB and lacks the Secret.
"""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from keel.errors import KeelError
from keel.state import store

UNDONE = "undone"  # The kind of note in which a revert says how far it has come.
EDITS = ("line", "block", "key")  # The kinds of note on a part of a file.
WRITES = "writes"
"""The kind of note that traces an edited file back to its bytes before the first edit.

`found` is the sha256 that names the copy of those, or "". `left` has the sha256 before and after each write.
"""
UNIT = "unit"
"""The kind of note on a unit from before a change's first step. A rollback ends by returning the unit to that state.

`found` is whether it was running. `left` is whether its name may be a Secret's text.
"""
PATH = "path"
"""The kind of note on a path that no footprint can name. After the run it joins the record's paths.

`found` is a Snapshot. `left` says why it has no copy, if it needs one.
"""
DROPPED = "keel:dropped"
"""What is `left` in a note that no revert needs any more. After the run it leaves the record."""
MOST_WRITES = 200
_SHORTEST_SECRET = 4  # A shorter text is in most files by chance.


@dataclass
class Note:
    found: Any
    """What was there before the first change."""
    left: Any = None
    """What tells the latest change from others' work."""
    path: str = ""
    """A config that comes to own this path takes the note over."""
    alias: str = ""
    """So does one that wants this other subject."""
    at: int = field(default_factory=time.time_ns)


@dataclass
class RevertNotes:
    """The notes of one role, and what a run must know to add to them."""

    type: str = ""
    notes: dict[str, Note] = field(default_factory=dict)
    wants: list[str] = field(default_factory=list)
    """Digests of the subjects that the run cares about, whether or not it changed them."""
    sensitive: bool = False
    hidden: list[str] = field(default_factory=list)
    """Files whose text may hold another config's Secret."""
    required: bool = False
    """Whether a change must wait until its note is safe."""
    secrets: dict[str, int] = field(default_factory=dict)
    """The digest and length of each text that a Secret gives this config."""
    rollback: Literal["armed", "running"] | None = None
    """Whether the run may be rolled back, or is the rollback. That returns to just what this one change found."""
    rollback_directory: str = ""
    """Where in the host to keep what the rollback needs. It is empty if the host cannot reach the state directory."""
    rollback_notes: str = ""
    """A second file of notes, which has only those of this change."""
    key: str = ""
    """The config or step that runs."""
    saved: list[str] = field(default_factory=list)
    """The paths whose originals are recorded already."""
    claims: dict[str, list[str]] | None = None
    """Each other config or step on the node, with what it writes below the paths that this one reads."""
    owned: list[str] = field(default_factory=list)
    """Those of these paths that they own, and do not only edit."""

    def holds_secret(self, text: str) -> bool:
        return any(
            digest(text[start : start + size]) in self.secrets
            for size in set(self.secrets.values())
            for start in range(len(text) - size + 1)
        )

    def encode(self) -> bytes:
        return _FORMAT.encode(asdict(self))


def _parse(fields: store.Fields) -> RevertNotes:
    fields["notes"] = {subject: Note(**note) for subject, note in fields["notes"].items()}
    return RevertNotes(**fields)


_FORMAT = store.Format(1, _parse)
decode = _FORMAT.decode


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(text: str | bytes) -> str:
    return sha256(text.encode(errors="surrogatepass") if isinstance(text, str) else text)[:32]


def secrets_of(values: Iterable[bytes]) -> dict[str, int]:
    """Return `RevertNotes.secrets`: each line of the values, also as JSON, YAML and TOML quote it."""
    texts = {line.strip() for value in values for line in value.decode(errors="surrogateescape").splitlines()}
    texts |= {json.dumps(text)[1:-1] for text in texts}
    return {digest(text): len(text) for text in texts if len(text) >= _SHORTEST_SECRET}


def of_kind(notes: Mapping[str, Note], kind: str) -> dict[str, Note]:
    """Return the notes on the subjects `kind:name` by name, newest first."""
    newest = sorted(notes.items(), key=lambda each: -each[1].at)
    return {subject.partition(":")[2]: note for subject, note in newest if subject.startswith(f"{kind}:")}


def is_edit(subject: str) -> bool:
    return subject.partition(":")[0] in EDITS


def edits_of(notes: Mapping[str, Note], realpath: str) -> list[Note]:
    """Return the notes on a file's content, newest first."""
    found = (note for subject, note in notes.items() if note.path == realpath and is_edit(subject))
    return sorted(found, key=lambda each: -each.at)


def joined_writes(one: Note, other: Note) -> Note:
    """Join two notes of writes. Only the older one's copy counts, as the newer one's holds the older edits."""
    older, newer = sorted((one, other), key=lambda each: each.at)
    writes = older.left + [each for each in newer.left if each not in older.left]
    return Note(older.found, writes[-MOST_WRITES:], older.path, at=older.at)


def own_subject(type_name: str, name: str) -> str:
    """Return the subject of a note that a role's tasks name. No other type's can be the same."""
    return f"{type_name}/{name}"


class NotesFile:
    """Saves each revert note as it is made. Until it is attached, as in check mode, it saves nothing."""

    def __init__(self) -> None:
        self.data = RevertNotes()
        self._file: tuple[int, str] | None = None
        self._deferring = False
        self._of_the_change: NotesFile | None = None

    def attach(self, path: str) -> None:
        """Open the notes, from outside the host. The descriptor reaches them from inside too, and closes on exec."""
        if path:
            self._file = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY), os.path.basename(path)
            self.data = decode(store.read_bytes(path))
        if self.data.rollback_notes:
            self._of_the_change = NotesFile()
            self._of_the_change.attach(self.data.rollback_notes)

    def detach(self) -> None:
        """Close the notes and forget them."""
        if self._of_the_change:
            self._of_the_change.detach()
        if self._file:
            os.close(self._file[0])
        vars(self).update(vars(NotesFile()))

    @property
    def directory(self) -> int | None:
        """A descriptor of the directory that holds the notes and their copies."""
        return self._file[0] if self._file else None

    @property
    def for_a_rollback(self) -> "NotesFile | None":
        """The notes that a rollback of this run would get."""
        return (self._of_the_change or self) if self.data.rollback == "armed" else None

    def want(self, *subjects: str) -> None:
        if self._file and (new := set(map(digest, subjects)) - set(self.data.wants)):
            self.data.wants += sorted(new)
            self.save()

    def keep(self, subject: str, found: object, *, left: object = None, path: str = "", alias: str = "") -> None:
        """Note what was found. The first `found` of a subject stays for good."""
        if self._of_the_change:
            self._of_the_change.keep(subject, found, left=left, path=path, alias=alias)
        if self._file:
            first = self.data.notes.get(subject) or Note(found)
            self.data.notes[subject] = Note(first.found, left, path, alias, first.at)
            self.save()

    def drop(self, *subjects: str) -> None:
        for subject in subjects:
            self.data.notes[subject].left = DROPPED
        if subjects:
            self.save()

    def keep_for_a_rollback(self, subject: str, found: object, *, left: object = None) -> None:
        """Note what a rollback puts back, and a revert leaves."""
        if notes := self.for_a_rollback:
            notes.keep(subject, found, left=left)

    def of_kind(self, kind: str) -> dict[str, Note]:
        return of_kind(self.data.notes, kind)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Write the file once, for all the notes that are kept inside."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        self.save()

    def save(self) -> None:
        if self._file and not self._deferring:
            try:
                _write(*self._file, self.data.encode())
            except OSError as error:
                if self.data.required and self.data.rollback and not self._of_the_change:
                    message = f"Cannot save what the role found for a rollback: {error.strerror}. Fix that."
                    raise KeelError(reason="BackupFailed", message=message) from error
                if self.data.required:
                    raise not_saved("what the role found", error.strerror or "it cannot be written") from error

    def keep_copy(self, content: bytes) -> str:
        """Store bytes beside the notes. Return their sha256, or nothing if there is no room for them."""
        if self._file:
            with contextlib.suppress(OSError):
                disk = os.fstatvfs(self._file[0])
                if len(content) <= disk.f_bavail * disk.f_frsize // 2:
                    _write(self._file[0], sha256(content), content)
                    return sha256(content)
        return ""

    def copy(self, name: str) -> bytes | None:
        """Return what `keep_copy` stored, unless it is missing or damaged."""
        if self._file and name:
            with contextlib.suppress(OSError):
                if sha256(content := store.read_bytes(name, self._file[0])) == name:
                    return content
        return None


def _write(directory: int, name: str, content: bytes) -> None:
    store.replace(name, f"{name}.new", content, dir_fd=directory)
    os.fsync(directory)


def not_saved(what: str, cause: str) -> KeelError:
    return KeelError(
        reason="OriginalNotSaved",
        message=f"Cannot save {what} for a later revert: {cause}. Fix that, or set deletionPolicy: Orphan.",
    )


current = NotesFile()
"""The notes of the module which this process runs."""
