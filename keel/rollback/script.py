"""undo.sh in a change's directory: write its plan, and run it."""

import fcntl
import hashlib
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from keel.host import command, enter
from keel.state import store

NAME, _PLAN = "undo.sh", "plan.sh"
SOURCE = Path(__file__).with_name(NAME)


def write_plan(home: Path, settings: Mapping[str, str], functions: Mapping[str, Sequence[str]]) -> None:
    lines = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    for name, commands in functions.items():
        lines += [f"{name}() {{", *(f"    {each}" for each in commands or [":"]), "}"]
    plan = os.fsencode("\n".join([*lines, ""]))
    store.write(home / _PLAN, f"# version 3 {hashlib.sha256(plan).hexdigest()}\n".encode() + plan)


def damage(home: Path) -> str:
    """Name a script that is no regular file. The shell would wait for a FIFO's writer."""
    return next((f"{name} is damaged in {home}" for name in (NAME, _PLAN) if not (home / name).is_file()), "")


def run(root: Path, home: Path, on_the_host: str, mode: str, seconds: int) -> str:
    """Return what went wrong, if anything.

    `on_the_host` is the home as the host names it. It is empty for a root with no systemd, which may have no shell
    either, and so gets Keel's own.
    """
    if fault := damage(home):
        return fault
    if on_the_host:
        done = command.run(root, ["/bin/sh", f"{on_the_host}/{NAME}", mode], timeout=seconds)
    else:
        # The script inherits this lock, so one that outlives its Keel has ended before the next begins.
        descriptor = os.open(home, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            done = subprocess.run(
                ["/bin/sh", str(home / NAME), mode, str(root).rstrip("/")],
                env={"PATH": enter.host_environment()["PATH"]},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                pass_fds=[descriptor],
                encoding="utf-8",
                errors="replace",
                check=False,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return f"{NAME} did not finish within {seconds}s"
        finally:
            os.close(descriptor)
    return (done.stderr.partition("\n")[0] or f"exit status {done.returncode}") if done.returncode else ""
