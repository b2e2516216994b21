"""deploy/, installed as it is shipped."""

import json
import subprocess

import pytest

from tests import samples
from tests.bed import image, packages, tools, wait
from tests.e2e.operating import AGENT, CONTROLLER, NAMESPACE, PATIENCE

PATCH_AS_POD = """
import os, requests, sys
account = "/var/run/secrets/kubernetes.io/serviceaccount"
headers = {"Authorization": "Bearer " + open(account + "/token").read(), "Content-Type": "application/merge-patch+json"}
url = "https://" + os.environ["KUBERNETES_SERVICE_HOST"] + sys.argv[1]
print(requests.patch(url, sys.argv[2], headers=headers, verify=account + "/ca.crt").text)
"""
ASK_WEBHOOK = """
import json, requests, sys
print(requests.post("https://127.0.0.1:9443/validate", json=json.loads(sys.argv[1]), verify="/tls/ca.crt").text)
"""


@pytest.fixture(scope="module", autouse=True)
def _installed(operator):
    operator.install("deploy")


def starts(node, unit):
    """Return the InvocationID of each start of a unit since the boot."""
    started = "MESSAGE_ID=39f53479d3a045ac8e11786248231fbf"
    node.run("journalctl", "--sync")
    lines = node.run("journalctl", "--output=json", f"UNIT={unit}.service", started).stdout.splitlines()
    return [json.loads(line)["INVOCATION_ID"] for line in lines]


def test_the_agent_has_its_own_account_and_both_policies_hold(operator):
    assert operator.agent_pod()["spec"]["serviceAccountName"] == "keel-agent"
    entry = operator.converge("guarded", params={"path": "/etc/guarded", "content": "x"})

    path = f"/apis/keel.tlspu.io/v1/namespaces/{NAMESPACE}/nodeconfigs/guarded/status?dryRun=All"
    patch = json.dumps({"status": {"nodes": {"node-2": entry}}})
    answer = operator.inside(AGENT, "python", "-c", PATCH_AS_POD, path, patch)
    assert "The agent of node-1 may write no other entry" in answer

    operator.kubectl("create", "role", "tenant", "--verb=*", "--resource=nodeconfigs")
    operator.kubectl("create", "rolebinding", "tenant", "--role=tenant", "--user=tenant")
    config = json.dumps(samples.nodeconfig("tenant", NAMESPACE))
    create = ("create", "--filename=-", "--dry-run=server", "--as=tenant")
    wait.until(lambda: "keel-configure-nodes" in operator.kubectl(*create, stdin=config, check=False), "a refusal")


def test_the_pod_writes_a_file_and_restarts_a_unit_only_on_a_change(operator, node):
    assert node.run("sh", "-c", "command -v python3 python", check=False).stdout == ""
    node.add_unit("demo", samples.KEEP_RUNNING)
    params = {"path": "/etc/demo.conf", "content": "on {{ .Node.Name }}\n", "mode": "0640"}

    entry = operator.converge("demo", params=params, services=["demo"])
    assert (entry["changed"], entry["restartPending"]) == (True, False)
    assert node.run("cat", "/etc/demo.conf").stdout == "on node-1\n"
    assert node.run("stat", "--format=%a %U", "/etc/demo.conf").stdout == "640 root\n"
    assert len(starts(node, "demo")) == 2

    assert not operator.run_again("demo")["changed"]
    assert len(starts(node, "demo")) == 2

    (row,) = (line for line in operator.keel("status", "-A").stdout.splitlines() if "demo" in line)
    assert "1/1" in row
    assert "node-1" in operator.keel("status", "demo", "--namespace", NAMESPACE).stdout


def test_the_pod_installs_a_package(operator, node):
    assert operator.converge("package", "package", params={"package_name": "keel-demo"})["changed"]
    assert packages.installed(node.root, "keel-demo") == "2.0"


def test_the_pod_restarts_containerd_and_kubelet_under_itself_once(operator, node):
    units = ["containerd", "kubelet"]
    before = {unit: starts(node, unit) for unit in units}
    container = operator.agent_pod()["status"]["containerStatuses"][0]["containerID"]

    entry = operator.converge("runtime", params={"path": "/etc/runtime.conf", "content": "x"}, services=units)
    assert (entry["changed"], entry["restartPending"]) == (True, False)
    assert entry["message"] == "configuration applied, services restarted"

    assert not operator.run_again("runtime")["changed"]
    for unit in units:
        assert starts(node, unit) == [*before[unit], node.invocation_id(unit)]
    wait.until(lambda: "run finished" in operator.kubectl("logs", AGENT, check=False), "kubelet to serve logs again")
    operator.wait_for_rollout()
    assert operator.agent_pod()["status"]["containerStatuses"][0]["containerID"] == container
    assert len(operator.get("events", "--field-selector=involvedObject.name=runtime")["items"]) == 1


def test_a_failure_stalls_the_config_and_keel_logs_shows_it_in_full(operator):
    operator.apply("broken", "package", params={"package_name": "keel-broken"})
    operator.kubectl("wait", "--for=condition=Stalled", "nc/broken", PATIENCE)
    entry = operator.entry("broken")
    shown = operator.keel("logs", "broken", "--namespace", NAMESPACE, "--node", "node-1").stdout
    assert "the script gave up" in shown
    assert "Setting up keel-broken" in shown
    assert "Setting up keel-broken" not in entry["message"]
    operator.converge("broken", "package", params={"package_name": "keel-broken", "state": "absent"})


