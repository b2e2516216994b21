"""The shipped manifests, on an API server of their own. The tests stand in for the kubelet and the controllers."""

import contextlib
import dataclasses
import json
import re

import pytest
import yaml

from keel.errors import KeelError
from keel.fleet import agentlog
from keel.fleet.doctor import access, checks, modes
from keel.fleet.doctor.subject import Subject
from keel.fleet.lookup import Scope
from keel.kube import client, resources
from tests.bed import controlplane, needs, ports, tools, wait
from tests.cli import running
from tests.deploy import support as deploy
from tests.fleet import kubelets, support, visiting
from tests.keelconfig import effective

AGENT = "/apis/apps/v1/namespaces/keel-system/daemonsets/keel-agent"
CONTROLLER = "/apis/apps/v1/namespaces/keel-system/deployments/keel-controller"
PODS = "/api/v1/namespaces/keel-system/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/keel-system/leases"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodeconfigs.keel.tlspu.io"
POD = "/spec/template/spec"
SOUND_ROLES = 'event="roles read" not_loaded=0\n'
SPEC = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties"


def doctor(kubeconfig):
    """Return the exit code, and each finding that is not ok as one line."""
    done = running.keel_here("doctor", "--kubeconfig", kubeconfig, "-o", "json")
    found = [each for each in json.loads(done.stdout) if each["level"] != "ok"]
    return done.returncode, ["{level} {check}: {message} {mend}".format(**each) for each in found]


@pytest.fixture(scope="module")
def installed():
    """Yield the control plane of a sound install, and what the doctor said before there was one."""
    needs.control_plane()
    with controlplane.running() as plane, kubelets.serving(plane) as kubelet:
        kubelet.logs["current"] = SOUND_ROLES
        before = doctor(plane.kubeconfig)
        plane.install_crds()
        plane.kubectl("apply", "--server-side", "--force-conflicts", "-k", tools.REPOSITORY / "deploy")
        plane.create_node("worker", {"kubernetes.io/os": "linux", "fleet": "default"}, kubelet.status)
        for name, path in (("agent", AGENT), ("controller", CONTROLLER)):
            template = plane.request("GET", path)["spec"]["template"]
            pod = {"metadata": template["metadata"] | {"name": name}, "spec": template["spec"] | {"nodeName": "worker"}}
            plane.request("POST", PODS, pod)
            ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": []}
            plane.request("PATCH", f"{PODS}/{name}/status", {"status": ready})
        lease = {"holderIdentity": "controller", "renewTime": support.now(), "leaseDurationSeconds": 3600}
        plane.request("POST", LEASES, {"metadata": {"name": "keel-controller"}, "spec": lease})
        yield plane, before, kubelet


@pytest.fixture
def plane(installed):
    wait.until(lambda: doctor(installed[0].kubeconfig) == (0, []), "a sound install")
    return installed[0]


@contextlib.contextmanager
def changed(plane, path, pointer, value):
    """Set one field, or remove it for None, and put the object back afterwards."""
    before = plane.request("GET", path)
    operation = {"op": "remove"} if value is None else {"op": "add", "value": value}
    after = plane.request("PATCH", path, [operation | {"path": pointer}], "application/json-patch+json")
    yield
    before["metadata"]["resourceVersion"] = plane.request("GET", path)["metadata"]["resourceVersion"]
    assert after != before
    plane.request("PUT", path, before)


def stuck(reason, message=""):
    state = {"waiting": {"reason": reason, "message": message}}
    return {"phase": "Running", "containerStatuses": [{"name": "agent", "state": state}]}


