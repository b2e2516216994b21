"""What each config found on the host before it first changed it.

Each config or step has a directory of mode 0700 in originals/, which goes once the NodeConfig is gone:
- record.json is a RevertRecord with a sha256 of its fields. Version 1 has no vars, groups, node name or bundle. One
  that is damaged or of a later version is never overwritten.
- A file named by its sha256 has the bytes of an original, or of an edited file before its first edit. A damaged one is
  never installed: an owned path fails, and an edited file is reverted edit by edit.
- notes.json has, during a run, the notes that its modules write.
"""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import pydantic
import structlog

from keel.errors import KeelError
from keel.state import revert_notes, revert_record, store
from keel.state.revert_notes import Note
from keel.state.revert_record import NewOwner, RevertRecord

NOTES_FILE = "notes.json"
_RECORD = "record.json"

log = structlog.get_logger()


class Originals:
    """One directory for each config. A writer holds the state directory's lock."""

    def __init__(self, state_dir: Path) -> None:
        self._directory = state_dir / "originals"

    def has(self, key: str) -> bool:
        """Return whether anything is recorded for this namespace/name."""
        return os.path.exists(self.directory(key))

    def configs(self, pattern: str = "*") -> list[str]:
        """Return whose records there are, even if the rest of one is damaged or of a later release."""
        found = []
        for path in sorted(self._directory.glob(f"{pattern}/{_RECORD}")):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                found.append(str(json.loads(store.read_bytes(path))["config"]))
        return found

    def of_config(self, key: str) -> list[str]:
        """Return the keys that a config and its steps have records under."""
        stem = store.name_for(f"{key}/").rpartition("-")[0]
        return [*[key] * self.has(key), *(each for each in self.configs(f"{stem}*") if each.startswith(f"{key}/"))]

    def directory(self, key: str) -> Path:
        return self._directory / store.name_for(key)

    def read(self, key: str) -> RevertRecord:
        """Raises KeelError for a record that is damaged or of a later release: starting afresh would lose it."""
        path = self.directory(key) / _RECORD
        try:
            return _FORMAT.read(path) or RevertRecord(key)
        except store.UnreadableError as error:
            fault = f"{error.newer}. Upgrade Keel" if error.newer else "is damaged or cannot be read. Restore it"
            message = f"{path} {fault}, or set deletionPolicy: Orphan."
            raise KeelError(reason="OriginalsUnreadable", message=message) from error

    def create(self, key: str) -> Path:
        """Return the config's directory, with a record in it."""
        if not (self.directory(key) / _RECORD).exists():
            self.write(RevertRecord(key))
        return self.directory(key)

    def write(self, record: RevertRecord) -> None:
        """Store the record, and then remove whatever it no longer needs."""
        directory = self.directory(record.config)
        with contextlib.suppress(OSError):  # The write says what is wrong.
            self._directory.mkdir(0o700)
        stored = dataclasses.asdict(record)
        _FORMAT.write(directory / _RECORD, {"sha256": _checksum(stored), **stored})
        needed = {_RECORD, *(each.found.content for each in record.paths.values() if not each.unsaved)}
        needed |= {note.found for role in record.roles.values() for note in _writes_of(role.notes).values()}
        with contextlib.suppress(OSError):
            for name in () if record.run else set(os.listdir(directory)) - needed:
                (directory / name).unlink()

    def release(self, key: str, new_owners: Mapping[str, Collection[str]]) -> None:
        """Forget a config that is gone. `new_owners` has the paths that each live config claims.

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
                self.hand_over(
                    record, [self._new_owner(other, new_owners[other]) for other in sorted(new_owners) if other != key]
                )
            if any(note.path for role in record.roles.values() for note in role.notes.values()):
                self._keep_edits_of(record)
        except KeelError as error:
            if isinstance(error, store.StateError):
                raise
            log.warning("dropping originals that cannot be read", config=key, error=error.message)
        try:
            for path in self.directory(key).iterdir():  # The record goes last, so that `configs` finds any remains.
                if path.name != _RECORD:
                    path.unlink()
            shutil.rmtree(self.directory(key))
        except OSError as error:
            raise store.StateError(self.directory(key), error) from error

    def _new_owner(self, key: str, paths: Collection[str]) -> NewOwner:
        """Return a live config as its last run showed it."""
        try:
            record = self.read(key)
        except KeelError:
            record = RevertRecord(key)
        return NewOwner(key, paths, record.owns, record.wants)

    def hand_over(self, record: RevertRecord, new_owners: Sequence[NewOwner]) -> None:
        """Move what the new owners care about from `record`, which the caller then stores, into their records."""
        writes = {name: _writes_of(role.notes) for name, role in record.roles.items()}
        for name, notes in writes.items():
            for subject in notes:
                del record.roles[name].notes[subject]
        takers = self._share_out(record, new_owners)
        others = self._others(record) if any(writes.values()) else []
        for name, notes in writes.items():
            for subject, note in notes.items():
                # The saved bytes lack every later edit, so they wait for the last config that has one.
                editors = (
                    (other, role)
                    for other, role, edits in _editors(others, note.path)
                    if edits[0].at >= note.at or (other.config, note.path) in takers
                )
                if editor := next(editors, None):
                    self._give_writes(record, *editor, subject, note)
                elif name in record.roles:
                    record.roles[name].notes[subject] = note

    def pass_on_writes(self, record: RevertRecord, name: str) -> None:
        """After a role's revert, let the edits that remain in each file lead back to its first bytes."""
        try:
            notes = revert_notes.decode(store.read_bytes(self.directory(record.config) / NOTES_FILE)).notes
        except (OSError, ValueError):
            return
        for subject, note in _writes_of(notes).items():
            editors = _editors([record, *self._others(record)], note.path)
            editor = next(((each, role) for each, role, _ in editors if each is not record or role != name), None)
            if editor and f"{revert_notes.UNDONE}:{note.path}" in notes:
                self._give_writes(record, *editor, subject, note)
            elif editor:
                self._keep_edits_of(record)

    def _keep_edits_of(self, record: RevertRecord) -> None:
        """The config's edits stay in their files, so nobody may put back bytes that were saved before them."""
        for other in self._others(record):
            for role in other.roles.values():
                for subject, note in _writes_of(role.notes).items():
                    if any(edits[0].at >= note.at for _, _, edits in _editors([record], note.path)):
                        role.notes[subject].found = ""
                        self.write(other)

    def _others(self, record: RevertRecord) -> list[RevertRecord]:
        others = []
        for key in self.configs():
            with contextlib.suppress(KeelError):
                others += [self.read(key)] if key != record.config else []
        return others

    def _give_writes(self, giver: RevertRecord, new_owner: RevertRecord, name: str, subject: str, note: Note) -> None:
        notes = new_owner.roles[name].notes
        notes[subject] = revert_notes.joined_writes(note, notes.get(subject, note))
        with contextlib.suppress(OSError):  # Without the copy, the edits are undone one by one.
            if note.found and notes[subject].found == note.found:
                os.link(self.directory(giver.config) / note.found, self.directory(new_owner.config) / note.found)
        self.write(new_owner)

    def _share_out(self, record: RevertRecord, new_owners: Sequence[NewOwner]) -> set[tuple[str, str]]:
        """Return the new owners that got an edit, each with its file."""
        takers = set()
        for new_owner in sorted(new_owners, key=lambda each: record.paths.keys().isdisjoint(each.paths)):
            realpaths = [
                realpath for realpath, original in record.paths.items() if new_owner.takes_path(realpath, original)
            ]
            roles = {
                name: share for name, role in record.roles.items() if (share := revert_record.share_of(role, new_owner))
            }
            if not (realpaths or roles):
                continue
            theirs = self.read(new_owner.key)
            for realpath in realpaths:
                self._pass_path(record, theirs, realpath)
            for name, share in roles.items():
                revert_record.pass_role(record, theirs, name, share)
            self.write(theirs)
            for share in roles.values():
                takers |= {
                    (new_owner.key, note.path) for subject, note in share.notes.items() if revert_notes.is_edit(subject)
                }
            if roles or any(map(new_owner.writes, realpaths)):
                record.passed = sorted({*record.passed, new_owner.key})
        return takers

    def _pass_path(self, giver: RevertRecord, new_owner: RevertRecord, realpath: str) -> None:
        original, theirs = giver.paths.pop(realpath), new_owner.paths.get(realpath)
        if theirs and theirs.at <= original.at:
            return
        new_owner.paths[realpath] = dataclasses.replace(original, left=(theirs or original).left)
        if original.found.kind == "file" and not original.unsaved:
            target = self.create(new_owner.config) / original.found.content
            try:
                with contextlib.suppress(FileExistsError):
                    os.link(self.directory(giver.config) / original.found.content, target)
            except OSError as error:
                raise store.StateError(target, error) from error


def _checksum(stored: object) -> str:
    return revert_notes.sha256(json.dumps(stored).encode())


def _editors(records: Sequence[RevertRecord], realpath: str) -> Iterator[tuple[RevertRecord, str, list[Note]]]:
    """Yield each role that has edits in the file, with those."""
    for record in records:
        for name, role in record.roles.items():
            if edits := revert_notes.edits_of(role.notes, realpath):
                yield record, name, edits


def _writes_of(notes: Mapping[str, Note]) -> dict[str, Note]:
    return {subject: note for subject, note in notes.items() if subject.startswith(f"{revert_notes.WRITES}:")}


class _Stored(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    record: RevertRecord


def _parse(fields: store.Fields) -> RevertRecord:
    if (checksum := fields.pop("sha256", None)) and checksum != _checksum(fields):  # It is optional.
        raise ValueError("damaged")
    return _Stored.model_validate({"record": fields}).record


# Version 2 adds each role's inventory, which a release that reads only 1 would leave out of a revert.
_FORMAT = store.Format(2, _parse, {1: lambda fields: fields})
