"""Health checks and rollbacks on a root with a shell and no systemd."""

import contextlib
import errno
import json
import os
import shutil
import sys

import pytest

from keel.api.v1 import nodeconfig
from keel.reconcile import local
from keel.rollback.transaction import Transaction
from keel.state.journal import Admission, Journal
from keel.state.store import StateError
from tests import samples
from tests.bed import commands, wait
from tests.keelconfig.effective import combine
from tests.reconcile.passes import Passes

CHECK = {"command": "echo >>/tmp/checks; cat /etc/app; grep -q good /etc/app", "timeout": "1ms"}


@pytest.fixture
def passes(busybox_root, tmp_path):
    with Passes(busybox_root, tmp_path) as made:
        (busybox_root / "etc/app").write_text("old")
        yield made


def config(content, strategy="rollback", name="app", type="file", check=CHECK, **spec):
    params = {"path": f"/etc/{name}", "content": content, **spec.pop("params", {})}
    return samples.nodeconfig(name, type=type, params=params, healthCheck=check, onFailureStrategy=strategy, **spec)


def checks(passes):
    return len((passes.root / "tmp/checks").read_text())


def test_a_check_follows_a_change_and_stays_pending_until_it_passes(passes):
    wanted = config("text", "retry", check={**CHECK, "command": "echo >>/tmp/checks; echo not yet; test -e /tmp/up"})
    assert passes.apply(wanted, check=True)[0].reason == "WouldChange"
    assert passes.apply(config("text", "retry", enforcement="Audit"))[0].reason == "Drifted"

    for changed in (True, False):
        [outcome] = passes.apply(wanted)
        assert (outcome.reason, outcome.changed, outcome.rolled_back) == ("HealthCheckFailed", changed, False)
        assert outcome.message == "The health check did not pass within 0.001s: it exited with 1 (not yet)."
    assert Journal(passes.state_dir).read("default/app").unfinished

    (passes.root / "tmp/up").touch()
    assert passes.apply(wanted)[0].message == "no changes, health check passed"
    assert passes.apply(wanted, always_run=True)[0].message == "no changes"
    assert checks(passes) == 3
    assert not Journal(passes.state_dir).read("default/app").unfinished


def test_a_bad_revision_is_undone_and_left_alone_until_it_is_asked_for(passes):
    file, journal = passes.root / "etc/app", Journal(passes.state_dir)
    assert passes.apply(config("good"))[0].message == "configuration applied, health check passed"
    journal.write(journal.read("default/app").model_copy(update={"admission": Admission(change="c", ticket="t")}))

    [outcome] = passes.apply(config("bad", params={"mode": "0600"}))
    assert (outcome.result, outcome.rolled_back, outcome.changed) == ("error", True, False)
    assert outcome.message.startswith("Rolled back. The health check did not pass")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("good", 0o644)
    record = journal.read("default/app")
    assert (record.admission, record.unfinished) == (Admission(change="", ticket="t"), False)

    runs = passes.ansible_runs
    [held] = passes.apply(config("bad", params={"mode": "0600"}))
    assert (held.rolled_back, held.message, passes.ansible_runs, checks(passes)) == (True, outcome.message, runs, 2)
    assert passes.apply(config("bad", params={"mode": "0600"}), heeds_rollbacks=False)[0].rolled_back
    assert checks(passes) == 3

    assert passes.apply(config("good"))[0].message == "no changes"
    assert journal.read("default/app").rolled_back is None
    assert not (passes.state_dir / "undo").exists()
    assert sorted(os.listdir(file.parent)) == ["app", "group", "passwd"]


def test_a_failure_that_changed_nothing_is_no_rollback(passes):
    [outcome] = passes.apply(config("bad", params={"validate": "false %s"}, services=["app"]))
    assert (outcome.result, outcome.rolled_back, outcome.restart_pending) == ("error", False, False)
    assert not Journal(passes.state_dir).read("default/app").unfinished


def test_without_restarts_a_check_waits_and_a_rollback_is_refused(passes):
    [refused] = passes.apply(config("good", services=["app"]), restart=False)
    assert (refused.reason, (passes.root / "etc/app").read_text()) == ("RestartNeeded", "old")
    [outcome] = passes.apply(config("good", "retry", services=["app"]), restart=False)
    assert outcome.message.endswith("restart still pending: app.service, and the health check after it")

    [outcome] = passes.apply(config("good too", services=["app"]))
    assert (outcome.reason, outcome.rolled_back) == ("SystemdUnavailable", True)
    assert outcome.restart_pending, "the rollback did not make the restart that was pending"


def test_files_that_cannot_be_put_back_fail_the_run_until_they_can(passes):
    file = passes.root / "etc/app"
    passes.after_role = lambda: commands.run("mount", "--bind", file, file)
    try:
        [outcome] = passes.apply(config("bad"))
        assert (outcome.reason, outcome.rolled_back) == ("RollbackFailed", False)
        assert "/etc/app" in outcome.message
        assert "The health check did not pass" in outcome.message
        assert passes.apply(config("good"))[0].reason == "RollbackFailed"
    finally:
        commands.run("umount", file)
    [outcome] = passes.apply(config("bad"))
    assert (outcome.reason, outcome.rolled_back, file.read_text()) == ("HealthCheckFailed", True, "old")


