"""ansible-runner, which is imported only once a role has to run."""

import functools
import importlib.util
import os
import subprocess
from typing import Any


def callback_directory() -> str:
    spec = importlib.util.find_spec("ansible_runner")
    return os.path.join(os.path.dirname(spec.origin or "") if spec else "", "display_callback", "callback")


def init_runner(**options: Any) -> Any:
    return _interface().init_runner(**options)


@functools.cache
def _interface() -> Any:
    import pexpect
    from ansible_runner import interface

    close = pexpect.spawn.close

    def close_without_a_pause(child: Any, force: bool = True) -> None:
        """Close at once a child that has ended. pexpect would wait 0.1 s, and runner has no setting for it."""
        if not child.isalive():
            child.ptyproc.delayafterclose = 0
        close(child, force)

    pexpect.spawn.close = close_without_a_pause
    pexpect.spawn._spawnpty = _spawn_without_a_fork
    return interface


def _spawn_without_a_fork(_: Any, argv: list[bytes], *, env: dict[str, str], cwd: str, **__: Any) -> Any:
    """Spawn with Popen. pexpect runs Python in a fork, where a finalizer can wait for ever for a thread's lock."""
    ptyprocess = importlib.import_module("ptyprocess")
    ours, theirs = os.openpty()
    try:
        child = subprocess.Popen(
            argv, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=cwd, start_new_session=True
        )
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    child.returncode = 0  # PtyProcess collects it, so Popen must not.
    return ptyprocess.PtyProcess(child.pid, ours)