FAULTS = {
    "hostPID": (AGENT, f"{POD}/hostPID", False, "problem agent", "Set hostPID: true"),
    "hostNetwork": (AGENT, f"{POD}/hostNetwork", False, "problem agent", "Set hostNetwork: true"),
    "privilege": (AGENT, f"{POD}/containers/0/securityContext", None, "problem agent", "is not privileged"),
    "mount": (AGENT, f"{POD}/volumes/0/hostPath/path", "/var", "problem agent", "does not mount the host's /"),
    "root": (AGENT, f"{POD}/containers/0/args/-", "--host-root=/node", "problem agent", "host's / at /node"),
    "propagation": (AGENT, f"{POD}/containers/0/volumeMounts/0/mountPropagation", None, "problem agent", "later"),
    "pull": (f"{PODS}/agent/status", "/status", stuck("ImagePullBackOff"), "problem agent", "cannot pull the image"),
    "crash": (f"{PODS}/agent/status", "/status", stuck("CrashLoopBackOff"), "problem agent", "logs --previous agent"),
    "private-root": (
        f"{PODS}/agent/status",
        "/status",
        stuck("CreateContainerError", 'path "/" is mounted on "/" but it is not a shared or slave mount'),
        *("problem agent", "/ is not a shared mount on worker"),
    ),
    "unready": (f"{PODS}/controller/status", "/status/conditions", None, "problem controller", "are not ready"),
    "no-agent": (f"{PODS}/agent", "/metadata/labels", None, "problem nodes", "No agent is on worker"),
    "lease": (
        f"{LEASES}/keel-controller",
        "/spec/renewTime",
        "2020-01-01T00:00:00.000000Z",
        "problem controller",
        "Lease",
    ),
    "rbac": (f"{support.RBAC}/clusterroles/keel-agent", "/rules/0", None, "problem rbac", "keel-agent may not list"),
    "lease-rbac": (
        f"{support.RBAC}/namespaces/keel-system/roles/keel-controller",
        *("/rules", [], "problem rbac", "update leases/keel-controller in keel-system"),
    ),
    "binding": (
        f"{ADMISSION}/validatingadmissionpolicybindings/keel-own-node",
        *("/spec/validationActions", ["Warn"], "problem policies", "keel-own-node has no binding that denies"),
    ),
    "events-binding": (
        f"{ADMISSION}/validatingadmissionpolicybindings/keel-own-events",
        *("/spec/validationActions", ["Warn"], "problem policies", "keel-own-events has no binding that denies"),
    ),
    "crd": (CRD, f"{SPEC}/suspend", None, "problem crd", "it lacks spec.suspend"),
    "skew": (CONTROLLER, f"{POD}/containers/0/image", "keel:0.0.1", "warning versions", "controller 0.0.1"),
    "no-tag": (CONTROLLER, f"{POD}/containers/0/image", "keel:latest", "warning versions", "no version in its tag"),
    "modes": (CONTROLLER, f"{POD}/containers/0/args/-", "--status-mode=reports", "warning mode", "agents are in nodes"),
    "homes": (CONTROLLER, f"{POD}/containers/0/args/-", "--config-namespace=x", "problem keelconfig", "may disagree"),
    "paused": (
        "/api/v1/nodes/worker",
        "/metadata/annotations",
        {"keel.tlspu.io/paused": "x"},
        "warning paused",
        "worker",
    ),
}


@pytest.mark.parametrize(("path", "pointer", "value", "kind", "words"), FAULTS.values(), ids=FAULTS)
def test_each_fault_is_named(plane, path, pointer, value, kind, words):
    with changed(plane, path, pointer, value):
        code, lines = wait.until(lambda: (said := doctor(plane.kubeconfig))[1] and said, "a finding")
    assert code == (1 if kind.startswith("problem") else 0)
    assert any(line.startswith(kind) and words in line for line in lines), lines


def test_the_doctor_knows_every_policy_and_right_that_is_shipped(plane, monkeypatch):
    checked, allows = set(), access._allows

    def noting(subject, workload, account, right):
        plural = "/".join(filter(None, (right.resource.plural, right.subresource)))
        checked.add((account, plural, right.verb))
        return allows(subject, workload, account, right)

    monkeypatch.setattr(access, "_allows", noting)
    shown = running.keel_here("doctor", "--kubeconfig", plane.kubeconfig).stdout

    shipped = deploy.kustomized(".")
    assert all(f"policy {name} is enforced" in shown for kind, name in shipped if kind == "ValidatingAdmissionPolicy")
    assert checked == {
        (name, resource, verb)
        for (_, name), each in shipped.items()
        if name in ("keel-agent", "keel-controller")
        for rule in each.get("rules", ())
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def test_an_empty_cluster_lacks_everything(installed):
    code, lines = installed[1]
    assert code == 1
    problems = {line.split()[1] for line in lines if line.startswith("problem")}
    assert problems == {"crd:", "agent:", "controller:", "policies:"}


def test_a_failing_config_is_a_problem(plane):
    fleet = support.Fleet(plane, "default")
    fleet.create()
    fleet.report("worker", failed=True)
    done = fleet.keel("doctor")
    plane.request("DELETE", fleet.configs)
    assert done.returncode == 1
    assert "default/motd fails on worker: the disk is full" in done.stdout
    assert "keel logs motd -n default --node worker" in done.stdout


def test_the_roles_that_do_not_load_now_are_named(plane, installed, monkeypatch):
    def broken(name):
        return f'event="role does not load" role={name} message="no tasks"\nevent="roles read" not_loaded=1\n'

    monkeypatch.setitem(installed[2].logs, "current", broken("fixed") + broken("motd"))
    code, [finding] = doctor(plane.kubeconfig)
    assert code == 1
    assert finding.startswith("problem roles: motd does not load on worker: no tasks")
    monkeypatch.setitem(installed[2].logs, "current", "")
    assert doctor(plane.kubeconfig)[1][0].startswith("unchecked roles")


def test_troubleshooting_lists_every_check():
    table = (tools.REPOSITORY / "docs/how-to/troubleshoot.md").read_text().partition("\n## Reasons\n")[0]
    assert re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE) == ["server", *checks._CHECKS]


