"""A redirect's settings, against real servers."""

import hashlib
import threading

import pytest

from keel.api.access import Access
from keel.builtin import download
from keel.builtin.download import routes
from keel.errors import KeelError
from tests.bed import pki, supply
from tests.builtin.test_download import no_proxy  # noqa: F401
from tests.reconcile.passes import Passes
from tests.redirects import redirected
from tests.redirects.redirected import LOGIN, PROXY_LOGIN, TOOL, VENDOR


@pytest.fixture
def authority(tmp_path_factory):
    return pki.Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def mirror(authority):
    with supply.serving({"/tool": TOOL}, authority=authority) as server:
        yield server


@pytest.fixture
def fetch(tmp_path):
    def fetched(url, **fields):
        """Return the failure's message, or nothing."""
        (tmp_path / "tool").unlink(missing_ok=True)
        try:
            route = routes.Route(Access(**fields))
            download.converge(download.Download(url, "/tool", hashlib.sha256(TOOL).hexdigest(), route=route), tmp_path)
        except KeelError as error:
            return error.message
        assert (tmp_path / "tool").read_bytes() == TOOL
        return ""

    return fetched


def moved(url):
    return lambda handler: handler.answer(302, headers={"Location": url})


def test_a_private_mirror_needs_its_ca_or_insecure(fetch, mirror, authority):
    url = f"{mirror.url}/tool"
    assert "trust its CA" in fetch(url)
    assert fetch(url, insecure=True) == fetch(url, ca=authority.certificate.read_text()) == ""
    mirror.files["/tool"] = b"other"
    assert "has the sha256" in fetch(url, insecure=True)


@pytest.mark.parametrize(
    ("login", "header"), [(LOGIN, supply.basic(**LOGIN)), ({"bearer_token": "hunter2"}, "Bearer hunter2")]
)
@pytest.mark.parametrize("target", ["same-server", "other-host", "other-port", "plain-http"])
def test_credentials_and_the_certificate_stay_with_the_mirror(fetch, mirror, authority, login, header, target):
    with supply.serving({"/tool": TOOL}, authority=None if target == "plain-http" else authority) as other:
        urls = {"same-server": mirror.url, "other-host": mirror.url.replace("127.0.0.1", "localhost")}
        mirror.files["/moved"] = moved(f"{urls.get(target, other.url)}/tool")
        assert fetch(f"{mirror.url}/moved", **login, **redirected.certificates(authority)) == ""
    follows = target == "same-server"
    assert [each["Authorization"] for _, each in mirror.requests + other.requests] == [
        header,
        header if follows else None,
    ]
    assert mirror.certified + other.certified == ([True] if target == "plain-http" else [True, follows])


def test_insecure_is_for_the_mirror_alone(fetch, mirror):
    mirror.files["/moved"] = moved(f"{mirror.url}/tool".replace("127.0.0.1", "localhost"))
    assert "trust its CA" in fetch(f"{mirror.url}/moved", insecure=True)


def test_the_proxy_gets_its_own_login_whatever_no_proxy_says(fetch, mirror, authority, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    plain, name = "http://127.0.0.1:1/tool", mirror.url.removeprefix("https://")
    with supply.serving({plain: TOOL}) as proxy:
        fields = {"proxy": proxy.url, **{f"proxy_{key}": value for key, value in PROXY_LOGIN.items()}}
        assert fetch(plain, **fields) == ""
        proxy.login, proxy.tunnels = supply.basic(**PROXY_LOGIN), {name: mirror}
        assert fetch(f"{mirror.url}/tool", **fields, **LOGIN, **redirected.certificates(authority)) == ""
        seen = [(path, each["Proxy-Authorization"], each["Authorization"]) for path, each in proxy.requests]
        assert seen == [(plain, proxy.login, None), (name, proxy.login, None)]
        assert "407" in fetch(f"{mirror.url}/tool", proxy=proxy.url)
    [(_, headers)] = mirror.requests
    assert (headers["Proxy-Authorization"], headers["Authorization"]) == (None, supply.basic(**LOGIN))
    assert mirror.certified == [True]


def test_the_timeout_ends_the_wait_for_a_silent_server(fetch, mirror):
    over = threading.Event()
    mirror.files["/tool"] = lambda _: over.wait()
    try:
        assert "silent for 0.2 s" in fetch(f"{mirror.url}/tool", insecure=True, timeout=0.2)
    finally:
        over.set()


def test_settings_that_cannot_work_are_refused(fetch, mirror, authority):
    mismatched = authority.client("a").certificate.read_text() + authority.client("b").key.read_text()
    assert "tls.key belongs to tls.crt" in fetch(mirror.url, client_pem=mismatched)
    assert "TLS to a proxy" in fetch(mirror.url, proxy=mirror.url)


def test_a_pass_keeps_no_secret_and_a_rotation_fetches_nothing(tmp_path, mirror, authority):
    references = {"secretRef": {"name": "login"}, "certSecretRef": {"name": "tls"}}
    combined = redirected.combine({"oldPrefix": VENDOR, "newPrefix": f"{mirror.url}/", **references})
    client = authority.client("a")
    tls = {"ca.crt": authority.certificate, "tls.crt": client.certificate, "tls.key": client.key}
    mirror.login, passes = supply.basic(**LOGIN), Passes(tmp_path / "root")

    def apply(password, **settings):
        inputs = redirected.secrets(
            login=LOGIN | {"password": password}, tls={k: v.read_text() for k, v in tls.items()}
        )
        [outcome] = passes.apply(redirected.download(), effective=combined, inputs=inputs, diff=True, **settings)
        assert "hunter2" not in repr(outcome)
        return outcome

    assert "answered 401" in apply("wrong-hunter2").message
    assert f"mode 0644, from {mirror.url}/tool" in apply(LOGIN["password"]).diff
    assert ((passes.root / "tool").stat().st_mode & 0o777, mirror.certified) == (0o644, [True, True])
    rotated = apply("new-hunter2", always_run=True)
    assert (rotated.result, rotated.changed, len(mirror.requests)) == ("success", False, 2)
    assert redirected.files_with("hunter2", tmp_path) == redirected.files_with("PRIVATE KEY", tmp_path) == []
