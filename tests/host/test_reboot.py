import contextlib
import fcntl
import json
import os
import subprocess
import sys

import pytest

from keel.errors import KeelError
from keel.host import reboot
from tests.bed import commands, kernel, wait

# As dpkg and rpm lock.
HOLD = "import fcntl, sys; file = open(sys.argv[1], 'w'); fcntl.lockf(file, fcntl.LOCK_EX); print(flush=True); input()"


@contextlib.contextmanager
def held(path):
    with subprocess.Popen(
        [sys.executable, "-IS", "-c", HOLD, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        yield
        child.communicate(b"\n")


@pytest.fixture
def root(tmp_path):
    """A root whose /proc shows this process."""
    with open("/proc/stat") as whole, open("/proc/self/stat") as own:
        kernel.put(tmp_path, "/proc/stat", whole.read())
        kernel.put(tmp_path, "/proc/7/stat", own.read())
    (tmp_path / "proc/7/fd").symlink_to(f"/proc/{os.getpid()}/fd")
    return tmp_path


@pytest.mark.parametrize("lock", ["/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/rpm/.rpm.lock"])
def test_a_reboot_that_is_required_while_a_package_manager_works_waits_for_its_lock(root, lock):
    with held(kernel.put(root, lock, "")):
        kernel.put(root, "/run/reboot-required", "")
        assert lock in reboot.busy(root)
    assert reboot.busy(root) == ""


@pytest.mark.parametrize("lock", ["/var/lib/pacman/db.lck", "/lib/apk/db/lock"])
def test_a_lock_file_counts_only_while_a_process_has_it_open(root, lock):
    with kernel.put(root, lock, "").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert lock in reboot.busy(root)
    assert reboot.busy(root) == ""


@pytest.mark.parametrize(
    ("pid", "written", "waits"),
    [
        pytest.param("7\n", None, True, id="running"),
        pytest.param("7", (1, 1), False, id="pid-used-again"),
        pytest.param("8", None, False, id="gone"),
        pytest.param("", None, False, id="released"),
    ],
)
def test_a_pid_file_counts_only_while_its_writer_runs(root, pid, written, waits):
    os.utime(kernel.put(root, "/run/zypp.pid", pid), written)
    assert bool(reboot.busy(root)) == waits


@pytest.mark.parametrize("foreign", [False, True], ids=["not-booted", "another-systemds-run"])
def test_only_a_booted_root_is_rebooted(tmp_path, foreign):
    if foreign:
        (tmp_path / "run/systemd/system").mkdir(parents=True)
    with pytest.raises(KeelError, match="not the root of a running systemd") as caught:
        reboot.request(tmp_path)
    assert caught.value.reason == "RebootFailed"


def in_a_pod(node, function):
    call = f"reboot.{function}(pathlib.Path('/host'))"
    code = f"import json, pathlib; from keel.host import reboot; print(json.dumps({call}))"
    return commands.run(*node.pod(sys.executable, "-c", code), check=False)


@pytest.mark.slow
def test_a_booted_host_waits_for_the_unit_and_an_inhibitor_and_then_reboots(fresh_host):
    node = fresh_host

    def busy():
        return json.loads(in_a_pod(node, "busy").stdout)

    def inhibit(mode):
        argv = ["systemd-inhibit", "--what=sleep:shutdown", f"--mode={mode}", f"--who=a {mode}er", '--why=a "copy"']
        node.run("systemd-run", f"--unit={mode}", *argv, "sleep", "infinity")
        wait.until(lambda: f"a {mode}er" in node.run("systemd-inhibit", "--list").stdout, "the inhibitor")

    node.run("systemd-run", "--unit=keel-package", "sleep", "infinity")
    assert busy() == "keel-package.service"
    node.run("systemctl", "stop", "keel-package")
    inhibit("block")
    assert "a blocker" in busy()
    node.run("systemctl", "stop", "block")
    inhibit("delay")
    assert busy() == ""
    node.run("systemctl", "stop", "delay")

    witness = "[Unit]\nDefaultDependencies=no\nBefore=systemd-reboot.service\n[Service]\nType=oneshot\n"
    node.add_unit("witness", f"{witness}ExecStart=touch /rebooting\n", start=False)
    node.run("systemctl", "add-wants", "reboot.target", "witness.service")
    assert "RebootFailed" not in in_a_pod(node, "request").stderr
    wait.until((node.root / "rebooting").exists, "systemd to reach reboot.target")
