"""Choose the proxy for an API server by kubectl's rules.

`proxy-url` always wins. Otherwise HTTPS_PROXY and NO_PROXY count, upper case before lower, but never for a loopback
server. ALL_PROXY is ignored.
"""

import contextlib
import importlib.util
import ipaddress
import os

import urllib3
from urllib3.util import Url

from keel.kube.errors import ApiError

_SCHEMES = ("http", "https", "socks5", "socks5h")


def choose(server: Url, configured: str | None) -> Url | None:
    """Return the kubeconfig's proxy-url, whatever NO_PROXY says, or else the environment's proxy for this server.

    Raises:
        ApiError: The proxy cannot be used. The message quotes no password.
    """
    if configured:
        return _parse("The kubeconfig's proxy-url", configured)
    variable = f"{server.scheme}_proxy".upper()
    address = _variable(variable)
    if not address or _is_loopback(server.host or "") or _is_exempt(server):
        return None
    return _parse(variable, address if "://" in address else f"http://{address}")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def _is_exempt(server: Url) -> bool:
    from kubernetes.client import rest  # It takes 10 MiB, and few clusters are behind a proxy.

    with_port = server._replace(port=server.port or (443 if server.scheme == "https" else 80))
    return rest.should_bypass_proxies(with_port.url, _variable("NO_PROXY").replace("*.", "."))


def _parse(setting: str, address: str) -> Url:
    try:
        proxy = urllib3.util.parse_url(address)
    except urllib3.exceptions.LocationParseError:
        proxy = Url()
    # A password with a bare / or # would be taken for the path, and its start shown as the host.
    if proxy.scheme not in _SCHEMES or not proxy.host or "@" in f"{proxy.request_uri}{proxy.fragment}":
        fault = "is not an http://, https:// or socks5:// address. Correct it, and percent-encode any password."
    elif proxy.scheme.startswith("socks") and importlib.util.find_spec("socks") is None:
        fault = "is a socks5:// proxy, which needs PySocks. Run pip install PySocks, or use an http:// proxy."
    else:
        return proxy
    raise ApiError(reason="BadProxy", message=f"{setting} {fault}")
