"""Hands every operation to the launcher, in a session of its own."""

import contextlib
import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins import loader
from ansible.plugins.connection import ConnectionBase

from keel.ansible_runtime import keywords, launcher, launching, routing, session
from keel.host import enter, processes
from keel.state import modules

DOCUMENTATION = """
name: root
short_description: Run modules inside a directory, with the controller's Python
description: The directory needs neither Python nor a shell.
options:
  root:
    description: The host's root.
    required: true
    vars: [{name: keel_root}]
  owner:
    description: The NodeConfig that the run is for.
    default: ""
    vars: [{name: keel_owner}]
  grace_seconds:
    description: How long a module may go on after its run has ended.
    type: float
    default: 60
    vars: [{name: keel_grace_seconds}]
  record_directories:
    description: Where to note the module that is running.
    type: list
    default: []
    vars: [{name: keel_record_directories}]
  notes_file:
    description: The file in which modules note what they found.
    default: ""
    vars: [{name: keel_notes_file}]
  module_server:
    description: The socket of a server that forks launchers.
    default: ""
    vars: [{name: keel_module_server}]
"""

routing.install()


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = routing.TRANSPORT
    _shell_type = "keel.host.root"
    allow_executable = False  # No `/bin/sh -c` around commands.
    default_user = "root"  # Whatever remote_user and ansible_user say.
    module_enters = False  # An action sets this while it runs a module that enters the root by itself.
    in_task = False  # Routing sets these three while an action runs.
    python = ""  # The role's ansible_python_interpreter.
    deadline: float | None = None  # Of an async task, on the monotonic clock.

    def __init__(self, *arguments: Any, **named: Any) -> None:
        shell = loader.get_shell_plugin(shell_type=self._shell_type)  # Whatever ansible_shell_type says.
        super().__init__(*arguments, **named | {"shell": shell})

    def set_become_plugin(self, plugin: Any) -> None:
        if plugin:  # The launcher changes user.
            plugin.build_become_command = lambda command, _shell: command
        super().set_become_plugin(plugin)

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        if wrap_async:
            message = "Keel cannot run modules in the background. If the task gathers facts, set parallel: false."
            raise AnsibleError(launcher.marked("UnsupportedTask", message))
        return True

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        operation = shlex.split(cmd)[1:] if cmd.startswith("keel-operation ") else ["sh", cmd]
        return self._launch(operation, in_data or b"")

    def put_file(self, in_path: str, out_path: str) -> None:
        self._transfer(["put", out_path], Path(in_path).read_bytes())

    def fetch_file(self, in_path: str, out_path: str) -> None:
        Path(out_path).write_bytes(self._transfer(["fetch", in_path], b""))

    def _transfer(self, operation: list[str], data: bytes) -> bytes:
        status, stdout, stderr = self._launch(operation, data)
        if status:
            raise AnsibleError(f"Cannot {shlex.join(operation)}: {stderr.decode(errors='replace')}")
        return stdout

    def _launch(self, operation: list[str], data: bytes) -> tuple[int, bytes, bytes]:
        user = keywords.become_user(self.become)
        if user and self.module_enters:
            message = f"Keel's own modules run as root, and not as become_user {user}. Set become: false on this task."
            raise AnsibleError(launcher.marked("UnsupportedTask", message))
        request = {
            "user": user,
            "python": self.python,
            "root": os.path.abspath(self.get_option("root")),
            "operation": operation,
            "size": len(data),
            "environment": enter.host_environment(),
            "module_enters": self.module_enters,
            "notes_file": self.get_option("notes_file"),
            "scratch": constants.DEFAULT_LOCAL_TMP,
        }
        stdin = json.dumps(request).encode() + b"\n" + data
        server, done = self.get_option("module_server"), None
        if server and not user and self.deadline is None and session.takes(operation, data):
            done = session.run(stdin, server, self._recorded)
        status, stdout, stderr = done or launching.run(stdin, server, self._recorded)
        # As connection failures, these two get past ignore_errors and failed_when.
        if status == launcher.CANNOT_ENTER and stderr.startswith(b"[keel:"):
            raise AnsibleConnectionFailure(stderr.decode(errors="replace"))
        if status == launcher.CANNOT_BECOME and stderr.startswith(b"[keel:"):
            raise AnsibleError(stderr.decode(errors="replace"))
        if status < 0:
            message = f"Its module was killed by signal {-status}. Check the agent's memory limit."
            raise AnsibleConnectionFailure(launcher.marked("ModuleKilled", message))
        return status, stdout, stderr

    @contextlib.contextmanager
    def _recorded(self, pid: int) -> Iterator[None]:
        process = processes.find(pid)
        record = modules.ModuleRecord(
            owner=self.get_option("owner"),
            pid=pid,
            started=process.started if process else 0,
            epoch=processes.epoch(),
            grace_seconds=self.get_option("grace_seconds"),
        )
        directories = [Path(name) for name in self.get_option("record_directories")]
        modules.save(record, directories)
        with contextlib.nullcontext() if self.deadline is None else keywords.ending_at(self.deadline, pid):
            yield
        modules.remove(record, directories)

    def _connect(self) -> "Connection":
        return self

    def close(self) -> None:
        """Only the session stays open, and it belongs to the process."""
