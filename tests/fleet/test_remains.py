"""A revert that falls short says so, though its object goes."""

import subprocess

import pytest

from tests import samples
from tests.bed import fleets
from tests.cli.running import KEEL

pytestmark = pytest.mark.slow


def test_a_warning_event_and_the_watch_say_what_stayed(tmp_path):
    with fleets.running(tmp_path) as fleet:
        tasks = [{"keel.host.file": {"path": path, "content": "ops"}} for path in ("/etc/sudoers", "/etc/users")]
        samples.write_role(tmp_path / "node/roles", "admin", *tasks, owns=["/etc/sudoers"])
        agent = fleet.join("node")
        agent.create("admin", type="admin", deletionPolicy="Revert")
        fleet.wait_for("admin", "Ready")
        agent.patch_node({"metadata": {"annotations": {"keel.tlspu.io/paused": "true"}}})
        agent.wait(lambda: agent.metrics()["keel_paused",], "the agent to see the pause")
        agent.delete("admin")

        argv = [*KEEL, "status", "admin", "--watch", f"--kubeconfig={fleet.plane.kubeconfig}", "-n", fleet.namespace]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as watch:
            assert "0 of 1 reverted" in watch.stdout.readline()
            agent.patch_node({"metadata": {"annotations": {"keel.tlspu.io/paused": None}}})
            shown = watch.stdout.read()

        events = fleet.plane.request("GET", f"/apis/events.k8s.io/v1/namespaces/{fleet.namespace}/events")["items"]
    assert [fleet.contents(path) for path in ("/etc/sudoers", "/etc/users")] == [[None], ["ops"]]
    assert ("Warning", "PartlyReverted") in [(each["type"], each["reason"]) for each in events]
    assert "is gone" in shown
    assert "warning: Not all was reverted on node. The type admin has no tasks/revert.yml, so all that it" in shown
