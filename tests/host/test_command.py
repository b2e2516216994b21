import concurrent.futures
import io
import subprocess
import sys
import tracemalloc

import pytest

from keel.errors import KeelError
from keel.host import command, enter, output, processes
from tests.bed import wait
from tests.engine import support


def test_a_command_gets_the_hosts_path_and_only_the_proxy_settings(busybox_root, monkeypatch):
    for name in enter.proxy_variables():
        monkeypatch.delenv(name)
    monkeypatch.setenv("AGENT_TOKEN", "not-for-the-host")
    monkeypatch.setenv("NO_PROXY", "passed-on")
    done = command.run(busybox_root, ["env"], timeout=60, environment={"EXTRA": "é"})
    assert sorted(done.stdout.split()) == [
        "EXTRA=é",
        "HOME=/root",
        "NO_PROXY=passed-on",
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    ]


def test_threads_each_get_their_own_commands_status_and_output(busybox_root):
    def run(status):
        done = command.run(busybox_root, ["sh", "-c", rf"pwd; printf '\377' >&2; exit {status}"], timeout=60)
        return done.returncode, done.stdout, done.stderr

    statuses = [0, 1, 125, 127]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(run, statuses)) == [(status, "/\n", "\ufffd") for status in statuses]


@pytest.mark.parametrize(("below", "reason"), [(".", "HostCommandMissing"), ("missing", "HostRootMissing")])
def test_a_command_that_cannot_start_says_why(busybox_root, below, reason):
    with pytest.raises(KeelError) as caught:
        command.run(busybox_root / below, ["python3"], timeout=60)
    assert caught.value.reason == reason


def test_a_timeout_ends_the_command_and_its_children(busybox_root):
    with pytest.raises(KeelError, match="sh did not finish within 1s") as caught:
        command.run(busybox_root, ["sh", "-c", "sleep 600 & sleep 600"], timeout=1)
    assert caught.value.reason == "HostCommandTimeout"
    wait.until(lambda: not support.processes_in(busybox_root), "the command's children to end")


def test_from_a_pod_a_command_runs_in_the_hosts_namespaces(systemd_host):
    argv = ["readlink", *(f"/proc/self/ns/{name}" for name in ("cgroup", "ipc", "mnt", "net", "pid", "uts"))]
    script = f"""
import pathlib
from keel.host import command
print(command.run(pathlib.Path("/host"), {argv}, timeout=60).stdout, end="")
"""
    seen = subprocess.check_output(systemd_host.pod(sys.executable, "-c", script, machine_network=True), text=True)
    assert seen == systemd_host.run(*argv).stdout


def test_only_the_end_of_a_commands_output_is_held(busybox_root):
    tracemalloc.start()
    try:
        done = command.run(busybox_root, ["sh", "-c", "yes | head -c 30000000; echo the end"], timeout=60)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
    assert done.stdout.startswith("[earlier output is left out]\ny\n")
    assert done.stdout.endswith("y\nthe end\n")


def test_a_child_that_keeps_the_output_open_does_not_hold_up_a_command(busybox_root):
    try:
        assert command.run(busybox_root, ["sh", "-c", "sleep 600 & echo started"], timeout=60).stdout == "started\n"
    finally:
        processes.kill(support.processes_in(busybox_root))


@pytest.mark.parametrize(
    ("limit", "expected"), [(400, "line\n" * 80), (44, "[earlier output is left out]\nline\nline\n")]
)
def test_only_the_last_whole_lines_of_a_file_of_output_are_read(limit, expected):
    assert output.read_file(io.BytesIO(b"line\n" * 80), limit) == expected
