"""The handlers that say how a request travels, and which server gets the credentials and the client certificate."""

import base64
import http.client
import ssl
from pathlib import Path
from typing import Any
from urllib import parse, request

from keel.api.access import DIRECT, Access
from keel.builtin.shared import trust_stores
from keel.errors import KeelError
from keel.host import memfd, outbound

_PORTS = {"http": 80, "https": 443}


class Route:
    """A request's proxy and TLS settings. Make it before entering the host, which may have no /proc for the key."""

    def __init__(self, access: Access = DIRECT) -> None:
        self.access = access
        self._own, self._others = (outbound.verify_as_curl(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)) for _ in range(2))
        self._proxy = _Proxy(access) if access.proxy else _EnvironmentProxy()
        if access.insecure:
            self._own.check_hostname = False
            self._own.verify_mode = ssl.CERT_NONE
        if access.proxy.startswith("https:"):
            message = "download cannot speak TLS to a proxy. Give proxySecretRef an address with http://."
            raise KeelError(reason="RedirectUnsupported", message=message)
        try:
            for context in (self._own, self._others) if access.ca else ():
                context.load_verify_locations(cadata=access.ca.encode("ascii", "ignore").decode())  # As a BOM.
            if access.client_pem:
                _load_client(self._own, access.client_pem)
        except ssl.SSLError:
            message = (
                "The redirect's certSecretRef cannot be loaded. "
                "Check that its certificates are whole, and that tls.key belongs to tls.crt and has no passphrase."
            )
            raise KeelError(reason="InvalidRedirect", message=message) from None

    def handlers(self, root: Path, url: parse.SplitResult) -> list[request.BaseHandler]:
        own = _origin(url.geturl())
        return [self._proxy, _Tls(root, own, self._own, self._others), _Credentials(own, self._authorization(url))]

    @property
    def used_the_agents_proxy(self) -> bool:
        """Tell whether the last request did."""
        return isinstance(self._proxy, _EnvironmentProxy) and self._proxy.used

    def _authorization(self, url: parse.SplitResult) -> str:
        if self.access.bearer_token:
            return f"Bearer {self.access.bearer_token}"
        if self.access.username:
            return _basic(f"{self.access.username}:{self.access.password}".encode())
        return "" if url.username is None else _basic(parse.unquote_to_bytes(f"{url.username}:{url.password or ''}"))


_Origin = tuple[str, str | None, int | None]


class _Credentials(request.BaseHandler):
    """Sends them to the URL's own server, and to none that an HTTP redirect names."""

    def __init__(self, own: _Origin, authorization: str) -> None:
        self._own, self._authorization = own, authorization

    def http_request(self, outgoing: request.Request) -> request.Request:
        if self._authorization and _origin(outgoing.full_url) == self._own:
            outgoing.add_unredirected_header("Authorization", self._authorization)
        return outgoing

    https_request = http_request


class _Tls(request.AbstractHTTPHandler):
    def __init__(self, root: Path, own: _Origin, own_context: ssl.SSLContext, other_context: ssl.SSLContext) -> None:
        super().__init__()
        self._root, self._contexts, self._other_context = root, {own: own_context}, other_context

    def https_open(self, outgoing: request.Request) -> http.client.HTTPResponse:
        context = self._contexts.get(_origin(outgoing.full_url), self._other_context)
        if bundle := trust_stores.bundle_of(self._root):
            try:
                context.load_verify_locations(bundle)
            except ssl.SSLError:
                message = f"The host's /{bundle.relative_to(self._root)} is empty or damaged. Refresh its trust store."
                raise KeelError(reason="DownloadFailed", message=message) from None
        return self.do_open(http.client.HTTPSConnection, outgoing, context=context)

    https_request = request.AbstractHTTPHandler.do_request_


class _Proxy(request.BaseHandler):
    """Uses the redirect's proxy. Unlike the stock handler, it does not give way to NO_PROXY."""

    handler_order = request.ProxyHandler.handler_order

    def __init__(self, access: Access) -> None:
        self._access = access

    def http_open(self, outgoing: request.Request) -> None:
        if self._access.proxy_username:
            login = f"{self._access.proxy_username}:{self._access.proxy_password}"
            outgoing.add_unredirected_header("Proxy-Authorization", _basic(login.encode()))
        outgoing.set_proxy(parse.urlsplit(self._access.proxy).netloc, "http")

    https_open = http_open


class _EnvironmentProxy(request.ProxyHandler):
    """Uses the agent's proxy. The stock handler knows no address ranges in no_proxy."""

    def __init__(self) -> None:
        given = request.getproxies()
        super().__init__({kind: proxy for kind in ("http", "https") if (proxy := given.get(kind) or given.get("all"))})
        self.used = False

    def proxy_open(self, outgoing: request.Request, proxy: str, scheme: str) -> Any:
        self.used = not (outbound.skips_proxy(outgoing.host) or request.proxy_bypass(outgoing.host))
        if self.used and proxy.lower().startswith("socks"):
            message = f"download cannot use a SOCKS proxy. Set {scheme}_proxy to an HTTP proxy, or add to no_proxy."
            raise KeelError(reason="DownloadFailed", message=message)
        return super().proxy_open(outgoing, proxy, scheme) if self.used else None


def _load_client(context: ssl.SSLContext, pem: str) -> None:
    """Load the client's key from a path that is on no disk, since ssl reads one only from a path."""
    with open(memfd.create("client"), "w") as file:
        file.write(pem)
        file.flush()
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password=lambda: b"")


def _origin(url: str) -> _Origin:
    parts = parse.urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _PORTS.get(parts.scheme)


def _basic(login: bytes) -> str:
    return f"Basic {base64.b64encode(login).decode()}"
