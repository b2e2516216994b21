"""Upgrades by the real apt, dnf and zypper, as dpkg and rpm see them."""

import functools

import pytest

from tests.bed import packages
from tests.builtin.package_upgrade import hosts

pytestmark = pytest.mark.slow

NEEDY = "keel-needy-with-a-name-that-is-too-long-for-one-row"
KERNEL = {"linux-image-cloud": "2.0", f"linux-image-{hosts.NEW_KERNEL}": "2.0"}
HOLD = {
    "apt": ("apt-mark", "hold", "keel-held"),
    "dnf": ("sh", "-c", "echo 'keel-held-0:1.0-1.*' >/etc/dnf/plugins/versionlock.list"),
    "zypper": ("zypper", "addlock", "keel-held"),
}
ONLY_DEMO = {"exclude": ["keel-[!d]*", "linux-*"]}  # Each update that is in the way costs a simulation.
every_manager = pytest.mark.parametrize("manager", hosts.MANAGERS)


def files(root, *tops):
    found = (path for top in tops for path in (root / top).rglob("*") if path.is_file() and not path.is_symlink())
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in found}


@every_manager
def test_only_security_updates_and_then_all_spare_what_is_held_excluded_or_in_the_way(new_host, manager):
    host = new_host(manager)
    host.run(*HOLD[manager])
    expected, settings = host.versions(), files(host.root, "etc/apt", "etc/dnf", "etc/zypp")

    done = host.ensure(exclude=["keel-ex*"])
    assert done.outcome == (None, True), done.message
    expected |= {"keel-demo": "2.0", NEEDY: "2.0", "keel-lib": "2.0"} | (KERNEL if manager == "apt" else {})
    assert host.versions() == expected
    assert {"-keel-demo 1.0-1", "+keel-demo 2.0-1"} <= set(done.diff.splitlines())
    assert any("keel-tied" in each for each in done.notices), done.notices

    done = host.ensure(upgrade="all")
    assert done.outcome == (None, True), done.message
    expected |= {"keel-plain": "2.0", "keel-extra": "2.0"} | ({"keel-demo": "3.0"} if manager == "apt" else {})
    assert host.versions() == expected
    done = host.ensure(upgrade="all", dry=True)
    assert done.outcome == (None, False)
    if manager != "zypper":  # It tells only of patches.
        assert all(name in " ".join(done.notices) for name in ("keel-tied", "keel-greedy")), done.notices
    assert files(host.root, "etc/apt", "etc/dnf", "etc/zypp") == settings


@every_manager
def test_only_the_check_before_maintenance_refreshes_and_downloads(new_host, manager):
    host = new_host(manager)
    if manager != "zypper":  # There each exclusion is another patch in the way.
        host.ensure = functools.partial(host.ensure, **ONLY_DEMO)
    before, cached = host.versions(), lambda: files(host.root, "var/cache", "var/lib/apt", "var/log/apt", "tmp")
    empty = cached()
    host.ensure(dry=True)
    assert cached() == empty

    prepared = host.ensure(dry=True, prepares=True)
    assert (prepared.reason, "+keel-demo 2.0-1\n" in prepared.diff) == (None, True), prepared.message
    if manager != "dnf":  # It installs from a local repository with no copy.
        assert any(path.name.startswith(("keel-demo_2.0", "keel-demo-2.0")) for path in cached())

    database = packages.database(host.root)
    filled = {path: each for path, each in cached().items() if path.name != "expired_repos.json"}
    assert host.ensure(dry=True).diff == prepared.diff
    assert {path: each for path, each in cached().items() if path.name != "expired_repos.json"} == filled
    assert (packages.database(host.root), host.versions()) == (database, before)


@every_manager
def test_a_host_with_a_repository_down_or_no_security_data_fails_and_is_not_called_up_to_date(new_host, manager):
    host = new_host(manager)
    file = hosts.repository_file(host.root, manager)
    if manager != "apt":  # As some distributions set it.
        file.write_text(f"{file.read_text()}skip_if_unavailable=1\n".replace(hosts.REPOSITORY, "srv/down"))
        assert host.ensure(upgrade="all").outcome == ("RefreshFailed", False)
    rpms = f"[plain]\nbaseurl=file://{packages.REPOSITORY}\nenabled=1\ngpgcheck=0\n"
    file.write_text(file.read_text().splitlines(keepends=True)[0] if manager == "apt" else rpms)
    done = host.ensure()
    assert (done.outcome, "upgrade: all" in done.message) == (("NoSecurityMetadata", False), True)


