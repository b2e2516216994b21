import http.client
import json
import subprocess
import sys

import pytest

from tests import samples
from tests.bed import wait
from tests.webhook import support
from tests.webhook.support import GOOD


@pytest.mark.parametrize(
    ("body", "sent", "code"),
    [
        pytest.param(b"", {"path": "/mutate"}, 404, id="other-path"),
        pytest.param(b"{", {}, 400, id="not-json"),
        pytest.param(b"[" * 10_000, {}, 400, id="deeply-nested"),
        pytest.param(b"{}", {}, 400, id="not-a-review"),
        pytest.param(support.review(GOOD).replace(b"k8s.io/v1", b"k8s.io/v1beta1"), {}, 400, id="other-version"),
        pytest.param(b"", {"headers": {"Content-Length": str(8 * 2**20)}}, 413, id="too-large"),
        pytest.param(b"", {"headers": {"Content-Length": "-1"}}, 411, id="negative-length"),
        pytest.param(b"", {"headers": {"Transfer-Encoding": "chunked"}}, 411, id="chunked"),
    ],
)
def test_what_is_no_review_gets_no_decision(webhook, body, sent, code):
    status, answer = webhook.client.post(body, **sent)
    assert (status, answer["kind"]) == (code, "Status")
    assert webhook.client.is_served()


def test_a_bad_pair_keeps_the_old_certificate_until_it_is_whole(webhook):
    files, new = webhook.secret.files, webhook.secret.issue()
    old, pem = webhook.client.certificate(), new.certificate.read_text()
    for step in (
        lambda: files.certificate.write_text(pem[: len(pem) // 2]),
        lambda: files.certificate.write_text(pem),
        lambda: files.key.resolve().unlink(),
    ):
        step()
        assert webhook.client.certificate() == old
        assert "keel_webhook_certificate_stale 1.0" in webhook.probe("/metrics")[1]
    assert webhook.logged("keeping the previous certificate")

    files.key.write_bytes(new.key.read_bytes())
    assert webhook.client.certificate() == pem
    assert "keel_webhook_certificate_stale 0.0" in webhook.probe("/metrics")[1]


def test_responses_are_counted_and_sigterm_lets_a_begun_request_finish(tmp_path):
    with support.running(tmp_path) as webhook, webhook.client.secure() as begun, webhook.client.secure():
        assert [webhook.probe(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
        webhook.client.post(support.review({"type": "private"}, namespace="team", name="motd"))
        assert 'keel_webhook_reviews_total{result="denied"} 1.0' in webhook.probe("/metrics")[1]
        [denied] = webhook.logged("config denied")
        assert (denied["config"], denied["reasons"]) == ("team/motd", "UnknownType")
        assert "private" not in json.dumps(denied)

        body = support.review(GOOD)
        begun.sendall(b"POST /validate HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body))
        assert b"100 Continue" in begun.recv(1024)
        webhook.process.terminate()
        wait.until(lambda: webhook.probe("/readyz")[0] == 503, "the webhook to turn unready")
        begun.sendall(body)
        response = http.client.HTTPResponse(begun)
        response.begin()
        assert json.load(response)["response"]["allowed"]
        assert webhook.process.wait(timeout=60) == 0


def test_a_review_sees_the_roles_as_they_are_now(tmp_path):
    with support.running(tmp_path) as webhook:

        def is_allowed():
            return webhook.client.post(support.review({"type": "late"}))[1]["response"]["allowed"]

        assert not is_allowed()
        samples.write_role(tmp_path / "roles", "late", {"ansible.builtin.debug": {}})
        assert is_allowed()
        (tmp_path / "roles/late/tasks/main.yml").unlink()
        assert not is_allowed()


def test_a_missing_certificate_stops_start_up_by_name(tmp_path):
    flags = ["--address=127.0.0.1:0", f"--tls-cert-file={tmp_path}/tls.crt", f"--tls-key-file={tmp_path}/tls.key"]
    done = subprocess.run(
        [sys.executable, "-m", "keel", "webhook", *flags], capture_output=True, text=True, check=False
    )
    assert done.returncode == 2
    assert f"{tmp_path}/tls.key: No such file" in done.stderr


def test_neither_ansible_nor_the_kubernetes_client_is_loaded():
    script = "import sys, keel.cli.commands.webhook as w; w.catalog.load(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "keel.webhook.review" in loaded
    assert {"ansible", "ansible_runner", "kubernetes"}.isdisjoint(loaded)
