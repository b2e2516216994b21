"""The file module's logic, called directly: Ansible would add nothing here but time."""

import errno
import os
import stat
import struct
import subprocess
import sys

import pytest

from keel.builtin.shared import files
from keel.errors import KeelError
from keel.host import atomic
from tests.bed import needs
from tests.engine import support


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def existing(root, content=b"old\n", mode=0o644):
    (root / "f").write_bytes(content)
    (root / "f").chmod(mode)
    return root / "f"


def refusal(root, path, **options):
    with pytest.raises(KeelError) as caught:
        files.ensure(root, path, b"new\n", **options)
    return caught.value


@pytest.mark.parametrize(
    ("text", "bits"),
    [("644", 0o644), ("0644", 0o644), ("0o644", 0o644), ("4755", 0o755), ("01777", 0o777), ("0", 0), ("", None)],
)
def test_a_mode_is_octal_and_loses_its_special_bits(text, bits):
    assert files.parse_mode(text) == bits


@pytest.mark.parametrize(
    ("value", "advice"),
    [(420, "Quote it"), *((text, "not an octal") for text in ("0999", "u+x", "-644", "6_44", "644\n", "77777", "0o"))],
)
def test_any_other_mode_is_an_error(value, advice):
    with pytest.raises(KeelError, match=advice):
        files.parse_mode(value)


@pytest.mark.parametrize(
    ("old_mode", "content", "mode", "changed", "new_mode", "warned"),
    [
        pytest.param(0o600, b"old\n", None, False, 0o600, False, id="same-content-keeps-the-mode"),
        pytest.param(0o600, b"old\n", 0o600, False, 0o600, False, id="same-content-and-mode"),
        pytest.param(0o4755, b"old\n", 0o755, False, 0o4755, False, id="special-bits-are-not-compared"),
        pytest.param(0o644, b"old\n", 0o600, True, 0o600, False, id="mode-only"),
        pytest.param(0o600, b"new\n", None, True, 0o644, True, id="the-default-widens"),
        pytest.param(0o755, b"new\n", None, True, 0o644, True, id="the-default-narrows"),
        pytest.param(0o4755, b"new\n", 0o755, True, 0o755, True, id="new-content-drops-setuid"),
        pytest.param(0o2755, b"old\n", 0o750, True, 0o750, True, id="a-new-mode-drops-setgid"),
        pytest.param(0o600, b"new\n", 0o644, True, 0o644, False, id="widened-on-purpose"),
        pytest.param(0o644, b"old", None, True, 0o644, False, id="a-prefix-is-not-a-match"),
    ],
)
def test_the_mode_follows_the_spec(root, old_mode, content, mode, changed, new_mode, warned):
    file = existing(root, mode=old_mode)
    outcome = files.ensure(root, "/f", content, mode=mode)
    assert (outcome.changed, bool(outcome.warnings)) == (changed, warned)
    assert (file.read_bytes(), mode_of(file)) == (content, new_mode)


@pytest.mark.parametrize("check", [True, False])
def test_a_file_that_replaces_a_link_warns_of_the_mode_that_readers_lose(root, check):
    existing(root, mode=0o755)
    (root / "link").symlink_to("/f")
    outcome = files.ensure(root, "/link", b"new\n", symlink="replace", check=check)
    assert outcome.warnings == ('/link goes from mode 0755 to the default 0644. Set mode: "0755" to keep it.',)


def test_a_match_rewrites_nothing(root):
    file = existing(root)
    before = [(path.stat().st_ino, path.stat().st_ctime_ns) for path in (root, file)]
    assert not files.ensure(root, "/f", b"old\n", mode=0o644).changed
    assert [(path.stat().st_ino, path.stat().st_ctime_ns) for path in (root, file)] == before


def test_a_reader_of_the_old_file_sees_it_whole(root):
    with existing(root).open("rb") as reader:
        files.ensure(root, "/f", b"new\n")
        assert (reader.read(), (root / "f").read_bytes()) == (b"old\n", b"new\n")


def test_the_file_is_synced_before_the_rename_and_the_directories_after(root, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, (root / "d/f").exists())))
    files.ensure(root, "/d/f", b"")
    inodes = [path.stat().st_ino for path in (root / "d/f", root / "d", root)]
    assert synced == list(zip(inodes, (False, True, True), strict=True))


