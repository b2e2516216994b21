"""ansible.builtin.reboot as a request. Nothing here reboots: the agent does that, once for all of its configs.

A request's signal is a digest of the task's file, its line and the includes that lead to it. So the rounds of the
task's own loop share a reboot. The test_command of a task in a file that a handler includes is not run.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.playbook.handler import Handler
from ansible.playbook.task import Task
from ansible.plugins import action as stock_actions

from keel import terminal
from keel.errors import KeelError
from keel.host import output
from keel.registry import unsupported
from keel.state import reboot_tasks

_STOCK_FILE = os.path.join(os.path.dirname(stock_actions.__file__), "reboot.py")
_IGNORED = ("connect_timeout", "msg", "post_reboot_delay", "pre_reboot_delay", "reboot_timeout", "search_paths")
_MOST_TEST_SECONDS = 30  # A service may still be starting when the agent is back.

# What this run's changes have notified. pending_handlers fills it, and each task's process is forked with it.
notified: set[str] = set()


def is_stock_action(action: Any) -> bool:
    """Go by the code: a redirect or a subclass reaches it, and so does a role's own module of that name."""
    methods = (vars(each).get("run") for each in type(action).__mro__)
    return any(hasattr(each, "__code__") and each.__code__.co_filename == _STOCK_FILE for each in methods if each)


def run(action: Any, *, for_localhost: bool) -> dict[str, Any]:
    """Stand in for the action.

    Raises:
        KeelError: The task is refused, or its test_command fails.
    """
    task = action._task
    file = _file_unless_refused(task.args, for_localhost)
    state, signal = reboot_tasks.load_run(file), signal_of(task)
    if task.check_mode and state.note:  # The role itself only rehearses it.
        return {"changed": True, "rebooted": True, "elapsed": 0}
    if isinstance(task, Handler):
        # It is not listed as passed, so that later drift gets a reboot of its own.
        is_done = signal in state.rebooted and not any(notified & names_of(each) for each in _handlers(task))
    elif is_done := signal in state.rebooted_for:
        state.passed.append(signal)
    if not is_done:
        _request(state, task, signal)
    reboot_tasks.save_run(file, state)
    if is_done and state.note:
        _test(action)
    # As in Ansible it is a change, but only in the first run after the reboot, which has restarted every unit.
    changed = is_done and bool(state.note) and signal in state.rebooted
    # No later task sees the result of one that ends the role. Its own failed_when or until does.
    return {"changed": changed, "rebooted": is_done or state.ended, "elapsed": 0, "keel_needs_restart": False}


def signal_of(task: Any) -> str:
    """Name the task by where it is written, and by the includes and their loop items that lead to it."""
    includes = _includes(task)
    trail = [
        _position(task),
        *([_position(each), each.vars.get(each.vars.get("ansible_loop_var"))] for each in includes),
    ]
    return f"task:{hashlib.sha256(json.dumps(trail, default=str).encode()).hexdigest()[:12]}"


def names_of(handler: Any) -> set[str]:
    """Return all that notifies a handler."""
    return {handler.name, handler.get_name(), handler.get_name(include_role_fqcn=False), *handler.listen}


def _file_unless_refused(arguments: Mapping[str, Any], for_localhost: bool) -> Path:
    if not (file := os.environ.get(reboot_tasks.PATH_VARIABLE)):
        fault = unsupported.module_message("reboot")
    elif reboot_tasks.load_run(Path(file)).reverting:
        fault = "Keel cannot go on with a revert after a reboot. Remove the task, and reboot the node afterwards."
    elif for_localhost:
        fault = "Keel cannot reboot Ansible's own machine. To reboot the node, remove delegate_to or connection."
    elif refused := unsupported.reboot_refusals(arguments):
        fault = refused[0]
    elif unknown := sorted(arguments.keys() - {"test_command", *_IGNORED}):
        fault = f"reboot has no argument {unknown[0]}. Check its spelling."
    else:
        return Path(file)
    raise KeelError(reason=unsupported.REASON, message=fault)


def _request(state: reboot_tasks.Run, task: Any, signal: str) -> None:
    is_handler, name = isinstance(task, Handler), _one_line(task.name or task.action)
    state.ended |= not is_handler
    state.rebooted.pop(signal, None)
    state.waiting[signal] = reboot_tasks.Request(
        message=f'The {"handler" if is_handler else "task"} "{name}" asks for a reboot.',
        boot_id=state.boot_id,
        repeated=signal in state.rebooted_for,
        # One that a handler includes cannot be notified alone, and the others in its file must not run twice.
        handler=task.get_name() if is_handler and task.name and len(_handlers(task)) == 1 else "",
        ends_at=[] if is_handler else [signal, *map(signal_of, _includes(task))],
    )
    if state.note:
        reboot_tasks.save(Path(state.note), state.rebooted | state.waiting)


def _test(action: Any) -> None:
    arguments = action._task.args
    if not (command := arguments.get("test_command")):
        return
    limit = str(arguments.get("reboot_timeout"))
    deadline = time.monotonic() + min(int(limit) if limit.isdigit() else _MOST_TEST_SECONDS, _MOST_TEST_SECONDS)
    while (done := action._low_level_execute_command(str(command)))["rc"]:
        if time.monotonic() >= deadline:
            said = _one_line(done["stderr"] or done["stdout"])
            message = f"The node has rebooted, and test_command exits with {done['rc']}{f': {said}' if said else ''}"
            raise KeelError(reason="RoleFailed", message=f"{message.rstrip('.')}. Check the node, or the command.")
        time.sleep(1)


def _position(task: Any) -> list[Any]:
    """A role's directory differs between runs and versions, so it is left out."""
    file, _, line = task.get_path().rpartition(":")
    role = task._role
    directory = os.path.realpath(role._role_path)
    return [os.path.basename(directory), os.path.relpath(os.path.realpath(file), directory), line, role._role_params]


def _includes(task: Any) -> list[Any]:
    return [each for each in _parents(task) if isinstance(each, Task) and each._role]


def _handlers(task: Any) -> list[Any]:
    """Return the handler, and those that have included it as they ran."""
    return [task, *(each for each in _parents(task) if isinstance(each, Handler) and not each.statically_loaded)]


def _parents(task: Any) -> Iterator[Any]:
    while task := getattr(task, "_parent", None):
        yield task


def _one_line(text: object) -> str:
    return output.abridged(terminal.printable(" ".join(str(text).split())), 200)
