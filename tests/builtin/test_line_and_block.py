"""The types line and block: their edits called directly, and each role through Ansible."""

import json
import re
import stat
import tracemalloc
from pathlib import Path

import pytest
import yaml

from keel import resources
from keel.builtin.block import BlockEdit
from keel.builtin.line import LineEdit
from keel.builtin.shared.edits import editing
from keel.errors import KeelError
from keel.host import footprint
from tests import samples
from tests.bed import tools
from tests.builtin import reverting
from tests.engine import support

AWKWARD = json.loads((tools.REPOSITORY / "tests/data/awkward-text.json").read_text())
BEGIN, END, BOM = b"# BEGIN keel m", b"# END keel m", b"\xef\xbb\xbf"


def line(old, wanted, match="", *, present=True, before=""):
    return LineEdit(wanted, match, present, before, "/f").apply(old)


def block(old, content=b"x\ny", marker=b"m", **options):
    return BlockEdit(marker, content=content, path="/f", **options).apply(old)


def text(*rows, end=b"\n"):
    return b"".join(row + end for row in rows)


def add_line(old):
    return line(old, b"k=1")


@pytest.mark.parametrize(
    ("old", "match", "new", "removed"),
    [
        pytest.param(b"", "", b"k=1\n", b"", id="empty"),
        pytest.param(b"a\r\nb\r\n", "", b"a\r\nb\r\nk=1\r\n", b"a\r\nb\r\n", id="crlf"),
        pytest.param(b"a\xff", "z", b"a\xff\nk=1\n", b"a\xff\n", id="no-final-newline"),
        pytest.param(b"a\r\nb", "", b"a\r\nb\r\nk=1\r\n", b"a\r\nb\r\n", id="both"),
        pytest.param(b"a\nk=1", "", b"a\nk=1", b"a\n", id="already-last"),
        pytest.param(b"k=10\n", "", b"k=10\nk=1\n", b"k=10\n", id="a-prefix-is-another-line"),
        pytest.param(b"#k=0\r\na\nk=2\n", r"^#?k=\d$", b"k=1\r\na\n", b"a\n", id="the-first-match-stays"),
        pytest.param(b"k=1\na\nk=2\n", "k=2", b"k=1\na\n", b"a\n", id="match-misses-the-line"),
        pytest.param(BOM + b"k=0\n", "^k=", BOM + b"k=1\n", BOM, id="byte-order-mark"),
    ],
)
def test_a_line_is_there_once_and_other_bytes_stay(old, match, new, removed):
    for _ in range(3):
        old = line(old, b"k=1", match)
        assert old == new
    assert line(new, b"k=1", match, present=False) == removed


@pytest.mark.parametrize(
    ("old", "new", "removed"),
    [
        pytest.param(b"a\r\n", text(b"a", BEGIN, b"x", b"y", END, end=b"\r\n"), b"a\r\n", id="crlf"),
        pytest.param(b"a", text(b"a", BEGIN, b"x", b"y", END), b"a\n", id="no-final-newline"),
        pytest.param(text(BEGIN, b"o", END) + b"z", text(BEGIN, b"x", b"y", END) + b"z", b"z", id="in-place"),
        pytest.param(text(BEGIN, END, b"a", BEGIN, END), text(BEGIN, b"x", b"y", END, b"a"), b"a\n", id="twice"),
        pytest.param(text(BEGIN + b"2"), text(BEGIN + b"2", BEGIN, b"x", b"y", END), text(BEGIN + b"2"), id="another"),
    ],
)
def test_a_block_is_there_once_and_other_bytes_stay(old, new, removed):
    for _ in range(3):
        old = block(old)
        assert old == new
    assert block(new, present=False) == removed


def test_a_marker_may_be_a_whole_line():
    assert block(b"", b"", b"<!-- {mark} m -->") == b"<!-- BEGIN m -->\n<!-- END m -->\n"


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda: line(b"", b"a\nb"), "use the type block"),
        (lambda: line(b"", b""), "not empty"),
        (lambda: line(b"", b"a", "("), "not a regular expression"),
        (lambda: block(b"", before="("), "before is not a regular expression"),
        (lambda: line(b"", b"[s]", before="s"), "before matches line itself"),
        (lambda: line(b"a\nb\nc\rk=0\n", b"k=1", "k="), "Line 3 of /f holds a CR"),
        (lambda: block(text(b"a", BEGIN, b"b")), "without its pair, on line 2"),
        (lambda: block(text(END, BEGIN)), "without its pair"),
        (lambda: block(text(BEGIN, b"theirs", BEGIN, END), present=False), "without its pair"),
        (lambda: block(b"", END), "own marker"),
        (lambda: block(b"", marker=b"a\nb"), "one line"),
    ],
)
def test_what_cannot_be_repeated_safely_is_refused(change, advice):
    with pytest.raises(KeelError, match=advice):
        change()


