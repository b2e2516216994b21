"""A Node whose host really reboots when its systemd is told to, with the agent as a pod on it."""

import contextlib
from datetime import UTC, datetime

from tests.bed import agents, host


@contextlib.contextmanager
def running(plane, namespace, directory, name, *flags, labels=None, taints=(), base=None):
    plane.request(
        "POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels or {}}, "spec": {"taints": list(taints)}}
    )
    with host.running(base, name=name) as booted:
        agent = agents.Agent(plane, namespace, directory, *flags, host=booted, node=name)
        with contextlib.closing(agent):
            machine = Machine(booted, agent)
            machine.post_status()
            agent.start(ready=False)
            yield machine


class Machine:
    """The test stands in for the firmware and the kubelet, by calling `come_back`."""

    def __init__(self, booted, agent):
        self.host, self.agent = booted, agent
        self.boots = 1

    def post_status(self, ready=True):
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": f"{datetime.now(UTC):%FT%TZ}"}
        boot = {"nodeInfo": {"bootID": self.boot_id()}} if ready else {}
        self.agent.patch_node({"status": {"conditions": [condition], **boot}}, "/status")

    def boot_id(self):
        return self.host.run("cat", "/proc/sys/kernel/random/boot_id").stdout.strip()

    def come_back(self):
        """If the host has gone down, boot it and start its agent. Return whether it had."""
        if self.host.is_up():
            return False
        self.agent.process.wait(timeout=60)
        self.post_status(ready=False)
        self.host.reboot()
        self.boots += 1
        self.post_status()
        self.agent.start(ready=False)
        return True
