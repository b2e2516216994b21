"""What each config found on the host before it first changed it. docs/revert.md describes the format."""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pydantic

from keel import logs
from keel.errors import KeelError
from keel.host import findings, notebook, state
from keel.host.findings import Heir, Record

VERSION = 1
_RECORD = "record.json"

log = logs.logger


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
                self.hand_over(record, [self._heir(other, heirs[other]) for other in sorted(heirs) if other != key])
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

    def _heir(self, key: str, paths: Collection[str]) -> Heir:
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
            roles = {name: share for name, role in record.roles.items() if (share := findings.share_of(role, heir))}
            if not (places or roles):
                continue
            theirs = self.read(heir.key)
            for place in places:
                self._pass_place(record, theirs, place)
            for name, share in roles.items():
                findings.pass_role(record, theirs, name, share)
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
