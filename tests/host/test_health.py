import http.server
import ssl
import sys
import threading

import pytest

from keel.errors import CancelledError, KeelError
from keel.host import health
from tests.bed import commands, needs, ports

IMPORTS = "from pathlib import Path; from keel.host import health"


def never():
    return False


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        wants_an_account = self.path == "/private" and self.headers["Authorization"] != "Basic YTpAYg=="
        self.send_response(401 if wants_an_account else int(self.path.partition("?status=")[2] or 200))
        self.send_header("Location", "/?status=500")
        self.end_headers()


@pytest.fixture(params=["http", "https"])
def server(request, tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listening:
        if request.param == "https":
            key = ["-newkey", "ed25519", "-nodes", "-keyout", tmp_path / "key", "-out", tmp_path / "certificate"]
            commands.run(needs.tool("openssl"), "req", "-x509", "-subj", "/CN=another-name", *key)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
            listening.socket = context.wrap_socket(listening.socket, server_side=True)
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        yield f"{request.param}://127.0.0.1:{listening.server_port}"
        listening.shutdown()


def test_a_url_is_judged_by_its_status_with_no_proxy_redirect_or_verification(server, tmp_path, monkeypatch):
    with ports.reserve() as closed:
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, nowhere)
        for url in (server, f"{server}/?status=302", server.replace("//", "//a:%40b@") + "/private"):
            assert health.try_url(tmp_path, url, 60, never) is None
        assert health.try_url(tmp_path, f"{server}/?status=503", 60, never).output == "status 503\n"
        assert health.try_url(tmp_path, nowhere, 60, never).output == "Connection refused\n"


def test_a_url_is_asked_from_the_hosts_network_and_by_its_names(systemd_host):
    answer = "/bin/sh -c \"sed -u '/^.$/q' >/dev/null; echo HTTP/1.0 204; echo\""
    systemd_host.add_unit("probed@.service", f"[Service]\nStandardInput=socket\nExecStart={answer}\n", start=False)
    systemd_host.add_unit("probed.socket", "[Socket]\nListenStream=127.0.0.1:8099\nAccept=yes\n")
    systemd_host.run("tee", "-a", "/etc/hosts", stdin="127.0.0.1 only-the-host-knows\n")
    ask = "print(health.try_url(Path('/host'), 'http://only-the-host-knows:8099', 60, bool))"
    program = f"{IMPORTS}; {ask}"
    assert commands.run(*systemd_host.pod(sys.executable, "-c", program, machine_network=True)).stdout == "None\n"


def test_a_command_is_in_no_command_line_and_reads_no_input(systemd_host):
    text = 'cat\nmarker="it\'s"; cat /proc/$$/cmdline; echo $marker; exit 3'
    program = f"{IMPORTS}; print(health.try_command(Path('/host'), {text!r}, 60, bool))"
    expected = health.Fault("it exited with 3", "/bin/sh\0-s\0it's\n")
    assert commands.run(*systemd_host.pod(sys.executable, "-c", program)).stdout == f"{expected}\n"


def test_a_try_is_bounded_in_time_and_output_and_can_be_cancelled(busybox_root, tmp_path):
    fault = health.try_command(busybox_root, "yes", 0.5, never)
    assert "no answer" in fault.what
    assert len(fault.output) <= 4096
    assert health.try_command(busybox_root, "sleep 1000 & true", 600, never) is None
    with pytest.raises(CancelledError):
        health.try_command(busybox_root, "touch /begun; sleep 1000", 600, (busybox_root / "begun").exists)
    with pytest.raises(KeelError, match="cannot run /bin/sh"):
        health.try_command(tmp_path, "true", 60, never)


def test_tries_go_on_until_one_passes_and_none_gets_all_of_the_time():
    answers, bounds = [health.Fault("not yet"), None], []
    assert health.keep_trying(lambda seconds: bounds.append(seconds) or answers.pop(0), 600, never) is None
    assert bounds == [300, 300]
    with pytest.raises(CancelledError):
        health.keep_trying(lambda _: health.Fault("no"), 600, lambda: True)
