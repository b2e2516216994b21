"""The file type's owner, validate, encoding and state."""

import base64
import os
import stat

import pytest

from keel.api.v1 import nodeconfig
from keel.builtin.shared import files
from keel.errors import KeelError
from keel.host import footprint
from keel.registry import catalog
from keel.render import footprint as checked
from keel.render import validate
from tests import samples
from tests.bed import needs, roots
from tests.engine import support

BUILT_IN = catalog.load()


@pytest.fixture
def host(tmp_path):
    needs.root()
    root = tmp_path / "root"
    root.mkdir()
    roots.busybox(root)
    (root / "etc/passwd").write_text("broken\napp:x:1234:1::/:/bin/sh\n")
    (root / "etc/group").write_text("app:x:5678:\n")
    (root / "d").mkdir()
    (root / "d/f").write_bytes(b"old\n")
    (root / "d/f").chmod(0o600)
    return root


def look(host):
    found = (host / "d/f").stat()
    assert os.listdir(host / "d") == ["f"]
    return (host / "d/f").read_bytes(), stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid


@pytest.mark.parametrize(
    ("options", "ids"),
    [({"owner": "app"}, (1234, 0)), ({"group": "app"}, (0, 5678)), ({"owner": "7", "group": "0"}, (7, 0))],
)
def test_a_new_owner_alone_is_a_change_that_keeps_the_mode_and_needs_no_validation(host, options, ids):
    assert f"new {next(iter(options))}" in files.ensure(host, "/d/f", b"old\n", check=True, diff=True, **options).diff
    changes = [files.ensure(host, "/d/f", b"old\n", validate="false %s", **options).changed for _ in range(2)]
    assert (changes, look(host)) == ([True, False], (b"old\n", 0o600, *ids))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"owner": "daemon"}, "has no user 'daemon'"),
        ({"group": "4294967295"}, "has no group"),
        ({"validate": "sh -c 'echo bad $0; echo line >&2; exit 3' %s"}, "status 3: line bad /d/f. "),
        ({"validate": "nonesuch %s"}, "nonesuch"),
        ({"validate": "true"}, "must hold %s"),
        ({"validate": "sh ' %s"}, "unclosed quote"),
    ],
)
def test_a_refusal_leaves_the_old_file_whole(host, options, said):
    with pytest.raises(KeelError, match=said):
        files.ensure(host, "/d/f", b"new\n", **options)
    assert look(host) == (b"old\n", 0o600, 0, 0)


def test_check_mode_runs_no_validator(host):
    assert files.ensure(host, "/d/f", b"new\n", validate="false %s", check=True).changed


def test_absent_removes_a_file_or_a_link_and_never_a_directory(host):
    (host / "link").symlink_to("/d/f")
    assert "-old" in files.ensure(host, "/link", None, symlink="follow", check=True, diff=True).diff
    assert [files.ensure(host, "/link", None).changed for _ in range(2)] == [True, False]
    assert not files.ensure(host, "/d/f/below", None).changed
    with pytest.raises(KeelError, match="is a directory"):
        files.ensure(host, "/d", None)
    assert look(host)[0] == b"old\n"


def test_the_role_validates_decodes_owns_verifies_and_removes(host):
    variables = {
        "path": "/d/f",
        "content": base64.encodebytes(b"\xff\0" * 99 + b"\ngood\n").decode(),
        "encoding": "base64",
        "owner": "app",
        "group": "app",
        "validate": "sh -c 'grep -q good \"$0\" && grep -q old /d/f' %s",
        "keel_sensitive": True,
    }
    for fault, reason in (({"content": "YmFk"}, "ValidationFailed"), ({"content": "no!"}, "InvalidParam")):
        result = support.ensure(host, support.FILE, variables | fault)
        assert (result.reason, result.changed, look(host)[0]) == (reason, False, b"old\n")
    result = support.ensure(host, support.FILE, variables)
    support.assert_succeeded(result, changed=True)
    assert look(host) == (b"\xff\0" * 99 + b"\ngood\n", 0o600, 1234, 5678)
    kind = BUILT_IN.get("file")
    reads = checked.expand(kind.footprint.reads, kind, variables)
    assert {"/etc/passwd", "/etc/group"} <= set(reads)
    assert result.verified == footprint.digests(host, ["/d/f", *reads])
    support.assert_succeeded(support.ensure(host, support.FILE, {"path": "/d/f", "state": "absent"}), changed=True)
    assert os.listdir(host / "d") == []


def test_a_file_with_no_owner_reads_no_accounts():
    kind = BUILT_IN.get("file")
    assert checked.expand(kind.footprint.reads, kind, {"path": "/f", "owner": ""}) == ()


@pytest.mark.parametrize(
    ("kind", "params", "reasons"),
    [
        ("file", {"state": "absent"}, []),
        ("file", {"state": "present"}, ["MissingParam"]),
        ("file", {"state": "{{ .Node.Name }}"}, []),
        ("file", {"content": "{{ .Node.Name }}"}, []),
        ("file", {"content": "", "validate": "sshd -t"}, ["InvalidParam"]),
        ("file", {"content": "", "owner": "a:b"}, ["InvalidParam"]),
        ("line", {"line": "a\nb"}, ["InvalidParam"]),
    ],
)
def test_mistakes_are_found_offline(kind, params, reasons):
    config = nodeconfig.parse(samples.nodeconfig(type=kind, params={"path": "/f", **params}))
    assert [each.reason for each in validate.problems(config, BUILT_IN)] == reasons
