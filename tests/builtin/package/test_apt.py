"""Locks, interruptions and other faults, on real apt."""

import fcntl
import os
import shutil
import subprocess

import pytest

from keel import resources
from keel.host import processes
from tests import samples
from tests.bed import commands, janitor, packages, roots, wait
from tests.builtin.package import support
from tests.builtin.package.support import changes, ensure, refusal
from tests.engine import support as engine

pytestmark = pytest.mark.slow

ROLE = resources.ROLES / "package"


def _deb(name, version="1.0"):
    return f"{packages.REPOSITORY}/{name}_{version}-1_all.deb"


def _gate(host, suffix):
    return host.root / f"{packages.GATE[1:]}.{suffix}"


def _family(pid):
    table = list(processes.table())
    family = [process for process in table if process.pid == pid]
    for process in family:
        family.extend(child for child in table if child.parent == process.pid)
    return family


def _start(host, *wanted, **options):
    return subprocess.Popen(support.command(host, *wanted, **options), stdout=subprocess.PIPE)


def _wait_until_it_sleeps(run):
    """The module sleeps only between looks at a lock or at the unit."""

    def sleeping():
        assert run.poll() is None, "it did not wait"
        return "nanosleep" in commands.run("cat", f"/proc/{_family(run.pid)[-1].pid}/wchan", check=False).stdout

    wait.until(sleeping, "the run to wait", timeout=120)


def test_the_install_htop_example_installs_on_a_host_with_no_python(control_plane, namespace, new_agent, apt_host):
    assert apt_host.run("sh", "-c", "command -v python3", check=False).returncode
    before = set(apt_host.run("dpkg-query", "-W").stdout.splitlines())
    agent = new_agent(host=apt_host).start()
    example = samples.nodeconfig("install-htop", namespace, "package", interval="6h", params={"package_name": "htop"})

    control_plane.apply(example)
    agent.wait_for_entry("install-htop", lastResult="success", changed=True)
    assert set(apt_host.run("dpkg-query", "-W").stdout.splitlines()) ^ before == {"htop\t1.0-1"}

    agent.edit("install-htop", interval="5h")
    agent.wait_for_entry("install-htop", lastResult="success", changed=False, observedGeneration=2)


def test_the_role_reports_a_diff_a_reason_and_a_change_that_came_before_a_failure(apt_host):
    def run(check=False, **variables):
        return engine.result_of(apt_host.pod(*engine.ensure_command("/host", ROLE, variables, check=check, diff=True)))

    checked = run(check=True, package_name=["keel-demo"], version="1.0", hold=True)
    assert (checked.ok, checked.changed, checked.diff) == (True, True, "+keel-demo 1.0-1 (held)\n")
    assert packages.installed(apt_host.root, "keel-demo") is None

    failed = run(package_name=["keel-broken", "htop"])
    assert (failed.ok, failed.changed, failed.reason) == (False, True, "PackageManagerFailed")
    assert "error processing package keel-broken" in failed.message
    assert "the script gave up" in failed.detail
    again = refusal(apt_host, "keel-broken")
    assert again.startswith("PackageManagerFailed")
    assert "error processing package keel-broken" in again
    assert changes(apt_host, "htop") == []
    assert changes(apt_host, "keel-broken", state="absent", purge=True) == ["-keel-broken 1.0-1 (unconfigured)"]


def test_it_waits_for_the_dpkg_lock_and_takes_no_credit_for_the_holders_work(apt_host):
    with (apt_host.root / "var/lib/dpkg/lock-frontend").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        run = _start(apt_host, "keel-demo")
        _wait_until_it_sleeps(run)
        apt_host.run("env", "DPKG_FRONTEND_LOCKED=1", "dpkg", "--install", _deb("htop"))
    assert support.parse(run.communicate(timeout=120)[0]).diff == ["+keel-demo 2.0-1"]


