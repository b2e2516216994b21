"""The open connections, bounded in number and in time. A socket's own timeout would restart at every byte."""

import contextlib
import socket
import threading
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 7 * 2**20  # An update carries the object twice, and the API server takes up to 3 MiB.
    connections: int = 128
    # For a handshake, and for a request from its first byte to the last of its answer.
    exchange_seconds: float = 30
    # Longer than the API server's 90, so that it never sends on a connection that is being closed.
    idle_seconds: float = 120


@dataclass(frozen=True)
class _State:
    busy: bool
    deadline: float


class Connections:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._changed = threading.Condition()
        self._open: dict[socket.socket, _State] = {}  # The one that has gone longest without progress is first.

    def add(self, connection: socket.socket) -> None:
        """Track a connection. At the limit, cut the stalest, so that stalled clients cannot lock the others out."""
        with self._changed:
            if len(self._open) >= self._limits.connections:
                self._cut(next(iter(self._open)))
            self._open[connection] = _State(False, time.monotonic() + self._limits.exchange_seconds)

    def mark(self, connection: socket.socket, *, busy: bool) -> None:
        """Note that a request has begun, or that the connection awaits one."""
        seconds = self._limits.exchange_seconds if busy else self._limits.idle_seconds
        with self._changed:
            if self._open.pop(connection, None):
                self._open[connection] = _State(busy, time.monotonic() + seconds)
            self._changed.notify_all()

    def remove(self, connection: socket.socket) -> None:
        with self._changed:
            self._open.pop(connection, None)
            self._changed.notify_all()

    def cut_overdue(self) -> None:
        with self._changed:
            for connection in [each for each, state in self._open.items() if state.deadline <= time.monotonic()]:
                self._cut(connection)

    def wait_for_answers(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not any(state.busy for state in self._open.values()), seconds)

    def _cut(self, connection: socket.socket) -> None:
        del self._open[connection]
        # This wakes the connection's thread. SSLSocket's own shutdown would take the TLS state from under it.
        with contextlib.suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
