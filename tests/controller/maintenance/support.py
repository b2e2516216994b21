"""A cluster with the real controller and pods to evict, whose agents the test plays."""

import contextlib
import secrets

from tests import samples
from tests.bed import wait
from tests.bed.controlplane import RequestError
from tests.controller.support import KEEL, READY, Cluster

KEELCONFIGS = f"{KEEL}/namespaces/keel-system/keelconfigs"
MARKS = {"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"}


class Visiting(Cluster):
    def __init__(self, plane, workloads=None):
        super().__init__(plane)
        self.workloads, self.tickets, self.asked = workloads, {}, {}

    def enable(self, **settings):
        spec = {"maintenance": {"soak": "0s"} | settings}
        body = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": {"name": "site"}, "spec": spec}
        try:
            self.plane.request("POST", KEELCONFIGS, body)
        except RequestError:
            patch = [{"op": "replace", "path": "/spec", "value": spec}]
            self.plane.request("PATCH", f"{KEELCONFIGS}/site", patch, "application/json-patch+json")

        def is_loaded():
            stored = self.plane.request("GET", f"{KEELCONFIGS}/site")
            return stored["status"]["observedGeneration"] == stored["metadata"]["generation"]

        wait.until(is_loaded, "the KeelConfig to load")

    def add_nodes(self, *names, **spec):
        for name in names:
            node = {"metadata": {"name": name}, "spec": spec, "status": READY | {"nodeInfo": {"bootID": "first"}}}
            self.uids[name] = self.plane.request("POST", "/api/v1/nodes", node)["metadata"]["uid"]

    def add_config(self, name, disruption="Reboot", **spec):
        params = {"path": f"/etc/{name}", "content": "x"}
        body = samples.nodeconfig(name, self.namespace, params=params, disruption=disruption, **spec)
        self.plane.request("POST", self.configs, body)
        wait.until(lambda: self.read(name)["status"].get("revision"), f"the revision of {name}")

    def request(self, node, *configs, slot=True, **fields):
        """Have the node ask for these configs, under a new ticket."""
        ticket = self.tickets[node] = secrets.token_hex(8)
        self.asked[node] = {}
        for name in configs:
            stored = self.read(name)
            asked = self.asked[node][name] = f"{ticket}-{name}" if slot else ""
            rollout = {"requested": asked, "revision": stored["status"]["revision"]}
            wanted = {"requested": ticket, "disruption": stored["spec"]["disruption"]}
            waiting = {"phase": "Waiting", "lastResult": None, "revision": "", "reason": "AwaitingMaintenance"}
            self.report(name, node, **waiting | {"rollout": rollout, "maintenance": wanted} | fields)

    def admission(self, node):
        with contextlib.suppress(RequestError):
            return self.plane.request("GET", f"{KEEL}/nodeadmissions/{node}")["spec"]
        return {}

    def granted(self, node):
        return sorted(each["ticket"] for each in self.admission(node).get("grants", {}).values())

    def wait_for_stage(self, node, stage):
        def offer():
            found = self.admission(node).get("visit", {})
            return (found.get("ticket"), found.get("stage")) == (self.tickets[node], stage) and found

        return wait.until(offer, f"{node} to be {stage}", timeout=30)

    def answer(self, node, stage, **fields):
        visit = {"ticket": self.tickets[node], "stage": stage, "bootID": "", "reason": ""} | fields
        self.plane.request("PATCH", f"{KEEL}/nodeadmissions/{node}/status", {"status": {"visit": visit}})

    def accept(self, node):
        self.wait_for_stage(node, "Offered")
        self.answer(node, "Accepted")

    def drained(self, node):
        self.accept(node)
        offer = self.wait_for_stage(node, "Drained")
        assert self.granted(node) == sorted(filter(None, self.asked[node].values()))
        return offer

    def done(self, node, **fields):
        self.answer(node, "Done", **fields)
        for name, ticket in self.asked[node].items():
            self.report(name, node, rollout={"requested": "", "revision": "", "used": ticket}, maintenance=None)

    def record(self):
        return next((each["spec"] for each in self.list("clustermaintenances")), {})

    def visits(self):
        return self.record().get("visits", {})

    def wait_for_end(self, node):
        wait.until(lambda: node not in self.visits(), f"the visit of {node} to end", timeout=30)

    def node(self, name):
        return self.plane.request("GET", f"/api/v1/nodes/{name}")

    def is_cordoned(self, name):
        return self.node(name)["spec"].get("unschedulable", False)

    def marks(self, name):
        return set(self.node(name)["metadata"].get("annotations", {}))

    def condition(self, name, kind, reason):
        """Return the message, once the condition holds for this reason."""

        def found():
            conditions = self.read(name)["status"]["conditions"]
            wanted = {"type": kind, "status": "True", "reason": reason}
            return next((each["message"] for each in conditions if wanted.items() <= each.items()), None)

        return wait.until(found, f"{name} to be {kind} as {reason}", timeout=30)

    def events(self, node):
        found = self.plane.request("GET", "/apis/events.k8s.io/v1/namespaces/default/events")["items"]
        own = (each for each in found if each["regarding"].get("uid") == self.uids[node])
        return [each["reason"] for each in sorted(own, key=lambda each: each["eventTime"])]

    def clear(self):
        """Delete the Nodes, so that the controller itself ends their visits. There is no garbage collector."""
        self.plane.request("DELETE", "/api/v1/nodes")
        self.plane.request("DELETE", self.configs)
        wait.until(lambda: not self.visits(), "the visits to end", timeout=15)
        self.plane.request("DELETE", f"{KEEL}/nodeadmissions")
        self.plane.request("DELETE", "/api/v1/namespaces/default/pods", {"gracePeriodSeconds": 0})
        self.plane.request("DELETE", "/apis/policy/v1/namespaces/default/poddisruptionbudgets")
