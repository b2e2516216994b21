"""spec.vars mean the same in a file as in a cluster, as kubectl and the API server judge."""

import pytest

from keel import manifests
from keel.api.v1 import nodeconfig, revision

MANIFEST = """\
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: typed}
spec:
  type: demo
  vars:
    numbers: [0644, "0644", 1.0, 1.10, -0.0, 1e3, 1e-7, 1e21, 1_000, 0x1F, 1:30, 9007199254740993]
    large: [9223372036854775807, 9223372036854775809, 123456789012345678901234567890, -9223372036854775809]
    words: [yes, "yes", n, Off, ~, "", 2024-01-02, 2024-01-02T03:04:05Z]
    keys: {z: 1, é: 2, B: 3, 80: http, on: x, a.b/c: {}, metadata: {kind: []}}
"""
NULLS = "    nothing: null\n    nested: {nothing: null, in_a_list: [{nothing: null}]}\n"


@pytest.mark.parametrize(
    ("verb", "more"),
    [(["create"], NULLS), (["apply", "--server-side"], NULLS), (["apply"], "")],
    ids=["create", "server-side", "apply"],
)
def test_a_file_gives_the_vars_that_the_cluster_stores(tmp_path, control_plane, namespace, verb, more):
    (tmp_path / "a.yaml").write_text(MANIFEST + more)
    control_plane.kubectl(*verb, "-n", namespace, "-f", tmp_path / "a.yaml")
    stored = control_plane.get("nodeconfig", "typed", namespace)
    (read,) = manifests.load([str(tmp_path / "a.yaml")]).documents
    assert repr(read.config.spec.vars) == repr(stored["spec"]["vars"]) == repr(nodeconfig.parse(stored).spec.vars)


def test_client_side_apply_drops_a_null_as_keel_validate_warns(control_plane, namespace):
    control_plane.kubectl("apply", "-n", namespace, "-f", "-", stdin=MANIFEST + NULLS)
    assert "nothing" not in control_plane.get("nodeconfig", "typed", namespace)["spec"]["vars"]


def test_a_completed_revision_keeps_its_digest_in_the_cluster(tmp_path, control_plane, namespace):
    (tmp_path / "a.yaml").write_text(MANIFEST + NULLS)
    spec = manifests.load([str(tmp_path / "a.yaml")]).documents[0].config.spec
    config = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    fields = {
        "configUID": "u",
        "revision": "r",
        "generation": 1,
        "completedAt": "2024-01-02T03:04:05Z",
        "config": config,
    }
    body = {
        "apiVersion": nodeconfig.API_VERSION,
        "kind": "CompletedRevision",
        "metadata": {"name": "a"},
        "spec": fields,
    }
    stored = control_plane.request(
        "POST", f"/apis/{nodeconfig.API_VERSION}/namespaces/{namespace}/completedrevisions", body
    )
    read_back = nodeconfig.parse({"metadata": {"name": "a"}, "spec": stored["spec"]["config"]}).spec
    assert revision.of("u", read_back, ()) == revision.of("u", spec, ())
