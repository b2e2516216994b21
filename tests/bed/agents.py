"""The real agent as a process, with a Node of its own."""

import functools
import uuid

import yaml

from tests import samples
from tests.bed import processes, tools, wait

REPORTS = "--status-mode=reports"
RUN_REQUESTED_AT = "keel.tlspu.io/run-requested-at"


def shipped_rules():
    shipped = yaml.safe_load_all((tools.REPOSITORY / "deploy/base/rbac-agent.yaml").read_text())
    [rules] = [each["rules"] for each in shipped if each["kind"] == "ClusterRole"]
    return rules


@functools.cache
def shipped_kubeconfig(plane):
    """Return the credentials of a user who has the agent's ClusterRole from deploy/, and nothing else."""
    name, rbac = "shipped-agent", "/apis/rbac.authorization.k8s.io/v1"
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": name}]}
    plane.request("POST", f"{rbac}/clusterroles", {"metadata": {"name": name}, "rules": shipped_rules()})
    plane.request("POST", f"{rbac}/clusterrolebindings", {"metadata": {"name": name}, **binding})
    wait.until(lambda: is_allowed(plane, name, verb="watch", resource="nodes"), "the agent's rights")
    return plane.user_kubeconfig(name)


def is_allowed(plane, user, **attributes):
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    return plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


class Agent(processes.Process):
    """Works on `root`, or in a pod on `host`. It watches one namespace, so tests can share an API server."""

    def __init__(
        self, plane, namespace, directory, *flags, host=None, node=None, root=None, kubeconfig=None, source=None
    ):
        super().__init__("agent", directory, source)
        self.plane, self.namespace, self.host = plane, namespace, host
        self.node = node or f"node-{uuid.uuid4().hex[:8]}"
        self.root = root or (host.root if host else directory / "root")
        self.roles = directory / "roles"
        self.pid_file = f"/run/{self.node}.pid"
        self.flags = list(flags)
        self._kubeconfig = kubeconfig or shipped_kubeconfig(plane)
        for needed in (self.root, self.roles):
            needed.mkdir(parents=True, exist_ok=True)

    def start(self, ready=True, **pod):
        """Without `machine_network`, the pod needs a Proxy on its host, and its probes are out of reach."""
        argv = self._command(
            *(f"--node-name={self.node}", f"--namespace={self.namespace}"),
            *(f"--host-root={'/host' if self.host else self.root}", f"--kubeconfig={self._kubeconfig}"),
            *(f"--roles-path={self.roles}", "--http-address=127.0.0.1:0", "--log-format=json", *self.flags),
        )
        if self.host:
            # As a pod's /dev/shm does, this one outlasts the container and not the boot.
            shm = f"/host/run/{self.node}.shm"
            own_shm = f"mkdir -p {shm}; mount --no-mtab --bind {shm} /dev/shm;"
            script = f'echo $$ >/host{self.pid_file}; {own_shm if pod.get("privileged", True) else ""} exec "$@"'
            argv = self.host.pod("sh", "-c", script, "sh", *argv, **{"machine_network": True} | pod)
        return self._launch(argv, ready)

    def runs(self, name):
        return self.logged("run finished", config=f"{self.namespace}/{name}")

    def causes(self, name):
        return [record["cause"] for record in self.logged("run started", config=f"{self.namespace}/{name}")]

    def wait_for_runs(self, name, count):
        return self.wait(lambda: len(runs := self.runs(name)) >= count and runs, f"run {count} of {name}")

    def create(self, name, **spec):
        return self.plane.request("POST", self._url(), samples.nodeconfig(name, self.namespace, **spec))

    def create_file(self, name, content="text", **spec):
        return self.create(name, params={"path": f"/{name}", "content": content}, **spec)

    def edit(self, name, **spec):
        return self.plane.request("PATCH", self._url(name), {"spec": spec})

    def delete(self, name):
        self.plane.request("DELETE", self._url(name))

    def request_run(self, name):
        """Do as `keel run` does, and return the request."""
        request = uuid.uuid4().hex
        self.plane.request("PATCH", self._url(name), {"metadata": {"annotations": {RUN_REQUESTED_AT: request}}})
        return request

    def stored(self, name):
        return self.plane.request("GET", self._url(name))

    def report(self):
        found = self.plane.request("GET", f"/apis/keel.tlspu.io/v1/nodereports?fieldSelector=metadata.name={self.node}")
        return found["items"][0] if found["items"] else None

    def entry(self, name):
        """Return the entry from where this agent's mode keeps it."""
        stored = self.stored(name)
        if REPORTS not in self.flags:
            return stored.get("status", {}).get("nodes", {}).get(self.node)
        report = self.report()
        entry = report["spec"]["entries"].get(f"{self.namespace}/{name}") if report else None
        return entry if entry and entry.pop("configUID") == stored["metadata"]["uid"] else None

    def switch(self, *flags):
        """Restart with these flags in place of the status mode."""
        self.stop()
        self.flags = [each for each in self.flags if each != REPORTS] + list(flags)
        return self.start()

    def wait_for_entry(self, name, **fields):
        def matching():
            entry = self.entry(name)
            return entry if entry and fields.items() <= entry.items() else None

        return self.wait(matching, f"{name} to report {fields}")

    def catch_up(self):
        """Return once the agent has dealt with every earlier NodeConfig event. An unknown type needs no Ansible."""
        name = f"zz-{uuid.uuid4().hex[:8]}"
        self.create(name, type="nothing")
        self.wait_for_entry(name)
        self.delete(name)

    def patch_node(self, patch, subresource=""):
        self.plane.request("PATCH", f"/api/v1/nodes/{self.node}{subresource}", patch)

    def _url(self, name=""):
        return f"/apis/keel.tlspu.io/v1/namespaces/{self.namespace}/nodeconfigs/{name}".rstrip("/")
