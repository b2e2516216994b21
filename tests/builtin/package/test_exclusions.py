"""A setting of the host's that keeps a package out is named, with its file."""

import pytest
import yaml

from tests.bed import packages
from tests.builtin.package.support import changes, refusal

pytestmark = pytest.mark.slow


def _append(host, path, text):
    with (host.root / path[1:]).open("a") as file:
        file.write(text)


def _names(refused, *words):
    assert refused.startswith("PackageExcluded"), refused
    assert all(word in refused for word in words), refused


def test_dnf_names_an_exclusion_in_a_repository(boot):
    host, path = boot("dnf"), "/etc/yum.repos.d/keel-demo.repo"
    changes(host, "keel-demo 1.0")
    _append(host, path, "exclude=keel-demo,\n  keel-ex*\n")
    _names(refusal(host, "keel-demo 2.0"), "exclude=keel-demo", path)
    _names(refusal(host, "keel-virtual", check=True), "exclude=keel-ex*", path)
    assert path in refusal(host, "keel-tool 2.0")
    assert refusal(host, "keel-example").startswith("PackageNotFound")


def test_dnf_names_its_own_exclusions_a_list_of_included_packages_and_a_lock(boot):
    host = boot("dnf")
    changes(host, "keel-extra")
    _append(host, "/etc/dnf/dnf.conf", "\nexcludepkgs=keel-extra\n")
    _names(refusal(host, "keel-extra", state="absent"), "excludepkgs=keel-extra", "/etc/dnf/dnf.conf")
    _append(host, "/etc/dnf/plugins/versionlock.list", "!keel-demo-0:2.0-1.*\n")
    _names(refusal(host, "keel-demo 2.0"), "versionlock.list")
    _append(host, "/etc/yum.repos.d/keel-demo.repo", "includepkgs=keel-demo\n")
    _names(refusal(host, "keel-c++"), "includepkgs", "keel-demo.repo")


def test_dnf_names_a_module_that_hides_a_package(boot):
    host = boot("dnf")
    module = {"name": "tools", "stream": "old", "version": 1, "context": "a", "arch": "noarch", "summary": "a"}
    module |= {"description": "a", "license": {"module": ["MIT"]}, "artifacts": {"rpms": ["keel-extra-0:0.5-1.noarch"]}}
    documents = [
        {"document": "modulemd", "version": 2, "data": module},
        {"document": "modulemd-defaults", "version": 1, "data": {"module": "tools", "stream": "old"}},
    ]
    _append(host, "/srv/modules.yaml", yaml.safe_dump_all(documents, sort_keys=False))
    host.run("modifyrepo_c", "--mdtype=modules", "/srv/modules.yaml", f"{packages.REPOSITORY}/repodata")
    host.run("dnf", "makecache", "--refresh")
    _names(refusal(host, "keel-extra"), "dnf module")


def test_apt_names_a_pin_and_a_hold_on_a_package_that_is_not_installed(apt_host):
    path = "/etc/apt/preferences.d/never"
    _append(apt_host, path, "Package: htop keel-d*\nPin: version *\nPin-Priority: -1\n")
    apt_host.run("apt-mark", "hold", "keel-extra")
    for check in (True, False):
        _names(refusal(apt_host, "keel-demo", check=check), "Pin-Priority", path)
        _names(refusal(apt_host, "keel-extra", check=check), "apt-mark")
    assert path in refusal(apt_host, "keel-app")
    assert changes(apt_host, "htop 1.0") == ["+htop 1.0-1"]  # To apt, a version outranks a pin.


def test_zypper_names_a_lock_by_pattern_and_one_on_a_package_that_is_not_installed(boot):
    host = boot("zypper")
    changes(host, "keel-demo 1.0")
    host.run("zypper", "addlock", "keel-d*", "keel-extra")
    _names(refusal(host, "keel-demo 2.0"), "keel-d*", "/etc/zypp/locks")
    _names(refusal(host, "keel-demo", state="absent"), "keel-d*")
    _names(refusal(host, "keel-extra", check=True), "keel-extra", "/etc/zypp/locks")


def test_pacman_names_an_ignored_dependency(boot):
    host = boot("pacman")
    settings = host.root / "etc/pacman.conf"
    settings.write_text(settings.read_text().replace("[options]", "[options]\nIgnorePkg = keel-d*"))
    assert "IgnorePkg = keel-d*" in refusal(host, "keel-app")
