"""Keys, each with the time at which it wants attention."""

import math
import threading
import time
from collections.abc import Callable
from datetime import timedelta


class Schedule:
    """A thread-safe queue of keys by due time. A key that is added twice comes out once, at the earlier time."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._changed = threading.Condition()
        self._closed = False

    def add(self, key: str, delay: timedelta = timedelta(0)) -> None:
        at = time.monotonic() + delay.total_seconds()
        with self._changed:
            self._due[key] = min(at, self._due.get(key, at))
            self._changed.notify()

    def take(self, wanted: Callable[[str], bool] = lambda _: True, seconds: float = math.inf) -> list[str]:
        """Wait until some wanted keys are due and return them. Once closed, or after `seconds`, return none."""
        deadline = time.monotonic() + seconds
        with self._changed:
            while not self._closed and (now := time.monotonic()) < deadline:
                if ready := sorted(key for key, at in self._due.items() if at <= now and wanted(key)):
                    for key in ready:
                        del self._due[key]
                    return ready
                wake_at = min([deadline, *(at for at in self._due.values() if at > now)])
                self._changed.wait(None if wake_at == math.inf else min(wake_at - now, threading.TIMEOUT_MAX))
            return []

    def overdue(self) -> int:
        now = time.monotonic()
        with self._changed:
            return sum(at <= now for at in self._due.values())

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