def test_modes_do_not_depend_on_the_umask(root):
    previous = os.umask(0o077)
    try:
        files.ensure(root, "/a/b/f", b"")
    finally:
        os.umask(previous)
    assert [mode_of(root / name) for name in ("a", "a/b", "a/b/f")] == [0o755, 0o755, 0o644]


@pytest.mark.parametrize(
    ("path", "lands_at"),
    [
        ("/absolute/f", "real/f"),
        ("/climbing/f", "real/f"),
        ("/../../f", "f"),
        ("/absolute/../f", "f"),
        ("/$HOME/~", "$HOME/~"),
        ("/" + "n" * 255, "n" * 255),
    ],
)
def test_a_path_is_resolved_inside_the_root(root, path, lands_at):
    (root / "absolute").symlink_to("/real")
    (root / "climbing").symlink_to("../real")
    files.ensure(root, path, b"new\n")
    assert (root / lands_at).read_bytes() == b"new\n"
    assert os.listdir(root.parent) == ["root"]


@pytest.mark.parametrize("path", ["f", "", "/", "/d/", "/d/..", "/a\0b", "/f/under-a-file", "/loop/f", "/" + "n" * 256])
def test_a_path_that_can_name_no_file_is_refused(root, path):
    existing(root)
    (root / "loop").symlink_to("/loop")
    assert refusal(root, path).reason == "InvalidPath"
    assert support.tree(root) == ["f", "loop"]


@pytest.mark.parametrize("target", ["/f", "/missing", "/", "/link"])
def test_a_link_that_needs_a_write_fails_naming_its_target(root, target):
    existing(root)
    (root / "link").symlink_to(target)
    error = refusal(root, "/link")
    assert (error.reason, f"link to {target}." in error.message) == ("PathIsSymlink", True)
    assert (root / "link").is_symlink()


@pytest.mark.parametrize("symlink", [None, "follow", "replace"])
def test_a_link_whose_target_matches_needs_no_write(root, symlink):
    existing(root)
    (root / "link").symlink_to("/f")
    assert not files.ensure(root, "/link", b"old\n", symlink=symlink).changed
    assert (root / "link").is_symlink()


@pytest.mark.parametrize(
    ("symlink", "target", "written"),
    [("follow", "/f", "f"), ("follow", "/../d/new", "d/new"), *(("replace", to, "link") for to in ("/f", "/", "link"))],
)
def test_symlink_says_what_is_written(root, symlink, target, written):
    file = existing(root)
    (root / "link").symlink_to(target)
    assert files.ensure(root, "/link", b"new\n", symlink=symlink).changed
    assert (root / written).read_bytes() == b"new\n"
    assert (root / "link").is_symlink() == (symlink == "follow")
    assert file.read_bytes() == (b"new\n" if written == "f" else b"old\n")


@pytest.mark.parametrize(("make", "kind"), [(os.mkdir, "a directory"), (os.mkfifo, "a FIFO")])
def test_only_a_regular_file_is_replaced(root, make, kind):
    make(root / "f")
    assert kind in refusal(root, "/f").message
    assert support.tree(root) == ["f"]


WRITE_AND_LOOK = f"""
import os, pathlib, sys
from {files.__package__} import files
root = pathlib.Path(sys.argv[1])
try:
    files.ensure(root, sys.argv[2], b"x" * 200_000)
except files.KeelError as error:
    print(error.reason, os.listdir(root), (root / "f").read_text(), error.message)
"""


