"""What each config found on the host before it first changed it. docs/revert.md describes the format."""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic

from keel import logs
from keel.errors import KeelError
from keel.host import notebook, state
from keel.host.notebook import Note
from keel.host.snapshots import Snapshot

VERSION = 1
_RECORD = "record.json"

log = logs.logger


@dataclass
class Original:
    found: Snapshot
    at: int
    left: Snapshot | None = None
    """What the last run that owned the place left there."""
    unsaved: str = ""
    """Why it cannot be put back."""


@dataclass
class Role:
    """What one of the types that the config has had needs for its revert."""

    changed: bool = False
    reverts: bool = False
    """Whether it has a tasks/revert.yml."""
    beyond_reach: str = ""
    """What it changes that nothing undoes."""
    inputs: str = ""
    """A digest of the params."""
    variables: dict[str, Any] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    """The params that may hold a Secret."""
    notes: dict[str, Note] = field(default_factory=dict)


@dataclass
class Run:
    """A role has been started, and what it changed is not known yet."""

    type: str
    paths: list[str]
    found: dict[str, Original]


@dataclass
class Record:
    config: str
    predates: bool | None = None
    """Whether it ran here before any original was saved. None until it runs."""
    units: list[str] = field(default_factory=list)
    owns: list[str] = field(default_factory=list)
    wants: list[str] = field(default_factory=list)
    clean: list[str] = field(default_factory=list)
    """Places that count as sensitive only because this config was about to write them."""
    paths: dict[str, Original] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    """The latest type comes last."""
    run: Run | None = None
    undone: bool = False
    """Whether a revert has found anything to undo or to pass on."""
    passed: list[str] = field(default_factory=list)
    """The configs to which a revert has left something."""
    kept: list[str] = field(default_factory=list)
    """A sentence for each thing that a revert could not undo."""


@dataclass(frozen=True)
class Heir:
    """A config that stays on this node."""

    key: str
    paths: Collection[str]
    owns: Collection[str]
    wants: Collection[str]

    def takes_place(self, place: str, original: Original) -> bool:
        made_for_it = original.found.kind == "absent" and any(each.startswith(f"{place}/") for each in self.paths)
        return place in self.paths or made_for_it

    def takes_note(self, subject: str, note: Note) -> bool:
        return note.path in self.owns or any(notebook.digest(each) in self.wants for each in (subject, note.alias))


