"""A package that a config names is not left to the manager's removal of unused dependencies."""

import hashlib
import platform

import pytest

from tests import samples
from tests.bed import packages
from tests.builtin import reverting
from tests.builtin.package.support import changes, ensure

pytestmark = pytest.mark.slow

# Each succeeds in naming keel-demo only if it would go with the last package that needs it.
SWEEP = {
    "apt": "apt-get --simulate --auto-remove remove keel-app",
    "dnf": "dnf --assumeno --setopt=clean_requirements_on_remove=1 remove keel-app",
    "zypper": "zypper --non-interactive --disable-repositories remove --dry-run --clean-deps keel-app",
    "pacman": "pacman -Rs --print keel-app",
}


def _would_be_swept(host, manager):
    output = host.run(*SWEEP[manager].split(), check=False).stdout
    assert "keel-app" in output
    return "keel-demo" in output.replace("@keel-demo", "")  # dnf also prints the repository, which has that name.


@pytest.mark.parametrize("manager", packages.MANAGERS)
def test_a_dependency_that_a_config_names_is_marked_as_wanted_until_the_revert_and_nothing_restarts(boot, manager):
    host = boot(manager)
    host.add_unit("demo.service", samples.KEEP_RUNNING)
    started = host.invocation_id("demo")
    changes(host, "keel-app")
    assert ensure(host, "keel-demo", check=True).marked == ["keel-demo"]
    assert _would_be_swept(host, manager)

    config = samples.nodeconfig(type="package", params={"package_name": "keel-demo"}, services=["demo"])
    with reverting.passes_in(host) as keel:
        assert keel("apply", config).outcome == ("Changed", True)
        assert not _would_be_swept(host, manager)
        assert ensure(host, "keel-demo").marked == []
        assert keel("revert", config).reason == "Reverted"
    assert _would_be_swept(host, manager)
    assert host.invocation_id("demo") == started


def test_a_provider_and_an_upgraded_dependency_are_marked_too(apt_host):
    apt_host.run("apt-get", "install", "--yes", "keel-demo=1.0-1", "keel-extra")
    apt_host.run("apt-mark", "auto", "keel-demo", "keel-extra")
    assert changes(apt_host, "keel-demo 2.0", "keel-virtual") == ["-keel-demo 1.0-1", "+keel-demo 2.0-1"]
    assert apt_host.run("apt-mark", "showauto", "keel-demo", "keel-extra").stdout == ""


def test_apt_reads_and_sets_marks_on_a_host_with_a_default_release(apt_host):
    repository = apt_host.root / packages.REPOSITORY[1:]
    index = (repository / "Packages").read_bytes()
    listed = f"{hashlib.sha256(index).hexdigest()} {len(index)} Packages"
    (repository / "Release").write_text(f"Suite: stable\nDate: Wed, 01 Jan 2020 00:00:00 UTC\nSHA256:\n {listed}\n")
    apt_host.run("apt-get", "update")
    (apt_host.root / "etc/apt/apt.conf.d/99release").write_text('APT::Default-Release "stable";\n')
    changes(apt_host, "keel-app")
    assert changes(apt_host, "keel-demo") == []
    assert not _would_be_swept(apt_host, "apt")


def test_the_revert_of_a_hold_alone_restarts_nothing(apt_host):
    apt_host.add_unit("demo.service", samples.KEEP_RUNNING)
    started = apt_host.invocation_id("demo")
    changes(apt_host, "htop")
    config = samples.nodeconfig(type="package", params={"package_name": "htop", "hold": "true"}, services=["demo"])
    with reverting.passes_in(apt_host) as keel:
        assert keel("apply", config).outcome == ("Changed", True)
        assert keel("revert", config).outcome == ("Reverted", True)
    assert (apt_host.run("apt-mark", "showhold").stdout, apt_host.invocation_id("demo")) == ("", started)


def test_the_revert_of_a_held_version_restarts(apt_host):
    apt_host.add_unit("demo.service", samples.KEEP_RUNNING)
    changes(apt_host, "keel-demo 2.0")
    params = {"package_name": "keel-demo=1.0", "hold": "true"}
    config = samples.nodeconfig(type="package", params=params, services=["demo"])
    with reverting.passes_in(apt_host) as keel:
        keel("apply", config)
        started = apt_host.invocation_id("demo")
        assert keel("revert", config).outcome == ("Reverted", True)
    assert apt_host.invocation_id("demo") != started


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Only there does dnf install a second architecture.")
def test_dnf_marks_one_architecture_and_leaves_the_other(boot):
    host = boot("dnf")
    spec = "Name: keel-multi\nVersion: 1.0\nRelease: 1\nSummary: a\nLicense: none\n%description\n%files\n"
    (host.root / "srv/multi.spec").write_text(spec)
    host.run("rpmbuild", "-bb", "--target=x86_64,i686", f"-D_rpmdir {packages.REPOSITORY}", "/srv/multi.spec")
    host.run("createrepo_c", packages.REPOSITORY)
    dnf = ["dnf", "--assumeyes", "--quiet"]

    def unneeded():
        return host.run(*dnf, "repoquery", "--unneeded", "--qf", "%{name}.%{arch}").stdout.split()

    changes(host, "keel-multi.x86_64 1.0")
    # The second architecture does not move the first from its version.
    assert changes(host, "keel-multi.x86_64 1.0", "keel-multi.i686 1.0") == ["+keel-multi 1.0-1"]
    host.run(*dnf, "mark", "remove", "keel-multi.i686")
    assert ensure(host, "keel-multi", "keel-multi.x86_64").marked == []
    assert unneeded() == ["keel-multi.i686"]
    assert ensure(host, "keel-multi:i686").marked == ["keel-multi.i686"]
    assert unneeded() == []


def test_apk_marks_a_dependency_and_keeps_the_version_that_it_was_given(busybox_root):
    """This apk is a script that does what the real one does for `add name=version`."""
    database, world = busybox_root / "lib/apk/db/installed", busybox_root / "etc/apk/world"
    for file, text in ((database, "P:htop\nV:1.0-r0\n\nP:ncurses\nV:6.4-r2\n"), (world, "app@edge\n")):
        file.parent.mkdir(parents=True)
        file.write_text(text)
    (busybox_root / "etc/os-release").write_text("ID=alpine\n")
    (busybox_root / "bin/apk").write_text(
        "#!/bin/sh\ncase $2 in\nsearch) echo htop-2.0-r0;;\n"
        'add) echo "$3" >>/etc/apk/world; sed -i s/V:1.0/V:2.0/ /lib/apk/db/installed;;\nesac\n'
    )
    (busybox_root / "bin/apk").chmod(0o755)
    assert changes(busybox_root, "htop 2.0", "ncurses") == ["-htop 1.0-r0", "+htop 2.0-r0"]
    assert world.read_text().split() == ["app@edge", "htop=2.0-r0", "ncurses"]
