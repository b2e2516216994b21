"""HTTP to the API server: credentials, timeouts, and JSON objects either whole or as a stream of lines."""

import contextlib
import json
import os
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib import parse

import urllib3

import keel
from keel.kube import errors
from keel.kube.credentials import Credentials, CredentialSource
from keel.kube.errors import ApiError
from keel.kube.resources import Object

JSON = "application/json"
_ESCAPED_BY_GO = re.compile(r"[<>&\u2028\u2029\ud800-\udfff]")

_CONNECT_TIMEOUT = 10.0
_THROTTLED_RETRIES = 2
_LONGEST_THROTTLED_WAIT = 5.0
_READ_SIZE = 64 * 1024


@dataclass(frozen=True)
class ApiRequest:
    """One request. `doing` completes "Cannot ..." in an error, and an empty query value is left out."""

    doing: str
    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    body: object = None
    content_type: str = JSON
    accept: str = JSON
    before_write: Callable[[], None] = lambda: None
    """Called before each attempt at a write, since a retry may come seconds later. It may raise."""
    retry_if_throttled: bool = True


class Transport:
    """Sends requests from any number of threads."""

    def __init__(self, source: CredentialSource, timeout: float) -> None:
        self._timeout = timeout
        self._renewal = threading.Lock()
        self._credentials = Credentials(source, timeout)
        self.server_url = self._credentials.server_url
        self.last_date = "", 0.0
        """The Date header of the latest answer, and when that came by the monotonic clock."""

    def send(self, request: ApiRequest) -> Object:
        """Return the answer. A request that was throttled did nothing, so it is safe to send again."""
        for _ in range(_THROTTLED_RETRIES if request.retry_if_throttled else 0):
            try:
                return self._decode(request, self._read(request))
            except ApiError as error:
                if error.status != 429 or not 0 < error.retry_after <= _LONGEST_THROTTLED_WAIT:
                    raise
                time.sleep(error.retry_after)
        return self._decode(request, self._read(request))

    def read_text(self, request: ApiRequest) -> str:
        """Return an answer that is not JSON."""
        return self._read(request).decode(errors="replace")

    def stream(self, request: ApiRequest, silence: float) -> "Stream":
        """Open an answer of one object a line, which fails once nothing has come for `silence` seconds."""
        response = self._open(request, silence, encoding="identity")
        with self._explaining_failure(request):
            return Stream(response, self._lines(request, response))

    def close(self) -> None:
        """Drop the idle connections."""
        self._credentials.pool.clear()

    def _read(self, request: ApiRequest) -> bytes:
        response = self._open(request, self._timeout, encoding="gzip")
        with self._explaining_failure(request):
            return response.data

    def _open(self, request: ApiRequest, timeout: float, encoding: str) -> urllib3.BaseHTTPResponse:
        credentials = self._credentials
        if credentials.expired:
            credentials = self._renew(credentials)
        with self._explaining_failure(request):
            try:
                response = self._ask(credentials, request, timeout, encoding)
            except urllib3.exceptions.SSLError as error:
                # The CA or the client's certificate may have been rotated on disk.
                credentials = self._renew(credentials)
                if not isinstance(error.args[0], ssl.SSLCertVerificationError):  # The request may have been sent.
                    raise
                response = self._ask(credentials, request, timeout, encoding)
            if response.status == 401:
                # Newer credentials may be on disk, or the plugin may give them.
                response.drain_conn()
                response = self._ask(self._renew(credentials), request, timeout, encoding)
            self.last_date = response.headers.get("Date", ""), time.monotonic()
            if response.status >= 300:
                retry_after = response.headers.get("Retry-After")
                raise errors.from_response(request.doing, response.status, response.data, retry_after)
        return response

    def _ask(self, using: Credentials, request: ApiRequest, timeout: float, encoding: str) -> urllib3.BaseHTTPResponse:
        if request.method != "GET":
            request.before_write()
        query = parse.urlencode({name: value for name, value in request.query.items() if value})
        headers = using.headers() | {"Accept": request.accept, "User-Agent": f"keel/{keel.__version__}"}
        headers["Accept-Encoding"] = encoding if using.compression else "identity"
        if request.body is not None:
            headers["Content-Type"] = request.content_type
        # ProxyManager's own method would join repeated headers, and so make one group of several.
        return urllib3.PoolManager.urlopen(
            using.pool,
            request.method,
            self.server_url + request.path + (f"?{query}" if query else ""),
            body=None if request.body is None else _encoded(request.body),
            headers=headers,
            timeout=urllib3.Timeout(connect=min(_CONNECT_TIMEOUT, timeout), read=timeout),
            redirect=False,
            preload_content=False,
        )

    def _renew(self, refused: Credentials) -> Credentials:
        with self._renewal:
            if self._credentials is refused:
                renewed = Credentials(refused.source, self._timeout)
                # If the context now names another server, its credentials are for another cluster.
                if renewed.server_url == self.server_url:
                    self._credentials = renewed
            return self._credentials

    def _lines(self, request: ApiRequest, response: urllib3.BaseHTTPResponse) -> Iterator[Object]:
        pending = bytearray()
        with self._explaining_failure(request):
            while data := response.read1(_READ_SIZE):
                pending += data
                if b"\n" in data:
                    *lines, pending = pending.split(b"\n")
                    yield from (self._decode(request, line) for line in lines if line.strip())
        if pending.strip():
            yield self._decode(request, pending)

    def _decode(self, request: ApiRequest, data: bytes | bytearray) -> Object:
        with contextlib.suppress(ValueError):
            if isinstance(decoded := json.loads(data), dict):
                return decoded
        raise errors.bad_answer(request.doing, self.server_url)

    @contextlib.contextmanager
    def _explaining_failure(self, request: ApiRequest) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError) as error:
            # What killed this connection has likely killed the idle ones, and each would cost a timeout.
            self.close()
            raise errors.from_transport(request.doing, self._credentials.route, error) from error


class Stream:
    """An open answer. One thread reads and closes it; any thread may interrupt it."""

    def __init__(self, response: urllib3.BaseHTTPResponse, objects: Iterator[Object]) -> None:
        self._response = response
        self._objects = objects
        # response.shutdown() would take TLS off the socket, and the thread that reads it would get the encrypted bytes.
        self._socket = socket.socket(fileno=os.dup(response.fileno()))
        self._closing = threading.Lock()

    def __iter__(self) -> Iterator[Object]:
        return self._objects

    def interrupt(self) -> None:
        """Wake the reader, which then sees the end of the stream or an ApiError."""
        with self._closing, contextlib.suppress(OSError):  # It may have ended already.
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Give up the connection, unless the answer was read to its end and the pool has it back."""
        with self._closing:
            self._socket.close()
        self._response.close()


def _encoded(body: object) -> bytes:
    """Spell strings as Go does: the API server judges a JSON Patch's `test` by their bytes, not by their meaning."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    return _ESCAPED_BY_GO.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()
