import pytest

from keel.kube import credentials, resources
from keel.kube.client import Client
from tests import samples


@pytest.mark.parametrize("text", ["café 設定 \U0001f680", "a <b> && c", "a\u2028b\u2029", 'a\t"b"\\u003c\n\x7f'])
def test_a_test_holds_for_the_text_that_is_stored(control_plane, namespace, text):
    """The controller's every write tests the last conditions, whose messages quote what a node has printed."""
    body = samples.nodeconfig("motd", namespace)
    body["metadata"]["annotations"] = {"said": text}
    control_plane.request("POST", f"/apis/keel.tlspu.io/v1/namespaces/{namespace}/nodeconfigs", body)
    operations = [
        {"op": "test", "path": "/metadata/annotations", "value": {"said": text}},
        {"op": "add", "path": "/metadata/annotations/again", "value": text},
    ]
    client = Client(credentials.find(control_plane.kubeconfig, None), 30)
    stored = client.json_patch(resources.NODECONFIGS, "motd", operations, namespace=namespace)
    control_plane.request("DELETE", f"/apis/keel.tlspu.io/v1/namespaces/{namespace}/nodeconfigs")
    assert stored["metadata"]["annotations"] == {"said": text, "again": text}