def test_it_waits_for_the_lists_lock(apt_host):
    def attempts():
        return apt_host.run("journalctl", "-u", "keel-package").stdout.count("Started")

    with (apt_host.root / "var/lib/apt/lists/lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        run = _start(apt_host, "keel-demo", refresh=True)
        wait.until(lambda: attempts() > 1, "a second attempt", timeout=120)
    outcome = support.parse(run.communicate(timeout=120)[0])
    assert (outcome.diff, outcome.refreshed) == (["+keel-demo 2.0-1"], True)


def test_a_configuration_file_that_came_first_is_kept(apt_host):
    assert apt_host.run("grep", "-r", "force-conf", "/etc/dpkg", "/etc/apt", check=False).returncode == 1
    (apt_host.root / "etc/keel-demo.conf").write_text("mine\n")
    assert changes(apt_host, "keel-demo") == ["+keel-demo 2.0-1"]
    assert (apt_host.root / "etc/keel-demo.conf").read_text() == "mine\n"


def test_a_removed_package_is_reinstalled_and_an_unpacked_one_completed_without_an_upgrade(apt_host):
    apt_host.run("dpkg", "--unpack", _deb("keel-demo"))
    assert changes(apt_host, "keel-demo") == ["-keel-demo 1.0-1 (unconfigured)", "+keel-demo 1.0-1"]
    apt_host.run("dpkg", "--remove", "keel-demo")
    assert changes(apt_host, "keel-demo") == ["-keel-demo 1.0-1 (remains)", "+keel-demo 2.0-1"]


def test_a_hold_goes_back_when_the_change_is_refused(apt_host):
    changes(apt_host, "keel-app", "keel-demo", hold=True)
    assert refusal(apt_host, "keel-demo", state="absent", hold=False).startswith("PackageConflict")


def test_the_next_run_recovers_from_a_killed_dpkg(apt_host):
    changes(apt_host, "keel-demo 1.0")
    apt_host.run("systemd-run", "--unit=install", "dpkg", "--install", _deb("keel-slow"))
    wait.until(_gate(apt_host, "reached").exists, "the package's script", timeout=120)
    apt_host.run("systemctl", "kill", "--signal=KILL", "install")
    _gate(apt_host, "open").touch()
    assert changes(apt_host, "htop") == ["-keel-slow 1.0-1 (unconfigured)", "+htop 1.0-1", "+keel-slow 1.0-1"]

    status = apt_host.root / "var/lib/dpkg/status"
    healthy = "Package: keel-demo\nStatus: install ok installed"
    status.write_text(
        status.read_text().replace(healthy, "Package: keel-demo\nStatus: install reinstreq half-installed")
    )
    assert changes(apt_host, "keel-demo") == ["-keel-demo 1.0-1 (damaged)", "+keel-demo 1.0-1"]


def test_a_transaction_outlives_its_pod_and_the_next_run_waits_for_it(apt_host):
    proxy = "http://user:pa$s'word-marker@127.0.0.1:9"  # The repository is on the disk, so nothing connects to it.
    command = engine.ensure_command("/host", ROLE, {"package_name": ["keel-slow"]})
    with subprocess.Popen(apt_host.pod(*command), env=os.environ | {"https_proxy": proxy}) as pod:
        try:
            wait.until(_gate(apt_host, "reached").exists, "the package's script", timeout=120)
        finally:
            processes.kill(_family(pod.pid))
    assert apt_host.run("systemctl", "is-active", "keel-package").stdout == "active\n"
    visible = "ps axww; systemctl show keel-package; journalctl; grep -r . /run/keel-package /run/systemd/transient"
    assert "word-marker" not in apt_host.run("sh", "-c", visible).stdout
    assert f"https_proxy={proxy}\n" in _gate(apt_host, "reached").read_text()

    run = _start(apt_host, "keel-slow")
    _wait_until_it_sleeps(run)
    _gate(apt_host, "open").touch()
    outcome = support.parse(run.communicate(timeout=120)[0])
    assert (outcome.reason, outcome.diff) == (None, [])
    assert apt_host.run("dpkg-query", "-W", "-f", "${Status}", "keel-slow").stdout == "install ok installed"


def test_stale_lists_are_refreshed_and_a_dead_repository_matters_only_when_it_is_needed(apt_host):
    repository = apt_host.root / packages.REPOSITORY[1:]
    (repository / "htop_1.0-1_all.deb").rename(repository / "moved.deb")
    (repository / "Packages").write_text((repository / "Packages").read_text().replace("htop_1.0-1_all", "moved"))
    outcome = ensure(apt_host, "htop")
    assert (outcome.diff, outcome.refreshed) == (["+htop 1.0-1"], True)

    with (apt_host.root / "etc/apt/sources.list").open("a") as sources:
        sources.write("deb [trusted=yes] copy:/srv/gone ./\n")
    assert changes(apt_host, "keel-demo") == ["+keel-demo 2.0-1"]
    assert refusal(apt_host, "keel-unknown").startswith("RefreshFailed")
    assert refusal(apt_host, refresh=True).startswith("RefreshFailed")


def test_needrestart_is_not_started(apt_host):
    source = roots.debian(["needrestart"])
    shutil.copytree(source / "usr/lib/needrestart", apt_host.root / "usr/lib/needrestart")
    for hook in ("etc/apt/apt.conf.d/99needrestart", "etc/dpkg/dpkg.cfg.d/needrestart"):
        shutil.copy(source / hook, apt_host.root / hook)
    # Its real hooks decide. The program itself restarts nothing in a container, so this one only leaves a mark.
    (apt_host.root / "usr/sbin/needrestart").write_text("#!/bin/sh\ntouch /restarted\n")
    (apt_host.root / "usr/sbin/needrestart").chmod(0o755)

    assert changes(apt_host, "htop") == ["+htop 1.0-1"]
    assert not (apt_host.root / "restarted").exists()
    apt_host.run("apt-get", "install", "--yes", "keel-demo")
    assert (apt_host.root / "restarted").exists()


def test_a_time_daemon_replaces_timesyncd_by_the_steps_that_the_refusal_gives(apt_host):
    for check in (True, False):
        refused = refusal(apt_host, "keel-clock", check=check)
        assert refused.startswith("PackageConflict: Installing keel-clock would remove systemd-timesyncd")
        assert "state: absent" in refused
        assert "dependsOn" in refused
    gone = changes(apt_host, "systemd-timesyncd", state="absent")
    assert [line.split()[0] for line in gone] == ["-systemd-timesyncd", "+systemd-timesyncd"]
    assert changes(apt_host, "keel-clock") == ["+keel-clock 1.0-1"]
    assert changes(apt_host, "systemd-timesyncd", state="absent") == []


def test_a_success_that_the_database_does_not_show_is_a_failure(apt_host):
    (apt_host.root / "etc/apt/apt.conf.d/99idle").write_text('APT::Get::Download-Only "true";\n')
    assert refusal(apt_host, "htop").startswith("PackageStateWrong")


@pytest.fixture
def idle_root(debian_root):
    with janitor.Janitor() as cleaner:
        yield roots.writable_copy(packages.root("apt"), cleaner)


def test_the_options_for_stock_modules_work_in_a_root_with_no_systemd(idle_root):
    alone = ensure(idle_root, refresh=True)
    assert (alone.diff, alone.refreshed, alone.reason) == ([], True, None)
    assert not ensure(idle_root, refresh=True, cache_valid_time=3600).refreshed
    assert refusal(idle_root, "htop", manager="dnf").startswith("WrongPackageManager")

    native = packages.inside(idle_root, "dpkg", "--print-architecture").stdout.strip()
    assert changes(idle_root, f"keel-suite:{native}", install_recommends=False) == ["+keel-suite 1.0-1"]
    assert changes(idle_root, f"keel-suite:{native}", f"libc6:{native}") == []
    assert changes(idle_root, "keel-suite", state="absent", purge=True) == ["-keel-suite 1.0-1"]
    assert not (idle_root / "etc/keel-suite.conf").exists()
    assert changes(idle_root, "keel-suite", install_recommends=True) == ["+keel-extra 1.0-1", "+keel-suite 1.0-1"]


def test_a_package_whose_script_breaks_the_sources_is_installed_with_a_warning(apt_host):
    assert ensure(apt_host, "htop").warnings == []
    source = f"deb [trusted=no] copy:{packages.REPOSITORY} ./"
    hook = f'DPkg::Post-Invoke {{"echo {source} >/etc/apt/sources.list.d/vendor.list";}};\n'
    (apt_host.root / "etc/apt/apt.conf.d/99vendor").write_text(hook)
    done = ensure(apt_host, "keel-extra")
    assert (done.reason, done.diff) == (None, ["+keel-extra 1.0-1"])
    assert ["cannot read its sources" in each for each in done.warnings] == [True]
    assert apt_host.run("apt-get", "update", check=False).returncode
