"""Why a node waits. The tests stand in for the DaemonSet's controller and the kubelet."""

import pytest

from keel.api import progress
from keel.fleet.status import causes
from tests.fleet import support, visiting

LABELS = {"app.kubernetes.io/name": "keel", "app.kubernetes.io/component": "agent"}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
CRASHING = {"containerStatuses": [{"name": "agent", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}


@pytest.fixture
def agent(fleet):
    """Install a DaemonSet, and return a function that puts its pod on a node."""
    pods = f"/api/v1/namespaces/{fleet.namespace}/pods"
    daemonsets = f"/apis/apps/v1/namespaces/{fleet.namespace}/daemonsets"
    template = {"metadata": {"labels": LABELS}, "spec": {"containers": [{"name": "agent", "image": "keel"}]}}
    spec = {"selector": {"matchLabels": LABELS}, "template": template}
    fleet.plane.request("POST", daemonsets, {"metadata": {"name": "agent", "labels": LABELS}, "spec": spec})
    accounts = f"/api/v1/namespaces/{fleet.namespace}/serviceaccounts"
    fleet.plane.request("POST", accounts, {"metadata": {"name": "default"}})

    def start(node, status=READY, **container):
        spec = {"nodeName": node, "containers": [{"name": "agent", "image": "keel"} | container]}
        fleet.plane.request("POST", pods, {"metadata": {"name": node, "labels": LABELS}, "spec": spec})
        fleet.plane.request("PATCH", f"{pods}/{node}/status", {"status": status})

    yield start
    fleet.plane.request("DELETE", daemonsets)
    fleet.plane.request("DELETE", f"{pods}?gracePeriodSeconds=0")


def messages(fleet, *flags):
    return [each["message"] for each in fleet.json("status", "motd", *flags)["nodes"]]


def reasons(nodes):
    """Programs know the values of `reason`, so what is more exact goes beside it."""
    return [(each["reason"], each.get("cause")) for each in nodes]


@pytest.mark.parametrize("most_listed", [300, 0], ids=["small-cluster", "large-cluster"])
def test_an_agent_is_blamed_only_on_evidence(fleet, agent, monkeypatch, most_listed):
    monkeypatch.setattr(causes, "_MOST_PODS_LISTED", most_listed)
    _, crashing, elsewhere, old, old_but_slow, sound = map(fleet.node, "abcdef")
    fleet.create()
    agent(crashing, CRASHING)
    agent(elsewhere, args=["--namespace=other"])
    agent(old, image="keel:0.0.9")
    agent(old_but_slow, image="keel:0.0.9")
    agent(sound, args=[f"--namespace=other,{fleet.namespace}"])
    fleet.report(old, revision="another")
    fleet.report(old_but_slow, revision="earlier", observedGeneration=0)
    found = ["NoAgent", "AgentNotReady", "NamespaceNotWatched", "AgentTooOld", None, None]
    assert reasons(fleet.json("status", "motd")["nodes"]) == [("Pending", each) for each in found]
    rows = fleet.keel("status", "motd").stdout.splitlines()[2:]
    assert [row.split()[2] for row in rows] == [each or "Pending" for each in found]
    assert f"(CrashLoopBackOff). Read why: kubectl -n {fleet.namespace} describe pod {crashing}" in messages(fleet)[1]
    fleet.become("nodeconfigs")
    fleet.allow_everywhere("nodes")
    waiting = [each for each in fleet.json("status", "motd")["nodes"] if each["state"] == "waiting"]
    assert reasons(waiting) == [("Pending", None)] * 5


def test_a_run_says_why_a_node_that_is_up_to_date_does_not_answer(fleet, agent):
    _, paused, slow = nodes = [*map(fleet.node, "abc")]
    fleet.create()
    for node in nodes:
        fleet.report(node)
    fleet.pause(paused)
    agent(slow)
    results = fleet.json("run", "motd", "--wait", "--timeout=10ms")["results"]
    assert reasons(results) == [("Pending", "NoAgent"), ("Pending", "Paused"), ("Pending", None)]


@pytest.mark.parametrize("words", causes._SLOT_WORDS, ids=["this-agent", "an-earlier-agent"])
def test_the_controller_is_said_to_be_missing_only_if_its_lease_has_run_out(fleet, words, request):
    leases = f"/apis/coordination.k8s.io/v1/namespaces/{fleet.namespace}/leases"
    lease = {"holderIdentity": "a", "renewTime": support.now(), "leaseDurationSeconds": 3600}
    fleet.plane.request("POST", leases, {"metadata": {"name": "keel-controller"}, "spec": lease})
    request.addfinalizer(lambda: fleet.plane.request("DELETE", leases))
    node = fleet.node("a")
    fleet.create(rollout={})
    asking = {"phase": "Waiting", "reason": "AwaitingAdmission", "rollout": {"requested": "t"}, "revision": "old"}
    fleet.report(node, message=f"{words} Meanwhile.", **asking)

    def cause():
        return messages(fleet)[0].removeprefix(f"{progress.AWAITS_SLOT} ").removesuffix(" Meanwhile.")

    assert cause() == "The controller has yet to see this revision."
    assert (
        "rollout: The controller is running, and has yet to see this revision." in fleet.keel("status", "motd").stdout
    )
    assert fleet.json("status", "motd")["rollout"]["message"].startswith("No controller has seen this revision, so")
    visiting.judge(fleet, "RollingOut", "1 of 2 nodes have applied this revision. Soaking for 1h: b.")
    assert cause() == "Soaking for 1h: b."
    visiting.judge(fleet, "NoCanary", stalled=True)
    assert cause() == "The rollout has stalled (NoCanary)."
    fleet.plane.request("PATCH", f"{leases}/keel-controller", {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    assert cause().startswith("No controller is running")
    fleet.become("nodeconfigs")
    assert cause() == "The rollout has stalled (NoCanary)."


def test_a_node_that_waits_for_maintenance_names_the_window_the_budget_or_the_drain(fleet, request):
    request.addfinalizer(lambda: visiting.clear(fleet.plane, fleet.namespace, fleet.nodes))
    nodes, flag = [*map(fleet.node, "ab")], f"--config-namespace={fleet.namespace}"
    fleet.create(disruption="Drain")
    for node in nodes:
        visiting.ask(fleet, node, message="The change waits for maintenance. See keel maintenance.")
    window, start = visiting.closed_window()
    visiting.enable(fleet.plane, fleet.namespace, windows=[window])
    opens = f"The change waits for maintenance. The next window opens at {start:%Y-%m-%d %H:%M} UTC."
    assert messages(fleet, flag) == [opens, opens]
    visiting.enable(fleet.plane, fleet.namespace, budgets=[{"maxUnavailable": 1}])
    visiting.visit(fleet, nodes[1], "Draining", reason="DrainBlocked", message="The budget db/pdb refuses.")
    behind, draining = messages(fleet, flag)
    assert f"{nodes[1]} is in maintenance" in behind
    assert draining.endswith("The budget db/pdb refuses.")
