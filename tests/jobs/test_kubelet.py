"""Job 6, judged by a real kubelet. It runs alone, with no API server, and answers on its host's loopback."""

import json

import pytest
import yaml

from tests.bed import needs, wait
from tests.bed import node as nodes
from tests.jobs import jobs, machine

pytestmark = pytest.mark.slow

PATH = "/var/lib/kubelet/config.yaml"
SETTINGS = nodes.KUBELET | {
    "address": "127.0.0.1",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "maxPods": 77,
}
UNIT = f"""\
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/local/bin/kubelet --config={PATH}
Restart=always
"""


@pytest.fixture(scope="module")
def node(debian_root, tmp_path_factory):
    needs.tool("kubelet")
    with nodes.running("kubelet-job") as running:
        running.host.add_unit("kubelet", UNIT, start=False)
        yield machine.Machine(running.host, tmp_path_factory.mktemp("kubelet"))


def start_with(node, text):
    node.write(PATH, text)
    node.host.run("systemctl", "restart", "kubelet")


def loaded(node):
    ask = ["curl", "--silent", "--fail", "--insecure", "https://127.0.0.1:10250/configz"]
    answer = wait.until(lambda: node.host.run(*ask, check=False).stdout, "kubelet to show its settings", timeout=120)
    settings = json.loads(answer)["kubeletconfig"]
    return settings["containerLogMaxSize"], settings["maxPods"]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f"# Written by kubeadm.\n{yaml.safe_dump(SETTINGS)}", id="yaml"),
        pytest.param(json.dumps(SETTINGS, indent=2), id="json"),
    ],
)
def test_kubelet_runs_with_the_new_setting_and_its_others(node, text):
    start_with(node, text)
    assert loaded(node) == ("10Mi", 77)

    [result] = node.apply(jobs.text(6)).values()

    assert result["message"] == "configuration applied, services restarted, health check passed"
    assert loaded(node) == ("50Mi", 77)


def test_a_setting_that_kubelet_refuses_is_rolled_back(node):
    start_with(node, text := yaml.safe_dump(SETTINGS))
    mistyped = jobs.text(6).replace("50Mi", "[50Mi]").replace("healthCheck:\n", "healthCheck:\n    timeout: 5s\n")

    [result] = node.apply(mistyped).values()

    assert (result["rolledBack"], node.path(PATH).read_text()) == (True, text)
    assert loaded(node) == ("10Mi", 77)