class Originals:
    """One directory for each config. A writer holds the state directory's lock."""

    def __init__(self, state_dir: Path) -> None:
        self._directory = state_dir / "originals"

    def has(self, key: str) -> bool:
        """Return whether anything is recorded for this namespace/name."""
        return os.path.exists(self.directory(key))

    def configs(self) -> list[str]:
        found = []
        for path in sorted(self._directory.glob(f"*/{_RECORD}")):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                found.append(str(json.loads(path.read_bytes())["config"]))
        return found

    def directory(self, key: str) -> Path:
        # A namespace and a name together can be longer than a file name may be.
        return self._directory / f"{key.replace('/', '_')[:200]}-{notebook.digest(key)[:16]}"

    def read(self, key: str) -> Record:
        """Raises KeelError for a record that is damaged or of a later release: starting afresh would lose it."""
        path = self.directory(key) / _RECORD
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored.pop("version")) == VERSION:
                return _Stored.model_validate({"record": stored}).record
            fault = f"has format version {version}, and this Keel reads {VERSION}. Upgrade Keel"
        except (FileNotFoundError, NotADirectoryError):
            return Record(key)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            fault = "cannot be read. Restore it"
        raise KeelError(reason="OriginalsUnreadable", message=f"{path} {fault}, or set deletionPolicy: Orphan.")

    def create(self, key: str) -> Path:
        """Return the config's directory, with a record in it."""
        if not (self.directory(key) / _RECORD).exists():
            self.write(Record(key))
        return self.directory(key)

    def write(self, record: Record) -> None:
        """Store the record, and then remove whatever it no longer needs."""
        directory = self.directory(record.config)
        with contextlib.suppress(OSError):  # The write says what is wrong.
            self._directory.mkdir(0o700)
        state.write(directory / _RECORD, json.dumps({"version": VERSION, **dataclasses.asdict(record)}).encode())
        needed = {_RECORD, *(each.found.content for each in record.paths.values() if not each.unsaved)}
        with contextlib.suppress(OSError):
            for name in () if record.run else set(os.listdir(directory)) - needed:
                (directory / name).unlink()

    def release(self, key: str, heirs: Mapping[str, Collection[str]]) -> None:
        """Forget a config that is gone. `heirs` has the paths that each live config claims.

        Raises:
            StateError: Nothing is lost, and the call can be repeated.
        """
        if not self.has(key):
            return
        try:
            record = self.read(key)
            if record.run:  # It was cut off, so any of what it found may have been changed.
                record.paths = record.run.found | record.paths
            if record.paths or record.roles:
                self.hand_over(record, [self.heir(other, heirs[other]) for other in sorted(heirs) if other != key])
        except KeelError as error:
            if isinstance(error, state.StateError):
                raise
            log.warning("dropping originals that cannot be read", config=key, error=error.message)
        try:
            for path in self.directory(key).iterdir():  # The record goes last, so that `configs` finds any remains.
                if path.name != _RECORD:
                    path.unlink()
            shutil.rmtree(self.directory(key))
        except OSError as error:
            raise state.StateError(self.directory(key), error) from error

    def heir(self, key: str, paths: Collection[str]) -> Heir:
        """Return a live config as its last run showed it."""
        try:
            record = self.read(key)
        except KeelError:
            record = Record(key)
        return Heir(key, paths, record.owns, record.wants)

    def hand_over(self, record: Record, heirs: Sequence[Heir]) -> None:
        """Move what the heirs care about from `record`, which the caller then stores, into their records."""
        for heir in sorted(heirs, key=lambda each: record.paths.keys().isdisjoint(each.paths)):
            places = [place for place, original in record.paths.items() if heir.takes_place(place, original)]
            roles = {name: share for name, role in record.roles.items() if (share := _share(role, heir))}
            if not (places or roles):
                continue
            theirs = self.read(heir.key)
            for place in places:
                self._pass_place(record, theirs, place)
            for name, share in roles.items():
                _pass_role(record, theirs, name, share)
            self.write(theirs)
            if roles or any(place in heir.paths for place in places):
                record.passed = sorted({*record.passed, heir.key})

    def _pass_place(self, giver: Record, heir: Record, place: str) -> None:
        original, theirs = giver.paths.pop(place), heir.paths.get(place)
        if theirs and theirs.at <= original.at:
            return
        heir.paths[place] = dataclasses.replace(original, left=(theirs or original).left)
        if original.found.kind == "file" and not original.unsaved:
            target = self.create(heir.config) / original.found.content
            try:
                with contextlib.suppress(FileExistsError):
                    os.link(self.directory(giver.config) / original.found.content, target)
            except OSError as error:
                raise state.StateError(target, error) from error


class _Stored(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    record: Record


def _share(role: Role, heir: Heir) -> Role | None:
    """A role with no notes is one whole, which goes to a config with the very same params."""
    notes = {subject: note for subject, note in role.notes.items() if heir.takes_note(subject, note)}
    twin = not role.notes and role.reverts and role.inputs in heir.wants
    return dataclasses.replace(role, notes=notes) if role.changed and (notes or twin) else None


def _pass_role(giver: Record, heir: Record, name: str, share: Role) -> None:
    if name not in heir.roles:  # What it inherits is older than its own, and so is undone last.
        heir.roles = {name: dataclasses.replace(share, notes={})} | heir.roles
    theirs = heir.roles[name]
    theirs.changed = True
    for subject, note in share.notes.items():
        older, newer = sorted((note, theirs.notes.get(subject, note)), key=lambda each: each.at)
        theirs.notes[subject] = dataclasses.replace(newer, found=older.found, at=older.at)
        del giver.roles[name].notes[subject]
    if not giver.roles[name].notes:
        del giver.roles[name]