def test_reports_mode_needs_a_controller(plane):
    with (
        changed(plane, AGENT, f"{POD}/containers/0/args/-", "--status-mode=reports"),
        changed(plane, CONTROLLER, "/metadata/labels", None),
    ):
        assert any(line.startswith("problem mode: The agents are in reports") for line in doctor(plane.kubeconfig)[1])


def test_the_doctor_says_when_to_switch_by_nodes_and_by_size(plane, monkeypatch):
    monkeypatch.setattr(modes, "SWITCH_PAST_NODES", 1)
    fleet = support.Fleet(plane, "default")
    fleet.create()
    fleet.report("worker", message="x" * 500, reason="Y" * 500)
    by_size = fleet.keel("doctor").stdout
    plane.request("DELETE", fleet.configs)
    plane.create_node("second")
    by_nodes = fleet.keel("doctor").stdout
    plane.request("DELETE", "/api/v1/nodes/second")
    assert "The status of default/motd is over 1 KB" in by_size
    assert ("There are over 1 nodes" in by_nodes, "--status-mode=reports" in by_nodes) == (True, True)


def test_keelconfigs_that_do_not_load_or_are_never_read_are_named(plane):
    paths = [f"/apis/keel.tlspu.io/v1/namespaces/{each}/keelconfigs" for each in ("keel-system", "default")]
    body = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": {"name": "site"}}
    for path in paths:
        plane.request("POST", path, body | {"spec": {"defaultOnFailureStrategy": "absent"}})
    code, (unloadable, stray) = doctor(plane.kubeconfig)
    for path in paths:
        plane.request("DELETE", path)
    assert (code, unloadable.startswith("problem keelconfig"), "absent" in unloadable) == (1, True, True)
    assert "ignores default/site" in stray


def test_with_agents_that_are_no_daemonset_the_controller_tells_the_mode_and_the_namespace(plane, monkeypatch):
    monkeypatch.setattr(modes, "SWITCH_PAST_NODES", 0)
    fleet, keelconfigs = support.Fleet(plane, "default"), "/apis/keel.tlspu.io/v1/namespaces/default/keelconfigs"
    fleet.create()
    plane.apply(effective.keelconfig(namespace="default", defaultContexts=[{"name": "absent"}]))
    with changed(plane, AGENT, "/metadata/labels", None):
        before = fleet.keel("doctor").stdout
        told = {"status": {"statusMode": "reports", "configNamespace": "default"}}
        plane.request("PATCH", f"{fleet.configs}/motd/status", told)
        after = fleet.keel("doctor").stdout
    for each in (fleet.configs, keelconfigs):
        plane.request("DELETE", each)
    assert ("There are over 0 nodes" in before, "ignores default/main" in before) == (True, True)
    assert ("Reports mode serves" in after, "context default/absent does not exist" in after) == (True, True)


def test_a_node_that_the_affinity_leaves_out_is_only_a_warning(plane):
    plane.create_node("virtual", {"kubernetes.io/os": "linux", "type": "virtual-kubelet"})
    code, lines = doctor(plane.kubeconfig)
    plane.request("DELETE", "/api/v1/nodes/virtual")
    assert (code, ["affinity leaves out virtual" in line for line in lines]) == (0, [True])


