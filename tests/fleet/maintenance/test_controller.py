"""A node that nothing but the controller holds back says what is known of the controller."""

import pytest

from tests.bed import wait
from tests.fleet import support, visiting


@pytest.fixture
def lease(fleet):
    leases = f"/apis/coordination.k8s.io/v1/namespaces/{fleet.namespace}/leases"
    spec = {"holderIdentity": "a", "renewTime": support.now(), "leaseDurationSeconds": 3600}
    fleet.plane.request("POST", leases, {"metadata": {"name": "keel-controller"}, "spec": spec})
    yield f"{leases}/keel-controller"
    fleet.plane.request("DELETE", leases)


def test_a_controller_that_is_behind_is_told_from_one_that_is_gone(fleet, lease):
    node, _ = fleet.node("a"), fleet.node("b")
    fleet.create(disruption="Drain")
    visiting.ask(fleet, node)
    budget = {"maxUnavailable": 1, "nodeSelector": {"matchLabels": {"fleet": fleet.namespace}}}
    visiting.enable(fleet.plane, fleet.namespace, budgets=[budget])

    def cause():
        found = fleet.json("maintenance", f"--config-namespace={fleet.namespace}")["nodes"]
        return next(each["message"] for each in found if each["name"] == node)

    assert cause().startswith(f"The controller is running, and has yet to see {fleet.namespace}/motd.")
    # A user who may list Leases in this namespace alone sees none that other tests have left.
    fleet.become("nodeconfigs", "keelconfigs")
    fleet.allow_everywhere("nodes")
    assert cause().startswith("The controller has yet to see")
    user, roles = f"user-{fleet.namespace}", f"{support.RBAC}/namespaces/{fleet.namespace}/roles"
    rules = [{"apiGroups": ["*"], "resources": ["nodeconfigs", "keelconfigs", "leases"], "verbs": ["get", "list"]}]
    fleet.plane.request("PATCH", f"{roles}/{user}", {"rules": rules})
    fleet.plane.request("PATCH", lease, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    wait.until(lambda: cause().startswith("No controller is running"), "the lack of a controller to show")
    visiting.judge(fleet, "RollingOut")
    assert cause().startswith("No controller is running")
