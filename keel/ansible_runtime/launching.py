"""Start a launcher: as a job of the module server if there is one, and else as a new interpreter."""

import contextlib
import marshal
import os
import selectors
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

from keel.ansible_runtime import launcher
from keel.host import inside

Completed = tuple[int, bytes, bytes]
Recorder = Callable[[int], AbstractContextManager[None]]


def run(data: bytes, server: str, recorded: Recorder) -> Completed:
    """Give a launcher its input, and return its status, output and errors.

    It has a session of its own, so that ending the run kills no package manager. It waits for its input, so it does
    nothing outside `recorded`, which is given its PID.
    """
    return (_run_warm(data, server, recorded) if server else None) or _run_cold(data, recorded)


def start_job(address: str, streams: list[int], *, is_session: bool = False) -> tuple[socket.socket, int]:
    """Return the socket on which the job's exit status will come, and its PID. Raise OSError if it did not begin."""
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        server.connect(address)
        socket.send_fds(server, [marshal.dumps(is_session)], streams)
        word, _, pid = server.recv(32).partition(b" ")
        if word != b"pid":
            raise ConnectionResetError
        stack.pop_all()
    return server, int(pid)


def _run_cold(data: bytes, recorded: Recorder) -> Completed:
    command = [sys.executable, *inside.PYTHON_FLAGS, "-m", launcher.__name__]
    pipe = subprocess.PIPE
    # Not as a context: that would wait for the module even after its task's own timeout.
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    with recorded(child.pid):
        stdout, stderr = child.communicate(data)
    return child.returncode, stdout, stderr


def _run_warm(data: bytes, address: str, recorded: Recorder) -> Completed | None:
    """Return None if no job began."""
    with contextlib.ExitStack() as stack:
        ends = [
            [stack.enter_context(open(end, mode, 0)) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True)]
            for _ in range(3)
        ]
        (its_input, stdin), (stdout, its_output), (stderr, its_errors) = ends
        try:
            server, pid = start_job(address, [end.fileno() for end in (its_input, its_output, its_errors)])
        except OSError:
            return None
        stack.enter_context(server)
        for end in (its_input, its_output, its_errors):
            end.close()
        try:
            with recorded(pid):
                output, errors = _communicate(data, stdin, stdout, stderr)
                if not (status := server.recv(32)):
                    raise ConnectionResetError
        except ConnectionResetError:  # How the job ended cannot be known. Its record stays, as it is now an orphan.
            return -signal.SIGKILL, b"", b""
        return int(status), output, errors


def _communicate(data: bytes, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]) -> tuple[bytes, bytes]:
    with contextlib.suppress(BrokenPipeError), stdin:  # The launcher reads it all before it writes.
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[os.write(stdin.fileno(), unsent) :]
    received = {stdout.fileno(): bytearray(), stderr.fileno(): bytearray()}
    with selectors.PollSelector() as selector:
        for descriptor in received:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                if chunk := os.read(key.fd, 1 << 16):
                    received[key.fd] += chunk
                else:
                    selector.unregister(key.fd)
    return bytes(received[stdout.fileno()]), bytes(received[stderr.fileno()])
