"""Clear what Ansible and ansible-runner keep for the life of a process, so that another run can follow in it.

Relies on the names below being all that holds anything of a run whose tasks are Keel's own. A test searches the
process for a run's params afterwards.
"""

import os
import signal
import sys
from typing import Any

from ansible import constants, context
from ansible.parsing import vault
from ansible.plugins import loader
from ansible.utils import context_objects, display
from ansible.utils import vars as variables

from keel.ansible_runtime import reboot_task

_GROUP_VARS = ("CANONICAL_PATHS", "FOUND", "NAK")


def forget_the_run() -> None:
    context_objects.GlobalCLIArgs._Singleton__instance = None
    context.CLIARGS = context_objects.CLIArgs({})
    variables.load_extra_vars.extra_vars = variables.load_options_vars.options_vars = None
    constants.ERROR_ON_MISSING_HANDLER = True
    vault.VaultSecretsContext._current = None
    for printed in ("_warns", "_errors", "_deprecations"):
        getattr(display.Display(), printed).clear()
    for name in _GROUP_VARS:
        getattr(_module_of(loader.vars_loader.get("host_group_vars")), name).clear()
    _module_of(loader.callback_loader.get("awx_display", class_only=True)).event_context.get_global().clear()
    if secrets := sys.modules.get("ansible.module_utils._internal._secrets"):  # From 2.22.
        secrets._secret_masker.__init__()
    reboot_task.notified.clear()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # These were methods of the run's TaskQueueManager.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir("/")


def _module_of(plugin: Any) -> Any:
    return sys.modules[plugin.__module__]
