"""Pushing and fetching, against a real registry and against servers that misbehave."""

import base64
import json
import os
import threading

import pytest
import yaml

from keel.bundles import logins, sources, web
from keel.errors import KeelError
from tests.bed import pki
from tests.bundles import support
from tests.cli import running

BASIC = f"Basic {base64.b64encode(f'{support.USER}:{support.PASSWORD}'.encode()).decode()}"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with support.registry(tmp_path_factory.mktemp("registry")) as started:
        yield started


@pytest.fixture
def file(tmp_path):
    return support.bundle(tmp_path)


def version_in(found):
    assert not isinstance(found, KeelError), found.message
    return yaml.safe_load((found.path / "group_vars/all.yml").read_text())["mark_version"]


def test_pushing_twice_gives_one_source_that_can_be_fetched(tmp_path, monkeypatch, registry, file):
    def push(tag, *flags):
        return running.keel_here("bundle", "push", file.path, f"oci://{registry.host}/my.team/roles:{tag}", *flags)

    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DOCKER_CONFIG", raising=False)
    assert "trust the server's CA" in push("v1").stderr
    refused = push("v1", "--ca-file", registry.ca)
    assert (refused.returncode, f"docker login {registry.host}" in refused.stderr) == (1, True)
    assert not (tmp_path / "home").exists()

    stored = support.write(tmp_path / "home/.docker", {"config.json": support.docker_config(registry.host)})
    (printed,) = {push(tag, "--ca-file", registry.ca).stdout for tag in ("v1", "v1", "other")}
    assert [each.read_text() for each in stored.iterdir()] == [support.docker_config(registry.host)]
    source = yaml.safe_load(printed)["source"] | {"secretRef": {"name": "pull"}}
    assert version_in(support.fetch(tmp_path, source, {"pull": registry.secret()})) == "v1"


def test_a_registry_on_loopback_needs_no_tls(tmp_path, file):
    with support.registry(tmp_path / "registry", plain=True) as plain:
        assert version_in(support.fetch(tmp_path, {"oci": plain.push(file)["oci"]})) == "v1"


def test_each_fault_of_a_pull_has_its_reason(tmp_path, registry):
    file = support.bundle(tmp_path, "tampered")
    source, good = registry.push(file), registry.secret()
    cases = [
        ("SourceNotFound", source, None),
        ("KeyNotFound", source, {"password": "x"}),
        ("InvalidLogin", source, good | {".dockerconfigjson": "[]"}),
        ("InvalidLogin", source, good | {"ca.crt": "text"}),
        ("BundleUnavailable", source, good | {"ca.crt": ""}),
        ("BundleUnauthorized", source, registry.secret("wrong")),
        ("BundleUnauthorized", source, good | {".dockerconfigjson": support.docker_config("other.example.com")}),
        ("BundleUnavailable", source | {"oci": source["oci"][:-64] + "0" * 64}, good),
    ]
    assert [support.fetch(tmp_path, each, {"pull": secret}).reason for _, each, secret in cases] == [
        reason for reason, _, _ in cases
    ]
    for digest in (file.sha256, file.manifest_digest):
        (blob,) = registry.storage.glob(f"**/blobs/sha256/*/{digest}/data")
        blob.write_bytes(blob.read_bytes().replace(b"bundle.tar", b"bundlx.tar").replace(b"\x1f\x8b", b"no"))
        assert support.fetch(tmp_path, source, {"pull": good}).reason == "BundleDigestMismatch"
    assert os.listdir(tmp_path / "bundles") == []


def test_an_image_redirect_leads_to_the_mirror_with_its_secret(tmp_path, registry, file):
    source = registry.push(file, "mirror/roles") | {"oci": f"origin.invalid/roles:v1@sha256:{file.manifest_digest}"}
    redirect = {"oldPrefix": "origin.invalid/", "newPrefix": f"{registry.host}/mirror/"}
    redirects = [redirect | {"imagePullSecrets": [{"name": "for-pods"}, {"name": "mirror"}]}]
    found = support.fetch(tmp_path, source, {"home/mirror": registry.secret()}, imageRedirects=redirects)
    assert version_in(found) == "v1"


@pytest.mark.parametrize("storage_asks", [False, True])
def test_the_login_goes_to_the_registrys_token_service_and_to_nobody_else(tmp_path, file, storage_asks):
    def challenge(handler, server):
        handler.answer(401, headers={"Www-Authenticate": f'Bearer realm="{server.url}/token",scope="pull"'})

    def guarded(*answer):
        return lambda it: it.answer(*answer) if it.headers["Authorization"] == "Bearer t" else challenge(it, tokens)

    authority = pki.Authority(tmp_path)
    pair, pages = authority.server(["127.0.0.1"]), {}
    blob = (lambda it: challenge(it, storage)) if storage_asks else file.path.read_bytes()
    with (
        support.web_server({"/token": b'{"token": "t"}'}, pair) as tokens,
        support.web_server({"/blob": blob}, pair) as storage,
        support.web_server(pages, pair) as front,
    ):
        pages[f"/v2/roles/manifests/sha256:{file.manifest_digest}"] = guarded(200, file.manifest)
        pages[f"/v2/roles/blobs/sha256:{file.sha256}"] = guarded(307, b"", {"Location": f"{storage.url}/blob"})
        secret = {".dockerconfigjson": support.docker_config(front.host), "ca.crt": authority.certificate.read_text()}
        source = {"oci": f"{front.host}/roles@sha256:{file.manifest_digest}", "secretRef": {"name": "pull"}}
        found = support.fetch(tmp_path, source, {"pull": secret})
    assert (tokens.asked, storage.asked) == ([("/token?scope=pull", BASIC)], [("/blob", None)])
    assert found.reason == "BundleUnauthorized" if storage_asks else version_in(found) == "v1"


