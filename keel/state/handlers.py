"""The handlers that a config's runs have notified and not yet run.

The task that notified one reports no change the next time. Without this note, a run that ended early or whose handler
failed would be followed by a success with the handler's work undone.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from keel.state import store

PATH_VARIABLE = "KEEL_PENDING_HANDLERS"
_FORMAT = store.Format(1, lambda fields: [str(name) for name in fields["handlers"]])


def path_for(state_dir: Path, owner: str, type_name: str) -> Path:
    digest = hashlib.sha256(json.dumps([owner, type_name]).encode()).hexdigest()[:32]
    return state_dir / "handlers" / f"{digest}.json"


def load(path: Path) -> list[str]:
    return _FORMAT.read_or(path, [])


def save(path: Path, names: Iterable[str]) -> None:
    """Write if it is possible: a full disk must not stop the run that would free it."""
    with contextlib.suppress(store.StateError, OSError):
        store.make_directory(path.parent.parent)
        _FORMAT.write(path, {"handlers": sorted(names)})


def forget_all(state_dir: Path, owner: str, type_names: Iterable[str]) -> None:
    for name in type_names:
        forget(path_for(state_dir, owner, name))


def forget(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
