"""Where the state directory is, and its lock."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from keel.host import paths
from keel.state import store
from keel.state.store import StateError

DEFAULT_DIRECTORY = "/var/lib/keel"
JOURNAL = "journal"
_LOCK_POLL_SECONDS = 0.05


def directory(root: Path, chosen: Path | None) -> Path:
    """Return the chosen state directory, or else the default one inside the root."""
    try:
        return chosen.absolute() if chosen else paths.resolve(root, DEFAULT_DIRECTORY)
    except OSError as error:
        raise StateError(root / DEFAULT_DIRECTORY.lstrip("/"), error) from error


def is_new(state_dir: Path) -> bool:
    """Return whether no config has run here. No role can be skipped then."""
    return not os.path.exists(state_dir / JOURNAL)


@contextlib.contextmanager
def lock(state_dir: Path, cancelled: Callable[[], bool]) -> Iterator[bool]:
    """Keep every other Keel process off this host. Yields False if cancelled while it waits."""
    try:
        store.make_directory(state_dir)
        # The directory itself is locked, which works on a full or read-only disk too.
        descriptor = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise StateError(state_dir, error) from error
    try:
        if not (held := _try_lock(state_dir, descriptor)) and not cancelled():
            import structlog  # Not at the top: `keel apply` asks `is_new` before it loads anything slow.

            structlog.get_logger().warning("waiting for another Keel process on this host", state_dir=str(state_dir))
        while not held and not cancelled():
            time.sleep(_LOCK_POLL_SECONDS)
            held = _try_lock(state_dir, descriptor)
        yield held
    finally:
        os.close(descriptor)


def _try_lock(state_dir: Path, descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise StateError(state_dir, error) from error
    return True