def test_a_file_lands_on_a_disk_that_the_host_mounts_after_the_agent_starts(operator, node):
    node.run("mount", "--mkdir", "-t", "tmpfs", "disk", "/mnt/disk")
    operator.converge("late-disk", params={"path": "/mnt/disk/file", "content": "x"})
    assert node.run("cat", "/mnt/disk/file").stdout == "x"
    node.run("umount", "/mnt/disk")
    assert node.run("ls", "/mnt/disk").stdout == ""


def test_the_agent_pins_no_volume_of_a_pod_that_was_there_before_it(operator, node):
    container = {"name": "main", "image": image.BUSYBOX, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    container["imagePullPolicy"] = "Never"
    volume = {"name": "data", "emptyDir": {"medium": "Memory"}}
    spec = {"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 1}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "neighbour"}, "spec": spec}
    operator.kubectl("create", "--filename=-", stdin=json.dumps(pod))
    operator.kubectl("wait", "--for=condition=Ready", "pod/neighbour", PATIENCE)
    uid = operator.get("pod/neighbour")["metadata"]["uid"]
    operator.kubectl("rollout", "restart", AGENT)
    operator.wait_for_rollout()
    assert uid in operator.inside(AGENT, "cat", "/proc/self/mountinfo")

    operator.kubectl("delete", "pod/neighbour", PATIENCE)
    assert uid not in operator.inside(AGENT, "cat", "/proc/self/mountinfo")
    wait.until(lambda: uid not in node.run("ls", "/var/lib/kubelet/pods").stdout, "kubelet to remove the volume")


def test_doctor_finds_nothing_wrong(operator):
    operator.converge("healthy", params={"path": "/etc/healthy", "content": "x"})
    result = operator.keel("doctor", check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "warning: 0" in result.stdout


def test_the_agent_runs_under_an_init_and_leaves_no_zombie(operator, node):
    operator.converge("reaped", params={"path": "/etc/reaped", "content": "x"})
    assert node.run("pgrep", "--full", "^tini .* keel agent").stdout
    wait.until(lambda: not node.run("pgrep", "--runstates=Z", check=False).stdout, "every zombie to be reaped", 10)
    # An init that cannot adopt orphans says so here, in plain text.
    assert all(json.loads(line) for line in operator.kubectl("logs", AGENT).splitlines())


def test_the_webhook_judges_a_config_as_any_user(operator):
    plane = operator.cluster.plane
    pair = plane.authority.server(["127.0.0.1"])
    files = {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": plane.ca_file}
    sources = (f"--from-file={name}={path}" for name, path in files.items())
    operator.kubectl("create", "secret", "generic", "keel-webhook-tls", *sources)
    # Without its configuration: no Service answers here, so the API server could not call it.
    workload = f"--filename={tools.REPOSITORY}/deploy/components/webhook/webhook.yaml"
    operator.kubectl("apply", workload)
    try:
        operator.run_as_unknown_user("deployment/keel-webhook")
        operator.kubectl("rollout", "status", "deployment/keel-webhook", PATIENCE)
        kind = {"group": "keel.tlspu.io", "version": "v1", "kind": "NodeConfig"}
        request = {"uid": "1", "kind": kind, "operation": "CREATE", "object": samples.nodeconfig(type="fille")}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        answer = operator.inside("deployment/keel-webhook", "python", "-c", ASK_WEBHOOK, json.dumps(review))
    finally:
        operator.kubectl("delete", workload, "--cascade=foreground", PATIENCE)
    response = json.loads(answer)["response"]
    assert not response["allowed"]
    assert "fille" in response["status"]["message"]


def test_the_image_runs_python_3_13_and_ansible_core_2_22(operator):
    program = "import platform, ansible.release; print(platform.python_version(), ansible.release.__version__)"
    python, ansible = operator.inside(AGENT, "python", "-c", program).split()
    assert (python.rpartition(".")[0], ansible.rpartition(".")[0]) == ("3.13", "2.22")
    assert "ARG BASE=python:3.13-slim\n" in (tools.REPOSITORY / "deploy/Dockerfile").read_text()


def test_the_image_is_lean_and_ready_for_a_read_only_root(operator):
    assert operator.inside(CONTROLLER, "id", "-u") != "0\n"
    unwanted = "command -v cc gcc hatchling systemctl; ls -d /host /src /root/.cache 2>/dev/null; true"
    assert operator.inside(AGENT, "sh", "-c", unwanted).split() == ["/host"]
    assert operator.inside(CONTROLLER, "sh", "-c", unwanted) == ""
    assert operator.inside(CONTROLLER, "pip", "config", "list") == ""

    load = (
        "import ssl, ansible.cli.playbook, keel.cli.commands.agent; assert ssl.create_default_context().get_ca_certs()"
    )
    trace = operator.inside(AGENT, "sh", "-c", f'ANSIBLE_HOME=/tmp/ansible python -v -c "{load}" 2>&1').splitlines()
    sources = [line for line in trace if line.startswith("# code object from")]
    assert len(sources) > 500
    assert [line for line in sources if not line.endswith(".pyc'")] == []
    with pytest.raises(subprocess.CalledProcessError, match="touch") as refusal:
        operator.inside(AGENT, "touch", "/opt/keel/file")
    assert "Read-only file system" in refusal.value.stderr
