import os
import re

import pytest

from keel.kube import client as kube
from keel.kube import cluster
from keel.kube.client import Query
from keel.kube.errors import ApiError
from keel.kube.resources import CONFIGMAPS, NAMESPACES, Resource
from tests.bed import ports, proxy
from tests.kube import support

UNUSED = "https://127.0.0.1:1"


def fails(reason, pattern, call, *args, **options):
    with pytest.raises(ApiError) as caught:
        call(*args, **options)
    assert caught.value.reason == reason
    assert re.search(pattern, caught.value.message)
    assert caught.value.message.isprintable()
    return caught.value


def test_an_object_can_be_created_changed_and_deleted(client, namespace):
    first = support.put(client, namespace, "a")
    client.replace(CONFIGMAPS, {**first, "data": {"b": "2", "c": "3"}}, namespace=namespace)
    fails("Conflict", f"replace ConfigMap {namespace}/a", client.replace, CONFIGMAPS, first, namespace=namespace)
    client.merge_patch(CONFIGMAPS, "a", {"data": {"b": None}}, namespace=namespace)
    client.json_patch(CONFIGMAPS, "a", [{"op": "add", "path": "/data/d", "value": "é"}], namespace=namespace)
    assert client.get(CONFIGMAPS, "a", namespace=namespace)["data"] == {"c": "3", "d": "é"}
    client.delete(CONFIGMAPS, "a", namespace=namespace)
    assert fails("NotFound", "Check the name", client.get, CONFIGMAPS, "a", namespace=namespace).status == 404


def test_a_list_comes_in_pages_of_whole_objects(client, namespace):
    stored = [support.put(client, namespace, name, "x" * 100_000) for name in "abcde"]
    pages = list(client.pages(Query(CONFIGMAPS, namespace), size=2))
    assert [page.items for page in pages] == [stored[:2], stored[2:4], stored[4:]]


def test_a_list_can_be_narrowed(client, namespace):
    support.put(client, namespace, "a")
    support.put(client, namespace, "b")
    labelled = client.merge_patch(CONFIGMAPS, "b", {"metadata": {"labels": {"x": "y"}}}, namespace=namespace)
    assert client.list(Query(CONFIGMAPS, namespace, label_selector="x in (y)")) == [labelled]
    assert client.list(Query(CONFIGMAPS, namespace, name="a,metadata.name=a")) == []
    (only,) = client.list(Query(CONFIGMAPS, namespace, name="b", metadata_only=True))
    assert (only["metadata"], "data" in only) == (labelled["metadata"], False)


@pytest.mark.parametrize("name", ["", ".", "..", "a/status"])
def test_a_bad_name_never_deletes_something_else(client, namespace, name):
    kept = support.put(client, namespace, "a")
    fails("InvalidName", "cannot name", client.delete, CONFIGMAPS, name, namespace=namespace)
    assert client.list(Query(CONFIGMAPS, namespace)) == [kept]


@pytest.mark.parametrize("group", ["absent.example.com", "keel.tlspu.io"])
def test_a_missing_crd_is_told_from_a_missing_object(client, group):
    resource = Resource(group, "v1alpha1", "widgets", "Widget")
    fails("ResourceNotServed", "list widgets.*Install", client.list, Query(resource))
    fails("ResourceNotServed", "read Widget a.*Install", client.get, resource, "a")


def test_network_faults_name_the_server(control_plane, tmp_path):
    with proxy.Proxy(control_plane) as link:
        client = kube.connect(link.kubeconfig, timeout=0.3)
        link.refuse()
        assert fails("ServerUnreachable", f"{link.url}.*refused", client.version).status is None
        link.go_silent()
        fails("ServerSilent", link.url, client.version)
    untrusting = kube.connect(support.kubeconfig(tmp_path / "no-ca", control_plane.server))
    fails("TLSFailed", "certificate verify failed", untrusting.version)


@pytest.mark.parametrize(
    ("answer", "reason", "requests_sent"),
    [
        pytest.param((200, {}, "<html>\nLog in"), "BadAnswer", 1, id="captive-portal"),
        pytest.param((200, {}, {"hello": 1}), "BadAnswer", 1, id="another-service"),
        pytest.param((502, {}, "<html>\n\x1b[0mBad gateway" * 999), "ServerError", 1, id="gateway"),
        pytest.param((429, {"Retry-After": "1"}, ""), "Throttled", 3, id="briefly-throttled"),
        pytest.param((429, {"Retry-After": "60"}, ""), "Throttled", 1, id="throttled-for-long"),
    ],
)
def test_an_odd_answer_is_one_short_line(tmp_path, answer, reason, requests_sent):
    with support.scripted_server(tmp_path, lambda _path: answer) as (client, requests):
        error = fails(reason, "^Cannot list configmaps", client.list, Query(CONFIGMAPS))
    assert len(error.message) < 512
    assert len(requests) == requests_sent


