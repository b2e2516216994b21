"""The cordon and the rights for maintenance, as the real service accounts, under the shipped policies."""

import contextlib
import uuid

import pytest

from keel.api.v1.annotations import CORDONED, MAINTENANCE, MAINTENANCE_NOW
from keel.controller.maintenance import cordon
from keel.kube import client, resources
from keel.kube.errors import ApiError
from tests.bed import agents, controllers, controlplane, needs, wait
from tests.deploy import support

pytestmark = pytest.mark.slow

SCALE_DOWN, DO_NOT_DISRUPT = "cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
OVERLAY = "overlays/maintenance"


@pytest.fixture(scope="module")
def plane():
    needs.control_plane()
    with controlplane.running() as started:
        started.kubectl("apply", "--warnings-as-errors", "--kustomize", support.DEPLOY / OVERLAY)
        yield started


@pytest.fixture(scope="module")
def controller(plane):
    api = client.connect(support.token_kubeconfig(plane, support.NAMESPACE, "keel-controller", {}))
    probe = Node(plane, api)
    wait.until(lambda: "keel-controller-taint" in probe.refusal(labels={"a": uuid.uuid4().hex}), "the policy")
    return api


@pytest.fixture
def node(plane, controller):
    return Node(plane, controller)


class Node:
    def __init__(self, plane, controller):
        self.plane, self.controller, self.name = plane, controller, f"node-{uuid.uuid4().hex[:8]}"
        self.uid = plane.create_node(self.name)["metadata"]["uid"]

    def call(self, function, *args, **options):
        return function(self.controller, self.name, self.uid, *args, **options)

    def cordon(self, unschedulable=True):
        self.call(cordon.cordon, unschedulable=unschedulable, exclude_from_load_balancers=unschedulable)

    def restore(self):
        self.call(cordon.uncordon)
        self.call(cordon.unmark)

    def edit(self, spec=None, **metadata):
        """As an administrator."""
        self.plane.request("PATCH", f"/api/v1/nodes/{self.name}", {"spec": spec or {}, "metadata": metadata})

    def refusal(self, spec=None, **metadata):
        return refusal(
            self.controller.merge_patch, resources.NODES, self.name, {"spec": spec or {}, "metadata": metadata}
        )

    def stored(self):
        return self.plane.request("GET", f"/api/v1/nodes/{self.name}")

    def state(self):
        """Return whether it is cordoned, and its labels and annotations."""
        stored = self.stored()
        marks = stored["metadata"].get("labels", {}) | stored["metadata"].get("annotations", {})
        return stored["spec"].get("unschedulable", False), marks


def refusal(call, *args, **options):
    try:
        call(*args, **options)
    except ApiError as error:
        return error.message
    return ""


def test_the_autoscalers_marks_outlast_the_cordon_and_then_nothing_is_left(node):
    node.cordon()
    cordoned, marks = node.state()
    assert cordoned
    assert node.call(cordon.is_cordoned)
    assert {marks[key] for key in (CORDONED, SCALE_DOWN, DO_NOT_DISRUPT, EXCLUDED)} == {"true"}

    node.call(cordon.uncordon)
    cordoned, marks = node.state()
    assert (cordoned, set(marks)) == (False, {MAINTENANCE, SCALE_DOWN, DO_NOT_DISRUPT})

    node.call(cordon.unmark)
    assert node.state() == (False, {})


def test_a_repeated_step_writes_nothing_and_a_later_visit_cordons_again(node):
    for step in (node.cordon, lambda: node.call(cordon.uncordon), lambda: node.call(cordon.unmark), node.cordon):
        step()
        once = node.stored()
        step()
        assert node.stored() == once
    assert node.state()[0]


def test_a_visit_in_place_is_marked_and_not_cordoned(node):
    node.cordon(unschedulable=False)
    cordoned, marks = node.state()
    assert (cordoned, set(marks)) == (False, {MAINTENANCE, SCALE_DOWN, DO_NOT_DISRUPT})


