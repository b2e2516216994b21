"""Run a task in the playbook's process. With one host, a worker is a fork that buys only isolation.

Relies on: StrategyBase._queue_task and the fields that it fills, what WorkerProcess._run does with a TaskExecutor, and
the messages of FinalQueue. The executor has one form until ansible-core 2.20, and another from 2.21.
"""

import contextvars
import copy
import pickle
import types
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible._internal import _task
from ansible.errors import AnsibleError
from ansible.executor import task_executor, task_queue_manager
from ansible.plugins import loader, strategy
from ansible.utils.collection_loader import AnsibleCollectionConfig

from keel import resources
from keel.registry import collections

_TRUSTED = ("ansible.builtin.", "keel.host.")
_NEED_A_WORKER = ("add_host", "group_by", "pause")  # They call the playbook's process, and wait for its answer.
_BUILT_IN_PLAYBOOK = str(resources.PLAYBOOKS / "ensure_built_in.yml")
_IN_TEMPLATES = ("filter", "lookup", "test")
_UNIFIED = hasattr(_task, "UnifiedTaskResult")
_RPC = getattr(task_queue_manager, "_rpc_host", None)

count = 0  # The tasks that this process has run by itself.


def install() -> None:
    in_a_worker = strategy.StrategyBase._queue_task

    def queue_task(self: Any, host: Any, task: Any, task_vars: dict[str, Any], play_context: Any) -> None:
        if _needs_no_worker(task) and not _may_call_a_users_plugin(self):
            return _run(self, host, task, task_vars, play_context)
        if _RPC:
            _RPC.LocalManager.shared_instance()
        in_a_worker(self, host, task, task_vars, play_context)
        return None

    strategy.StrategyBase._queue_task = queue_task
    if _RPC:  # Its thread serves workers alone, and would not survive the server's fork.
        manager = types.SimpleNamespace(shared_instance=lambda: None)
        task_queue_manager._rpc_host = types.SimpleNamespace(LocalManager=manager)


def _needs_no_worker(task: Any) -> bool:
    """Tell whether only Ansible's and Keel's own action runs, with no alarm or thread to cut it short."""
    kinds = (loader.action_loader, loader.filter_loader, loader.lookup_loader, loader.test_loader)
    if any(each._extra_dirs for each in kinds) or task.timeout or task.async_val or task.throttle:
        return False
    if not str(task.action).replace(".", "").replace("_", "").isalnum():  # A template.
        return False
    module = loader.module_loader.find_plugin_with_context(task.action, collection_list=task.collections)
    name = module.action_plugin if module.resolved and module.action_plugin else task.action
    action = loader.action_loader.find_plugin_with_context(name, collection_list=task.collections)
    resolved = str(action.resolved_fqcn)
    return not action.resolved or (resolved.startswith(_TRUSTED) and resolved.split(".")[-1] not in _NEED_A_WORKER)


def _may_call_a_users_plugin(owner: Any) -> bool:
    """Tell whether a bundle or the collections path has plugins for templates. Any task may turn out to call one."""
    if _BUILT_IN_PLAYBOOK in context.CLIARGS["args"]:
        return False
    if not hasattr(owner, "keel_has_plugins"):
        paths = map(Path, (*AnsibleCollectionConfig.playbook_paths, *constants.COLLECTIONS_PATHS))
        found = collections.found_in([each for each in paths if each != resources.ANSIBLE_RUNTIME]).values()
        owner.keel_has_plugins = any((each / "plugins" / kind).is_dir() for each in found for kind in _IN_TEMPLATES)
    return bool(owner.keel_has_plugins)


def _run(owner: Any, host: Any, task: Any, task_vars: dict[str, Any], play_context: Any) -> None:
    global count  # noqa: PLW0603
    count += 1
    queued = {"host": host, "task": task, "task_vars": task_vars, "play_context": play_context}
    owner._queued_task_cache[host.name, task._uuid] = queued
    owner._tqm.send_callback("v2_runner_on_start", host, task)
    files, queue = owner._loader, _Queue(owner)
    before = {name: copy.copy(each) for name, each in vars(files).items()}
    try:
        execute = _execute if _UNIFIED else _execute_until_2_20
        execute(owner, host, _private(task), dict(task_vars), play_context, queue)
    finally:
        vars(files).update(before)  # A later task may rewrite a file that this one has read.
    owner._pending_results += 1


def _execute(owner: Any, host: Any, task: Any, task_vars: dict[str, Any], play_context: Any, queue: Any) -> None:
    plugins = loader.get_plugin_loader_namespace()
    with _task.TaskContext.create(task=task, task_vars=task_vars, host_name=host.name):
        task.squash()
        result = task_executor.TaskExecutor(
            host, play_context, owner._loader, plugins, queue, owner._variable_manager
        ).run()
        result.finalize_registered_values()
        task.ignore_errors, task.ignore_unreachable = result.ignore_errors, result.ignore_unreachable
        try:
            queue.send_task_result(host, task, result)
        except Exception as error:
            result = _task.UnifiedTaskResult.create_from_action_exception(_unsendable(error))
            result.finalize_registered_values()
            queue.send_task_result(host, _bare(task), result)


def _execute_until_2_20(
    owner: Any, host: Any, task: Any, task_vars: dict[str, Any], play_context: Any, queue: Any
) -> None:
    from ansible._internal._errors import _error_utils
    from ansible.executor.task_result import _RawTaskResult

    plugins = loader.get_plugin_loader_namespace()
    with _task.TaskContext(task):
        result = task_executor.TaskExecutor(
            host, task, task_vars, play_context, owner._loader, plugins, queue, owner._variable_manager
        ).run()
        try:
            queue.send_task_result(_RawTaskResult(host, task, result, task.dump_attrs()))
        except Exception as error:
            result = _error_utils.result_dict_from_exception(_unsendable(error))
            queue.send_task_result(_RawTaskResult(host, task, result, {}))


def _unsendable(cause: Exception) -> Exception:
    error: Exception = AnsibleError("Task result omitted due to queue send failure.")  # A worker's words.
    error.__cause__ = cause
    return error


def _bare(task: Any) -> Any:
    bare = type(task)()
    bare._uuid = task._uuid
    return bare


def _private(node: Any) -> Any:
    """Return a copy to run. Ansible writes the results of templating into a task, its parents and its loop_control."""
    twin = object.__new__(type(node))
    vars(twin).update({name: _own(each) for name, each in vars(node).items()})
    for name in ("_parent", "_loop_control"):
        if hasattr(vars(node).get(name), "post_validate"):
            setattr(twin, name, _private(getattr(node, name)))
    return twin


def _own(value: object) -> object:
    return copy.copy(value) if isinstance(value, list | dict) else value


class _Queue(task_queue_manager.FinalQueue):  # type: ignore[misc]
    """Does at once what the strategy's thread would do with a worker's message."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        self._outside = contextvars.copy_context()  # Within the task, Ansible would add a callback's warnings to it.

    def put(self, message: Any) -> None:
        self._outside.run(self._deliver, pickle.dumps(message))  # The copy shares nothing with the task.

    def _deliver(self, pickled: bytes) -> None:
        owner, message = self._owner, pickle.loads(pickled)
        convert = getattr(owner, "_convert_wire_task_result_to_" + ("host_task_result" if _UNIFIED else "raw"))
        if isinstance(message, task_queue_manager.CallbackSend):
            owner._tqm.send_callback(message.method_name, convert(message.wire_task_result))
        else:
            owner._results.append(convert(message))
