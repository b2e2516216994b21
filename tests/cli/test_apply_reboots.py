"""`keel apply` and reboots. The root has no init, so a boot is a new boot ID in a file."""

import dataclasses
import json
from datetime import timedelta
from unittest import mock

import pytest

from keel.api.v1 import nodeconfig
from keel.errors import KeelError
from keel.reconcile.maintenance.local import LocalReboots
from keel.reconcile.outcome import Outcome
from keel.state import history
from keel.state.journal import Journal, RebootCause, Reboots, Record
from tests import samples
from tests.bed import kernel
from tests.cli.running import keel, manifest, save
from tests.maintenance import simulation

BOOT_ID = "/proc/sys/kernel/random/boot_id"
CONFIG = nodeconfig.parse(samples.nodeconfig("a", disruption="Reboot"))
PENDING = {"default/a": Outcome(CONFIG.ref, "success", "", "", reboot_pending=True)}
FAILED = {"default/b": Outcome(CONFIG.ref, "error", "", "")}


def test_a_reboot_stays_pending_and_holds_back_a_dependent_until_the_root_has_booted(tmp_path):
    root = tmp_path / "root"
    kernel.put(root, BOOT_ID, "first")
    documents = manifest("a", spec={"disruption": "Reboot"}), manifest("b", spec={"dependsOn": [{"name": "a"}]})
    apply = ["apply", "-f", save(tmp_path, *documents), "--root", root]

    plain = keel(*apply)
    assert (plain.returncode, [line.split()[0] for line in plain.stdout.splitlines()]) == (0, ["changed", "skipped"])
    assert "A reboot is pending; use --reboot." in plain.stdout

    unbooted = keel(*apply, "--reboot", "-o", "json")
    assert (unbooted.returncode, unbooted.stderr, (root / "etc/b").exists()) == (0, "", False)
    assert [each.get("rebootPending") for each in json.loads(unbooted.stdout)] == [True, None]

    kernel.put(root, BOOT_ID, "second")
    after = json.loads(keel(*apply, "--reboot", "-o", "json").stdout)
    assert [(each["changed"], each.get("rebootPending")) for each in after] == [(False, None), (True, None)]


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A booted host, with the record of a config that needs a trial boot."""
    trial = simulation.Trial()
    trial.requests, trial.busy = [], ""
    monkeypatch.setattr("keel.reconcile.maintenance.host.Trial", lambda _: trial)
    monkeypatch.setattr("keel.host.systemctl.runs_in", lambda _: True)
    monkeypatch.setattr("keel.host.reboot.request", trial.requests.append)
    monkeypatch.setattr("keel.host.reboot.busy", lambda _: trial.busy)
    known = Reboots(revision="r", pending={"/arguments": RebootCause(message="", trial=True)})
    Journal(tmp_path).write(Record(config="default/a", reboots=known))
    return trial


@pytest.mark.parametrize(
    ("outcomes", "busy", "words"),
    [pytest.param(FAILED, "", "default/b failed", id="a-failure"), pytest.param({}, "dpkg", "for dpkg", id="busy")],
)
def test_no_reboot_follows_a_failure_or_interrupts_the_package_manager(tmp_path, host, outcomes, busy, words):
    host.busy = busy
    with pytest.raises(KeelError, match=words):
        LocalReboots(tmp_path, tmp_path).reboot([CONFIG], PENDING | outcomes, timedelta(0))
    assert (host.requests, host.now) == ([], "none")


def test_a_trial_is_committed_only_by_a_run_in_which_its_config_succeeds_and_none_fails(tmp_path, host):
    reboots = LocalReboots(tmp_path, tmp_path)
    assert reboots.reboot([CONFIG], PENDING, timedelta(minutes=1))
    assert (host.requests, host.now) == ([tmp_path], "armed")
    host.now = "booted"

    not_restarted = {key: dataclasses.replace(each, restart_pending=True) for key, each in PENDING.items()}
    refused = (({}, "default/a was not applied"), (not_restarted, "restarts"), (PENDING | FAILED, "default/b failed"))
    for outcomes, words in refused:
        with pytest.raises(KeelError, match=words):
            reboots.commit(outcomes)
    assert host.now == "booted"
    assert (reboots.commit(PENDING), host.now) == (True, "none")


def test_a_trial_that_has_fallen_back_holds_back_its_revision(tmp_path, host):
    reboots = LocalReboots(tmp_path, tmp_path)
    reboots.reboot([CONFIG], PENDING, timedelta(minutes=1))
    host.now = "fell_back"
    reboots.before()
    assert (Journal(tmp_path).read("default/a").holds_back("r", None).reason, host.now) == ("TrialBootFailed", "none")


def test_a_reboot_that_is_refused_leaves_no_trial_armed(tmp_path, host, monkeypatch):
    monkeypatch.setattr("keel.host.reboot.request", mock.Mock(side_effect=KeelError(reason="X", message="Refused.")))
    monkeypatch.setattr("keel.host.systemd.Systemd.is_shutting_down", lambda _: False)
    with pytest.raises(KeelError, match="Refused"):
        LocalReboots(tmp_path, tmp_path).reboot([CONFIG], PENDING, timedelta(minutes=1))
    assert host.now == "none"


def test_a_reboot_and_its_failed_trial_are_in_the_history(tmp_path, host):
    reboots = LocalReboots(tmp_path, tmp_path)
    assert reboots.reboot([CONFIG], PENDING, timedelta(minutes=1))
    host.state = lambda: "fell_back"
    reboots.before()
    found = [(each.config, each.action, each.reason) for each in history.parse(history.lines(tmp_path)).entries]
    assert found == [
        ("default/a", "reboot-requested", "RebootRequired"),
        ("default/a", "rolled-back", "TrialBootFailed"),
    ]