def test_an_edit_follows_links_and_keeps_the_whole_mode(tmp_path):
    (tmp_path / "f").write_bytes(b"a\n")
    (tmp_path / "f").chmod(0o2750)
    (tmp_path / "link").symlink_to("/f")
    assert editing.edit(tmp_path, "/link", add_line, check=True, diff=True).diff.endswith(" a\n+k=1\n")
    assert [editing.edit(tmp_path, "/link", add_line).changed for _ in range(2)] == [True, False]
    assert ((tmp_path / "f").read_bytes(), stat.S_IMODE((tmp_path / "f").stat().st_mode)) == (b"a\nk=1\n", 0o2750)


def test_a_missing_file_is_an_error_unless_it_may_be_made_or_nothing_is_wanted(tmp_path):
    with pytest.raises(KeelError, match="set create"):
        editing.edit(tmp_path, "/f", add_line)
    assert not editing.edit(tmp_path, "/f", add_line, removing=True, create=True).changed
    assert support.tree(tmp_path) == []


def test_another_writers_change_is_never_lost(tmp_path):
    file = tmp_path / "f"
    file.write_bytes(b"")

    def overtaken(times):
        def transform(old):
            if old.count(b"theirs") < times:
                file.write_bytes(old + b"theirs\n")
            return add_line(old)

        return editing.edit(tmp_path, "/f", transform)

    with pytest.raises(KeelError, match="Another program wrote"):
        overtaken(99)
    assert (file.read_bytes(), support.tree(tmp_path)) == (b"theirs\n" * 3, ["f"])
    assert overtaken(4).changed
    assert file.read_bytes() == b"theirs\n" * 4 + b"k=1\n"


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_text_is_kept_or_refused(name):
    content = AWKWARD[name].encode()
    once = block(b"", content)
    assert once.startswith(BEGIN + b"\n" + content)
    assert block(once, content) == once
    if not content or b"\n" in content or b"\r" in content or content.startswith(BOM):
        with pytest.raises(KeelError, match=r"^line "):
            line(b"", content)
    else:
        assert line(line(b"", content), content) == content + b"\n"


@pytest.mark.parametrize("kind", ["line", "block"])
def test_the_role_writes_exact_text_keeps_a_secret_private_and_verifies(tmp_path, kind):
    everything = "".join(AWKWARD.values()) + "\n"
    flat = everything.replace("\r", "").replace("\n", "")
    params, expected = {
        "line": ({"line": flat, "match": "{{ never }}"}, f"{flat}\n"),
        "block": ({"content": everything, "keel_config": {"name": "m"}}, f"# BEGIN keel m\n{everything}# END keel m\n"),
    }[kind]
    variables = {"path": "/f", "create": True, "keel_sensitive": True, **params}
    result = support.ensure(tmp_path, resources.ROLES / kind, variables)
    support.assert_succeeded(result, changed=True)
    file = Path(tmp_path, "f")
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (expected.encode(), 0o600)
    assert result.verified == footprint.digests(tmp_path, ["/f"])


@pytest.mark.parametrize(
    ("old", "new", "removed"),
    [
        pytest.param(b"k=0\n[s]\nk=2\n", b"k=1\n[s]\nk=2\n", b"[s]\nk=2\n", id="replaced-above"),
        pytest.param(b"a\r\n[s]\r\nk=1", b"a\r\nk=1\r\n[s]\r\nk=1", b"a\r\n[s]\r\nk=1", id="only-below"),
        pytest.param(BOM + b"[s]\n[t]\n", BOM + b"k=1\n[s]\n[t]\n", BOM + b"[s]\n[t]\n", id="first-line"),
        pytest.param(b"a", b"a\nk=1\n", b"a\n", id="no-match"),
        pytest.param(
            text(BEGIN, b"[s]", END), text(b"k=1", BEGIN, b"[s]", END), text(BEGIN, b"[s]", END), id="a-block"
        ),
    ],
)
def test_a_line_is_sought_and_put_only_above_before(old, new, removed):
    for _ in range(2):
        old = line(old, b"k=1", "^k=", before=r"^\[")
        assert old == new
    assert line(new, b"k=1", "^k=", before=r"^\[", present=False) == removed


@pytest.mark.parametrize("old", [text(b"a", b"[s]"), text(b"a", b"[s]", BEGIN, b"x", END)], ids=["new", "was-below"])
def test_a_block_goes_above_before_even_if_its_own_content_matches(old):
    for _ in range(2):
        old = block(old, b"[own]", before=r"^\[")
        assert old == text(b"a", BEGIN, b"[own]", END, b"[s]")


