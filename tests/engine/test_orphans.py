"""Timeouts, cancels and crashes end the run, and spare its module for a while."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest

from keel.engine import orphans
from keel.errors import KeelError
from keel.host import processes
from keel.state import modules
from tests.bed import needs, wait
from tests.engine import support

# The first item waits for /go. Nothing after it may start once the run has been ended.
HELD = {
    "name": "Hold on",
    "shell": "{{ item }}",
    "loop": ["touch /started; until [ -e /go ]; do sleep 0.05; done; touch /finished", "touch /next-item"],
}
NEXT = {"shell": "touch /next-task"}


def marks(root):
    return [name for name in ("finished", "next-item", "next-task") if (root / name).exists()]


@pytest.fixture
def abandon(tmp_path):
    """Start a script as a module would be, and record it as an earlier agent would have."""
    children = []

    def start(script, **overrides):
        child = subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, start_new_session=True, cwd=tmp_path)
        children.append(child)
        child.stdout.readline()
        record = modules.ModuleRecord(support.OWNER, *processes.find(child.pid).identity, processes.epoch(), 0)
        modules.save(dataclasses.replace(record, **overrides), [tmp_path / "modules"])
        return child

    yield start
    for child in children:
        with child:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)


def session_of(child):
    return [each.name for each in processes.table() if each.session == child.pid and not each.zombie]


@pytest.mark.parametrize(("timeout", "grace"), [(1, 5), (30, 30), (600, 60)])
def test_the_grace_is_the_timeout_within_bounds(timeout, grace):
    assert orphans.grace_seconds(timedelta(seconds=timeout)) == grace


@pytest.mark.usefixtures("each_mode")
def test_a_cancel_spares_the_running_module_and_the_next_run_waits_for_it(shell_root, role):
    engine = support.new_engine(shell_root, state_dir=None)
    result = engine.ensure(support.request(role(HELD, NEXT)), (shell_root / "started").exists)
    assert (result.ok, result.interrupted, result.reason) == (False, True, "Cancelled")

    engine.wait_for_orphans("default/other", (shell_root / "go").touch)  # Called only while it waits.
    assert (marks(shell_root), support.processes_in(shell_root)) == (["finished"], [])
    assert support.tree(shell_root / "tmp") == []


def test_a_hung_role_times_out_and_its_module_is_ended_after_the_grace(shell_root, role, tmp_path, monkeypatch):
    # The clock jumps once the module hangs, so that a slow machine cannot time out before then.
    real_clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real_clock() + 600 * (shell_root / "started").exists())
    engine = support.new_engine(shell_root, state_dir=tmp_path / "state")
    result = engine.ensure(support.request(role(HELD, NEXT), seconds=120), support.never)
    assert (result.ok, result.interrupted, result.reason) == (False, True, "TimedOut")
    assert result.message.startswith('The run timed out after 2m during the task "Hold on".')

    engine.wait_for_orphans(support.OWNER, lambda: True)
    assert support.processes_in(shell_root)
    monkeypatch.setattr(time, "monotonic", lambda: real_clock() + 661)
    engine.wait_for_orphans(support.OWNER, lambda: True)
    assert (marks(shell_root), support.processes_in(shell_root)) == ([], [])
    assert support.tree(tmp_path / "state") == ["modules"]


@pytest.mark.usefixtures("each_mode")
def test_a_killed_agents_playbook_stops_and_the_next_agent_takes_over(shell_root, role, tmp_path):
    with subprocess.Popen(support.ensure_command(shell_root, role(HELD, NEXT), state_dir=tmp_path / "state")) as agent:
        try:
            wait.until((shell_root / "started").exists, "the module to start")
            family = support.descendants(agent.pid)
            home = support.run_directory(agent.pid)
            module = {each.session for each in support.processes_in(shell_root)}
            ansible = [each for each in family if each.session not in module]
            assert len(ansible) > 1
        finally:
            agent.kill()
    wait.until(lambda: not any(processes.is_running(each.identity) for each in ansible), "all of Ansible to end")

    engine = support.new_engine(shell_root, state_dir=tmp_path / "state")
    wait.until(lambda: not home.exists(), "its directory to go")  # Another worker's engine may be removing it.
    engine.wait_for_orphans(support.OWNER, (shell_root / "go").touch)
    assert marks(shell_root) == ["finished"]


@pytest.mark.usefixtures("each_mode")
def test_a_crash_of_ansible_leaves_the_hosts_state_unknown(root, role):
    result = support.ensure(root, role({"name": "Die", "debug": {"msg": "{{ 1 | die }}"}}, files=DYING_FILTER))
    assert (result.ok, result.interrupted, result.reason) == (False, True, "EngineCrashed")


DYING_FILTER = {
    "filter_plugins/die.py": """