def test_apt_keeps_an_edited_conffile_its_marks_and_its_own_pins(host):
    host.ensure = functools.partial(host.ensure, exclude=["keel-cni", "keel-greedy", "keel-tied"])
    (host.root / "etc/keel-demo.conf").write_text("mine\n")
    hosts.put(host.root / "etc/apt/preferences", "Package: keel-extra\nPin: version 1.0*\nPin-Priority: 1001")
    hosts.put(host.root / "etc/apt/preferences.d/no", "Package: keel-demo\nPin: version 2.0*\nPin-Priority: -1\n")
    assert host.ensure().outcome == (None, True)
    assert [host.versions()[name] for name in ("keel-demo", "keel-extra")] == ["1.0", "1.0"]
    assert host.ensure(upgrade="all").outcome == (None, True)
    assert [host.versions()[name] for name in ("keel-demo", "keel-extra")] == ["3.0", "1.0"]
    assert (host.root / "etc/keel-demo.conf").read_text() == "mine\n"
    automatic = set(host.run("apt-mark", "showauto").stdout.split())
    assert automatic >= {"keel-lib", "keel-plain", f"linux-image-{hosts.NEW_KERNEL}"}


def test_an_excluded_package_is_not_installed_for_another_either(host):
    assert host.ensure(exclude=["linux-image-6*", "keel-[!d]*"]).outcome == (None, True)
    assert (host.versions()["linux-image-cloud"], (host.root / f"boot/vmlinuz-{hosts.NEW_KERNEL}").exists()) == (
        "1.0",
        False,
    )


def test_an_upgrade_that_failed_half_way_stays_a_failure_until_it_is_finished(host):
    (host.root / hosts.BREAK).touch()
    assert host.ensure(**ONLY_DEMO).outcome == ("PackageManagerFailed", True)
    assert host.ensure(dry=True, **ONLY_DEMO).diff == "finish installing keel-demo 2.0-1\n"
    assert host.ensure(**ONLY_DEMO).reason == "PackageStateWrong"
    (host.root / hosts.BREAK).unlink()
    assert (host.ensure(**ONLY_DEMO).outcome, host.versions()["keel-demo"]) == ((None, True), "2.0")


def test_an_upgrade_that_was_cut_off_before_a_dependency_arrived_is_finished(host):
    host.run("dpkg", "--unpack", f"/{hosts.REPOSITORY}/{NEEDY}_2.0-1_all.deb")
    expected = host.versions() | {NEEDY: "2.0", "keel-lib": "2.0"}
    done = host.ensure(exclude=["keel-[cdeght]*", "linux-*"])
    assert (done.outcome, host.versions()) == ((None, True), expected), done.message


def test_a_dpkg_that_was_killed_between_two_packages_lets_the_check_ask_for_the_run_that_recovers(host):
    (journal := host.root / "var/lib/dpkg/updates/0000").touch()
    done = host.ensure(dry=True, prepares=True, **ONLY_DEMO)
    assert (done.outcome, journal.exists()) == ((None, True), True), done.message
    assert (host.ensure(**ONLY_DEMO).outcome, host.versions()["keel-demo"]) == ((None, True), "2.0")


def test_security_updates_that_the_default_release_outranks_are_named(host):
    hosts.put(host.root / "etc/apt/apt.conf.d/9default", 'APT::Default-Release "stable";')
    hosts.put(host.root / "etc/apt/preferences", "Package: keel-extra\nPin: release a=now\nPin-Priority: 990\n")
    done = host.ensure(dry=True, prepares=True, exclude=["keel-[cdghnt]*", "linux-*"])
    assert (done.outcome, [each.split()[0] for each in done.notices]) == ((None, False), ["keel-extra"])


def test_a_repository_that_is_down_fails_every_run_but_that_after_the_reboot(host):
    assert host.ensure(**ONLY_DEMO).reason is None
    for file in (host.root / hosts.REPOSITORY).glob("dists/*/InRelease"):
        file.unlink()
    assert host.ensure(**ONLY_DEMO).outcome == ("RefreshFailed", False)
    assert host.ensure(dry=True, prepares=True, rebooted=True, **ONLY_DEMO).outcome == ("RefreshFailed", False)
    assert host.ensure(rebooted=True, **ONLY_DEMO).outcome == (None, False)
