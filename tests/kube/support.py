"""Objects, rights and stand-ins that the tests of keel.kube share."""

import contextlib
import http.server
import json
import threading
import time

from keel.kube import client as kube
from keel.kube.resources import CONFIGMAPS
from keel.kube.watch import Watch
from tests.bed import wait


def put(client, namespace, name, value="1"):
    return client.create(CONFIGMAPS, {"metadata": {"name": name}, "data": {"value": value}}, namespace=namespace)


def edit(client, namespace, name, value):
    return client.merge_patch(CONFIGMAPS, name, {"data": {"value": value}}, namespace=namespace)


def grant(control_plane, namespace, subjects, **rule):
    path = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"
    metadata = {"name": "granted"}
    control_plane.request("POST", f"{path}/roles", {"metadata": metadata, "rules": [rule]})
    binding = {"metadata": metadata, "roleRef": {"kind": "Role", **metadata}, "subjects": subjects}
    control_plane.request("POST", f"{path}/rolebindings", binding)


def kubeconfig(path, server, user=None, **cluster):
    content = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "test", "user": user or {}}],
    }
    path.write_text(json.dumps(content))
    return path


class Recorded(Watch):
    """A watch of ConfigMaps' data that remembers the keys it reported."""

    def __init__(self, client, namespace, resource=CONFIGMAPS, **options):
        self.keys = []
        self.namespace = namespace
        options = {"transform": lambda raw: raw["data"], "on_change": self.keys.append, **options}
        super().__init__(client, resource, namespace=namespace, **options)

    def wait_for(self, *names):
        """Wait until exactly these names have been reported, in order, since the last wait."""
        expected = [name and f"{self.namespace}/{name}" for name in names]
        wait.until(lambda: len(self.keys) >= len(expected), f"reports of {expected}")
        assert self.keys == expected
        self.keys.clear()

    def values(self):
        return {key.partition("/")[2]: data["value"] for key, data in self.items().items()}


@contextlib.contextmanager
def scripted_server(directory, answer):
    """Yield a client and its (time, path) requests. `answer(path)` gives what no real server can be made to send."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((time.monotonic(), self.path))
            code, headers, body = answer(self.path)
            self.send_response(code)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def do_DELETE(self):
            self.do_GET()

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield kube.connect(kubeconfig(directory / "scripted", f"http://127.0.0.1:{server.server_port}")), requests
        finally:
            server.shutdown()
