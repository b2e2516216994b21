"""In place of a kubelet, a small server hands the API server each container's log."""

import contextlib
import http.server
import ssl
import threading


class Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        text = self.server.logs["previous" if "previous=true" in self.path else "current"]
        self.send_response(400 if text is None else 200)
        self.end_headers()
        self.wfile.write((text or "").encode())

    def log_message(self, *_):
        """Keep the command's stderr to itself."""


@contextlib.contextmanager
def serving(plane):
    """Yield the server. Its `status` is what a Node needs to be reached at it."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*plane.authority.server({"127.0.0.1"}, ["localhost"]))
    with http.server.HTTPServer(("127.0.0.1", 0), Logs) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.logs = {"current": "", "previous": ""}
        server.status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
