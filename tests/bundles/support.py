"""Repositories, bundles, a real registry and a web server, all on loopback."""

import base64
import contextlib
import http.server
import io
import json
import socket
import ssl
import tarfile
import threading

import yaml

from keel.api.access import Access
from keel.api.effective.config import EffectiveConfig
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.revision import InputVersion
from keel.bundles import archive, oci
from keel.bundles.fetcher import Fetcher
from keel.bundles.manifest import BundleFile
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from tests import samples
from tests.bed import commands, janitor, needs, pki, ports, wait

USER, PASSWORD = "pusher", "open:sesame"
_BCRYPT = "$2b$04$abcdefghijklmnopqrstuu2GbQLdjwBFdH8CcOE866nGziodmvO8K"


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    return top


def copying(content, dest):
    return yaml.safe_dump([{"ansible.builtin.copy": {"content": content, "dest": dest, "mode": "0644"}}])


def git_repository(top, files):
    """Return the URL of a new repository, whose one commit has the tag v1."""
    git = ("git", "-C", write(top, files), "-c", "user.name=a", "-c", "user.email=a@example.com")
    for step in (["init"], ["add", "."], ["commit", "--message=one"], ["tag", "v1"]):
        commands.run(*git, *step)
    return f"git+file://{top}"


def bundle(directory, version="v1"):
    """Return a bundle whose role `mark` writes its version to /mark, and whose revert writes it to /reverted."""
    members = {
        "group_vars/all.yml": f"mark_version: {version}\n",
        "roles/mark/tasks/main.yml": copying("{{ mark_version }}\n", "{{ mark_path }}"),
        "roles/mark/tasks/revert.yml": copying("{{ mark_version }}\n", "/reverted"),
        "roles/mark/meta/argument_specs.yml": "argument_specs: {main: {options: {mark_path: {required: true}}}}",
    }
    with (path := directory / f"{version}.tar.gz").open("wb") as file:
        archive.write({name: text.encode() for name, text in members.items()}, file)
    return BundleFile.read(path)


def tarball(*members):
    """Each member is a name, and TarInfo's attributes or `content`."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, attributes in members:
            info, content = tarfile.TarInfo(name), attributes.get("content", b"")
            info.size = len(content)
            for key in attributes.keys() - {"content"}:
                setattr(info, key, attributes[key])
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def docker_config(host, password=PASSWORD):
    return json.dumps({"auths": {host: {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}}})


def fetch(directory, source, secrets=None, **keelconfig):
    """Return the bundle or the error, as an agent would get it. `secrets` has each Secret's keys by its name."""

    def read(_namespace, wanted):
        data = (secrets or {}).get(wanted.name)
        encoded = {key: text.encode() for key, text in (data or {}).items()}
        return InputVersion(wanted.kind, wanted.name, "" if data is None else "uid", data=encoded)

    effective = EffectiveConfig.of("home", {"site": KeelConfigSpec.model_validate(keelconfig)})
    config = effective.parse(samples.nodeconfig(type="mark", source=source))
    fetcher = Fetcher(Store(directory / "bundles"), Downloader(read))
    with contextlib.closing(fetcher.store):
        fetcher.request(config, lambda: False)
        return fetcher.get(config)


class Registry:
    """docker-registry, with TLS and a login unless it is `plain`."""

    def __init__(self, directory, cleaner, holder, address, plain):
        self._directory, self._cleaner, self._address = directory, cleaner, holder.getsockname()
        self.host, self.storage = f"{address}:{self._address[1]}", directory / "storage"
        authority = pki.Authority(directory)
        self.ca, pair = authority.certificate, authority.server([address])
        (directory / "htpasswd").write_text(f"{USER}:{_BCRYPT}\n")
        config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(self.storage)}}}
        config["http"] = {"addr": self.host}
        if not plain:
            config["http"]["tls"] = {"certificate": str(pair.certificate), "key": str(pair.key)}
            config["auth"] = {"htpasswd": {"realm": "tests", "path": str(directory / "htpasswd")}}
        write(directory, {"config.yml": yaml.safe_dump(config), "docker/config.json": docker_config(self.host)})
        self.environment = {"DOCKER_CONFIG": str(directory / "docker")}

    def start(self):
        argv = [needs.tool("docker-registry"), "serve", self._directory / "config.yml"]
        self._daemon = commands.Daemon(argv, self._directory / "registry.log", self._cleaner)
        wait.until(self._listens, "the registry")

    def stop(self):
        self._daemon.kill()

    def secret(self, password=PASSWORD):
        return {".dockerconfigjson": docker_config(self.host, password), "ca.crt": self.ca.read_text()}

    def push(self, file, name="team/roles"):
        oci.push(file, f"{self.host}/{name}", file.sha256[:8], Access(USER, PASSWORD, ca=self.ca.read_text()))
        return {"oci": f"{self.host}/{name}@sha256:{file.manifest_digest}", "secretRef": {"name": "pull"}}

    def _listens(self):
        self._daemon.require_running()
        with socket.socket() as probe:
            return probe.connect_ex(self._address) == 0


@contextlib.contextmanager
def registry(directory, address="127.0.0.1", *, plain=False):
    directory.mkdir(exist_ok=True)
    with janitor.Janitor() as cleaner, ports.reserve(address) as holder:
        running = Registry(directory, cleaner, holder, address, plain)
        running.start()
        yield running


@contextlib.contextmanager
def web_server(pages, pair=None):
    """A page is its bytes, or a function of the handler. `server.asked` has each request's path and Authorization."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.path, self.headers["Authorization"]))
            page = pages.get(self.path.partition("?")[0])
            if callable(page):
                page(self)
            else:
                self.answer(404 if page is None else 200, page or b"")

        do_HEAD = do_GET

        def answer(self, status, body=b"", headers=None):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if pair:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*pair)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.asked, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if pair else 'http'}://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
