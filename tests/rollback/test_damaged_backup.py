"""An undo installs no copy that has been damaged, and never takes a lost one for restored."""

import os
from datetime import timedelta

import pytest

from keel.errors import KeelError
from keel.host import footprint
from keel.host.systemd import Systemd
from keel.rollback.transaction import Terms, Transaction
from tests.bed import commands, needs


def _to_a_link(copy):
    copy.unlink()
    copy.symlink_to("/etc/passwd")


DAMAGE = {
    "emptied": lambda copy: copy.write_text(""),
    "other-bytes": lambda copy: copy.write_text("odl"),
    "other-mode": lambda copy: copy.chmod(0o777),
    "a-link": _to_a_link,
    "lost": lambda copy: copy.unlink(),
}


@pytest.fixture
def change(busybox_root):
    """An open change of a file, a link and its target. `home` is its directory, and `copy` the file's backup."""
    root = busybox_root
    for name in ("app", "target"):
        (root / "etc" / name).write_text("old")
    (root / "etc/link").symlink_to("target")
    terms = Terms(footprint=footprint.digests(root, ["/etc/app", "/etc/link"]))
    made = Transaction.new(root, Systemd(root, lambda: False), root / "var/lib/keel", terms)
    made.arm(timedelta(minutes=1))
    (root / "etc/link").unlink()
    for name in ("app", "link", "target"):
        (root / "etc" / name).write_text("new")
    [made.home] = root.glob("var/lib/keel/undo/*")
    made.copy = made.home / "copies/0"
    return made


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_copy_fails_the_undo_and_the_file_stays(busybox_root, change, damage):
    DAMAGE[damage](change.copy)
    script = f"/{change.home.relative_to(busybox_root)}/undo.sh"
    alone = commands.run(needs.tool("chroot"), busybox_root, "/bin/sh", script, check=False)
    assert (alone.returncode, change.marker) == (1, "undoing")
    with pytest.raises(KeelError, match=r"cannot restore /etc/app, as its backup .*/copies/0 is damaged") as caught:
        change.restore()
    assert caught.value.reason == "RollbackFailed"
    assert [(busybox_root / "etc" / name).read_text() for name in ("app", "link")] == ["new", "old"]


def test_a_link_that_leads_elsewhere_is_not_installed(busybox_root, change):
    _to_a_link(change.home / "copies/1")
    with pytest.raises(KeelError, match="cannot restore /etc/link"):
        change.restore()
    assert not (busybox_root / "etc/link").is_symlink()


@pytest.mark.parametrize("damage", ["emptied", "lost"])
def test_the_undo_ends_once_the_old_file_is_put_back_by_hand(busybox_root, change, damage):
    DAMAGE[damage](change.copy)
    (busybox_root / "etc/app").write_text("old")
    change.restore()
    assert (change.marker, (busybox_root / "etc/app").read_text()) == ("undone", "old")


def test_the_undo_ends_without_the_file_once_told_to_as_its_message_says(busybox_root, change):
    change.copy.write_text("")
    with pytest.raises(KeelError) as caught:
        change.restore()
    (busybox_root / caught.value.message.partition(" touch /")[2].split()[0]).touch()
    change.restore()
    assert (change.marker, (busybox_root / "etc/app").read_text()) == ("undone", "new")


def test_a_file_that_is_edited_after_its_restore_does_not_hold_up_the_rest(busybox_root, change):
    copy = change.home / "copies/2"
    copy.write_text("")
    with pytest.raises(KeelError, match="/etc/target"):
        change.restore()
    (busybox_root / "etc/app").write_text("edited")
    copy.write_text("old")
    change.restore()
    assert [(busybox_root / "etc" / name).read_text() for name in ("app", "target")] == ["edited", "old"]


@pytest.mark.parametrize("name", ["plan.sh", "undo.sh"])
@pytest.mark.parametrize("lines", [0, 5])
def test_a_script_that_is_cut_short_is_no_rollback(change, name, lines):
    file = change.home / name
    os.truncate(file, sum(map(len, file.read_bytes().splitlines(keepends=True)[:lines])))
    with pytest.raises(KeelError, match=f"{name} is damaged"):
        change.restore()
    assert change.copy.read_text() == "old"


@pytest.mark.parametrize(
    ("step", "damaged"),
    [
        pytest.param(b"file /etc/app ", b"\0" * 14, id="zeroed"),
        pytest.param(b"/etc/app", b"/etc/apq", id="another-path"),
    ],
)
def test_a_restore_script_that_is_damaged_in_the_middle_is_not_followed(busybox_root, change, step, damaged):
    plan = change.home / "plan.sh"
    plan.write_bytes(plan.read_bytes().replace(step, damaged))
    with pytest.raises(KeelError, match=r"plan\.sh is damaged"):
        change.restore()
    assert (change.copy.read_text(), (busybox_root / "etc/target").read_text()) == ("old", "new")


@pytest.mark.parametrize("name", ["plan.sh", "undo.sh"])
def test_a_fifo_in_place_of_a_script_is_not_waited_for(change, name):
    (change.home / name).unlink()
    os.mkfifo(change.home / name)
    with pytest.raises(KeelError, match=f"{name} is damaged"):
        change.restore()
