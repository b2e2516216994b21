"""Originals and reverts of files and of added types, through the real engine."""

import json
import os
import shutil
import stat

import pytest

from keel.api.v1.revision import InputVersion
from keel.state import snapshots
from keel.state.originals import Originals
from tests import samples
from tests.bed import kernel, needs, supply
from tests.builtin.kernel_support import AWKWARD
from tests.engine import support
from tests.reconcile.passes import Passes

MARKER = "hunter2-marker"
SECRET = (InputVersion("Secret", "vault", "uid", "1", data={"key": MARKER.encode()}),)
FROM_SECRET = [{"name": "key", "secretKeyRef": {"name": "vault", "key": "key"}}]


@pytest.fixture
def node(tmp_path):
    (tmp_path / "roles").mkdir()
    return Passes(tmp_path / "root", tmp_path / "roles")


def config(name="a", type="file", spec=None, **params):
    return samples.nodeconfig(name, type=type, params=params, **spec or {})


def put(node, path, content):
    (node.root / path).write_bytes(content.encode())
    return node.root / path


def change(node, *configs, **options):
    assert [each.reason for each in node.apply(*configs, **options)] == ["Changed"] * len(configs)


def stored(node):
    return b"".join(path.read_bytes() for path in node.state_dir.rglob("*") if path.is_file())


def test_a_vendors_file_comes_back_whole_a_new_one_goes_and_no_backup_is_left(node):
    needs.root()
    vendor = put(node, "vendor.conf", "".join(AWKWARD.values()))
    os.chown(vendor, 12, 34)
    os.setxattr(vendor, "user.origin", b"vendor")
    vendor.chmod(0o2750)
    before = snapshots.take(vendor)
    for text in ("one", "two"):
        configs = config(path="/vendor.conf", content=text, owner="0"), config("b", path="/x/y/new", content=text)
        change(node, *configs)
    os.setxattr(vendor, "user.later", b"")
    modes = {stat.filemode(path.stat().st_mode) for path in node.state_dir.glob("originals/**/*")}
    assert modes == {"drwx------", "-rw-------"}

    assert [(each.reason, each.changed) for each in map(node.revert, configs)] == [("Reverted", True)] * 2
    assert (snapshots.take(vendor), support.tree(node.root)) == (before, ["vendor.conf"])
    vendor.write_text("an edit after the revert")
    assert (node.revert(configs[0]).changed, vendor.read_text()) == (False, "an edit after the revert")

    originals = Originals(node.state_dir)
    assert originals.configs() == ["default/a", "default/b"]
    for key in originals.configs():
        originals.release(key, {})
    assert support.tree(node.state_dir / "originals") == []


def test_what_earlier_revisions_wrote_is_undone_unless_another_has_changed_it_since(node):
    put(node, "shared", "theirs\n")
    (node.root / "link").symlink_to("/shared")
    change(node, config(path="/link", content="x", symlink="replace"))
    change(node, config(path="/taken", content="x"))
    change(node, last := config(type="line", path="/shared", line="ours"))
    put(node, "taken", "by hand")
    outcome = node.revert(last)
    assert (outcome.reason, outcome.message.split()[0]) == ("PartlyReverted", "/taken")
    assert os.readlink(node.root / "link") == "/shared"
    assert [(node.root / name).read_text() for name in ("shared", "taken")] == ["theirs\n", "by hand"]


def test_a_run_that_changed_nothing_a_check_and_an_earlier_release_leave_the_host_alone(node):
    right, old = config(path="/right", content="x"), config("old", path="/old", content="one")
    put(node, "right", "x")
    node.apply(config("checked", path="/right", content="y"), check=True)
    assert not Originals(node.state_dir).has("default/checked")
    node.apply(right, old)
    shutil.rmtree(Originals(node.state_dir).directory("default/old"))  # An earlier release left only the journal.
    change(node, old := config("old", path="/old", content="two"))
    outcomes = node.revert(right), node.revert(old)
    assert [(each.reason, each.changed) for each in outcomes] == [("NothingRecorded", False)] * 2
    assert "before Keel saved originals" in outcomes[1].message
    assert [(node.root / name).read_text() for name in ("right", "old")] == ["x", "two"]


