"""The fork servers, as the agent sees them: started for a run, and ended when no run has come for a while.

One that cannot start is tried again after the next idle timeout. If one dies between runs, the next run starts a new
pair. A playbook or module that it had not begun runs cold. A shared launcher outlives its server.
"""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from keel.engine import environ, playbook_process, workspace
from keel.errors import KeelError
from keel.host import inside, processes

_FLAGS = {"playbook": ("-Ps",), "module": inside.PYTHON_FLAGS}


class Servers:
    """Starts and ends the fork servers, for one run at a time. With no `idle_timeout`, they last until close()."""

    def __init__(self, idle_timeout: timedelta | None = None) -> None:
        self._idle_timeout = idle_timeout
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._cleanup = contextlib.ExitStack()
        self._home: Path | None = None
        self._settings: object = None
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._tried: set[str] = set()
        self._warned = False
        self.playbook_server: playbook_process.Server | None = None

    @contextlib.contextmanager
    def serving(self, roles_paths: Sequence[Path]) -> Iterator[dict[str, str]]:
        """Yield each server's socket, by kind. A server may still be loading: its clients wait, or run cold."""
        with self._lock:
            self._cancel_timer()
            try:
                self._start(roles_paths)
            except (OSError, KeelError) as error:
                self._warn(str(error))
                self.close()
            addresses = {kind: f"{self._home}/{kind}" for kind in self._running}
        try:
            yield addresses
        finally:
            with self._lock:
                self._forget_the_dead()
                self._warn_of_the_plain_path()
                self._set_timer()

    def start(self, roles_paths: Sequence[Path]) -> None:
        """Let the slower server load, for a run that is about to come. The other would only take its core."""
        with self._lock:
            self._cancel_timer()
            try:
                self._start(roles_paths, ("playbook",))
            except (OSError, KeelError):  # The run tries again, and warns.
                self.close()
            self._set_timer()

    def pids(self) -> dict[str, int]:
        with self._lock:
            return {kind: server.pid for kind, server in self._running.items()}

    def playbooks(self) -> list[processes.Process]:
        """Return the playbook that is running, if any, and then its forks."""
        server, table = self.pids().get("playbook"), processes.table()
        jobs = [each for each in table if each.parent == server]
        return jobs + [each for job in jobs for each in table if each.parent == job.pid]

    def launchers(self) -> list[processes.Process]:
        """Return the module server's jobs. A session at rest is among them, and has no record."""
        server = self.pids().get("module")
        return [each for each in processes.table() if each.parent == server]

    def close(self) -> None:
        """End the servers. The next run starts new ones. A module that is running goes on."""
        with self._lock:
            self._cancel_timer()
            if self.playbook_server:
                self.playbook_server.dismiss_resident()
            for server in self._running.values():
                server.kill()
            for server in self._running.values():
                server.communicate()
            self._cleanup.close()
            self._home, self._running = None, {}

    def _close_if_idle(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():  # A run may have begun while this waited for the lock.
                self.close()

    def _set_timer(self) -> None:
        if self._home and self._idle_timeout:
            self._timer = threading.Timer(self._idle_timeout.total_seconds(), self._close_if_idle)
            self._timer.daemon = True
            self._timer.start()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _start(self, roles_paths: Sequence[Path], kinds: Sequence[str] = tuple(_FLAGS)) -> None:
        settings = _settings(roles_paths)
        if self._home and (settings != self._settings or not self._home.is_dir()):
            self.close()
        if self._forget_the_dead():
            self.close()
        if not self._home:
            self._home, self._settings = self._cleanup.enter_context(workspace.private_directory()), settings
            self.playbook_server, self._tried = playbook_process.Server(f"{self._home}/playbook"), set()
        for kind in (each for each in kinds if each not in self._tried):
            self._tried.add(kind)
            environment = environ.environment(self._home, roles_paths) | {"AWX_ISOLATED_DATA_DIR": str(self._home)}
            self._running[kind] = _spawn(kind, self._home, environment)

    def _forget_the_dead(self) -> bool:
        """Tell whether one that once worked has died. One that cannot start is not tried again until close()."""
        for kind, server in list(self._running.items()):
            if server.poll() is not None and not Path(f"{self._home}/{kind}.ready").exists():
                self._running.pop(kind).communicate()
                self._warn(_last_words(Path(f"{self._home}/{kind}.log")) or f"exit status {server.returncode}")
        return any(server.returncode is not None for server in self._running.values())

    def _warn_of_the_plain_path(self) -> None:
        if not self._warned and self._home and (cause := _last_words(self._home / "playbook.plain")):
            _log_warning("the engine's fast path does not work with this Ansible, so runs are slower", cause=cause)
            self._warned = True

    def _warn(self, cause: str) -> None:
        if not self._warned:
            _log_warning("the warm engine cannot start, so runs are cold and slower", cause=cause)
        self._warned = True


def _log_warning(event: str, cause: str) -> None:
    import structlog  # Not at the top: `keel apply` starts a server before it loads anything slow.

    structlog.get_logger().warning(event, cause=cause)


def _settings(roles_paths: Sequence[Path]) -> object:
    """Return all that a server reads only once."""
    environment = environ.common_environment(roles_paths)
    collections = environment["ANSIBLE_COLLECTIONS_PATH"].split(os.pathsep)
    below = ("", "ansible_collections", "ansible_collections/keel")
    return environment, [os.path.isdir(f"{directory}/{name}") for directory in collections for name in below]


def _spawn(kind: str, home: Path, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, open(home / f"{kind}.log", "wb") as output:
        listener.bind(str(home / kind))
        listener.listen()
        return subprocess.Popen(
            [sys.executable, *_FLAGS[kind], "-m", "keel.ansible_runtime.forkserver", kind, str(listener.fileno())],
            stdin=subprocess.PIPE,  # It closes when the agent dies.
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
            env=environment,
            cwd=home,
            start_new_session=True,
        )


def _last_words(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip().rpartition("\n")[2]
    except OSError:
        return ""
