"""When `keel apply` starts the fork servers."""

import contextlib
import os
import subprocess
import sys

import pytest

from keel.host import processes
from tests.bed import wait
from tests.cli.running import KEEL
from tests.engine import support


@pytest.mark.parametrize("is_new", [True, False], ids=["new-root", "root-with-a-journal"])
def test_servers_start_before_the_input_is_read_only_on_a_new_root_and_end_with_it(tmp_path, monkeypatch, is_new):
    monkeypatch.delenv("KEEL_ALWAYS_RUN")
    if not is_new:
        (tmp_path / "var/lib/keel/journal").mkdir(parents=True)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"#" * 4095 + b"\n")

    def is_reading():
        with contextlib.suppress(BlockingIOError):
            return os.write(writer, b"\n")

    with subprocess.Popen([*KEEL, "apply", "-f", "-", "--root", tmp_path], stdin=reader) as command:
        try:
            wait.until(is_reading, "the command to read its input")
            servers = support.descendants(command.pid)
        finally:
            os.close(reader)
            os.close(writer)
    assert (bool(servers), command.returncode) == (is_new, 2)
    assert not any(processes.is_running(each.identity) for each in servers)


def test_nothing_slow_is_imported_before_the_servers_start():
    script = "import sys, keel.cli.commands.apply; print({'pydantic', 'structlog', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"
