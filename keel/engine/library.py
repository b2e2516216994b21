"""ansible-runner, which is imported only once a role has to run."""

import contextvars
import functools
import importlib.util
import os
import types
from collections.abc import Callable
from typing import Any

_spawn: contextvars.ContextVar[Callable[..., object]] = contextvars.ContextVar("spawn")


def callback_directory() -> str:
    spec = importlib.util.find_spec("ansible_runner")
    return os.path.join(os.path.dirname(spec.origin or "") if spec else "", "display_callback", "callback")


def init_runner(**options: Any) -> Any:
    return _interface().init_runner(**options)


def run(runner: Any, spawn: Callable[..., object]) -> int | None:
    """Return the exit status. Runner gets its child from `spawn`, and has no setting for that."""
    token = _spawn.set(spawn)
    try:
        status: int | None = runner.run()[1]
    finally:
        _spawn.reset(token)
    return status


@functools.cache
def _interface() -> Any:
    from ansible_runner import interface, runner

    def spawn(*arguments: Any, **named: Any) -> object:
        return _spawn.get(pexpect.spawn)(*arguments, **named)

    pexpect = vars(runner)["pexpect"]
    vars(runner)["pexpect"] = types.SimpleNamespace(**vars(pexpect) | {"spawn": spawn})
    return interface
