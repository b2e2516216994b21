"""keel history and keel undo, with the real controller under the shipped rights and policies."""

import json
import os
import pty
import subprocess

import pytest
from click import shell_completion

from keel.api.v1 import history
from keel.cli import main
from keel.controller import history as recording
from keel.kube import client, resources
from keel.kube.errors import ApiError
from tests import samples
from tests.bed import controllers, controlplane, needs, wait
from tests.cli import running
from tests.controller.support import FAILED, JSON_PATCH, LONG_AGO, Cluster
from tests.deploy import support

REVISIONS, COMPLETED = resources.CONFIG_REVISIONS, resources.COMPLETED_REVISIONS
ONE = {"type": "file", "params": {"path": "/one", "content": "é\n"}, "interval": "1h"}
TWO = {"steps": [{"name": "a", "type": "mine", "vars": {"list": [1, 1.5, None, {"on": True}]}}]}
THREE = {"type": "file", "params": {"path": "/three"}}


@pytest.fixture(scope="module")
def plane():
    needs.control_plane()
    with controlplane.running() as own:
        own.install_crds()
        own.kubectl("apply", "-f", support.DEPLOY / "base/policy-configure-nodes.yaml")
        yield own


@pytest.fixture
def cluster(plane):
    made = Cluster(plane)
    made.namespace = plane.create_namespace()
    made.join("a")
    yield made
    for collection in (made.configs, "/api/v1/nodes"):
        plane.request("DELETE", collection)


def apply(cluster, spec, *flags, **metadata):
    body = samples.nodeconfig("motd", cluster.namespace) | {"spec": spec}
    body["metadata"] |= metadata
    cluster.plane.kubectl("apply", *flags, "-f", "-", stdin=json.dumps(body))


def where(cluster):
    return ["motd", "-n", cluster.namespace, f"--kubeconfig={cluster.plane.kubeconfig}"]


def keel(cluster, command, *flags):
    return running.keel_here(command, *where(cluster), *flags)


def listed(cluster):
    return json.loads(keel(cluster, "history", "-o", "json").stdout)


def wait_for_history(cluster, *expected):
    wait.until(lambda: [(each["revision"], each["ready"]) for each in listed(cluster)] == list(expected), "it", 90)


def succeed(cluster):
    cluster.wait_for("motd", "Progressing", "0/1")
    cluster.report("motd", "a")
    cluster.wait_for("motd", "Applied", "1/1")


