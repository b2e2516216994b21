"""A cluster whose agents the test plays."""

from tests import samples
from tests.bed import wait

CONFIGS = "/apis/keel.tlspu.io/v1/namespaces/default/nodeconfigs"
JSON_PATCH = "application/json-patch+json"
LONG_AGO = "2020-01-01T00:00:00Z"


class Cluster:
    """Stands in for the agents, by writing their entries."""

    def __init__(self, plane):
        self.plane = plane
        self.uids = {}

    def join(self, *names, **options):
        for name in names:
            self.uids[name] = self.plane.create_node(name, **options)["metadata"]["uid"]

    def create(self, name, **spec):
        return self.plane.request("POST", CONFIGS, samples.nodeconfig(name, **spec))

    def edit(self, name, **spec):
        return self.plane.request("PATCH", f"{CONFIGS}/{name}", {"spec": spec})

    def read(self, name):
        return self.plane.request("GET", f"{CONFIGS}/{name}")

    def report(self, name, node, **fields):
        revision = self.read(name)["status"].get("revision", "")
        entry = {"lastResult": "success", "phase": "Applied", "revision": revision, "nodeUID": self.uids[node]}
        self.plane.request("PATCH", f"{CONFIGS}/{name}/status", {"status": {"nodes": {node: entry | fields}}})

    def wait_for(self, name, reason, applied):
        """Return the status, once it says this of the current generation."""

        def judged():
            stored = self.read(name)
            ready = stored["status"]["conditions"][0]
            found = ready["reason"], stored["status"].get("appliedOfMatched"), ready.get("observedGeneration")
            return found == (reason, applied, stored["metadata"]["generation"]) and stored["status"]

        return wait.until(judged, f"{name} to be {reason} at {applied}", timeout=120)

    def catch_up(self):
        """Return once the controller has judged every earlier change to a NodeConfig."""
        self.create("zz", nodeSelector={"matchLabels": {"no": "node"}})
        self.wait_for("zz", "NoMatchingNodes", "0/0")
        self.plane.request("DELETE", f"{CONFIGS}/zz")
