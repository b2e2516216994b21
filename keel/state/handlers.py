"""The handlers that a config's runs have notified and not yet run.

The task that notified one reports no change the next time. Without this note, a run that ended early or whose handler
failed would be followed by a success with the handler's work undone.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from keel.state import store

PATH_VARIABLE = "KEEL_PENDING_HANDLERS"
_FORMAT = store.Format(1, lambda fields: [str(name) for name in fields["handlers"]])


def path_for(state_dir: Path, owner: str, type_name: str) -> Path:
    if os.path.exists(earlier := _earlier_path(state_dir, owner, type_name)):
        return earlier
    return state_dir / "handlers" / f"{_digest(owner)}-{_digest(type_name)}.json"


def load(path: Path) -> list[str]:
    return _FORMAT.read_or(path, [])


def save(path: Path, names: Iterable[str]) -> None:
    """Write if it is possible: a full disk must not stop the run that would free it."""
    with contextlib.suppress(store.StateError, OSError):
        store.make_directory(path.parent.parent)
        _FORMAT.write(path, {"handlers": sorted(names)})


def forget_all(state_dir: Path, owner: str, type_names: Iterable[str]) -> None:
    """Forget a config's notes. Only those that an earlier release wrote are found by `type_names`."""
    earlier = [_earlier_path(state_dir, owner, name) for name in type_names]
    for path in (*earlier, *state_dir.glob(f"handlers/{_digest(owner)}-*.json")):
        forget(path)


def forget(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _earlier_path(state_dir: Path, owner: str, type_name: str) -> Path:
    return state_dir / "handlers" / f"{_digest([owner, type_name])}.json"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
