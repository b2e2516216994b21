"""A redirect's settings, through real package managers."""

import functools
import itertools

import pytest

from keel.api.access import Access
from keel.builtin.package_repository import mirrors, sources
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.registry import catalog
from tests import samples
from tests.bed import packages, pki, supply
from tests.builtin.test_package_repository import CHANGED, TAKEN_BACK, UNCHANGED, booted, signer  # noqa: F401
from tests.redirects import redirected
from tests.redirects.redirected import LOGIN, PROXY_LOGIN

EVERYTHING = {**LOGIN, "ca": "ca", "client_pem": "pem", "proxy": "http://proxy:1", "timeout": 1, "insecure": True}


def offered(manager, node, signer):  # noqa: F811
    """Return the files of a repository under /repo, and the params that go with it."""
    if manager == "apt":
        return supply.apt_repository(signer, prefix="/repo"), {"key": signer.key, "suite": "stable"}
    directory = node.root / packages.REPOSITORY[1:]
    files = {f"/repo/{x.relative_to(directory)}": x.read_bytes() for x in directory.rglob("*") if x.is_file()}
    next(node.root.glob("etc/**/keel-demo.repo")).unlink()
    files["/repo/repodata/repomd.xml.asc"] = signer.sign(files["/repo/repodata/repomd.xml"].decode(), "-b").encode()
    return files, {"key": signer.key}


@pytest.mark.parametrize("manager", ["apt", "dnf", pytest.param("zypper", marks=pytest.mark.slow)])
def test_each_setting_works_and_leaves_with_the_redirect(debian_root, signer, tmp_path, manager):  # noqa: F811
    authority = pki.Authority(tmp_path)
    with (
        booted(manager) as (node, call),
        supply.serving({}, node, authority) as mirror,
        supply.serving({}, node) as proxy,
    ):
        files, params = offered(manager, node, signer)
        mirror.files, mirror.login = files, supply.basic(**LOGIN)
        proxy_login = PROXY_LOGIN | ({"password": "hunter2/@&"} if manager == "zypper" else {})
        proxy.login, proxy.tunnels = supply.basic(**proxy_login), {mirror.url.removeprefix("https://"): mirror}
        proxy.files = files
        access = {**LOGIN, **redirected.certificates(authority), "proxy": proxy.url, "timeout": 20}
        access |= {f"proxy_{key}": value for key, value in proxy_login.items()}
        access |= {"ca": "", "insecure": True} if manager == "zypper" else {}

        def ensure(**changes):
            done = call(**{"name": "vendor", "url": f"{mirror.url}/repo", "access": access} | params | changes)
            assert not any(
                word in done.diff + done.message for word in ("hunter2", "mirror-user", "proxy-user", "PRIVATE KEY")
            )
            return done

        def secret_files():
            etc = node.root / "etc"
            found = (file for word in ("hunter2", "PRIVATE KEY") for file in redirected.files_with(word, etc))
            return [file for file in found if not file.match("ssh/ssh_host_*")]

        assert (ensure(dry=True).outcome, secret_files()) == (CHANGED, [])
        added = ensure()
        assert (added.outcome, added.needs_restart, ensure().outcome) == (CHANGED, True, UNCHANGED), added.message
        assert (all(mirror.certified), bool(mirror.certified), bool(proxy.requests)) == (True, True, True)
        assert {file.stat().st_mode & 0o777 for file in secret_files()} == {0o600}

        rotated = LOGIN | {"password": "new-hunter2"}
        before = [(file.read_bytes(), file.stat().st_uid) for file in secret_files()]
        assert ensure(access=access | rotated).outcome == TAKEN_BACK
        assert [(file.read_bytes(), file.stat().st_uid) for file in secret_files()] == before
        mirror.login = supply.basic(**rotated)
        renewed = ensure(access=rotated | {"insecure": True})
        assert (renewed.outcome, renewed.needs_restart) == (CHANGED, False), renewed.message

        # An HTTP redirect to another port.
        proxy.login = None
        proxy.requests.clear()
        with supply.serving(files, node, authority) as other:
            mirror.files = {
                path.replace("/repo/", "/moved/"): functools.partial(_move, other.url + path) for path in files
            }
            moved = ensure(url=f"{mirror.url}/moved", access=rotated | {"insecure": True})
            assert (moved.outcome, moved.needs_restart) == (CHANGED, True), moved.message
            assert {headers["Authorization"] for _, headers in other.requests} == {None}
            # libcurl shows the certificate to whichever server asks, as the docs warn.
            certified = ensure(url=f"{mirror.url}/moved", access=access | rotated | {"proxy": ""})
            assert (certified.outcome, any(other.certified)) == (
                (TAKEN_BACK, False) if manager == "apt" else (CHANGED, True)
            )
            if manager == "apt":
                twin = ensure(name="twin", access={"timeout": 1}, dry=True)
                assert "keel-vendor.redirect.conf has other settings" in twin.warnings[0]

        if manager == "dnf":
            assert ensure(state="absent", access={"bearer_token": "hunter2"}).outcome == CHANGED
        else:
            assert ensure(url=f"{proxy.url}/repo", access={}).outcome == CHANGED
        assert (secret_files(), list(node.root.glob("etc/**/*.redirect*"))) == ([], [])


def _move(url, handler):
    handler.answer(302, headers={"Location": url})


@pytest.mark.parametrize(
    ("manager", "setting"),
    [
        *itertools.product(["apt", "dnf", "yum", "zypper", "apk", "pacman"], ["bearer_token"]),
        *itertools.product(["apk", "pacman"], ["ca", "client_pem", "proxy", "timeout", "insecure"]),
        ("zypper", "ca"),
        ("apk", "username"),
    ],
)
def test_a_setting_that_a_manager_lacks_is_refused(manager, setting):
    access = Access(**{setting: EVERYTHING.get(setting, "hunter2")})
    with pytest.raises(KeelError, match=f"{manager} cannot take a redirect's") as raised:
        sources.of(manager, sources.Repository("a", "https://mirror/a", access=access))
    assert raised.value.reason == "RedirectUnsupported"


@pytest.mark.parametrize(
    ("manager", "login"),
    [("apt", {"username": "a", "password": "b c"}), ("zypper", {"proxy_username": "a", "proxy_password": "%41"})],
)
def test_a_login_that_a_manager_would_misread_is_refused(manager, login):
    with pytest.raises(KeelError, match="Change the redirect's Secret"):
        mirrors.of(manager, "a", "https://mirror/a", Access(**login))


def test_pacman_gets_the_login_in_its_url():
    mirror = mirrors.of("pacman", "a", "https://mirror/a", Access(username="a b", password="c/@"))
    assert mirror.url == "https://a%20b:c%2F%40@mirror/a"


def test_the_footprint_has_every_file_of_a_redirect():
    rendered = samples.only_step(redirected.combine().parse(redirected.repository()), catalog.load(()), Facts())
    assert set(vars(mirrors.paths_of("vendor")).values()) < set(rendered.owned_paths)
