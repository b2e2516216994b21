import os
import random
import shutil

import pytest

from keel.engine.request import EnsureResult
from keel.reconcile.actions import fastpath
from keel.registry import uses
from tests import samples
from tests.bed import needs
from tests.reconcile.passes import Passes

CHANGED, VERIFIED, SKIPPED = ("success", True, True), ("success", False, True), ("success", False, False)


def file(content="text", path="/etc/file", mode="0640", name="sample", **spec):
    return samples.nodeconfig(name, params={"path": path, "content": content, "mode": mode}, **spec)


def write_note_role(roles, prefix, **footprint):
    """Its module does not verify what it writes, as that of `file` does."""
    line = {"path": "/note", "regexp": "", "line": prefix + "{{ text }}", "create": True, "mode": "0644"}
    task = {"ansible.builtin.lineinfile": line}
    samples.write_role(roles, "note", task, footprint=footprint or None)


@pytest.fixture
def passes(tmp_path):
    (tmp_path / "roles").mkdir()
    with Passes(tmp_path / "root", tmp_path / "roles") as made:
        yield made


def test_a_file_that_is_as_ansible_left_it_needs_no_ansible_and_times_prove_nothing(passes):
    path = passes.root / "etc/file"
    assert [passes.summary(file()), passes.summary(file()), passes.summary(file(), check=True)] == [
        CHANGED,
        *[SKIPPED] * 2,
    ]
    assert passes.summary(file(), always_run=True) == VERIFIED

    before = path.stat()
    path.write_text("txet")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert passes.summary(file()) == CHANGED

    os.utime(path, (0, 0))
    assert (passes.summary(file()), path.read_text()) == (SKIPPED, "text")


def test_a_new_owner_is_verified_again(passes):
    needs.root()
    passes.apply(file())

    os.chown(passes.root / "etc/file", 4321, 4321)

    assert [passes.summary(file()), passes.summary(file())] == [VERIFIED, SKIPPED]


def test_a_write_right_after_the_roles_is_never_taken_for_verified(passes):
    passes.after_role = lambda: (passes.root / "etc/file").write_text("theirs")
    passes.apply(file())
    passes.after_role = lambda: None

    assert (passes.summary(file()), (passes.root / "etc/file").read_text()) == (CHANGED, "text")


def test_a_skip_never_skips_a_restart_that_is_pending(passes):
    passes.apply(file(services=["app"]), restart=False)

    [outcome] = passes.apply(file(services=["app"]))

    assert (outcome.from_footprint, outcome.reason, outcome.restart_pending) == (True, "SystemdUnavailable", True)


@pytest.mark.parametrize(
    ("footprint", "third"),
    [
        pytest.param({}, VERIFIED, id="no-declaration"),
        pytest.param({"owns": ["/note"]}, VERIFIED, id="live-state"),
        pytest.param({"owns": ["/note"], "complete": True}, SKIPPED, id="complete"),
    ],
)
def test_only_a_complete_footprint_that_a_no_op_has_verified_is_skipped(passes, tmp_path, footprint, third):
    needs.root()
    write_note_role(tmp_path / "roles", "", **footprint)
    note = samples.nodeconfig(type="note", params={"text": "text"})

    assert [passes.summary(note) for _ in range(3)] == [CHANGED, VERIFIED, third]


def test_an_audit_touches_nothing_and_what_it_verified_does_not_excuse_an_enforced_run(passes):
    audited = file(enforcement="Audit", services=["app"])
    [outcome] = passes.apply(audited)
    assert (outcome.result, outcome.reason, outcome.changed, outcome.restart_pending) == (
        "success",
        "Drifted",
        False,
        False,
    )
    assert list(passes.root.iterdir()) == []

    (passes.root / "etc").mkdir()
    (passes.root / "etc/file").write_text("text")
    (passes.root / "etc/file").chmod(0o640)

    assert [passes.summary(audited), passes.summary(audited), passes.summary(file())] == [VERIFIED, SKIPPED, VERIFIED]


def _snapshot(root):
    return {
        str(path.relative_to(root)): (path.lstat().st_mode, path.read_bytes() if path.is_file() else None)
        for path in root.rglob("*")
    }


def _overwrite(path):
    before = path.stat()
    path.write_bytes(b"x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _link(path):
    path.rename(f"{path}.moved")
    path.symlink_to(f"{path.name}.moved")


HOST_EDITS = [_overwrite, _link, os.unlink, lambda path: path.chmod(0o600), lambda path: os.utime(path, (0, 0))]


def test_the_host_ends_the_same_with_and_without_always_run_under_random_edits(tmp_path):
    needs.root()
    chance, roles = random.Random(7), tmp_path / "roles"
    state = {"content": "a", "mode": "0644", "text": "a", "prefix": "a"}
    edits = [*state, *HOST_EDITS, "parent", None, None]
    with Passes(tmp_path / "skipping", roles) as skipping, Passes(tmp_path / "always", roles) as always:
        for edit in [None, None, *chance.sample(edits, len(edits))]:
            if edit in state:
                state[edit] = "0600" if edit == "mode" else "b"
            target = chance.choice(["etc/file", "note"])
            for root in (skipping.root, always.root):
                if edit == "parent":
                    shutil.rmtree(root / "etc")
                elif callable(edit):
                    edit(root / target)
            write_note_role(roles, state["prefix"], owns=["/note"], complete=True)
            configs = [
                file(state["content"], mode=state["mode"]),
                samples.nodeconfig("note", type="note", params={"text": state["text"]}),
            ]

            results = [
                [(outcome.result, outcome.changed) for outcome in outcomes]
                for outcomes in (skipping.apply(*configs), always.apply(*configs, always_run=True))
            ]

            assert (results[0], _snapshot(skipping.root)) == (results[1], _snapshot(always.root)), (edit, target)
    assert skipping.ansible_runs < always.ansible_runs - 5


def test_a_write_while_a_no_op_run_ends_shows_as_drift():
    seen = fastpath.after_run(None, "", {"/p": "right"}, {"/p": "theirs"}, EnsureResult(True, False), check=False)

    assert (seen.digests, seen.verified) == ({"/p": "right"}, None)


def test_an_edit_to_a_collection_outdates_what_added_types_have_verified(tmp_path, monkeypatch):
    module = tmp_path / "ansible_collections/team/tools/plugins/modules/tool.py"
    module.parent.mkdir(parents=True)
    module.write_text("old")
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path))
    role = samples.write_role(tmp_path / "roles", "app", {"team.tools.tool": {}})
    before = uses.read(role, [role.parent]).digest

    module.write_text("new")

    assert uses.read(role, [role.parent]).digest != before
