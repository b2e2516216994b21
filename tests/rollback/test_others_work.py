"""Neither a rollback nor a revert takes what others wrote for Keel's own."""

import os
import shutil
from datetime import timedelta

import pytest

from keel.api.v1.revision import InputVersion
from keel.host import footprint, health
from keel.host.systemd import Systemd
from keel.rollback import backup
from keel.rollback.transaction import Terms, Transaction
from keel.state.checkpoint import Checkpoint
from keel.state.originals import Originals
from keel.state.revert_record import Original, RevertRecord
from keel.state.sensitive import SensitivePaths
from keel.state.snapshots import Snapshot
from tests import samples
from tests.bed import commands
from tests.reconcile.passes import Passes


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


@pytest.fixture
def passes(tmp_path, monkeypatch):
    """The health check fails while a file at the top holds the word bad."""

    def check(*_):
        bad = any("bad" in each.read_text() for each in made.root.iterdir() if each.is_file())
        return health.Fault("bad") if bad else None

    monkeypatch.setattr(health, "keep_trying", check)
    with Passes(tmp_path / "root") as made:
        yield made


def config(type="file", spec=(), **params):
    guarded = {"onFailureStrategy": "rollback", "healthCheck": {"command": "x"}, "deletionPolicy": "Revert"}
    return samples.nodeconfig("a", type=type, params={"path": "/f", **params}, **guarded | dict(spec))


def test_a_run_that_was_rolled_back_leaves_no_original_and_no_mark(passes):
    file = passes.root / "f"
    secret = (InputVersion("Secret", "vault", "uid", "1", data={"key": b"bad"}),)
    spec = {"valuesFrom": [{"name": "key", "secretKeyRef": {"name": "vault", "key": "key"}}]}
    assert passes.apply(config(spec=spec, content="{{ .Values.key }}"), inputs=secret)[0].rolled_back
    assert not SensitivePaths(passes.state_dir).matches(["/f"], "")

    file.write_text("admin")
    assert passes.apply(config(content="good"))[0].changed
    assert passes.apply(config(content="bad", mode="0600"))[0].rolled_back
    assert passes.apply(config(path="/g", content="moved"))[0].changed
    assert (passes.revert(config(path="/g", content="moved")).reason, file.read_text()) == ("Reverted", "admin")


def test_a_checkpoint_keeps_older_marks_and_what_was_inherited_since_and_is_used_once(tmp_path):
    originals, marks = Originals(tmp_path), SensitivePaths(tmp_path)
    checkpoint = Checkpoint(tmp_path, tmp_path / "change")
    marks.add(["/old"])
    checkpoint.take(RevertRecord("n/a"), ["/old", "/new"])
    marks.add(["/new"])
    paths = {"/inherited": Original(Snapshot(), 1), "/new": Original(Snapshot(), 2**63)}
    originals.write(later := RevertRecord("n/a", predates=True, units=["bad.service"], paths=paths))

    checkpoint.restore(verified=True)
    assert originals.read("n/a") == RevertRecord("n/a", predates=True, paths={"/inherited": paths["/inherited"]})
    assert (marks.matches(["/old"], ""), marks.matches(["/new"], "")) == (True, False)
    originals.write(later)
    checkpoint.restore(verified=True)
    assert originals.read("n/a") == later

    checkpoint.take(None, ["/new"])
    marks.add(["/new"])
    checkpoint.restore(verified=False)
    assert marks.matches(["/new"], "")


def test_a_directory_named_by_mistake_is_neither_copied_nor_rewound(passes):
    (data := passes.root / "data").mkdir()
    (data / "db").write_text("precious")

    def application_writes():
        assert all(each.read_bytes() != b"precious" for each in passes.state_dir.rglob("*") if each.is_file())
        (data / "db").write_text("new")
        (data / "log").write_text("new")
        data.chmod(0o711)

    passes.after_role = application_writes
    [outcome] = passes.apply(wanted := config(path="/data", content="x"))
    assert (outcome.reason, outcome.rolled_back) == ("NotARegularFile", False)
    assert passes.revert(wanted).reason == "NothingRecorded"
    assert ([each.read_text() for each in data.iterdir()], data.stat().st_mode & 0o777) == (["new", "new"], 0o711)


def test_check_mode_tells_of_an_open_change_and_of_a_pending_check(passes):
    passes.after_role = die
    with pytest.raises(Killed):
        passes.apply(config(content="bad"))
    passes.after_role = lambda: None
    [outcome] = passes.apply(config(content="bad"), check=True)
    assert (outcome.reason, outcome.changed) == ("ChangeOpen", True)
    assert passes.apply(config(content="bad"))[0].rolled_back, "the role finds nothing to do, but the change is Keel's"

    [failed] = passes.apply(retried := config(spec={"onFailureStrategy": "retry"}, content="bad"))
    [outcome] = passes.apply(retried, check=True)
    assert (failed.reason, outcome.reason, outcome.changed) == ("HealthCheckFailed", "HealthCheckOwed", True)


@pytest.mark.parametrize(("old", "volatile"), [("old", ""), (None, ""), ("old", "a-boot")])
def test_an_undo_is_not_done_while_a_mount_is_missing_unless_the_reboot_has_emptied_it(
    tmp_path, monkeypatch, old, volatile
):
    monkeypatch.setattr(backup, "_share_a_mount", lambda *_: False)
    monkeypatch.setattr(backup, "_volatile_in_boot", lambda _: volatile)
    mount, file = tmp_path / "m", tmp_path / "m/d/f"
    file.parent.mkdir(parents=True)
    if old:
        file.write_text(old)
    terms = Terms(footprint=footprint.digests(tmp_path, ["/m/d/f"]))
    change = Transaction.new(tmp_path, Systemd(tmp_path, lambda: False), tmp_path / "state", terms)
    change.arm(timedelta(minutes=1))
    file.write_text("bad")
    mount.rename(tmp_path / "away")
    mount.mkdir()

    commands.run("/bin/sh", *tmp_path.glob("state/undo/*/undo.sh"), "boot", tmp_path, check=False)
    assert (change.marker, os.listdir(mount)) == ("undone" if volatile else "undoing", [])
    if not volatile:
        shutil.move(tmp_path / "away/d", mount)
        change.restore()
        assert [each.read_text() for each in file.parent.iterdir()] == ([old] if old else [])
