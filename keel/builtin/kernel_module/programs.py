"""Run the host's own programs, whether or not this process has entered it."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from keel.builtin.shared import files
from keel.errors import KeelError
from keel.host import output, paths, scratch

_DIRECTORIES = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_MOST_OUTPUT = 8 << 20  # Far more than the listing of an initramfs.

Result = subprocess.CompletedProcess[str]


def find(root: Path, name: str) -> str | None:
    programs = (f"{directory}/{name}" for directory in _DIRECTORIES)
    return next((each for each in programs if paths.resolve(root, each).is_file()), None)


def run(root: Path, name: str, *arguments: str, package: str, reason: str, directory: str = "/") -> Result:
    """Raise KeelError, with `reason`, only if the program cannot be started."""
    if not (program := find(root, name)):
        raise KeelError(reason="HostCommandMissing", message=f"The host has no {name}. Install the package {package}.")
    try:
        return output.run(
            [program, *arguments],
            _MOST_OUTPUT,
            cwd=paths.resolve(root, directory),
            preexec_fn=None if root == Path("/") else lambda: os.chroot(root),
        )
    except (OSError, subprocess.SubprocessError) as error:
        message = f"Cannot run the host's {program}: {error}. Check it, and that Keel runs as root."
        raise KeelError(reason=reason, message=message) from error


@contextlib.contextmanager
def scratch_directory(root: Path, parent: str) -> Iterator[str]:
    """Yield a directory for a program's files. If this run is killed, a later one removes it."""
    with (
        files.explained("write", parent),
        tempfile.TemporaryDirectory(prefix=scratch.PREFIX, dir=paths.resolve(root, parent)) as directory,
    ):
        yield directory


def complaint(done: Result) -> str:
    said = " ".join(done.stderr.split())[-250:].rstrip(".")
    return said or f"{os.path.basename(done.args[0])} exited with status {done.returncode}"
