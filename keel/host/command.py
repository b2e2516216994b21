"""Run one of the host's own programs, as the host would."""

import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys
import time
import warnings  # noqa: F401 (os.execvpe imports it, which is too late once inside the host)
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from keel import resources
from keel.errors import CancelledError, KeelError
from keel.host import enter, memfd, output

# A fresh interpreter enters the host: in a fork of a threaded process, Python code can deadlock.
_CHILD = "import sys; sys.path.append(sys.argv[1]); from keel.host import command; command._become_the_program()"
_MOST_OUTPUT = 1 << 20
_MOST_OUTPUT_OF_A_PROBE = 4096


def run(
    root: Path,
    argv: Sequence[str],
    *,
    timeout: float,
    environment: Mapping[str, str] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> subprocess.CompletedProcess[str]:
    """Return the program's status and the last MiB of its output, whatever the status.

    Raises:
        KeelError: The program is missing or took too long, or the host cannot be entered.
    """
    with _started(root, argv, environment or {}, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        printed = _read(child, _MOST_OUTPUT, timeout, cancelled)
        if not printed.exited:
            raise KeelError(
                reason="HostCommandTimeout",
                message=f"{argv[0]} did not finish within {timeout:g}s on the host. Look at the host's logs.",
            )
        child.wait()
    return subprocess.CompletedProcess(list(argv), child.returncode, printed.stdout, printed.stderr)


def probe(
    root: Path, argv: Sequence[str] | None, given: str, *, timeout: float, cancelled: Callable[[], bool]
) -> tuple[int | None, str]:
    """Return the status, or None on a timeout, and the end of the output. Whatever it started ends with it.

    `given` is the standard input. With no `argv` it is a URL to ask.

    Raises:
        KeelError: The program is missing, or the host cannot be entered.
    """
    with open(memfd.create("keel-probe"), "w+b", buffering=0) as stdin:
        stdin.write(given.encode())
        stdin.seek(0)
        with _started(root, argv, {}, stdin=stdin.fileno(), stderr=subprocess.STDOUT) as child:
            printed = _read(child, _MOST_OUTPUT_OF_A_PROBE, timeout, cancelled)
    return child.returncode if printed.exited else None, printed.stdout


def _read(child: subprocess.Popen[bytes], limit: int, timeout: float, cancelled: Callable[[], bool]) -> output.Output:
    deadline = time.monotonic() + timeout

    def stop() -> bool:
        if cancelled():
            raise CancelledError
        return time.monotonic() > deadline

    return output.read(child, limit, stop)


@contextlib.contextmanager
def _started(
    root: Path, argv: Sequence[str] | None, environment: Mapping[str, str], *, stdin: int, stderr: int
) -> Iterator[subprocess.Popen[bytes]]:
    with open(memfd.create("keel-command"), "w+b", buffering=0) as channel:
        request = {"root": str(root), "argv": list(argv or ()), "env": {**enter.host_environment(), **environment}}
        channel.write(json.dumps(request).encode())
        with subprocess.Popen(
            [sys.executable, "-ISB", "-Xutf8", "-c", _CHILD, resources.PACKAGE.parent, str(channel.fileno())],
            env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            pass_fds=[channel.fileno()],
            start_new_session=True,
        ) as child:
            try:
                yield child
            finally:
                if child.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(child.pid, signal.SIGKILL)
        channel.seek(0)
        answer = json.loads(channel.read() or b"{}")
    if "reason" in answer:
        raise KeelError(**answer)


def _become_the_program() -> None:
    """In the child: take the request from the channel, and leave an error there if the program cannot start."""
    with open(int(sys.argv[2]), "r+b", buffering=0) as channel:
        os.set_inheritable(channel.fileno(), False)
        channel.seek(0)
        request = json.loads(channel.read())
        channel.seek(0)
        channel.truncate()
        try:
            _execute(Path(request["root"]), request["argv"], request["env"])
        except KeelError as error:
            channel.write(json.dumps({"reason": error.reason, "message": error.message}).encode())


def _execute(root: Path, argv: list[str], environment: dict[str, str]) -> None:
    if not argv:
        importlib.import_module("keel.host.http_probe").ask(root)  # Every other command is spared loading TLS.
    enter.enter(root)
    os.umask(0o022)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, environment)
    except OSError as error:
        raise KeelError(
            reason="HostCommandMissing",
            message=f"The host at {root} cannot run {argv[0]}: {error.strerror}. Check that it is installed there.",
        ) from None
