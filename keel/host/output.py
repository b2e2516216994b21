"""What a program prints, in bounded memory: only the end is kept, since that is where a failure shows."""

import contextlib
import os
import re
import select
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

_CUT = "[earlier output is left out]\n"
_PIPE_BYTES = 1 << 20  # The most that a pipe holds.
_POLL_SECONDS = 0.02


class Output(NamedTuple):
    exited: bool
    stdout: str
    stderr: str


def run(argv: Sequence[str], limit: int, **options: Any) -> subprocess.CompletedProcess[str]:
    """As `subprocess.run` with no input, but keep the last `limit` bytes of each stream, and wait for no daemon."""
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, **options) as child:
        printed = read(child, limit)
        with contextlib.suppress(OSError):
            _discard_the_rest(child)
    return subprocess.CompletedProcess(argv, child.returncode, printed.stdout, printed.stderr)


def read(child: subprocess.Popen[bytes], limit: int, stop: Callable[[], bool] = lambda: False) -> Output:
    """Read the child's pipes until it exits or `stop` says so, and keep the last `limit` bytes of each.

    A daemon that holds a pipe open does not hold this up. The child is left for the caller to collect, so its process
    group cannot become another's before a kill.
    """
    pipes = [pipe.fileno() if pipe else None for pipe in (child.stdout, child.stderr)]
    kept = dict.fromkeys(pipes, b"")
    open_pipes = {pipe for pipe in pipes if pipe is not None}
    poller = select.poll()
    for pipe in open_pipes:
        poller.register(pipe, select.POLLIN)
    while True:
        exited = os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        for pipe, _ in poller.poll(1000 * _POLL_SECONDS if open_pipes and not exited else 0):
            if block := os.read(pipe, _PIPE_BYTES):
                kept[pipe] = (kept[pipe] + block)[-limit - 1 :]
            else:
                poller.unregister(pipe)
                open_pipes.remove(pipe)
        if exited or stop():
            return Output(exited, *(_decoded(kept[pipe], limit) for pipe in pipes))
        if not open_pipes:  # It is most likely about to exit.
            time.sleep(_POLL_SECONDS / 10)


def read_file(file: IO[bytes], limit: int) -> str:
    """Return the last `limit` bytes of a file that a program printed to."""
    size = file.seek(0, os.SEEK_END)
    start = file.seek(max(0, size - limit - 1))
    return _decoded(file.read(size - start), limit)


def _decoded(data: bytes, limit: int) -> str:
    text = data.decode(errors="replace")
    return _marked(text, limit) if len(data) > limit else text


def tail(text: str, limit: int) -> str:
    """Return the text, or its last lines after a line that says so, in at most `limit` characters."""
    return _marked(text, limit) if len(text) > limit else text


def _marked(text: str, limit: int) -> str:
    end = text[len(_CUT) - limit :]
    whole_lines = end.partition("\n")[2]  # A part of a Secret's value could not be recognised and hidden.
    return _CUT + (whole_lines if whole_lines.strip() else end)


def abridged(line: str, limit: int) -> str:
    """Return the line, or its two ends, in at most `limit` characters."""
    half = (limit - len(" ... ")) // 2
    # A part of a Secret's value is recognised only by dots right after it, so the end begins with a whole word.
    end = line[-half:].partition(" ")[2].strip() or re.split("[\"',]", line[-half:], maxsplit=1)[-1]
    return f"{line[:half]}... {end}" if len(line) > limit else line


def _discard_the_rest(child: subprocess.Popen[bytes]) -> None:
    """Have the host's `cat` read each pipe that a daemon still holds, which would otherwise die when it next prints."""
    for pipe in filter(None, (child.stdout, child.stderr)):
        poller = select.poll()
        poller.register(pipe, select.POLLHUP)
        if not poller.poll(0):
            subprocess.run(
                ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"],
                stdin=pipe,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=False,
            )