def test_a_module_that_timed_out_cannot_write_after_the_restore(passes, tmp_path):
    script = "echo half >/etc/app; touch /tmp/begun; until [ -e /tmp/go ]; do sleep 1; done; echo late >/etc/app"
    declared = {"owns": ["{path}"], "complete": True}
    samples.write_role(tmp_path, "slow", {"ansible.builtin.shell": script}, footprint=declared)
    waits, wait_for_orphans = [], passes.wait_for_orphans

    def let_it_write(owner, cancelled):
        if (passes.root / "tmp/begun").exists():
            waits.append(owner)
            (passes.root / "tmp/go").touch()
        wait_for_orphans(owner, cancelled)

    def ensure(request, cancelled):
        return passes._engine.ensure(request, (passes.root / "tmp/begun").exists)

    passes.wait_for_orphans, passes.ensure = let_it_write, ensure
    [outcome] = passes.apply(config("", type="slow"))
    assert outcome.rolled_back
    assert waits
    wait.until(lambda: not list(passes.state_dir.glob("modules/*")), "the module to end")
    assert (passes.root / "etc/app").read_text() == "old"


@pytest.mark.parametrize(
    "alone",
    [
        pytest.param(config("good", "retry", check={"command": "test ! -e /etc/last", "timeout": "1ms"}), id="check"),
        pytest.param(config("good", check=None), id="rollback"),
        pytest.param(config("good", "retry", check=None, rollout={}), id="rollout"),
    ],
)
def test_earlier_restarts_are_made_before_a_config_that_runs_alone(passes, alone):
    def plain(name):
        return samples.nodeconfig(name, params={"path": f"/etc/{name}", "content": ""}, services=["shared"])

    outcomes = passes.apply(plain("first"), alone, plain("last"))
    assert [(each.ref.name, each.reason) for each in outcomes] == [
        ("first", "SystemdUnavailable"),
        ("app", "Changed"),
        ("last", "SystemdUnavailable"),
    ]


def test_keel_apply_rolls_back_each_time_that_it_is_asked_and_shows_no_secret(passes):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "hunter2"}}
    source = {"name": "password", "secretKeyRef": {"name": "s", "key": "k"}}
    check = {"command": "echo >>/tmp/checks; echo {{ .Values.password }}; false", "timeout": "1ms"}
    manifests = f"{json.dumps(secret)}\n---\n{json.dumps(config('new', check=check, valuesFrom=[source]))}"
    keel = [sys.executable, "-m", "keel"]
    for count in (1, 2):
        done = commands.run(*keel, "apply", "-f-", "-ojson", f"--root={passes.root}", stdin=manifests, check=False)
        [result] = json.loads(done.stdout)
        assert (done.returncode, result["result"], result["rolledBack"], checks(passes)) == (1, "error", True, count)
        assert "hunter2" not in done.stdout + done.stderr
    assert (passes.root / "etc/app").read_text() == "old"
    assert commands.run("grep", "-r", "hunter2", passes.root / "var", check=False).returncode == 1
    [rendered] = json.loads(commands.run(*keel, "render", "-f-", "-ojson", stdin=manifests).stdout)
    assert rendered["healthCheck"] == {"command": "(hidden)", "timeout": "0.001s"}


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


@pytest.mark.parametrize("killed", [False, True])
def test_a_change_whose_backup_has_vanished_must_still_pass_its_check(passes, killed):
    def lose_the_backup():
        shutil.rmtree(passes.state_dir / "undo")
        if killed:
            die()

    passes.after_role = lose_the_backup
    with contextlib.suppress(Killed):
        assert passes.apply(config("bad"))[0].reason == "RollbackFailed"
    passes.after_role = lambda: None

    assert passes.apply(config("bad"))[0].reason == "HealthCheckFailed"


def test_a_resumed_change_that_is_rolled_back_leaves_nothing_pending(passes):
    passes.after_role = die
    with pytest.raises(Killed):
        passes.apply(config("bad"))
    passes.after_role = lambda: None

    assert passes.apply(config("bad"))[0].rolled_back
    assert not Journal(passes.state_dir).read("default/app").unfinished


def test_a_retry_after_a_full_disk_commits_nothing_that_is_not_verified(passes, monkeypatch):
    def full_once(_):
        monkeypatch.undo()
        raise StateError(passes.state_dir, OSError(errno.ENOSPC, "No space left on device"))

    monkeypatch.setattr(Transaction, "note_change", full_once)
    patient = combine({"onFailureStrategies": [{"name": "patient", "strategy": {"retries": 1, "rollback": True}}]})

    [outcome] = passes.apply(config("bad", "patient"), effective=patient)

    assert (outcome.rolled_back, (passes.root / "etc/app").read_text()) == (True, "old")


def test_a_deadline_that_passes_with_nothing_changed_is_no_failed_rollback(passes):
    (passes.root / "etc/app").write_text("good")
    passes.after_role = lambda: commands.run("/bin/sh", *passes.state_dir.glob("undo/*/undo.sh"), "now", passes.root)

    [outcome] = passes.apply(config("good"))

    assert (outcome.reason, outcome.rolled_back) == ("DeadlinePassed", False)


def test_a_change_that_the_host_rolls_back_while_its_config_is_awaited_is_not_resumed(passes, monkeypatch):
    def timer_fires(*_):
        commands.run("/bin/sh", *passes.state_dir.glob("undo/*/undo.sh"), "now", passes.root)
        return local.candidates([nodeconfig.parse(config("good"))])

    passes.after_role, started = die, []
    with pytest.raises(Killed):
        passes.apply(config("good"))
    monkeypatch.setattr(local.LocalSource, "arrivals", timer_fires)
    monkeypatch.setattr(local.LocalSource, "start", lambda _, resolved, __: not started.append(resolved.ref.name))

    [outcome] = passes.apply()

    assert (outcome.reason, outcome.rolled_back, started) == ("DeadlinePassed", True, ["app"])


def test_what_the_check_printed_outlasts_the_rollback(passes):
    wanted = config("bad", check={**CHECK, "command": "echo first; echo last; false"})
    assert [passes.apply(wanted)[0].detail for _ in range(2)] == ["first\nlast"] * 2
