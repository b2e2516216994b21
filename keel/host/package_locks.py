"""Whether a package manager is at work. No lock is ever taken here, which could make that program fail."""

import contextlib
import fcntl
import os
import re
import struct
from pathlib import Path

from keel.host import paths

UNIT = "keel-package.service"  # Keel's own transactions run in it.
_FLOCK = struct.Struct("hhqqi4x")
_RECORD_LOCKS = (
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/apt/lists/lock",
    "/var/cache/apt/archives/lock",
    "/run/unattended-upgrades.lock",
    "/var/lib/rpm/.rpm.lock",
    "/usr/lib/sysimage/rpm/.rpm.lock",
    "/run/dnf/rpmtransaction.lock",
)
_PID_FILES = ("/var/lib/dnf/rpmdb_lock.pid", "/run/yum.pid", "/run/zypp.pid")
# Their holders keep them open. A crash leaves pacman's behind, and apk's cannot be tested without taking it.
_OPEN_WHILE_HELD = ("/var/lib/pacman/db.lck", "/lib/apk/db/lock")
_CLOCK_SLACK_SECONDS = 2


def taken(root: Path) -> str | None:
    """Return the host's path of a lock that a running process holds."""
    kinds = ((_RECORD_LOCKS, _has_a_record_lock), (_PID_FILES, _names_a_running_process), (_OPEN_WHILE_HELD, _is_open))
    for locks, is_held in kinds:
        for lock in locks:
            with contextlib.suppress(OSError):
                if is_held(root, lock):
                    return lock
    return None


def is_locked(path: Path | str) -> bool:
    """Tell whether another process has a record lock on the file."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    except OSError:
        return False
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


def _has_a_record_lock(root: Path, lock: str) -> bool:
    return is_locked(paths.resolve(root, lock))


def _names_a_running_process(root: Path, lock: str) -> bool:
    """A crash leaves the file behind. A process that is younger than the file has only got the same PID."""
    pid = (paths.read_text(root, lock) or "").strip()
    status = paths.read_text(root, f"/proc/{pid}/stat") if pid.isdigit() else None
    booted = re.search(r"(?m)^btime (\d+)", paths.read_text(root, "/proc/stat") or "")
    if not (status and booted):
        return False
    fields = status.rpartition(")")[2].split()
    started = int(booted[1]) + int(fields[19]) / os.sysconf("SC_CLK_TCK")
    return fields[0] not in "ZX" and started <= paths.resolve(root, lock).stat().st_mtime + _CLOCK_SLACK_SECONDS


def _is_open(root: Path, lock: str) -> bool:
    wanted, name = paths.resolve(root, lock).stat(), os.path.basename(lock)
    for descriptor in paths.resolve(root, "/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            # The name comes first, as a stat of any other file could wait for a server that is gone.
            if os.path.basename(os.readlink(descriptor)) == name and os.path.samestat(descriptor.stat(), wanted):
                return True
    return False
