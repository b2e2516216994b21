"""A package that a config names is not left to the manager's removal of unused dependencies."""

import pytest

from tests import samples
from tests.bed import packages
from tests.packages.support import changes, ensure
from tests.types import reverting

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
    return "keel-demo" in output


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