@pytest.mark.parametrize("policy", ["Revert", "Orphan"])
def test_a_renamed_config_takes_over_the_file_and_its_original(node, policy):
    file = put(node, "f", "vendor")
    old, new = config(path="/f", content="one"), config("b", path="/f", content="one")
    change(node, old)
    if policy == "Revert":
        outcome = node.revert(old, new)
        assert (outcome.changed, "default/b" in outcome.message, file.read_text()) == (False, True, "one")
    else:
        change(node, config("b", path="/f", content="two"))
    Originals(node.state_dir).release("default/a", {"default/b": ["/f"]})
    assert (node.revert(new).reason, file.read_text()) == ("Reverted", "vendor")


def test_a_config_and_its_successor_that_are_deleted_together_leave_the_vendors_file(node):
    file = put(node, "f", "vendor")
    change(node, old := config(path="/f", content="one"))
    change(node, config("b", path="/f", content="two"))
    change(node, new := config("b", "line", path="/f", line="three"))
    assert [node.revert(each).reason for each in (old, new)] == ["Reverted"] * 2
    assert file.read_text() == "vendor"


def test_a_renamed_config_that_has_yet_to_run_takes_over_only_the_keys_that_it_wants(node):
    file = put(node, "c.toml", "a = 1 # why\n")
    old = config(type="config_merge", path="/c.toml", content="a = 2\nb = 2")
    new = config("b", type="config_merge", path="/c.toml", content="a = 2")
    change(node, old)
    assert (node.revert(old, new).changed, file.read_text()) == (True, "a = 2 # why\n")
    assert (node.revert(new).changed, file.read_text()) == (True, "a = 1 # why\n")


def test_a_file_that_edits_made_goes_with_the_last_of_them(node):
    line = config(type="line", path="/d/made", line="one", create="true")
    block = config("b", type="block", path="/d/made", content="two")
    change(node, line, block)
    node.revert(line, block)
    assert (node.root / "d/made").read_text() == "# BEGIN keel b\ntwo\n# END keel b\n"
    assert (node.revert(block).reason, support.tree(node.root)) == ("Reverted", [])


def test_a_secret_is_in_no_record_and_its_revert_does_not_need_it(node):
    before = {"env": "KEY=vendor\n", "c.json": '{"key": "vendor"}\n', "own": "vendor"}
    for name, text in before.items():
        put(node, name, text).chmod(0o644)
    spec = {"valuesFrom": FROM_SECRET}
    for suffix in "12":
        value = "{{ .Values.key }}" + suffix
        configs = (
            config("a", "line", spec, path="/env", line=f"KEY={value}", match=f"^KEY=|{suffix}$", mode="600"),
            config("b", "config_merge", spec, path="/c.json", content=f'{{"key": "{value}"}}'),
            config("c", "file", spec, path="/own", content=value),
        )
        change(node, *configs, inputs=SECRET)
    change(node, other := config("d", path="/own", content="plain"))
    assert MARKER.encode() not in stored(node)
    assert "may have been a Secret" in node.revert(other).message
    assert [node.revert(each).reason for each in configs] == ["Reverted"] * 3
    assert {name: (node.root / name).read_text() for name in before} == before
    assert stat.S_IMODE((node.root / "env").stat().st_mode) == 0o644


@pytest.mark.parametrize("step", ["before-the-role", "after-the-role"])
def test_a_crash_never_makes_keels_own_file_the_original(node, monkeypatch, step):
    def crash(*_):
        raise SystemExit

    file = put(node, "f", "vendor")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(node, "ensure" if step == "before-the-role" else "after_role", crash)
        node.apply(config(path="/f", content="one"))
    change(node, last := config(path="/f", content="two"))
    assert (node.revert(last).reason, file.read_text()) == ("Reverted", "vendor")