def test_a_mark_that_was_there_before_or_was_taken_over_stays(node):
    node.edit(labels={EXCLUDED: ""}, annotations={SCALE_DOWN: "true"})
    node.cordon()
    node.edit(annotations={DO_NOT_DISRUPT: "false"})
    node.restore()
    assert node.state() == (False, {EXCLUDED: "", SCALE_DOWN: "true", DO_NOT_DISRUPT: "false"})


def test_an_administrator_s_cordon_outlasts_the_visit(node):
    node.edit({"unschedulable": True})
    node.cordon()
    assert node.call(cordon.is_cordoned)
    node.restore()
    assert node.state() == (True, {})


def test_an_administrator_keeps_keel_s_cordon_by_removing_its_annotation(node):
    node.cordon()
    node.edit(annotations={CORDONED: None})
    node.cordon()
    node.restore()
    assert node.state() == (True, {})


@pytest.mark.parametrize("theirs", [False, True], ids=["keel-s-cordon", "another-s-cordon"])
def test_an_uncordon_in_mid_drain_is_not_reversed(node, theirs):
    node.edit({"unschedulable": theirs})
    node.cordon()
    node.edit({"unschedulable": None})
    node.cordon()
    assert not node.call(cordon.is_cordoned)
    node.restore()
    assert node.state() == (False, {})


def test_a_cordon_that_comes_between_the_read_and_the_write_stays_the_administrator_s(node):
    node.controller = node.controller.guarded(lambda: node.edit({"unschedulable": True}))
    node.cordon()
    node.restore()
    assert node.state() == (True, {})


def test_a_node_that_is_deleted_or_replaced_is_left_alone(plane, node):
    plane.request("DELETE", f"/api/v1/nodes/{node.name}")
    node.cordon()
    plane.create_node(node.name)
    node.cordon()
    assert node.state() == (False, {})

    node.edit({"unschedulable": True}, annotations={CORDONED: "true"})
    node.restore()
    assert not node.call(cordon.is_cordoned)
    assert node.state() == (True, {CORDONED: "true"})


def test_only_the_request_that_was_served_is_cleared(node):
    node.edit(annotations={MAINTENANCE_NOW: "second"})
    node.call(cordon.clear_request, "first")
    assert node.state() == (False, {MAINTENANCE_NOW: "second"})
    node.call(cordon.clear_request, "second")
    assert node.state() == (False, {})


def test_the_controller_may_change_no_more_of_a_node_than_its_own_cordon_and_marks(node):
    assert "a cordon of its own" in node.refusal({"unschedulable": True})
    node.edit({"unschedulable": True}, labels={EXCLUDED: "", "a": "b"}, annotations={SCALE_DOWN: "true"})
    before = node.state()

    assert "a cordon of its own" in node.refusal({"unschedulable": None})
    assert "a cordon of its own" in node.refusal(annotations={CORDONED: "true"})
    for metadata in (
        {"labels": {EXCLUDED: None}},
        {"labels": {"a": None}},
        {"labels": {"b": "c"}, "annotations": {MAINTENANCE: "b"}},
        {"annotations": {SCALE_DOWN: None}},
        {"annotations": {MAINTENANCE: SCALE_DOWN}},
        {"annotations": {DO_NOT_DISRUPT: "true"}},
        {"annotations": {MAINTENANCE_NOW: "1"}},
        {"annotations": {"keel.tlspu.io/paused": "true"}},
    ):
        assert "the marks of maintenance" in node.refusal(**metadata), metadata
    for spec in ({"taints": [{"key": "a", "effect": "NoExecute"}]}, {"providerID": "a"}):
        assert "keel-controller-taint" in node.refusal(spec)
    assert node.state() == before


