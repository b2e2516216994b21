"""What Keel knew of a config before a change. A rollback returns to it, as if the run had never been."""

import dataclasses
import os
import time
from collections.abc import Iterable
from pathlib import Path

import pydantic
import structlog

from keel.errors import KeelError
from keel.state import revert_record, store
from keel.state.originals import Originals
from keel.state.revert_record import RevertRecord
from keel.state.sensitive import SensitivePaths

log = structlog.get_logger()


class _Stored(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    at: int
    record: RevertRecord | None
    """None if it could not be read, in which case no run writes it."""
    marks: list[str]
    """The paths that count as sensitive only for this change."""


_FORMAT = store.Format(1, _Stored.model_validate)


class Checkpoint:
    """It lives in the change's directory. Methods raise StateError, and can be repeated."""

    def __init__(self, state_dir: Path, home: Path) -> None:
        self._originals = Originals(state_dir)
        self._sensitive_paths = SensitivePaths(state_dir)
        self._copies = home / "originals"
        self._file = self._copies / "checkpoint.json"

    def take(self, record: RevertRecord | None, sensitive_paths: Iterable[str]) -> None:
        marks = sorted(each for each in sensitive_paths if not self._sensitive_paths.matches([each], ""))
        stored = _Stored(at=time.time_ns(), record=record, marks=marks)
        _FORMAT.write(self._file, stored.model_dump())
        if record:
            _link_copies(record, self._originals.directory(record.config), self._copies)

    def restore(self, *, verified: bool) -> None:
        """`verified` says that the files are known to be as they were, and so hold none of the change's Secrets."""
        try:
            stored = _FORMAT.read(self._file)
        except store.UnreadableError as error:
            log.warning("a checkpoint cannot be read", path=str(self._file), error=str(error))
            return
        if stored is None:
            return
        if stored.record and self._originals.has(stored.record.config):  # Else it has been released since.
            self._restore_record(stored.record, stored.at)
        for realpath in stored.marks if verified else ():
            self._sensitive_paths.discard(realpath)
        try:  # The directory may outlast later runs, whose work must stay.
            self._file.unlink()
            store.sync(self._copies)
        except OSError as error:
            raise store.StateError(self._file, error) from error

    def _restore_record(self, record: RevertRecord, at: int) -> None:
        try:
            now = self._originals.read(record.config)
        except KeelError:  # One that is damaged is never overwritten.
            return
        record.predates = now.predates  # The run has erased the evidence for it.
        _keep_inherited(record, now, at)
        _link_copies(record, self._copies, self._originals.directory(record.config))
        self._originals.write(record)


def _keep_inherited(record: RevertRecord, now: RevertRecord, at: int) -> None:
    """What is older than the change, and was not in the record then, has been passed on by another config since."""
    for realpath, original in now.paths.items():
        ours = record.paths.get(realpath)
        if original.at < (ours.at if ours else at):
            record.paths[realpath] = dataclasses.replace(original, left=(ours or original).left)
    for name, role in list(now.roles.items()):
        known = record.roles[name].notes if name in record.roles else {}
        notes = {key: note for key, note in role.notes.items() if note.at < (known[key].at if key in known else at)}
        if notes:
            revert_record.pass_role(now, record, name, dataclasses.replace(role, notes=notes))


def _link_copies(record: RevertRecord, source: Path, target: Path) -> None:
    names = {each.found.content for each in record.paths.values() if each.found.kind == "file" and not each.unsaved}
    try:
        for name in names:
            if (source / name).exists() and not (target / name).exists():
                try:
                    os.link(source / name, target / name)
                except OSError:  # Not every file system has hard links.
                    store.write(target / name, store.read_bytes(source / name))
        store.sync(target)
    except OSError as error:
        raise store.StateError(target, error) from error
