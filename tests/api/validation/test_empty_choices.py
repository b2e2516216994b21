"""An empty string leaves an optional field unset, for the API server as for `keel validate`."""

import pytest

from keel.api.v1 import keelconfig, nodeconfig
from tests import samples

CHOICES = ("enforcement", "driftPolicy", "serviceAction", "disruption", "deletionPolicy")


def dry_run(plane, namespace, plural, body):
    return plane.request("POST", f"/apis/{nodeconfig.API_VERSION}/namespaces/{namespace}/{plural}?dryRun=All", body)


@pytest.mark.parametrize("field", CHOICES)
def test_an_empty_choice_in_a_nodeconfig_is_unset(field, control_plane, namespace):
    stored = dry_run(control_plane, namespace, "nodeconfigs", samples.nodeconfig(namespace=namespace, **{field: ""}))
    assert nodeconfig.parse(stored).spec == nodeconfig.parse(samples.nodeconfig()).spec


def test_an_empty_choice_in_a_keelconfig_is_unset(control_plane, namespace):
    body = {"apiVersion": nodeconfig.API_VERSION, "kind": keelconfig.KIND, "metadata": {"name": "site"}}
    body["spec"] = {"imageRedirects": [{"oldPrefix": "a", "imagePullPolicy": ""}]}
    stored = dry_run(control_plane, namespace, "keelconfigs", body)
    assert keelconfig.KeelConfigSpec.model_validate(stored["spec"]).image_redirects[0].image_pull_policy is None


def test_an_empty_topology_key_is_unset(control_plane, namespace):
    body = {"apiVersion": nodeconfig.API_VERSION, "kind": keelconfig.KIND, "metadata": {"name": "site"}}
    stored = dry_run(control_plane, namespace, "keelconfigs", body | {"spec": {"maintenance": {"topologyKey": ""}}})
    assert keelconfig.KeelConfigSpec.model_validate(stored["spec"]).maintenance.topology_key is None


def test_the_empty_choice_is_not_offered_as_a_fix():
    with pytest.raises(nodeconfig.InvalidConfigError, match=r"Enforce\b.*\bAudit\W{1,2}$|Audit\b.*\bEnforce\W{1,2}$"):
        nodeconfig.parse(samples.nodeconfig(enforcement="x"))