def test_agents_kept_to_some_namespaces_need_rights_only_there_and_a_config_elsewhere_is_named(plane):
    narrowed = deploy.templated({"agent": {"namespaces": ["default"]}})
    for kind in ("Role", "RoleBinding"):
        plane.request("POST", f"{support.RBAC}/namespaces/default/{kind.lower()}s", narrowed[kind, "keel-agent"])
    inside, outside = support.Fleet(plane, "default"), support.Fleet(plane, "kube-public")
    rules = narrowed["ClusterRole", "keel-agent"]["rules"]
    with (
        changed(plane, f"{support.RBAC}/clusterroles/keel-agent", "/rules", rules),
        changed(plane, AGENT, f"{POD}/containers/0/args/-", "--namespace=default,"),
    ):
        inside.create()
        wait.until(lambda: doctor(plane.kubeconfig) == (0, []), "a sound install")
        outside.create()
        code, lines = doctor(plane.kubeconfig)
    for each in (inside, outside):
        plane.request("DELETE", each.configs)
    plane.kubectl("delete", "--namespace=default", "role/keel-agent", "rolebinding/keel-agent")
    named = "problem configs: No agent runs kube-public/motd: the agents watch only default."
    assert (code, [line.startswith(named) for line in lines]) == (1, [True])


def test_a_log_is_read_only_from_a_pod_like_the_agent_s_and_from_keel_system_first(plane):
    api, base = client.connect(plane.kubeconfig), "/api/v1/namespaces/kube-public"
    template = plane.request("GET", AGENT)["spec"]["template"]
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "other", "uid": "other"}

    def add(node, **spec):
        metadata = template["metadata"] | {"generateName": "other-", "ownerReferences": [owner]}
        plane.request(
            "POST", f"{base}/pods", {"metadata": metadata, "spec": template["spec"] | {"nodeName": node} | spec}
        )

    for account in ("keel-agent", "tenant"):
        plane.request("POST", f"{base}/serviceaccounts", {"metadata": {"name": account}})
    add("bare", hostPID=False)
    add("bare", serviceAccountName="tenant")
    with pytest.raises(KeelError, match="no agent pod on bare"):
        agentlog.of_node(api, "bare", "kube-public")
    add("worker")
    assert agentlog.of_node(api, "worker", "kube-public").name == "keel-system/agent"
    plane.request("DELETE", f"{base}/pods?gracePeriodSeconds=0")


def test_a_webhook_needs_a_ca_and_an_endpoint(plane):
    hook = {"name": "a.keel.tlspu.io", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hook["clientConfig"] = {"service": {"namespace": "keel-system", "name": "keel-webhook"}}
    hooks = f"{ADMISSION}/validatingwebhookconfigurations"
    plane.request(
        "POST", hooks, {"metadata": {"name": "keel"}, "webhooks": [hook]}
    )  # With no rules, it is never called.
    code, [no_ca, no_endpoint] = doctor(plane.kubeconfig)
    metadata = {"name": "hook", "labels": {"kubernetes.io/service-name": "keel-webhook"}}
    endpoints = {"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": True}}]}
    plane.request(
        "POST", "/apis/discovery.k8s.io/v1/namespaces/keel-system/endpointslices", {"metadata": metadata, **endpoints}
    )
    with changed(plane, f"{hooks}/keel", "/webhooks/0/clientConfig/caBundle", "Y2E="):
        fixed = doctor(plane.kubeconfig)
    plane.request("DELETE", f"{hooks}/keel")
    assert (code, "no caBundle" in no_ca, "no ready endpoint" in no_endpoint, fixed) == (1, True, True, (0, []))


@pytest.fixture
def disruptive(plane):
    """A fleet of the one Node, whose config may reboot it."""
    fleet = support.Fleet(plane, "default")
    fleet.create(disruption="RebootIfNeeded")
    yield fleet
    plane.request("DELETE", fleet.configs)
    visiting.clear(plane, "keel-system", ["worker"])


def of_maintenance(plane):
    """Return the findings of that check alone, which is quicker."""
    found = checks._CHECKS["maintenance"](Subject(Scope(client.connect(plane.kubeconfig), "default")))
    return [f"{each.level}: {each.message} {each.fix}" for each in found if each.level != "ok"]


def named(plane, start):
    return [each for each in of_maintenance(plane) if each.startswith(start)]


