"""spec.steps, through the real engine, on a root with a shell and no systemd."""

import shutil

import pytest

from keel.api.v1.revision import InputVersion
from keel.errors import CancelledError
from keel.state.journal import Journal, PendingCheck
from keel.state.originals import Originals
from tests import samples
from tests.reconcile.passes import Passes

CHECK = {"command": "! grep -q bad /etc/app", "timeout": "1ms"}
ROLLBACK = {"healthCheck": CHECK, "onFailureStrategy": "rollback"}


@pytest.fixture
def passes(busybox_root, tmp_path):
    with Passes(busybox_root, tmp_path) as made:
        yield made


def file(name, content="text", **fields):
    return name, "file", {"path": f"/etc/{name}", "content": content}, fields


def script(name, revert=None, apply=""):
    """Its log shows the order of the applies and the reverts, and what /etc/app held at each revert."""
    undo = f"echo undo {name} $(cat /etc/app) >>/tmp/log; rm -f /tmp/{name}"
    params = {"check": f"test -e /tmp/{name}", "apply": f"echo do {name} >>/tmp/log; touch /tmp/{name}; {apply}"}
    return name, "script", params | {"revert": revert or undo}


def log(passes):
    return (passes.root / "tmp/log").read_text().splitlines()


def read(passes, name):
    path = passes.root / "etc" / name
    return path.read_text() if path.exists() else None


def test_steps_run_in_order_and_each_is_skipped_by_its_own_footprint(passes):
    config = samples.with_steps(file("a"), file("left-out", when="false"), file("b"))
    assert passes.summary(config) == ("success", True, True)
    assert [read(passes, name) for name in ("a", "left-out", "b")] == ["text", None, "text"]
    assert passes.summary(config) == ("success", False, False)
    (passes.root / "etc/b").write_text("drift")
    before = passes.ansible_runs
    assert passes.summary(config) == ("success", True, True)
    assert (passes.ansible_runs - before, read(passes, "b")) == (1, "text")


def test_the_first_failure_ends_the_run_and_restarts_stay_pending(passes):
    steps = [file("a", services=["own"]), ("stop", "script", {"check": "false", "apply": "exit 3"}), file("b")]
    [outcome] = passes.apply(samples.with_steps(*steps, services=["shared"]), restart=False)
    assert (outcome.step, outcome.reason, outcome.changed, outcome.restart_pending) == (
        "stop",
        "ScriptFailed",
        True,
        True,
    )
    assert outcome.message.startswith("Step stop: apply exited with")
    assert read(passes, "b") is None

    renamed = ("renamed", *file("a", services=["own"])[1:])
    [outcome] = passes.apply(samples.with_steps(renamed, services=["shared"]), restart=False)
    assert outcome.message == "no changes, restart still pending: own.service, shared.service"


def test_the_restart_of_a_step_that_is_left_out_waits_for_it_and_does_not_hold_up_the_config(passes):
    def pending(when):
        config = samples.with_steps(file("a", services=["own"], when=when), file("b"))
        return passes.apply(config, restart=False)[0].restart_pending

    assert [pending(when) for when in ("true", "false", "true")] == [True, False, True]


def test_a_step_that_needs_an_earlier_one_is_unknown_in_check_mode_and_drift_under_audit(passes):
    edit = ("edit", "line", {"path": "/etc/made", "line": "x"})
    make = ("make", "script", {"check": "test -e /etc/made", "apply": "touch /etc/made"})
    [outcome] = passes.apply(samples.with_steps(make, edit, file("last")), check=True, diff=True)
    assert (outcome.result, outcome.reason, outcome.changed) == ("success", "AfterStep", True)
    assert "the step edit cannot be checked until an earlier one has run" in outcome.message
    assert "/etc/last" in outcome.diff
    assert passes.apply(samples.with_steps(make, edit, enforcement="Audit"))[0].reason == "Drifted"
    assert passes.apply(samples.with_steps(edit, make), check=True)[0].step == "edit"
    assert read(passes, "made") is None


