"""A cluster whose agents the test plays."""

import secrets
from datetime import timedelta

from keel.controller.maintenance.reconciler import Options
from keel.controller.worker import Worker
from keel.schedule import Schedule
from tests import samples
from tests.bed import wait

CONFIGS = "/apis/keel.tlspu.io/v1/namespaces/default/nodeconfigs"
JSON_PATCH = "application/json-patch+json"
LONG_AGO = "2020-01-01T00:00:00Z"
KEEL = "/apis/keel.tlspu.io/v1"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
DOWN = {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": LONG_AGO}]}
FAILED = {"lastResult": "error", "phase": "RolledBack", "reason": "Unhealthy", "message": "No answer."}


def worker(api, caches, mode):
    """Return the parts of a controller that leads, and takes a step only when it is called."""
    return Worker(api, caches, Schedule(), lambda: True, lambda: mode(timedelta(0)), Options(timedelta(0), ""))


class Cluster:
    """Stands in for the agents, by writing their entries."""

    def __init__(self, plane):
        self.plane = plane
        self.uids = {}
        self.namespace = "default"

    @property
    def configs(self):
        return f"{KEEL}/namespaces/{self.namespace}/nodeconfigs"

    def join(self, *names, **options):
        for name in names:
            self.uids[name] = self.plane.create_node(name, **options)["metadata"]["uid"]

    def create(self, name, **spec):
        return self.plane.request("POST", self.configs, samples.nodeconfig(name, self.namespace, **spec))

    def edit(self, name, **spec):
        return self.plane.request("PATCH", f"{self.configs}/{name}", {"spec": spec})

    def read(self, name):
        return self.plane.request("GET", f"{self.configs}/{name}")

    def report(self, name, node, **fields):
        revision = self.read(name)["status"].get("revision", "")
        entry = {"lastResult": "success", "phase": "Applied", "revision": revision, "nodeUID": self.uids[node]}
        self.plane.request("PATCH", f"{self.configs}/{name}/status", {"status": {"nodes": {node: entry | fields}}})

    def wait_for(self, name, reason, applied):
        """Return the status, once it says this of the current generation."""

        def judged():
            stored = self.read(name)
            ready = stored["status"]["conditions"][0]
            found = ready["reason"], stored["status"].get("appliedOfMatched"), ready.get("observedGeneration")
            return found == (reason, applied, stored["metadata"]["generation"]) and stored["status"]

        return wait.until(judged, f"{name} to be {reason} at {applied}", timeout=120)

    def ask(self, name, *nodes):
        """Have each node ask for the revision that the controller has judged."""
        revision = self.read(name)["status"]["revision"]
        asking = {"phase": "Waiting", "reason": "AwaitingAdmission"}
        entries = {
            node: asking
            | {"nodeUID": self.uids[node], "rollout": {"requested": secrets.token_hex(8), "revision": revision}}
            for node in nodes
        }
        self.plane.request("PATCH", f"{self.configs}/{name}/status", {"status": {"nodes": entries}})

    def finish(self, name, node, **fields):
        requested = self.read(name)["status"]["nodes"][node]["rollout"]
        answer = {"requested": "", "revision": "", "used": requested["requested"]}
        self.report(name, node, **{"revision": requested["revision"], "rollout": answer, "reason": "Changed"} | fields)

    def changing(self, name):
        """Return the nodes whose request is granted."""
        stored, found = self.read(name), []
        for each in self.list("nodeadmissions"):
            node, grant = each["metadata"]["name"], each["spec"]["grants"].get(stored["metadata"]["uid"])
            if grant and grant["ticket"] == stored["status"]["nodes"].get(node, {}).get("rollout", {}).get("requested"):
                found.append(node)
        return found

    def wait_for_slot(self, name, *nodes):
        wait.until(lambda: self.changing(name) == list(nodes), f"the admission of {nodes}")

    def wait_to_hear(self, name, words):
        """Return the conditions by type, once Ready's message has these words."""

        def heard():
            conditions = {each["type"]: each for each in self.read(name)["status"]["conditions"]}
            return words in conditions["Ready"]["message"] and conditions

        return wait.until(heard, f"{name} to say {words!r}")

    def list(self, plural):
        return self.plane.request("GET", f"{KEEL}/{plural}")["items"]

    def patch_node(self, name, patch):
        self.plane.request("PATCH", f"/api/v1/nodes/{name}{'/status' if 'status' in patch else ''}", patch)

    def catch_up(self):
        """Return once the controller has judged every earlier change to a NodeConfig."""
        self.create("zz", nodeSelector={"matchLabels": {"no": "node"}})
        self.wait_for("zz", "NoMatchingNodes", "0/0")
        self.plane.request("DELETE", f"{self.configs}/zz")