import os
class FilterModule:
    def filters(self):
        return {"die": lambda _: os.kill(os.getppid(), 9)}
"""
}


def test_a_session_that_ignores_term_is_killed(abandon, tmp_path):
    child = abandon("trap '' TERM; sleep 600 & echo; wait")
    orphans.Orphans(tmp_path).wait(support.OWNER, support.never)
    assert session_of(child) == []


@pytest.mark.parametrize(
    "command", ["./dpkg", "setsid ./dpkg", f"{sys.executable} ./dnf"], ids=["child", "own-session", "python-script"]
)
def test_a_package_manager_is_spared_and_holds_up_only_its_owner(abandon, tmp_path, command):
    (tmp_path / "dpkg").write_text("#!/bin/sh\necho\nuntil [ -e go ]; do sleep 0.05; done\n")
    (tmp_path / "dpkg").chmod(0o755)
    (tmp_path / "dnf").write_text("import os\nos.system('. ./dpkg')")
    child = abandon(f"{command}; true")
    after_a_restart = orphans.Orphans(tmp_path)
    try:
        after_a_restart.wait("default/other", support.never)
        with pytest.raises(KeelError, match="never kills a package manager") as caught:
            after_a_restart.wait(support.OWNER, support.never)
        assert (caught.value.reason, child.poll()) == ("StillRunning", None)
    finally:
        (tmp_path / "go").touch()
    assert child.wait() == 0
    after_a_restart.wait(support.OWNER, support.never)
    assert support.tree(tmp_path / "modules") == []


@pytest.mark.parametrize("overrides", [{"started": 1}, {"epoch": "another boot"}], ids=["pid-reused", "rebooted"])
def test_a_record_never_ends_another_process_with_its_pid(abandon, tmp_path, overrides):
    child = abandon("echo; sleep 600", **overrides)
    (tmp_path / "modules/torn.json").write_text('{"version": 1')
    orphans.Orphans(tmp_path).wait(support.OWNER, support.never)
    assert (child.poll(), support.tree(tmp_path / "modules")) == (None, [])


def test_the_grace_does_not_start_again_with_the_agent(abandon, tmp_path):
    abandon("echo; sleep 600", grace_seconds=60)
    orphans.Orphans(tmp_path).collect()
    (first,) = modules.load([tmp_path / "modules"])
    orphans.Orphans(tmp_path).collect()
    assert first.abandoned_at is not None
    assert modules.load([tmp_path / "modules"]) == [first]


AS_PID_1 = """
import json, pathlib, subprocess, sys
from keel.host import processes
from tests.bed import wait
from tests.engine import support
root = pathlib.Path(sys.argv[1])
others = [subprocess.Popen(["sh", "-c", "exit 7"], start_new_session=flag) for flag in (False, True)]
engine = support.new_engine(root, state_dir=None)
engine.ensure(support.request(sys.argv[2]), (root / "started").exists)
engine.wait_for_orphans(support.OWNER, (root / "go").touch)
statuses = [other.wait() for other in others]
print(json.dumps([statuses, [each.pid for each in processes.table()]]))
"""


@pytest.mark.usefixtures("each_mode")
def test_as_pid_1_orphans_are_reaped_and_other_children_are_not(shell_root, role):
    needs.root()
    tasks = role({"stat": "path=/"}, HELD)  # The first leaves a session at rest.
    command = ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable, "-c", AS_PID_1]
    output = subprocess.check_output([*command, shell_root, tasks], cwd=Path(__file__).parents[2], timeout=120)
    assert json.loads(output) == [[7, 7], [1]]
