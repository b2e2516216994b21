"""One GET, by a route."""

import http.client
import re
import ssl
from collections.abc import Iterator
from pathlib import Path
from urllib import error as url_errors
from urllib import parse, request

from keel.builtin.download import routes
from keel.builtin.shared import params
from keel.errors import KeelError

SILENT_SECONDS = 60
PIECE_BYTES = 1 << 20
_URL = re.compile(r"https?://([^/?#]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?([/?#][^@]*|/.*)?")


def shown(url: str) -> str:
    """Return the URL without the parts that carry credentials. Raise KeelError if it cannot be fetched."""
    try:
        if _URL.fullmatch(url) and re.fullmatch("[!-~]+", url) and (parts := parse.urlsplit(url)).port != 0:
            # An @ further on may end a password that holds a slash.
            return f"{parts.scheme}://{_server(parts)}{parts.path}" if "@" not in parts.path else "the URL"
    except ValueError:
        pass
    message = "url is not an http or https URL. Percent-encode spaces, and any special character in a password."
    raise params.invalid(message)


def pieces(root: Path, url: str, route: routes.Route) -> Iterator[bytes]:
    seconds = route.access.timeout or SILENT_SECONDS
    name, parts = shown(url), parse.urlsplit(url)
    bare = parts._replace(netloc=_server(parts), fragment="").geturl()
    try:
        outgoing = request.Request(bare, headers={"User-Agent": "keel"})
        with _opener(route.handlers(root, parts)).open(outgoing, timeout=seconds) as response:
            while piece := response.read(PIECE_BYTES):
                yield piece
            if response.length:
                raise http.client.IncompleteRead(b"")
    except (OSError, ValueError, http.client.HTTPException) as error:
        fault = _fault(error, seconds)
        message = f"Cannot download {name}: {fault}."
        if route.used_the_agents_proxy:
            message = f"Cannot download {name} through the proxy: {fault}, or add the server to the agent's no_proxy."
        raise KeelError(reason="DownloadFailed", message=message) from None


def _opener(handlers: list[request.BaseHandler]) -> request.OpenerDirector:
    opener = request.OpenerDirector()  # The stock one would follow a redirect to ftp.
    for handler in (
        *(request.HTTPHandler(), request.HTTPRedirectHandler(), request.HTTPErrorProcessor()),
        *(request.HTTPDefaultErrorHandler(), request.UnknownHandler(), *handlers),
    ):
        opener.add_handler(handler)
    return opener


def _server(url: parse.SplitResult) -> str:
    return url.netloc.rpartition("@")[2]


def _fault(error: Exception, seconds: float) -> str:
    """Word the error. Python's own text can quote a URL or a password, so only the system's errors use it."""
    if isinstance(error, url_errors.HTTPError):
        error.close()
        return f"the server answered {error.code}. Check the URL and any credentials"
    cause = error.reason if isinstance(error, url_errors.URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"{cause.verify_message.rstrip('.')}. Check the name, or trust its CA with the type ca_certificate"
    if isinstance(cause, TimeoutError):
        return f"the server was silent for {seconds:g} s. Check the host's network and proxy"
    if isinstance(cause, http.client.IncompleteRead | ConnectionResetError):
        return "the transfer was cut off. Check the server and the host's network"
    if isinstance(cause, OSError):
        return f"{cause.strerror or cause}. Check the URL, and the host's network and proxy"
    return "the answer, a redirect or the proxy's address is not valid HTTP. Check the URL and the proxy"
