"""Drains under the shipped rights, judged by the real Eviction API and disruption controller."""

import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from keel.api.v1.maintenance import Drain
from keel.controller.maintenance.drain import Drainer
from keel.kube import client
from keel.kube.errors import ApiError
from keel.maintenance import pods
from tests.bed import agents, controllers, controlplane, needs, proxy, wait, workloads

RBAC = "/apis/rbac.authorization.k8s.io/v1"
STUCK = {"annotations": {workloads.STUCK: ""}}


@pytest.fixture(scope="module")
def bed():
    needs.control_plane()
    with controlplane.running() as plane, workloads.running(plane) as running:
        plane.create_node("a-spare")  # The first by name, so it gets the replacements.
        workloads.allow_maintenance(plane)
        yield running


@pytest.fixture
def node(bed):
    return Node(bed)


class Node:
    """A cordoned node with a namespace for its pods."""

    def __init__(self, bed):
        self.bed, self.plane, self.namespace = bed, bed.plane, bed.plane.create_namespace()
        self.name = f"node-{uuid.uuid4().hex[:8]}"
        self.plane.request("POST", "/api/v1/nodes", {"metadata": {"name": self.name}, "spec": {"unschedulable": True}})
        self.client = client.connect(controllers.shipped_kubeconfig(self.plane))
        self.evictions = []
        self.drainer = Drainer(self.client, lambda: self.evictions.append(1))
        self.cordoned_at = datetime.now(UTC) + timedelta(hours=1)  # After any pod that a test makes.

    def pod(self, name, **options):
        return self.bed.pod(self.namespace, name, self.name, **options)

    def budget(self, name, app=None, **spec):
        return self.bed.budget(self.namespace, name, app, **spec)

    def preflight(self, **settings):
        return self.drainer.preflight(self.name, Drain(**settings))

    def evict(self, **settings):
        return self.drainer.evict(self.name, Drain(**settings), self.cordoned_at)

    def drain(self, **settings):
        wait.until(lambda: not self.evict(**settings), "the drain to end")

    def left(self):
        return self.bed.on(self.name)

    def limit_rights_to(self, *resources):
        rule = {"apiGroups": [""], "resources": resources, "verbs": ["list", "create"]}
        name = {"name": self.name}
        binding = {"roleRef": {"kind": "ClusterRole", **name}, "subjects": [{"kind": "User", **name}]}
        self.plane.request("POST", f"{RBAC}/clusterroles", {"metadata": name, "rules": [rule]})
        self.plane.request("POST", f"{RBAC}/clusterrolebindings", {"metadata": name, **binding})
        wait.until(lambda: agents.is_allowed(self.plane, self.name, verb="list", resource=resources[0]), "the binding")
        self.drainer = Drainer(client.connect(self.plane.user_kubeconfig(self.name)))

    def annotate(self, pod, key, value):
        self.plane.request("PATCH", workloads.url_of(pod), {"metadata": {"annotations": {key: value}}})


def test_a_drain_leaves_daemons_finished_and_ignored_pods_and_keel_s_controller(node):
    node.pod("web", volumes=[{"name": "scratch", "emptyDir": {}}])
    node.pod("daemon", owner="DaemonSet")
    node.pod("mirror", owner=None, metadata={"annotations": {"kubernetes.io/config.mirror": "1"}})
    node.bed.set_status(node.pod("finished", owner=None), phase="Succeeded")
    node.pod("ignored", owner=None)
    own = {"app.kubernetes.io/name": "keel", "app.kubernetes.io/component": "controller"}
    node.pod("keel", metadata={"labels": own})
    node.bed.pod(node.namespace, "elsewhere", "a-spare")
    ignore = {"matchLabels": {"app": "ignored"}}

    found = node.preflight(ignore=ignore)
    assert (found.blocked, found.to_evict) == (None, 1)
    assert "web" in node.left()
    node.drain(ignore=ignore)

    assert node.left() == ["daemon", "finished", "ignored", "keel", "mirror"]
    assert len(node.evictions) == 1
    assert "elsewhere" in node.bed.on("a-spare")