def test_a_failed_undo_loses_nothing_and_a_later_releases_record_is_not_touched(node):
    file = put(node, "f", "vendor")
    change(node, ours := config(path="/f", content="x"))
    file.unlink()
    (file / "in-the-way").mkdir(parents=True)
    failed = node.revert(ours)
    assert (failed.result, failed.reason, "/f" in failed.message) == ("error", "RestoreFailed", True)
    shutil.rmtree(file)
    assert (node.revert(ours).reason, file.read_text()) == ("Reverted", "vendor")

    record = Originals(node.state_dir).directory("default/a") / "record.json"
    record.write_text('{"version": 2}')
    change(node, ours)
    assert (node.revert(ours).reason, record.read_text()) == ("OriginalsUnreadable", '{"version": 2}')


def test_a_huge_original_stops_only_a_config_that_asks_for_revert(node):
    os.truncate(file := put(node, "f", ""), snapshots.MOST_BYTES + 1)
    [refused] = node.apply(config(spec={"deletionPolicy": "Revert"}, path="/f", content="x"))
    assert (refused.reason, file.stat().st_size) == ("OriginalNotSaved", snapshots.MOST_BYTES + 1)
    change(node, ours := config(path="/f", content="x"))
    outcome = node.revert(ours)
    assert (outcome.reason, "over 256" in outcome.message, file.read_text()) == ("PartlyReverted", True, "x")


def test_a_download_goes(node):
    with supply.serving({"/tool": b"tool"}) as server:
        sha256 = snapshots.take(put(node, "sample", "tool")).content
        change(node, ours := config(type="download", url=f"{server.url}/tool", path="/bin/tool", sha256=sha256))
    assert (node.revert(ours).reason, support.tree(node.root)) == ("Reverted", ["sample"])


def test_a_revert_gets_the_vars_and_groups_that_the_role_ran_with(node, tmp_path):
    log = {"keel.host.file": {"path": "/log", "content": "{{ [typed, key, group_names] | to_json }}"}}
    write = {"keel.host.file": {"path": "/made", "content": ""}}
    samples.write_role(tmp_path / "roles", "typed", write, files={"tasks/revert.yml": json.dumps([log])})
    given = {"vars": {"typed": [None, 1], "key": "{{ keel_values.key }}"}, "groups": ["web"]}
    change(node, config("a", "typed", {"valuesFrom": FROM_SECRET, **given}), inputs=SECRET)
    assert MARKER.encode() not in stored(node)
    edited = config("a", "typed", {"valuesFrom": FROM_SECRET})
    assert node.revert(edited).reason == "SecretUnavailable"
    assert node.revert(edited, inputs=SECRET).reason == "Reverted"
    assert json.loads((node.root / "log").read_text()) == [[None, 1], MARKER, ["web"]]


def test_an_added_type_gets_its_first_note_and_its_params_back(node, tmp_path):
    def write(path, content):
        return {"keel.host.file": {"path": path, "content": content}}

    files = {
        "tasks/revert.yml": json.dumps([write("/log", "{{ keel_notes.first }} {{ word }} {{ key | default('') }}")])
    }
    note = {"keel.host.note": {"name": "first", "value": "{{ word }}"}}
    tasks = note, write("/dir/{{ word }}", "")
    samples.write_role(tmp_path / "roles", "noting", *tasks, owns=["/dir"], files=files)
    samples.write_role(tmp_path / "roles", "plain", write("/plain", ""))
    for word in ("one", "two"):
        ours = config("a", "noting", {"valuesFrom": FROM_SECRET}, word=word, key="{{ .Values.key }}")
        change(node, ours, inputs=SECRET)
    put(node, "dir/theirs", "")
    assert MARKER.encode() not in stored(node)
    assert node.revert(ours).reason == "SecretUnavailable"
    assert node.revert(ours, inputs=SECRET).reason == "Reverted"
    assert (node.root / "log").read_text() == f"one two {MARKER}"
    assert support.tree(node.root / "dir") == ["theirs"]

    change(node, plain := config("b", "plain"))
    outcome = node.revert(plain)
    assert (outcome.reason, "no tasks/revert.yml" in outcome.message) == ("NothingRecorded", True)
    assert (node.root / "plain").exists()


