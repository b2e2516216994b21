import contextlib
import functools
import json

import pytest

from keel.builtin.package_repository import sources
from keel.errors import KeelError
from tests.bed import commands, host, needs, packages, supply, tools
from tests.builtin import inside, supplied
from tests.builtin.package import support
from tests.cli import running

CHANGED, UNCHANGED, TAKEN_BACK = (None, True), (None, False), ("RefreshFailed", False)


@pytest.fixture(scope="module")
def signer():
    needs.tool("gpg")
    with supply.signing() as made:
        yield made


@contextlib.contextmanager
def booted(manager):
    with needs.skip_if_missing():
        base = packages.root(manager)
    with host.running(base) as node, inside.calling(node.pod(*supplied.command("/host"))) as call:
        yield node, functools.partial(call, "package_repository")


def test_apt_takes_a_repository_only_with_its_key_and_then_offers_its_versions(debian_root, signer):
    with supply.signing() as stranger:
        wrong_key = stranger.key
    with booted("apt") as (node, call), supply.serving(supply.apt_repository(signer), node) as server:
        url = server.url.replace("//", "//user:hunter2@") + "/apt"
        ensure = functools.partial(call, name="vendor", url=url, suite="stable", key=signer.key)
        listed = node.root / "etc/apt/sources.list.d/keel-vendor.sources"

        checked = ensure(dry=True)
        assert (checked.outcome, server.requests, listed.exists()) == (CHANGED, [], False)
        assert f"+URIs: {server.url}/apt\n" in checked.diff
        assert (ensure(key="").outcome, listed.exists()) == (TAKEN_BACK, False)
        assert [ensure().outcome, ensure().outcome] == [CHANGED, UNCHANGED]
        good = listed.read_text()
        for mistake in ({"key": wrong_key}, {"suite": "gone"}, {"components": ["gone"]}, {"name": "twin"}):
            failed = ensure(**mistake)
            assert (failed.outcome, listed.read_text()) == (TAKEN_BACK, good), mistake
            assert "hunter2" not in failed.message + failed.diff
        assert listed.stat().st_mode & 0o777 == 0o600
        node.run("apt-get", "update", "--error-on=any")
        assert support.changes(node, "keel-vendor 1.0") == ["+keel-vendor 1.0-1"]

        # As a run leaves it that is killed before its refresh.
        (node.root / "var/lib/keel/types/package_repository/vendor.json").write_text('{"version": 1}')
        server.requests.clear()
        assert [ensure().outcome, bool(server.requests), ensure().outcome] == [CHANGED, True, UNCHANGED]

        assert [ensure(state="absent").outcome, ensure(state="absent").outcome] == [CHANGED, UNCHANGED]
        assert not list(node.root.glob("etc/apt/*/keel-*"))
        assert "2.0-1" not in node.run("apt-cache", "policy", "keel-vendor").stdout


def test_apt_fills_in_its_variable_and_a_source_that_a_package_adds_is_named(debian_root, signer):
    architecture = commands.run(tools.find("dpkg"), "--print-architecture").stdout.strip()
    files = supply.apt_repository(signer, prefix=f"/{architecture}/apt")
    with booted("apt") as (node, call), supply.serving(files, node) as server:
        server.login = supply.basic("user", "hunter2")
        url, access = f"{server.url}/$(ARCH)/apt", {"username": "user", "password": "hunter2"}
        ensure = functools.partial(call, name="vendor", url=url, suite="stable", key=signer.key, access=access)
        assert ensure().outcome == CHANGED
        assert support.changes(node, "keel-vendor") == ["+keel-vendor 2.0-1"]

        other = "/etc/apt/sources.list.d/vendor.list"
        (node.root / "usr/share/keyrings/vendor.asc").write_text(signer.key)
        for text, cause in (
            (f"deb [signed-by=/usr/share/keyrings/vendor.asc] {url} stable main", "Signed-By"),
            ("deb", "malformed"),
        ):
            (node.root / other[1:]).write_text(text)
            assert node.run("apt-get", "update", check=False).returncode
            for failed in (ensure(), ensure(dry=True)):
                assert failed.outcome == TAKEN_BACK
                assert other in failed.message
                assert cause in failed.message
        assert support.changes(node, "keel-vendor") == []

        (node.root / other[1:]).write_text("deb [trusted=yes] file:/srv/a ./\ndeb [trusted=no] file:/srv/a ./\n")
        assert f"{other} gives one repository different values for Trusted" in ensure().message

        (node.root / other[1:]).write_text(f"deb [signed-by=/etc/apt/keyrings/keel-vendor.asc] {url} stable main")
        assert ensure().outcome == UNCHANGED
        node.run("apt-get", "update", "--error-on=any")


