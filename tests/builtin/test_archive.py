"""The type archive: what it unpacks, what it refuses and how it fails, and then its reverts and rollbacks."""

import contextlib
import errno
import gzip
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import zipfile
import zlib

import pytest

from keel.builtin import archive
from keel.builtin.archive import listing
from keel.builtin.download import checksums
from keel.builtin.shared import files
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from tests import samples
from tests.bed import commands, needs, supply
from tests.builtin.archives import contents, tar, zipped
from tests.builtin.test_directory_and_symlink import config, step
from tests.reconcile.passes import Passes

ONE = {"tool": "1", "same": "s", "gone/old": "o", "to-file/a": "a", "to-directory": "f", "lib": ("link", "gone")}
TWO = {"tool": "2", "same": "s", "new/hard": "n", "to-file": "f", "to-directory/a": "a", "lib/old": "l"}
THEIRS = {"theirs": "t"}


@pytest.fixture(scope="module")
def served():
    with supply.serving({}) as serving:
        yield serving


@pytest.fixture
def server(served, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    served.requests.clear()
    return served


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/opt").mkdir(parents=True)
    (tmp_path / "root/opt/theirs").write_text("t")
    return tmp_path / "root"


def publish(server, data):
    sha512 = hashlib.sha512(data).hexdigest()
    server.files[f"/{sha512}"] = data
    return {"url": f"{server.url}/{sha512}", "sha512": sha512}


def unpack(root, server, data, *, check=False, path="/opt", **options):
    url, sha512 = publish(server, data).values()
    report = Report(root, check=check)
    archive.converge(report, archive.Archive(url, path, checksums.parse(None, sha512), **options))
    return report


def tree(members):
    return {os.path.dirname(name): None for name in members if "/" in name} | members | THEIRS


@pytest.mark.parametrize(
    "command",
    [
        *(f"tar -c{flag}f out app" for flag in ("", "z", "j", "J")),
        "tar --format=pax -cf out app",
        "tar --sparse -cf out -C app .",
        "zip -qry - app >out",
        "zip -qryD -fz -Z bzip2 out.zip app && mv out.zip out",
        *(f"git archive --format={kind} $(git write-tree) >out" for kind in ("tar.gz", "zip")),
    ],
)
def test_what_real_tools_pack_comes_out_as_it_went_in(tmp_path, root, server, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command.split()[0]}")
    script = f"""umask 022; mkdir -p app/bin; echo tool >app/bin/tool; chmod 755 app/bin/tool; ln app/bin/tool app/hard
        ln -s bin/tool app/link; seq 999 >'app/bin/é {"long" * 40}'; truncate -s 64K app/hole; : >app/empty
        {"git init -q; git add app;" * command.startswith("git")} {command}"""
    commands.run("sh", "-ec", script, cwd=tmp_path)
    data, options = (tmp_path / "out").read_bytes(), {"path": "/new/app", "strip_components": 1}
    assert (unpack(root, server, data, check=True, **options).changed, os.listdir(root)) == (True, ["opt"])
    assert "+/new/app/link: link to bin/tool" in unpack(root, server, data, **options).diff
    assert contents(root / "new/app", modes=True) == contents(tmp_path / "app", modes=True)
    assert [unpack(root, server, data, check=each, **options).changed for each in (True, False)] == [False, False]
    assert len(server.requests) == 1


def test_a_zip_from_windows_has_directories_and_no_modes(root, server):
    pinned = 0x80020  # A flag of Windows', in the bits where Unix keeps a mode.
    unpack(root, server, zipped({"bin\\": "", "bin\\tool": "1"}, 0, zipfile.ZIP_LZMA, external_attr=pinned))
    assert contents(root / "opt", modes=True).items() >= {"bin": (None, 0o755), "bin/tool": ("1", 0o644)}.items()


def test_drift_is_repaired_and_only_lost_content_is_downloaded(root, server):
    needs.root()
    data, top = tar(ONE), root / "opt"
    unpack(root, server, data, owner="12")
    before = contents(top, modes=True)
    (top / "tool").chmod(0o4777)
    (top / "lib").unlink()
    os.chown(top / "gone", 0, 0)
    forecast = unpack(root, server, data, owner="12", check=True).diff
    assert (unpack(root, server, data, owner="12").diff, len(server.requests)) == (forecast, 1)
    (top / "tool").write_text("9")
    (top / "same").unlink()
    (top / "same").symlink_to("theirs")
    assert (unpack(root, server, data, owner="12").changed, len(server.requests)) == (True, 2)
    assert contents(top, modes=True) == before
    assert {each.name for each in (top, *top.rglob("*")) if each.lstat().st_uid != 12} == {"opt", "theirs"}


def test_a_new_version_removes_only_the_old_ones_files_and_a_running_program_goes_on(root, server):
    unpack(root, server, tar(ONE | {"edited": "e", "shared/a": "a"}))
    top, mine = root / "opt", {"edited": "mine", "shared/mine": "mine"}
    for name, text in mine.items():
        (top / name).write_text(text)
    shutil.copy(shutil.which("cat"), top / "tool")
    same = (top / "same").stat().st_ino
    with subprocess.Popen(["cat"], executable=top / "tool", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        [warning] = unpack(root, server, tar(TWO)).warnings
        assert running.communicate(b"alive")[0] == b"alive"
    assert (contents(top), "/opt/edited" in warning, (top / "same").stat().st_ino) == (tree(TWO | mine), True, same)


def test_two_archives_with_one_name_do_not_take_turns(root, server):
    both = [(tar({name: name, "LICENSE": name, "NOTICE": "n"}), name) for name in "ab"]
    assert [unpack(root, server, data, config=name).changed for data, name in both * 2] == [True, True, False, False]
    unpack(root, server, tar({"a": "2"}), config="a")
    assert contents(root / "opt") == tree({"a": "2", "b": "b", "LICENSE": "b", "NOTICE": "n"})


def test_a_link_of_the_hosts_is_followed_while_it_stays_inside(root, server):
    (root / "opt/share").mkdir()
    (root / "opt/man").symlink_to("/opt/share")
    (root / "via").symlink_to("/opt")
    assert [unpack(root, server, tar({"man/page": "p"}), path="/via/").changed for _ in "12"] == [True, False]
    assert contents(root / "opt") == tree({"share/page": "p", "man": ("link", "/opt/share")})


FIRST = {"first": "is never written"}
LONGER = tar({"a": "x" * 600, "b": "b"})


@pytest.mark.parametrize(
    ("data", "words"),
    [
        pytest.param({"../x": "x"}, "points outside", id="dots"),
        pytest.param({"/etc/x": "x"}, "points outside", id="absolute"),
        pytest.param(zipped({"..\\x": "x"}, system=0), "points outside", id="zip-dots"),
        pytest.param({"l": ("link", "/opt/first")}, "points outside", id="absolute-link"),
        pytest.param({"l": ("link", "../etc")}, "points outside", id="link"),
        pytest.param({"d/up": ("link", ".."), "l": ("link", "d/up/..")}, "points outside", id="two-links"),
        pytest.param({"l": ("link", "out/x")}, "points outside", id="link-through-the-hosts"),
        pytest.param({"l": ("link", "."), "l/x": "x"}, "goes through its link", id="through-a-link"),
        pytest.param({"l/x": "x", "l": ("link", ".")}, "both as a directory", id="link-over-a-directory"),
        pytest.param({"out/x": "x"}, "the host's link", id="through-the-hosts-link"),
        pytest.param({"out": "x"}, "is a symbolic link", id="onto-the-hosts-link"),
        pytest.param({"here/first": "x"}, "onto another member", id="two-names-for-one-path"),
        pytest.param({"h": ("hard", "../etc/x")}, "points outside", id="hard-link"),
        pytest.param({"h": ("hard", "theirs")}, "none of its files", id="hard-link-to-the-hosts"),
        pytest.param({"null": ("device", "")}, "a device", id="device"),
        pytest.param({"theirs/x": "x"}, "is not a directory", id="file-in-the-way"),
        pytest.param({"empty": "x"}, "is a directory", id="directory-in-the-way"),
        pytest.param({"line\n" * 60: "x"}, "too long", id="long-name"),
        pytest.param(tar({"a": "x"})[:512] + LONGER[512:], "past the stated size of 'a'", id="tar-past-its-size"),
        pytest.param(zipped({"a": "xyz"}, file_size=1, CRC=zlib.crc32(b"x")), "stated size", id="zip-past-its-size"),
        pytest.param(zipped({"a": "x" * 99}, method=zipfile.ZIP_BZIP2, file_size=1), "stated size", id="bzip2-too"),
        pytest.param(zipped({"a": "x"}, file_size=1 << 40), "far more than its own size", id="bomb"),
        pytest.param(gzip.compress(tar(FIRST) + bytes(3 << 20)), "far more than its own size", id="bomb-of-padding"),
        pytest.param(gzip.compress(tar({"x" * (1 << 20): ""})), "header of over", id="bomb-in-a-header"),
        pytest.param(zipped({"a": "x"}, flag_bits=1), "password", id="encrypted"),
        pytest.param(LONGER[:900], "damaged", id="cut-off"),
        pytest.param(gzip.compress(LONGER)[:-4], "not a whole", id="gzip-cut-off"),
        pytest.param(b"<html>", "not a whole", id="no-archive"),
        pytest.param(tar({}), "is empty", id="empty"),
    ],
)
def test_a_bad_archive_gets_one_line_and_leaves_the_host_as_it_was(root, server, monkeypatch, data, words):
    monkeypatch.setattr(listing, "ALWAYS_ALLOWED_BYTES", 2 << 20)
    for name in ("etc", "opt/empty"):
        (root / name).mkdir()
    (root / "opt/out").symlink_to("../etc")
    (root / "opt/here").symlink_to(".")
    before = contents(root, modes=True)
    with pytest.raises(KeelError, match=words) as raised:
        unpack(root, server, tar(FIRST | data) if isinstance(data, dict) else data)
    assert (contents(root, modes=True), (root / "var").exists(), "\n" in raised.value.message) == (before, False, False)


@pytest.mark.parametrize(
    ("members", "words"), [({"a": "1"}, "nothing left"), ({"a/x": "1", "b/x": "2"}, "two members")]
)
def test_stripping_too_much_is_an_error(root, server, members, words):
    with pytest.raises(KeelError, match=words):
        unpack(root, server, tar(members), strip_components=1)


class Killed(BaseException):
    """Nothing that the code does on its way out changes the disk."""


@pytest.mark.parametrize("killed", [False, True], ids=["error", "kill"])
def test_a_fault_at_any_write_leaves_one_whole_version_at_the_latest_after_the_next_run(
    root, server, monkeypatch, killed
):
    left = [0]

    def failing(call):
        def wrapper(*arguments, **options):
            left[0] -= 1
            if left[0] == 0 or (killed and -1000 < left[0] < 0):
                raise Killed if killed else OSError(errno.ENOSPC, "No space")
            return call(*arguments, **options)

        return wrapper

    left[0], whole, mixed = -1000, (tree(ONE), tree(TWO)), 0
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for name in ("rename", "mkdir", "rmdir", "unlink", "fchmod"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    for count in itertools.count(1):
        unpack(root, server, tar(ONE))
        left[0] = count
        with contextlib.suppress(KeelError, Killed):
            unpack(root, server, tar(TWO))
        if left[0] > 0:
            break
        left[0] = -1000
        visible = {name: each for name, each in contents(root / "opt").items() if ".keel-" not in name}
        assert all(each in (whole[0].get(name), whole[1].get(name)) for name, each in visible.items())
        mixed += visible not in whole
        with pytest.raises(KeelError, match="not a whole"):  # So the way back needs no download.
            unpack(root, server, b"broken")
        assert contents(root / "opt") in whole
    assert (contents(root / "opt"), count > 20, mixed > 0) == (whole[1], True, killed)


@pytest.mark.parametrize("limit", ["size=64k", "nr_inodes=8"])
def test_a_full_disk_changes_nothing(root, server, limit):
    needs.root()
    url, sha512 = publish(server, gzip.compress(tar({f"d/{each}": each * 20_000 for each in "abcdefghij"}))).values()
    code = "from keel.builtin.archive import *; "
    code += f"converge(Report(Path.cwd()), Archive({url!r}, '/opt', checksums.parse(None, {sha512!r})))"
    script = f'mount -t tmpfs -o {limit} none opt && "$@"; ls -A opt'
    done = commands.run("unshare", "--mount", "sh", "-c", script, "sh", sys.executable, "-c", code, cwd=root)
    assert (done.stdout, "no space is left on its disk" in done.stderr) == ("", True)


def ours(server, members, name="a", **spec):
    return samples.nodeconfig(name, type="archive", params={"path": "/opt", **publish(server, tar(members))}, **spec)


def test_a_revert_covers_every_version_and_follows_a_rename(root, server):
    node = Passes(root)
    (root / "opt/tool").write_text("the vendor's")
    before = contents(root, modes=True)
    assert [node.summary(ours(server, each))[:2] for each in (ONE, TWO)] == [("success", True)] * 2
    assert b'"/opt"' in b"".join(each.read_bytes() for each in node.state_dir.rglob("history*") if each.is_file())
    old, new = ours(server, TWO), ours(server, TWO, "b")
    assert (node.revert(old, new).changed, contents(root / "opt")) == (False, tree(TWO))
    assert (node.summary(new), len(server.requests)) == (("success", False, False), 2)
    assert (node.revert(new).reason, contents(root, modes=True)) == ("Reverted", before)


def test_a_rollback_returns_to_the_last_version_and_another_steps_file_is_left_to_it(root, server):
    node = Passes(root)

    def version(members, *more):
        unpacked = step("unpack", "archive", path="/opt", **publish(server, tar(members)))
        own = step("own", "file", path="/opt/same", content="own")
        return config(step("top", "directory", path="/opt"), unpacked, own, *more, onFailureStrategy="rollback")

    assert node.summary(version(ONE))[:2] == ("success", True)
    [outcome] = node.apply(version(TWO, step("bad", "symlink", path="/opt/theirs", target="x")))
    assert (outcome.rolled_back, outcome.reason) == (True, "NotASymlink")
    assert contents(root / "opt") == tree(ONE | {"same": "own"})
    assert (node.summary(version(ONE))[:2], len(server.requests)) == (("success", False), 2)
    assert (node.revert(version(ONE)).reason, contents(root / "opt")) == ("Reverted", THEIRS)
    assert not list(root.glob("var/lib/keel/types/archive/*"))


def test_a_file_that_was_left_to_another_config_is_the_archives_again_once_that_is_gone(root, server):
    node, unpacked = Passes(root), ours(server, ONE)
    other = samples.nodeconfig("other", type="file", params={"path": "/opt/same", "content": "own"})
    assert [each.changed for _ in "12" for each in node.apply(unpacked, other)] == [True, True, False, False]
    node.revert(other, unpacked)
    node.apply(unpacked)
    assert contents(root / "opt") == tree(ONE)


def test_later_steps_can_remove_a_member_and_edit_each_version_of_one(root, server):
    node = Passes(root)

    def version(number):
        members = {"unwanted": number, "empty": ("directory", ""), "conf": f"{number}\n"}
        return config(
            step("unpack", "archive", path="/opt", **publish(server, tar(members))),
            step("file", "file", path="/opt/unwanted", state="absent"),
            step("directory", "directory", path="/opt/empty", state="absent"),
            step("edit", "line", path="/opt/conf", line="own"),
        )

    assert [node.summary(version(each))[1] for each in "1122"] == [True, False, True, False]
    assert (contents(root / "opt"), len(server.requests)) == (tree({"conf": "2\nown\n"}), 2)


def test_of_two_configs_with_one_archive_the_later_sets_the_owner(root, server):
    needs.root()
    changed = [unpack(root, server, tar(ONE), config=each, owner=each).changed for each in "1212"]
    assert changed == [True, True, False, False]
    assert [(root / "opt" / name).stat().st_uid for name in ("tool", "gone")] == [2, 2]


def test_a_record_may_be_larger_than_a_file_to_edit(root, server, monkeypatch):
    monkeypatch.setattr(files, "_MOST_BYTES_TO_READ", 100)
    assert [unpack(root, server, tar(ONE)).changed for _ in "12"] == [True, False]
