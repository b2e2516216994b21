"""The types directory and symlink: their rules, and then their footprints, rollbacks and reverts in real passes."""

import os
import queue
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from keel.builtin import directory, symlink
from keel.builtin.directory import Directory
from keel.errors import KeelError
from keel.host import changes, footprint
from tests import samples
from tests.bed import needs
from tests.engine import support
from tests.reconcile.passes import Passes


def access(path):
    return stat.S_IMODE(path.lstat().st_mode), path.lstat().st_uid, path.lstat().st_gid


def step(name, type, **params):
    return {"name": name, "type": type, "params": params}


def config(*steps, name="a", **spec):
    made = samples.nodeconfig(name, steps=list(steps), **spec)
    made["spec"] = {key: value for key, value in made["spec"].items() if key not in ("type", "params")}
    return made


@pytest.fixture
def host(tmp_path):
    (tmp_path / "full").mkdir(0o755)
    (tmp_path / "full/data").write_text("data")
    (tmp_path / "link").symlink_to("/full")
    (tmp_path / "dangling").symlink_to("nowhere")
    return tmp_path


@pytest.mark.parametrize(("mode", "made"), [(None, 0o755), (0, 0), (0o1777, 0o1777), (0o2770, 0o2770)])
def test_a_directory_gets_its_mode_and_owner_whatever_the_umask_and_its_parents_get_neither(tmp_path, mode, made):
    needs.root()
    wanted, umask = Directory("/a/b", mode, "12", "34"), os.umask(0o077)
    try:
        forecast = directory.converge(wanted, tmp_path, check=True, diff=True)
        assert (forecast.changed, support.tree(tmp_path)) == (True, [])
        assert directory.converge(wanted, tmp_path, diff=True) == forecast
    finally:
        os.umask(umask)
    assert f"new directory mode {made:04o}" in forecast.diff
    assert (access(tmp_path / "a"), access(tmp_path / "a/b")) == ((0o755, 0, 0), (made, 12, 34))
    assert not directory.converge(wanted, tmp_path).changed


def test_only_what_is_given_is_set_and_never_on_what_is_inside(host):
    needs.root()
    (host / "full").chmod(0o3750)
    inside = access(host / "full/data")
    assert "old owner 0\nnew owner 12" in directory.converge(Directory("/full", owner="12"), host, diff=True).diff
    assert access(host / "full") == (0o3750, 12, 0)
    directory.converge(Directory("/full", 0o755), host)
    assert (access(host / "full"), access(host / "full/data")) == ((0o755, 12, 0), inside)
    assert not directory.converge(Directory("/link", 0o755), host).changed


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        (Directory("/full/data"), "NotADirectory"),
        (Directory("/full/data", state="absent"), "NotADirectory"),
        (Directory("/full/data/a/b"), "InvalidPath"),
        (Directory("/link", 0o700), "PathIsSymlink"),
        (Directory("/link", state="absent"), "PathIsSymlink"),
        (Directory("/dangling"), "PathIsSymlink"),
        (Directory("/full", state="absent"), "DirectoryNotEmpty"),
        (Directory("/new/dir", owner="nobody-here"), "UnknownAccount"),
        (("/full", "x"), "NotASymlink"),
        (("/full/data", "x"), "NotASymlink"),
        (("/full/data", None), "NotASymlink"),
        (("/full/data/link", "x"), "InvalidPath"),
        (("/new", "new"), "InvalidParam"),
        (("/nowhere", "/dangling"), "InvalidParam"),
        (("/new", ""), "InvalidParam"),
    ],
    ids=str,
)
def test_what_is_in_the_way_stays_and_check_mode_says_so_too(host, wanted, reason, check):
    before = footprint.digests(host, ["/"])
    converge, arguments = (symlink.converge, wanted) if isinstance(wanted, tuple) else (directory.converge, [wanted])
    with pytest.raises(KeelError) as raised:
        converge(*arguments, host, check=check)
    assert (raised.value.reason, footprint.is_unchanged(host, before)) == (reason, True)


def test_a_mount_point_is_not_removed(tmp_path):
    needs.root()
    for name in ("source", "a point"):
        (tmp_path / name).mkdir()
    code = "import pathlib; from keel.builtin.directory import *; "
    code += "converge(Directory('/a point', state='absent'), pathlib.Path.cwd(), check=True)"
    script = 'mount --bind source "a point" && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, "-c", code]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "it is a mount point" in done.stderr


