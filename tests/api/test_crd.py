import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from keel.api.v1 import nodeconfig, status
from tests.bed import wait

REPOSITORY = Path(__file__).parents[2]
CRDS = REPOSITORY / "deploy/crds"


def texts(directory):
    return {each.name: each.read_text() for each in directory.iterdir()}


def config_in(namespace, **spec):
    metadata = {"name": "motd", "namespace": namespace}
    return {"apiVersion": nodeconfig.API_VERSION, "kind": nodeconfig.KIND, "metadata": metadata, "spec": spec}


def test_the_crds_are_what_the_models_generate(tmp_path):
    subprocess.run([sys.executable, "-m", "keel.api.crd.generate", tmp_path], check=True, cwd=REPOSITORY)
    assert texts(CRDS) == texts(tmp_path), "Run: python -m keel.api.crd.generate"


def test_kustomize_finds_the_crds(control_plane):
    assert "name: nodeconfigs.keel.tlspu.io" in control_plane.kubectl("kustomize", str(CRDS))


def test_kubectl_explain_describes_every_field(control_plane):
    wait.until(lambda: "FIELDS" in control_plane.kubectl("explain", "nc", check=False), "the schema to be published")
    assert "positive Go duration" in control_plane.kubectl("explain", "nc.spec.interval")
    for field in ("spec", "spec.nodeSelector.matchExpressions", "status", "status.nodes"):
        assert "<no description>" not in control_plane.kubectl("explain", f"nc.{field}")


def test_kubectl_get_nc_shows_the_type_and_an_unknown_readiness_without_a_controller(control_plane, namespace):
    control_plane.apply(config_in(namespace, type="file", interval="6h"))
    table = control_plane.kubectl("get", "nc", "-n", namespace)
    assert table.split()[:9] == ["NAME", "TYPE", "READY", "APPLIED", "FAILED", "AGE", "motd", "file", "Unknown"]


def test_a_new_object_does_not_look_reconciled(control_plane, namespace):
    control_plane.apply(config_in(namespace, type="file"))
    stored = control_plane.get("nodeconfigs", "motd", namespace)["status"]
    assert [(each["type"], each["status"]) for each in stored.pop("conditions")] == [("Ready", "Unknown")]
    assert stored == {"observedGeneration": -1, "nodes": {}}


def test_the_status_subresource_stores_a_whole_entry_and_leaves_the_generation(control_plane, namespace):
    control_plane.apply(config_in(namespace, type="file"))
    time = datetime(2026, 10, 15, tzinfo=UTC)
    entry = status.NodeEntry(last_run_time=time, last_result="error", trigger_digest="d", phase="Failed", node_uid="u")
    path = f"/apis/{nodeconfig.API_VERSION}/namespaces/{namespace}/nodeconfigs/motd/status"
    patch = [{"op": "add", "path": "/status/nodes/a", "value": entry.to_json()}]
    control_plane.request("PATCH", path, patch, "application/json-patch+json")
    stored = control_plane.get("nodeconfigs", "motd", namespace)
    assert stored["status"]["nodes"]["a"] == entry.to_json()
    assert stored["metadata"]["generation"] == 1


def test_a_spec_means_the_same_before_and_after_the_api_server(control_plane, namespace):
    sent = config_in(namespace, type="file", interval="", params={"a": None, "b": ""}, services=None, nodeSelector={})
    control_plane.kubectl("apply", "-f", "-", stdin=json.dumps(sent))
    assert nodeconfig.parse(control_plane.get("nodeconfigs", "motd", namespace)).spec == nodeconfig.parse(sent).spec


def test_the_reference_has_a_heading_for_each_field_and_a_row_for_each_status_field():
    page = (REPOSITORY / "docs/reference/nodeconfig.md").read_text()
    headings = re.findall(r"^### `(\w+)`", page, re.MULTILINE)
    assert headings == [each.alias for each in nodeconfig.NodeConfigSpec.model_fields.values()]
    assert [each.alias for each in status.NodeEntry.model_fields.values() if f"| `{each.alias}` |" not in page] == []
