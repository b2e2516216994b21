"""Reverts that need a host's systemd, package manager or trust store."""

import json
import shutil

import pytest

from tests import samples
from tests.bed import host, needs, packages, pki, supply
from tests.builtin import reverting
from tests.cli.running import keel_here

pytestmark = pytest.mark.slow

CHANGED, REVERTED = ("Changed", True), ("Reverted", True)
INSTALLABLE = f"{samples.KEEP_RUNNING}[Install]\nWantedBy=multi-user.target\n"


def config(name, type, services=(), **params):
    return samples.nodeconfig(name, type=type, params=params, services=list(services))


@pytest.fixture(scope="module")
def node(debian_root):
    with needs.skip_if_missing():
        base = packages.root("apt")
    with host.running(base) as booted, reverting.passes_in(booted) as booted.keel:
        yield booted


def shown(node, unit):
    names = ("LoadState", "ActiveState", "UnitFileState")
    return [node.run("systemctl", "show", "--value", f"--property={name}", unit).stdout.strip() for name in names]


def test_a_unit_that_keel_made_is_stopped_and_gone_with_no_restart_pending(node):
    ours = config("made", "systemd_unit", ["made"], unit="made.service", content=INSTALLABLE, enabled="true")
    assert (node.keel("apply", ours).outcome, shown(node, "made")) == (CHANGED, ["loaded", "active", "enabled"])
    assert (node.keel("revert", ours).outcome, shown(node, "made")) == (REVERTED, ["not-found", "inactive", ""])
    assert list(node.root.glob("etc/systemd/system/**/made.service")) == []


def test_a_vendors_unit_goes_on_with_its_own_file_and_is_restarted_once(node):
    (node.root / "usr/lib/systemd/system/vendor.service").write_text(INSTALLABLE)
    node.run("systemctl", "enable", "--now", "vendor")
    hiding = config("hiding", "systemd_unit", unit="vendor.service", content=f"[Unit]\nDescription=x\n{INSTALLABLE}")
    assert node.keel("apply", hiding).outcome == CHANGED
    hiding["spec"]["services"] = ["vendor"]
    node.keel("apply", hiding)
    assert [node.keel("revert", hiding).restarted for _ in range(2)] == [["vendor.service"], []]
    assert node.run("systemctl", "show", "--value", "-pDescription", "vendor").stdout == "vendor.service\n"

    off = config("off", "service", unit="vendor", state="stopped", enabled="false", masked="true")
    assert (node.keel("apply", off).outcome, shown(node, "vendor")) == (CHANGED, ["masked", "inactive", "masked"])
    assert (node.keel("revert", off).outcome, shown(node, "vendor")) == (REVERTED, ["loaded", "active", "enabled"])


def test_only_a_package_that_keel_installed_goes_and_never_with_another(node):
    def versions():
        return [packages.installed(node.root, name) for name in ("htop", "keel-demo", "keel-extra")]

    node.run("apt-get", "update")
    node.run("apt-get", "install", "--yes", "htop")
    ours = config("tools", "package", package_name="htop\nkeel-demo\nkeel-virtual", hold="true")
    assert (node.keel("apply", ours).outcome, versions()) == (CHANGED, ["1.0", "2.0", "1.0"])
    node.run("apt-get", "install", "--yes", "keel-app")
    done = node.keel("revert", ours)
    assert (done.reason, "keel-demo stays" in done.message) == ("PartlyReverted", True)
    assert (versions(), node.run("apt-mark", "showhold").stdout) == (["1.0", "2.0", None], "")

    assert node.keel("apply", config("back", "package", package_name="keel-demo", version="1.0")).outcome == CHANGED
    gone = config("back", "package", package_name="htop", state="absent")
    assert (node.keel("apply", gone).outcome, versions()) == (CHANGED, [None, "1.0", None])
    assert (node.keel("revert", gone).outcome, versions()) == (REVERTED, ["1.0", "2.0", None])
    entries = json.loads(keel_here("history", "back", "--root", node.root, "-o", "json").stdout)
    assert [(each["action"], sorted(tuple(one.values()) for one in each["packages"])) for each in entries] == [
        ("changed", [("keel-demo", "2.0-1", "1.0-1")]),
        ("changed", [("htop", "1.0-1", None)]),
        ("reverted", [("htop", None, "1.0-1"), ("keel-demo", "1.0-1", "2.0-1")]),
    ]


