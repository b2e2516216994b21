"""It has a node of its own, so that each old config has made its change and has an original to pass on."""

import json

import pytest

from tests.bed import kernel
from tests.jobs import jobs, machine

pytestmark = pytest.mark.slow


def test_moving_from_several_nodeconfigs_to_one_restarts_nothing(node, control_plane, namespace, agent):
    def apply(directory):
        manifests = jobs.without_rollouts(node.manifests(*jobs.MOVED, directory=directory))
        control_plane.kubectl("apply", "-f", "-", stdin=manifests.replace("keel-system", namespace))
        return jobs.names(manifests)

    def patch(name, **fields):
        control_plane.kubectl("patch", "nc", name, "-n", namespace, "--type=merge", "-p", json.dumps(fields))

    def wait_until_applied(names):
        for name in names:
            generation = agent.stored(name)["metadata"]["generation"]
            agent.wait_for_entry(name, phase="Applied", restartPending=False, observedGeneration=generation)

    def look():
        units = (*machine.COUNTED, "journal-vacuum.timer")
        places = ("containerd", "chrony", "sysctl.d", "modules-load.d", "systemd/system", "apt/sources.list.d")
        listing = ("find", *(f"/etc/{place}" for place in places), "/usr/local", "-type", "f", "-printf", "%p %T@\n")
        files = set(node.host.run(*listing).stdout.splitlines())
        return {unit: (node.starts(unit), node.host.invocation_id(unit)) for unit in units}, files

    node.offer_iscsi()
    kernel.put(node.kernel, kernel.HUGE_PAGES, "[always] madvise never\n")
    agent.patience = 180
    agent.start()
    wait_until_applied(old := apply(jobs.OLD_FORMS))
    before = look()
    assert node.starts("containerd") == 5  # The node's own start, and jobs 1, 2, 7 and 9.

    new = apply(jobs.DIRECTORY)
    wait_until_applied(new & old)
    agent.wait_for_entry("crun", reason="Conflict")
    # Revert has more ways to go wrong than Orphan. No step has this one's file, so its revert would restart containerd.
    reverted = old - new - {"company-ca-containerd"}
    for name in reverted:  # The test holds the finalizer, in the controller's place.
        patch(name, metadata={"finalizers": ["keel.tlspu.io/revert"]}, spec={"deletionPolicy": "Revert"})
    for name in old - new:
        agent.delete(name)
    for name in reverted:
        agent.wait_for_entry(name, phase="Reverted")
        patch(name, metadata={"finalizers": None})
    wait_until_applied(new)
    agent.catch_up()
    assert agent.stop() == 0

    assert look() == before