def test_a_link_is_replaced_in_one_step_and_its_target_is_never_touched(host):
    missing, over = [], threading.Event()

    def look():
        while not over.is_set():
            missing.extend([1] * (not (host / "link").is_symlink()))

    (reader := threading.Thread(target=look)).start()
    results = [symlink.converge("/link", target, host, diff=True) for target in ("gone", "full") * 5]
    over.set()
    reader.join()
    assert (missing, [bool(each.warnings) for each in results[:2]]) == ([], [True, False])
    assert results[0].diff.endswith("-symbolic link to /full\n+symbolic link to gone\n")
    assert [symlink.converge("/link", each, host).changed for each in ("full", None, None)] == [False, True, False]
    assert support.tree(host) == ["dangling", "full", "full/data"]


def test_writes_inside_a_directory_are_no_drift(host):
    before, seen = footprint.digests(host, ["/full/.", "/link/."]), queue.Queue()
    watcher = changes.ChangeWatcher(host, seen.put)
    watcher.follow("directory", ["/full/."])
    watcher.follow("file", ["/full/data"])
    threading.Thread(target=watcher.run, daemon=True).start()
    (host / "full/other").write_text("other")
    (host / "full/data").chmod(0o600)
    assert (seen.get(timeout=30), footprint.is_unchanged(host, before)) == ("file", True)
    (host / "full").chmod(0o700)
    assert "directory" in iter(lambda: seen.get(timeout=30), None)
    assert all(not footprint.is_unchanged(host, {path: digest}) for path, digest in before.items())


def test_the_files_of_a_watched_directory_use_none_of_the_hosts_watches(host):
    for number in range(100):
        (host / f"full/{number}").touch()
    seen = queue.Queue()
    watcher = changes.ChangeWatcher(host, seen.put)
    watcher.follow("tree", ["/full"])
    assert 0 < Path(f"/proc/self/fdinfo/{watcher._inotify.fileno()}").read_text().count("inotify wd:") < 10
    threading.Thread(target=watcher.run, daemon=True).start()
    (host / "full/data").write_text("drift")
    assert seen.get(timeout=30) == "tree"


@pytest.fixture
def node(tmp_path):
    node = Passes(tmp_path / "root")
    for name in ("old", "empty"):
        (node.root / name).mkdir(0o750)
    (node.root / "current").symlink_to("old")
    return node


STEPS = (
    step("made", "directory", path="/x/made/", mode="2770"),
    step("data", "directory", path="/data"),
    step("old", "directory", path="/old", mode="1777"),
    step("empty", "directory", path="/empty", state="absent"),
    step("current", "symlink", path="/current", target="/x/made"),
    step("new", "symlink", path="/x/made/link", target="/data"),
)


def assert_back(root, *others):
    assert support.tree(root) == sorted(["current", "data", "data/theirs", "empty", "old", "old/theirs", *others])
    assert (os.readlink(root / "current"), access(root / "old")[0], access(root / "empty")[0]) == ("old", 0o750, 0o750)


def others_write(root):
    for name in ("data", "old"):
        if (root / name).is_dir():
            (root / name / "theirs").touch()


def test_runs_are_skipped_while_others_write_and_a_revert_leaves_what_is_theirs(node):
    ours = config(*STEPS, step("taken", "symlink", path="/taken", target="old"))
    assert node.summary(ours) == ("success", True, True)
    assert b'"/x/made"' in b"".join(each.read_bytes() for each in node.state_dir.rglob("history*") if each.is_file())
    others_write(node.root)
    assert node.summary(ours) == ("success", False, False)
    (node.root / "taken").unlink()
    (node.root / "taken").write_text("a real file")
    outcome = node.revert(ours)
    assert outcome.reason == "PartlyReverted"
    assert "/data is left as it is: others have put files in it" in outcome.message
    assert_back(node.root, "taken")


def test_a_rollback_leaves_what_others_have_put_in_a_directory(node):
    node.after_role = lambda: others_write(node.root)
    [outcome] = node.apply(
        config(*STEPS, step("bad", "symlink", path="/old/theirs", target="x"), onFailureStrategy="rollback")
    )
    assert (outcome.rolled_back, outcome.reason) == (True, "NotASymlink")
    assert_back(node.root)