def undo_on_a_terminal(cluster, answer, *flags, meanwhile=lambda: None):
    ours, theirs = pty.openpty()
    argv = [*running.KEEL, "undo", *where(cluster), *flags]
    with subprocess.Popen(argv, stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "--- current\n"
        meanwhile()
        os.write(ours, answer)
        errors = process.communicate(timeout=60)[1]
    os.close(ours)
    os.close(theirs)
    return process.returncode, errors


@pytest.mark.slow
def test_specs_are_recorded_and_put_back(cluster, start):
    apply(cluster, ONE)
    empty = keel(cluster, "history", "-o", "json")
    assert (empty.returncode, empty.stdout, "no history" in empty.stderr) == (0, "[]\n", True)
    assert "controller" in keel(cluster, "undo").stderr

    controller = start()
    wait_for_history(cluster, (1, False))
    succeed(cluster)
    assert "no earlier revision" in keel(cluster, "undo").stderr
    apply(cluster, TWO, "--field-manager=second")
    cluster.wait_for("motd", "Progressing", "0/1")
    cluster.report("motd", "a", **FAILED)
    apply(cluster, THREE | {"suspend": True})
    wait_for_history(cluster, (1, True), (2, False), (3, False))
    assert [each["manager"] for each in listed(cluster)][:2] == ["kubectl-client-side-apply", "second"]
    assert "3 (current)" in keel(cluster, "history").stdout
    assert "\n+    path: /three\n" in keel(cluster, "history", "--revision=3").stdout
    assert "It has: 1, 2, 3." in keel(cluster, "undo", "--to=9").stderr

    cluster.edit("motd", suspend=None, requiredForScheduling=True)
    piped = running.keel("undo", *where(cluster), stdin=subprocess.DEVNULL)
    assert (piped.returncode, "Add --yes" in piped.stderr, "+    path: /one" in piped.stdout) == (2, True, True)
    assert undo_on_a_terminal(cluster, b"n\n")[0] == 1
    code, errors = undo_on_a_terminal(cluster, b"y\n", meanwhile=lambda: cluster.edit("motd", rollout={}))
    assert (code, "edited meanwhile" in errors) == (2, True)
    cluster.edit("motd", rollout=None)
    assert undo_on_a_terminal(cluster, b"y\n", meanwhile=lambda: cluster.report("motd", "a", revision=""))[0] == 0
    assert cluster.read("motd")["spec"] == ONE | {"requiredForScheduling": True}
    wait_for_history(cluster, (2, False), (3, False), (4, False))
    assert samples.holds(listed(cluster)[-1], {"manager": "keel-undo", "readyEarlier": True, "current": True})
    assert "No earlier revision" in keel(cluster, "undo", "--yes").stderr
    assert keel(cluster, "undo", "--to=4").stdout.startswith("unchanged")

    cluster.edit("motd", requiredForScheduling=None)
    apply(cluster, THREE, labels={"kustomize.toolkit.fluxcd.io/name": "nodes"})
    assert cluster.read("motd")["spec"] == THREE  # With no trace of the restored interval and content.
    succeed(cluster)
    wait_for_history(cluster, (2, False), (4, False), (5, True))
    for number, spec in ((6, ONE), (7, THREE)):
        assert "Flux manages" in keel(cluster, "undo", "--yes").stderr
        assert cluster.read("motd")["spec"] == spec
        wait.until(
            lambda number=number: [each["revision"] for each in listed(cluster)] == [2, number - 1, number], "it"
        )

    wait_for_history(cluster, (2, False), (6, False), (7, True))
    before = cluster.list(REVISIONS.plural)
    controller.stop()
    start()
    cluster.catch_up()
    assert [each for each in cluster.list(REVISIONS.plural) if each["metadata"]["name"].startswith("motd")] == before
    assert {each["metadata"]["ownerReferences"][0]["uid"] for each in before} == {
        cluster.read("motd")["metadata"]["uid"]
    }

    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodeconfigs.keel.tlspu.io"
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/interval"
    versions = cluster.plane.request("GET", crd)["spec"]["versions"]
    cluster.plane.request("PATCH", crd, [{"op": "remove", "path": field}], JSON_PATCH)
    try:
        wait.until(lambda: "not accepted today" in keel(cluster, "undo").stderr, "the CRD to refuse the old spec")
    finally:
        cluster.plane.request("PATCH", crd, {"spec": {"versions": versions}})


def test_a_server_side_apply_after_an_undo_is_as_the_warning_says(cluster, start):
    completer = shell_completion.ShellComplete(main.group, {}, "keel", "")
    start()
    apply(cluster, TWO, "--server-side")
    wait_for_history(cluster, (1, False))
    other = {"steps": [{"name": "b", "type": "file"}]}
    apply(cluster, other, "--server-side")
    wait_for_history(cluster, (1, False), (2, False))

    assert "--force-conflicts" in keel(cluster, "undo", "--to=1", "--yes").stderr

    assert history.same(cluster.read("motd")["spec"], TWO)
    wait_for_history(cluster, (2, False), (3, False))
    with pytest.raises(Exception, match="keel-undo"):
        apply(cluster, other, "--server-side")
    apply(cluster, other, "--server-side", "--force-conflicts")
    assert cluster.read("motd")["spec"] == other

    for words in (["undo", *where(cluster), "--to"], ["history", *where(cluster), "--revision"]):
        wait.until(
            lambda words=words: [each.value for each in completer.get_completions(words, "")] == ["3", "4"], "it"
        )


def test_the_controller_s_rights_store_only_the_live_spec(cluster):
    def refusal(call, *args):
        try:
            call(*args, namespace=cluster.namespace)
        except ApiError as error:
            return error.message
        return ""

    def create(resource, name, who=None, **spec):
        return refusal(
            (who or controller).create, resource, resource.body({"name": name}, common | own[resource] | spec)
        )

    controller = client.connect(controllers.shipped_kubeconfig(cluster.plane))
    apply(cluster, TWO)
    cluster.create("other")
    common = {"configUID": cluster.read("motd")["metadata"]["uid"], "generation": 1}
    own = {
        REVISIONS: {"number": 1, "time": LONG_AGO},
        COMPLETED: {"revision": "r", "completedAt": LONG_AGO, "config": {}},
    }
    for resource in own:
        wait.until(lambda resource=resource: not create(resource, "true", configSpec=TWO), "the policy's cache", 90)
        for spec in (THREE, {"type": "file"}, TWO | {"services": ["a"]}):
            assert "has now" in create(resource, "false", configSpec=spec)
    assert "has now" in create(COMPLETED, "false")
    stored = controller.list(client.Query(COMPLETED, cluster.namespace))[0]
    stored["spec"]["configSpec"] = THREE
    assert "has now" in refusal(controller.replace, COMPLETED, stored)
    for change in ({"configSpec": {"type": "file"}}, {"configUID": "other"}, {"number": 2}, {"manager": "me"}):
        assert "Only spec.ready" in refusal(controller.merge_patch, REVISIONS, "true", {"spec": change})
    apply(cluster, THREE)
    assert not refusal(controller.merge_patch, REVISIONS, "true", {"spec": {"ready": True}})

    labelled = {"name": "planted", "labels": {history.UID_LABEL: common["configUID"]}}
    planted = common | own[REVISIONS] | {"configUID": "nobody", "configSpec": ONE, "ready": True}
    assert not refusal(controller.create, REVISIONS, REVISIONS.body(labelled, planted))
    assert listed(cluster) == []

    cluster.plane.kubectl(
        "create", "rolebinding", "a", "--clusterrole=cluster-admin", "--user=a", "-n", cluster.namespace
    )
    admin = client.connect(cluster.plane.user_kubeconfig("a"))
    wait.until(lambda: "Leave it to Keel" in create(REVISIONS, "theirs", admin, configSpec=THREE), "the refusal")


@pytest.mark.parametrize(
    ("specs", "gone"),
    [
        pytest.param("abcdefghij", [], id="ten"),
        pytest.param("abcdefghiJkl", [0, 1], id="the-oldest-go"),
        pytest.param("ABcdefghijkl", [0, 2], id="the-last-ready-one-stays"),
        pytest.param("AbcdefghijK", [1], id="also-when-the-current-one-is-ready"),
        pytest.param("aba", [0], id="a-spec-returns"),
    ],
)
def test_ten_revisions_are_kept(specs, gone):
    common = {"config_uid": "u", "generation": 1, "time": LONG_AGO}
    known = {
        number: history.NodeConfigRevisionSpec(
            **common, number=number, ready=each.isupper(), config_spec={"type": each}
        )
        for number, each in enumerate(specs)
    }
    assert recording.surplus(known) == gone
