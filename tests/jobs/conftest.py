import pytest

from tests.agent.conftest import new_agent  # noqa: F401
from tests.bed import agents, needs, wait
from tests.jobs import jobs, machine


@pytest.fixture(scope="module")
def node(debian_root, tmp_path_factory):
    needs.tool("gpg")
    with machine.booted(tmp_path_factory.mktemp("jobs")) as booted:
        yield booted


@pytest.fixture
def agent(node, control_plane, namespace, new_agent):  # noqa: F811
    info = {"architecture": "amd64", "containerRuntimeVersion": jobs.RUNTIME}
    agent = new_agent(host=node.host, labels={"workload": "search"}, status={"nodeInfo": info})
    verbs, user = "--verb=get,list,watch", "shipped-agent"
    control_plane.kubectl("create", "role", "secrets", "-n", namespace, verbs, "--resource=secrets")
    control_plane.kubectl("create", "rolebinding", "secrets", "-n", namespace, "--role=secrets", f"--user={user}")
    right = {"verb": "watch", "resource": "secrets", "namespace": namespace}
    wait.until(lambda: agents.is_allowed(control_plane, user, **right), "the right to read Secrets")
    return agent
