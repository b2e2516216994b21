"""The process table, read from /proc."""

import contextlib
import os
import signal
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

Identity = tuple[int, int]  # A PID comes round again, but not with the same start time.


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    parent: int
    session: int
    started: int
    zombie: bool

    @property
    def identity(self) -> Identity:
        return self.pid, self.started

    def arguments(self) -> list[str]:
        try:
            return os.fsdecode(Path(f"/proc/{self.pid}/cmdline").read_bytes()).split("\0")
        except OSError:
            return []


def find(pid: int) -> Process | None:
    try:
        line = os.fsdecode(Path(f"/proc/{pid}/stat").read_bytes())
    except OSError:
        return None
    name, _, rest = line.partition("(")[2].rpartition(")")
    fields = rest.split()
    return Process(pid, name, int(fields[1]), int(fields[3]), int(fields[19]), zombie=fields[0] in "ZX")


def table() -> list[Process]:
    return [process for name in os.listdir("/proc") if name.isdigit() and (process := find(int(name)))]


def is_running(identity: Identity) -> bool:
    process = find(identity[0])
    return process is not None and process.identity == identity and not process.zombie


def kill(victims: Iterable[Process], number: signal.Signals = signal.SIGKILL) -> None:
    for victim in victims:
        if is_running(victim.identity):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(victim.pid, number)


def epoch() -> str:
    """Name the boot and the PID namespace, outside which an identity means nothing."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {os.readlink('/proc/self/ns/pid')}"


def reap_orphans(known: Collection[Identity]) -> set[Identity]:
    """Collect the dead that fell to this process as a container's PID 1. Return those of `known` that remain.

    A child that another thread started is in our session or leads its own, so it is never taken.
    """
    remaining = set()
    for process in table():
        adopted = process.identity in known or process.session not in (os.getsid(0), process.pid)
        if process.zombie and process.parent == os.getpid() and adopted:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(process.pid, os.WNOHANG)
        elif process.identity in known:
            remaining.add(process.identity)
    return remaining