def test_a_rollback_takes_back_only_this_change_and_its_last_step_first(passes):
    assert passes.apply(samples.with_steps(script("kept"), file("app", "good"), **ROLLBACK))[0].result == "success"
    clobbering = script("first", revert="echo undo first >>/tmp/log; echo theirs >/etc/app")
    bad = samples.with_steps(script("kept"), clobbering, file("app", "bad"), file("new"), script("last"), **ROLLBACK)
    [outcome] = passes.apply(bad)
    assert (outcome.rolled_back, outcome.reason) == (True, "HealthCheckFailed")
    assert log(passes) == ["do kept", "do first", "do last", "undo last good", "undo first"]
    assert (read(passes, "app"), read(passes, "new")) == ("good", None)
    assert not (passes.state_dir / "undo").exists()

    assert passes.revert(bad)
    assert log(passes)[5:] == ["undo kept"]
    assert read(passes, "app") is None


def test_a_run_with_nothing_to_do_takes_no_backup(passes, monkeypatch):
    config = samples.with_steps(script("once"), file("app"), **ROLLBACK)
    passes.apply(config)
    monkeypatch.setattr(shutil, "copyfile", None)
    [outcome] = passes.apply(config)
    assert (outcome.reason, outcome.from_footprint) == ("Unchanged", False)


def test_a_step_that_is_not_back_is_named_and_tried_until_the_spec_is_replaced(passes):
    bad = samples.with_steps(script("fine"), script("stuck", revert="test -e /tmp/may"), file("app", "bad"), **ROLLBACK)
    [outcome] = passes.apply(bad)
    assert (outcome.reason, outcome.rolled_back) == ("RollbackFailed", False)
    assert "Not back yet: step stuck." in outcome.message
    assert (log(passes)[2:], read(passes, "app")) == (["undo fine"], None)
    assert passes.apply(bad)[0].reason == "RollbackFailed"

    shutil.copytree(passes.state_dir, saved := passes.state_dir.with_name("saved"), symlinks=True)
    assert passes.apply(samples.with_steps(file("app"), **ROLLBACK))[0].result == "success"

    shutil.rmtree(passes.state_dir)
    saved.rename(passes.state_dir)
    (passes.root / "tmp/may").touch()
    assert passes.apply(bad)[0].rolled_back
    assert log(passes)[2:] == ["undo fine"]


def test_a_step_that_a_rollback_gave_up_is_still_reverted_on_deletion(passes):
    stuck = script("stuck", revert="test -e /tmp/may && rm /tmp/stuck")
    bad = samples.with_steps(stuck, file("app", "bad"), deletionPolicy="Revert", **ROLLBACK)
    passes.apply(bad)
    [home] = passes.state_dir.glob("undo/*")
    (home / "skip-lost").touch()
    assert passes.apply(bad, heeds_rollbacks=True)[0].reason == "RollbackIncomplete"
    (passes.root / "tmp/may").touch()
    assert (passes.revert(bad).reason, (passes.root / "tmp/stuck").exists()) == ("Reverted", False)


def test_the_health_check_of_a_step_that_has_changed_no_longer_depends_on_a_footprint(passes):
    def stop():
        if passes.ansible_runs == 2:
            raise CancelledError

    (passes.root / "etc/same").write_text("text")
    config = samples.with_steps(file("app", "bad"), file("same"), healthCheck=CHECK)
    passes.after_role = stop
    with pytest.raises(CancelledError):
        passes.apply(config)
    assert Journal(passes.state_dir).read("default/sample").check == PendingCheck()


@pytest.mark.parametrize("runs", [1, 2, 3, 4, 5])
def test_a_change_that_is_cut_off_at_any_step_ends_wholly_old(passes, runs):
    (passes.root / "etc/app").write_text("old")
    bad = samples.with_steps(script("a"), file("app", "bad"), script("b"), **ROLLBACK)

    def stop():
        if passes.ansible_runs == runs:
            raise CancelledError

    passes.after_role = stop
    with pytest.raises(CancelledError):
        passes.apply(bad)
    assert passes.apply(bad)[0].rolled_back
    assert (read(passes, "app"), [*passes.root.glob("tmp/[ab]")]) == ("old", [])
    assert not Journal(passes.state_dir).read("default/sample").unfinished