def test_a_package_redirect_gives_the_mirror_its_login_and_ca(tmp_path, file):
    authority = pki.Authority(tmp_path)
    pair = authority.server(["127.0.0.1"])
    with (
        support.web_server(
            {"/b": lambda it: it.answer(200, file.path.read_bytes(), {"Content-Encoding": "gzip"})}
        ) as far,
        support.web_server({"/m/b": lambda it: it.answer(302, headers={"Location": f"{far.url}/b"})}, pair) as mirror,
    ):
        redirect = {"oldPrefix": "https://origin.invalid/", "newPrefix": f"{mirror.url}/m/"}
        redirect |= {"secretRef": {"name": "login"}, "certSecretRef": {"name": "ca"}}
        secrets = {
            "home/login": {"username": support.USER, "password": support.PASSWORD},
            "home/ca": {"ca.crt": authority.certificate.read_text()},
        }
        source = {"url": "https://origin.invalid/b", "sha256": file.sha256}
        assert version_in(support.fetch(tmp_path, source, secrets, packageRedirects=[redirect])) == "v1"
    assert (mirror.asked, far.asked) == ([("/m/b", BASIC)], [("/b", None)])


def test_the_agents_proxy_is_used_unless_no_proxy_covers_the_server(tmp_path, monkeypatch, file):
    content = file.path.read_bytes()
    with support.web_server({"/b": content}) as server, support.web_server({f"{server.url}/b": content}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        for name, no_proxy in (("through", "example.com"), ("past", "127.0.0.0/8")):
            monkeypatch.setenv("no_proxy", no_proxy)
            assert version_in(support.fetch(tmp_path / name, {"url": f"{server.url}/b", "sha256": file.sha256})) == "v1"
    assert (len(proxy.asked), len(server.asked)) == (1, 1)


def trickle(handler):
    handler.answer(200, headers={"Content-Length": 10**6})
    while not threading.Event().wait(0.01):
        try:
            handler.wfile.write(b"x")
        except OSError:
            return


@pytest.mark.parametrize(
    ("page", "words"),
    [
        pytest.param(b"another file", "has the SHA-256", id="wrong-digest"),
        pytest.param(None, "answered 404", id="missing"),
        pytest.param(lambda it: it.answer(200, b"half", {"Content-Length": 8}), "cut off", id="cut-off"),
        pytest.param(lambda it: it.rfile.read(1), "silent", id="silent"),
        pytest.param(trickle, "takes too long", id="trickle"),
        pytest.param(lambda it: it.answer(302, headers={"Location": it.path}), "not valid", id="redirect-loop"),
    ],
)
def test_a_bad_download_says_why_and_hides_the_urls_token(tmp_path, monkeypatch, file, page, words):
    if words == "silent":
        monkeypatch.setattr(web, "SILENT_SECONDS", 0.2)
    if page is trickle:
        monkeypatch.setattr(sources, "MOST_SECONDS", 0.7)
    with support.web_server({"/b": page}) as server:
        error = support.fetch(tmp_path, {"url": f"{server.url}/b?token=hidden", "sha256": file.sha256})
    assert words in error.message
    assert "hidden" not in error.message


@pytest.mark.parametrize(
    ("key", "repository", "found"),
    [
        ("https://index.docker.io/v1/", "docker.io/team/roles", True),
        ("https://example.com", "example.com/roles", True),
        ("example.com/team", "example.com/team/roles", True),
        ("example.com/team", "example.com/teamster/roles", False),
        ("example.com", "example.com.test/roles", False),
        ("example.com", "example.com:5000/roles", False),
    ],
)
def test_a_login_is_only_for_its_own_registry(key, repository, found):
    assert bool(logins.in_secret(support.docker_config(key).encode(), repository, "It")) == found


def test_a_credential_helper_gives_the_stored_login(tmp_path, monkeypatch):
    helper = """#!/bin/sh\necho '{"Username": "'"$(cat)"'", "Secret": "s"}'\n"""
    support.write(tmp_path, {"config.json": json.dumps({"credsStore": "mine"}), "docker-credential-mine": helper})
    (tmp_path / "docker-credential-mine").chmod(0o755)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert logins.stored("example.com/roles") == ("example.com", "s")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        pytest.param("https://a:b@example.com/b?token=c", "https://example.com/b", id="login-and-query"),
        pytest.param("https://example.com/roles@v1/b.tar.gz", "https://example.com/roles@v1/b.tar.gz", id="at-in-path"),
        pytest.param("https://a:b/c?d@example.com/b", "https://example.com/b", id="password-that-is-not-escaped"),
    ],
)
def test_a_message_names_the_server_and_no_credentials(url, shown):
    assert web.shown(url) == shown
