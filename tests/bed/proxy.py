"""A loopback TCP proxy that fails as networks do."""

import concurrent.futures
import contextlib
import json
import socket
import threading
import urllib.parse
from pathlib import Path

from tests.bed import pod, ports


class Proxy:
    """Forwards to a URL or a ControlPlane. For the latter, `.kubeconfig` leads through the proxy.

    It has the credentials of `kubeconfig`, or else the admin's. With `host`, the proxy is on that host's loopback.
    """

    def __init__(self, target, kubeconfig=None, host=None):
        self._host = host
        parts = urllib.parse.urlsplit(target if isinstance(target, str) else target.server)
        self._target = (parts.hostname, parts.port)
        self._reservation = ports.reserve()
        self.port = self._reservation.getsockname()[1]
        self.url = f"{parts.scheme}://127.0.0.1:{self.port}"
        self.accepted = 0
        self._lock = threading.Lock()
        self._listener = None
        self._sockets = []
        self._silence = threading.Event()
        if not isinstance(target, str):
            content = json.loads(Path(kubeconfig or target.kubeconfig).read_text())
            content["clusters"][0]["cluster"]["server"] = self.url
            self.kubeconfig = target.directory / f"proxy-{self.port}.kubeconfig"
            self.kubeconfig.write_text(json.dumps(content))
        self.recover()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def go_silent(self):
        """Accept connections and pass nothing on. Those caught stay open and dead, even after recover()."""
        with self._lock:
            self._silence.set()
            self._listen()

    def refuse(self):
        """Cut every connection and refuse new ones."""
        with self._lock:
            for one in filter(None, [self._listener, *self._sockets]):
                with contextlib.suppress(OSError):
                    one.shutdown(socket.SHUT_RDWR)
                one.close()
            self._listener, self._sockets = None, []

    def recover(self):
        with self._lock:
            if self._silence.is_set():
                self._silence = threading.Event()
            self._listen()

    def close(self):
        self.refuse()
        self._reservation.close()

    def _listen(self):
        if self._listener is None:
            # Only that thread joins the host's network, and the socket stays there.
            with concurrent.futures.ThreadPoolExecutor(1, initializer=self._join_network) as pool:
                self._listener = pool.submit(socket.create_server, ("127.0.0.1", self.port)).result()
            threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def _join_network(self):
        if self._host:
            with open(f"/proc/{self._host.pid}/ns/net") as namespace:
                pod.checked(pod.libc.setns(namespace.fileno(), 0))

    def _accept(self, listener):
        while True:
            try:
                client, _ = listener.accept()
            except OSError:
                return
            with self._lock:
                if listener is self._listener:
                    self._connect(client)
                else:
                    client.close()

    def _connect(self, client):
        self.accepted += 1
        self._sockets.append(client)
        if self._silence.is_set():
            return
        try:
            server = socket.create_connection(self._target)
        except OSError:
            client.close()
            return
        self._sockets.append(server)
        for source, sink in ((client, server), (server, client)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=[source, sink, self._silence], daemon=True).start()


def _copy(source, sink, silence):
    with contextlib.suppress(OSError):
        while (data := source.recv(65536)) and not silence.is_set():
            sink.sendall(data)
    if not silence.is_set():
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