def test_a_revert_takes_the_steps_in_reverse_and_one_that_leaves_the_list_at_once(passes):
    def config(*steps):
        return samples.with_steps(*steps, deletionPolicy="Revert")

    passes.apply(config(script("a"), file("app"), file("gone"), script("b")))
    now = config(script("a"), ("renamed", *file("app")[1:]), script("b"))
    assert passes.apply(now, check=True)[0].reason == "AfterStep"
    assert passes.apply(now)[0].changed
    assert (read(passes, "app"), read(passes, "gone")) == ("text", None)
    assert len(Originals(passes.state_dir).of_config("default/sample")) == 3
    assert not passes.apply(now)[0].changed

    assert passes.revert(now).reason == "Reverted"
    assert (log(passes)[2:], read(passes, "app")) == (["undo b text", "undo a"], None)


def test_under_orphan_a_step_that_leaves_stays_even_if_the_policy_changes_later(passes):
    passes.apply(samples.with_steps(file("a"), file("b")))
    passes.apply(samples.with_steps(file("a")))
    assert not passes.apply(samples.with_steps(file("a"), deletionPolicy="Revert"))[0].changed
    assert read(passes, "b") == "text"


def test_a_rollback_brings_back_the_file_of_a_step_that_left(passes):
    passes.apply(samples.with_steps(file("app"), file("gone"), deletionPolicy="Revert"))
    assert passes.apply(samples.with_steps(file("app", "bad"), deletionPolicy="Revert", **ROLLBACK))[0].rolled_back
    assert read(passes, "gone") == "text"
    passes.apply(samples.with_steps(file("app"), deletionPolicy="Revert"))
    assert read(passes, "gone") is None


def test_moving_configs_into_steps_changes_nothing_and_keeps_the_originals(passes):
    (passes.root / "etc/app").write_text("first")
    block = ("block", "block", {"path": "/etc/other", "content": "x", "create": "true"})
    old = [
        samples.nodeconfig(name, type=type, params=params, deletionPolicy="Revert")
        for name, type, params, *_ in (("sample", *file("app")[1:]), ("sample-block", *block[1:]))
    ]
    passes.apply(*old)
    new = samples.with_steps(file("app"), block, deletionPolicy="Revert", services=["app"])
    outcomes = passes.apply(old[1], new, reverting=["sample-block"], restart=False)
    assert [(each.result, each.changed, each.restart_pending) for each in outcomes] == [("success", False, False)] * 2
    passes.revert(new, restart=False)
    assert (read(passes, "app"), read(passes, "other")) == ("first", None)


def test_a_pending_handler_follows_its_role_into_a_step_and_through_a_rename(passes, tmp_path):
    task = {"ansible.builtin.copy": {"content": "x", "dest": "/etc/made", "mode": "0644"}, "notify": "reload"}
    handler = "- {name: reload, ansible.builtin.shell: test -e /tmp/may && echo reloaded >>/tmp/log}"
    samples.write_role(tmp_path, "mine", task, files={"handlers/main.yml": handler})
    assert passes.apply(samples.nodeconfig(type="mine"))[0].result == "error"
    assert passes.apply(samples.with_steps(("first", "mine", {})))[0].result == "error"
    (passes.root / "tmp/may").touch()
    assert passes.apply(samples.with_steps(("second", "mine", {})))[0].result == "success"
    assert (log(passes), [*passes.state_dir.glob("handlers/*")]) == (["reloaded"], [])


def test_a_step_conflicts_as_a_config_does(passes):
    older = samples.with_steps(file("a"), file("app"), name="older")
    _, younger = passes.apply(older, samples.with_steps(file("b"), file("app", "other")))
    assert younger.message.startswith("Step app: /etc/app is owned by the older NodeConfig default/older (step app).")
    assert (younger.step, read(passes, "b")) == ("app", None)


def test_only_a_step_that_can_reach_a_secret_is_hidden(passes):
    source = [{"name": "token", "secretKeyRef": {"name": "s", "key": "k"}}]
    config = samples.with_steps(file("open", "plain"), file("closed", "{{ .Values.token }}"), valuesFrom=source)
    [outcome] = passes.apply(config, inputs=(InputVersion("Secret", "s", "u", "1", {"k": b"hunter22"}),), diff=True)
    assert ("+plain" in outcome.diff, "hunter22" in outcome.diff, read(passes, "closed")) == (True, False, "hunter22")
    assert not [each for each in passes.state_dir.rglob("*") if each.is_file() and b"hunter22" in each.read_bytes()]
