"""What Kubernetes itself saw of a fleet's maintenance, and what a user sets for it."""

import contextlib
import dataclasses
import json
import subprocess
import threading
import time
from collections import Counter

from tests.bed import tools, wait

QUICK = "--status-interval=200ms", "--maintenance-delay=1s"
TAINT = {"key": "keel.tlspu.io/unconfigured", "effect": "NoSchedule"}
_SEEN = "bed.example.com/seen"


@dataclasses.dataclass
class Outage:
    """From a cordon to its end, by this machine's clock."""

    start: float
    end: float = float("inf")

    def includes(self, file):
        return self.start < file.stat().st_mtime < self.end


@dataclasses.dataclass
class History:
    outages: dict = dataclasses.field(default_factory=dict)
    most_out: int = 0
    """The most nodes that were cordoned or NotReady at once."""
    down_in_service: set = dataclasses.field(default_factory=set)
    """The nodes that were NotReady with a pod, or with neither a cordon nor a taint."""
    ready_pods: list = dataclasses.field(default_factory=list)
    """Their number after each change."""

    @property
    def drains(self):
        return Counter({name: len(each) for name, each in self.outages.items()})


class Witness:
    """Watches every version of each Node and pod, from now on."""

    def __init__(self, plane):
        self._plane, self._events, self._watches = plane, [], []
        for plural in ("nodes", "pods"):
            listed = plane.request("GET", f"/api/v1/{plural}")
            self._events += [(plural, "ADDED", each, time.time()) for each in listed["items"]]
            url = f"/api/v1/{plural}?watch=true&resourceVersion={listed['metadata']['resourceVersion']}"
            argv = [tools.find("kubectl"), f"--kubeconfig={plane.kubeconfig}", "get", "--raw", url]
            process = subprocess.Popen(argv, stdout=subprocess.PIPE)
            thread = threading.Thread(target=self._read, args=(plural, process), daemon=True)
            thread.start()
            self._watches.append((process, thread))
        self._catch_up()

    def close(self):
        for process, thread in self._watches:
            process.kill()
            thread.join()
            process.communicate()

    def history(self):
        self._catch_up()
        found, state = History(), {"nodes": {}, "pods": {}}
        # One etcd numbers both kinds.
        for plural, change, raw, at in sorted(self._events, key=lambda each: _version(each[2])):
            name = raw["metadata"]["name"]
            before, state[plural][name] = state[plural].get(name), raw
            if change == "DELETED":
                del state[plural][name]
            if plural == "nodes" and _is_cordoned(raw) != _is_cordoned(before):
                if _is_cordoned(raw):
                    found.outages.setdefault(name, []).append(Outage(at))
                else:
                    found.outages[name][-1].end = at
            _judge(found, state["nodes"], state["pods"].values())
        return found

    def _read(self, plural, process):
        for line in process.stdout:
            event = json.loads(line)
            self._events.append((plural, event["type"], event["object"], time.time()))

    def _catch_up(self):
        url = f"/api/v1/nodes/{self._plane.request('GET', '/api/v1/nodes')['items'][0]['metadata']['name']}"
        marked = self._plane.request("PATCH", url, {"metadata": {"annotations": {_SEEN: str(time.time())}}})
        wait.until(lambda: any(_version(each[2]) == _version(marked) for each in self._events), "the watch of Nodes")
        assert all(process.poll() is None for process, _ in self._watches)


def watching(fleet):
    return contextlib.closing(Witness(fleet.plane))


def enable(fleet, budget=1, **settings):
    spec = {"maintenance": {"budgets": [{"maxUnavailable": budget}], "soak": "0s"} | settings}
    metadata = {"name": "site", "namespace": "keel-system"}
    fleet.plane.apply({"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": metadata, "spec": spec})

    def is_loaded():
        stored = fleet.plane.get("keelconfig", "site", "keel-system")
        return stored.get("status", {}).get("observedGeneration") == stored["metadata"]["generation"]

    wait.until(is_loaded, "the KeelConfig to load")


def await_requests(fleet, *names, agents=None):
    for agent in agents or fleet.agents:
        for name in names:
            fleet.until(lambda: "maintenance" in (agent.entry(name) or {}), f"{agent.node} to ask for {name}")  # noqa: B023


def await_reason(fleet, name, kind, reason, words=""):
    def found():
        condition = fleet.condition(name, kind)
        return condition and condition["reason"] == reason and words in condition["message"] and condition["message"]

    return fleet.until(found, f"{name} to be {kind} as {reason}", timeout=90)


def is_at_rest(fleet):
    """Return whether no node is in maintenance, or has a mark of it."""
    nodes = fleet.plane.request("GET", "/api/v1/nodes")["items"]
    marks = {key for node in nodes for key in node["metadata"].get("annotations", {})} - {_SEEN}
    offers = [each for each in fleet.list("nodeadmissions") if "visit" in each["spec"]]
    return not (marks or offers or any(map(_is_cordoned, nodes)))


def await_rest(fleet):
    fleet.until(lambda: is_at_rest(fleet), "maintenance to end")


def is_tainted(node):
    return any(each["key"] == TAINT["key"] for each in node["spec"].get("taints", ()))


def _judge(found, nodes, pods):
    down = {name for name, node in nodes.items() if _readiness(node) == "False"}
    closed = {name for name, node in nodes.items() if _is_cordoned(node) or is_tainted(node)}
    found.most_out = max(found.most_out, len(down | {name for name, node in nodes.items() if _is_cordoned(node)}))
    found.down_in_service |= (down - closed) | (down & {pod["spec"].get("nodeName") for pod in pods})
    found.ready_pods.append(
        sum(_readiness(pod) == "True" and "deletionTimestamp" not in pod["metadata"] for pod in pods)
    )


def _version(raw):
    return int(raw["metadata"]["resourceVersion"])


def _is_cordoned(node):
    return bool(node and node["spec"].get("unschedulable"))


def _readiness(raw):
    return next((each["status"] for each in raw["status"].get("conditions", ()) if each["type"] == "Ready"), None)
