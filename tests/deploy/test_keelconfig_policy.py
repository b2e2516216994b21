"""Who may write KeelConfigs and contexts, on an API server of its own."""

import uuid

import pytest

from keel.api.v1 import nodeconfig
from keel.kube import client, resources
from keel.kube.client import Query
from tests import samples
from tests.bed import agents, controlplane, needs, wait
from tests.deploy import support
from tests.deploy.test_cluster import RBAC, refusal, wait_for_refusal

HOME = support.NAMESPACE
RIGHT = "ClusterRoleBinding to keel-configure-nodes"
CONFIG_MAPS = resources.INPUTS["ConfigMap"]
ROLES = {
    "maps": [("configmaps", "*"), ("keelconfigs", "deletecollection")],
    "planner": [("nodeplans", "create")],
    "last": [("last", "get")],
}


@pytest.fixture(scope="module")
def plane():
    needs.control_plane()
    with controlplane.running() as started:
        started.install_crds()  # The API server looks for a policy's paramKind only every 30 s.
        started.kubectl("apply", "--server-side", "--kustomize", support.DEPLOY)
        for name, rules in ROLES.items():
            listed = [{"apiGroups": ["*"], "resources": [resource], "verbs": [verb]} for resource, verb in rules]
            started.request("POST", f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": listed})
        yield started


def user(plane, *roles):
    name = uuid.uuid4().hex
    for role in (*roles, "last"):  # Bindings count in order, and the last one is waited for.
        binding = {"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": "User", "name": name}]}
        plane.request("POST", f"{RBAC}/clusterrolebindings", {"metadata": {"generateName": "b-"}, **binding})
    wait.until(lambda: agents.is_allowed(plane, name, verb="get", resource="last"), "the bindings")
    return client.connect(plane.user_kubeconfig(name))


@pytest.fixture(scope="module")
def editor(plane):
    return user(plane, "keel-edit", "maps")


@pytest.fixture(scope="module")
def trusted(plane):
    return user(plane, "keel-edit", "maps", "keel-configure-nodes")


def create(api, resource, namespace, name=None, **fields):
    metadata = {"name": name} if name else {"generateName": "made-"}
    version = "v1" if resource is CONFIG_MAPS else nodeconfig.API_VERSION
    return api.create(
        resource, {"apiVersion": version, "kind": resource.kind, "metadata": metadata, **fields}, namespace=namespace
    )


def test_writing_a_keelconfig_needs_the_right_to_configure_nodes(plane, editor, trusted):
    def patch(api, body):
        api.merge_patch(resources.KEELCONFIGS, "a", body, namespace=HOME)

    wait_for_refusal(RIGHT, create, editor, resources.KEELCONFIGS, HOME)
    create(trusted, resources.KEELCONFIGS, HOME, "a")

    assert RIGHT in refusal(patch, editor, {"spec": {"specPatch": {"params": {"mode": "0777"}}}})
    assert not refusal(patch, trusted, {"spec": {"specPatch": {"params": {"mode": "0600"}}}})
    assert RIGHT in refusal(patch, editor, {"spec": {"specPatch": {"params": {"mode": "0777"}}}})
    assert RIGHT in refusal(patch, editor, {"spec": None})
    assert RIGHT in refusal(editor.delete, resources.KEELCONFIGS, "a", namespace=HOME)
    assert RIGHT in refusal(editor.delete_all, Query(resources.KEELCONFIGS, HOME))
    assert not refusal(patch, editor, {"metadata": {"labels": {"a": "b"}}})
    controller = client.connect(support.token_kubeconfig(plane, HOME, "keel-controller", {}))
    status = {"status": {"observedGeneration": 2}}
    controller.merge_patch(resources.KEELCONFIGS, "a", status, namespace=HOME, subresource="status")
    assert not refusal(trusted.delete, resources.KEELCONFIGS, "a", namespace=HOME)


def test_a_revert_that_only_the_finalizer_shows_is_guarded(plane, editor, trusted):
    def delete_one(api):
        body = samples.nodeconfig(name := f"c-{uuid.uuid4().hex[:8]}", "default")
        body["metadata"]["finalizers"] = [nodeconfig.REVERT_FINALIZER]
        trusted.create(resources.NODECONFIGS, body, namespace="default")
        api.delete(resources.NODECONFIGS, name, namespace="default")

    wait_for_refusal("deletionPolicy Revert", delete_one, editor)

    assert not refusal(delete_one, trusted)


def test_planning_a_keelconfig_needs_the_right_to_create_one(plane, trusted):
    planner, spec = user(plane, "planner", "keel-configure-nodes"), {"ttlSeconds": 1, "configs": []}

    wait_for_refusal(
        "right to create KeelConfigs", create, planner, resources.PLANS, HOME, spec=spec | {"keelConfig": {}}
    )
    assert not refusal(create, planner, resources.PLANS, HOME, spec=spec)
    assert not refusal(create, trusted, resources.PLANS, HOME, spec=spec | {"keelConfig": {}})


def test_contexts_are_guarded_and_other_config_maps_never_suffer(plane, editor, trusted):
    def write(api, namespace, name, **body):
        api.merge_patch(CONFIG_MAPS, name, body or {"data": {"key": uuid.uuid4().hex}}, namespace=namespace)

    team = plane.create_namespace()
    contexts = [(HOME, "site"), (team, "shared"), (team, "local")]
    others = [(team, "site"), (HOME, "shared"), (team, "other")]
    for place in (*contexts, *others):
        create(editor, CONFIG_MAPS, *place)
    create(trusted, resources.KEELCONFIGS, team, "not-keel-s", spec={"defaultNamespaceContexts": ["other"]})
    create(trusted, resources.KEELCONFIGS, HOME, "empty")
    defaults = [{"name": "site"}, {"name": "shared", "namespace": team}]
    create(
        trusted, resources.KEELCONFIGS, HOME, spec={"defaultContexts": defaults, "defaultNamespaceContexts": ["local"]}
    )

    for namespace, name in contexts:
        wait_for_refusal(RIGHT, write, editor, namespace, name)
        assert RIGHT in refusal(write, editor, namespace, name, binaryData={"bytes": "YQ=="})
        assert RIGHT in refusal(editor.delete, CONFIG_MAPS, name, namespace=namespace)
        assert not refusal(write, editor, namespace, name, metadata={"labels": {"a": "b"}})
        assert not refusal(write, trusted, namespace, name)
    assert RIGHT in refusal(create, editor, CONFIG_MAPS, "default", "local")
    assert [refusal(write, editor, *place) for place in others] == ["", "", ""]

    plane.request("DELETE", f"/api/v1/namespaces/{team}")
    for resource in (CONFIG_MAPS, resources.KEELCONFIGS):
        wait.until(lambda resource=resource: not refusal(editor.delete_all, Query(resource, team)), "it to be emptied")

    plane.kubectl("delete", "crd", "keelconfigs.keel.tlspu.io")
    wait.until(lambda: not refusal(write, editor, HOME, "site"), "the context to be set free")
    assert not refusal(create, editor, CONFIG_MAPS, "default")
