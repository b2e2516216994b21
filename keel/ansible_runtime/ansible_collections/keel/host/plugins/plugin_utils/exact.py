"""The base of actions whose module enters the root by itself and takes text exactly."""

import base64
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase


class ExactAction(ActionBase):  # type: ignore[misc]
    """Sends text as base64, so that nothing between the role and the disk can interpret it."""

    module: str
    exact: tuple[str, ...] = ()  # The module declares these no_log, and reads them with keel.builtin.task.

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)  # It refuses async.
        arguments = dict(self._task.args)
        for name in arguments.keys() & self.exact:
            if not isinstance(text := arguments[name], str):
                raise AnsibleActionFail(f"{name} must be a string. Quote it.")
            # Ansible blanks a no_log value wherever it shows. With the prefix, no file's text is mistaken for it.
            arguments[name] = "base64:" + base64.b64encode(text.encode(errors="surrogateescape")).decode()
        self._connection.module_enters = True
        try:
            return dict(self._execute_module(self.module, arguments, task_vars=task_vars))
        finally:
            self._connection.module_enters = False
