"""Replace, guard or refuse the stock modules that would go wrong under the agent's Python.

No setting of Ansible's overrides a name such as ansible.builtin.apt, and actions choose modules as they run. So the
connection hooks the one method through which every module goes. Tasks on other connections are left alone.
"""

import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins import loader
from ansible.plugins.action import ActionBase

from keel.ansible_runtime import controller_files, host_python, keywords, launcher, reboot_task, stock_packages
from keel.errors import KeelError
from keel.host import enter, shelltext, systemctl
from keel.registry import unsupported

Arguments = dict[str, Any]
Result = dict[str, Any]
Execute = Callable[[str, Arguments], Result]

TRANSPORT = "keel.host.root"
_SYSTEMD_MODULES = ("systemd", "systemd_service")
_SERVICE_MODULES = (*_SYSTEMD_MODULES, "service", "sysvinit")
_REPLACED = {"setup": "keel.host.setup", "package_facts": "keel.host.package_facts"}
_INTERPRETER = "ansible_python_interpreter"
_PYTHON_FACTS = {"gather_subset": ["!all", "!min", "python", "platform"], "filter": ["ansible_python*"]}


@functools.cache
def install() -> None:
    """Hook every action that is made from now on. A worker loads its connection before it makes its action."""
    construct = ActionBase.__init__

    @functools.wraps(construct)
    def construct_and_hook(action: Any, *arguments: Any, **named: Any) -> None:
        construct(action, *arguments, **named)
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
        **named: Any,
    ) -> Result:
        def execute(name: str, arguments: Arguments) -> Result:
            return dict(execute_module(name, arguments, tmp, variables, *rest, **named))

        if action._connection.deadline is not None:
            named["wrap_async"] = False
        name = module_name or action._task.action
        variables = _with_interpreter(action, task_vars or {})
        try:
            return _route(action, execute, name, action._task.args if module_args is None else module_args)
        except KeelError as error:
            return _failure(error)

    def with_the_hosts_tmp(name: str, arguments: Arguments, *rest: Any, **named: Any) -> None:
        update_module_args(name, arguments, *rest, **named)
        arguments["_ansible_remote_tmp"] = None  # The default would leave ~/.ansible in the host.

    action._execute_module, action._update_module_args = routed, with_the_hosts_tmp
    action._is_become_unprivileged = lambda: False  # Transfers run as that user too, so nothing needs handing over.
    stock = _stock_name(action, action._task.action)
    if reboot_task.is_stock_action(action) or stock == "reboot":
        for_localhost = keywords.is_for_localhost(action._task)
        action.run = lambda tmp=None, task_vars=None: reboot_task.run(action, for_localhost=for_localhost)
    elif stock in (*stock_packages.MODULES, *unsupported.MODULES):
        action.run = lambda tmp=None, task_vars=None: routed(task_vars=task_vars)
    elif stock == "script":
        action._transfer_file = functools.partial(_transfer_as_it_reads, action._transfer_file)
    _hook_run(action, stock)


def _hook_run(action: Any, stock: str) -> None:
    """Carry out the task's keywords around the action. One that another action runs is already within them."""
    task, connection, run, find = action._task, action._connection, action.run, action._find_needle
    seconds, for_localhost = keywords.async_seconds(task), keywords.is_for_localhost(task)

    def run_task(tmp: None = None, task_vars: Arguments | None = None) -> Result:
        variables = task_vars or {}
        action._find_needle = functools.partial(controller_files.find_source, action, variables, find)

        def work() -> Result:
            return dict(run(task_vars=task_vars))

        if connection.in_task or not action._requires_connection:
            return work()
        connection.in_task = True
        try:
            keywords.check_delegate(task.delegate_to, variables)
            keywords.check_become(connection.become)
            if for_localhost:
                controller_files.note_use_of_localhost(task.args.values())
            if stock == "fetch" and not seconds:
                return controller_files.fetch(action, variables, work)
            polled = functools.partial(keywords.run_polled, action, seconds, work)
            return _keeping_python_facts_true(action, variables, polled if seconds else work)
        except KeelError as error:
            return _failure(error)
        finally:
            connection.in_task = False

    action.run = run_task


def _with_interpreter(action: Any, variables: Arguments) -> Arguments:
    """Tell the connection which Python the role wants. Return variables with which Ansible does not look for one."""
    wanted = variables.get(_INTERPRETER, "")
    try:
        wanted = str(action._templar.template(wanted))
    except AnsibleError:  # It may be made from a fact that a host with no Python lacks.
        wanted = ""
    action._connection.python = wanted = "" if wanted == sys.executable else wanted
    # Only a module of the old kind, which is a script, is started with it.
    chosen = {_INTERPRETER: host_python.find(_root(action), wanted) or host_python.USUAL}
    delegates = {name: {**each, **chosen} for name, each in variables.get("ansible_delegated_vars", {}).items()}
    return {**variables, **chosen, "ansible_delegated_vars": delegates}


def _keeping_python_facts_true(action: Any, variables: Arguments, run: Callable[[], Result]) -> Result:
    """Gather the facts about Python again if the task has installed, replaced or removed it."""
    root, has_facts = _root(action), "python" in variables.get("ansible_facts", {})
    before = host_python.identity(root, host_python.find(root)) if has_facts else None
    result = run()
    python = host_python.find(root) if has_facts or result.get("ansible_facts") else None
    if has_facts and host_python.identity(root, python) != before:
        gathered = action._execute_module("ansible.builtin.setup", dict(_PYTHON_FACTS), task_vars=variables)
        result["ansible_facts"] = {**result.get("ansible_facts", {}), **gathered.get("ansible_facts", {})}
    if python and "ansible_python" in result.get("ansible_facts", {}):
        result["ansible_facts"]["discovered_interpreter_python"] = python
    return result


def _root(action: Any) -> Path:
    return Path(action._connection.get_option("root"))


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
    if stock in unsupported.MODULES:
        raise KeelError(reason=unsupported.REASON, message=unsupported.module_message(stock))
    if stock in _SERVICE_MODULES:
        systemctl.refuse_foreign(_root(action), f"Keel cannot run {stock}")
    if stock in _SERVICE_MODULES and arguments.get("state") in ("started", "restarted", "reloaded"):
        return _start_service(_root(action), stock, execute, name, arguments)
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


def _naming_the_task(result: Result) -> Result:
    """Have the engine name the failed task. In a role of many, the module's own message does not say enough."""
    if reason := result.pop("keel_reason", None):
        result["msg"] = launcher.marked(reason, result.get("msg", ""))
    return result


def _failure(error: KeelError) -> Result:
    return {"failed": True, "msg": launcher.marked(error.reason, error.message)}
