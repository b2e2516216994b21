"""What a host fetches from: an HTTP or TLS server on its own loopback, and a signed apt repository.

A certificate authority is `pki.Authority(directory)`; pass it to `serving` for TLS.
"""

import base64
import concurrent.futures
import contextlib
import ctypes
import email.utils
import hashlib
import http.server
import selectors
import socket
import ssl
import tempfile
import threading
import time
from pathlib import Path

from tests.bed import cache, commands, roots, tools

_CLONE_NEWNET = 0x40000000


def root(*packages):
    """Return a cached root with update-ca-certificates, openssl and any other packages. Needs root."""
    return roots.debian(("ca-certificates", *packages))


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        if isinstance(self.connection, ssl.SSLSocket):
            self.server.certified.append(bool(self.connection.getpeercert()))
        answer = self.server.files.get(self.path.replace("/./", "/"))
        if self.server.login not in (None, self.headers["Authorization"]):
            self.answer(401, headers={"WWW-Authenticate": 'Basic realm="mirror"'})
        elif answer is None:
            self.send_error(404)
        elif callable(answer):
            answer(self)
        else:
            self.answer(200, answer)

    def do_HEAD(self):
        self.do_GET()

    def do_CONNECT(self):
        """As a proxy, reach the servers in `tunnels` and no other."""
        self.server.requests.append((self.path, self.headers))
        if self.server.login not in (None, self.headers["Proxy-Authorization"]):
            self.answer(407, headers={"Proxy-Authenticate": 'Basic realm="proxy"', "Connection": "close"})
        elif self.path not in self.server.tunnels:
            self.send_error(502)
        else:
            with socket.create_connection(self.server.tunnels[self.path].server_address) as far:
                self.send_response(200)
                self.end_headers()
                ends = {self.connection: far, far: self.connection}
                with selectors.DefaultSelector() as selector, contextlib.suppress(ConnectionError):
                    for end in ends:
                        selector.register(end, selectors.EVENT_READ)
                    while data := (ready := selector.select()[0][0].fileobj).recv(1 << 16):
                        ends[ready].sendall(data)

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        """Stay quiet."""


@contextlib.contextmanager
def serving(files, host=None, authority=None, port=0, names=()):
    """Yield a server with a `url` and the `requests` so far, on the loopback of a booted host or of this machine.

    `files` maps a path, such as "/a.tar", to bytes or to a function of the request's handler. It may change later.
    Set `login` to demand that header, and `tunnels` to make it a proxy. `certified` has, for each request over TLS,
    whether the client showed a certificate.
    """

    def join():
        if host:
            with open(f"/proc/{host.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0

    # Only these threads join the namespace, and the socket stays there after the first.
    with concurrent.futures.ThreadPoolExecutor(1, initializer=join) as pool:
        server = pool.submit(http.server.ThreadingHTTPServer, ("127.0.0.1", port), _Handler).result()
    if authority:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*authority.server(["127.0.0.1"], ["localhost", *names]))
        context.load_verify_locations(authority.certificate)
        context.verify_mode = ssl.CERT_OPTIONAL
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.files, server.requests = files, []
    server.login, server.tunnels, server.certified = None, {}, []
    server.url = f"{'https' if authority else 'http'}://127.0.0.1:{server.server_port}"
    with server:
        threading.Thread(target=lambda: (join(), server.serve_forever(0.01)), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def basic(username, password):
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def trusts(host, server):
    """Tell whether the host's own TLS client accepts the server."""
    client = ["openssl", "s_client", "-verify_return_error", "-connect", f"127.0.0.1:{server.server_port}"]
    return host.run(*client, check=False).returncode == 0


class Signer:
    """`key` is the armored public key."""

    def __init__(self, home):
        self._gpg = [tools.find("gpg"), "--homedir", home, "--batch", "--pinentry-mode=loopback", "--passphrase="]
        # A minute back, as apt and rpm refuse what seems to come from the future.
        earlier = f"--faked-system-time={int(time.time()) - 60}"
        commands.run(*self._gpg, earlier, "--quick-generate-key", "<keel@example.invalid>", "rsa2048", "sign", "never")
        self.key = commands.run(*self._gpg, "--armor", "--export").stdout

    def sign(self, text, how="--clearsign"):
        return commands.run(*self._gpg, "--armor", how, stdin=text).stdout


@contextlib.contextmanager
def signing():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        try:
            yield Signer(home)
        finally:
            commands.run(tools.find("gpgconf"), "--homedir", home, "--kill", "gpg-agent")


def apt_repository(signer, name="keel-vendor", versions=("1.0", "2.0"), prefix="/apt"):
    """Return `files` for `serving`: suite stable, component main. A package holds /usr/share/NAME/version."""
    files, entries = {}, []
    for version in versions:
        control = (
            f"Package: {name}\nVersion: {version}-1\nArchitecture: all\n"
            "Maintainer: Keel <keel@example.invalid>\nDescription: demo\n"
        )
        path = f"pool/{name}_{version}-1_all.deb"
        data = files[path] = _deb({"DEBIAN/control": control, f"usr/share/{name}/version": f"{version}\n"})
        entries.append(f"{control}Filename: {path}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n")
    architecture = commands.run(tools.find("dpkg"), "--print-architecture").stdout.strip()
    listed, index = f"main/binary-{architecture}/Packages", "\n".join(entries).encode()
    release = (
        f"Suite: stable\nCodename: stable\nComponents: main\nArchitectures: {architecture}\n"
        f"Date: {email.utils.formatdate(usegmt=True)}\n"
        f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} {listed}\n"
    )
    files |= {f"dists/stable/{listed}": index, "dists/stable/InRelease": signer.sign(release).encode()}
    return {f"{prefix}/{path}": data for path, data in files.items()}


def _deb(texts):
    with tempfile.TemporaryDirectory() as directory:
        tree = Path(directory, "tree")
        for path, text in texts.items():
            (tree / path).parent.mkdir(0o755, parents=True)
            (tree / path).write_text(text)
        commands.run(tools.find("dpkg-deb"), "-Znone", "--root-owner-group", "--build", tree, f"{tree}.deb")
        return Path(f"{tree}.deb").read_bytes()


def root_with_repository():
    """Return a cached root that has apt_repository in /srv/apt and trusts its key, but does not list it. Needs root."""
    base = root()

    def build(new):
        commands.run("cp", "-a", base, new)
        with signing() as signer:
            (new / "etc/apt/trusted.gpg.d/keel-bed.asc").write_text(signer.key)
            for path, data in apt_repository(signer, prefix="srv/apt").items():
                (new / path).parent.mkdir(parents=True, exist_ok=True)
                (new / path).write_bytes(data)

    return cache.once(cache.directory() / f"{base.name}-with-repository", build)
