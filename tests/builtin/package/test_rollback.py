"""Rollbacks of the type package, judged by the real apt and dnf."""

import contextlib

import pytest

from tests import samples
from tests.bed import agents, fleets, packages
from tests.builtin import reverting
from tests.builtin.package import shipper

pytestmark = pytest.mark.slow

ROLLBACK = {"onFailureStrategy": "rollback", "timeout": "2m"}
FAILING = ROLLBACK | {"healthCheck": {"command": "false", "timeout": "1ms"}}


def package(name="shipper", **params):
    return "package", "package", {"package_name": name, **params}


def script(name, apply):
    return name, "script", {"check": "false", "apply": apply, "revert": ":"}


def with_version_1(boot, manager):
    host = boot(manager)
    shipper.build(host, manager)
    install = "apt-get install -y shipper=1.0-1 shipper-lib=1.0-1; apt-mark auto shipper-lib"
    if manager == "dnf":
        install = "dnf -y install shipper-1.0 shipper-lib-1.0; dnf mark remove shipper-lib"
    host.run("sh", "-ec", f"{install}; systemctl start shipper")
    return host


def versions(host):
    return [packages.installed(host.root, name) for name in ("shipper", "shipper-lib", "shipper-codec")]


@pytest.mark.parametrize("manager", ["apt", "dnf"])
def test_one_node_tries_a_bad_upgrade_and_ends_as_it_was_and_the_other_is_never_touched(boot, manager, tmp_path):
    def spec(version, text):
        return samples.with_steps(
            package(version=version),
            ("config", "file", {"path": "/etc/shipper.conf", "content": f"format: {text}\nsink: logs.example\n"}),
            ("running", "service", {"unit": "shipper", "enabled": "true"}),
            services=["shipper"],
            healthCheck={"command": "systemctl is-active shipper", "timeout": "5s"},
            rollout={"maxUnavailable": 1},
            deletionPolicy="Revert",
            **ROLLBACK,
        )["spec"]

    hosts = {name: with_version_1(boot, manager) for name in ("first", "second")}
    with fleets.running(tmp_path) as fleet, contextlib.ExitStack() as stack:
        for name, host in hosts.items():
            fleet.plane.request("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": fleets.READY})
            agent = agents.Agent(fleet.plane, fleet.namespace, tmp_path / name, host=host, node=name)
            stack.callback(agent.close)
            fleet.agents.append(agent.start(ready=False))
        agent.create("shipper", type=None, **spec("1.0", "v1"))
        fleet.wait_for_completion("shipper")
        before = {name: (shipper.state(host, manager), host.invocation_id("shipper")) for name, host in hosts.items()}
        runs = {each.node: len(each.runs("shipper")) for each in fleet.agents}

        agent.edit("shipper", **spec("2.0", "v22"))
        fleet.wait_for("shipper", "Stalled")
        tried, spared = sorted(fleet.agents, key=lambda each: each.entry("shipper")["phase"] != "RolledBack")
        spared.catch_up()

        entry = tried.entry("shipper")
        assert (entry["phase"], entry["reason"]) == ("RolledBack", "RestartFailed"), entry
        assert fleet.contents("/etc/shipper.conf") == ["format: v1\nsink: logs.example\n"] * 2
        for name, host in hosts.items():
            assert (shipper.state(host, manager), versions(host)) == (before[name][0], ["1.0", "1.0", None])
            assert host.run("systemctl", "is-active", "shipper").stdout == "active\n"
            assert (host.invocation_id("shipper") == before[name][1]) == (name == spared.node)
        log = "var/log/dpkg.log" if manager == "apt" else "var/log/dnf.rpm.log"
        assert ["shipper-codec" in (each.root / log).read_text() for each in (tried, spared)] == [True, False]
        assert not any(each["changed"] for each in spared.runs("shipper")[runs[spared.node] :])


@pytest.mark.parametrize("manager", ["apt", "dnf"])
def test_versions_holds_and_marks_return_without_a_repository_or_else_the_change_is_refused(boot, manager):
    host = with_version_1(boot, manager)
    host.run(*(("apt-mark", "hold") if manager == "apt" else ("dnf", "versionlock", "add")), "shipper")
    before, upgrade = shipper.state(host, manager), package("shipper=2.0\nshipper-lib", hold="false")
    drop = f"mv {shipper.REPOSITORY} /srv/gone; rm -f /var/cache/apt/archives/*.deb"
    with reverting.passes_in(host) as keel:
        done = keel("apply", samples.with_steps(upgrade, script("drop", f"{drop}; false"), **FAILING))
        assert (done.reason, done.rolled_back) == ("ScriptFailed", True), done.message
        assert (shipper.state(host, manager), versions(host)) == (before, ["1.0", "1.0", None])
        assert not (host.root / "etc/shipper-codec.conf").exists()

        host.run("sh", "-ec", f"mv /srv/gone {shipper.REPOSITORY}; find /srv -name 'shipper-lib?1.0-1*' -delete")
        shipper.index(host, manager)
        done = keel("apply", samples.with_steps(script("first", "touch /begun"), upgrade, **FAILING))
        assert (done.reason, "would need shipper-lib 1.0-1" in done.message) == ("BackupFailed", True), done.message
        assert ((host.root / "begun").exists(), shipper.state(host, manager)) == (False, before)


def test_on_apt_a_failed_or_interrupted_upgrade_goes_back_and_earlier_configuration_stays(boot):
    host = with_version_1(boot, "apt")
    (host.root / "etc/shipper.conf").write_text("format: v1\nsink: ours\n")
    (codec := host.root / "etc/shipper-codec.conf").write_text("ours\n")
    before = shipper.state(host, "apt")
    with reverting.passes_in(host) as keel:
        done = keel("apply", samples.with_steps(package(version="3.0"), services=["shipper"], **ROLLBACK))
        assert (done.reason, done.rolled_back) == ("PackageManagerFailed", True), done.message
        assert (shipper.state(host, "apt"), host.run("systemctl", "is-active", "shipper").stdout) == (
            before,
            "active\n",
        )

        # The old package's postrm runs while dpkg is in the middle of the unpack.
        postrm = host.root / "var/lib/dpkg/info/shipper.postrm"
        postrm.write_text('#!/bin/sh\nrm "$0"; kill -9 $PPID\n')
        postrm.chmod(0o755)
        done = keel("apply", samples.with_steps(package(version="2.0"), **ROLLBACK))
        assert (done.reason, done.rolled_back, postrm.exists()) == ("PackageManagerFailed", True, False), done.message
        assert [line for line in shipper.state(host, "apt") if "codec" not in line] == before
        assert (versions(host), codec.read_text(), host.run("dpkg", "--audit").stdout) == (
            ["1.0", "1.0", None],
            "ours\n",
            "",
        )


def test_a_manager_that_cannot_roll_back_refuses_by_name_before_the_change(boot):
    host = boot("pacman")
    with reverting.passes_in(host) as keel:
        done = keel("apply", samples.with_steps(package("keel-demo"), **ROLLBACK))
    assert (done.reason, "with pacman" in done.message) == ("BackupFailed", True), done.message
    assert packages.installed(host.root, "keel-demo") is None
