"""Rollouts, the finalizer and the taint, on a real API server. The tests write the agents' entries."""

import base64
import contextlib
import json
import threading

import pytest

from keel.api.progress import NodeInfo
from keel.api.v1 import annotations, nodeconfig, revision
from keel.controller import taint
from keel.controller.cache.caches import Caches
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.rollout.store import RolloutStore
from keel.controller.status import modes
from keel.controller.writing import NotYetError
from keel.kube import client, credentials
from keel.kube.errors import ApiError
from keel.kube.keelconfigs import Location
from tests.bed import agents, controllers, controlplane, wait
from tests.controller import support
from tests.controller.support import DOWN, FAILED, JSON_PATCH, KEEL, READY

pytestmark = pytest.mark.slow

WORKER = {"role": "worker"}
OURS = {"key": nodeconfig.UNCONFIGURED_TAINT, "effect": "NoSchedule"}
THEIRS = {"key": "example.com/cni", "effect": "NoSchedule"}


def completed(cluster):
    return [each["spec"] for each in cluster.list("completedrevisions")]


def grants(cluster):
    return [grant for each in cluster.list("nodeadmissions") for grant in each["spec"]["grants"].values()]


def test_a_holder_that_is_silent_is_waited_for_one_deleted_has_failed_and_one_unlabelled_is_freed(cluster, start):
    controller = start()
    cluster.join("a", "b", "c", labels=WORKER, status=READY)
    cluster.create("motd", rollout={"soak": "1h"}, nodeSelector={"matchLabels": WORKER})
    cluster.wait_for("motd", "Progressing", "0/3")
    cluster.ask("motd", "a", "b", "c")
    cluster.wait_for_slot("motd", "a")
    [owner] = cluster.list("nodeadmissions")[0]["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["uid"]) == ("Node", cluster.uids["a"])

    cluster.patch_node("a", {"status": DOWN})
    assert cluster.wait_to_hear("motd", "Admitted, and now NotReady: a.")["Stalled"]["status"] == "False"
    assert cluster.changing("motd") == ["a"]
    assert controller.metrics()["keel_rollout_places", "default/motd", "changing"] == 1

    cluster.plane.request("DELETE", "/api/v1/nodes/a")
    assert cluster.wait_to_hear("motd", "a: NodeDeleted")["Stalled"]["status"] == "True"
    wait.until(lambda: not grants(cluster), "the grant to go")
    assert controller.metrics()["keel_nodeconfig_stalled", "default/motd"] == 1
    go_on = {"metadata": {"annotations": {annotations.RUN_REQUESTED_AT: "now"}}}
    cluster.plane.request("PATCH", f"{cluster.configs}/motd", go_on)
    cluster.wait_for_slot("motd", "b")

    cluster.patch_node("b", {"metadata": {"labels": None}})
    cluster.wait_for("motd", "RollingOut", "0/1")
    assert cluster.changing("motd") == ["b"]
    cluster.finish("motd", "b")
    cluster.wait_for_slot("motd", "c")

    cluster.finish("motd", "c")
    assert cluster.wait_to_hear("motd", "Soaking for 1h: c.")["Ready"]["status"] == "False"
    assert completed(cluster) == []
    cluster.edit("motd", rollout={"soak": "1s"})
    ready = cluster.wait_for("motd", "Applied", "1/1")
    assert [each["revision"] for each in completed(cluster)] == [ready["revision"]]


def test_a_correction_resumes_with_the_failed_node_and_is_stored_without_secrets(cluster, start):
    plane = cluster.plane
    start()
    plane.kubectl("create", "role", "secrets", "--verb=list,watch", "--resource=secrets")
    plane.kubectl("create", "rolebinding", "secrets", "--role=secrets", f"--user={controllers.ACCOUNT}")
    right = {"verb": "watch", "resource": "secrets", "namespace": "default"}
    wait.until(lambda: agents.is_allowed(plane, controllers.ACCOUNT, **right), "the right to Secrets")
    core = "/api/v1/namespaces/default"
    plane.request("POST", f"{core}/secrets", {"metadata": {"name": "v"}, "stringData": {"k": "s3cr3t-marker"}})
    plane.request("POST", f"{core}/configmaps", {"metadata": {"name": "v"}, "data": {"k": "one", "unused": "x"}})
    values = [{"name": kind, f"{kind}KeyRef": {"name": "v", "key": "k"}} for kind in ("secret", "configMap")]
    cluster.join("a", "b", status=READY)
    cluster.create("motd", rollout={}, valuesFrom=values)
    cluster.wait_for("motd", "Progressing", "0/2")
    cluster.ask("motd", "b")
    cluster.wait_for_slot("motd", "b")
    cluster.ask("motd", "a")
    cluster.finish("motd", "b", **FAILED)
    assert cluster.wait_to_hear("motd", "b: Unhealthy: No answer.")["Stalled"]["reason"] == "RolloutStalled"
    wait.until(lambda: not grants(cluster), "the grant to go")

    cluster.edit("motd", interval="1h")
    cluster.wait_for("motd", "Progressing", "0/2")
    cluster.ask("motd", "a")
    cluster.wait_to_hear("motd", "Failed before, so going first: b.")
    cluster.ask("motd", "b")
    for node in "ba":
        cluster.wait_for_slot("motd", node)
        cluster.finish("motd", node)
    ready = cluster.wait_for("motd", "Applied", "2/2")
    [stored] = completed(cluster)
    assert (stored["revision"], stored["config"]) == (ready["revision"], cluster.read("motd")["spec"])
    assert [each["data"] for each in stored["inputs"]] == [{"k": base64.b64encode(b"one").decode()}, {}]
    assert "s3cr3t" not in json.dumps(stored)

    plane.request("PATCH", f"{core}/configmaps/v", {"data": {"k": "x" * 930_000}})
    cluster.edit("motd", params={"content": "z" * 100_000})
    cluster.wait_for("motd", "Progressing", "0/2")
    for node in "ab":
        cluster.report("motd", node)
    cluster.wait_for("motd", "Applied", "2/2")
    [stored] = completed(cluster)
    assert (stored["config"], stored["configSpec"]) == ({}, cluster.read("motd")["spec"])  # It fits only once.

    plane.request("PATCH", f"{core}/configmaps/v", {"data": {"k": "x" * 1_048_000}})
    cluster.edit("motd", params={"content": "y" * 100_000})
    cluster.wait_for("motd", "Progressing", "0/2")
    for node in "ab":
        cluster.report("motd", node)
    assert cluster.wait_for("motd", "RevisionTooLarge", "2/2")["conditions"][0]["status"] == "True"
    assert completed(cluster) == []


def test_the_budget_holds_when_ten_nodes_are_labelled_at_once_and_the_controller_restarts(cluster, start):
    names = [f"node-{index}" for index in range(10)]
    controller = start()
    cluster.join(*names, status=READY)
    cluster.create("motd", rollout={"maxUnavailable": 3}, nodeSelector={"matchLabels": WORKER})
    cluster.wait_for("motd", "NoMatchingNodes", "0/0")
    cluster.ask("motd", *names)
    for name in reversed(names):
        cluster.patch_node(name, {"metadata": {"labels": WORKER}})
    cluster.wait_for("motd", "RollingOut", "0/10")
    first = cluster.changing("motd")
    controller.stop()
    cluster.plane.request("DELETE", f"{KEEL}/nodeadmissions/{first[0]}")
    start()
    cluster.wait_for_slot("motd", *first)
    for done in range(10):
        cluster.wait_for("motd", "RollingOut", f"{done}/10")
        changing = cluster.changing("motd")
        assert len(changing) == min(3, 10 - done)
        cluster.finish("motd", changing[0])
    cluster.wait_for("motd", "Applied", "10/10")

    cluster.ask("motd", names[0])
    cluster.wait_for_slot("motd", names[0])
    cluster.edit("motd", rollout=None)
    wait.until(lambda: not cluster.list("noderollouts"), "the NodeRollout to go")
    assert (grants(cluster), completed(cluster)) == ([], [])


class KilledError(BaseException):
    pass


class DiesAtItsFirstWrite(client.Client):
    """The write lands, and nobody hears the answer."""

    def _send(self, *arguments, **options):
        super()._send(*arguments, **options)
        raise KilledError


def live_until_killed(kubeconfig, key):
    """Run a controller with no memory. Return whether it found something to write."""
    api = DiesAtItsFirstWrite(credentials.find(kubeconfig, None), 30)
    caches = Caches(api, Location("keel-system", chosen=False), lambda _: None)
    reconciler = support.worker(api, caches, modes.Mode).reconciler

    def has_looked():
        with contextlib.suppress(NotYetError):
            return caches.are_current() and [reconciler.reconcile(caches.config(key))]

    caches.start()
    caches.keelconfigs.load(threading.Event())
    try:
        wait.until(has_looked, "the caches")
    except KilledError:
        return True
    finally:
        caches.stop()
        api.close()
    return False


@pytest.mark.parametrize("agents_are_quick", [True, False])
def test_a_controller_killed_after_each_write_keeps_the_budget_and_finishes(cluster, agents_are_quick):
    kubeconfig = controllers.shipped_kubeconfig(cluster.plane)
    cluster.join("a", "b", "c", status=READY)
    cluster.create("motd", rollout={"maxUnavailable": 2})
    while live_until_killed(kubeconfig, "default/motd"):
        pass
    cluster.ask("motd", "a", "b", "c")
    ran, most = [], 0
    while (wrote := live_until_killed(kubeconfig, "default/motd")) or cluster.changing("motd"):
        changing = cluster.changing("motd")
        assert set(changing) <= cluster.list("noderollouts")[0]["spec"]["places"].keys()
        most = max(most, len(changing))
        if changing and (agents_are_quick or not wrote):
            cluster.finish("motd", changing[-1])
            ran.append(changing[-1])
    assert (sorted(ran), most) == (["a", "b", "c"], 1 if agents_are_quick else 2)
    assert grants(cluster) == []
    assert completed(cluster)[0]["revision"] == cluster.wait_for("motd", "Applied", "3/3")["revision"]


def test_a_former_leader_can_read_and_cannot_write(cluster):
    def has_stopped_leading():
        raise NotYetError

    ref = CachedConfig.of(cluster.create("motd", rollout={})).ref
    with contextlib.closing(client.connect(cluster.plane.kubeconfig)) as api:
        store = RolloutStore(api.guarded(has_stopped_leading))
        record = store.read(ref)
        with pytest.raises(NotYetError):
            store.swap(record)
        assert cluster.list("noderollouts") == []
        RolloutStore(api).swap(record)
    assert len(cluster.list("noderollouts")) == 1


def test_of_two_leaders_only_one_can_write_the_noderollout(cluster):
    ref = CachedConfig.of(cluster.create("motd", rollout={})).ref
    with contextlib.closing(client.connect(cluster.plane.kubeconfig)) as api:
        present, former = RolloutStore(api), RolloutStore(api)
        for generation in (1, 2):
            stale = former.read(ref)
            present.swap(present.read(ref).model_copy(update={"generation": generation}))
            with pytest.raises(ApiError) as refusal:
                former.swap(stale)
            assert (refusal.value.status, former.read(ref).generation) == (409, generation)


def finalizers(cluster, name):
    return cluster.read(name)["metadata"].get("finalizers", [])


def wait_for_finalizers(cluster, name, *wanted):
    wait.until(lambda: finalizers(cluster, name) == list(wanted), f"the finalizers {wanted}")


def test_the_finalizer_follows_the_policy_even_after_deletion_and_spares_others(cluster, start):
    start()
    cluster.join("a", status=READY)
    cluster.create("motd")
    cluster.plane.request("PATCH", f"{cluster.configs}/motd", {"metadata": {"finalizers": ["example.com/x"]}})
    both = ["example.com/x", nodeconfig.REVERT_FINALIZER]
    for policy, wanted in (("Revert", both), ("Orphan", both[:1]), ("Revert", both)):
        cluster.edit("motd", deletionPolicy=policy)
        wait_for_finalizers(cluster, "motd", *wanted)
    cluster.plane.request("DELETE", f"{cluster.configs}/motd")
    cluster.wait_for("motd", "Reverting", "0/1")
    cluster.edit("motd", deletionPolicy="Orphan")
    wait_for_finalizers(cluster, "motd", "example.com/x")
    cluster.plane.request("PATCH", f"{cluster.configs}/motd", {"metadata": {"finalizers": None}})


def test_a_revert_obeys_the_rollout_in_a_terminating_namespace_and_waits_for_every_share(cluster, start):
    plane = cluster.plane
    start()
    cluster.namespace = plane.create_namespace()
    cluster.join("a", "b", "lost", labels=WORKER, status=READY)
    cluster.join("unlabelled", "never", status=READY)
    cluster.join("long-away", labels=WORKER, status=DOWN)
    created = cluster.create("motd", deletionPolicy="Revert", rollout={}, nodeSelector={"matchLabels": WORKER})
    cluster.wait_for("motd", "Progressing", "0/4")
    assert finalizers(cluster, "motd") == [nodeconfig.REVERT_FINALIZER]
    for node in ("a", "unlabelled", "lost"):
        cluster.report("motd", node)
    cluster.patch_node("lost", {"status": DOWN})
    plane.request("DELETE", f"/api/v1/namespaces/{cluster.namespace}")
    plane.request("DELETE", f"{cluster.configs}/motd")
    assert cluster.wait_for("motd", "Reverting", "0/4")["revision"] == revision.of_revert(created["metadata"]["uid"])

    cluster.report("motd", "b", phase="Reverted")
    cluster.ask("motd", "a", "unlabelled")
    cluster.wait_for_slot("motd", "a")
    cluster.finish("motd", "a", **FAILED | {"phase": "Failed"})
    assert cluster.wait_to_hear("motd", "a: Unhealthy")["Stalled"]["status"] == "True"
    cluster.report("motd", "a", phase="Reverted")
    cluster.wait_for_slot("motd", "unlabelled")
    cluster.finish("motd", "unlabelled", phase="Reverted", restartPending=True)
    cluster.wait_to_hear("motd", "Waiting for lost and 1 more. NotReady: lost.")
    plane.request("DELETE", "/api/v1/nodes/lost")
    cluster.wait_to_hear("motd", "2 of 3 nodes have reverted it. Waiting for unlabelled.")
    cluster.report("motd", "unlabelled", phase="Reverted", restartPending=False)
    wait.until(
        lambda: not cluster.list("nodeconfigs") + cluster.list("noderollouts"), "the config and its NodeRollout to go"
    )
    assert grants(cluster) == []


def taints(cluster, node):
    """Leave out the one that the API server gives every new Node."""
    found = cluster.plane.get("node", node)["spec"].get("taints", [])
    return [each for each in found if each["key"] != "node.kubernetes.io/not-ready"]


def join_tainted(cluster, name, labels, *others):
    node = {"metadata": {"name": name, "labels": labels}, "spec": {"taints": [*others, OURS]}, "status": READY}
    cluster.uids[name] = cluster.plane.request("POST", "/api/v1/nodes", node)["metadata"]["uid"]


def wait_until_lifted(cluster, node):
    wait.until(lambda: OURS not in taints(cluster, node), f"the taint of {node} to go")


def test_the_taint_stays_until_the_last_required_config_applies_and_r7_is_lifted_again(cluster, start):
    def assert_held():
        # A node that no config matches is let go at once, and after this one was looked at.
        cluster.catch_up()
        cluster.patch_node("other", {"spec": {"taints": [OURS]}})
        wait_until_lifted(cluster, "other")
        assert OURS in taints(cluster, "new")

    start()
    required = {"requiredForScheduling": True, "nodeSelector": {"matchLabels": WORKER}}
    cluster.join("other", status=READY)
    cluster.join("old", labels=WORKER, status=READY)
    cluster.create("first", **required)
    cluster.create("last", **required, rollout={})
    cluster.create("optional")
    cluster.create("audit", **required, enforcement="Audit")
    cluster.wait_for("last", "Progressing", "0/1")
    cluster.report("last", "old")
    earlier = cluster.wait_for("last", "Applied", "1/1")["revision"]
    cluster.edit("last", interval="1h")
    join_tainted(cluster, "new", WORKER, THEIRS)
    assert_held()
    cluster.report("first", "new")
    assert_held()
    cluster.report("last", "new", revision=earlier, restartPending=True)
    assert_held()
    cluster.report("last", "new", revision=earlier, restartPending=False, phase="Waiting")
    wait_until_lifted(cluster, "new")
    assert taints(cluster, "new") == [THEIRS]

    cluster.patch_node("new", {"spec": {"taints": [OURS, THEIRS, OURS | {"effect": "NoExecute"}]}})
    wait.until(lambda: taints(cluster, "new") == [THEIRS], "both to be lifted")


@pytest.mark.parametrize(
    ("meanwhile", "left"),
    [
        pytest.param({"spec": {"taints": [OURS]}}, [OURS], id="theirs-lifted"),
        pytest.param({"spec": {"taints": [OURS, THEIRS]}}, [OURS, THEIRS], id="reordered"),
        pytest.param({"metadata": {"labels": {"gpu": "yes"}}}, [THEIRS, OURS], id="may-match-more"),
    ],
)
def test_a_lift_that_was_prepared_on_an_older_node_changes_nothing(cluster, meanwhile, left):
    join_tainted(cluster, "new", WORKER, THEIRS)
    operations = taint.operations(NodeInfo.of(cluster.plane.get("node", "new")), [1])
    cluster.patch_node("new", meanwhile)
    with pytest.raises(controlplane.RequestError, match="422"):
        cluster.plane.request("PATCH", "/api/v1/nodes/new", operations, JSON_PATCH)
    assert taints(cluster, "new") == left


def test_with_the_rights_from_before_rollouts_only_a_config_that_asks_for_one_hears_of_it(cluster, start):
    plane, role = cluster.plane, "/apis/rbac.authorization.k8s.io/v1/clusterroles/keel-controller"
    controllers.shipped_kubeconfig(plane)
    rules = plane.request("GET", role)["rules"]
    later = {"noderollouts", "nodeadmissions", "completedrevisions", "nodeplans", "nodereports"}
    reading = [each for each in rules if "watch" in each["verbs"] or "nodeconfigs/status" in each["resources"]]
    plane.request("PATCH", role, {"rules": [each for each in reading if not later & set(each["resources"])]})
    try:
        right = {"verb": "list", "group": "keel.tlspu.io", "resource": "noderollouts"}
        wait.until(lambda: not agents.is_allowed(plane, controllers.ACCOUNT, **right), "the right to go")
        controller = start()
        cluster.catch_up()
        assert controller.logged(level="warning") + controller.logged(level="error") == []
        assert controller.logged(level="info")
        for name, field in (("rolls", {"rollout": {}}), ("reverts", {"deletionPolicy": "Revert"})):
            cluster.create(name, **field)
            assert cluster.wait_to_hear(name, "Grant that right")["Stalled"]["reason"] == "ControllerBlocked"
    finally:
        plane.request("PATCH", role, {"rules": rules})