def test_apts_sources_are_compared_without_its_lists_its_cache_or_its_default_release(debian_root, signer):
    with booted("apt") as (node, call), supply.serving(supply.apt_repository(signer), node) as server:
        ensure = functools.partial(call, name="vendor", url=f"{server.url}/apt", suite="stable", key=signer.key)
        (node.root / "etc/apt/apt.conf.d/99release").write_text('APT::Default-Release "bookworm";\n')
        assert ensure().outcome == CHANGED
        for file in node.root.glob("var/cache/apt/*.bin"):
            file.unlink()
        next(node.root.glob("var/lib/apt/lists/*keel-demo*Packages*")).write_text("damaged: list\n\n")
        assert [ensure(dry=True).outcome, ensure().outcome] == [UNCHANGED, UNCHANGED]
        assert not list(node.root.glob("var/cache/apt/*.bin"))


@pytest.mark.parametrize("manager", ["dnf", "zypper", "pacman"])
def test_other_managers_offer_a_new_repository_and_survive_a_dead_one(debian_root, signer, manager):
    listing = {"dnf": ["repoquery"], "zypper": ["search"], "pacman": ["-Sl"]}[manager]
    with booted(manager) as (node, call):
        if manager == "pacman":
            settings = node.root / "etc/pacman.conf"
            settings.write_text(settings.read_text().partition("[keel-demo]")[0])
        else:
            next(node.root.glob("etc/**/keel-demo.repo")).unlink()
            index = node.root / packages.REPOSITORY[1:] / "repodata/repomd.xml"
            index.with_suffix(".xml.asc").write_text(signer.sign(index.read_text(), "--detach-sign"))
        key = "" if manager == "pacman" else signer.key
        ensure = functools.partial(call, name="keel-demo", url=f"file://{packages.REPOSITORY}", key=key)

        if manager == "zypper":
            assert ensure(key="").outcome == TAKEN_BACK
        added = ensure()
        assert added.outcome == CHANGED, added.message
        assert ensure(url="file:///srv/gone").outcome == TAKEN_BACK
        assert ensure().outcome == UNCHANGED
        assert "keel-extra" in node.run(manager, *listing).stdout

        other, section = {
            "dnf": ("/etc/yum.repos.d/a.repo", "keel-keel-demo"),
            "zypper": ("/etc/zypp/repos.d/a.repo", "keel-keel-demo"),
            "pacman": ("/etc/pacman.conf", "keel-demo"),
        }[manager]
        twin = node.root / other[1:]
        original = twin.read_text() if twin.exists() else ""
        twin.write_text(f"{original}[{section}]\r\n")
        assert (ensure(dry=True).outcome, other in ensure().message) == (TAKEN_BACK, True)
        twin.write_text(original)
        assert ensure(url="file:///srv/$(ARCH)", dry=True).reason == "InvalidParam"

        assert ensure(state="absent").outcome == CHANGED
        assert "keel-extra" not in node.run(manager, *listing, check=False).stdout


