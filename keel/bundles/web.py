"""HTTP for bundles: bounded in time and size, with the login and the client certificate kept to one server."""

import base64
import contextlib
import http.cookiejar
import re
import ssl
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any
from urllib import parse, request

import requests
import requests.adapters
import urllib3

from keel.api.access import Access
from keel.api.v1.defaults import without_login
from keel.bundles import archive
from keel.errors import KeelError
from keel.host import memfd, outbound, paths

SILENT_SECONDS = 30
_MOST_HELD_BYTES = 4 << 20
_HOST = re.compile(r"(\[[^]]*\]|[^/?#:]*)(:[0-9]+)?([/?#]|$)")
_Origin = tuple[str, str | None, int | None]


class Session(requests.Session):
    """Talks to the server of `url`, and trusts this machine's CAs, those of the host at `root`, and `access.ca`."""

    def __init__(self, url: str, access: Access, root: Path | None, seconds: float) -> None:
        super().__init__()
        self.trust_env = False  # It would send ~/.netrc's logins, and knows less of no_proxy than `outbound`.
        self.cookies.set_policy(http.cookiejar.DefaultCookiePolicy(allowed_domains=[]))
        self.headers.update({"User-Agent": "keel", "Accept-Encoding": "identity"})
        self.access, self.own = access, origin(url)
        self.deadline = time.monotonic() + seconds
        self.may_log_in = {self.own}
        """The only servers that get an Authorization header."""
        for scheme in ("http://", "https://"):
            self.mount(scheme, _Adapter(self, root))

    def pieces(self, response: requests.Response) -> Iterator[bytes]:
        """Yield the body as it was sent, even if the server calls a .tar.gz file encoded."""
        with response:
            while piece := response.raw.read1(archive.PIECE_BYTES, decode_content=False):
                if time.monotonic() > self.deadline:
                    raise TooSlowError
                yield piece


class TooSlowError(requests.RequestException):
    pass


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, session: Session, root: Path | None) -> None:
        super().__init__()
        self._session, self._root = session, root
        self._contexts: dict[bool, ssl.SSLContext] = {}

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        session, url = self._session, request.url or ""
        if time.monotonic() > session.deadline:
            raise TooSlowError
        if origin(url) not in session.may_log_in:
            request.headers.pop("Authorization", None)
        seconds = session.access.timeout or SILENT_SECONDS
        response = super().send(request, stream=True, timeout=seconds, proxies=_proxies(url, session.access))
        # requests holds a redirect's or a token's whole body in memory.
        response.iter_content = lambda *_, **__: self._small(response)  # type: ignore[method-assign]
        return response

    def _small(self, response: requests.Response) -> Iterator[Any]:
        size = 0
        for piece in self._session.pieces(response):
            if (size := size + len(piece)) > _MOST_HELD_BYTES:
                raise ValueError("too long an answer")
            yield piece

    def build_connection_pool_key_attributes(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> Any:
        host, _pool = super().build_connection_pool_key_attributes(request, True)
        if host["scheme"] != "https":
            return host, {}
        if (is_own := origin(request.url or "") == self._session.own) not in self._contexts:
            self._contexts[is_own] = _context(self._session.access, self._root, is_own=is_own)
        return host, {"ssl_context": self._contexts[is_own], "cert_reqs": self._contexts[is_own].verify_mode}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The context says whom to trust."""


def download(url: str, access: Access, root: Path | None, seconds: float) -> Generator[bytes, None, None]:
    with explained(f"fetch {shown(url)}"), Session(url, access, root, seconds) as session:
        login = base64.b64encode(f"{access.username}:{access.password}".encode()).decode()
        given = f"Bearer {access.bearer_token}" if access.bearer_token else access.username and f"Basic {login}"
        response = session.get(url, headers={"Authorization": given} if given else {}, stream=True)
        response.raise_for_status()
        yield from session.pieces(response)


def shown(url: str) -> str:
    """Return the URL without the parts that carry credentials."""
    scheme, _, rest = without_login(url).partition("://")
    if not _HOST.match(rest):  # A password has a / or a ? that is not escaped.
        rest = rest.rpartition("@")[2]
    return f"{scheme}://{rest.partition('?')[0]}"


def origin(url: str) -> _Origin:
    parts = parse.urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


@contextlib.contextmanager
def explained(action: str) -> Iterator[None]:
    """Word a request's failure. The libraries' own text can quote a URL's token or a proxy's password."""
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise KeelError(reason="BundleUnavailable", message=f"Cannot {action}: {_fault(error)}.") from None


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _fault(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}. Check the address and any login"
    if isinstance(error, TooSlowError):
        return "the transfer takes too long. Check the network, or make the bundle smaller"
    check = "Check the proxy, or add to no_proxy" if isinstance(error, requests.exceptions.ProxyError) else ""
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"{cause.verify_message.rstrip('.')}. Check the name, or trust the server's CA"
        if isinstance(cause, TimeoutError):
            return f"the server was silent for too long. {check or 'Check the network and any proxy'}"
        if isinstance(cause, urllib3.exceptions.IncompleteRead | ConnectionResetError):
            return f"the transfer was cut off. {check or 'Check the server and the network'}"
        if isinstance(cause, OSError) and cause.strerror:
            return f"{cause.strerror}. {check or 'Check the address, the network and any proxy'}"
    return f"the answer or the address is not valid. {check or 'Check the server and any proxy'}"


def _proxies(url: str, access: Access) -> dict[str, str]:
    parts = parse.urlsplit(url)
    if access.proxy:
        login = ":".join(parse.quote(each, safe="") for each in (access.proxy_username, access.proxy_password))
        return {"all": access.proxy.replace("://", f"://{login}@") if access.proxy_username else access.proxy}
    given = request.getproxies()
    proxy = given.get(parts.scheme) or given.get("all")
    return {"all": proxy} if proxy and not outbound.skips_proxy(parts.netloc.rpartition("@")[2]) else {}


def _context(access: Access, root: Path | None, *, is_own: bool) -> ssl.SSLContext:
    context = outbound.verify_as_curl(ssl.create_default_context())
    for name in outbound.BUNDLES:
        with contextlib.suppress(OSError):  # A host has one of them at most.
            if root and (file := paths.resolve(root, name)).is_file():
                context.load_verify_locations(file)
                break
    if access.insecure and is_own:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        if access.ca:
            context.load_verify_locations(cadata=access.ca.encode("ascii", "ignore").decode())
        if access.client_pem and is_own:
            with open(memfd.create("client"), "w") as key:
                print(access.client_pem, file=key, flush=True)
                context.load_cert_chain(f"/proc/self/fd/{key.fileno()}", password=lambda: b"")
    except ssl.SSLError:
        message = "The certificates for the bundle's server cannot be loaded. Give them whole, in PEM."
        raise KeelError(reason="InvalidLogin", message=message) from None
    return context
