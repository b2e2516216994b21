"""Run Keel's file role on constants, with no host. Every job then finds Ansible's lazy parts made.

It is also the self-check, since it takes the whole fast path.
"""

import contextlib
import io
import json
import os
import queue
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.cli import playbook as cli
from ansible.executor import task_queue_manager
from ansible.plugins import loader

from keel import resources
from keel.ansible_runtime import routing
from keel.ansible_runtime.fast import inline, resident
from keel.state import handlers

_PATH = "/rehearsed"


def run() -> None:
    """Raises: LookupError, if the run goes wrong or takes another path."""
    connection = loader.connection_loader.get(routing.TRANSPORT, class_only=True)
    sent, printed = [], io.StringIO()

    def answer(_: Any, _command: str, in_data: bytes | None = None, **__: Any) -> tuple[int, bytes, bytes]:
        sent.append(in_data or b"")
        return 0, b'{"changed": true}', b""

    with (
        _replaced(connection, "exec_command", answer),
        _replaced(task_queue_manager, "FinalQueue", _QueueWithoutLocks),
        tempfile.TemporaryDirectory() as home,
        contextlib.chdir(home),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
    ):
        status = _play(Path(home))
        resident.forget_the_run()
    if status or inline.count != 1 or [_PATH.encode() in each for each in sent] != [True]:
        errors = [line for line in printed.getvalue().splitlines() if "[ERROR]" in line]
        raise LookupError(f"A trial run ended with status {status}. {''.join(errors[:1]).rpartition('[K')[2]}")


@contextlib.contextmanager
def _replaced(holder: object, name: str, stand_in: object) -> Iterator[None]:
    real = getattr(holder, name)
    setattr(holder, name, stand_in)
    yield
    setattr(holder, name, real)


class _QueueWithoutLocks(queue.SimpleQueue[object]):
    """Ansible's needs /dev/shm, which only a job may cover."""

    def close(self) -> None:
        """It holds nothing."""


def _play(home: Path) -> object:
    variables = {"path": _PATH, "content": "", "keel_tasks": "main"}
    variables |= {"keel_role": str(resources.ROLES / "file"), "keel_root": str(home), "keel_owner": ""}
    (home / "variables.json").write_text(json.dumps(variables | {"ansible_connection": routing.TRANSPORT}))
    (home / "inventory.json").write_text(json.dumps({"all": {"hosts": {"node": None}}}))
    os.environ[handlers.PATH_VARIABLE] = str(home / "handlers" / "none")
    arguments = ["--inventory", "inventory.json", "--extra-vars", "@variables.json"]
    try:
        cli.main(["ansible-playbook", str(resources.PLAYBOOKS / "ensure_built_in.yml"), *arguments])
    except SystemExit as stop:
        return stop.code
    return None
