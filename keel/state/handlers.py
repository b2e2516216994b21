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

PATH_VARIABLE = "KEEL_OWED_HANDLERS"
_VERSION = 1


def path_for(state_dir: Path, owner: str, type_name: str) -> Path:
    digest = hashlib.sha256(json.dumps([owner, type_name]).encode()).hexdigest()[:32]
    return state_dir / "handlers" / f"{digest}.json"


def load(path: Path) -> list[str]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["version"] == _VERSION:
            return [str(name) for name in stored["handlers"]]
    return []


def save(path: Path, names: Iterable[str]) -> None:
    """Write if it is possible: a full disk must not stop the run that would free it."""
    temporary = path.with_suffix(".new")
    with contextlib.suppress(OSError):
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with open(temporary, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            json.dump({"version": _VERSION, "handlers": sorted(names)}, file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)


def forget_all(state_dir: Path, owner: str, type_names: Iterable[str]) -> None:
    for name in type_names:
        forget(path_for(state_dir, owner, name))


def forget(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
