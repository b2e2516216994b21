"""Which proxy a request takes, and which server it trusts. curl gives the right answer."""

import hashlib
import subprocess

import pytest

from keel.api.access import Access
from keel.builtin import download
from keel.builtin.download import routes
from keel.errors import KeelError
from keel.host import outbound
from tests.bed import needs, pki, ports, supply
from tests.builtin.test_download import no_proxy  # noqa: F401
from tests.engine import support

BUNDLE = "etc/ssl/certs/ca-certificates.crt"


def _fetch(root, url, data=b"direct", **access):
    (root / "tool").unlink(missing_ok=True)
    wanted = download.Download(url, "/tool", hashlib.sha256(data).hexdigest(), route=routes.Route(Access(**access)))
    download.converge(wanted, root)
    return (root / "tool").read_bytes()


def _curl(*arguments):
    return subprocess.run([needs.tool("curl"), "-qfs", *arguments], capture_output=True, check=False).stdout


def _trust(root, text):
    (root / BUNDLE).parent.mkdir(parents=True, exist_ok=True)
    (root / BUNDLE).write_text(text)


@pytest.fixture(scope="module")
def servers():
    with supply.serving({"/a": b"direct"}) as server, supply.serving({}) as proxy:
        for host in ("127.0.0.1", "localhost"):
            proxy.files[f"http://{host}:{server.server_port}/a"] = b"proxied"
        yield server, proxy


@pytest.mark.parametrize(
    ("host", "variables", "expected"),
    [
        ("127.0.0.1", {"no_proxy": "127.0.0.0/8"}, b"direct"),
        ("127.0.0.1", {"NO_PROXY": ".svc, 10.0.0.0/8 , 127.0.0.9/24"}, b"direct"),
        ("127.0.0.1", {"no_proxy": "", "NO_PROXY": "127.0.0.1/32"}, b"direct"),
        ("127.0.0.1", {"no_proxy": "*"}, b"direct"),
        ("127.0.0.1", {"no_proxy": "10.0.0.0/8", "NO_PROXY": "127.0.0.0/8"}, b"proxied"),
        ("127.0.0.1", {"no_proxy": "127.0.0.2/31,::1/128,127.0.0.0/99,localhost"}, b"proxied"),
        ("localhost", {"no_proxy": "127.0.0.0/8,host"}, b"proxied"),
        ("localhost", {"no_proxy": "a.test,.LocalHost."}, b"direct"),
    ],
)
def test_no_proxy_is_read_as_curl_reads_it(tmp_path, servers, monkeypatch, host, variables, expected):
    server, proxy = servers
    for name, value in {"http_proxy": proxy.url, **variables}.items():
        monkeypatch.setenv(name, value)
    url = f"http://{host}:{server.server_port}/a"
    assert _curl(url) == _fetch(tmp_path, url, expected) == expected


@pytest.mark.parametrize(
    ("listed", "skips"), [("fd00::/8", True), ("FD00:0::1", True), ("fe80::/10,0.0.0.0/0", False), (".", False)]
)
def test_an_ipv6_address_is_matched_by_its_value(monkeypatch, listed, skips):
    monkeypatch.setenv("no_proxy", listed)
    assert outbound.skips_proxy("[fd00::1]:443") is skips


def test_each_redirect_takes_its_own_way(tmp_path, servers, monkeypatch):
    server, proxy = servers
    first = f"http://localhost:{server.server_port}/moved"
    proxy.files[first] = lambda handler: handler.answer(302, headers={"Location": f"{server.url}/a"})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "127.0.0.0/8")
    assert _curl("--location", first) == _fetch(tmp_path, first) == b"direct"


def test_a_failure_says_that_a_proxy_was_used_and_not_its_password(tmp_path, servers, monkeypatch):
    server, proxy = servers
    with ports.reserve() as closed:
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        for address, words in (
            (proxy.url.replace("//", "//u:hunter2@"), "through the proxy.* 404.*no_proxy"),
            (f"http://u:hunter2@{nowhere}", "through the proxy.*refused.*no_proxy"),
            (f"socks5h://u:hunter2@{nowhere}", "cannot use a SOCKS proxy"),
        ):
            monkeypatch.setenv("all_proxy", address)
            with pytest.raises(KeelError, match=words) as raised:
                _fetch(tmp_path, f"{server.url}/missing")
            assert "hunter2" not in raised.value.message


@pytest.fixture(params=["intermediate", "no-key-identifiers"])
def authority(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("authority")
    if request.param == "intermediate":
        return pki.Authority(directory, pki.Authority(directory))
    return pki.Authority(directory, identifiers=False)


def test_a_server_that_curl_trusts_is_trusted_and_no_other(tmp_path, authority):
    pem, stranger = authority.certificate.read_text(), pki.Authority(tmp_path).certificate
    with supply.serving({"/a": b"direct"}, authority=authority) as server:
        url = f"{server.url}/a"
        assert [_curl("--cacert", each, url) for each in (authority.certificate, stranger)] == [b"direct", b""]
        _trust(tmp_path, stranger.read_text())
        with pytest.raises(KeelError, match="trust its CA"):
            _fetch(tmp_path, url)
        for saved in (pem, f"\ufeff{pem}".replace("\n", "\r\n").rstrip(), f"# Société\n{pem}"):
            assert _fetch(tmp_path, url, ca=saved) == b"direct"
        _trust(tmp_path, pem)
        assert _fetch(tmp_path, url) == b"direct"


def test_stock_modules_trust_and_skip_the_proxy_as_curl_does(busybox_root, tmp_path, authority, monkeypatch):
    _trust(busybox_root, authority.certificate.read_text())
    with supply.serving({"/a": b"direct"}, authority=authority) as server, supply.serving({}) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "127.0.0.0/8")
        task = {"get_url": {"url": f"{server.url}/a", "dest": "/tool"}}
        support.assert_succeeded(support.ensure(busybox_root, support.role(tmp_path, task)), changed=True)
    assert (busybox_root / "tool").read_bytes() == b"direct"


def test_a_damaged_bundle_is_named_and_stops_only_https(tmp_path, servers):
    authority = pki.Authority(tmp_path)
    _trust(tmp_path, authority.certificate.read_text().rstrip() * 2)
    assert _fetch(tmp_path, f"{servers[0].url}/a") == b"direct"
    with supply.serving({"/a": b"direct"}, authority=authority) as server, pytest.raises(KeelError, match=BUNDLE):
        _fetch(tmp_path, f"{server.url}/a")