def test_a_disruption_needs_the_settings_and_exactly_the_rights_that_are_shipped(plane, disruptive):
    code, (off, agent, controller, policy) = doctor(plane.kubeconfig)
    assert (code, "problem maintenance: No KeelConfig" in off, "default/motd" in off) == (1, True, True)
    assert "keel-own-admission is missing" in policy
    component = tools.REPOSITORY / "deploy/components/maintenance/maintenance.yaml"
    shipped = {
        each["metadata"]["name"]: each["rules"] for each in yaml.safe_load_all(component.read_text()) if "rules" in each
    }
    for name, finding in (("agent", agent), ("controller", controller)):
        rules = shipped[f"keel-{name}-maintenance"]
        rights = {f"{verb} {resource}" for each in rules for resource in each["resources"] for verb in each["verbs"]}
        assert set(re.search(r"may not (.*?)\. Set maintenance.enabled", finding)[1].split(", ")) == rights

    visiting.enable(plane, "keel-system", drain={"skip": True})
    plane.kubectl("apply", "-f", component)
    try:
        wait.until(lambda: of_maintenance(plane) == [], "sound maintenance")
    finally:
        plane.kubectl("delete", "--wait=false", "-f", component)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        pytest.param({}, "worker is the only node", id="single-node"),
        pytest.param(
            {"drain": {"skip": True}, "windows": [visiting.closed_window(nodeSelector={"matchLabels": {"a": "b"}})[0]]},
            "No maintenance window selects worker",
            id="no-window",
        ),
    ],
)
def test_a_node_that_can_never_go_is_a_warning_until_it_asks(plane, disruptive, settings, words):
    visiting.enable(plane, "keel-system", **settings)
    assert named(plane, f"warning: {words}")
    visiting.ask(disruptive, "worker")
    assert named(plane, f"problem: {words}")


def test_a_node_that_is_held_not_back_or_left_cordoned_is_a_problem(plane, disruptive):
    with (
        changed(plane, "/api/v1/nodes/worker", "/metadata/annotations", {"keel.tlspu.io/cordoned": "true"}),
        changed(plane, "/api/v1/nodes/worker", "/spec/unschedulable", True),
    ):
        stray = named(plane, "problem: Keel's cordon is on worker")
        visiting.visit(disruptive, "worker", "Drained", {"stage": "Held", "reason": "Unhealthy"})
        held = of_maintenance(plane)
        visiting.visit(disruptive, "worker", "Drained", {"stage": "Rebooting"}, reason="NodeNotBack")
        away = named(plane, "problem: worker keeps its slot. NodeNotBack")
    assert (len(stray), len(away), any("Keel's cordon" in each for each in held)) == (1, 1, False)
    assert held[0].startswith("problem: worker keeps its slot. NodeHeld: Unhealthy")


def test_kured_is_named_only_beside_a_config_that_reboots(plane, disruptive):
    path, labels = "/apis/apps/v1/namespaces/kube-system/daemonsets", {"name": "reboots"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "mirror.test/kured:1"}]}}
    plane.request("POST", path, {"metadata": labels, "spec": {"selector": {"matchLabels": labels}, "template": pod}})
    both = named(plane, "warning: kured (DaemonSet kube-system/reboots) and default/motd")
    disruptive.edit(disruption="Drain")
    alone = named(plane, "warning: kured")
    plane.request("DELETE", path)
    assert (len(both), alone) == (1, [])


def test_maintenance_without_its_crd_is_named(plane, disruptive, monkeypatch):
    # Deleting the real one would slow every later test here.
    monkeypatch.setattr(resources, "MAINTENANCES", dataclasses.replace(resources.MAINTENANCES, plural="absent"))
    visiting.enable(plane, "keel-system")
    assert named(plane, "problem: Maintenance is on, but cannot work without the CRD")
    assert "kubectl apply -f deploy/crds/" in " ".join(disruptive.keel("maintenance").stdout.split())


def test_a_check_that_the_user_may_not_make_does_not_pass(plane):
    done = running.keel_here("doctor", "--kubeconfig", plane.user_kubeconfig("nobody"), "-o", "json")
    server, *others = json.loads(done.stdout)
    assert (done.returncode, server["level"]) == (2, "ok")
    assert {(each["level"], "forbidden" in each["message"]) for each in others} == {("unchecked", True)}


def test_a_server_that_is_away_is_the_only_finding(plane, tmp_path):
    with ports.reserve() as closed:
        away = f"https://127.0.0.1:{closed.getsockname()[1]}"
        (tmp_path / "config").write_text(plane.kubeconfig.read_text().replace(plane.server, away))
        code, [line] = doctor(tmp_path / "config")
    assert (code, line.startswith("problem server"), away in line) == (1, True, True)
