"""Keel, and then the undo itself, are killed at each step."""

import itertools
import os
import shutil
import signal
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from keel.host import footprint
from keel.host.systemd import Systemd
from keel.rollback.transaction import Terms, Transaction
from tests import samples
from tests.bed import commands, needs

pytestmark = pytest.mark.slow

DYING = Path(__file__).with_name("dying.py")


@pytest.fixture
def roles(tmp_path):
    declared = {"owns": ["/etc/dying/kept", "/etc/dying/new/made"], "complete": True}
    samples.write_role(tmp_path / "roles", "pair", footprint=declared, files={"defaults/main.yml": "content: ''"})
    return tmp_path / "roles"


@pytest.mark.parametrize(
    "mode",
    [
        pytest.param("good", id="a-good-change-ends-new"),
        pytest.param("bad", id="a-bad-change-ends-old-and-rolled-back"),
        pytest.param("gone", id="the-config-is-gone"),
        pytest.param("retry", id="with-no-rollback-the-check-stays-pending"),
    ],
)
def test_whenever_keel_is_killed_the_next_run_leaves_the_host_whole(busybox_root, roles, mode):
    assert int(commands.run(sys.executable, DYING, busybox_root, mode, roles).stdout) >= 8


def test_whenever_keel_is_killed_the_host_alone_ends_wholly_old_or_wholly_new(systemd_host, roles):
    assert int(commands.run(*systemd_host.pod(sys.executable, DYING, "/host", "alone", roles)).stdout) > 8


def picture(top):
    def describe(path):
        found = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        names = os.listxattr(path, follow_symlinks=False)
        attributes = {name: os.getxattr(path, name, follow_symlinks=False) for name in names}
        return found.st_mode, found.st_uid, found.st_gid, content, attributes

    return {path: describe(path) for path in top.rglob("*")}


@pytest.mark.parametrize("shell", ["dash", "busybox"])
def test_an_undo_that_is_killed_at_any_step_resumes_and_restores_everything(busybox_root, shell):
    root, top = busybox_root, busybox_root / "srv"
    odd = "it's $HOME *\n\udcff"
    top.mkdir()
    for name in ("file", "target", "removed/only", "tree/sub/inner", "tree/.hidden", "to-directory", odd):
        (top / name).parent.mkdir(0o750, parents=True, exist_ok=True)
        (top / name).write_text("old")
    os.chown(top / "file", 12, 34)
    (top / "file").chmod(0o4750)
    os.setxattr(top / "file", "user.label", b"old")
    (top / "link").symlink_to("/srv/target")
    (top / "tree/sub").chmod(0o2770)
    before = picture(top)
    names = ("file", "link", "removed/only", "tree", "tree/.hidden", "to-directory", "new/deep/file", odd)

    def change():
        for name in ("file", "link", "to-directory"):
            (top / name).unlink()
        shutil.rmtree(top / "removed")
        shutil.rmtree(top / "tree/sub")
        (top / "tree").chmod(0o777)
        for name in ("file", "link", "target", "tree/.extra", "to-directory/file", "new/deep/file", odd):
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text("new")

    for step in itertools.count(1):
        terms = Terms.model_construct(footprint=footprint.digests(root, [f"/srv/{name}" for name in names[:-1]]))
        transaction = Transaction.new(root, Systemd(root, lambda: False), root / "var/lib/keel", terms)
        (top / "links").mkdir()  # A name that JSON cannot hold comes into a footprint only by a link, or from below.
        (top / "links/odd").symlink_to(f"../{odd}")
        transaction.terms = terms.model_copy(update={"footprint": {**terms.footprint, "/srv/links/odd": ""}})
        transaction.arm(timedelta(minutes=1))
        change()
        [script] = root.glob("var/lib/keel/undo/*/undo.sh")
        inside = [needs.tool("chroot"), root, "/bin/sh", f"/{script.relative_to(root)}"]
        argv = inside if shell == "busybox" else [needs.tool("dash"), script, "now", root]
        text = script.read_bytes()
        tick = f'steps=0\ntick() {{ command "$@" || return; [ $((steps += 1)) != {step} ] || kill -9 $$; }}\n'
        tick += "".join(f'{name}() {{ tick {name} "$@"; }}\n' for name in ("mv", "mkdir", "chown", "rmdir"))
        script.write_bytes(tick.encode() + text)
        status = commands.run(*argv, check=False).returncode
        assert status in (0, -signal.SIGKILL)
        script.write_bytes(text)

        commands.run(*argv)

        shutil.rmtree(top / "links")
        assert picture(top) == before
        assert (transaction.marker, transaction.commit()) == ("undone", False)
        transaction.remove()
        assert not (root / "var/lib/keel/undo").exists()
        if status == 0:
            break
    assert step > 10
