"""Runs the modules that meta/runtime.yml lists. They enter the root by themselves, and take text exactly."""

import base64
import functools
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.parsing import plugin_docs
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import module_loader


@functools.cache
def _exact_options(module_path: str) -> frozenset[str]:
    options = plugin_docs.read_docstring(module_path, ignore_errors=False)["doc"]["options"]
    return frozenset(name for name, option in options.items() if option.get("no_log"))


class ActionModule(ActionBase):  # type: ignore[misc]
    """Sends no_log options as base64, so that nothing between the role and the disk can interpret it."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)  # It refuses async.
        # For the short name `script`, the task's resolved_action is Ansible's own action.
        module = module_loader.find_plugin_with_context(self._task.action, collection_list=self._task.collections)
        arguments = dict(self._task.args)
        for name in arguments.keys() & _exact_options(module.plugin_resolved_path):
            if not isinstance(text := arguments[name], str):
                raise AnsibleActionFail(f"{name} must be a string. Quote it.")
            # Ansible blanks a no_log value wherever it shows. With the prefix, no file's text is mistaken for it.
            arguments[name] = "base64:" + base64.b64encode(text.encode(errors="surrogateescape")).decode()
        self._connection.module_enters = True
        try:
            result = dict(self._execute_module(module.resolved_fqcn, arguments, task_vars=task_vars))
        finally:
            self._connection.module_enters = False
        if result.get("keel_reboots") and self._task.no_log:  # The engine would never see the request.
            return result | {"failed": True, "msg": "The host needs a reboot. Remove no_log, so that Keel is told."}
        return result
