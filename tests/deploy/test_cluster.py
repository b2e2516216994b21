"""deploy/ on a real API server of its own, since its policies would bind every other test."""

import contextlib
import copy
import json
import subprocess
import sys
import uuid

import pytest

from keel.api.v1 import annotations, nodeconfig
from keel.kube import client, resources
from keel.kube.errors import ApiError
from tests import samples
from tests.bed import agents, controlplane, needs, ports, wait
from tests.cli import running
from tests.deploy import support

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
ACCOUNTS = {name: f"system:serviceaccount:{support.NAMESPACE}:{name}" for name in ("keel-agent", "keel-controller")}


@pytest.fixture(scope="module")
def audit_log(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "audit.log"


@pytest.fixture(scope="module")
def plane(audit_log):
    needs.control_plane()
    flags = controlplane.audit_flags(audit_log, list(ACCOUNTS.values()), "Request")
    with controlplane.running(api_server_flags=flags) as started:
        started.kubectl("apply", "--warnings-as-errors", "--kustomize", support.DEPLOY)
        started.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield started


@pytest.fixture
def namespace(plane):
    name = plane.create_namespace()
    yield name
    plane.request("DELETE", support.nodeconfig_url(name))


def agent_kubeconfig(plane, node):
    return support.pod_kubeconfig(plane, support.kustomized(".")["DaemonSet", "keel-agent"], node)


def refusal(call, *args, **options):
    """Return why the API server refused, or nothing if it did not."""
    try:
        call(*args, **options)
    except (ApiError, controlplane.RequestError) as error:
        return str(error)
    return ""


def wait_for_refusal(words, call, *args, **options):
    """A new policy or webhook takes a moment to bind."""
    wait.until(lambda: words in refusal(call, *args, **options), f"a refusal with {words!r}")


def unnamed(namespace):
    return samples.nodeconfig(f"c-{uuid.uuid4().hex[:8]}", namespace)


def test_only_the_agent_breaks_the_restricted_pod_security_standard(plane):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": "restricted", "labels": labels}})
    warned = set()
    for (kind, name), each in support.kustomized("overlays/webhook").items():
        if "namespace" in each["metadata"] and not each["apiVersion"].startswith("cert-manager.io/"):
            moved = json.dumps(each | {"metadata": {"name": name, "namespace": "restricted"}})
            flags = ["--dry-run=server", "--warnings-as-errors", "--output=name"]
            answer = plane.kubectl("create", *flags, "-f", "-", stdin=moved, check=False)
            assert f"/{name}\n" in answer
            if "Warning" in answer:
                warned.add((kind, name))

    assert warned == {("DaemonSet", "keel-agent")}


def test_a_namespace_admin_writes_no_spec_without_the_cluster_wide_right(plane, namespace):
    def bind(url, kind, role):
        subjects = [{"kind": "User", "name": namespace}]
        body = {"metadata": {"generateName": "b-"}, "roleRef": {"kind": kind, "name": role}, "subjects": subjects}
        plane.request("POST", url, body)

    def create():
        admin.create(resources.NODECONFIGS, unnamed(namespace), namespace=namespace)

    def patch(body):
        admin.merge_patch(resources.NODECONFIGS, "sample", body, namespace=namespace)

    everything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    plane.request("POST", f"{RBAC}/namespaces/{namespace}/roles", {"metadata": {"name": "all"}, "rules": [everything]})
    bind(f"{RBAC}/namespaces/{namespace}/rolebindings", "ClusterRole", "keel-configure-nodes")
    bind(f"{RBAC}/namespaces/{namespace}/rolebindings", "Role", "all")
    plane.request("POST", support.nodeconfig_url(namespace), samples.nodeconfig("sample", namespace))
    admin = client.connect(plane.user_kubeconfig(namespace))

    wait_for_refusal("ClusterRoleBinding to keel-configure-nodes", create)
    for spec in ({"params": {"path": "/other"}}, {"suspend": True}):
        assert "keel-configure-nodes" in refusal(patch, {"spec": spec})
    assert not refusal(patch, {"metadata": {"labels": {"a": "b"}, "annotations": {annotations.RUN_REQUESTED_AT: "1"}}})

    bind(f"{RBAC}/clusterrolebindings", "ClusterRole", "keel-configure-nodes")

    wait.until(lambda: not refusal(create), "the binding to count")
    assert not refusal(patch, {"spec": {"params": {"path": "/other"}}})


def test_a_node_s_token_writes_its_own_entry_and_nothing_else(plane, namespace):
    def write(status, api=None):
        (api or own).merge_patch(
            resources.NODECONFIGS, "sample", {"status": status}, namespace=namespace, subresource="status"
        )

    def given(status):
        plane.request("PATCH", f"{support.nodeconfig_url(namespace, 'sample')}/status", {"status": status})

    plane.request("POST", support.nodeconfig_url(namespace), samples.nodeconfig("sample", namespace))
    given({"nodes": {"other": {"reason": "Theirs"}}})
    own = client.connect(agent_kubeconfig(plane, "own"))
    unbound = client.connect(support.token_kubeconfig(plane, support.NAMESPACE, "keel-agent", {}))

    wait_for_refusal("names no node", write, {"nodes": {"own": {"reason": "Mine"}}}, unbound)
    assert not refusal(write, {"nodes": {"own": {"reason": "Mine"}}, "observedGeneration": 1})
    for entries in ({"other": {"reason": "Mine"}}, {"other": None}, {"third": {"reason": "Mine"}}, None):
        assert "no other entry" in refusal(write, {"nodes": entries})
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    for status in (ready, {"conditions": []}, {"summary": {"matched": 0}}, {"revision": "mine"}):
        assert "only the controller" in refusal(write, status)

    given({"summary": {"matched": 2}, "revision": "theirs"})

    for status in ({"observedGeneration": 2}, {"summary": None}, {"summary": {"applied": 2}}, {"revision": None}):
        assert "only the controller" in refusal(write, status)
    assert not refusal(write, {"nodes": {"own": {"reason": "Again"}}})
    assert not refusal(write, {"nodes": {"own": None}})


def test_a_node_s_token_writes_and_deletes_only_its_own_report_which_its_node_owns(plane):
    def report(name, **owner):
        owners = [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": "u"} | owner]
        return keel_object(resources.REPORTS, {"nodeUID": "u"}) | {
            "metadata": {"name": name, "ownerReferences": owners}
        }

    own = client.connect(agent_kubeconfig(plane, "own"))
    theirs = plane.request("POST", resources.REPORTS.path(), report("other"))

    wait_for_refusal("own node's name", own.replace, resources.REPORTS, theirs)
    assert "own node's name" in refusal(own.create, resources.REPORTS, report("third"))
    assert "own node's name" in refusal(own.delete, resources.REPORTS, "other")
    ownerless = report("own") | {"metadata": {"name": "own"}}
    adopted = report("other")
    adopted["metadata"]["name"] = "own"
    for body in (ownerless, adopted, report("own", kind="Pod"), report("own", uid="v")):
        assert "one owner" in refusal(own.create, resources.REPORTS, body)
    stored = own.create(resources.REPORTS, report("own"))
    assert not refusal(own.replace, resources.REPORTS, stored)
    assert not refusal(own.delete, resources.REPORTS, "own")
    plane.request("DELETE", resources.REPORTS.path(name="other"))


@pytest.mark.parametrize("node", ["own", "n" * 129])
def test_a_node_s_events_are_about_nodeconfigs_and_name_that_node(plane, namespace, node):
    def send(**fields):
        own.create(resources.EVENTS, event | fields, namespace=namespace)

    own = client.connect(agent_kubeconfig(plane, node))
    regarding = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeConfig", "namespace": namespace, "name": "sample"}
    event = {
        "metadata": {"generateName": "e-"},
        "eventTime": "2025-01-01T00:00:00.000000Z",
        "reportingController": "keel.tlspu.io/agent",
        "reportingInstance": node[:128],
        "regarding": regarding,
        "note": f"{node}: changed",
        "type": "Normal",
        "reason": "Changed",
        "action": "Ensure",
    }

    wait_for_refusal("keel-own-events", send, reportingInstance="other")
    assert "keel-own-events" in refusal(send, note="other: changed")
    assert "keel-own-events" in refusal(send, regarding=regarding | {"apiVersion": "v1", "kind": "Pod"})
    assert not refusal(send)


def bind(plane, user, role, namespace=None):
    """Return once the ClusterRole's first right counts."""
    where = [f"--namespace={namespace}"] if namespace else []
    kind = "rolebinding" if namespace else "clusterrolebinding"
    plane.kubectl("create", kind, f"b-{uuid.uuid4().hex[:8]}", f"--clusterrole={role}", f"--user={user}", *where)
    rule = plane.request("GET", f"{RBAC}/clusterroles/{role}")["rules"][0]
    right = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
    wait.until(lambda: agents.is_allowed(plane, user, namespace=namespace or "", **right), "the binding to count")


def namespace_admin(plane, namespace):
    bind(plane, namespace, "cluster-admin", namespace)
    return client.connect(plane.user_kubeconfig(namespace))


def keel_object(resource, spec):
    head = {"apiVersion": nodeconfig.API_VERSION, "kind": resource.kind}
    return head | {"metadata": {"name": f"o-{uuid.uuid4().hex[:8]}"}, "spec": spec}


def test_deleting_what_would_be_reverted_needs_the_right_to_configure_nodes(plane, namespace):
    def create(**spec):
        body = samples.nodeconfig(f"c-{uuid.uuid4().hex[:8]}", namespace, **spec)
        body["metadata"]["finalizers"] = [nodeconfig.REVERT_FINALIZER] if spec else []
        return plane.request("POST", support.nodeconfig_url(namespace), body)["metadata"]["name"]

    def delete(name, api=None):
        (api or admin).delete(resources.NODECONFIGS, name, namespace=namespace)

    admin = namespace_admin(plane, namespace)
    sweeper = client.connect(plane.user_kubeconfig("sweeper"))  # It has the namespace controller's rights.
    bind(plane, "sweeper", "system:controller:namespace-controller")
    wait_for_refusal("keel-revert", lambda: delete(create(deletionPolicy="Revert")))
    name = create(deletionPolicy="Revert")

    for api in (admin, sweeper):
        assert "changes the nodes" in refusal(delete, name, api)
        assert "changes the nodes" in refusal(api.delete_all, client.Query(resources.NODECONFIGS, namespace, name))
    assert not refusal(delete, create())

    plane.request("DELETE", support.nodeconfig_url(namespace, name))

    assert not refusal(delete, name, sweeper)
    admin.merge_patch(resources.NODECONFIGS, name, {"metadata": {"finalizers": None}}, namespace=namespace)
    assert "not found" in refusal(delete, name)
    for each in admin.list(client.Query(resources.NODECONFIGS, namespace)):
        plane.request(
            "PATCH", support.nodeconfig_url(namespace, each["metadata"]["name"]), {"metadata": {"finalizers": None}}
        )


def test_deleting_a_namespace_starts_no_revert_whatever_the_rights_of_its_controller(plane):
    name, root = plane.create_namespace(), client.connect(plane.kubeconfig)
    plane.request("POST", support.nodeconfig_url(name), samples.nodeconfig("sample", name, deletionPolicy="Revert"))

    plane.request("DELETE", f"/api/v1/namespaces/{name}")

    wait_for_refusal("by its name", plane.request, "DELETE", support.nodeconfig_url(name), {"dryRun": ["All"]})
    assert not refusal(root.delete, resources.NODECONFIGS, "sample", namespace=name)


def test_a_namespace_admin_cannot_touch_what_a_waiting_node_runs(plane, namespace):
    spec = {"configUID": "u", "revision": "r", "generation": 1, "completedAt": "2025-01-01T00:00:00Z", "config": {}}
    spec["configSpec"] = {}
    plane.request("POST", support.nodeconfig_url(namespace), unnamed(namespace))
    admin = namespace_admin(plane, namespace)
    collector = client.connect(plane.user_kubeconfig("collector"))
    bind(plane, "collector", "system:controller:generic-garbage-collector")
    resource, policy = resources.COMPLETED_REVISIONS, "keel-completed-revisions"

    wait_for_refusal(policy, lambda: admin.create(resource, keel_object(resource, spec), namespace=namespace))
    body = keel_object(resource, spec)
    wait.until(lambda: not refusal(plane.request, "POST", resource.path(namespace), body), "keel-stored-specs", 60)
    name = body["metadata"]["name"]
    assert policy in refusal(admin.merge_patch, resource, name, {"spec": {"revision": "s"}}, namespace=namespace)
    assert policy in refusal(admin.delete, resource, name, namespace=namespace)
    assert policy in refusal(admin.delete_all, client.Query(resource, namespace))
    assert not refusal(collector.delete, resource, name, namespace=namespace)
    for other in (resources.ROLLOUTS, resources.ADMISSIONS):
        assert "at the cluster scope" in refusal(admin.create, other, keel_object(other, {}))


def test_a_plan_needs_the_right_to_configure_nodes_and_only_a_node_answers_for_itself(plane, namespace):
    def ask():
        body = keel_object(resources.PLANS, {"ttlSeconds": 1, "configs": []})
        admin.create(resources.PLANS, body, namespace=namespace)

    def answer(api, node):
        body = keel_object(resources.PLAN_RESULTS, {"planUID": "u", "node": node})
        return api.create(resources.PLAN_RESULTS, body, namespace=namespace)["metadata"]["name"]

    admin, own = namespace_admin(plane, namespace), client.connect(agent_kubeconfig(plane, "own"))
    plane.request("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "keel-agent"}})
    bind(plane, f"system:serviceaccount:{namespace}:keel-agent", "cluster-admin", namespace)
    pod = {"serviceAccountName": "keel-agent", "containers": [{"name": "a", "image": "a"}]}
    workload = {"metadata": {"namespace": namespace}, "spec": {"template": {"spec": pod}}}
    namesake = client.connect(support.pod_kubeconfig(plane, workload, "own"))

    wait_for_refusal("ClusterRoleBinding to keel-configure-nodes", ask)
    wait_for_refusal("only for its own node", answer, own, "other")
    for api in (admin, namesake):
        wait_for_refusal("Only Keel's agents", answer, api, "own")
    edit = {"spec": {"node": "other"}}
    name = answer(own, "own")
    assert "Only Keel's agents" in refusal(admin.merge_patch, resources.PLAN_RESULTS, name, edit, namespace=namespace)
    for role in ("keel-view", "keel-edit"):
        bind(plane, role, role)
        reader = client.connect(plane.user_kubeconfig(role))
        assert not refusal(reader.list, client.Query(resources.ROLLOUTS))
        assert "cannot list" in refusal(reader.list, client.Query(resources.PLAN_RESULTS, namespace))


def test_the_controller_changes_only_its_finalizer_and_its_taint(plane, namespace):
    def config(patch):
        controller.merge_patch(resources.NODECONFIGS, "sample", patch, namespace=namespace)

    def node(patch):
        controller.merge_patch(resources.NODES, namespace, patch)

    controller = client.connect(support.token_kubeconfig(plane, support.NAMESPACE, "keel-controller", {}))
    ours, theirs = ({"key": key, "effect": "NoSchedule"} for key in (nodeconfig.UNCONFIGURED_TAINT, "theirs"))
    body = samples.nodeconfig("sample", namespace)
    body["metadata"]["finalizers"] = ["example.com/hold"]
    plane.request("POST", support.nodeconfig_url(namespace), body)
    plane.create_node(namespace)
    plane.request("PATCH", f"/api/v1/nodes/{namespace}", {"spec": {"taints": [ours, theirs]}})
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "a"}

    for write, policy in ((config, "keel-controller-finalizer"), (node, "keel-controller-taint")):
        wait_for_refusal(policy, lambda write=write: write({"metadata": {"labels": {"a": uuid.uuid4().hex}}}))
        for metadata in ({"annotations": {"a": "b"}}, {"ownerReferences": [owner]}, {"finalizers": ["example.com/b"]}):
            assert policy in refusal(write, {"metadata": metadata})
    assert refusal(config, {"spec": {"suspend": True}})
    for finalizers in (["example.com/hold", nodeconfig.REVERT_FINALIZER], ["example.com/hold"]):
        assert not refusal(config, {"metadata": {"finalizers": finalizers}})
    for spec in ({"unschedulable": True}, {"taints": None}, {"taints": [ours | {"effect": "NoExecute"}, theirs]}):
        assert "keel-controller-taint" in refusal(node, {"spec": spec})
    assert not refusal(node, {"spec": {"taints": [theirs]}})
    assert "keel-controller-taint" in refusal(node, {"spec": {"taints": [theirs, ours]}})
    plane.request("DELETE", f"/api/v1/nodes/{namespace}")
    plane.request("PATCH", support.nodeconfig_url(namespace, "sample"), {"metadata": {"finalizers": None}})


def test_a_webhook_that_is_down_blocks_only_edits_of_what_runs(plane, namespace):
    def create():
        plane.request("POST", f"{support.nodeconfig_url(namespace)}?dryRun=All", unnamed(namespace))

    url = support.nodeconfig_url(namespace, "sample")
    plane.request("POST", support.nodeconfig_url(namespace), samples.nodeconfig("sample", namespace, interval="1h"))
    shipped = copy.deepcopy(support.kustomized("overlays/webhook")["ValidatingWebhookConfiguration", "keel"])
    with ports.reserve() as closed:
        shipped["webhooks"][0]["clientConfig"] = {"url": f"https://127.0.0.1:{closed.getsockname()[1]}/validate"}
        plane.request("POST", f"{ADMISSION}/validatingwebhookconfigurations", shipped)
        try:
            wait_for_refusal("failed calling webhook", create)
            for spec in ({"type": "other"}, {"interval": None}, {"params": {"a": "b"}, "suspend": True}):
                assert "failed calling webhook" in refusal(plane.request, "PATCH", url, {"spec": spec})
            for suspend in (True, False, None):
                plane.request("PATCH", url, {"spec": {"suspend": suspend}})
            plane.request(
                "PATCH", url, {"metadata": {"labels": {"a": "b"}, "finalizers": [nodeconfig.REVERT_FINALIZER]}}
            )
            plane.request("PATCH", f"{url}/status", {"status": {"nodes": {"a": {"reason": "Any"}}}})
            plane.request("DELETE", url)
            plane.request("PATCH", url, {"metadata": {"finalizers": None}})
        finally:
            plane.request("DELETE", f"{ADMISSION}/validatingwebhookconfigurations/keel")
            wait.until(lambda: not refusal(create), "the webhook to be gone")


def granted(account):
    roles = [each for (kind, name), each in support.kustomized(".").items() if name == account and "rules" in each]
    return {
        (group, resource, name, verb)
        for role in roles
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [None])
        for verb in rule["verbs"]
    }


def unused(account, requests):
    used = {
        (
            target.get("apiGroup", ""),
            "/".join(filter(None, [target["resource"], target.get("subresource")])),
            name,
            verb,
        )
        for each in requests
        if each["user"]["username"] == ACCOUNTS[account] and (target := each.get("objectRef"))
        for verb in [each["verb"]]
        for name in (None, target.get("name"))
    }
    # No request has this verb. The test of who may answer a plan shows that it is needed.
    return granted(account) - used - {("keel.tlspu.io", "nodeplanresults", None, "answer-plans")}


@contextlib.contextmanager
def running_controller(plane, node):
    workload = support.kustomized(".")["Deployment", "keel-controller"]
    args = [*support.pod_of(workload)["containers"][0]["args"], "--http-address=127.0.0.1:0"]
    kubeconfig = support.pod_kubeconfig(plane, workload, node)
    with subprocess.Popen([sys.executable, "-m", "keel", *args, f"--kubeconfig={kubeconfig}"]) as process:
        try:
            yield
        finally:
            process.terminate()


def plan_as_a_user(plane, namespace, directory):
    """The two shipped roles are enough. An abandoned request is left for the controller."""
    bind(plane, "planner", "keel-edit", namespace)
    bind(plane, "planner", "keel-configure-nodes")
    path = running.save(directory, running.manifest("planned"))
    done = running.keel("plan", "-f", path, "-n", namespace, "--kubeconfig", plane.user_kubeconfig("planner"))
    assert (done.returncode, done.stderr, "+hello" in done.stdout) == (3, "", True)
    plane.request(
        "POST", resources.PLANS.path(namespace), keel_object(resources.PLANS, {"ttlSeconds": 1, "configs": []})
    )


def roll_out_and_revert(plane, agent):
    def completed():
        stored = plane.request("GET", resources.COMPLETED_REVISIONS.path(agent.namespace))["items"]
        return [each["spec"]["config"]["params"]["content"] for each in stored if each["metadata"]["name"] == "safe"]

    agent.patch_node({"spec": {"taints": [{"key": nodeconfig.UNCONFIGURED_TAINT, "effect": "NoSchedule"}]}})
    agent.create_file("safe", "one", rollout={}, deletionPolicy="Revert")
    agent.wait(lambda: completed() == ["one"], "the first rollout")
    agent.edit("safe", params={"content": "two"})
    agent.wait(lambda: completed() == ["two"], "the second rollout")
    agent.edit("safe", params={"content": "one"})  # A spec that returns leaves its old place in the history.
    agent.wait(lambda: completed() == ["one"], "the third rollout")
    agent.edit("safe", rollout=None)
    agent.wait(lambda: not completed(), "the completed revision to go")
    agent.delete("safe")
    agent.wait(lambda: refusal(agent.stored, "safe"), "the revert")
    assert not (agent.root / "safe").exists()


def report_and_switch_back(plane, agent):
    """The controller gets a KeelConfig to judge, and a report whose Node is gone."""
    site = keel_object(resources.KEELCONFIGS, {})
    plane.request("POST", resources.KEELCONFIGS.path(support.NAMESPACE), site)
    plane.request("POST", resources.REPORTS.path(), keel_object(resources.REPORTS, {"nodeUID": "gone"}))
    agent.switch(agents.REPORTS).wait_for_entry("file")
    agent.catch_up()
    agent.switch().wait(lambda: agent.report() is None, "the report to go")


def test_the_agent_and_the_controller_need_every_right_that_they_have_and_no_other(
    plane, namespace, audit_log, tmp_path
):
    def requests():
        return [json.loads(line) for line in audit_log.read_text().split("\n")[earlier:-1]]

    def accepted_patches():
        own = (each for each in requests() if each["user"]["username"] == ACCOUNTS["keel-agent"])
        patches = (each for each in own if each["verb"] == "patch" and each["responseStatus"]["code"] == 200)
        return {type(each["requestObject"]) for each in patches}

    def contend():
        """The agent falls back on a JSON Patch, which is a list, when another write comes before its own."""
        edited = agent.edit("contended", params={"round": uuid.uuid4().hex})
        for _ in range(10):
            touch = {"metadata": {"labels": {"touched": uuid.uuid4().hex}}}
            plane.request("PATCH", support.nodeconfig_url(namespace, "contended"), touch)
        agent.wait_for_entry("contended", observedGeneration=edited["metadata"]["generation"])
        return list in accepted_patches()

    earlier = audit_log.read_text().count("\n") if audit_log.exists() else 0
    plane.create_node("worker", status={"conditions": [{"type": "Ready", "status": "True"}]})
    agent = agents.Agent(plane, namespace, tmp_path, node="worker", kubeconfig=agent_kubeconfig(plane, "worker"))
    with contextlib.closing(agent):
        agent.start()
        plane.request("POST", f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": "watched"}})
        # Keel's own namespace has this binding as installed. Any other needs one like it.
        shipped = support.kustomized(".")["RoleBinding", "keel-read-secrets"]
        plane.request(
            "POST", f"{RBAC}/namespaces/{namespace}/rolebindings", shipped | {"metadata": {"name": "secrets"}}
        )
        secrets = {"verb": "watch", "resource": "secrets"}
        for account in ACCOUNTS.values():
            wait.until(lambda account=account: agents.is_allowed(plane, account, namespace=namespace, **secrets), "it")
            assert agents.is_allowed(plane, account, namespace=support.NAMESPACE, **secrets)
            assert not agents.is_allowed(plane, account, namespace="default", **secrets)
        plane.request("POST", f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": "s"}, "data": {"k": ""}})
        values = [{"name": "value", "secretKeyRef": {"name": "s", "key": "k"}}]
        agent.create_file("file", watchConfigMaps=[{"name": "watched"}], valuesFrom=values)
        agent.wait_for_entry("file", lastResult="success")
        agent.create("contended", type="nothing")
        agent.wait(contend, "a JSON Patch")
        with running_controller(plane, "worker"):
            plane.kubectl("wait", "--for=condition=Ready", f"--namespace={namespace}", "nc/file", "--timeout=120s")
            agent.edit("contended", params={"round": "after the summary"})
            agent.wait_for_entry("contended", observedGeneration=agent.stored("contended")["metadata"]["generation"])
            plan_as_a_user(plane, namespace, tmp_path)
            roll_out_and_revert(plane, agent)
            report_and_switch_back(plane, agent)
            wait.until(lambda: not unused("keel-controller", requests()), "the controller to use all its rights")
        wait.until(lambda: not unused("keel-agent", requests()), "the agent to use all its rights")

    assert accepted_patches() == {dict, list}
    assert [each["requestURI"] for each in requests() if each["responseStatus"].get("code") in (401, 403)] == []
    assert plane.request("GET", f"/apis/events.k8s.io/v1/namespaces/{namespace}/events")["items"]
