"""A TLS server that says who called it, certificates of any shape for it, and an HTTP proxy. All are on loopback."""

import base64
import contextlib
import http.server
import json
import socket
import ssl
import threading
import urllib.parse

from tests.bed import commands, needs, pki, proxy

NAME = "api.keel.invalid"  # Only the proxy knows where this is.
AUTHORITY = "basicConstraints=critical,CA:TRUE"
SERVER = f"subjectAltName=IP:127.0.0.1,DNS:{NAME}"
NO_KEY_IDENTIFIERS = ("subjectKeyIdentifier=none", "authorityKeyIdentifier=none")


def issue(directory, name, *extensions, by=None):
    pair = pki.KeyPair(directory / f"{name}.crt", directory / f"{name}.key")
    options = ["-config", "/dev/null", "-subj", f"/CN={name}", "-out", pair.certificate, "-keyout", pair.key]
    options += ["-CA", by.certificate, "-CAkey", by.key] if by else []
    options += [word for each in extensions for word in ("-addext", each)]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    commands.run(needs.tool("openssl"), "req", "-x509", *key, *options)
    return pair


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def _serving(handler, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.tls = tls
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def mirror(pair=None, clients=None):
    """Serve the caller's certificate name, credentials, groups and encodings. `clients` is the CA of the callers."""

    class Handler(_Handler):
        def do_GET(self):
            certificate = pair and self.connection.getpeercert()
            seen = {
                "certificate": certificate["subject"][0][0][1] if certificate else None,
                "authorization": self.headers["Authorization"],
                "groups": self.headers.get_all("Impersonate-Group"),
                "gzip": "gzip" in self.headers.get("Accept-Encoding", ""),
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(seen).encode())

    tls = None
    if pair:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*pair)
    if clients:
        tls.load_verify_locations(clients)
        tls.verify_mode = ssl.CERT_OPTIONAL
    return _serving(Handler, tls)


@contextlib.contextmanager
def http_proxy(login=None):
    """Take each request to its port on loopback, whatever the host. `.targets` lists what it let through."""
    wanted = login and f"Basic {base64.b64encode(login.encode()).decode()}"

    class Handler(_Handler):
        def do_CONNECT(self):
            if self.headers["Proxy-Authorization"] != wanted:
                self.send_error(407)
                return
            self.server.targets.append(self.path)
            port = urllib.parse.urlsplit(self.path if self.command == "GET" else f"//{self.path}").port
            with socket.create_connection(("127.0.0.1", port)) as target:
                if self.command == "GET":
                    target.sendall(self.raw_requestline + self.headers.as_bytes())
                else:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                never = threading.Event()
                threading.Thread(target=proxy._copy, args=[self.connection, target, never], daemon=True).start()
                proxy._copy(target, self.connection, never)

        do_GET = do_CONNECT

    with _serving(Handler) as server:
        server.targets = []
        yield server
