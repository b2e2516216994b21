"""A sleep that a stop cuts short."""

import time
from collections.abc import Callable

from keel.errors import CancelledError

_POLL_SECONDS = 0.1


def pause(seconds: float, cancelled: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if cancelled():
            raise CancelledError
        time.sleep(min(left, _POLL_SECONDS))
