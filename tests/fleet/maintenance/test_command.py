"""`keel maintenance`. Budgets select only the test's own Nodes."""

import json

import pytest

from keel.api.v1 import annotations
from keel.cli import plugin
from tests.fleet import visiting


def keel(fleet, *arguments):
    return fleet.keel("maintenance", *arguments, "--config-namespace", fleet.namespace)


def shown(fleet):
    return json.loads(keel(fleet, "-o", "json").stdout)


def states(fleet):
    found = [each for each in shown(fleet)["nodes"] if each["name"] in fleet.nodes]
    return [(each["name"].rpartition("-")[2], each["stage"], each["reason"]) for each in found]


def enable(fleet, most=1, **settings):
    budget = {"maxUnavailable": most, "nodeSelector": {"matchLabels": {"fleet": fleet.namespace}}}
    visiting.enable(fleet.plane, fleet.namespace, budgets=[budget], **settings)


def words(done):
    return " ".join(done.stdout.split())


@pytest.fixture
def asking(fleet):
    """Two nodes that wait for a config which the controller has seen."""
    nodes = fleet.node("a"), fleet.node("b")
    fleet.create(disruption="Drain")
    visiting.judge(fleet, "RollingOut", "Waiting for the canaries.")
    for node in nodes:
        visiting.ask(fleet, node)
    return nodes


def test_it_says_what_to_enable(fleet, asking):
    done = keel(fleet)
    assert (done.returncode, "Maintenance is off" in done.stdout, "Set spec.maintenance" in words(done)) == (
        0,
        True,
        True,
    )
    assert states(fleet) == [("a", "Waiting", "MaintenanceOff"), ("b", "Waiting", "MaintenanceOff")]
    enable(fleet)
    assert states(fleet) == [("a", "Waiting", "Queued"), ("b", "Waiting", "Queued")]
    assert "Waiting for the canaries." in words(keel(fleet))
    visiting.judge(fleet, "MaintenanceOff", "The controller may not list pods.", stalled=True)
    assert "on, but cannot work" in words(keel(fleet))
    assert shown(fleet)["problem"]["message"] == "The controller may not list pods."


def test_a_node_is_followed_through_both_sides_stages_and_fills_the_budget(fleet, asking):
    enable(fleet)
    for ours, theirs, stage, reason in [
        ("Offered", None, "Offered", ""),
        ("Offered", {"stage": "Accepted"}, "Accepted", ""),
        ("Draining", {"stage": "Accepted"}, "Draining", ""),
        ("Drained", {"stage": "Accepted"}, "Drained", ""),
        ("Drained", {"stage": "Done", "ticket": "earlier"}, "Drained", ""),
        ("Drained", {"stage": "Rebooting"}, "Rebooting", ""),
        ("Drained", {"stage": "Held", "reason": "Unhealthy"}, "Held", "NodeHeld"),
        ("Restoring", {"stage": "Done"}, "Restoring", ""),
    ]:
        visiting.visit(fleet, asking[1], ours, theirs)
        assert states(fleet) == [("b", stage, reason), ("a", "Waiting", "BudgetFull")]
    fleet.plane.request("DELETE", f"{visiting.KEEL}/nodeadmissions/{asking[1]}")
    visiting.visit(fleet, asking[1], "Drained", agentStage="Verifying")
    assert states(fleet)[0] == ("b", "Verifying", "")
    used = {"maxUnavailable": 1, "selected": 2, "limit": 1, "unavailable": {asking[1]: "in maintenance"}}
    assert shown(fleet)["budgets"] == [used]
    assert f"1 of 1 used, among 2 nodes; in maintenance: {asking[1]}" in words(keel(fleet))


def test_both_status_modes_read_the_same(fleet, asking):
    enable(fleet)
    before, stored = states(fleet), fleet.stored()
    entry = stored["status"]["nodes"][asking[0]] | {"configUID": stored["metadata"]["uid"]}
    report = {"nodeUID": entry["nodeUID"], "entries": {f"{fleet.namespace}/motd": entry}}
    fleet.set_status(nodes={asking[0]: None})
    assert states(fleet) == before[1:]
    visiting.create(fleet.plane, "NodeReport", asking[0], report)
    assert states(fleet) == before


