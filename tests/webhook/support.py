"""The real webhook as a process, and a client for it."""

import contextlib
import http.client
import json
import socket
import ssl
import subprocess
import sys
import uuid

from tests import samples
from tests.bed import pki, wait

GOOD = {"type": "file", "params": {"path": "/etc/motd", "content": "On {{ .Node.Name }}"}}


def review(spec, operation="CREATE", old=None, **request):
    def stored(each):
        return each and {"metadata": {"generateName": "motd-"}, "spec": each}

    kind = {"group": "keel.tlspu.io", "version": "v1", "kind": "NodeConfig"}
    fields = {"uid": "u-1", "kind": kind, "operation": operation, "object": stored(spec), "oldObject": stored(old)}
    document = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": fields | request}
    return json.dumps(document).encode()


class Secret:
    """A key pair in a directory, laid out and updated as the kubelet does it."""

    def __init__(self, directory):
        self.directory = directory
        self.authority = pki.Authority(directory)
        self.files = pki.KeyPair(directory / "tls.crt", directory / "tls.key")
        for each in self.files:
            each.symlink_to(f"..data/{each.name}")
        self.renew()

    def issue(self):
        return self.authority.server(["127.0.0.1"])

    def renew(self):
        version = self.directory / f"..{uuid.uuid4().hex}"
        version.mkdir()
        for issued, each in zip(self.issue(), self.files, strict=True):
            issued.rename(version / each.name)
        (self.directory / "..data_tmp").symlink_to(version.name)
        (self.directory / "..data_tmp").rename(self.directory / "..data")


class Client:
    def __init__(self, port, secret):
        self.port = port
        self._tls = ssl.create_default_context(cafile=secret.authority.certificate)

    def plain(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def secure(self):
        return self._tls.wrap_socket(self.plain(), server_hostname="127.0.0.1")

    def certificate(self):
        with self.secure() as connection:
            return ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True))

    def post(self, body, path="/validate", headers=()):
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls)) as connection:
            connection.request("POST", path, body, dict(headers))
            response = connection.getresponse()
            return response.status, json.load(response)

    def is_served(self):
        return self.post(review(GOOD))[1]["response"]["allowed"]


class Webhook:
    def __init__(self, directory, *flags):
        self.secret = Secret(directory)
        self._log = directory / "webhook.log"
        roles = directory / "roles"
        samples.write_role(roles, "greeting", {"ansible.builtin.debug": {}}, files={"defaults/main.yml": "salute: hi"})
        argv = [
            *(sys.executable, "-m", "keel", "webhook", "--address=127.0.0.1:0", "--http-address=127.0.0.1:0"),
            *(f"--tls-cert-file={self.secret.files.certificate}", f"--tls-key-file={self.secret.files.key}"),
            *(f"--roles-path={roles}", "--log-format=json", *flags),
        ]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def logged(self, event):
        records = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [each for each in records if each["event"] == event]

    def probe(self, path):
        port = self.logged("serving probes")[0]["port"]
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()


@contextlib.contextmanager
def running(directory, *flags):
    webhook = Webhook(directory, *flags)
    try:
        started = wait.until(lambda: webhook.logged("webhook started"), "the webhook to start")
        webhook.client = Client(started[0]["port"], webhook.secret)
        yield webhook
    finally:
        webhook.process.kill()
        webhook.process.wait()