@pytest.mark.parametrize(
    ("size", "fault", "path", "reason", "cause"),
    [
        ("1m", "mount --bind f f", "/f", "PathIsMountPoint", "bind mount"),
        ("1m", "chattr +i f", "/f", "NotPermitted", "immutable"),
        ("1m", "chattr +i .", "/f", "NotPermitted", "immutable"),
        ("1m", "mount -o remount,ro .", "/f", "ReadOnlyFilesystem", "read-only"),
        ("64k", "true", "/f", "DiskFull", "no space"),
        ("64k", "true", "/new/parents/f", "DiskFull", "no space"),
    ],
)
def test_a_failed_write_names_its_cause_and_leaves_nothing(root, size, fault, path, reason, cause):
    needs.root()
    needs.tool("chattr")
    script = f"mount -t tmpfs -o size={size} test {root}; cd {root}; printf old >f; {fault}"
    command = support.in_mount_namespace(script, sys.executable, "-c", WRITE_AND_LOOK, root, path)
    output = subprocess.check_output(command, text=True, timeout=60)
    assert output.startswith(f"{reason} ['f'] old Cannot write {path}: ")
    assert cause in output


def test_a_write_that_the_disk_does_not_confirm_is_known_to_have_happened(root, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", fsync)
    assert isinstance(refusal(root, "/f").__cause__, atomic.NotDurableError)


@pytest.mark.parametrize("content", [b"old\n", b"new\n"])
def test_the_temporary_file_of_a_killed_run_is_removed(root, content):
    existing(root)
    killed = f"import os; os.rename = lambda *_: os._exit(0)\n{WRITE_AND_LOOK}"
    subprocess.run([sys.executable, "-c", killed, root, "/f"], check=True)
    files.ensure(root, "/f", content, check=True)
    assert len(support.tree(root)) == 2
    files.ensure(root, "/f", content)
    assert support.tree(root) == ["f"]


def acl_for_user(uid):
    entries = [(1, 6, -1), (2, 4, uid), (4, 4, -1), (16, 4, -1), (32, 4, -1)]  # owner, user, group, mask, others
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("own_acl", [{}, {"system.posix_acl_access": acl_for_user(77)}], ids=["no-acl", "acl"])
def test_a_replaced_file_keeps_its_owner_and_exactly_its_attributes(root, own_acl):
    needs.root()
    file = existing(root)
    os.chown(file, 1234, 5678)
    attributes = {"user.note": b"kept", "trusted.binary": b"\0\xff", **own_acl}
    for name, value in attributes.items():
        os.setxattr(file, name, value)
    os.setxattr(root, "system.posix_acl_default", acl_for_user(88))
    before = {name: os.getxattr(file, name) for name in os.listxattr(file)}
    files.ensure(root, "/f", b"new\n")
    assert (file.read_bytes(), file.stat().st_uid, file.stat().st_gid) == (b"new\n", 1234, 5678)
    assert {name: os.getxattr(file, name) for name in os.listxattr(file)} == before


HEADER = "--- /f\n+++ /f\n"


@pytest.mark.parametrize(
    ("old", "new", "mode", "diff"),
    [
        pytest.param(None, b"a\n", None, "new file mode 0644\n--- /dev/null\n+++ /f\n@@ -0,0 +1 @@\n+a\n", id="new"),
        pytest.param(None, b"", 0o600, "new file mode 0600\n--- /dev/null\n+++ /f\n", id="new-and-empty"),
        pytest.param(b"a\n", b"a\n", None, "", id="same"),
        pytest.param(b"a\n", b"a\n", 0o600, f"old mode 0644\nnew mode 0600\n{HEADER}", id="mode-only"),
        pytest.param(b"a\n", b"a", None, f"{HEADER}@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n", id="newline"),
        pytest.param(b"a\r\n", b"\x1b[K\n", None, f"{HEADER}@@ -1 +1 @@\n-a\\r\n+\\x1b[K\n", id="control-characters"),
        pytest.param(b"\xff", b"a", None, f"{HEADER}Binary content differs (1 bytes after the change)\n", id="binary"),
        pytest.param(
            b"a" * 999_999,
            b"ab",
            None,
            f"{HEADER}Content differs, and is too large to show (2 bytes after the change)\n",
            id="large",
        ),
    ],
)
def test_check_mode_shows_a_diff_and_writes_nothing(root, old, new, mode, diff):
    if old is not None:
        existing(root, old)
    outcome = files.ensure(root, "/f", new, mode=mode, check=True, diff=True)
    assert (outcome.changed, outcome.diff) == (bool(diff), diff)
    assert [(path.read_bytes(), mode_of(path)) for path in root.iterdir()] == ([] if old is None else [(old, 0o644)])