def test_live_values_and_modules_go_back(busybox_root):
    node = Passes(root := kernel.prepare(busybox_root))
    kernel.load(root, "dccp")
    old, new = (config(name, "sysctl", settings="vm.swappiness = 10") for name in "ab")
    others = (
        config("c", "sysfs", path=kernel.HUGE_PAGES, value="never"),
        config("d", "kernel_module", module="sctp"),
        config("e", "kernel_module", module="dccp", state="blocked"),
    )
    change(node, old, *others)
    swappiness = root / "proc/sys/vm/swappiness"
    assert (node.revert(old, new).reason, swappiness.read_text()) == ("Reverted", "10\n")
    assert [node.revert(each).reason for each in (new, *others)] == ["Reverted"] * 4
    assert (swappiness.read_text(), (root / kernel.HUGE_PAGES[1:]).read_text()) == ("60\n", "madvise\n")
    assert (kernel.loaded(root), list(root.glob("etc/*/zz-keel-*"))) == (["dccp"], [])


def test_a_secret_that_is_a_key_is_in_no_record_even_if_an_earlier_release_stored_it(node):
    file = put(node, "c.json", '{"theirs": 1}')
    ours = config("a", "config_merge", {"valuesFrom": FROM_SECRET}, path="/c.json", content='{"{{ .Values.key }}": 1}')
    change(node, ours, inputs=SECRET)
    assert MARKER.encode() not in stored(node)

    record = Originals(node.state_dir).read("default/a")
    notes = record.roles["config_merge"].notes
    del notes["writes:/c.json"]
    [note] = notes.values()
    note.found = {"format": "json", "keys": [MARKER], "made": 1, "existed": False}
    Originals(node.state_dir).write(record)
    assert [each.changed for each in node.apply(ours, inputs=SECRET, always_run=True)] == [False]
    assert MARKER.encode() not in stored(node)
    assert (node.revert(ours).reason, file.read_text()) == ("Reverted", '{"theirs": 1}')


def test_a_damaged_copy_or_record_is_never_installed(node):
    put(node, "f", "vendor").chmod(0o600)
    change(node, ours := config(path="/f", content="ours", mode="0644"))
    directory = Originals(node.state_dir).directory("default/a")
    [copy], record = directory.glob("?" * 64), directory / "record.json"
    for file, damaged, reason in (
        (copy, "vandal", "RestoreFailed"),
        (record, record.read_text().replace(f'"mode": {0o600}', f'"mode": {0o607}'), "OriginalsUnreadable"),
    ):
        whole = file.read_text()
        file.write_text(damaged)
        outcome = node.revert(ours)
        assert (outcome.reason, "damaged" in outcome.message, (node.root / "f").read_text()) == (reason, True, "ours")
        file.write_text(whole)
    assert (node.revert(ours).reason, (node.root / "f").read_text()) == ("Reverted", "vendor")


def test_a_file_that_two_configs_edited_gets_its_bytes_back_when_the_first_goes_first(node):
    before = "# why\na: 1 # one\nm: {}\nz: 2"
    file = put(node, "c.yaml", before)
    first = config("a", "config_merge", path="/c.yaml", content="a: 0", state="absent")
    second = config("b", "config_merge", path="/c.yaml", content="m: {k: 1}")
    change(node, first, second)
    assert (node.revert(first, second).reason, node.revert(second).reason) == ("Reverted", "Reverted")
    assert file.read_text() == before
