"""Packages that need one exact version of each other, as keel-tool does of keel-demo."""

import pytest

from tests import samples
from tests.bed import packages
from tests.builtin import reverting
from tests.builtin.package.support import changes, refusal

pytestmark = pytest.mark.slow


def _versions(host):
    return [packages.installed(host.root, name) for name in ("keel-tool", "keel-demo")]


@pytest.mark.parametrize("manager", packages.MANAGERS)
def test_tied_packages_move_together_while_held_and_go_back_together(boot, manager):
    host = boot(manager)
    hold = {} if manager == "pacman" else {"hold": True}
    changes(host, "keel-tool 2.0", "keel-demo 2.0", **hold)
    params = {"package_name": "keel-tool=1.0\nkeel-demo=1.0-1"} | dict.fromkeys(hold, "true")
    config = samples.nodeconfig(type="package", params=params)
    with reverting.passes_in(host) as keel:
        done = keel("apply", config)
        assert (done.outcome, _versions(host)) == (("Changed", True), ["1.0", "1.0"]), done.message
        assert changes(host, "keel-tool 1.0", "keel-demo 1.0", **hold) == []
        done = keel("revert", config)
        assert (done.outcome, _versions(host)) == (("Reverted", True), ["2.0", "2.0"]), done.message
    assert changes(host, "keel-tool 2.0", "keel-demo 2.0", **hold) == []


@pytest.mark.parametrize("manager", packages.MANAGERS)
def test_one_item_never_moves_another_from_its_version(boot, manager):
    host = boot(manager)
    changes(host, "keel-demo 1.0")
    refused = refusal(host, "keel-demo 1.0", "keel-tool 2.0")
    assert refused.startswith("PackageConflict")
    assert "keel-demo" in refused


def test_a_package_that_cannot_move_alone_says_how_to_name_both(apt_host):
    assert "name=version" in refusal(apt_host, "keel-tool 1.0")
    changes(apt_host, "keel-tool 1.0", "keel-demo 1.0", hold=True)
    assert "name=version" in refusal(apt_host, "keel-demo 2.0", hold=True)
    assert "keel-demo is held" in refusal(apt_host, "keel-tool 2.0", hold=True)
    assert "keel-demo is held" in refusal(apt_host, "keel-tool 2.0", "keel-demo", hold=True)


def test_pacman_takes_packages_from_its_cache_and_its_repository_in_one_transaction(boot):
    host = boot("pacman")
    assert changes(host, "keel-app", "keel-virtual", "keel-demo 1.0") == [
        *("+keel-app 1.0-1", "+keel-demo 1.0-1", "+keel-extra 1.0-1")
    ]
    assert (host.root / "var/log/pacman.log").read_text().count("transaction started") == 1


def test_dnf_downgrades_a_dependency_with_a_package_but_not_one_that_another_config_may_want(boot):
    host = boot("dnf")
    changes(host, "keel-tool 2.0")
    for check in (True, False):
        assert "would downgrade keel-tool" in refusal(host, "keel-demo 1.0", check=check)
    changes(host, "keel-tool 1.0")
    assert _versions(host) == ["1.0", "1.0"]

    config = samples.nodeconfig(type="package", params={"package_name": "keel-demo=2.0"})
    with reverting.passes_in(host) as keel:
        assert (keel("apply", config).outcome, _versions(host)) == (("Changed", True), ["2.0", "2.0"])
        assert (keel("revert", config).outcome, _versions(host)) == (("Reverted", True), ["1.0", "1.0"])
