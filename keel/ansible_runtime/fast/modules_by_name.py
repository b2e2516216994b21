"""Send a module's name in place of its code, where the launcher has that code and needs no Python of the host's.

It relies on `ActionBase._configure_module`, which packs a module and returns it as a `_BuiltModule` with its path, and
on how that packing serializes arguments. `named_module` has the launcher's side.
"""

import functools
import inspect
import json
from pathlib import Path
from typing import Any

import ansible.modules
from ansible import constants
from ansible.executor import module_common
from ansible.module_utils.common import json as module_json
from ansible.plugins import loader
from ansible.plugins.action import ActionBase

from keel.ansible_runtime import host_python, routing
from keel.ansible_runtime.fast import named_module

# These read and write files, and keep nothing in their process. All that they start is lsattr, chattr and file.
_STOCK_ON_FILES = ("blockinfile", "copy", "file", "lineinfile", "replace", "slurp", "stat")
_OWN_ON_FILES = ("block", "config_merge", "directory", "file", "line", "symlink")
# `validate` starts any program. A backup is named by the PID and the second, so the next one would replace it.
_NEED_THEIR_OWN_PROCESS = ("validate", "backup")
# These too need only the standard library. Any other may have to move to the host's Python, and so is packed.
_OTHER_STOCK = (
    *("assemble", "command", "cron", "debconf", "dpkg_selections", "find", "getent", "git", "group", "hostname"),
    *("iptables", "known_hosts", "ping", "service", "service_facts", "systemd", "systemd_service", "sysvinit"),
    *("tempfile", "user", "yum_repository"),
)
_PACKING = ["self", "module_name", "module_args", "task_vars"]


def install() -> None:
    """Raise LookupError, and change nothing, if Ansible lacks something that this relies on."""
    masker = named_module.check()
    try:
        pack = ActionBase._configure_module
        if list(inspect.signature(pack).parameters) != _PACKING:
            raise TypeError("_configure_module takes other arguments")
        encoder = module_json.get_module_encoder(named_module.PROFILE, module_json.Direction.CONTROLLER_TO_MODULE)
        secrets_in = masker and masker.secrets_in_json
        _as_built(b"")
    except (AttributeError, TypeError, ValueError) as error:
        raise LookupError(f"Ansible packs its modules in an unknown way: {error}.") from error
    known = _known_modules()

    @functools.wraps(pack)
    def name_or_pack(action: Any, module_name: str, module_args: Any, task_vars: Any) -> Any:
        if getattr(action._connection, "transport", None) != routing.TRANSPORT or _limits_files(action, task_vars):
            return pack(action, module_name, module_args, task_vars)
        found = loader.module_loader.find_plugin_with_context(module_name, collection_list=action._task.collections)
        if found.plugin_resolved_path not in known:  # Such as a role's own, of the same name.
            return pack(action, module_name, module_args, task_vars)
        try:
            arguments = json.dumps({"ANSIBLE_MODULE_ARGS": module_args}, cls=encoder)
        except TypeError:  # Ansible words it.
            return pack(action, module_name, module_args, task_vars)
        name, only_files = known[found.plugin_resolved_path]
        only_files = only_files and not any(map(module_args.get, _NEED_THEIR_OWN_PROCESS))
        secrets = sorted(secrets_in(arguments)) if secrets_in else None
        call = named_module.Call(name, only_files, secrets, arguments.encode())
        return _as_built(call.encode()), found.plugin_resolved_path

    ActionBase._configure_module = name_or_pack


def _known_modules() -> dict[str, tuple[str, bool]]:
    """Return each module's full name, and whether it only touches files, by its path."""
    stock = {
        f"{ansible.modules.__path__[0]}/{name}.py": (f"ansible.modules.{name}", name in _STOCK_ON_FILES)
        for name in (*_STOCK_ON_FILES, *_OTHER_STOCK)
    }
    own: list[Path] = list(named_module.OWN_DIRECTORY.glob("*.py"))
    return stock | {str(file): (f"{named_module.OWN_PACKAGE}.{file.stem}", file.stem in _OWN_ON_FILES) for file in own}


def _limits_files(action: Any, variables: Any) -> bool:
    """Tell whether the role sets a limit on open files, which only AnsiballZ's wrapper applies."""
    if delegate := action._task.delegate_to:
        variables = variables["ansible_delegated_vars"][delegate]
    return bool(constants.config.get_config_value("PYTHON_MODULE_RLIMIT_NOFILE", variables=variables))


def _as_built(data: bytes) -> Any:
    return module_common._BuiltModule(
        b_module_data=data,
        module_style="new",
        shebang=f"#!{host_python.USUAL}",
        serialization_profile=named_module.PROFILE,
    )
