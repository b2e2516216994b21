"""The note that a module is running, which outlives its run and the agent."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from keel.host import processes

_VERSION = 1


@dataclass(frozen=True)
class ModuleRecord:
    owner: str
    pid: int  # Also the module's session.
    started: int
    epoch: str
    grace_seconds: float
    abandoned_at: float | None = None  # On the monotonic clock, which all processes of one boot share.
    timed_out: bool = False

    @property
    def identity(self) -> processes.Identity:
        return self.pid, self.started

    @property
    def file_name(self) -> str:
        return f"{self.pid}-{self.started}.json"


def save(record: ModuleRecord, directories: Iterable[Path]) -> None:
    """Write wherever it is possible: a full disk must not stop the run that would free it."""
    for directory in directories:
        temporary = directory / f"{record.file_name}.new"
        with contextlib.suppress(OSError):
            directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            directory.mkdir(mode=0o700, exist_ok=True)
            with open(temporary, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                json.dump({"version": _VERSION, **dataclasses.asdict(record)}, file)
            temporary.replace(directory / record.file_name)


def remove(record: ModuleRecord, directories: Iterable[Path]) -> None:
    for directory in directories:
        with contextlib.suppress(OSError):
            (directory / record.file_name).unlink()


def load(directories: Iterable[Path]) -> list[ModuleRecord]:
    """Return the records of this boot, and delete whatever else is there."""
    found = []
    for directory in directories:
        with contextlib.suppress(OSError):
            for path in list(directory.iterdir()):
                if record := _read(path):
                    found.append(record)
                else:
                    with contextlib.suppress(OSError):
                        path.unlink()
    return found


def _read(path: Path) -> ModuleRecord | None:
    try:
        raw = json.loads(path.read_bytes())
        if raw["version"] != _VERSION or raw["epoch"] != processes.epoch():
            return None
        record = ModuleRecord(
            owner=str(raw["owner"]),
            pid=int(raw["pid"]),
            started=int(raw["started"]),
            epoch=raw["epoch"],
            grace_seconds=float(raw["grace_seconds"]),
            abandoned_at=None if raw["abandoned_at"] is None else float(raw["abandoned_at"]),
            timed_out=bool(raw.get("timed_out")),
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return record if record.file_name == path.name else None
