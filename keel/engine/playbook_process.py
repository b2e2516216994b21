"""One run's ansible-playbook, in the shape of the pexpect child that ansible-runner expects.

It is a job of the playbook server if one takes it, and else a new interpreter. Either way it writes to a pipe. pexpect
would open a terminal and run Python in a fork of the agent, where a finalizer can wait for ever for a thread's lock.
"""

import codecs
import contextlib
import fcntl
import marshal
import os
import select
import signal
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Self

_BEGUN, _STAYS = b"pid ", b"stays"  # What a job says. The server sends its exit status. See forkserver.py.


@dataclass
class Server:
    """The playbook server, and the job that has stayed for another run."""

    address: str
    resident: socket.socket | None = None

    def dismiss_resident(self) -> None:
        """The server ends a job whose client has gone."""
        if self.resident:
            self.resident.close()
        self.resident = None


class PlaybookProcess:
    logfile_read: IO[str]  # Runner sets it, and reads its events from what is written there.

    def __init__(self, server: Server | None, *, shared: bool) -> None:
        """`shared` lets the run follow another in its process, and be followed."""
        self.exitstatus: int | None = None
        self._server, self._shared = server, shared
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._job: socket.socket | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._pid = self._output = 0
        self._ended = False

    def spawn(self, program: str, arguments: list[str], *, env: Mapping[str, str], cwd: str, **_: object) -> Self:
        self._command, self._environment, self._directory = [program, *arguments], dict(env), cwd
        self._start()
        return self

    def isalive(self) -> bool:
        return not self._ended

    def expect(self, _patterns: object, timeout: float, **_: object) -> int:
        """Pass on what comes within the timeout. Keel gives runner no passwords, so every pattern means the same."""
        if not self._ended:
            poller = select.poll()
            for descriptor in filter(None, (self._job and self._job.fileno(), self._pid and self._output)):
                poller.register(descriptor, select.POLLIN)
            ready = dict(poller.poll(timeout * 1000 if self._job or self._output else 1))
            status = self._child.poll() if self._child else None
            self._read()
            if status is not None:
                self._end(status)
            elif self._job and self._job.fileno() in ready:
                self._hear(self._job)
        if self._ended:
            self._read()
        return 0

    def kill(self) -> None:
        """End it, with the programs that its lookups have started. Workers and launchers have left its group."""
        if self._pid and not self._ended:
            with contextlib.suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
        self._ended = True

    def close(self) -> None:
        self.kill()
        if self._child:
            self._child.wait()
        self._close_descriptors()

    def _start(self, *, cold: bool = False) -> None:
        self._close_descriptors()
        self._output, its_output = os.pipe()
        try:
            os.set_blocking(self._output, False)
            if cold or not self._server or not self._ask(self._server, its_output):
                self._child = subprocess.Popen(
                    self._command,
                    stdin=subprocess.DEVNULL,
                    stdout=its_output,
                    stderr=its_output,
                    env=self._environment,
                    cwd=self._directory,
                    start_new_session=True,
                )
                self._pid = self._child.pid
        finally:
            os.close(its_output)

    def _ask(self, server: Server, output: int) -> bool:
        if not self._shared:
            server.dismiss_resident()
        self._reused = server.resident is not None
        job, server.resident = server.resident or socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET), None
        try:
            if not self._reused:
                job.connect(server.address)
            socket.send_fds(job, [marshal.dumps((self._command, self._environment, self._directory))], [output] * 3)
        except OSError:
            job.close()
            return self._reused and self._ask(server, output)
        self._job = job
        return True

    def _hear(self, job: socket.socket) -> None:
        try:
            word = job.recv(32)
        except OSError:
            word = b""
        if word.startswith(_BEGUN):
            self._pid = int(word.removeprefix(_BEGUN))
        elif not self._pid:  # A job answers before it does anything, so nothing runs twice.
            self._start(cold=not self._reused)
        elif word == _STAYS and self._server:
            self._server.resident, self._job = job, None
            self._end(0)
        else:
            self._end(int(word or -signal.SIGKILL))

    def _end(self, status: int) -> None:
        self._ended, self.exitstatus = True, status if status >= 0 else None

    def _read(self) -> None:
        """Take all that the pipe holds."""
        with contextlib.suppress(BlockingIOError):
            if self._pid and self._output:
                if not (data := os.read(self._output, fcntl.fcntl(self._output, fcntl.F_GETPIPE_SZ))):
                    os.close(self._output)
                    self._output = 0
                self.logfile_read.write(self._decode(data))

    def _close_descriptors(self) -> None:
        if self._job:
            self._job.close()
        if self._output:
            os.close(self._output)
        self._job, self._output = None, 0
