"""A launcher that does one operation after another for one playbook process, and ends with it.

It enters the host for each operation and leaves again. So it holds nothing of the host while it waits, and each
operation finds the root as it then is. Whenever it cannot be sure to be as it began, it says so in its answer and ends.
"""

import contextlib
import io
import os
import socket
import struct
from typing import IO

from keel.ansible_runtime import exit_status, launcher
from keel.ansible_runtime.fast import named_module
from keel.host import inside
from keel.state import revert_notes

ANSWER = struct.Struct("=B?QQ")
"""The exit status, whether the session goes on, and the sizes of the output and the errors, which follow."""


def serve() -> int:
    """Standard input is a socket, on which requests arrive as for `launcher.main`."""
    with socket.socket(fileno=os.dup(0)) as channel, channel.makefile("rb") as requests:
        os.dup2(1, 0)  # It is /dev/null. No program inherits the channel.
        outside = inside.Outside()
        descriptors = _descriptors()
        with contextlib.suppress(OSError):
            while requests.peek(1) and _answer(requests, channel, outside, descriptors):
                pass
    return 0


def _answer(requests: IO[bytes], channel: socket.socket, outside: inside.Outside, descriptors: list[str]) -> bool:
    status, output, errors = _operate(requests)
    revert_notes.current.detach()
    named_module.forget()
    goes_on = not status and outside.come_back() and _descriptors() == descriptors
    channel.sendall(b"".join((ANSWER.pack(status, goes_on, len(output), len(errors)), output, errors)))
    return goes_on


def _operate(requests: IO[bytes]) -> tuple[int, bytes, bytes]:
    """Return what a launcher of its own would have ended with, and have printed."""
    output, errors = io.BytesIO(), io.BytesIO()
    stdout = io.TextIOWrapper(output, "utf-8", "surrogateescape", write_through=True)
    stderr = io.TextIOWrapper(errors, "utf-8", "backslashreplace", write_through=True)
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = exit_status.of(launcher.serve, requests)
    return status, output.getvalue(), errors.getvalue()


def _descriptors() -> list[str]:
    return os.listdir("/proc/self/fd")
