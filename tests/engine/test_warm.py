"""The fork servers come and go unnoticed, and their faults cost time or a run, never correctness."""

import contextlib
import os
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import structlog

from keel.engine import runner, warm
from keel.host import processes
from tests.bed import wait
from tests.engine import support

pytestmark = pytest.mark.skipif(not support.WARM, reason="KEEL_ENGINE is cold")

# Each execution adds a line that says how its playbook was started.
COUNT = {"shell": "echo {{ 0 | command_line }} >>/runs; until [ ! -e /hold ]; do sleep 0.05; done"}
COMMAND_LINE = {
    "filter_plugins/mode.py": """
class FilterModule:
    def filters(self):
        return {"command_line": lambda _: "warm" if "forkserver" in open("/proc/self/cmdline").read() else "cold"}
"""
}


@pytest.fixture
def servers():
    with contextlib.closing(warm.Servers()) as own:
        yield own


@pytest.fixture
def run(shell_root, role, servers):
    engine = runner.Engine(shell_root, state_dir=None, servers=servers)
    request = support.request(role(COUNT, files=COMMAND_LINE))
    return lambda cancelled=support.never: engine.ensure(request, cancelled)


def runs(root):
    return (root / "runs").read_text().split()


def test_servers_start_on_demand_and_leave_nothing_once_idle(root):
    servers = warm.Servers(timedelta(milliseconds=1))
    engine = runner.Engine(root, state_dir=None, servers=servers)
    assert servers.pids() == {}
    for content in "ab":
        seen = {}

        def look(seen=seen):
            seen.update({pid: Path(f"/proc/{pid}/cwd").resolve() for pid in servers.pids().values()})

        result = engine.ensure(support.request(support.FILE, {"path": "/f", "content": content}), look)
        support.assert_succeeded(result, changed=True)
        wait.until(lambda: not servers.pids(), "the servers to end")
        assert [(processes.find(pid), home.exists()) for pid, home in seen.items()] == [(None, False)] * 2


def test_the_commands_do_not_import_ansible_runner_before_a_role_runs():
    script = "import sys, keel.cli.commands.apply, keel.cli.applying, keel.cli.commands.agent"
    script += "; print([m for m in sys.modules if m.startswith('ansible')])"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"[]\n"


def test_servers_are_reused_and_replaced_if_dead_or_out_of_date(run, servers, shell_root, monkeypatch):
    pairs = []
    for before in (
        lambda: None,
        lambda: None,
        lambda: kill_and_wait(servers.pids()["playbook"]),
        lambda: monkeypatch.setenv("no_proxy", "changed.invalid"),
    ):
        before()
        support.assert_succeeded(run(), changed=True)
        pairs.append(servers.pids())
    assert ([pairs.index(pair) for pair in pairs], runs(shell_root)) == ([0, 0, 2, 3], ["warm"] * 4)


def kill_and_wait(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


@pytest.mark.parametrize(
    ("code", "cause", "left"),
    [
        ("os._exit(3)", "exit status 3", []),
        ("from ansible import release; release.__version__ = '2.99.0'", "ansible-core 2.99.0", ["module"]),
    ],
    ids=["crashes", "unknown-ansible"],
)
def test_a_server_that_cannot_start_leaves_runs_cold_and_warns_once(
    run, servers, shell_root, sabotage, code, cause, left
):
    sabotage(code)
    with structlog.testing.capture_logs() as logged:
        for _ in range(2):
            support.assert_succeeded(run(), changed=True)
    assert (runs(shell_root), list(servers.pids())) == (["cold", "cold"], left)
    assert [cause in entry["cause"] for entry in logged] == [True]


def test_a_job_that_dies_before_it_begins_is_run_cold(run, shell_root, sabotage):
    sabotage("os.register_at_fork(after_in_child=lambda: os._exit(0))")
    support.assert_succeeded(run(), changed=True)
    assert runs(shell_root) == ["cold"]


@pytest.mark.parametrize(("kind", "reason"), [("playbook", "EngineCrashed"), ("module", "ModuleKilled")])
def test_a_server_that_dies_during_a_run_interrupts_it_and_repeats_nothing(run, servers, shell_root, kind, reason):
    (shell_root / "hold").touch()

    def kill_once_begun():
        if (shell_root / "runs").exists() and (shell_root / "hold").exists():
            kill_and_wait(servers.pids()[kind])
            (shell_root / "hold").unlink()

    result = run(kill_once_begun)
    assert (result.ok, result.interrupted, result.reason, runs(shell_root)) == (False, True, reason, ["warm"])
