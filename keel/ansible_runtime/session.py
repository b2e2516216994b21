"""The connection's side of a session: one launcher for all of this process's operations that only touch files."""

import contextlib
import os
import signal
import socket

from keel.ansible_runtime import launching, session_launcher
from keel.ansible_runtime.fast import named_module

_FILE_OPERATIONS = ("chmod", "exists", "fetch", "home", "mkdtemp", "put", "remove")


class _Session:
    def __init__(self, address: str) -> None:
        """Raise OSError if no job began."""
        self.address = address
        with contextlib.ExitStack() as stack:
            self.channel, its_end = socket.socketpair()
            stack.enter_context(self.channel)
            with its_end, open(os.devnull, "r+b", 0) as nothing:
                streams = [its_end.fileno(), nothing.fileno(), nothing.fileno()]
                self.server, self.pid = launching.start_job(address, streams, is_session=True)
            stack.pop_all()

    def receive(self, size: int) -> bytes:
        parts = []
        while size:
            parts.append(self.channel.recv(min(size, 1 << 20)))
            if not parts[-1]:
                raise ConnectionResetError
            size -= len(parts[-1])
        return b"".join(parts)

    def has_ended(self) -> bool:
        try:
            self.channel.recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except OSError:
            return True
        return True


_open: list[_Session] = []  # One at most.


def takes(operation: list[str], data: bytes) -> bool:
    """A task's `environment` needs a launcher of its own, as the C library keeps a locale or a time zone for good."""
    if operation == ["module"]:
        return bool((call := named_module.decode(data)) and call.only_files)
    return operation[0] in _FILE_OPERATIONS


def run(data: bytes, address: str, recorded: launching.Recorder) -> launching.Completed | None:
    """Do as `launching.run`, or return None if no session could begin."""
    if _open and (_open[0].address != address or _open[0].has_ended()):
        close()
    try:
        _open[:] = _open or [_Session(address)]
    except OSError:
        return None
    session, goes_on = _open[0], False
    try:
        with recorded(session.pid):
            try:
                session.channel.sendall(data, socket.MSG_NOSIGNAL)
                status, usable, *sizes = session_launcher.ANSWER.unpack(session.receive(session_launcher.ANSWER.size))
                output, errors = map(session.receive, sizes)
            except ConnectionError:
                return min(int(session.server.recv(32) or 0), 0) or -signal.SIGKILL, b"", b""
            if not usable:  # Until it has ended, it may hold a mount that the next task wants to remove.
                session.server.recv(32)
        goes_on = usable
        return status, output, errors
    finally:
        if not goes_on:  # After a task's own timeout, it finishes its operation as an orphan, and ends.
            close()


def close() -> None:
    while _open:
        session = _open.pop()
        session.channel.close()
        session.server.close()


os.register_at_fork(after_in_child=close)  # A worker must neither speak on its parent's channel nor keep it open.
