"""The state directory: its lock, and private files that are replaced whole."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import structlog

from keel.errors import KeelError
from keel.host import paths

DEFAULT_DIRECTORY = "/var/lib/keel"
_LOCK_POLL_SECONDS = 0.05

log = structlog.get_logger()


class StateError(KeelError):
    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(
            reason="StateUnwritable",
            message=f"Cannot write Keel's state at {path}: {error.strerror}. Mend that, or choose another --state-dir.",
        )


def directory(root: Path, chosen: Path | None) -> Path:
    """Return the chosen state directory, or else the default one inside the root."""
    try:
        return chosen.absolute() if chosen else paths.resolve(root, DEFAULT_DIRECTORY)
    except OSError as error:
        raise StateError(root / DEFAULT_DIRECTORY.lstrip("/"), error) from error


@contextlib.contextmanager
def lock(state_dir: Path, cancelled: Callable[[], bool]) -> Iterator[bool]:
    """Keep every other Keel process off this host. Yields False if cancelled while it waits."""
    try:
        _make_directory(state_dir, 0o700)
        # The directory itself is locked, which works on a full or read-only disk too.
        descriptor = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise StateError(state_dir, error) from error
    try:
        if not (held := _try_lock(state_dir, descriptor)) and not cancelled():
            log.warning("waiting for another Keel process on this host", state_dir=str(state_dir))
        while not held and not cancelled():
            time.sleep(_LOCK_POLL_SECONDS)
            held = _try_lock(state_dir, descriptor)
        yield held
    finally:
        os.close(descriptor)


def write(path: Path, content: bytes) -> None:
    """Replace a file whole and durably, with mode 0600. The caller holds the lock."""
    temporary = path.with_name(".new")
    try:
        _make_directory(path.parent, 0o700)
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.rename(path)
        sync(path.parent)
    except OSError as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise StateError(path, error) from error


def _try_lock(state_dir: Path, descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise StateError(state_dir, error) from error
    return True


def _make_directory(path: Path, mode: int) -> None:
    if path.is_dir():
        return
    _make_directory(path.parent, 0o755)
    path.mkdir(mode, exist_ok=True)
    path.chmod(mode)  # Whatever the umask, the host's /var must not come out private.
    sync(path.parent)


def sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
