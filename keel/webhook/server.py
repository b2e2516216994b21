"""POST /validate over HTTPS, with a thread for each connection.

It answers AdmissionReview v1 over TLS 1.2 or later. connections.py has the limits on size, time and connections.
"""

import http.server
import json
import socket
import ssl
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import structlog

from keel import probes
from keel.errors import InputError
from keel.webhook.certificate import Certificate
from keel.webhook.connections import Connections, Limits

Reviewer = Callable[[bytes], dict[str, Any]]
"""Returns the answer to a request's body, or raises an InputError if that is no review."""

log = structlog.get_logger()


class Server(probes.Listener):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, address: str, certificate: Certificate, reviewer: Reviewer, limits: Limits) -> None:
        self.reviewer = reviewer
        self.limits = limits
        self.connections = Connections(limits)
        self.draining = False
        self._certificate = certificate
        super().__init__(address, "--address", _Handler)

    def drain(self, seconds: float) -> None:
        """Stop listening, and give the requests that have begun this long to be answered."""
        self.draining = True
        self.shutdown()
        self.server_close()
        self.connections.wait_for_answers(seconds)

    def get_request(self) -> tuple[socket.socket, Any]:
        plain, peer = super().get_request()
        # The handshake is left to the connection's thread, where a silent client holds up nobody.
        connection = self._certificate.current().wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self.connections.add(connection)
        return connection, peer

    def shutdown_request(self, request: Any) -> None:
        self.connections.remove(request)
        super().shutdown_request(request)

    def service_actions(self) -> None:
        self.connections.cut_overdue()
        self._certificate.current()  # So that a bad pair is reported before the next connection.

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        if not isinstance(error, OSError):
            log.exception("a connection's thread crashed", client=client_address[0])
        elif not isinstance(error, ConnectionError | ssl.SSLEOFError):
            log.warning("a connection failed", client=client_address[0], message=str(error))


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.connection.do_handshake()
        super().handle()

    def handle_one_request(self) -> None:
        self.server.connections.mark(self.connection, busy=False)
        self.rfile.peek(1)  # type: ignore[attr-defined]  # It is a BufferedReader.
        self.server.connections.mark(self.connection, busy=True)
        super().handle_one_request()

    def do_POST(self) -> None:
        length, most = self.headers.get("Content-Length", ""), self.server.limits.body_bytes
        if self.path.partition("?")[0] != "/validate":
            self._refuse(HTTPStatus.NOT_FOUND, "Nothing is served here. Send reviews to /validate.")
        elif "Transfer-Encoding" in self.headers or not (length.isdecimal() and len(length) < 20):
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "The body's length is unknown. Send a Content-Length.")
        elif int(length) > most:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is too large. Send at most {most} bytes.")
        else:
            self._review(self.rfile.read(int(length)))

    def log_message(self, format: str, *args: object) -> None:
        """Reviews are logged with their result instead."""

    def _review(self, body: bytes) -> None:
        try:
            answer = self.server.reviewer(body)
        except InputError as error:
            self._refuse(HTTPStatus.BAD_REQUEST, error.message)
        except Exception:  # No answer, so the configuration's failurePolicy decides.
            log.exception("a review crashed")
            self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, "The review crashed. See the webhook's log.")
        else:
            self._send(HTTPStatus.OK, answer)

    def _refuse(self, code: HTTPStatus, message: str) -> None:
        log.warning("request refused", client=self.client_address[0], code=code.value, message=message)
        # As a Status, which the API server shows to whoever made the request.
        self._send(code, {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message})

    def _send(self, code: HTTPStatus, document: dict[str, Any]) -> None:
        body = json.dumps(document).encode()
        self.send_response(code)
        if code != HTTPStatus.OK or self.server.draining:  # A refused request's body may be unread.
            self.send_header("Connection", "close")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)
