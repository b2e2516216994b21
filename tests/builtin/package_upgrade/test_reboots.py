"""The reboots that the type asks for, and what it refuses for a kernel's sake."""

import concurrent.futures
import fcntl
import functools
import os
import shutil

import pytest

from tests.bed import roots
from tests.builtin.package_upgrade import hosts
from tests.builtin.package_upgrade.hosts import NEW_KERNEL

pytestmark = pytest.mark.slow

KERNEL = f"kernel:{NEW_KERNEL}"
TRIAL = {"trial": True, "may_reboot": True}


@pytest.fixture
def host(host):
    """Only the kernel's updates matter here, and each of the others costs time."""
    host.ensure = functools.partial(host.ensure, exclude=["keel-*"])
    return host


def signals(host, **params):
    done = host.ensure(**{"upgrade": "none"} | params)
    assert done.outcome == (None, False), done.message
    return list(done.reboots)


def test_the_flag_is_the_same_signal_until_other_packages_are_behind_it(host):
    def behind(text):
        (host.root / "run/reboot-required.pkgs").write_bytes(text)
        return signals(host)

    assert behind(b"libc6\n") == []
    (host.root / "run/reboot-required").touch()
    [first] = behind(b"libc6\ndbus\n")
    assert behind(b"dbus\r\nlibc6\r\ndbus") == [first]
    assert behind(b"libc6\ndbus\nlibssl3\n") not in ([], [first])


def test_a_flag_that_appears_while_dpkg_is_still_working_is_read_once_it_is_done(host):
    with concurrent.futures.ThreadPoolExecutor(1) as pool, open(host.root / "var/lib/dpkg/lock-frontend", "wb") as lock:
        signals(host)  # The process has started.
        fcntl.lockf(lock, fcntl.LOCK_EX)
        (host.root / "run/reboot-required").touch()
        asked = pool.submit(host.ensure, upgrade="none")
        assert concurrent.futures.wait([asked], timeout=0.3).not_done
        (host.root / "run/reboot-required.pkgs").write_text("libc6\n")
        fcntl.lockf(lock, fcntl.LOCK_UN)
        assert ["libc6" in each["message"] for each in asked.result().reboots.values()] == [True]


def test_a_host_with_no_package_manager_still_heeds_the_flag(host):
    hosts.put(host.root / "usr/lib/os-release", "ID=flatcar\n")
    (host.root / "run/reboot-required").touch()
    assert (len(signals(host)), host.ensure().outcome) == (1, ("NoPackageManager", False))


def test_a_manager_that_keel_cannot_upgrade_with_is_refused_by_name(host):
    hosts.put(host.root / "usr/lib/os-release", "ID=alpine\n")
    hosts.put(host.root / "sbin/apk", "", 0o755)
    assert "this host has apk" in host.ensure(upgrade="all").message


def test_a_missing_needs_restarting_warns_and_the_other_signals_still_count(new_host):
    host = new_host("dnf")
    done = host.ensure(upgrade="none")
    assert (done.reason, done.reboots, ["needs-restarting" in each for each in done.notices]) == (None, {}, [True])
    (host.root / "run/reboot-required").touch()
    assert len(signals(host)) == 1


def test_needs_restarting_that_still_says_yes_after_the_reboot_is_the_same_signal(new_host):
    """The core makes RebootLoop of that. The plugin is dnf's own, and takes the boot's time from PID 1."""
    host, plugin = new_host("dnf"), "usr/lib/python3/dist-packages/dnf-plugins/needs_restarting.py"
    shutil.copy(roots.debian(("dnf", "dnf-plugins-core", "rpm", "createrepo-c")) / plugin, host.root / plugin)
    assert (signals(host), host.ensure(upgrade="none").notices) == ([], [])
    hosts.put(host.root / "etc/dnf/plugins/needs-restarting.d/demo.conf", "keel-demo\n")
    future = "SOURCE_DATE_EPOCH=2140000000"  # As if the clock had been hours ahead.
    host.run("env", future, "rpm", "-U", f"/{hosts.REPOSITORY}/noarch/keel-demo-2.0-1.noarch.rpm")
    assert signals(host) == signals(host, rebooted=True) == ["needs-restarting"]


def test_zypper_says_that_it_needs_a_reboot(new_host):
    host = new_host("zypper")
    hosts.put(host.root / "etc/zypp/needreboot.d/demo", "keel-demo\n")
    assert signals(host) == []
    assert list(host.ensure(upgrade="all").reboots) == ["needs-rebooting"]


def test_a_new_kernel_is_predicted_then_seen_until_it_runs(host):
    assert list(host.ensure(dry=True, prepares=True).reboots) == [KERNEL]
    assert signals(host) == []
    assert {name: each["trial"] for name, each in host.ensure().reboots.items()} == {KERNEL: False}
    assert signals(host, rebooted=True) == [KERNEL]
    (host.root / hosts.RUNNING).write_text(NEW_KERNEL)
    assert signals(host, **TRIAL) == []


def test_the_running_kernel_updated_in_place_needs_a_reboot_too(host):
    (host.root / hosts.RUNNING).write_text(NEW_KERNEL)
    assert list(host.ensure().reboots) == signals(host) == [KERNEL]
    shutil.rmtree(host.root / "run")
    assert signals(host) == []


def test_a_trial_that_cannot_be_made_is_refused_before_any_change_but_only_for_a_kernel(host):
    before = host.versions()
    for params, reason in ((TRIAL, "UnsupportedBootloader"), ({"trial": True}, "RebootRequired")):
        done = host.ensure(**params)
        assert (done.outcome, 'trial: "false"' in done.message) == ((reason, False), True), done.message
        assert host.ensure(dry=True, **params).reason == reason
    assert host.versions() == before
    done = host.ensure(exclude=["linux-*", "keel-[!d]*"], **TRIAL)
    assert (done.outcome, done.reboots) == ((None, True), {})


@pytest.mark.parametrize("kind", ["container", "empty-boot"])
def test_a_host_that_boots_no_kernel_of_its_own_needs_no_trial(host, kind):
    if kind == "container":
        hosts.put(host.root / "run/systemd/container", "docker\n")
    else:
        shutil.rmtree(host.root / "boot")
    done = host.ensure(**TRIAL)
    assert (done.outcome, done.reboots, host.versions()["linux-image-cloud"]) == ((None, True), {}, "2.0")


def test_a_boot_with_no_room_fails_the_check_before_it_asks(host):
    os.truncate(host.root / f"boot/initrd.img-{hosts.OLD_KERNEL}", shutil.disk_usage(host.root).total)  # A hole.
    done = host.ensure(dry=True, prepares=True)
    assert (done.outcome, done.reboots) == (("DiskFull", False), {})
    assert host.ensure().outcome == ("DiskFull", False)


def test_dnf_installs_a_kernel_beside_all_the_old_ones_and_only_with_no_trial(new_host):
    host = new_host("dnf")
    host.ensure = functools.partial(host.ensure, exclude=["keel-*"])
    host.run("sh", "-ec", "rpm --install /srv/kernels/*/*; touch /boot/vmlinuz-1.2-1.noarch")
    (host.root / hosts.RUNNING).write_text("1.2-1.noarch")
    assert host.ensure(upgrade="all", **TRIAL).outcome == ("UnsupportedBootloader", False)
    predicted = host.ensure(upgrade="all", dry=True)
    assert (list(predicted.reboots), "-kernel-core" in predicted.diff) == (["kernel:2.0-1.noarch"], False)
    assert host.ensure(upgrade="all").outcome == (None, True)
    assert len(host.run("rpm", "-q", "kernel-core").stdout.split()) == 4
