"""Notes each handler from its notification until it has run. Ansible itself forgets them when a run ends."""

import os
import re
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.playbook.handler import Handler
from ansible.plugins.callback import CallbackBase

from keel.ansible_runtime import reboot_task
from keel.state import handlers

DOCUMENTATION = """
name: pending_handlers
type: aggregate
short_description: Keep notified handlers for the next run
description: The engine turns this on, and names the file in KEEL_PENDING_HANDLERS.
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "keel.host.pending_handlers"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self._path = Path(os.environ[handlers.PATH_VARIABLE])
        self._pending = set(handlers.load(self._path))
        self._running: set[str] = set()

    def v2_playbook_on_play_start(self, play: Any) -> None:
        """Rename the pending handlers. Ansible names them by the role's path, which may have changed since."""
        role = str(play.get_variable_manager().extra_vars["keel_role"])
        earlier = re.compile(rf"^/.*?/{re.escape(os.path.basename(role))} : ")
        self._update({earlier.sub(lambda _: f"{role} : ", name) for name in self._pending})

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        # The role may have lost a handler that is pending, or have yet to include it.
        constants.ERROR_ON_MISSING_HANDLER = "keel_pending_handlers" not in task.tags

    def v2_playbook_on_notify(self, handler: Any, host: Any) -> None:
        """Replace a topic by the handler that listens to it, now that Ansible has worked that out."""
        if handler.name:
            self._update(self._pending - reboot_task.names_of(handler) | {handler.get_name()})

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        """Count it as run now: a handler that reboots the node or ends the pod would otherwise do so for ever."""
        # A task that a handler includes is not pending itself, and its failure is that handler's.
        self._running = self._pending & reboot_task.names_of(task) or self._running
        if not _only_asks(task):
            self._update(self._pending - reboot_task.names_of(task))

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._end_reboot_handler(result.task)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if ignore_errors:
            self._end_reboot_handler(result.task)
        elif isinstance(result.task, Handler):
            self._update(self._pending | self._running)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._end_reboot_handler(result.task)
        if result.is_changed() and "keel_pending_handlers" not in result.task.tags:
            notified = result.task.notify or []
            names = {notified} if isinstance(notified, str) else set(notified)
            reboot_task.notified.update(names)
            self._update(self._pending | names)

    def _end_reboot_handler(self, task: Any) -> None:
        if _only_asks(task):
            self._update(self._pending - reboot_task.names_of(task))

    def _update(self, pending: set[str]) -> None:
        if pending != self._pending:
            self._pending = pending
            handlers.save(self._path, pending)


def _only_asks(task: Any) -> bool:
    """Tell whether it is a `reboot` handler. That is safe to repeat, so it is pending until its request is noted."""
    return isinstance(task, Handler) and task._resolved_action == "ansible.builtin.reboot"
