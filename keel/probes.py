"""/healthz, /readyz and /metrics over HTTP."""

import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus

import structlog

from keel import deferring
from keel.errors import InputError

with deferring.deferred("html"):  # Its table of entities takes 0.4 MiB, and only the page for a bad request uses it.
    import http.server

    import prometheus_client
    from prometheus_client import CollectorRegistry

Check = Callable[[], str | None]
"""Returns what is wrong, or None."""


def serve(address: str | None, checks: Mapping[str, Check], metrics: CollectorRegistry) -> None:
    """Serve for the rest of the process's life, if there is an address."""
    if address:
        server = _Server(address, checks, metrics)
        threading.Thread(target=server.serve_without_polling, name="http", daemon=True).start()
        structlog.get_logger().info("serving probes", port=server.server_address[1])


class Listener(socketserver.ThreadingTCPServer):
    """Listens on HOST:PORT. With no host, that is every address, IPv6 too."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: str, flag: str, handler: type[socketserver.BaseRequestHandler]) -> None:
        host, port = _parse_address(address)
        if ":" in host or (not host and socket.has_dualstack_ipv6()):
            self.address_family = socket.AF_INET6
        try:
            super().__init__((host, port), handler)
        except OSError as error:
            message = f"Cannot listen on {address}: {error.strerror}. Choose another {flag}."
            raise InputError(reason="AddressUnusable", message=message) from error

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()


class _Server(Listener):
    def __init__(self, address: str, checks: Mapping[str, Check], metrics: CollectorRegistry) -> None:
        self.checks = checks
        self.metrics = metrics
        super().__init__(address, "--http-address", _Handler)

    def serve_without_polling(self) -> None:
        while True:  # serve_forever() would wake twice a second, to see whether it should stop.
            self.handle_request()


def _parse_address(address: str) -> tuple[str, int]:
    host, colon, port = address.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
        raise InputError(
            reason="InvalidAddress",
            message=f'"{address}" is not an address. Write HOST:PORT or :PORT, as in 127.0.0.1:9847.',
        )
    return host.strip("[]"), int(port)


class _Handler(http.server.BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        route = self.path.partition("?")[0]
        check = self.server.checks.get(route)
        if route == "/metrics":
            text = prometheus_client.generate_latest(self.server.metrics).decode().removesuffix("\n")
            self._answer(HTTPStatus.OK, text, "text/plain; version=0.0.4")
        elif check is None:
            self._answer(HTTPStatus.NOT_FOUND, "not found")
        elif problem := check():
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, problem)
        else:
            self._answer(HTTPStatus.OK, "ok")

    def log_message(self, format: str, *args: object) -> None:
        """Probes would fill the log."""

    def _answer(self, code: HTTPStatus, text: str, media_type: str = "text/plain") -> None:
        body = f"{text}\n".encode()
        self.send_response(code)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
