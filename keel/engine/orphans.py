"""Modules that outlived their run: wait for them, then end them, but never a package manager."""

import dataclasses
import math
import os
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from keel.errors import KeelError
from keel.host import processes, sessions
from keel.state import modules


def grace_seconds(timeout: timedelta) -> float:
    return min(max(timeout.total_seconds(), 5), 60)


class Orphans:
    """Tracks modules by their records. The caller holds the node's lock, so each belongs to a run that is over."""

    def __init__(self, state_dir: Path | None) -> None:
        self.directories = [state_dir / "modules"] if state_dir else []
        self._records: dict[processes.Identity, modules.ModuleRecord] = {}
        self._unkillable: set[processes.Identity] = set()
        self._unreaped: set[processes.Identity] = set()

    def expect_orphans(self, orphans: list[processes.Process]) -> None:
        self._unreaped.update(process.identity for process in orphans)

    def collect(self, *more_directories: Path) -> None:
        """Start the grace of modules that are newly abandoned, and forget those that have ended."""
        for record in modules.load([*self.directories, *more_directories]):
            self._records.setdefault(record.identity, record)
        self._unreaped.update(self._records)
        for identity, record in list(self._records.items()):
            if not processes.is_running(identity):
                modules.remove(record, self.directories)
                del self._records[identity]
                self._unkillable.discard(identity)
            elif record.abandoned_at is None:
                self._records[identity] = dataclasses.replace(record, abandoned_at=time.monotonic())
                modules.save(self._records[identity], self.directories)
        if self._unreaped or os.getpid() == 1:
            self._unreaped = processes.reap_orphans(self._unreaped)

    def time_out(self, directory: Path, owner: str, *, grace: bool) -> None:
        """Note that a run has used up its time, so that its module holds up no other config."""
        self.collect(directory)
        for identity, record in self._records.items():
            if record.owner == owner:
                seconds = record.grace_seconds if grace else 0
                self._records[identity] = dataclasses.replace(record, timed_out=True, grace_seconds=seconds)
                modules.save(self._records[identity], self.directories)

    def timed_out(self) -> dict[str, float]:
        if self._records or modules.load(self.directories):
            self.collect()
        return {each.owner: _end_of_grace(each) for each in self._records.values() if each.timed_out}

    def wait(self, owner: str, cancelled: Callable[[], bool]) -> None:
        self.collect()
        while any(_in_grace(each) and (each.owner == owner or not each.timed_out) for each in self._records.values()):
            if cancelled():
                return
            time.sleep(sessions.POLL_SECONDS)
            self.collect()
        survivors = [(record, what) for record in self._records.values() if (what := self._end_or_spare(record))]
        if self._records:
            self.collect()
        for record, what in survivors:
            if record.owner == owner:
                raise KeelError(
                    reason="StillRunning",
                    message=f"An earlier run of {owner} is still running {what}. Wait for it, or end it on the host.",
                )

    def _end_or_spare(self, record: modules.ModuleRecord) -> str | None:
        """Return what is still running afterwards, if anything."""
        if _in_grace(record) or not processes.is_running(record.identity):
            return None
        if record.identity not in self._unkillable:
            try:
                if sessions.end(record.pid):
                    return None
            except sessions.SparedError as spared:
                return f"{spared.manager.name} (PID {spared.manager.pid}), and Keel never kills a package manager"
            self._unkillable.add(record.identity)
        return f"a module (PID {record.pid}) that cannot be killed"


def _in_grace(record: modules.ModuleRecord) -> bool:
    return time.monotonic() < _end_of_grace(record)


def _end_of_grace(record: modules.ModuleRecord) -> float:
    return math.inf if record.abandoned_at is None else record.abandoned_at + record.grace_seconds