def test_a_throttled_eviction_is_not_waited_for(tmp_path):
    pod = {"metadata": {"namespace": "default", "name": "web", "uid": "u"}}
    with support.scripted_server(tmp_path, lambda _path: (429, {"Retry-After": "1"}, "")) as (client, requests):
        fails("Throttled", "^Cannot evict Pod default/web", client.evict, pod)
    assert len(requests) == 1


@pytest.mark.parametrize(
    "refusal",
    [pytest.param((429, {"Retry-After": "1"}, ""), id="throttled"), pytest.param((401, {}, ""), id="old-token")],
)
def test_a_write_is_not_sent_again_once_its_guard_objects(tmp_path, refusal):
    def leads_until_the_first_request():
        if requests:
            raise RuntimeError("no longer the leader")

    with support.scripted_server(tmp_path, lambda _path: refusal) as (client, requests):
        guarded = client.guarded(leads_until_the_first_request)
        with pytest.raises(RuntimeError, match="no longer the leader"):
            guarded.delete(CONFIGMAPS, "app", namespace="default")
    assert len(requests) == 1


def test_the_flag_beats_the_variable_beats_the_pod_beats_the_home(control_plane, tmp_path, monkeypatch, pod_token):
    pod_token.write_text("token")
    (tmp_path / ".kube").mkdir()
    support.kubeconfig(tmp_path / ".kube/config", f"{UNUSED}/home")
    variable = support.kubeconfig(tmp_path / "variable", f"{UNUSED}/variable")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'absent'}{os.pathsep}{variable}")
    assert kube.connect(support.kubeconfig(tmp_path / "flag", f"{UNUSED}/flag")).server_url == f"{UNUSED}/flag"
    assert kube.connect().server_url == f"{UNUSED}/variable"
    monkeypatch.delenv("KUBECONFIG")
    assert kube.connect().server_url == control_plane.server
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    assert kube.connect().server_url == f"{UNUSED}/home"


def test_missing_credentials_say_what_to_do(tmp_path, pod_token):
    fails("NoKubeconfig", "absent.*--kubeconfig", kube.connect, tmp_path / "absent")
    fails("BadServiceAccount", "automountServiceAccountToken", kube.connect)
    fails("BadKubeconfig", "name other", kube.connect, support.kubeconfig(tmp_path / "config", UNUSED), "other")


@pytest.mark.parametrize(
    "content", [b"", b"words", b"[1]", b"\xff\xfe\x00", b"clusters: 3", b"users:\n\ttoken: hunter2", b"a: 'hunter2"]
)
def test_a_broken_kubeconfig_is_one_line_that_quotes_no_secret(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    assert "hunter2" not in fails("BadKubeconfig", str(tmp_path), kube.connect, tmp_path / "config").message


def test_a_token_with_a_line_break_is_refused_and_not_quoted(tmp_path):
    with ports.reserve() as unused:
        server = f"https://127.0.0.1:{unused.getsockname()[1]}"
        client = kube.connect(support.kubeconfig(tmp_path / "config", server, {"token": "hunter2\nx"}))
        assert "hunter2" not in fails("BadKubeconfig", "line break", client.version).message


def test_a_failing_credential_plugin_is_reported(tmp_path):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", "echo Log in >&2; false"],
    }
    config = support.kubeconfig(tmp_path / "config", UNUSED, {"exec": plugin})
    fails("BadKubeconfig", "plugin failed.*Log in", kube.connect, config)


def test_cluster_facts_come_from_kube_system_and_discovery(control_plane, client):
    def annotate(value):
        patch = {"metadata": {"annotations": {"keel.tlspu.io/cluster-name": value}}}
        return client.merge_patch(NAMESPACES, "kube-system", patch)

    uid, version = annotate("lab")["metadata"]["uid"], control_plane.request("GET", "/version")
    named = cluster.cluster_facts(client)
    annotate(None)
    assert named.model_dump(by_alias=True) == {
        "Name": "lab",
        "UID": uid,
        "KubernetesVersion": version["gitVersion"],
        "Platform": version["platform"],
        "ServerURL": control_plane.server,
    }
    assert cluster.cluster_facts(client).name == ""


def test_cluster_facts_need_kube_system(control_plane):
    nobody = kube.connect(control_plane.user_kubeconfig("nobody"))
    fails("Forbidden", "read Namespace kube-system.*nobody.*Grant", cluster.cluster_facts, nobody)


def test_failed_discovery_leaves_version_and_platform_empty(tmp_path):
    def answer(path):
        return (503, {}, "") if path == "/version" else (200, {}, {"metadata": {"uid": "u"}})

    with support.scripted_server(tmp_path, answer) as (client, _):
        facts = cluster.cluster_facts(client)
    assert (facts.uid, facts.kubernetes_version, facts.platform) == ("u", "", "")
