"""What a role's `reboot` tasks have asked for, from the task until the reboot.

Most such tasks depend on a change, which the next run does not make again. Without this note, a request would be lost
with a run that fails later, or with an agent that dies before its journal has it.
"""

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keel.state import handlers, store

PATH_VARIABLE = "KEEL_REBOOT_TASKS"  # Names the file of a Run. It is set only if the level allows a reboot.


@dataclass(frozen=True)
class Request:
    message: str
    boot_id: str
    repeated: bool  # It has had one reboot already, so only another boot ID tells of the next.
    handler: str = ""  # The name to notify after the reboot, for its test_command.
    ends_at: list[str] = field(default_factory=list)  # The signals of a task that ended the role, and of its includes.


@dataclass
class Run:
    """Through this the engine, Ansible's callback and the tasks of one run tell each other. no_log hides none of it."""

    note: str  # Where requests are kept. Empty in check mode.
    boot_id: str
    reverting: bool
    rebooted_for: list[str]
    waiting: dict[str, Request]  # By signal.
    rebooted: dict[str, Request]  # Those whose reboot has come since the last whole run.
    passed: list[str] = field(default_factory=list)  # The tasks that have found their signal in `rebooted_for`.
    ended: bool = False


def _requests(fields: Mapping[str, Any]) -> dict[str, Request]:
    return {signal: Request(**each) for signal, each in dict(fields).items()}


def _run(fields: Mapping[str, Any]) -> Run:
    run = fields["run"]
    return Run(**run | {"waiting": _requests(run["waiting"]), "rebooted": _requests(run["rebooted"])})


_NOTE = store.Format(1, lambda fields: _requests(fields["requests"]))
_RUN = store.Format(1, _run)


def path_for(state_dir: Path, owner: str, name: str) -> Path:
    """It is among the config's pending handlers, and is forgotten with them."""
    return handlers.path_for(state_dir, owner, f"reboots of {name}")


def load(path: Path) -> dict[str, Request]:
    return _NOTE.read_or(path, {})


def save(path: Path, requests: Mapping[str, Request]) -> None:
    """Write if it is possible. The run's result has the request either way."""
    if not requests:
        handlers.forget(path)
        return
    with contextlib.suppress(store.StateError, OSError):
        store.make_directory(path.parent.parent)
        _NOTE.write(path, {"requests": {signal: dataclasses.asdict(each) for signal, each in requests.items()}})


def load_run(path: Path) -> Run:
    run = _RUN.read(path)
    if run is None:
        raise FileNotFoundError(path)
    return run


def save_run(path: Path, run: Run) -> None:
    _RUN.write(path, {"run": dataclasses.asdict(run)})