def test_only_what_the_controller_takes_for_a_request_is_shown(fleet, asking):
    enable(fleet, 2)
    unticketed, replaced, left, stale = map(fleet.node, "cdef")
    visiting.ask(fleet, stale, rollout={"requested": "r", "revision": "earlier"})
    visiting.ask(fleet, fleet.node("g", selected=False))
    visiting.ask(fleet, fleet.node("h", conditions=[{"type": "Ready", "status": "False"}]))
    visiting.ask(fleet, asking[0], "Reboot")
    visiting.ask(fleet, unticketed, rollout=None)
    visiting.ask(fleet, replaced, nodeUID="an-earlier-node")
    fleet.report(left, phase="Waiting", rebootPending=True)
    fleet.pause(asking[1])
    found = shown(fleet)
    assert states(fleet) == [("a", "Waiting", "Queued"), ("b", "Waiting", "Paused"), ("h", "Waiting", "NodeNotReady")]
    assert ({each["disruption"] for each in found["nodes"]}, found["rebootPending"]) == ({"Drain"}, [left])
    visiting.judge(fleet, "RolloutStalled", stalled=True)
    assert states(fleet)[0] == ("a", "Waiting", "RolloutStalled")


def test_now_waives_the_window_and_the_cordon_but_not_the_budget(fleet, asking):
    window, start = visiting.closed_window()
    enable(fleet, windows=[window])
    assert f"opens at {start:%Y-%m-%d %H:%M} UTC" in words(keel(fleet))
    assert [each["start"] for each in shown(fleet)["windows"]] == [f"{start:%Y-%m-%dT%H:%M}:00Z"]
    fleet.plane.request("PATCH", f"/api/v1/nodes/{asking[1]}", {"spec": {"unschedulable": True}})
    assert states(fleet) == [("a", "Waiting", "AwaitingWindow"), ("b", "Waiting", "CordonedByOthers")]

    blocked, free = (keel(fleet, "now", node) for node in asking)

    assert states(fleet) == [("a", "Waiting", "BudgetFull"), ("b", "Waiting", "Queued")]
    assert (blocked.returncode, "still waits. BudgetFull" in blocked.stderr, free.stderr) == (0, True, "")
    assert "PodDisruptionBudgets still hold" in words(free)


def test_now_writes_a_fresh_value_and_warns_of_a_node_that_waits_for_nothing(fleet):
    node = fleet.node("a")
    runs = [keel(fleet, "now", node, "-o", "json") for _ in range(2)]
    first, second = (json.loads(each.stdout)["requestedAt"] for each in runs)
    assert first != second == fleet.plane.get("node", node)["metadata"]["annotations"][annotations.MAINTENANCE_NOW]
    assert f"kubectl annotate node {node} {annotations.MAINTENANCE_NOW}-" in runs[0].stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["now"], "Name the node"),
        (["now", "no-such-node"], 'There is no Node "no-such-node"'),
        (["now", "a", "--watch"], "takes none of"),
        (["worker-1"], "now NODE, not 'worker-1'"),
        (["--timeout", "1s"], "needs --watch"),
    ],
)
def test_bad_usage_is_refused(fleet, arguments, message):
    done = keel(fleet, *arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_watch_prints_each_change_once(fleet, asking, meanwhile):
    def interrupt():
        raise KeyboardInterrupt

    enable(fleet)
    meanwhile(lambda: None, lambda: visiting.visit(fleet, asking[0], "Draining"), lambda: None, interrupt)
    done = keel(fleet, "--watch")
    assert (done.returncode, [": Draining" in each for each in done.stdout.split("---")]) == (130, [False, True])


def test_a_user_with_few_rights_is_told_what_is_missing(fleet, asking):
    enable(fleet)
    visiting.judge(fleet, "BudgetFull", "Another is out.")
    fleet.become("nodeconfigs")
    refused = keel(fleet)
    assert (refused.returncode, "Cannot list nodes" in refused.stderr) == (2, True)
    fleet.allow_everywhere("nodes")

    done, found = keel(fleet), shown(fleet)

    assert [each in done.stderr for each in ("NodeConfigs", "KeelConfigs", "ClusterMaintenance")] == [True] * 3
    assert (found["enabled"], found["problem"], len(found["gaps"])) == (None, None, 3)
    assert states(fleet) == [("a", "Waiting", "BudgetFull"), ("b", "Waiting", "BudgetFull")]


@pytest.mark.parametrize("typed", [["n"], ["now", "{namespace}"]])
def test_the_plugin_completes_the_word_and_the_node(fleet, typed, monkeypatch, capsys):
    node = fleet.node("a")
    monkeypatch.setenv("KUBECONFIG", str(fleet.kubeconfig))
    monkeypatch.setattr("sys.argv", ["", "maintenance", *(each.format(namespace=fleet.namespace) for each in typed)])
    plugin.complete()
    assert capsys.readouterr().out.splitlines() == [node if typed[1:] else "now", ":4"]