@pytest.mark.parametrize("marker", [b"n", b"# {mark} ANSIBLE MANAGED BLOCK"])
def test_two_blocks_that_each_open_a_section_do_not_keep_passing_each_other(marker):
    def both(old):
        return block(block(old, b"Match User a", before="^Match"), b"Match User b", marker, before="^Match")

    once = both(text(b"k=0", b"Match all"))
    assert block(once, b"Match User a", before="^Match") == both(once) == once
    assert once.endswith(text(END, b"Match all"))


@pytest.mark.parametrize("marker", [b"# {mark} ANSIBLE MANAGED BLOCK", b"  ; {mark} other"])
def test_before_puts_nothing_inside_a_block_with_another_kind_of_marker(marker):
    theirs = text(marker.replace(b"{mark}", b"BEGIN"), b"[s]", marker.replace(b"{mark}", b"END"))
    assert line(theirs, b"k=1", before=r"^\[") == b"k=1\n" + theirs
    assert block(theirs, before=r"^\[") == block(b"") + theirs
    assert b"[s]\nk=1\n" in line(theirs, b"k=1", before="END")
    assert line(b"# BEGIN here\n[s]\n", b"k=1", before=r"^\[") == b"# BEGIN here\nk=1\n[s]\n"


@pytest.mark.parametrize("change", [lambda old: line(old, b"k=1", "^k=", before="^z"), block], ids=["line", "block"])
def test_an_edit_of_a_large_file_needs_only_a_few_times_its_size(change):
    old = b"a=1234\n" * 20_000
    tracemalloc.start()
    try:
        assert change(old).startswith(old)
        assert tracemalloc.get_traced_memory()[1] < 4 * len(old)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("present", [True, False])
@pytest.mark.parametrize(
    ("old", "cause"),
    [
        pytest.param(b"a\rk=0\rb\r", "CR alone", id="cr"),
        pytest.param(b"a\rk=0\rb\n", "CR alone", id="cr-and-a-last-lf"),
        pytest.param("a\nk=0\n".encode("utf-16"), "is UTF-16", id="utf-16"),
        pytest.param("a\nk=0\n".encode("utf-32"), "is UTF-32", id="utf-32"),
        pytest.param("a\nk=0\n".encode("utf-16-be"), "UTF-16", id="utf-16-with-no-mark"),
        pytest.param("a\n".encode("utf-16") + text(b"", b"k=1", BEGIN, b"x", b"y", END), "UTF-16", id="appended-to"),
        pytest.param(b"\x7fELF\2\1\0\0", "binary", id="binary"),
    ],
)
def test_a_file_that_is_not_lines_of_text_is_refused(old, cause, present):
    for change in (lambda: line(old, b"k=1", "k=", present=present), lambda: block(old, present=present)):
        with pytest.raises(KeelError, match=cause) as caught:
            change()
        assert caught.value.reason == "FileNotText"


def test_the_manuals_example_and_a_block_set_sshds_defaults_and_leave_its_match_blocks(systemd_host):
    manual = (tools.REPOSITORY / "docs/reference/types.md").read_text()
    [example] = [each for each in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL) if "PermitRootLogin" in each]
    path = "/etc/ssh/sshd_config.edited"
    params = yaml.safe_load(example)["params"] | {"path": path}
    root_login = samples.nodeconfig("root-login", type="line", params=params)
    params = {"path": path, "content": "MaxAuthTries 2", "before": params["before"]}
    tries = samples.nodeconfig("tries", type="block", params=params)
    systemd_host.run("mkdir", "-p", "/run/sshd")

    def effective(address):
        shown = systemd_host.run("/usr/sbin/sshd", "-T", "-f", path, "-C", f"user=root,addr={address}").stdout
        return re.findall(r"^(?:maxauthtries|permitrootlogin) (.*)", shown, re.MULTILINE)

    with reverting.passes_in(systemd_host) as run:
        for old in (
            "PermitRootLogin yes\n\nMatch Address 192.0.2.0/24\nPermitRootLogin yes\n",
            "UsePAM yes\n  match Address 192.0.2.0/24\n\tPermitRootLogin yes",
        ):
            systemd_host.run("tee", path, stdin=old)
            assert run("apply", root_login, tries).reason == "Changed"
            assert (effective("198.51.100.1"), effective("192.0.2.1")) == (["2", "no"], ["2", "yes"])
            assert [run("revert", each).reason for each in (root_login, tries)] == ["Reverted"] * 2
            assert systemd_host.run("cat", path).stdout == old
    systemd_host.run("rm", path)
