"""A run's private directory: the only place where its params are written."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from keel.errors import KeelError

_PREFIX = "keel-run-"
_MIN_FREE_BYTES = 16 << 20


def _parents() -> Iterator[Path]:
    """Those in memory come first."""
    names = ["/dev/shm", os.environ.get("XDG_RUNTIME_DIR"), "/run", os.environ.get("TMPDIR"), "/tmp", "/var/tmp"]
    return (Path(name).absolute() for name in dict.fromkeys(names) if name)


@contextlib.contextmanager
def private_directory(key: str | None = None) -> Iterator[Path]:
    """Yield a new 0700 directory, locked while its run lasts. A key always gives one path, unless that is in use."""
    directory, lock = _create(key)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        os.close(lock)


def remove_stale() -> None:
    """Remove the directories of runs whose agent was killed."""
    for parent in _parents():
        with contextlib.suppress(OSError):
            for directory in parent.glob(f"{_PREFIX}*"):
                with contextlib.suppress(OSError):
                    lock = _lock(directory)
                    if os.fstat(lock).st_uid == os.geteuid():
                        shutil.rmtree(directory, ignore_errors=True)
                    os.close(lock)


def _create(key: str | None) -> tuple[Path, int]:
    for parent in _parents():
        for _ in range(3):  # Until it is locked, another Keel can take it for stale.
            with contextlib.suppress(OSError):
                if shutil.disk_usage(parent).free < _MIN_FREE_BYTES:
                    break
                directory = _make_directory(parent, key)
                directory.chmod(0o700)
                return directory, _lock(directory)
    raise KeelError(
        reason="NoRunDirectory",
        message=f"None of {', '.join(map(str, _parents()))} is writable with 16 MiB free. Mount a tmpfs at /dev/shm.",
    )


def _make_directory(parent: Path, key: str | None) -> Path:
    if key:
        directory = parent / f"{_PREFIX}{hashlib.sha256(os.fsencode(key)).hexdigest()[:16]}"
        if os.path.lexists(directory):
            remove_stale()
        with contextlib.suppress(FileExistsError):
            directory.mkdir(mode=0o700)
            return directory
    return Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))


def _lock(directory: Path) -> int:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Whoever held the lock before may have removed it, and a config's next run may have made another there.
        if not os.path.samestat(os.fstat(descriptor), directory.stat()):
            raise FileNotFoundError(directory)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
