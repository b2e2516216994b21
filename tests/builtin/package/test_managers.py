"""What holds on real apt, dnf, zypper and pacman alike."""

import shutil

import pytest

from tests.bed import packages
from tests.builtin.package.support import changes, ensure, refusal

pytestmark = pytest.mark.slow

LISTS = {
    "apt": "var/lib/apt/lists",
    "dnf": "var/cache/dnf",
    "zypper": "var/cache/zypp",
    "pacman": "var/lib/pacman/sync",
}
every_manager = pytest.mark.parametrize("manager", packages.MANAGERS)


def _lists(host, manager):
    files = (path for path in (host.root / LISTS[manager]).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.name != "expired_repos.json"}


@every_manager
def test_install_pin_no_upgrade_and_removal(boot, manager):
    host = boot(manager)
    assert changes(host, "keel-demo") == ["+keel-demo 2.0-1"]
    assert refusal(host, "keel-demo 1.0-1", allow_downgrade=False).startswith("DowngradeRefused")
    assert changes(host, "keel-demo 1.0") == ["-keel-demo 2.0-1", "+keel-demo 1.0-1"]
    for same in ("keel-demo", "keel-demo 1.0", "keel-demo 0:1.0-1"):
        assert changes(host, same) == []
    assert packages.installed(host.root, "keel-demo") == "1.0"
    assert changes(host, "keel-demo", state="latest") == ["-keel-demo 1.0-1", "+keel-demo 2.0-1"]
    assert changes(host, "keel-demo", "keel-unknown", state="absent") == ["-keel-demo 2.0-1"] + (
        ["+keel-demo 2.0-1 (remains)"] if manager == "apt" else []
    )
    assert packages.installed(host.root, "keel-demo") is None
    assert changes(host, "keel-demo", state="absent") == []


@every_manager
def test_nothing_is_removed_unlisted_and_a_virtual_name_converges(boot, manager):
    host = boot(manager)
    installed = changes(host, "keel-app", "keel-virtual", "keel-c++", "keel-lib1.2")
    assert installed == [
        *("+keel-app 1.0-1", "+keel-c++ 1.0-1", "+keel-demo 2.0-1", "+keel-extra 1.0-1", "+keel-lib1.2 1.0-1")
    ]
    assert changes(host, "keel-virtual") == []
    conflict = refusal(host, "keel-rival")
    assert conflict.startswith("PackageConflict")
    assert "keel-demo" in conflict
    assert refusal(host, "keel-demo", state="absent").startswith(
        "PackageConflict: Removing keel-demo would remove keel-app."
    )
    assert "-keel-demo 2.0-1" not in changes(host, "keel-app", state="absent")
    assert packages.installed(host.root, "keel-app") is None


@every_manager
def test_an_unknown_name_is_never_read_as_a_pattern_and_differs_from_an_unknown_version(boot, manager):
    host = boot(manager)
    names = ["keel.demo", "keel-demo+", "keel-demo-1.0", "keel-dem"]
    assert refusal(host, *names).startswith(f"PackageNotFound: {manager} has no package {', '.join(names)}, even")
    unavailable = refusal(host, "keel-demo 9.0")
    assert unavailable.startswith(f"VersionUnavailable: {manager} does not offer keel-demo 9.0. Use one of: ")
    assert "1.0-1" in unavailable
    assert "2.0-1" in unavailable


@every_manager
def test_check_mode_touches_nothing_and_empty_lists_are_refreshed(boot, manager):
    host = boot(manager)
    lists, database = _lists(host, manager), packages.database(host.root)
    checked = ensure(host, "keel-demo 1.0", check=True, refresh=True)
    assert (checked.diff, checked.warnings, checked.reason) == (["+keel-demo 1.0-1"], [], None)
    assert _lists(host, manager) == lists

    shutil.rmtree(host.root / LISTS[manager])
    (host.root / LISTS[manager]).mkdir()
    checked = ensure(host, "keel-extra", check=True)
    assert (checked.diff, len(checked.warnings), checked.reason) == (["+keel-extra (newest)"], 1, None)
    assert _lists(host, manager) == {}
    assert packages.database(host.root) == database

    assert changes(host, "keel-extra") == ["+keel-extra 1.0-1"]
    if manager == "zypper":  # Its first command after the first install makes the file of marks.
        host.run("zypper", "--no-refresh", "search")
    installed = packages.database(host.root)
    assert installed != database
    assert changes(host, "keel-extra", state="absent", check=True) == ["-keel-extra 1.0-1"]
    assert packages.database(host.root) == installed


@pytest.mark.parametrize(
    ("manager", "upgrade"),
    [
        ("apt", "apt-get -y upgrade"),
        ("dnf", "dnf -y upgrade"),
        ("zypper", "zypper -n update"),
    ],
)
def test_a_held_package_changes_only_for_a_config_that_states_hold(boot, manager, upgrade):
    host = boot(manager)
    assert changes(host, "keel-demo 1.0", hold=True) == ["+keel-demo 1.0-1 (held)"]
    host.run(*upgrade.split())
    assert packages.installed(host.root, "keel-demo") == "1.0"
    assert changes(host, "keel-demo") == changes(host, "keel-demo 1.0", hold=True) == []
    assert refusal(host, "keel-demo 2.0").startswith("PackageHeld: keel-demo is held")
    assert refusal(host, "keel-demo", state="absent").startswith("PackageHeld")
    assert changes(host, "keel-demo", hold=False, check=True) == ["-keel-demo 1.0-1 (held)", "+keel-demo 1.0-1"]
    assert changes(host, "keel-demo 2.0", hold=True) == ["-keel-demo 1.0-1 (held)", "+keel-demo 2.0-1 (held)"]
    released = ensure(host, "keel-demo", hold=False)
    assert (released.diff, released.needs_restart) == (["-keel-demo 2.0-1 (held)", "+keel-demo 2.0-1"], False)


def test_pacman_respects_ignorepkg_but_cannot_set_it(boot):
    host = boot("pacman")
    assert refusal(host, "keel-demo", hold=True).startswith("HoldUnsupported")
    changes(host, "keel-demo 1.0")
    settings = host.root / "etc/pacman.conf"
    settings.write_text(settings.read_text().replace("[options]", "[options]\nIgnorePkg = keel-d*"))
    held = refusal(host, "keel-demo 2.0")
    assert held.startswith("PackageHeld")
    assert "IgnorePkg" in held
    assert 'hold: "false"' not in held


def test_dnf_takes_an_architecture_and_needs_its_plugin_for_a_hold(boot):
    host = boot("dnf")
    for path in ("etc/dnf/plugins/versionlock.conf", "usr/lib/python3/dist-packages/dnf-plugins/versionlock.py"):
        (host.root / path).unlink()
    assert "versionlock plugin" in refusal(host, "keel-demo", hold=True)
    assert changes(host, "keel-demo:noarch 1.0", "keel-extra.noarch") == ["+keel-demo 1.0-1", "+keel-extra 1.0-1"]