def test_the_controller_can_evict_pods_and_cannot_delete_or_change_them(plane):
    def may(verb, subresource=""):
        return agents.is_allowed(plane, controllers.ACCOUNT, verb=verb, resource="pods", subresource=subresource)

    assert may("create", "eviction")
    assert not any(map(may, ("create", "patch", "update", "delete", "deletecollection")))


def test_an_agent_answers_only_for_its_own_node_and_writes_no_offer_or_node(plane, controller, node):
    def answer(api, name, subresource="status"):
        patch = {"spec": {"visit": {"stage": "Drained"}}, "status": {"visit": {"ticket": "t", "stage": "Accepted"}}}
        return refusal(api.merge_patch, resources.ADMISSIONS, name, patch, subresource=subresource)

    offer = {"visit": {"ticket": "t", "stage": "Offered"}}
    for name in (node.name, "other"):
        body = resources.ADMISSIONS.body({"name": name}, offer)
        wait.until(lambda body=body: not refusal(controller.create, resources.ADMISSIONS, body), "the CRD")
    workload = support.kustomized(OVERLAY)["DaemonSet", "keel-agent"]
    own = client.connect(support.pod_kubeconfig(plane, workload, node.name))
    unbound = client.connect(support.token_kubeconfig(plane, support.NAMESPACE, "keel-agent", {}))

    wait.until(lambda: "keel-own-admission" in answer(own, "other"), "the policy")
    assert "keel-own-admission" in answer(unbound, node.name)
    assert "cannot patch" in answer(own, node.name, subresource=None)
    assert "cannot patch" in answer(controller, node.name)
    assert "cannot patch" in refusal(own.merge_patch, resources.NODES, node.name, {"spec": {"unschedulable": True}})
    assert "cannot list" in refusal(own.list, client.Query(resources.MAINTENANCES))
    assert not answer(own, node.name)
    stored = plane.request("GET", resources.ADMISSIONS.path(name=node.name))
    assert (stored["spec"]["visit"]["stage"], stored["status"]["visit"]["stage"]) == ("Offered", "Accepted")


@pytest.mark.parametrize("role", ["keel-view", "keel-edit"])
def test_users_read_the_visits_and_cannot_write_them(plane, role):
    def may(verb, resource):
        return agents.is_allowed(plane, role, verb=verb, group="keel.tlspu.io", resource=resource)

    binding = {"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": "User", "name": role}]}
    url = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
    plane.request("POST", url, {"metadata": {"name": role}, **binding})
    for resource in ("clustermaintenances", "nodeadmissions"):
        wait.until(lambda resource=resource: may("watch", resource), "the binding")
        assert not any(may(verb, resource) for verb in ("create", "update", "patch", "delete", "cordon-nodes"))
    assert [verb for verb in ("list", "patch") if agents.is_allowed(plane, role, verb=verb, resource="nodes")] == [
        "list"
    ]


def test_aggregation_does_not_open_nodes_to_whoever_has_view():
    rules = support.templated({"rbac": {"aggregateToView": True}})["ClusterRole", "keel-view"]["rules"]
    assert {group for rule in rules for group in rule["apiGroups"]} == {"keel.tlspu.io"}


@contextlib.contextmanager
def without_the_rights(plane):
    name, url = "keel-controller-maintenance", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
    plane.request("DELETE", f"{url}/{name}")
    try:
        yield
    finally:
        plane.request("POST", url, support.kustomized(OVERLAY)["ClusterRoleBinding", name])
        wait.until(lambda: agents.is_allowed(plane, controllers.ACCOUNT, verb="list", resource="pods"), "the rights")


def test_without_the_opt_in_the_controller_can_neither_cordon_nor_mark(plane, node):
    with without_the_rights(plane):
        wait.until(lambda: not agents.is_allowed(plane, controllers.ACCOUNT, verb="list", resource="pods"), "its loss")
        for unschedulable in (True, False):
            assert "Set maintenance.enabled" in refusal(node.cordon, unschedulable)
    assert node.state() == (False, {})
