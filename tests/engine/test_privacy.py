"""Params stay in one private directory, and the agent's process stays as it was."""

import contextlib
import fcntl
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from keel.engine import workspace
from keel.host import processes
from tests.bed import needs
from tests.engine import support


def files_holding(marker, directory):
    found = []
    for path in directory.rglob("*"):
        with contextlib.suppress(OSError):
            if path.is_file() and marker.encode() in path.read_bytes():
                found.append(path.name)
    return found


@pytest.mark.usefixtures("each_mode")
def test_a_param_is_only_in_the_runs_private_variables_file(shell_root, role, tmp_path):
    marker = uuid.uuid4().hex
    tasks = role(
        {"keel.host.file": {"path": "/f", "content": "{{ secret }}"}},
        {"command": {"argv": ["sh", "-c", "touch /started; sleep 600"], "stdin": "{{ secret }}"}},
    )
    seen = {}

    def look_and_cancel():
        if not (shell_root / "started").exists():
            return False
        table = processes.table()
        playbook = support.playbook_of(os.getpid())
        home = support.run_directory(os.getpid())
        seen.update(home=home, mode=home.stat().st_mode & 0o777, files=files_holding(marker, home))
        seen["argv"] = [each for each in table if marker in "".join(each.arguments())]
        seen["environment"] = marker.encode() in Path(f"/proc/{playbook.pid}/environ").read_bytes()
        return True

    result = support.ensure(shell_root, tasks, {"secret": marker}, state_dir=tmp_path / "s", cancelled=look_and_cancel)
    assert not seen.pop("home").exists()
    assert seen == {"mode": 0o700, "files": ["variables.json"], "argv": [], "environment": False}
    assert (files_holding(marker, shell_root), files_holding(marker, tmp_path)) == (["f"], [])
    assert marker not in repr(result)


def test_a_run_leaves_the_agents_signals_and_imports_alone(root):
    script = f"""
import os, signal, sys
from tests.engine import support
descriptors = os.listdir("/proc/self/fd")
assert support.ensure({str(root)!r}, support.FILE, dict(path="/f", content="")).ok
support.SERVERS.close()
print(signal.getsignal(signal.SIGTERM).name, "ansible" in sys.modules, os.listdir("/proc/self/fd") == descriptors)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path(__file__).parents[2])
    assert output == "SIG_DFL False True\n"


@pytest.mark.parametrize("options", ["ro", "size=4k"])
def test_the_run_directory_moves_when_dev_shm_is_unusable(options):
    needs.root()
    script = "from keel.engine import workspace\nwith workspace.private_directory() as home: print(home.parent)"
    mounts = f"mount -t tmpfs -o {options} test /dev/shm; mount -t tmpfs test /run; unset XDG_RUNTIME_DIR"
    assert subprocess.check_output(support.in_mount_namespace(mounts, sys.executable, "-c", script)) == b"/run\n"


@pytest.mark.usefixtures("each_mode")
def test_file_works_with_a_read_only_dev_shm(root):
    needs.root()
    command = support.ensure_command(root, support.FILE, {"path": "/f", "content": ""})
    result = support.result_of(support.in_mount_namespace("mount -t tmpfs -o ro test /dev/shm", *command))
    support.assert_succeeded(result, changed=True)


def test_a_live_runs_directory_is_not_taken_for_stale():
    with workspace.private_directory() as home:
        workspace.remove_stale()
        assert home.is_dir()


def test_nor_is_one_that_gets_the_same_path_during_the_search(tmp_path, monkeypatch):
    def after_the_next_run_has_begun(descriptor, how):
        monkeypatch.setattr(fcntl, "flock", flock)
        run.close()
        assert run.enter_context(workspace.private_directory("config")) == home
        flock(descriptor, how)

    monkeypatch.setattr(workspace, "_parents", lambda: [tmp_path])
    with contextlib.ExitStack() as run:
        home, flock = run.enter_context(workspace.private_directory("config")), fcntl.flock
        monkeypatch.setattr(fcntl, "flock", after_the_next_run_has_begun)
        workspace.remove_stale()
        assert home.is_dir()
