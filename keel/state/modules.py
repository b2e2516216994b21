"""The note that a module is running, which outlives its run and the agent."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from keel.host import processes
from keel.state import store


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
        with contextlib.suppress(OSError):
            store.make_directory(directory.parent)
            store.make_directory(directory)
            path, content = directory / record.file_name, _FORMAT.encode(vars(record))
            store.replace(path, f"{path}.new", content, durable=False)  # It means nothing after a reboot.


def remove(record: ModuleRecord, directories: Iterable[Path]) -> None:
    for directory in directories:
        with contextlib.suppress(OSError):
            (directory / record.file_name).unlink()


def load(directories: Iterable[Path]) -> list[ModuleRecord]:
    """Return the records of this boot, and delete whatever else is there."""
    found = []
    for directory in directories:
        with contextlib.suppress(OSError):
            for path in map(directory.joinpath, os.listdir(directory)):
                record = _FORMAT.read_or(path, None)
                if record and (record.epoch, record.file_name) == (processes.epoch(), path.name):
                    found.append(record)
                else:
                    with contextlib.suppress(OSError):
                        path.unlink()
    return found


def _parse(fields: store.Fields) -> ModuleRecord | None:
    return ModuleRecord(
        owner=str(fields["owner"]),
        pid=int(fields["pid"]),
        started=int(fields["started"]),
        epoch=fields["epoch"],
        grace_seconds=float(fields["grace_seconds"]),
        abandoned_at=None if fields["abandoned_at"] is None else float(fields["abandoned_at"]),
        timed_out=bool(fields.get("timed_out")),
    )


_FORMAT = store.Format(1, _parse)
