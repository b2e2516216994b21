"""Where a role notes what it found, just before it changes it, so that a revert can put it back.

The agent lays out a page before the run and takes it back afterwards. Modules write to it from inside the host.
"""

import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from keel.errors import KeelError

_VERSION = 1
UNDONE = "undone"  # The kind of note in which a revert says how far it has come.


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
class Page:
    type: str = ""
    notes: dict[str, Note] = field(default_factory=dict)
    wants: list[str] = field(default_factory=list)
    """Digests of the subjects that the run cares about, whether or not it changed them."""
    sensitive: bool = False
    hidden: list[str] = field(default_factory=list)
    """Files whose text may hold another config's Secret."""
    required: bool = False
    """Whether a change must wait until its note is safe."""

    def encode(self) -> bytes:
        return json.dumps({"version": _VERSION, **asdict(self)}).encode()


def decode(content: bytes) -> Page:
    stored = json.loads(content)
    if stored.pop("version") != _VERSION:
        raise ValueError("another version")
    return Page(**stored | {"notes": {subject: Note(**note) for subject, note in stored["notes"].items()}})


def digest(text: str | bytes) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass") if isinstance(text, str) else text).hexdigest()[:32]


def own_subject(type_name: str, name: str) -> str:
    """Return the subject of a note that a role's tasks name. No other type's can be the same."""
    return f"{type_name}/{name}"


class Notebook:
    """Until it is attached, as in check mode, it keeps nothing."""

    def __init__(self) -> None:
        self.page = Page()
        self._file: tuple[int, str] | None = None

    def attach(self, path: str) -> None:
        """Call it outside the host. The descriptor still reaches the page from inside, and closes on exec."""
        if path:
            self._file = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY), os.path.basename(path)
            with open(path, "rb") as file:
                self.page = decode(file.read())

    def want(self, *subjects: str) -> None:
        if self._file and (new := set(map(digest, subjects)) - set(self.page.wants)):
            self.page.wants += sorted(new)
            self._save(*self._file)

    def keep(self, subject: str, found: object, *, left: object = None, path: str = "", alias: str = "") -> None:
        """The first `found` of a subject stays for good."""
        if self._file:
            first = self.page.notes.get(subject) or Note(found)
            self.page.notes[subject] = Note(first.found, left, path, alias, first.at)
            self._save(*self._file)

    def of_kind(self, kind: str) -> dict[str, Note]:
        """Return the notes on the subjects `kind:name` by name, newest first."""
        newest = sorted(self.page.notes.items(), key=lambda each: -each[1].at)
        return {subject.partition(":")[2]: note for subject, note in newest if subject.startswith(f"{kind}:")}

    def _save(self, directory: int, name: str) -> None:
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            with open(os.open(f"{name}.new", flags, 0o600, dir_fd=directory), "wb") as file:
                file.write(self.page.encode())
                file.flush()
                os.fsync(file.fileno())
            os.rename(f"{name}.new", name, src_dir_fd=directory, dst_dir_fd=directory)
            os.fsync(directory)
        except OSError as error:
            if self.page.required:
                raise not_saved("what the role found", error.strerror or "it cannot be written") from error


def not_saved(what: str, cause: str) -> KeelError:
    return KeelError(
        reason="OriginalNotSaved",
        message=f"Cannot save {what} for a later revert: {cause}. Mend that, or set deletionPolicy: Orphan.",
    )


current = Notebook()
"""That of the module which this process runs."""
