"""Import once, then fork a job for each client. The arguments are the kind of server and its listening descriptor.

The server never reads from a client, so it holds nothing of a run. It ends when its standard input closes.
A job sends its PID before it does anything else, and the server sends the job's exit status: negative for a signal.
A job that may stay says so instead of ending, and then takes the same client's next request.
"""

import atexit
import contextlib
import gc
import importlib
import marshal
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from keel.ansible_runtime import exit_status

Job = Callable[[Any], int | None]
_MAX_REQUEST = 1 << 17
_MOST_RUNS, _REST_SECONDS = 500, 1  # Of a job that stays.


class _Server:
    def __init__(self, listener: socket.socket, job: Job, stays: Callable[[], bool] | None) -> None:
        """With `stays`, which is asked after a run that succeeds, a job also ends with its client."""
        self._listener = listener
        self._job = job
        self._stays = stays
        self._clients: dict[int, socket.socket] = {}  # By their jobs' PIDs.
        self._signals, self._signals_input = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poller = select.poll()

    def serve(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._signals_input)
        for descriptor in (0, self._signals, self._listener.fileno()):
            self._poller.register(descriptor, select.POLLIN)
        while 0 not in (ready := dict(self._poller.poll())):
            for pid, client in self._clients.items():
                if client.fileno() in ready:
                    self._poller.unregister(client)
                    os.kill(pid, signal.SIGKILL)
            if self._signals in ready:
                os.read(self._signals, 4096)
                self._reap()
            if self._listener.fileno() in ready:
                self._accept()

    def _accept(self) -> None:
        client, _ = self._listener.accept()
        if not (pid := os.fork()):
            self._become_job(client)
        self._clients[pid] = client
        if self._stays:
            self._poller.register(client, select.POLLHUP)

    def _reap(self) -> None:
        while self._clients and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with self._clients.pop(ended[0]) as client:
                with contextlib.suppress(KeyError):
                    self._poller.unregister(client)
                with contextlib.suppress(OSError):
                    client.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))

    def _become_job(self, client: socket.socket) -> NoReturn:
        status = 1
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for inherited in (self._listener, *self._clients.values()):
                inherited.close()
            os.close(self._signals)
            os.close(self._signals_input)
            if self._stays:
                os.setpgid(0, 0)
            else:
                os.setsid()
            for runs_left in reversed(range(_MOST_RUNS)):
                argument = _receive(client)
                if not self._stays:
                    client.close()
                if (status := exit_status.of(self._job, argument)) or not (runs_left and self._stays and self._stays()):
                    break
                _release_streams()
                client.send(b"stays")
                if not select.select([client], [], [], _REST_SECONDS)[0]:
                    break
            _finish()
        finally:
            os._exit(status)


def _receive(client: socket.socket) -> object:
    request, streams, _, _ = socket.recv_fds(client, _MAX_REQUEST, 3)
    argument = marshal.loads(request)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    client.send(b"pid %d" % os.getpid())
    return argument


def _release_streams() -> None:
    _flush()
    with open(os.devnull, "wb") as nothing:
        for number in (1, 2):
            os.dup2(nothing.fileno(), number)


def _finish() -> None:
    """End as the interpreter would, but for its slow teardown."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    _flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if not stream.closed:
            stream.flush()


def main() -> None:
    kind, listener = sys.argv[1], socket.socket(fileno=int(sys.argv[2]))
    listener.set_inheritable(False)
    gc.disable()
    loaded = importlib.import_module(f"keel.ansible_runtime.warm_{kind}")
    job = loaded.prepare()
    gc.freeze()  # A job's collector then leaves the shared pages alone.
    gc.set_threshold(20_000)  # Most jobs end before a collection would have paid off.
    gc.enable()
    Path(f"{kind}.ready").touch()
    _Server(listener, job, getattr(loaded, "stays", None)).serve()
    os._exit(0)


if __name__ == "__main__":
    main()
