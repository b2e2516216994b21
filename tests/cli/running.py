"""Running `keel`, and manifests to give it."""

import contextlib
import io
import logging
import os
import pty
import subprocess
import sys
from unittest import mock

import pytest
import structlog
import yaml

from keel.cli import main

KEEL = [sys.executable, "-m", "keel"]


def manifest(name="motd", *, type="file", spec=None, **params):
    if type == "file":
        params = {"path": f"/etc/{name}", "content": "hello\n"} | params
    head = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeConfig", "metadata": {"name": name}}
    return yaml.safe_dump({**head, "spec": {"type": type, "params": params, **(spec or {})}}, sort_keys=False)


def save(directory, *documents):
    path = directory / "config.yaml"
    path.write_text("---\n".join(documents))
    return path


def keel(*arguments, **options):
    """Run the command as a process, with pipes."""
    return subprocess.run(
        [*KEEL, *map(str, arguments)], capture_output=True, text=True, timeout=120, check=False, **options
    )


@contextlib.contextmanager
def logging_restored():
    """`logs.configure` would last for every later test, with a handler that writes to this test's stderr."""
    settings, root = structlog.get_config(), logging.getLogger()
    with mock.patch.object(root, "handlers", []):
        try:
            yield
        finally:
            structlog.configure(**settings)


def keel_here(*arguments):
    """Run the command in this process, which is quicker. Not for commands that set up logging."""
    argv, stdout, stderr = ["keel", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", argv),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        pytest.raises(SystemExit) as exited,
    ):
        main.main()
    return subprocess.CompletedProcess(argv, exited.value.code, stdout.getvalue(), stderr.getvalue())


def keel_on_terminal(*arguments, **variables):
    """Run the command on a pseudo-terminal, and return all that it sent there."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen([*KEEL, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()
