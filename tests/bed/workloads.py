"""Pods for a drain to evict: Kubernetes' own controllers, with a stand-in for the kubelets. No container runs."""

import contextlib
import functools
import http.client
import threading
from datetime import UTC, datetime

import yaml

from tests.bed import agents, controllers, needs, tools, wait
from tests.bed.controlplane import RequestError

# Not the node lifecycle controller, which would find no heartbeats, nor the garbage collector.
CONTROLLERS = ("disruption", "replicaset", "serviceaccount")
STUCK = "bed.example.com/stuck"
"""An annotation. The kubelets do nothing to a pod that has it, so it neither starts nor finishes terminating."""


@functools.cache
def allow_maintenance(plane):
    """Give the bed's agents and controller the rights of deploy/components/maintenance, and the controller's policies.

    The agents share one user, so no policy tells them apart. tests/deploy has them as their pods.
    """
    deploy = tools.REPOSITORY / "deploy"
    files = (deploy / "components/maintenance/maintenance.yaml", deploy / "base/policy-controller.yaml")
    shipped = [each for file in files for each in yaml.safe_load_all(file.read_text())]
    for each in shipped:
        if (each["kind"], each["metadata"]["name"]) == ("ClusterRoleBinding", "keel-agent-maintenance"):
            each["subjects"].append({"kind": "User", "name": "shipped-agent"})
    plane.apply(*shipped)
    answer = {"verb": "patch", "group": "keel.tlspu.io", "resource": "nodeadmissions", "subresource": "status"}
    for user, right in (("shipped-agent", answer), (controllers.ACCOUNT, {"verb": "list", "resource": "pods"})):
        wait.until(functools.partial(agents.is_allowed, plane, user, **right), "the rights for maintenance")


@contextlib.contextmanager
def running(plane):
    """Yield Workloads. The controllers last as long as the plane, so do not give it the session's."""
    needs.tool("kube-controller-manager")
    plane.start_controllers(CONTROLLERS, scheduler=False)
    kubelets = Kubelets(plane)
    thread = threading.Thread(target=kubelets.run, daemon=True)
    thread.start()
    try:
        yield Workloads(plane)
    finally:
        kubelets.stopping.set()
        thread.join()


class Kubelets:
    """Makes bound pods Running and Ready, and finishes their deletion. Binds the others to a schedulable node."""

    def __init__(self, plane):
        self.stopping = threading.Event()
        self._plane = plane

    def run(self):
        while not self.stopping.wait(0.1):
            with contextlib.suppress(OSError, http.client.HTTPException, RequestError):  # The server may be restarting.
                for pod in self._plane.request("GET", "/api/v1/pods")["items"]:
                    with contextlib.suppress(RequestError):  # It has changed or gone since.
                        self._sync(pod)

    def _sync(self, pod):
        metadata, url = pod["metadata"], url_of(pod)
        if STUCK in metadata.get("annotations", {}):
            return
        if "deletionTimestamp" in metadata:
            if metadata["deletionGracePeriodSeconds"]:
                self._plane.request("DELETE", url, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
        elif "nodeName" not in pod["spec"]:
            self._bind(pod)
        elif pod["status"]["phase"] == "Pending":
            status = {"phase": "Running", "startTime": f"{datetime.now(UTC):%FT%TZ}", **readiness(True)}
            version = {"resourceVersion": metadata["resourceVersion"]}
            self._plane.request("PATCH", f"{url}/status", {"metadata": version, "status": status})

    def _bind(self, pod):
        """Take the first by name of those that the nodeSelector allows. Taints are not heeded."""
        for node in self._plane.request("GET", "/api/v1/nodes")["items"]:
            selected = pod["spec"].get("nodeSelector", {}).items() <= node["metadata"].get("labels", {}).items()
            if selected and not node["spec"].get("unschedulable"):
                binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node["metadata"]["name"]}}
                self._plane.request("POST", f"{url_of(pod)}/binding", binding)
                return


class Workloads:
    """Each call returns once Kubernetes has caught up. A pod has the label `app`, by default with its name."""

    def __init__(self, plane):
        self.plane = plane

    def pod(self, namespace, name, node, *, owner="ReplicaSet", app=None, metadata=None, **spec):
        """Make a Ready pod. `owner` is the kind of a controller that does not exist, or None."""
        own = {"name": name, "labels": {"app": app or name}}
        if owner:
            reference = {"apiVersion": "apps/v1", "kind": owner, "name": app or name, "uid": name, "controller": True}
            own["ownerReferences"] = [reference]
        body = {"metadata": own | (metadata or {}), "spec": _pod_spec(nodeName=node, **spec)}
        self._await_account(namespace)
        made = self.plane.request("POST", f"/api/v1/namespaces/{namespace}/pods", body)
        if STUCK in made["metadata"].get("annotations", {}):
            return made
        return wait.until(lambda: _if_running(self.plane.request("GET", url_of(made))), f"{name} to run")

    def replicas(self, namespace, name, nodes, **spec):
        """Make a ReplicaSet with a Ready pod on each of `nodes`. A replacement goes to the first schedulable node."""
        labels = {"app": name}
        for index, node in enumerate(nodes):  # It adopts these.
            self.pod(namespace, f"{name}-{index}", node, owner=None, app=name, **spec)
        template = {"metadata": {"labels": labels}, "spec": _pod_spec(**spec)}
        wanted = {"replicas": len(nodes), "selector": {"matchLabels": labels}, "template": template}
        url = f"/apis/apps/v1/namespaces/{namespace}/replicasets"
        self.plane.request("POST", url, {"metadata": {"name": name}, "spec": wanted})

        def is_ready():
            return self.plane.request("GET", f"{url}/{name}")["status"].get("readyReplicas", 0) == len(nodes)

        wait.until(is_ready, f"the ReplicaSet {name}")

    def budget(self, namespace, name, app=None, **spec):
        """Make a PodDisruptionBudget. Only the pods of a real ReplicaSet can have maxUnavailable or a percentage."""
        url = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
        body = {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": app or name}}, **spec}}
        self.plane.request("POST", url, body)

        def processed():
            stored = self.plane.request("GET", f"{url}/{name}")
            return stored["status"].get("conditions") and stored

        return wait.until(processed, f"the disruption controller to process {name}")

    def on(self, node):
        """Return the names of the node's pods that are not terminating."""
        found = self.plane.request("GET", f"/api/v1/pods?fieldSelector=spec.nodeName={node}")["items"]
        return sorted(each["metadata"]["name"] for each in found if "deletionTimestamp" not in each["metadata"])

    def set_status(self, pod, **status):
        return self.plane.request("PATCH", f"{url_of(pod)}/status", {"status": status})

    def _await_account(self, namespace):
        url = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        wait.until(lambda: self.plane.request("GET", url)["items"], "the default service account")


def readiness(ready):
    return {"conditions": [{"type": "Ready", "status": str(ready)}]}


def url_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def _pod_spec(**fields):
    return {"containers": [{"name": "main", "image": "none"}], "automountServiceAccountToken": False, **fields}


def _if_running(pod):
    return pod if pod["status"]["phase"] == "Running" else None
