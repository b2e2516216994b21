import concurrent.futures
import contextlib
import dataclasses

import pytest

from keel.api.v1 import nodeconfig
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.kube import client as kube
from keel.kube import status
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS, Resource
from keel.kube.status import ConfigGoneError, NodeStatusWriter
from tests.bed import wait
from tests.kube import support

ENTRY = NodeEntry(last_result="success", observed_generation=3, message="Applied.")
CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition")


class Stored:
    """A NodeConfig, as a writer saw it when it was new."""

    def __init__(self, client, namespace, resource=NODECONFIGS):
        self.client, self.resource = client, resource
        body = {
            "apiVersion": f"{resource.group}/{resource.version}",
            "kind": resource.kind,
            "metadata": {"name": "motd"},
            "spec": {"type": "file", "params": {"path": "/etc/motd", "content": ""}},
        }
        metadata = client.create(resource, body, namespace=namespace)["metadata"]
        self.ref, self.version = ConfigRef(namespace, "motd", metadata["uid"]), metadata["resourceVersion"]

    def read(self):
        return self.client.get(self.resource, "motd", namespace=self.ref.namespace)

    def delete(self):
        self.client.delete(self.resource, "motd", namespace=self.ref.namespace)

    def write(self, node, entry=ENTRY, *, fresh=False, has_summary=False):
        version = self.read()["metadata"]["resourceVersion"] if fresh else self.version
        NodeStatusWriter(self.client, node).write(self.ref, entry, resource_version=version, has_summary=has_summary)


@pytest.fixture
def config(client, namespace):
    stored = Stored(client, namespace)
    yield stored
    with contextlib.suppress(ApiError):
        stored.delete()


@pytest.fixture(scope="module")
def schemaless(control_plane):
    """A kind like NodeConfig whose status has no defaults, and may hold anything."""
    resource = dataclasses.replace(NODECONFIGS, group="schemaless.example.com")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": resource.version, "served": True, "storage": True, "subresources": {"status": {}}}
    names = {"plural": nodeconfig.PLURAL, "kind": nodeconfig.KIND}
    spec = {"group": resource.group, "scope": "Namespaced", "names": names, "versions": [{**version, "schema": schema}]}
    name = f"{resource.plural}.{resource.group}"
    control_plane.request("POST", CRDS.path(), {"metadata": {"name": name}, "spec": spec})
    wait.until(lambda: not control_plane.kubectl("get", name, check=False), "the CRD")
    yield resource
    control_plane.kubectl("delete", "crd", name)


@pytest.fixture
def bare_config(client, namespace, schemaless, monkeypatch):
    monkeypatch.setattr(status, "NODECONFIGS", schemaless)
    return Stored(client, namespace, schemaless)


both_patches = pytest.mark.parametrize("fresh", [True, False], ids=["merge-patch", "json-patch"])


@both_patches
@pytest.mark.parametrize("node", ["node-1.example.com", "odd/~1name"])
def test_a_write_replaces_its_own_entry_and_no_other(config, fresh, node):
    conditions = config.read()["status"]["conditions"]
    other = NodeEntry(last_result="error", observed_generation=1, trigger_digest="b" * 64)
    config.write("other", other)
    config.write(node, NodeEntry(last_result="error", trigger_digest="a" * 64, phase="Failed", restart_pending=True))
    config.write(node, fresh=fresh)
    assert config.read()["status"] == {
        "conditions": conditions,
        "observedGeneration": 3,
        "nodes": {"other": other.to_json(), node: ENTRY.to_json()},
    }


@both_patches
def test_with_a_summary_the_top_level_generation_is_left_alone(config, fresh):
    config.write("other", NodeEntry(observed_generation=1))
    config.write("node", fresh=fresh, has_summary=True)
    assert config.read()["status"]["observedGeneration"] == 1


def test_a_summary_that_the_writer_has_not_seen_counts_too(client, bare_config, namespace):
    summarized = {"observedGeneration": 1, "summary": {"matched": 1}, "nodes": {}}
    client.merge_patch(bare_config.resource, "motd", {"status": summarized}, namespace=namespace, subresource="status")
    bare_config.write("node")
    assert bare_config.read()["status"] == {**summarized, "nodes": {"node": ENTRY.to_json()}}


def test_a_missing_status_is_created(client, bare_config, namespace):
    client.merge_patch(bare_config.resource, "motd", {"spec": {"interval": "1m"}}, namespace=namespace)
    bare_config.write("node")
    assert bare_config.read()["status"] == {"observedGeneration": 3, "nodes": {"node": ENTRY.to_json()}}


@pytest.mark.parametrize("knows_version", [True, False])
def test_an_old_result_never_lands_on_a_recreated_object(client, config, namespace, knows_version):
    config.version = config.version if knows_version else ""
    config.delete()
    with pytest.raises(ConfigGoneError):
        config.write("node")
    recreated = Stored(client, namespace)
    with pytest.raises(ConfigGoneError):
        config.write("node")
    assert recreated.read()["metadata"]["resourceVersion"] == recreated.version


@both_patches
def test_a_refusal_by_the_schema_is_not_taken_for_a_deletion(config, fresh):
    config.write("other")
    with pytest.raises(ApiError, match="lastResult") as caught:
        config.write("node", ENTRY.model_copy(update={"last_result": "maybe"}), fresh=fresh)
    assert (caught.value.reason, caught.value.status) == ("Refused", 422)


def test_a_missing_right_is_not_taken_for_a_deletion(control_plane, config, namespace):
    user = {"kind": "User", "name": namespace}
    support.grant(control_plane, namespace, [user], apiGroups=["*"], resources=["nodeconfigs"], verbs=["get"])
    config.client = kube.connect(control_plane.user_kubeconfig(namespace))
    with pytest.raises(ApiError, match=f"patch the status of NodeConfig {namespace}/motd.*Grant that right"):
        config.write("node")
    config.client = kube.connect(control_plane.kubeconfig)


def test_concurrent_nodes_all_land_with_at_most_two_requests_each(client, config, monkeypatch):
    nodes, requests, real = [f"node-{number}" for number in range(40)], [], client._transport.send
    monkeypatch.setattr(client._transport, "send", lambda request: requests.append(request) or real(request))
    with concurrent.futures.ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda node: config.write(node, NodeEntry(message=node)), nodes))
    assert len(requests) <= 2 * len(nodes)
    stored = config.read()["status"]["nodes"]
    assert {node: entry["message"] for node, entry in stored.items()} == {node: node for node in nodes}
