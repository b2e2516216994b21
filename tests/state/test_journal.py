import json
import os
import stat
from pathlib import Path

import pytest

from keel.errors import KeelError
from keel.host import footprint
from keel.reconcile.record import ConfigState
from keel.state import directory as state_directory
from keel.state.journal import ChangePhase, Intent, Journal, PendingRestarts, Record
from tests.samples import holds

UNITS = ["a.service", "b.service"]
STORED = Path(__file__).parents[1] / "data/stored"


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "state")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/owned").write_text("old")
    return tmp_path / "root"


@pytest.fixture
def reopen(journal, root):
    """Each call is what the next agent would find."""
    return lambda pending=False: ConfigState(journal, root, "team/app", boot_id="boot", pending_in_status=pending)


def _record_file(tmp_path):
    [path] = (tmp_path / "state/journal").iterdir()
    return path


def test_an_interrupted_ensure_without_a_footprint_needs_one_restart(reopen):
    reopen().begin_ensure(UNITS, None)

    assert reopen().pending_units(UNITS) == UNITS


def test_a_write_by_an_abandoned_module_after_the_timeout_is_still_pending(reopen, root):
    state = reopen()
    state.begin_ensure(UNITS, ["/owned"])
    state.end_ensure(UNITS, changed=False, ok=False, interrupted=True)
    assert not state.restart_pending

    (root / "owned").write_text("late")

    assert reopen().pending_units(UNITS) == UNITS


def test_a_new_change_needs_again_the_restarts_that_the_last_one_had(reopen):
    state = reopen()
    state.end_ensure(UNITS, changed=True, ok=True, interrupted=False)
    state.end_restart("a.service", UNITS, ok=True)
    state.begin_restart("b.service", "before")
    assert (reopen().pending_units(UNITS), reopen().stale_invocation("b.service")) == (["b.service"], "before")

    state.end_ensure(UNITS, changed=True, ok=True, interrupted=False)

    assert (reopen().pending_units(UNITS), reopen().stale_invocation("b.service")) == (UNITS, None)


@pytest.mark.parametrize("left", [[], ["a.service"]])
def test_removing_the_unit_that_cannot_restart_leaves_nothing_pending(reopen, left):
    reopen().end_ensure(UNITS, changed=True, ok=True, interrupted=False)
    reopen().end_restart("a.service", UNITS, ok=True)

    reopen().end_ensure(left, changed=False, ok=True, interrupted=False)

    assert not reopen().restart_pending


def test_a_stale_pending_status_does_not_repeat_a_restart_that_the_journal_knows_is_made(reopen):
    reopen().end_ensure(UNITS, changed=False, ok=True, interrupted=False)

    assert not reopen(pending=True).restart_pending


@pytest.mark.parametrize("content", [b"", b'{"version": 1, "con', b"[]", b'{"version": "1"}', b"\xff", b"[" * 100_000])
def test_status_tells_of_a_pending_restart_when_the_record_is_corrupt(reopen, tmp_path, content):
    reopen().end_ensure(UNITS, changed=False, ok=True, interrupted=False)
    _record_file(tmp_path).write_bytes(content)

    assert (reopen(pending=True).pending_units(UNITS), reopen(pending=False).pending_units(UNITS)) == (UNITS, [])


def test_a_record_of_a_later_release_is_refused_and_kept(reopen, tmp_path):
    reopen().begin_ensure(UNITS, None)
    _record_file(tmp_path).write_text('{"version": 999}')

    with pytest.raises(KeelError, match="version 999"):
        reopen()

    assert _record_file(tmp_path).read_text() == '{"version": 999}'


def test_a_version_1_record_opens_whole(journal, tmp_path):
    journal.write(Record(config="keel-system/mirror"))
    assert _record_file(tmp_path).name.startswith("keel-system_mirror-")
    _record_file(tmp_path).write_bytes((STORED / "journal-v1.json").read_bytes())

    assert journal.read("keel-system/mirror") == Record(
        config="keel-system/mirror",
        boot_id="8d3e6b1a",
        phase=ChangePhase.APPLYING,
        intent=Intent(footprint={"/etc/mirror.toml": "9f86d081"}),
        restarts=PendingRestarts(
            boot_id="8d3e6b1a", restarted=("containerd.service",), restarting={"kubelet.service": "5f1c9a7e"}
        ),
    )


def test_a_version_2_record_opens_whole(journal, tmp_path):
    journal.write(Record(config="keel-system/mirror"))
    _record_file(tmp_path).write_bytes(sample := (STORED / "journal-v2.json").read_bytes())

    record = journal.read("keel-system/mirror")

    assert (record.phase, record.attempts, record.retries) == (ChangePhase.RESTARTING, 2, 1)
    assert holds(record.model_dump(mode="json", by_alias=True), json.loads(sample))


def test_state_is_private_and_its_parents_are_not_whatever_the_umask(root):
    key = f"{'n' * 63}/{'a' * 253}"
    journal = Journal(state_directory.directory(root, None))
    previous = os.umask(0o077)
    try:
        with state_directory.lock(state_directory.directory(root, None), lambda: False):
            journal.write(Record(config=key))
    finally:
        os.umask(previous)

    assert journal.configs() == [key]
    modes = [stat.S_IMODE(path.stat().st_mode) for path in sorted(root.glob("var/**/*"))]
    assert modes == [0o755, 0o700, 0o700, 0o600]


def test_the_default_state_directory_stays_inside_the_root(root):
    (root / "var").symlink_to("/data")

    assert state_directory.directory(root, None) == root / "data/lib/keel"


@pytest.mark.parametrize(
    ("change", "differs"),
    [
        pytest.param(lambda root: (root / "owned").write_text("new"), True, id="content-through-the-link"),
        pytest.param(lambda root: (root / "owned").chmod(0o600), True, id="mode"),
        pytest.param(lambda root: (root / "owned").unlink(), True, id="deleted"),
        pytest.param(lambda root: os.mkfifo(root / "folder/pipe"), True, id="below-a-directory"),
        pytest.param(lambda root: (root / "absent").touch(), True, id="created"),
        pytest.param(lambda root: os.utime(root / "owned", (0, 0)), False, id="times"),
        pytest.param(lambda root: (root / "other").touch(), False, id="another-path"),
    ],
)
def test_a_footprint_covers_content_mode_and_presence_but_not_times(root, change, differs):
    (root / "link").symlink_to("/owned")
    (root / "folder").mkdir()
    before = footprint.digests(root, ["/link", "/folder", "/absent"])

    change(root)

    assert (footprint.digests(root, before) != before) == differs


def test_an_interrupted_ensure_with_an_unreadable_footprint_needs_one_restart(reopen, root):
    (root / "loop").symlink_to("loop")

    reopen().begin_ensure(UNITS, ["/loop/file"])

    assert reopen().pending_units(UNITS) == UNITS
