"""A health check: a probe of the host, tried until it passes or its time is up."""

import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from keel.host import command, shelltext, waiting

_SECONDS_BETWEEN_TRIES = 1
_SHORTEST_TRY, _USUAL_TRY = 3, 10


@dataclass(frozen=True)
class Fault:
    what: str
    """In Keel's words, so it can hold no Secret."""
    output: str = ""


def try_command(root: Path, text: str, seconds: float, cancelled: Callable[[], bool]) -> Fault | None:
    # Every user can read a command line. The shell reads all of one `eval` first, so the command's own input is empty.
    return _try(root, ["/bin/sh", "-s"], f"eval {shlex.quote(shelltext.as_it_reads(text))}", seconds, cancelled)


def try_url(root: Path, url: str, seconds: float, cancelled: Callable[[], bool]) -> Fault | None:
    return _try(root, None, url, seconds, cancelled)


def _try(root: Path, argv: list[str] | None, given: str, seconds: float, cancelled: Callable[[], bool]) -> Fault | None:
    status, output = command.probe(root, argv, given, timeout=seconds, cancelled=cancelled)
    if status is None:
        return Fault(f"it gave no answer within {seconds:.0f}s", output)
    return Fault(f"it exited with {status}" if argv else "the request failed", output) if status else None


def keep_trying(
    attempt: Callable[[float], Fault | None], seconds: float, cancelled: Callable[[], bool]
) -> Fault | None:
    """Return None once a try passes, or else the last fault. One try that hangs does not use up all of the time."""
    deadline = time.monotonic() + seconds
    while fault := attempt(max(_SHORTEST_TRY, min(max(_USUAL_TRY, seconds / 2), deadline - time.monotonic()))):
        if time.monotonic() + _SECONDS_BETWEEN_TRIES > deadline:
            return fault
        waiting.pause(_SECONDS_BETWEEN_TRIES, cancelled)
    return None
