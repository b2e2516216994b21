"""Replace, guard or refuse the stock modules that would go wrong under the agent's Python.

No setting of Ansible's overrides a name such as ansible.builtin.apt, and actions choose modules as they run. So the
connection hooks the one method through which every module goes. Tasks on other connections are left alone.
"""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins import loader
from ansible.plugins.action import ActionBase

from keel.ansible_runtime import launcher, stock_packages
from keel.errors import KeelError
from keel.host import enter, shelltext, systemctl

Arguments = dict[str, Any]
Result = dict[str, Any]
Execute = Callable[[str, Arguments], Result]

TRANSPORT = "keel.host.root"
_SYSTEMD_MODULES = ("systemd", "systemd_service")
_SERVICE_MODULES = (*_SYSTEMD_MODULES, "service", "sysvinit")
_REPLACED = {"setup": "keel.host.setup", "package_facts": "keel.host.package_facts"}
_REFUSED = {
    "reboot": "would end the run that waits for it. Leave reboots to a tool that drains the node.",
}
_THIS_NODE = (None, "localhost", "127.0.0.1", "::1")


@functools.cache
def install() -> None:
    """Hook every action that is made from now on. A worker loads its connection before it makes its action."""
    construct = ActionBase.__init__

    @functools.wraps(construct)
    def construct_and_hook(action: Any, *arguments: Any, **keywords: Any) -> None:
        construct(action, *arguments, **keywords)
        if getattr(action._connection, "transport", None) == TRANSPORT:
            _hook(action)

    ActionBase.__init__ = construct_and_hook


def _hook(action: Any) -> None:
    execute_module, update_module_args = action._execute_module, action._update_module_args

    def routed(
        module_name: str | None = None,
        module_args: Arguments | None = None,
        tmp: None = None,
        task_vars: Arguments | None = None,
        *rest: Any,
        **keywords: Any,
    ) -> Result:
        def execute(name: str, arguments: Arguments) -> Result:
            return dict(execute_module(name, arguments, tmp, task_vars, *rest, **keywords))

        name = module_name or action._task.action
        try:
            _refuse_another_host(action._task.delegate_to, task_vars or {})
            return _route(action, execute, name, action._task.args if module_args is None else module_args)
        except KeelError as error:
            return _failure(error)

    def with_the_hosts_tmp(name: str, arguments: Arguments, *rest: Any, **keywords: Any) -> None:
        update_module_args(name, arguments, *rest, **keywords)
        arguments["_ansible_remote_tmp"] = None  # The default would leave ~/.ansible in the host.

    def run_without_the_stock_action(tmp: None = None, task_vars: Arguments | None = None) -> Result:
        return routed(task_vars=task_vars, wrap_async=action._task.async_val)

    action._execute_module, action._update_module_args = routed, with_the_hosts_tmp
    stock = _stock_name(action, action._task.action)
    if stock in (*stock_packages.MODULES, *_REFUSED):
        action.run = run_without_the_stock_action
    elif stock == "script":
        action._transfer_file = functools.partial(_transfer_as_it_reads, action._transfer_file)


def _transfer_as_it_reads(transfer: Callable[[str, str], str], source: str, destination: str) -> str:
    saved = Path(source).read_bytes()
    script = saved if b"\0" in saved else shelltext.bytes_as_they_read(saved)
    if script == saved:
        return transfer(source, destination)
    with tempfile.NamedTemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as file:
        file.write(script)
        file.flush()
        return transfer(file.name, destination)


def _stock_name(action: Any, name: str) -> str:
    """Return the short name of a stock module, and nothing for one of a role's or a collection's own."""
    found = loader.module_loader.find_plugin_with_context(name, collection_list=action._task.collections)
    collection, _, short = str(found.resolved_fqcn).rpartition(".")
    return short if collection == "ansible.builtin" else ""


def _route(action: Any, execute: Execute, name: str, arguments: Arguments) -> Result:
    stock = _stock_name(action, name)
    if stock in stock_packages.MODULES:
        return _naming_the_task(stock_packages.run(stock, arguments, execute))
    if stock in _REFUSED:
        raise KeelError(reason="UnsupportedTask", message=f"Keel cannot run {stock}, which {_REFUSED[stock]}")
    if stock in _SERVICE_MODULES:
        systemctl.refuse_foreign(Path(action._connection.get_option("root")), f"Keel cannot run {stock}")
    if stock in _SERVICE_MODULES and arguments.get("state") in ("started", "restarted", "reloaded"):
        return _start_service(Path(action._connection.get_option("root")), stock, execute, name, arguments)
    return execute(_REPLACED.get(stock, name), arguments)


def _start_service(root: Path, stock: str, execute: Execute, name: str, arguments: Arguments) -> Result:
    """Run the module, and fail if no systemd answers. The stock modules would warn and report success."""
    unit = arguments.get("name") or arguments.get("service") or arguments.get("unit")
    error = KeelError(
        reason="NoServiceManager",
        message=f"{unit} cannot be {arguments['state']}, as no service manager is running in {root}. "
        "Apply this to a booted host.",
    )
    if not enter.is_live(root):
        raise error
    result = execute(name, arguments)
    if stock in _SYSTEMD_MODULES and not result.get("failed") and "ActiveState" not in result.get("status", {}):
        return result | _failure(error)
    return result


def _refuse_another_host(delegate: str | None, variables: Arguments) -> None:
    """Refuse delegate_to. The engine's connection settings outrank a delegate's, so the task would run here."""
    if "keel_owner" in variables and delegate not in (*_THIS_NODE, variables.get("inventory_hostname")):
        raise KeelError(
            reason="UnsupportedTask", message=f"Keel cannot reach {delegate} from this node. Remove delegate_to."
        )


def _naming_the_task(result: Result) -> Result:
    """Have the engine name the failed task. In a role of many, the module's own message does not say enough."""
    if reason := result.pop("keel_reason", None):
        result["msg"] = launcher.marked(reason, result.get("msg", ""))
    return result


def _failure(error: KeelError) -> Result:
    return {"failed": True, "msg": launcher.marked(error.reason, error.message)}
