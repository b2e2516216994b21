"""The task keywords that Keel carries out by itself, or refuses: become, async and delegate_to."""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError

from keel.errors import KeelError
from keel.host import sessions
from keel.registry import unsupported


class TimeLimitError(AnsibleError):  # type: ignore[misc]
    """A module was still running at its task's `async` limit."""


def refusal(keyword: str, value: object) -> KeelError:
    return KeelError(reason=unsupported.REASON, message=unsupported.keyword_message(keyword, value))


def become_user(plugin: Any) -> str:
    """Return the user that a connection's become plugin asks for, and nothing for root."""
    user = str(plugin.get_option("become_user") or "root") if plugin else "root"
    return "" if user in ("root", "0", "#0") else user


def check_become(plugin: Any) -> None:
    if become_user(plugin):
        options = {name: plugin.get_option(name) for name in ("become_flags", "become_exe") if plugin.has_option(name)}
        for keyword, value in ({"become_method": plugin.name} | options).items():
            if not unsupported.honours_become(keyword, str(value or "")):
                raise refusal(keyword, value)


def check_delegate(delegate: str | None, variables: Mapping[str, Any]) -> None:
    """Refuse another host. The engine's connection settings outrank a delegate's, so the task would run here."""
    if "keel_owner" not in variables or delegate in (None, *unsupported.LOCALHOST):
        return
    facts, node = variables.get("ansible_facts", {}), variables["inventory_hostname"]
    own = (
        node,
        variables["hostvars"][node].get("ansible_host"),  # Among the task's own, it may be the delegate's.
        *(facts.get(name) for name in ("hostname", "nodename", "fqdn")),
        *(address for name in ("all_ipv4_addresses", "all_ipv6_addresses") for address in facts.get(name, ())),
    )
    if delegate not in own:
        raise refusal("delegate_to", delegate)


def is_for_localhost(task: Any) -> bool:
    """Tell whether the role means a task for the controller. Ask before Ansible records the connection in use."""
    connections = (task.connection, task.get_vars().get("ansible_connection"))
    return task.delegate_to in unsupported.LOCALHOST or any(str(each).split(".")[-1] == "local" for each in connections)


def async_seconds(task: Any) -> int:
    """Return the task's limit, also for a retry, by when `run_polled` has cleared it."""
    return int(vars(task).setdefault("_keel_async", task.async_val) or 0)


def run_polled(action: Any, seconds: int, run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Run an async task to its end. To poll a job until a limit is to run it with that limit."""
    task, connection = action._task, action._connection
    job = {"ansible_job_id": f"j{secrets.randbelow(10**12)}.{os.getpid()}", "started": True}
    task.async_val, connection.deadline = seconds, time.monotonic() + seconds  # An action that has no async objects.
    try:
        if task.poll <= 0:
            raise refusal("poll", task.poll)
        result = run()
    except TimeLimitError:
        message = (
            f"async task did not complete within the requested time - {seconds}s"  # Roles compare Ansible's words.
        )
        return job | {"failed": True, "changed": True, "finished": False, "msg": message}
    finally:
        task.async_val, connection.deadline = 0, None  # So Ansible looks for no job.
    return result if result.get("skipped") else job | {"finished": True} | result


@contextlib.contextmanager
def ending_at(deadline: float, session: int) -> Iterator[None]:
    """End a launcher's session at the deadline, or once its package manager has finished, and raise TimeLimitError."""
    over, late = threading.Event(), threading.Event()

    def end() -> None:
        pause = deadline - time.monotonic()
        while not over.wait(pause):
            late.set()
            with contextlib.suppress(sessions.SparedError):
                sessions.end(session)
                return
            pause = sessions.POLL_SECONDS

    watcher = threading.Thread(target=end, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
    watcher.join()
    if late.is_set():
        raise TimeLimitError