@pytest.mark.parametrize("manager", [each for each in packages.MANAGERS if each != "apt"])
def test_every_manager_removes_what_keel_installed_and_goes_back_to_what_it_upgraded(debian_root, manager):
    with needs.skip_if_missing():
        base = packages.root(manager)
    with host.running(base) as node, reverting.passes_in(node) as keel:

        def versions():
            return [packages.installed(node.root, name) for name in ("keel-demo", "keel-app")]

        keel("apply", config("earlier", "package", package_name="keel-demo", version="1.0"))
        shutil.rmtree(node.root / "var/lib/keel")  # Now it was there before Keel.
        keel("apply", config("ours", "package", package_name="keel-demo", version="2.0"))
        ours = config("ours", "package", package_name="keel-demo\nkeel-app")
        assert (keel("apply", ours).outcome, versions()) == (CHANGED, ["2.0", "1.0"])
        done = keel("revert", ours)
        assert (done.outcome, versions()) == (REVERTED, ["1.0", None]), done.message


def test_a_revert_script_is_retried_until_it_succeeds_and_passes_to_a_renamed_config(node):
    scripts = {"check": "test -e /done", "apply": ">/done", "revert": "test -e /allowed; rm /done"}
    old, new = (config(name, "script", **scripts) for name in ("old", "new"))
    assert node.keel("apply", old).outcome == CHANGED
    assert node.keel("revert", old, new).outcome == ("Reverted", False)
    assert node.keel("revert", new).reason == "ScriptFailed"
    (node.root / "allowed").touch()
    assert [node.keel("revert", new).outcome for _ in range(2)] == [REVERTED, ("Reverted", False)]
    assert not (node.root / "done").exists()


def test_a_bundle_of_authorities_and_a_repository_leave_nothing_behind(debian_root, tmp_path):
    needs.tool("gpg")
    with needs.skip_if_missing():
        base = supply.root()
    with (
        supply.signing() as signer,
        host.running(base, prepare=reverting.one_public_authority) as node,
        supply.serving(supply.apt_repository(signer), node) as server,
        reverting.passes_in(node) as keel,
    ):
        node.run("update-ca-certificates")
        node.run("openssl", "rehash", "/etc/ssl/certs")  # A bundle of one certificate gets a link too.
        bundle = node.root / "etc/ssl/certs/ca-certificates.crt"

        def state():
            places = ("etc/ssl/certs", "usr/local/share/ca-certificates", "etc/apt")
            return {bundle.read_text(), *(path for place in places for path in (node.root / place).rglob("*"))}

        before, pem = state(), "".join(pki.Authority(tmp_path).certificate.read_text() for _ in range(2))
        repository = {"repository_name": "vendor", "url": f"{server.url}/apt", "suite": "stable", "key": signer.key}
        configs = (
            config("ca", "ca_certificate", certificate_name="corp", content=pem),
            config("repository", "package_repository", **repository),
        )
        assert [keel("apply", each).outcome for each in configs] == [CHANGED] * 2
        assert [keel("revert", each).outcome for each in configs] == [REVERTED] * 2
        assert state() == before


def test_pacmans_own_file_loses_just_the_line_of_a_repository(debian_root):
    with needs.skip_if_missing():
        base = packages.root("pacman")
    with host.running(base) as node, reverting.passes_in(node) as keel:
        repository, settings = node.root / packages.REPOSITORY[1:], node.root / "etc/pacman.conf"
        shutil.copy(next(repository.glob("*.db")), repository / "vendor.db")
        before = settings.read_text()
        ours = config("vendor", "package_repository", repository_name="vendor", url=f"file://{packages.REPOSITORY}")
        assert (keel("apply", ours).outcome, "keel-vendor" in settings.read_text()) == (CHANGED, True)
        assert (keel("revert", ours).outcome, settings.read_text()) == (REVERTED, before)
