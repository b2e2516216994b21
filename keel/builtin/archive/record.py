"""What one config has unpacked into one directory, and the change that it is in the middle of."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from keel.builtin.archive.listing import Entry
from keel.builtin.shared import records

KIND = "archive"


class Found(NamedTuple):
    entry: Entry
    uid: int
    gid: int


class Step(NamedTuple):
    path: str
    """As the host names it, with no link among its parents."""
    old: Found | None
    new: Entry | None
    """Only a file or link replaces another. Any other change of kind is two steps."""
    uid: int | None = None
    gid: int | None = None
    beside: str = ""
    """The directory for its temporary files: the nearest that is there before the change and after it."""


@dataclass
class Record:
    origin: str = ""
    """The checksums and strip_components."""
    top: str = ""
    members: dict[str, Entry] = field(default_factory=dict)
    installed: dict[str, Entry] = field(default_factory=dict)
    """By path: the files and links that are the archive's, and the directories that it made."""
    at: int = 0
    """When this version was first unpacked."""
    key: str = ""
    claimed: dict[str, str] = field(default_factory=dict)
    """The paths that other configs write, with whose they are. Only a real run is told, so it is kept for a check."""
    owned: list[str] = field(default_factory=list)
    """Those of them that the other config owns. The rest it only edits."""
    steps: list[Step] = field(default_factory=list)
    phase: Literal["done", "open", "committed"] = "done"
    """The steps of an open change are to be undone. Of a committed one, only temporary files are left."""


def load(root: Path, name: str) -> Record:
    """One that is missing or damaged is empty. The next run then takes over the files that match."""
    try:
        record = Record(**records.load(root, KIND, name) or {})
        record.members = {key: Entry(*each) for key, each in record.members.items()}
        record.installed = {key: Entry(*each) for key, each in record.installed.items()}
        record.steps = [_step(*each) for each in record.steps]
    except (TypeError, ValueError, AttributeError, LookupError):
        return Record()
    return record


def save(root: Path, name: str, record: Record) -> None:
    if record.origin or record.steps:
        records.save(root, KIND, name, **vars(record))
    else:
        records.drop(root, KIND, name)


def at_rest(record: Record) -> Record:
    return dataclasses.replace(record, steps=[], phase="done")


def _step(path: str, old: Any, new: Any, *rest: Any) -> Step:
    return Step(path, Found(Entry(*old[0]), *old[1:]) if old else None, Entry(*new) if new else None, *rest)
