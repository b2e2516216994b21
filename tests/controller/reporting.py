"""A cluster whose agents the test plays, in reports mode."""

import secrets

from tests.controller.support import KEEL, Cluster

REPORTS = f"{KEEL}/nodereports"
RAN = {"lastResult": "success", "phase": "Applied", "lastRunTime": "2024-01-01T00:00:00Z"}


class Reporting(Cluster):
    def __init__(self, plane):
        super().__init__(plane)
        self.entries = {}

    def report(self, name, node, **fields):
        self.report_all(name, [node], **fields)

    def report_all(self, name, nodes, **fields):
        stored = self.read(name)
        for node in nodes:
            self._store(stored, node, RAN | {"revision": stored["status"].get("revision", "")} | fields)

    def ask(self, name, *nodes):
        stored = self.read(name)
        for node in nodes:
            tickets = {"requested": secrets.token_hex(8), "revision": stored["status"]["revision"]}
            self._store(stored, node, {"phase": "Waiting", "reason": "AwaitingAdmission", "rollout": tickets})

    def finish(self, name, node, **fields):
        self.report(name, node, rollout={"used": self._ticket(name, node)}, **fields)

    def changing(self, name):
        uid = self.read(name)["metadata"]["uid"]
        grants = {each["metadata"]["name"]: each["spec"]["grants"].get(uid) for each in self.list("nodeadmissions")}
        return [node for node, grant in grants.items() if grant and grant["ticket"] == self._ticket(name, node)]

    def withdraw(self, node):
        del self.entries[node]
        self.plane.request("DELETE", f"{REPORTS}/{node}")

    def listed(self, name):
        return self.read(name)["status"]["nodes"]

    def _ticket(self, name, node):
        return self.entries[node][f"{self.namespace}/{name}"]["rollout"].get("requested")

    def _store(self, stored, node, entry):
        metadata, exists = stored["metadata"], node in self.entries
        entries = self.entries.setdefault(node, {})
        owners = {"nodeUID": self.uids[node], "configUID": metadata["uid"]}
        entries[f"{self.namespace}/{metadata['name']}"] = entry | owners
        spec = {"formatVersion": 1, "nodeUID": self.uids[node], "entries": entries}
        if exists:
            change = [{"op": "replace", "path": "/spec", "value": spec}]
            self.plane.request("PATCH", f"{REPORTS}/{node}", change, "application/json-patch+json")
        else:
            kind = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeReport"}
            self.plane.request("POST", REPORTS, kind | {"metadata": {"name": node}, "spec": spec})
