"""The server in this process, with limits small enough to reach."""

import contextlib
import threading

import pytest

from keel.webhook.certificate import Certificate
from keel.webhook.connections import Limits
from keel.webhook.server import Server
from tests.bed import wait
from tests.webhook import support


@pytest.fixture
def serve(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(reviewer=lambda body: {"response": {"allowed": True}}, **limits):
            secret = support.Secret(tmp_path)
            server = Server("127.0.0.1:0", Certificate(*secret.files), reviewer, Limits(**limits))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.drain, 0)
            return support.Client(server.server_address[1], secret)

        yield start


def test_stalled_and_broken_clients_hold_up_nobody_even_at_the_limit(serve):
    client = serve(connections=4, exchange_seconds=3600)
    with contextlib.ExitStack() as stack:
        silent = stack.enter_context(client.plain())
        for _ in range(3):
            stack.enter_context(client.plain()).sendall(b"\x16\x03\x01")
            stack.enter_context(client.plain()).sendall(b"GET / HTTP/1.1\r\n\r\n")
            stack.enter_context(client.secure()).sendall(b"POST /validate HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
            assert client.is_served()
        assert silent.recv(1) == b""


@pytest.mark.parametrize(("kind", "limit"), [("plain", "exchange_seconds"), ("secure", "idle_seconds")])
def test_a_silent_connection_is_closed(serve, kind, limit):
    with getattr(serve(**{limit: 0.05}), kind)() as connection:
        assert connection.recv(1) == b""


def test_a_request_that_drips_is_cut_off(serve):
    def is_cut():
        try:
            connection.sendall(b"a")
        except OSError:
            return True
        return False

    with serve(exchange_seconds=2).secure() as connection:
        connection.sendall(b"POST /")
        assert wait.until(is_cut, "the server to close the connection")


def test_a_crashed_review_gives_no_decision(serve):
    status, answer = serve(reviewer=lambda body: 1 / 0).post(b"{}")
    assert (status, answer["kind"]) == (500, "Status")