def test_a_budget_lets_the_next_pod_go_only_once_the_replacement_is_ready(node):
    node.plane.request("PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"labels": {node.name: ""}}})
    node.bed.replicas(node.namespace, "web", [node.name] * 2, nodeSelector={node.name: ""})
    node.budget("web", maxUnavailable=1)

    node.evict()
    wait.until(lambda: "PodDisruptionBudget web, which allows no disruption" in node.evict(), "the budget")
    assert len(node.left()) == 1

    node.plane.create_node(f"{node.name}-new", {node.name: ""})
    node.drain()
    assert node.left() == []
    wait.until(lambda: len(node.bed.on(f"{node.name}-new")) == 2, "both replacements")


def test_a_budget_that_never_allows_it_is_named_and_holds_only_its_own_pod_after_the_cordon(node):
    node.pod("db")
    node.pod("web")
    node.budget("primary", "db", minAvailable=1)

    assert node.preflight().blocked is None
    for _ in range(2):
        assert node.evict().startswith(f"Pod {node.namespace}/db is held by the PodDisruptionBudget primary,")
    assert node.left() == ["db"]


def test_two_budgets_on_one_pod_block_before_any_eviction(node):
    node.pod("db")
    node.pod("web")
    for name in ("first", "second"):
        node.budget(name, "db", minAvailable=0)

    blocked = node.preflight().blocked

    assert blocked.reason == "DrainBlocked"
    assert f"Pod {node.namespace}/db" in blocked.message
    assert "first and second" in blocked.message
    assert node.left() == ["db", "web"]
    assert node.evict().startswith(blocked.message)

    node.limit_rights_to("pods", "pods/eviction")  # With no list of budgets, only the dry run can tell.
    assert "more than one PodDisruptionBudget" in node.preflight().blocked.message


def test_a_pod_with_no_controller_blocks_every_eviction_until_it_is_allowed(node):
    node.pod("bare", owner=None)
    node.pod("web")

    assert f"Pod {node.namespace}/bare has no controller" in node.preflight().blocked.message
    assert "evictUnmanaged" in node.evict()
    assert node.left() == ["bare", "web"]

    assert node.preflight(evict_unmanaged=True).blocked is None
    node.drain(evict_unmanaged=True)
    assert node.left() == []


def test_with_skip_nothing_blocks_and_nothing_is_evicted(node):
    node.pod("bare", owner=None)
    node.pod("dns")
    assert node.preflight(skip=True).blocked is None
    assert (node.evict(skip=True), node.left()) == ("", ["bare", "dns"])


def test_nothing_is_evicted_until_the_awaited_pods_have_ended_or_lost_their_protection(node):
    job, protected = node.pod("job", owner=None), node.pod("protected")
    node.pod("web")
    node.annotate(protected, "karpenter.sh/do-not-disrupt", "1h")
    settings = {"wait_for": {"matchLabels": {"app": "job"}}}

    assert node.preflight(**settings).blocked is None
    assert "job matches maintenance.drain.waitFor" in node.evict(**settings)
    node.bed.set_status(job, phase="Succeeded")
    assert "protected has karpenter.sh/do-not-disrupt for its first 1h" in node.evict(**settings)
    assert node.left() == ["job", "protected", "web"]

    node.bed.set_status(protected, startTime="2020-01-01T00:00:00Z")
    node.drain(**settings)
    assert node.left() == ["job"]


def test_a_replacement_stays_only_if_it_tolerates_the_cordon(node):
    node.pod("tolerant", tolerations=[{"operator": "Exists"}])
    assert node.evict()  # It is older than the cordon.
    node.drain()

    node.cordoned_at = datetime.now(UTC)
    node.pod("tolerant", tolerations=[{"operator": "Exists"}])
    node.pod("pinned")
    assert "pinned came to the node during the drain" in node.evict()
    node.drain()
    assert node.left() == ["tolerant"]


def test_an_evicted_pod_is_awaited_until_it_is_gone_and_never_forced(node):
    pod = node.pod("slow", terminationGracePeriodSeconds=600)
    node.annotate(pod, workloads.STUCK, "")

    assert [node.evict() for _ in range(2)] == [f"Pod {node.namespace}/slow is terminating."] * 2
    stored = node.plane.request("GET", workloads.url_of(pod))
    assert stored["metadata"]["deletionGracePeriodSeconds"] == 600
    assert "EvictionByEvictionAPI" in [each.get("reason") for each in stored["status"]["conditions"]]
    assert len(node.evictions) == 1

    node.annotate(pod, workloads.STUCK, None)
    node.drain()


def test_a_pod_that_took_the_name_of_a_listed_one_is_not_evicted(node):
    def move():
        node.plane.request("DELETE", workloads.url_of(listed), {"gracePeriodSeconds": 0})
        node.bed.pod(node.namespace, node.name, "a-spare")

    listed = node.pod(node.name)
    node.drainer = Drainer(node.client.guarded(move))
    node.drain()
    assert node.name in node.bed.on("a-spare")


def test_a_pod_of_a_terminating_namespace_is_awaited(node):
    pod = node.pod("web")
    node.plane.request("DELETE", f"/api/v1/namespaces/{node.namespace}")
    wait.until(lambda: "is being terminated" in refusal_of_eviction(node, pod), "admission to see it")

    assert node.preflight().blocked is None
    assert node.evict() == f"Pod {node.namespace}/web is waiting to be deleted with its namespace."
    node.plane.request("DELETE", workloads.url_of(pod))
    node.drain()


def refusal_of_eviction(node, pod):
    try:
        node.client.evict(pod, dry_run=True)
    except ApiError as error:
        return error.said
    return ""


def test_an_operator_s_refusal_is_quoted_and_does_not_keep_the_node_from_its_cordon(node):
    pod, url = node.pod("broker"), "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    rule = {"apiGroups": [""], "apiVersions": ["*"], "resources": ["pods/eviction"], "operations": ["CREATE"]}
    check = {"expression": f"request.namespace != '{node.namespace}'", "message": "I move it", "reason": "Forbidden"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": node.name, "validationActions": ["Deny"]}
    for suffix, spec in (("ies", policy), ("ybindings", binding)):
        node.plane.request("POST", url + suffix, {"metadata": {"name": node.name}, "spec": spec})
    wait.until(lambda: refusal_of_eviction(node, pod), "the policy")

    assert node.preflight().blocked is None
    assert "I move it" in node.evict()
    assert node.left() == ["broker"]


@pytest.mark.parametrize(("resources", "named"), [(["nodes"], "list pods"), (["pods"], "create pods/eviction")])
def test_a_missing_right_is_named_and_is_no_finished_drain(node, resources, named):
    node.limit_rights_to(*resources)
    node.pod("web")

    assert f"lacks the right to {named}" in node.preflight().blocked.message
    assert f"lacks the right to {named}" in node.evict()
    assert node.left() == ["web"]


def test_a_server_that_does_not_answer_is_no_finished_drain(node):
    with proxy.Proxy(node.plane) as between:
        node.drainer = Drainer(client.connect(between.kubeconfig))
        between.refuse()
        for call in (node.preflight, node.evict, lambda: node.drainer.volumes_in_use(node.name)):
            with pytest.raises(ApiError):
                call()


def test_a_round_ends_on_time_and_later_rounds_reach_the_other_pods(node, monkeypatch):
    def take_a_minute():
        late.append(60)

    late, monotonic = [], time.monotonic
    for name in ("a", "b", "c"):
        node.pod(name)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(late))
    node.drainer = Drainer(node.client.guarded(take_a_minute))

    for left in (2, 1, 0):
        assert node.evict()
        assert len(node.left()) == left


def test_volumes_count_until_the_kubelet_has_unmounted_them(node):
    for volumes in (["kubernetes.io/csi/example.com^one"], []):
        node.plane.request("PATCH", f"/api/v1/nodes/{node.name}/status", {"status": {"volumesInUse": volumes}})
        assert node.drainer.volumes_in_use(node.name) == volumes


def test_only_daemons_that_were_ready_and_still_exist_are_awaited(node):
    network, broken, removed = (node.pod(name, owner="DaemonSet") for name in ("network", "broken", "removed"))
    node.bed.set_status(broken, **workloads.readiness(False))
    before = node.preflight().ready_daemons

    for pod in (network, removed):
        node.plane.request("DELETE", workloads.url_of(pod), {"gracePeriodSeconds": 0})
    successor = node.pod("network-2", owner="DaemonSet", app="network", metadata=STUCK)
    assert node.drainer.awaited_daemons(node.name, before) == [f"DaemonSet {node.namespace}/network"]

    node.bed.set_status(successor, **workloads.readiness(True))
    assert node.drainer.awaited_daemons(node.name, before) == []


@pytest.mark.parametrize(
    ("state", "spec", "reason"),
    [
        pytest.param("ready", {"minAvailable": 1}, None, id="room"),
        pytest.param("ready", {"minAvailable": 2}, "BudgetExhausted", id="no-room"),
        pytest.param("ready", {"minAvailable": 2, "selector": {}}, "BudgetExhausted", id="empty-selector"),
        pytest.param("ready", {"minAvailable": 2, "selector": None}, None, id="no-selector"),
        pytest.param("ready", {"maxUnavailable": 1}, "BudgetExhausted", id="owner-of-unknown-size"),
        pytest.param("pending", {"minAvailable": 2}, None, id="pending"),
        pytest.param("unready", {"minAvailable": 1}, None, id="unready-and-enough-others"),
        pytest.param("unready", {"minAvailable": 2}, "BudgetExhausted", id="unready-and-too-few"),
        pytest.param("unready", {"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, None, id="always"),
    ],
)
def test_a_plan_predicts_what_the_api_server_answers(node, state, spec, reason):
    node.pod("other", app="web")
    pod = node.pod("web", metadata=STUCK)
    if state != "pending":
        pod = node.bed.set_status(pod, phase="Running", **workloads.readiness(state == "ready"))
    budget = node.budget("web", **spec)

    predicted = [each.reason for each in pods.blockers([pod], [budget], Drain())]

    assert predicted == ([reason] if reason else [])
    assert bool(refusal_of_eviction(node, pod)) == bool(reason)
