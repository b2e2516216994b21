"""Tells a worker that waits from one that is stuck in the kernel, where no timeout reaches it."""

import time
from collections.abc import Callable
from datetime import timedelta

from keel.api.validation import duration

_SHORTEST_SILENCE = timedelta(seconds=30)


class Heartbeat:
    def __init__(self, default_timeout: timedelta) -> None:
        self._limit = max(default_timeout, _SHORTEST_SILENCE)
        self._last: float | None = None

    def beat(self) -> None:
        """Note that the worker has work, and is getting on with it."""
        self._last = time.monotonic()

    def with_each(self, cancelled: Callable[[], bool]) -> Callable[[], bool]:
        """Return `cancelled`, but beating. Every wait of the worker polls such a function."""

        def beating() -> bool:
            self.beat()
            return cancelled()

        return beating

    def rest(self) -> None:
        self._last = None

    def stuck(self) -> str | None:
        last = self._last
        if last is None or time.monotonic() - last < self._limit.total_seconds():
            return None
        return f"The worker has been stuck for {duration.format(self._limit)}. Look for a mount or disk that hangs."
