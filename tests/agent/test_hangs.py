"""What never answers fails its own config, or else the liveness probe."""

import contextlib
import ctypes
import os
from pathlib import Path

import pytest

from keel.engine.orphans import Orphans
from keel.host import mounts, processes
from keel.state import modules
from tests import samples
from tests.bed import needs
from tests.reconcile.passes import Passes

pytestmark = pytest.mark.slow

MNT_DETACH = 2


@contextlib.contextmanager
def silent_mount(point):
    """A FUSE file system with no server. Closing its device ends every wait."""
    needs.root()
    if "\tfuse\n" not in Path("/proc/filesystems").read_text() or not os.path.exists("/dev/fuse"):
        needs.lacking("FUSE")
    libc = ctypes.CDLL(None, use_errno=True)
    point.mkdir(parents=True, exist_ok=True)
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0".encode()
        assert libc.mount(b"silent", bytes(point), b"fuse", 0, options) == 0, os.strerror(ctypes.get_errno())
        try:
            yield
        finally:
            device.close()
            libc.umount2(bytes(point), MNT_DETACH)


def test_a_path_on_a_mount_that_never_answers_fails_its_config_until_the_mount_is_gone(agent):
    (agent.root / "link").symlink_to("/a share")
    paths = {"direct": "/a share/direct", "linked": "/link/linked"}
    agent.create("watched", params={"path": "/a share/watched", "content": ""}, driftPolicy="Immediate")
    agent.wait_for_entry("watched", phase="Applied")
    agent.catch_up()  # A pass follows each run, and one that has begun knows of no later mount.

    with silent_mount(agent.root / "a share"):
        for name, path in paths.items():
            agent.create(name, params={"path": path, "content": ""})
        agent.request_run("watched")
        agent.create_file("other")

        for name in (*paths, "watched"):
            assert "the mount /a share," in agent.wait_for_entry(name, reason="MountNotAnswering")["message"]
        agent.wait_for_entry("other", phase="Applied")

    for name in paths:
        agent.wait_for_entry(name, phase="Applied")


def test_a_mount_that_appears_during_a_pass_is_asked_too(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "_PATIENCE_SECONDS", 0.1)
    configs = [samples.nodeconfig(name, params={"path": f"/{name}/f", "content": ""}) for name in ("first", "share")]
    with Passes(tmp_path / "root") as passes, contextlib.ExitStack() as mounted:
        passes.after_role = lambda: mounted.enter_context(silent_mount(passes.root / "share"))

        assert [each.reason for each in passes.apply(*configs)] == ["Changed", "MountNotAnswering"]


def test_a_new_process_knows_of_a_module_that_has_timed_out(tmp_path):
    started = processes.find(os.getpid()).identity[1]
    record = modules.ModuleRecord("a/b", os.getpid(), started, processes.epoch(), 5, abandoned_at=1, timed_out=True)
    modules.save(record, [tmp_path / "modules"])

    assert Orphans(tmp_path).timed_out() == {"a/b": 6}


def test_a_worker_that_is_stuck_fails_the_liveness_probe(new_agent):
    agent = new_agent("--default-timeout=1s").start()
    agent.catch_up()

    with silent_mount(agent.root / "var/lib/keel/journal"):
        agent.create("stuck", type="nothing")

        agent.wait(lambda: agent.probe("/healthz")[0] == 503, "the probe to fail")
        assert "The worker has been stuck for 30s" in agent.probe("/healthz")[1]

    agent.wait(lambda: agent.probe("/healthz")[0] == 200, "the probe to pass")


def test_a_module_that_has_timed_out_holds_up_only_the_configs_of_its_paths(new_agent, busybox_root):
    agent = new_agent(root=busybox_root)
    hang = {"ansible.builtin.shell": "echo >>/started; until [ -e /go ]; do sleep 0.1; done; echo late >>/shared"}
    samples.write_role(agent.roles, "hang", hang, footprint={"edits": ["/shared"]})
    (agent.root / "shared").touch()
    agent.start().create_file("other", driftPolicy="Immediate")
    agent.wait_for_entry("other", phase="Applied")
    agent.create("hung", type="hang", timeout="20s")
    agent.wait_for_entry("hung", reason="TimedOut")

    agent.create("sharer", type="line", params={"path": "/shared", "line": "after"})
    (agent.root / "other").write_text("drift")

    agent.wait(lambda: (agent.root / "other").read_text() == "text", "the repair")
    assert ((agent.root / "started").read_text(), agent.causes("sharer")) == ("\n", [])
    (agent.root / "go").touch()
    agent.wait_for_entry("sharer", phase="Applied")
    assert (agent.root / "shared").read_text().startswith("late\n")
