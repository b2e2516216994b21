"""A change of four steps on a booted host, with Keel killed at each of them, forward and back."""

import json
import sys
from pathlib import Path

import pytest

from keel.state.journal import Journal
from tests import samples
from tests.bed import commands
from tests.bed import host as hosts

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
SLEEPS = "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
READS = SLEEPS.replace("[Install]", "ExecStartPre=/bin/cp /etc/app.conf /run/app.read\n[Install]")
FORWARD = ["mark:main", "conf:main", "unit:main", "running:main"]
BACK = ["unit:before_revert", "running:revert", "unit:revert", "mark:revert"]
OLD = {"mark": "", "conf": "old", "read": "old", "new": "inactive", "idle": "inactive", "units": "", "open": ""}
NEW = OLD | {"mark": "/etc/mark", "conf": "good", "read": "good", "new": "active", "idle": "active"}
NEW["units"] = "multi-user.target.wants/idle.service multi-user.target.wants/new.service new.service"


@pytest.fixture(scope="module")
def booted():
    with hosts.running(name="steps-host") as host:
        (host.root / "etc/app.conf").write_text("old")
        host.add_unit("app.service", READS)
        host.add_unit("idle.service", SLEEPS, start=False)
        host.run("systemctl", "enable", "app")
        yield host


@pytest.fixture
def host(booted):
    reset = """systemctl disable --now idle; systemctl disable --now new; printf old >/etc/app.conf
    rm -rf /var/lib/keel /etc/mark /etc/systemd/system/new.service; systemctl daemon-reload
    systemctl reset-failed; systemctl restart app"""
    booted.run("sh", "-c", reset)
    assert picture(booted) == OLD
    return booted


def change(content):
    return samples.with_steps(
        ("mark", "script", {"check": "test -e /etc/mark", "apply": "touch /etc/mark", "revert": "rm -f /etc/mark"}),
        ("conf", "file", {"path": "/etc/app.conf", "content": content}, {"services": ["app"]}),
        ("unit", "systemd_unit", {"unit": "new.service", "content": SLEEPS, "enabled": "true", "active": "true"}),
        ("running", "service", {"unit": "idle", "state": "started", "enabled": "true"}),
        healthCheck={"command": "grep -q good /run/app.read", "timeout": "1ms"},
        onFailureStrategy="rollback",
    )


def run(host, *configs, killed_at="", **settings):
    program = ["env", "-C", REPOSITORY, sys.executable, "-m", "tests.rollback.dying_steps", killed_at]
    done = commands.run(*host.pod(*program), stdin=json.dumps([configs, settings]), check=not killed_at)
    assert (done.returncode in (-9, 137)) == bool(killed_at), done
    return None if killed_at else json.loads(done.stdout)


def picture(host):
    script = """echo $(ls /etc/mark); echo $(cat /etc/app.conf); echo $(cat /run/app.read); systemctl is-active new idle
    cd /etc/systemd/system; echo $(find . -name new.service -o -path '*wants/idle.service' | cut -c3- | sort)
    echo $(ls /var/lib/keel/undo; ls . /run/systemd/system | grep keel-undo)"""
    return dict(zip(OLD, host.run("sh", "-c", script).stdout.splitlines(), strict=True))


def rolled_back(host):
    return Journal(host.root / "var/lib/keel").read("default/sample").rolled_back


def test_a_good_change_that_is_killed_at_each_step_ends_wholly_new(host):
    restarted = None
    for moment in FORWARD:
        run(host, change("good"), killed_at=moment)
        restarted = host.invocation_id("app") if moment == "unit:main" else restarted
    [outcome] = run(host, change("good"))
    assert (outcome["result"], outcome["restart_pending"], picture(host)) == ("success", False, NEW)
    assert host.invocation_id("app") == restarted


def test_a_rollback_that_is_killed_at_each_step_ends_wholly_old(host):
    for moment in BACK:
        run(host, change("bad"), killed_at=moment)
        assert rolled_back(host) is None
    run(host)
    assert (rolled_back(host).reason, rolled_back(host).is_whole, picture(host)) == ("HealthCheckFailed", True, OLD)


@pytest.mark.parametrize(("event", "reason"), [("timer", "DeadlinePassed"), ("reboot", "RebootedInChange")])
def test_the_host_alone_restores_the_files_and_the_next_keel_the_rest(host, event, reason):
    run(host, change("good"), killed_at=FORWARD[-1])
    if event == "reboot":
        host.reboot()
    else:
        [timer] = host.run("sh", "-c", "cd /run/systemd/system; ls keel-undo-*.timer").stdout.split()
        host.run("systemctl", "start", timer.replace(".timer", ".service"))
    half = picture(host)
    assert (half["conf"], half["read"], half["mark"], rolled_back(host)) == ("old", "old", "/etc/mark", None)

    run(host)

    assert (rolled_back(host).reason, rolled_back(host).is_whole, picture(host)) == (reason, True, OLD)


def test_a_rollback_restarts_only_the_units_of_steps_that_changed_something(host):
    before = host.invocation_id("app")
    failing = {"check": "false", "apply": "touch /etc/mark; exit 1", "revert": "rm -f /etc/mark"}
    config = samples.with_steps(
        ("same", "file", {"path": "/etc/app.conf", "content": "old"}, {"services": ["app"]}),
        ("fails", "script", failing),
        ("never", "file", {"path": "/etc/never", "content": "x"}, {"services": ["app"]}),
        onFailureStrategy="rollback",
    )
    [outcome] = run(host, config)
    assert (outcome["rolled_back"], outcome["step"], outcome["restart_pending"]) == (True, "fails", False)
    assert (picture(host), host.invocation_id("app")) == (OLD, before)


def test_a_reverted_step_does_not_restart_its_unit_on_a_host_that_is_half_reverted(host):
    def config(*steps):
        return samples.with_steps(*steps, deletionPolicy="Revert")

    def conf(name):
        return name, "file", {"path": f"/etc/new-{name}.conf", "content": "x"}, {"services": ["new"]}

    needs_one = SLEEPS.replace("[Install]", "ExecStartPre=/bin/sh -c 'ls /etc/new-*.conf'\n[Install]")
    unit = ("unit", "systemd_unit", {"unit": "new.service", "content": needs_one})
    run(host, config(unit, conf("a")))
    [outcome] = run(host, config(unit, conf("b")))
    assert (outcome["result"], outcome["restarted"], outcome["restart_pending"]) == ("success", ["new.service"], False)
    [outcome] = run(host, config(unit, conf("b")), reverting=["sample"])
    assert (outcome["reason"], outcome["restart_pending"], picture(host)) == ("Reverted", False, OLD)
