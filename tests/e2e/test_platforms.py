"""What other platforms do to the pods, as far as this node can imitate it."""

import json

import pytest

from tests.bed import wait
from tests.e2e.operating import AGENT, CONTROLLER, PATIENCE

CAPABILITIES = ["SYS_ADMIN", "SYS_PTRACE", "NET_ADMIN", "DAC_READ_SEARCH"]


@pytest.fixture(autouse=True)
def _installed(operator):
    operator.install("deploy")


def test_the_controller_runs_as_any_user(operator):
    operator.run_as_unknown_user(CONTROLLER)
    operator.wait_for_rollout()
    operator.converge("any-user", params={"path": "/etc/any-user", "content": "x"})


def test_an_agent_with_capabilities_in_place_of_privilege_changes_the_host(operator, node):
    def give(security):
        pod = {"containers": [{"name": "agent", "securityContext": security}]}
        operator.kubectl("patch", AGENT, "--patch", json.dumps({"spec": {"template": {"spec": pod}}}))
        operator.wait_for_rollout()

    before = node.invocation_id("cron")
    give({"privileged": False, "capabilities": {"add": CAPABILITIES}, "seLinuxOptions": {"type": "super_t"}})
    try:
        operator.converge("labelled", params={"path": "/etc/labelled", "content": "x"}, services=["cron"])
        assert "is not privileged" not in operator.keel("doctor", check=False).stdout
    finally:
        give({"privileged": True, "capabilities": None, "seLinuxOptions": None})
    assert node.run("cat", "/etc/labelled").stdout == "x"
    assert node.invocation_id("cron") != before


def test_doctor_names_a_host_whose_root_is_not_a_shared_mount_and_its_advice_works(operator, node):
    node.run("mount", "--make-private", "/")
    try:
        operator.kubectl("delete", f"pod/{operator.agent_pod()['metadata']['name']}", PATIENCE)
        fault = "/ is not a shared mount on node-1"
        said = wait.until(lambda: fault in (out := operator.keel("doctor", check=False).stdout) and out, fault, 120)
        assert "mount --make-rshared /" in said
    finally:
        node.run("mount", "--make-rshared", "/")
    operator.wait_for_rollout()
