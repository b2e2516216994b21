"""Make a pool of connections to an API server, which trusts the certificates that kubectl does."""

import base64
import contextlib
import re
import socket
import ssl
import tempfile
from typing import Any
from urllib import parse

import urllib3
from urllib3.util import Url

from keel.kube.kubeconfig import Cluster

# The pool keeps this many idle connections. It never blocks, so watches cannot starve other requests.
_IDLE_CONNECTIONS = 8
# As with kubectl, a silent peer is probed after 30 s and then every 15 s, 9 times. TCP_KEEPALIVE is for macOS.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 9}
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def create(cluster: Cluster, key_pair: bytes | None, proxy: Url | None) -> urllib3.PoolManager:
    """Return the pool, or raise ValueError or OSError with a phrase that quotes no credential."""
    tls = _tls_context(cluster, key_pair)
    options: dict[str, Any] = {
        "ssl_context": tls,
        "server_hostname": cluster.tls_server_name,
        "retries": False,
        "maxsize": _IDLE_CONNECTIONS,
        "socket_options": _socket_options(),
    }
    if proxy is None:
        return urllib3.PoolManager(**options)
    user, _, password = map(parse.unquote, (proxy.auth or "").partition(":"))
    address = proxy._replace(auth=None)
    if proxy.scheme in ("http", "https"):
        login = {"Proxy-Authorization": basic_auth(user, password)} if proxy.auth else {}
        return urllib3.ProxyManager(address.url, proxy_headers=login, proxy_ssl_context=tls, **options)
    from urllib3.contrib import socks  # It needs PySocks, which is optional.

    # As with kubectl, the proxy looks up the server's name.
    return socks.SOCKSProxyManager(address._replace(scheme="socks5h").url, user or None, password or None, **options)


def basic_auth(user: str, password: str) -> str:
    """Return the value of a header for HTTP's basic authentication."""
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def _socket_options() -> list[tuple[int, int, int]]:
    tcp = {"TCP_NODELAY": 1, **_KEEPALIVE}
    known = [(socket.IPPROTO_TCP, getattr(socket, name), value) for name, value in tcp.items() if hasattr(socket, name)]
    return [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), *known]


def _tls_context(cluster: Cluster, key_pair: bytes | None) -> ssl.SSLContext:
    # The default flags differ by Python version. Like Go, trust whatever the CA file holds, be it a root or not, and
    # do not insist on key identifiers.
    context = urllib3.util.create_urllib3_context(
        cert_reqs=ssl.CERT_NONE if cluster.insecure_skip_tls_verify else ssl.CERT_REQUIRED
    )
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    if cluster.insecure_skip_tls_verify:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif (authority := cluster.read_authority()) is None:
        context.load_default_certs()
    else:
        for certificate in _CERTIFICATE.findall(authority):
            with contextlib.suppress(ssl.SSLError):  # Like Go, pass over one that is damaged.
                context.load_verify_locations(cadata=certificate.decode("ascii", errors="ignore"))
        if not context.cert_store_stats()["x509"]:
            raise ValueError("the certificate-authority is not a list of PEM certificates")
    if key_pair:
        # The ssl module reads a key only from a file. Given no password, OpenSSL would prompt for one.
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(key_pair)
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise ValueError("the client's certificate and key are not a matching, unencrypted PEM pair") from None
    return context
