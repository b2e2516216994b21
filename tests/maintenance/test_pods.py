from datetime import UTC, datetime, timedelta

import pytest

from keel.api.v1.maintenance import Drain
from keel.maintenance import pods
from keel.maintenance.pods import Action

NOW = datetime(2030, 1, 1, 12, 0, 0, 500_000, UTC)
CORDON = "node.kubernetes.io/unschedulable"
WEB = {"matchLabels": {"app": "web"}}


def ago(minutes):
    return f"{NOW - timedelta(minutes=minutes):%FT%TZ}"


def pod(owner="ReplicaSet", *, controller=True, status=None, spec=None, **metadata):
    owners = [{"kind": owner, "name": "web", "controller": controller}] if owner else []
    own = {"namespace": "shop", "name": "web", "labels": {"app": "web"}, "creationTimestamp": ago(10)}
    running = {"phase": "Running", "startTime": ago(10), "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": own | {"ownerReferences": owners} | metadata, "spec": spec, "status": running | (status or {})}


def protected(value, **options):
    return pod(annotations={"karpenter.sh/do-not-disrupt": value}, **options)


def budget(name, selector=WEB, namespace="shop", **status):
    metadata = {"namespace": namespace, "name": name, "generation": 1}
    return {"metadata": metadata, "spec": {"selector": selector}, "status": {"observedGeneration": 1} | status}


@pytest.mark.parametrize(
    ("raw", "settings", "action"),
    [
        pytest.param(pod(controller=False), {}, Action.REFUSE, id="an-owner-that-is-no-controller"),
        pytest.param(pod(None, deletionTimestamp=ago(1)), {}, Action.AWAIT_DELETION, id="unmanaged-and-terminating"),
        pytest.param(pod("DaemonSet", deletionTimestamp=ago(1)), {}, Action.LEAVE, id="terminating-daemon"),
        pytest.param(pod(status={"phase": "Failed"}, deletionTimestamp=ago(1)), {}, Action.LEAVE, id="failed"),
        pytest.param(pod(status={"phase": "Pending"}), {}, Action.EVICT, id="pending"),
        pytest.param(pod(), {"wait_for": WEB, "ignore": WEB}, Action.LEAVE, id="ignore-beats-wait-for"),
        pytest.param(pod("DaemonSet"), {"wait_for": WEB}, Action.AWAIT_END, id="an-awaited-daemon"),
        pytest.param(protected("true"), {}, Action.AWAIT_END, id="protected"),
        pytest.param(protected("11m"), {}, Action.AWAIT_END, id="protected-for-longer"),
        pytest.param(protected("10m"), {}, Action.EVICT, id="protection-over"),
        pytest.param(protected("1s", status={"startTime": None}), {}, Action.AWAIT_END, id="not-started"),
        pytest.param(protected("2562047h"), {}, Action.AWAIT_END, id="the-longest-duration"),
        *(pytest.param(protected(each), {}, Action.EVICT, id=each) for each in ("false", "True", "1d", "-1h", "0")),
    ],
)
def test_what_a_drain_does_with_a_pod(raw, settings, action):
    assert pods.action_for(raw, Drain(**settings), NOW) is action


@pytest.mark.parametrize(
    ("minutes", "toleration", "stays"),
    [
        pytest.param(0, {"operator": "Exists"}, True, id="in-the-second-of-the-cordon"),
        pytest.param(1, {"operator": "Exists"}, False, id="before-the-cordon"),
        pytest.param(-1, {"key": CORDON, "effect": "NoSchedule"}, True, id="by-its-key"),
        pytest.param(-1, {"key": CORDON, "value": "true"}, False, id="another-value"),
        pytest.param(-1, {"operator": "Exists", "effect": "NoExecute"}, False, id="another-effect"),
        pytest.param(-1, {"key": "other", "operator": "Exists"}, False, id="another-key"),
    ],
)
def test_a_pod_stays_if_it_came_after_the_cordon_and_tolerates_it(minutes, toleration, stays):
    raw = pod(creationTimestamp=ago(minutes), spec={"tolerations": [toleration]})
    assert pods.action_for(raw, Drain(), NOW, NOW) is (Action.LEAVE if stays else Action.EVICT)


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        pytest.param(budget("a", currentHealthy=1, desiredHealthy=2), "1 healthy, 2 needed", id="no-room"),
        pytest.param(budget("a", observedGeneration=0, disruptionsAllowed=1), "not processed", id="just-edited"),
        pytest.param(budget("a", observedGeneration=0, conditions=[{"reason": "SyncFailed"}]), "describe", id="broken"),
        pytest.param(
            budget("a", {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"] * 999}]}),
            "allows no disruption",
            id="a-larger-selector-than-keel-s",
        ),
    ],
)
def test_a_budget_s_blocker_says_why(raw, words):
    [found] = pods.blockers([pod()], [raw, budget("b", namespace="other")], Drain(), NOW)
    assert (found.pod, found.reason, found.lasting) == ("shop/web", "BudgetExhausted", False)
    assert words in found.message


def test_lasting_blockers_come_first():
    found = pods.blockers([protected("true", name="a"), pod(None, name="b")], [], Drain(), NOW)
    assert [(each.reason, each.lasting) for each in found] == [("UnmanagedPod", True), ("AwaitedPod", False)]
