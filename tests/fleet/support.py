"""A few Nodes and their NodeConfigs on a real API server, with entries written as agents would write them."""

import json
from datetime import UTC, datetime

from keel.api.v1 import nodeconfig, revision
from keel.api.v1.revision import InputVersion
from tests import samples
from tests.bed import agents, wait
from tests.cli import running

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Fleet:
    """Its configs select only its own Nodes, so tests can share an API server."""

    def __init__(self, plane, namespace):
        self.plane, self.namespace = plane, namespace
        self.kubeconfig = plane.kubeconfig
        self.configs = f"/apis/keel.tlspu.io/v1/namespaces/{namespace}/nodeconfigs"
        self.nodes = []

    def keel(self, *arguments):
        return running.keel_here(*arguments, "--kubeconfig", self.kubeconfig, "-n", self.namespace)

    def json(self, *arguments):
        done = self.keel(*arguments, "-o", "json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def states(self):
        return [(each["name"], each["state"], each["reason"]) for each in self.json("status", "motd")["nodes"]]

    def node(self, suffix, *, selected=True, **status):
        name = f"{self.namespace}-{suffix}"
        status.setdefault("conditions", [{"type": "Ready", "status": "True"}])
        self.plane.create_node(name, {"fleet": self.namespace} if selected else {}, status)
        self.nodes.append(name)
        return name

    def pause(self, node):
        patch = {"metadata": {"annotations": {"keel.tlspu.io/paused": "true"}}}
        self.plane.request("PATCH", f"/api/v1/nodes/{node}", patch)

    def create(self, name="motd", **spec):
        selector = {"matchLabels": {"fleet": self.namespace}}
        self.plane.request(
            "POST", self.configs, samples.nodeconfig(name, self.namespace, nodeSelector=selector, **spec)
        )

    def stored(self):
        return self.plane.request("GET", f"{self.configs}/motd")

    def edit(self, **spec):
        self.plane.request("PATCH", f"{self.configs}/motd", {"spec": spec})

    def set_status(self, **status):
        self.plane.request("PATCH", f"{self.configs}/motd/status", {"status": status})

    def revision(self):
        """For a config whose watched ConfigMaps do not exist."""
        config = nodeconfig.parse(self.stored())
        inputs = [InputVersion("ConfigMap", each.name) for each in config.spec.watch_config_maps]
        return revision.of(config.ref.uid, config.spec, inputs)

    def report(self, node, *, failed=False, **fields):
        entry = {
            "lastRunTime": now(),
            "lastResult": "error" if failed else "success",
            "phase": "Failed" if failed else "Applied",
            "reason": "DiskFull" if failed else "Changed",
            "message": "the disk is full" if failed else "configuration applied",
            "observedGeneration": self.stored()["metadata"]["generation"],
            "revision": self.revision(),
            "nodeUID": self.plane.get("node", node)["metadata"]["uid"],
        }
        self.set_status(nodes={node: entry | fields})

    def become(self, *resources):
        """Go on as a user who may read and patch these resources in the namespace, and nothing else."""
        user, base = f"user-{self.namespace}", f"{RBAC}/namespaces/{self.namespace}"
        rules = [{"apiGroups": ["", "keel.tlspu.io"], "resources": resources, "verbs": ["get", "list", "patch"]}]
        binding = {"roleRef": {"kind": "Role", "name": user}, "subjects": [{"kind": "User", "name": user}]}
        self.plane.request("POST", f"{base}/roles", {"metadata": {"name": user}, "rules": rules})
        self.plane.request("POST", f"{base}/rolebindings", {"metadata": {"name": user}, **binding})
        right = {"verb": "get", "group": "keel.tlspu.io", "resource": resources[0], "namespace": self.namespace}
        wait.until(lambda: agents.is_allowed(self.plane, user, **right), "the user's rights")
        self.kubeconfig = self.plane.user_kubeconfig(user)

    def allow_everywhere(self, resource):
        """Let the user of `become` list one core resource in the whole cluster."""
        user = f"user-{self.namespace}"
        rules = [{"apiGroups": [""], "resources": [resource], "verbs": ["list"]}]
        binding = {"roleRef": {"kind": "ClusterRole", "name": user}, "subjects": [{"kind": "User", "name": user}]}
        self.plane.request("POST", f"{RBAC}/clusterroles", {"metadata": {"name": user}, "rules": rules})
        self.plane.request("POST", f"{RBAC}/clusterrolebindings", {"metadata": {"name": user}, **binding})
        wait.until(lambda: agents.is_allowed(self.plane, user, verb="list", resource=resource), "the user's rights")