def test_apk_gets_a_list_and_a_key_under_the_signatures_name(busybox_root):
    (busybox_root / "etc/os-release").write_text("ID=alpine\n")
    (busybox_root / "bin/apk").write_text(
        '#!/bin/sh\ncat "$3" /etc/apk/keys/vendor.rsa.pub >/seen\necho "$@" >/words\n'
    )
    (busybox_root / "bin/apk").chmod(0o755)
    key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n"
    with inside.calling(supplied.command(busybox_root)) as call:
        assert call("package_repository", name="vendor", url="file:///srv/apk", key=key).outcome == CHANGED
    assert (busybox_root / "seen").read_text() == f"file:///srv/apk\n{key}"
    words = "--no-progress --repositories-file /etc/apk/repositories.d/keel-vendor.list update\n"
    assert (busybox_root / "words").read_text() == words


@pytest.mark.parametrize("cause", ["No such file or directory", "UNTRUSTED signature"])
def test_apk_takes_back_a_local_repository_that_it_only_warns_of(busybox_root, cause):
    (busybox_root / "etc/os-release").write_text("ID=alpine\n")
    (busybox_root / "bin/apk").write_text(f"#!/bin/sh\necho 'WARNING: opening file:///srv/apk: {cause}' >&2\n")
    (busybox_root / "bin/apk").chmod(0o755)
    with inside.calling(supplied.command(busybox_root)) as call:
        failed = call("package_repository", name="vendor", url="file:///srv/apk")
    assert (failed.outcome, cause in failed.message) == (TAKEN_BACK, True)
    assert not list(busybox_root.glob("etc/apk/repositories.d/*"))


@pytest.mark.parametrize("manager", ["apt", "dnf", "yum", "zypper", "apk", "pacman"])
def test_no_value_adds_a_line_or_switches_signatures_off(manager):
    plain = {"name": "a", "url": "file:///a", "suite": "s", "components": ("c",)}
    usual = sources.of(manager, sources.Repository(**plain)).text
    assert not any(word in usual.lower() for word in ("trusted", "gpgcheck=0", "siglevel"))
    awkward = json.loads((tools.REPOSITORY / "tests/data/awkward-text.json").read_text()).values()
    for text in ("\nTrusted: yes", "\n", "\rgpgcheck=0", " trusted=yes", *awkward):
        for change in ({"name": f"a{text}"}, {"url": f"file:///a{text}"}, {"suite": text}, {"components": (text,)}):
            with contextlib.suppress(KeelError):
                assert len(sources.of(manager, sources.Repository(**plain | change)).text.split()) <= len(usual.split())


@pytest.mark.parametrize("place", ["$(ARCH)", "$releasever/${basearch}", "${releasever_major:-15}", "$repo/os/$arch"])
def test_a_managers_variable_passes_both_checks_as_it_is(tmp_path, place):
    url = f"https://example.invalid/{place}"
    config = running.manifest(type="package_repository", repository_name="a", url=url, suite="$(ARCH)/")
    assert running.keel_here("validate", "-f", running.save(tmp_path, config)).returncode == 0
    assert url in sources.of("apt", sources.Repository("a", url, suite="$(ARCH)/")).text


@pytest.mark.parametrize(
    "params",
    [
        {"url": "https://user:hunter2@example.invalid/a\nTrusted: yes"},
        {"key": "-----BEGIN PGP PRIVATE KEY BLOCK-----\nhunter2"},
        {"key": "hunter2"},
        {"suite": "a b"},
        {"repository_name": "../a"},
    ],
)
def test_bad_params_are_refused_offline_without_their_secrets(tmp_path, params):
    config = running.manifest(type="package_repository", **{"repository_name": "a", "url": "file:///a"} | params)
    done = running.keel_here("validate", "-f", running.save(tmp_path, config))
    assert done.returncode
    assert f"params.{next(iter(params))}" in done.stdout + done.stderr
    assert "hunter2" not in done.stdout + done.stderr
