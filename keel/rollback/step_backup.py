"""What a rollback needs of one step, besides the copies of its files."""

import contextlib
import dataclasses
from pathlib import Path

import pydantic

from keel.errors import KeelError
from keel.state import revert_notes, store
from keel.state.checkpoint import Checkpoint
from keel.state.revert_record import Role


class StepRecord(pydantic.BaseModel):
    """A step whose role has begun, and that only the role's own revert can take back."""

    model_config = pydantic.ConfigDict(defer_build=True)

    type: str
    role: Role
    """Its notes are in a file of their own, which the modules write."""
    timeout_seconds: float = 0
    running: bool = True
    ended: bool = False
    """Whether the rollback is done with it. `kept` then says what is not back."""
    kept: list[str] = []
    failures: int = 0

    @property
    def is_pending(self) -> bool:
        return (self.running or self.role.changed) and not self.ended


_FORMAT = store.Format(1, StepRecord.model_validate)


class StepBackup:
    """A directory in that of the open change. Methods raise StateError."""

    def __init__(self, state_dir: Path, change_home: Path, name: str) -> None:
        self.name = name
        self._home = change_home / "steps" / name if name else change_home
        self.checkpoint = Checkpoint(state_dir, self._home)
        self.notes_file = self._home / "notes" / "notes.json"
        self.directory = self._home / "kept"
        """Where the role may keep what its rollback needs, such as the old packages."""

    def read(self) -> StepRecord | None:
        """Raises KeelError for one that is damaged."""
        try:
            return _FORMAT.read(self._home / "step.json")
        except store.UnreadableError as error:
            raise KeelError(reason="RollbackFailed", message=f"{self._home / 'step.json'} is damaged.") from error

    def write(self, record: StepRecord) -> None:
        _FORMAT.write(self._home / "step.json", record.model_dump(mode="json"))

    def open_notes(self, notes: revert_notes.RevertNotes) -> None:
        """Write the file of notes, and keep those that an earlier try has made."""
        store.write(self.notes_file, dataclasses.replace(notes, notes=self.notes()).encode())

    def notes(self) -> dict[str, revert_notes.Note]:
        try:
            return revert_notes.decode(store.read_bytes(self.notes_file)).notes
        except FileNotFoundError:
            return {}
        except (OSError, store.UnreadableError) as error:
            raise KeelError(reason="RollbackFailed", message=f"{self.notes_file} is damaged.") from error

    def begin(self, type_name: str, role: Role, timeout_seconds: float) -> None:
        earlier = self.read()
        changed = bool(earlier and earlier.is_pending)
        role = dataclasses.replace(role, changed=changed, notes={})
        self.write(StepRecord(type=type_name, role=role, timeout_seconds=timeout_seconds))

    def end(self, *, changed: bool) -> None:
        with contextlib.suppress(KeelError):  # It then counts as changed.
            if record := self.read():
                record.role.changed |= changed
                self.write(record.model_copy(update={"running": False}))

    @property
    def is_pending(self) -> bool:
        try:
            return bool((record := self.read()) and record.is_pending)
        except KeelError:
            return True
