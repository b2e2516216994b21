"""A change that takes the container runtime down, and the agent with it."""

from tests.bed import wait
from tests.e2e.operating import PATIENCE

CONFIG = "/etc/containerd/config.toml"
KILLER = "/run/systemd/system/containerd.service.d/kill-the-agent.conf"


def readiness(operator):
    conditions = operator.get("node", operator.cluster.node.name)["status"]["conditions"]
    return next(each["status"] for each in conditions if each["type"] == "Ready")


def test_the_node_undoes_a_broken_containerd_config_with_no_help_from_the_pod(operator, node):
    operator.install("deploy")
    container = operator.agent_pod()["status"]["containerStatuses"][0]["containerID"].partition("//")[2]
    tasks = node.run("ctr", "--namespace=k8s.io", "tasks", "list").stdout.splitlines()
    [pid] = [line.split()[1] for line in tasks if line.startswith(container)]
    # With the runtime down, kubelet cannot start another agent.
    node.run("mkdir", "-p", KILLER.rpartition("/")[0])
    node.run("tee", KILLER, stdin=f"[Service]\nExecStop=-/bin/sh -c 'mkdir /run/killed && kill -KILL {pid}'\n")
    before = node.run("cat", CONFIG).stdout

    operator.apply(
        "runtime",
        params={"path": CONFIG, "content": "version = [broken\n"},
        services=["containerd"],
        healthCheck={"command": "ctr version", "timeout": "5s"},
        onFailureStrategy="rollback",
        timeout="30s",
    )

    wait.until(lambda: readiness(operator) == "False", "the node to lose its runtime", 150)
    assert node.run("cat", CONFIG).stdout == "version = [broken\n"
    assert node.run("test", "-e", f"/proc/{pid}", check=False).returncode == 1
    wait.until(lambda: operator.entry("runtime").get("phase") == "RolledBack", "the rollback to be reported", 300)
    entry = operator.entry("runtime")
    assert (entry["reason"], entry["lastResult"], entry["restartPending"]) == ("DeadlinePassed", "error", False)
    assert node.run("cat", CONFIG).stdout == before
    operator.kubectl("wait", "--for=condition=Ready", f"node/{operator.cluster.node.name}", PATIENCE)
    operator.wait_for_rollout()
    assert node.run("find", "/etc/systemd", "/run/systemd/system", "/var/lib/keel", "-name", "*undo*").stdout == ""
    node.run("rm", KILLER)
