"""The controller on a control plane of its own, since it writes in every namespace."""

import contextlib
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from keel.api.v1.status import NodeConfigStatus
from keel.controller.cache import entries
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.gc import pruning
from keel.controller.status import conditions, patch
from keel.kube import client
from tests.bed import agents, controllers, controlplane, wait
from tests.controller.support import CONFIGS, JSON_PATCH, LONG_AGO

QUICK_LEASE = ("--lease-duration=4s", "--lease-renew-deadline=2s", "--lease-retry-period=200ms")


def ready_of(status):
    return status["conditions"][0]["status"]


def test_kubectl_wait_returns_once_real_agents_have_applied_an_edit_or_a_trigger(cluster, start, tmp_path):
    plane = cluster.plane
    start()
    cluster.join("a", "b")
    first, last = (agents.Agent(plane, "default", tmp_path / name, node=name) for name in "ab")

    def kubectl_wait(timeout):
        return plane.kubectl("wait", "--for=condition=Ready", "nc/motd", f"--timeout={timeout}", check=False)

    with contextlib.closing(first), contextlib.closing(last):
        first.start().create_file("motd", "one", watchConfigMaps=[{"name": "version"}])
        cluster.wait_for("motd", "Progressing", "1/2")
        assert "timed out" in kubectl_wait("1s")
        last.start()
        assert "condition met" in kubectl_wait("120s")
        first.edit("motd", params={"content": "two"})
        assert "condition met" in kubectl_wait("120s")
        assert [(each.root / "motd").read_text() for each in (first, last)] == ["two", "two"]

        last.stop()
        plane.request("POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"name": "version"}})
        assert ready_of(cluster.wait_for("motd", "Progressing", "1/2")) == "False"


def test_ready_follows_edits_triggers_failures_and_nodes(cluster, start):
    plane, controller = cluster.plane, start()
    cluster.join("a", "b")
    cluster.create("motd", watchConfigMaps=[{"name": "knob"}])
    changes = [
        lambda: None,
        lambda: cluster.edit("motd", interval="1h"),
        lambda: plane.request("POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"name": "knob"}}),
    ]
    for change in changes:
        change()
        assert ready_of(cluster.wait_for("motd", "Progressing", "0/2")) == "False"
        cluster.report("motd", "a")
        assert ready_of(cluster.wait_for("motd", "Progressing", "1/2")) == "False"
        cluster.report("motd", "b")
        assert ready_of(cluster.wait_for("motd", "Applied", "2/2")) == "True"
    assert controller.metrics()["keel_nodeconfig_ready", "default/motd"] == 1

    cluster.join("c")
    cluster.wait_for("motd", "Progressing", "2/3")
    down = {"type": "Ready", "status": "Unknown", "lastTransitionTime": LONG_AGO}
    plane.request("PATCH", "/api/v1/nodes/c/status", {"status": {"conditions": [down]}})
    assert ready_of(cluster.wait_for("motd", "NodesUnreachable", "2/3")) == "True"

    cluster.report("motd", "b", lastResult="error", phase="Failed", reason="TaskFailed", message="Disk full.")
    assert "b: TaskFailed: Disk full." in cluster.wait_for("motd", "NodesFailed", "1/3")["conditions"][0]["message"]
    header, row = (line.split() for line in plane.kubectl("get", "nc").splitlines())
    assert header == ["NAME", "TYPE", "READY", "APPLIED", "FAILED", "AGE"]
    assert row[:5] == ["motd", "file", "False", "1/3", "1"]
    assert controller.metrics()["keel_nodeconfig_nodes", "default/motd", "failed"] == 1

    cluster.edit("motd", watchConfigMaps=[{"name": "a..b"}])
    assert "revision" not in cluster.wait_for("motd", "InvalidSpec", "0/3")
    plane.request("DELETE", f"{CONFIGS}/motd")
    controller.wait(lambda: not any("default/motd" in key for key in controller.metrics()), "its metrics to go")


def test_many_reports_cost_one_write_and_rest_costs_none_even_after_a_restart(cluster, start):
    names = [f"node-{index:02}" for index in range(20)]
    cluster.join(*names)
    cluster.create("motd")
    cluster.edit("motd", interval="1h")
    controller = start("--status-interval=1h", "--lease-duration=1h")
    cluster.wait_for("motd", "Progressing", "0/20")
    for name in names:
        cluster.report("motd", name)
    cluster.wait_for("motd", "Applied", "20/20")
    at_rest = cluster.read("motd")
    assert controller.stop() == 0
    assert [each["applied"] for each in controller.writes("default/motd")] == ["0/20", "20/20"]

    successor = start()  # It would wait for an hour, had the lease not been released.
    beat = {"type": "Ready", "status": "True", "lastHeartbeatTime": LONG_AGO}
    cluster.plane.request("PATCH", "/api/v1/nodes/node-00/status", {"status": {"conditions": [beat]}})
    cluster.catch_up()
    assert successor.writes("default/motd") == []
    assert cluster.read("motd") == at_rest


def test_a_standby_is_ready_writes_nothing_and_takes_over_from_a_killed_leader(cluster, start):
    leader = start(*QUICK_LEASE, "--lease-duration=6s")
    leader.wait(leader.is_leader, "the first to lead")
    standby = start(*QUICK_LEASE)
    cluster.join("a")
    cluster.create("motd")
    cluster.wait_for("motd", "Progressing", "0/1")
    assert not standby.is_leader()
    assert standby.writes("default/motd") == []
    assert ("keel_nodeconfig_ready", "default/motd") not in standby.metrics()
    leader.process.kill()
    cluster.report("motd", "a")
    cluster.wait_for("motd", "Applied", "1/1")
    standby.wait(lambda: standby.writes("default/motd"), "the standby to have written")


def test_a_trigger_that_cannot_be_read_is_never_taken_for_a_missing_one(cluster, start):
    plane, role = cluster.plane, "/apis/rbac.authorization.k8s.io/v1/clusterroles/keel-controller"
    start()
    rules = plane.request("GET", role)["rules"]
    fewer = [
        rule | {"resources": [each.replace("configmaps", "nodes") for each in rule["resources"]]} for rule in rules
    ]
    plane.request("PATCH", role, {"rules": fewer})
    try:
        right = {"verb": "list", "resource": "configmaps"}
        wait.until(lambda: not agents.is_allowed(plane, controllers.ACCOUNT, **right), "the right to go")
        cluster.create("motd", watchConfigMaps=[{"name": "knob"}])
        assert ready_of(cluster.wait_for("motd", "TriggerUnreadable", "0/0")) == "Unknown"
    finally:
        plane.request("PATCH", role, {"rules": rules})
    cluster.wait_for("motd", "NoMatchingNodes", "0/0")


def test_entries_of_deleted_nodes_are_pruned_and_the_others_kept(cluster, start):
    cluster.join("stays", "leaves", "replaced")
    cluster.create("motd", nodeSelector={"matchLabels": {"no": "node"}})
    for name in cluster.uids:
        cluster.report("motd", name)
    kept = cluster.read("motd")["status"]["nodes"]
    long_gone = {f"gone-{index}": {"nodeUID": str(index)} for index in range(1200)} | {"odd/~name": {"changed": True}}
    cluster.plane.request("PATCH", f"{CONFIGS}/motd/status", {"status": {"nodes": long_gone}})
    controller = start()
    controller.wait(lambda: cluster.read("motd")["status"]["nodes"] == kept, "earlier deletions to be pruned")
    for name in ("leaves", "replaced"):
        cluster.plane.request("DELETE", f"/api/v1/nodes/{name}")
    cluster.join("replaced")
    controller.wait(lambda: cluster.read("motd")["status"]["nodes"] == {"stays": kept["stays"]}, "two more to go")


@pytest.mark.parametrize("others", [0, 20])
def test_a_node_that_the_cache_has_not_seen_is_not_pruned(cluster, others):
    cluster.join("joined", "replaced")
    gone = {f"gone-{index:02}": "uid" for index in range(others)}
    suspects = entries.orphaned({**gone, "joined": cluster.uids["joined"], "replaced": "earlier"}, nodes={})
    with contextlib.closing(client.connect(cluster.plane.kubeconfig)) as api:
        assert pruning.confirm(api, suspects) == [*gone, "replaced"]


def test_a_write_lands_only_on_what_was_judged_and_spares_later_reports(cluster):
    def prepare(departed=()):
        stored = CachedConfig.of(cluster.read("motd"))
        found = conditions.judge(
            conditions.ConfigTarget(stored.generation, "r"), [], {}, NodeConfigStatus(), datetime.now(UTC)
        )
        operations = patch.operations(stored, found, departed)
        return lambda: cluster.plane.request("PATCH", f"{CONFIGS}/motd/status", operations, JSON_PATCH)

    def assert_refused(write):
        with pytest.raises(controlplane.RequestError, match="422"):
            write()

    cluster.join("a")
    cluster.create("motd")
    write = prepare()
    cluster.plane.request("DELETE", f"{CONFIGS}/motd")
    cluster.create("motd")
    assert_refused(write)

    write = prepare()
    cluster.edit("motd", interval="1h")
    assert_refused(write)

    write = prepare()
    cluster.report("motd", "a", nodeUID="earlier")
    assert list(write()["status"]["nodes"]) == ["a"]
    assert_refused(write)

    write = prepare(departed=["a"])
    cluster.report("motd", "a")
    assert_refused(write)


def test_the_controller_loads_neither_ansible_nor_the_roles():
    code = "import sys, keel.cli.commands.controller; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "keel.controller.worker" in loaded
    assert [name for name in loaded if name.startswith(("ansible", "keel.registry", "keel.engine"))] == []
