"""Which package manager a host has, by its os-release."""

import os
from pathlib import Path

from keel.builtin.package import apk, apt, dnf, pacman, tdnf, yum, zypper
from keel.builtin.package.manager import Manager
from keel.errors import KeelError
from keel.facts import osrelease
from keel.host import enter, paths

_FAMILIES: dict[tuple[type[Manager], ...], str] = {
    (apt.Apt,): "debian ubuntu",
    (dnf.Dnf, yum.Yum, tdnf.Tdnf): (
        "fedora rhel centos amzn ol rocky almalinux openeuler mageia openmandriva azurelinux mariner photon"
    ),
    (zypper.Zypper,): "suse opensuse opensuse-leap opensuse-tumbleweed sles sled sles_sap",
    (apk.Apk,): "alpine wolfi chainguard",
    (pacman.Pacman,): "arch archlinux artix manjaro",
}
# What a program of another name is a link to.
_LINKED: dict[str, type[Manager]] = {"dnf5": dnf.Dnf5, "tdnf": tdnf.Tdnf}
_IMAGES = {
    "flatcar": "Flatcar",
    "coreos": "CoreOS",
    "rhcos": "Red Hat CoreOS",
    "scos": "CentOS Stream CoreOS",
    "cos": "Container-Optimized OS",
    "bottlerocket": "Bottlerocket",
    "talos": "Talos",
    "nixos": "NixOS",
}
_IMAGE_MARKS = {"/run/ostree-booted": "ostree", "/sbin/transactional-update": "transactional-update"}


def manager_of(root: Path, expected: str | None = None) -> type[Manager]:
    found = _detect(root)
    # On today's hosts, yum is another name for dnf.
    same = {"dnf", "dnf4", "dnf5", "yum"} if issubclass(found, dnf.Dnf) else {found.name}
    if expected and expected not in same:
        raise KeelError(
            reason="WrongPackageManager",
            message=f"The task is for {expected}, but this host uses {found.name}. Limit it to the hosts that it fits.",
        )
    return found


def _detect(root: Path) -> type[Manager]:
    texts = (paths.read_text(root, path) for path in ("/etc/os-release", "/usr/lib/os-release"))
    if (text := next((each for each in texts if each is not None), None)) is None:
        raise _no_manager("This host has no /etc/os-release, so it has no package manager that Keel can detect")
    release = osrelease.parse(text)
    own = release.get("ID", "linux").lower()
    title = release.get("NAME") or own
    if release.get("VARIANT_ID") == "coreos":
        raise _no_manager(f"{title.removesuffix(' Linux').removesuffix(' CoreOS')} CoreOS has no package manager")
    if own in _IMAGES:
        raise _no_manager(f"{_IMAGES[own]} has no package manager")
    for path, kind in _IMAGE_MARKS.items():
        if os.path.exists(paths.resolve(root, path)):
            raise _no_manager(f"{title} is updated by {kind}, and has no package manager for the running system")
    for name in (own, *release.get("ID_LIKE", "").lower().split()):
        for managers, members in _FAMILIES.items():
            if name in members.split():
                return _installed(root, managers, title)
    raise _no_manager(f"{title} (ID={own}) has no package manager that Keel knows: apt, dnf, yum, zypper, apk, pacman")


def _installed(root: Path, managers: tuple[type[Manager], ...], title: str) -> type[Manager]:
    directories = enter.host_environment()["PATH"].split(":")
    for manager in managers:
        for directory in directories:
            if os.path.isfile(program := paths.resolve(root, f"{directory}/{manager.program}")):
                return _LINKED.get(program.name, manager)
    raise _no_manager(f"This {title} host has no package manager: {managers[0].program} is missing")


def _no_manager(fault: str) -> KeelError:
    return KeelError(reason="NoPackageManager", message=f"{fault}. Leave this node out with nodeSelector.")
