"""Run a program from a process that has entered the host. From outside, `command` does that."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keel.host import output


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str = ""
    stderr: str = ""

    @property
    def output(self) -> str:
        return f"{self.stdout}\n{self.stderr}"


def run(argv: Sequence[str], environment: Mapping[str, str], limit: int = sys.maxsize) -> Result:
    # Files, since a daemon that a package starts would hold a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            status = subprocess.call(
                argv, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env={**os.environ, **environment}
            )
        except OSError as error:
            return Result(127, stderr=f"Error: cannot run {argv[0]}: {error.strerror}")
        return Result(status, output.read_file(stdout, limit), output.read_file(stderr, limit))
