"""Rollbacks of the type package, judged by the real apt and dnf."""

import contextlib

import pytest

from tests import samples
from tests.bed import agents, fleets, needs, packages, supply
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
    host = boot(manager, shipper.root)
    host.run("systemctl", "start", "shipper")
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
        assert (done.reason, done.rolled_back) == ("PackageManagerFailed", True), done.message
        assert "exited unexpectedly" in done.message
        assert [line for line in shipper.state(host, "apt") if "codec" not in line] == before
        assert (versions(host), codec.read_text(), host.run("dpkg", "--audit").stdout) == (
            ["1.0", "1.0", None],
            "ours\n",
            "",
        )


def test_units_that_only_a_step_names_return_to_their_state_or_the_status_says_so(boot):
    def upgrade(*steps, version="3.0"):
        return keel("apply", samples.with_steps(package(version=version), *steps, **ROLLBACK))

    def service(name, **params):
        return name, "service", {"unit": name, **params}

    host = with_version_1(boot, "apt")
    for name in ("bystander", "tuned", "own", "idle"):
        host.add_unit(name, samples.KEEP_RUNNING, start=name != "idle")
    started = host.invocation_id("bystander")
    dropin = "tuned", "systemd_unit", {"unit": "tuned.service", "dropin": "nice", "content": "[Service]\nNice=1\n"}
    file = "file", "file", {"path": "/etc/own", "content": ""}, {"services": ["own"]}
    look = ("sh", "-c", "systemctl is-active shipper bystander tuned own idle; :")
    with reverting.passes_in(host) as keel:
        # The upgrade fails, and leaves its unit dead. No later step runs.
        (host.root / "etc/shipper.conf").write_text("format: v1\nsink: ours\n")
        hook = host.root / "var/lib/dpkg/info/shipper.prerm"
        hook.write_text("#!/bin/sh\nsystemctl stop tuned own; systemctl start idle\n")
        hook.chmod(0o755)
        done = upgrade(service("shipper"), service("bystander"), dropin, file, service("idle"))
        assert (done.reason, done.rolled_back) == ("PackageManagerFailed", True), done.message
        assert host.run(*look).stdout.split() == [*["active"] * 4, "inactive"]
        assert host.invocation_id("bystander") == started

        # The step stops the unit, which can start again only with its old package. Then it cannot start at all.
        stop = service("shipper", state="stopped")
        done = upgrade(stop, script("fail", "false"), version="2.0")
        assert (done.reason, host.run(*look).stdout.split()[0]) == ("ScriptFailed", "active"), done.message
        (host.root / "etc/shipper.conf").write_text("spoilt\n")
        done = upgrade(service("shipper"))
        assert done.reason == "RollbackIncomplete", done.message
        assert "step shipper. shipper.service will not start." in done.message


def test_on_apt_the_cache_serves_and_what_others_have_on_the_host_stays(boot):
    host = with_version_1(boot, "apt")
    before, upgrade = shipper.state(host, "apt"), package(version="2.0")
    host.run("sh", "-ec", f"mv {shipper.REPOSITORY}/shipper-lib_1.0-1_all.deb /srv")
    shipper.index(host, "apt")
    (sources := host.root / "etc/apt/sources.list").write_text("")
    host.run("sh", "-ec", f"cp {shipper.REPOSITORY}/shipper_1.0-1_all.deb /var/cache/apt/archives; apt-get update")
    entry = f"deb [trusted=yes] copy:{shipper.REPOSITORY} ./\n"
    repository = "repository", "file", {"path": "/etc/apt/sources.list", "content": entry}
    with reverting.passes_in(host) as keel:
        # Only with the repository of the first step does it show that the dependency would be replaced.
        done = keel("apply", samples.with_steps(repository, upgrade, **FAILING))
        assert (done.reason, "would need shipper-lib 1.0-1" in done.message) == ("BackupFailed", True), done.message
        assert (done.rolled_back, sources.read_text(), shipper.state(host, "apt")) == (True, "", before)

        # Another tool installs a package during Keel's refresh, and the new package's purge would take a directory.
        host.run("sh", "-ec", "mv /srv/shipper-lib_1.0-1_all.deb /var/cache/apt/archives; rm /var/lib/apt/lists/*_*")
        hook = f'APT::Update::Post-Invoke {{"! [ -s /etc/apt/sources.list ] || dpkg -i {shipper.BYSTANDER}";}};'
        (host.root / "etc/apt/apt.conf.d/meanwhile").write_text(hook)
        host.run("sh", "-ec", f"mkdir {shipper.DATA}; touch {shipper.DATA}/ours")
        done = keel("apply", samples.with_steps(repository, upgrade, script("fail", "false"), **ROLLBACK))
        assert (done.reason, versions(host)) == ("ScriptFailed", ["1.0", "1.0", None]), done.message
        assert packages.installed(host.root, "bystander") == "1.0"
        assert (host.root / f".{shipper.DATA}/ours").exists()

        needy = script("needy", f"dpkg -i {shipper.REPOSITORY}/needy_1.0-1_all.deb; false")
        done = keel("apply", samples.with_steps(repository, upgrade, needy, **ROLLBACK))
        assert (done.reason, "It would remove needy" in done.message) == ("RollbackIncomplete", True), done.message
        assert (versions(host), packages.installed(host.root, "needy")) == (["2.0", "2.0", "1.0"], "1.0")


def test_on_dnf_the_cache_serves_and_only_the_repositorys_own_key_is_removed(boot):
    needs.tool("gpg")
    host = with_version_1(boot, "dnf")
    cached = "/var/cache/dnf/gone-0/packages"
    host.run("sh", "-ec", f"mkdir -p {cached}; find /srv -name 'shipper-lib-1.0-1*' -exec mv -t {cached} {{}} +")
    shipper.index(host, "dnf")
    with supply.signing() as vendor, supply.signing() as other, reverting.passes_in(host) as keel:
        (host.root / "srv/other.asc").write_text(other.key)
        params = {"repository_name": "vendor", "url": f"file://{shipper.REPOSITORY}", "key": vendor.key}
        keys = script("keys", "rpm --import /etc/pki/rpm-gpg/keel-vendor.asc /srv/other.asc && touch /imported; false")
        steps = package(version="2.0"), ("repository", "package_repository", params), keys
        done = keel("apply", samples.with_steps(*steps, **ROLLBACK))
    assert (done.reason, versions(host)) == ("ScriptFailed", ["1.0", "1.0", None]), done.message
    left = host.run("rpm", "-q", "gpg-pubkey").stdout
    host.run("rpm", "--import", "/srv/other.asc")
    assert ((host.root / "imported").exists(), len(left.split())) == (True, 1)
    assert host.run("rpm", "-q", "gpg-pubkey").stdout == left


def test_a_manager_that_cannot_roll_back_refuses_by_name_before_the_change(boot):
    host = boot("pacman")
    with reverting.passes_in(host) as keel:
        done = keel("apply", samples.with_steps(package("keel-demo"), **ROLLBACK))
    assert (done.reason, "with pacman" in done.message) == ("BackupFailed", True), done.message
    assert packages.installed(host.root, "keel-demo") is None
