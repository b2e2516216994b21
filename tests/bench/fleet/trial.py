"""One cluster of one size in one mode: all agents restart, and then one NodeConfig is edited.

Results of a day ago are stored first. The agents have at most 16 requests in flight. Writes are the API server's own
count, with Events and without Leases. Bytes are JSON after decompression: in reports mode, mostly the controller's
status writes of about 3 KB each. Agents that do not watch still read and write their reports, and learn of the edit
from one that does. Left out are an agent's watches of its Node, KeelConfigs and plans, and its requests for facts.
"""

import concurrent.futures
import contextlib
import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from keel import logs
from keel.api.v1.nodereport import NodeReportSpec, ReportEntry
from keel.kube import client as kube
from keel.kube.reports import OwnReport
from keel.kube.resources import CONFIG_REVISIONS, NODECONFIGS, NODES
from keel.kube.watch import Watch
from tests import samples
from tests.bed import agents, controllers, controlplane, fleets, wait
from tests.bench import usage
from tests.bench.fleet import crowd

CONFIGS = 20
NAMESPACE = "default"
EDITED = "config-0"
_ALL_WATCH = 500
_PATIENCE = 300
_AFTERMATH_SECONDS = 3


@dataclass
class Figures:
    nodes: int
    mode: str
    watchers: int
    load: float
    writes: int = 0
    bytes_an_agent: float = 0
    seconds: float = 0
    seconds_after_last_write: float = 0
    server_cpu_seconds: float = 0
    controller_mib: float = 0
    status_seconds: float = 0
    status_of_one_seconds: float = 0
    restart_writes: int = 0
    restart_seconds: float = 0
    restart_bytes_an_agent: float = 0
    most_starts: int = 0
    requests_a_start: float = 0


def measure(nodes, mode, watchers):
    logs.configure("text")
    figures = Figures(
        nodes, mode, min(nodes, watchers) if mode == "reports" and nodes > _ALL_WATCH else nodes, os.getloadavg()[0]
    )
    with controlplane.running() as plane:
        plane.install_crds()
        admin = kube.connect(plane.kubeconfig, timeout=120)
        members = _seed(plane, admin, nodes, mode)
        controller = controllers.Controller(plane, plane.directory, f"--status-mode={mode}")
        fleet = crowd.Crowd(agents.shipped_kubeconfig(plane), members, mode, figures.watchers)
        try:
            controller.start()
            plane.kubectl("wait", "--for=condition=Ready", "nc", "--all", f"--timeout={_PATIENCE}s")
            wait.until(lambda: _ready_revisions(admin) == CONFIGS, "the history", timeout=_PATIENCE)
            _restart(plane, fleet, figures)
            _edit(plane, admin, fleet, figures)
            figures.status_seconds, figures.status_of_one_seconds = _time_status(plane), _time_status(plane, EDITED)
            figures.controller_mib = usage.peak_mib(controller.process.pid)
        finally:
            for agent in fleet.watchers:
                agent.listing.stop()
                agent.publisher.stop(0)
            with contextlib.suppress(AttributeError):  # It may not have started.
                controller.stop()
    return figures


def _config(name, letter):
    return samples.nodeconfig(name, NAMESPACE, params={"path": f"/etc/{name}", "content": letter * 1024})


def _seed(plane, admin, count, mode):
    """Store what a fleet leaves that changed every host a day ago. Return the Nodes' metadata."""

    def join(number):
        name = f"ip-10-0-{number // 250}-{number % 250}.eu-west-1.compute.internal"
        node = admin.create(NODES, {"metadata": {"name": name}, "status": fleets.READY})["metadata"]
        if mode == "reports":
            entries = {each.ref.key: ReportEntry.of(entry(each, node), each.ref.uid) for each in configs}
            OwnReport(admin, name).write(NodeReportSpec(nodeUID=node["uid"], entries=entries))
        return node

    def entry(config, node):
        return crowd.entry(config, node["uid"], changed=True, at=datetime.now(UTC) - timedelta(days=1))

    plane.apply(*(_config(f"config-{number}", "a") for number in range(CONFIGS)))
    configs = [crowd.resolved(raw) for raw in admin.list(kube.Query(NODECONFIGS))]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        nodes = list(pool.map(join, range(count)))
    for config in configs if mode == "nodes" else ():
        patch = {"status": {"nodes": {node["name"]: entry(config, node).to_json() for node in nodes}}}
        admin.merge_patch(NODECONFIGS, config.ref.name, patch, namespace=NAMESPACE, subresource="status")
    return nodes


def _ready_revisions(admin):
    """The controller marks each a moment after its config is Ready. Those writes are no part of the restart."""
    return sum(bool(each["spec"].get("ready")) for each in admin.list(kube.Query(CONFIG_REVISIONS)))


def _restart(plane, fleet, figures):
    writes, began = usage.api_writes(plane), time.monotonic()
    fleet.start(plane.directory / "state")
    wait.until(fleet.is_idle, "every agent's first pass", timeout=_PATIENCE)
    figures.restart_seconds = time.monotonic() - began
    time.sleep(_AFTERMATH_SECONDS)
    figures.restart_writes = usage.api_writes(plane) - writes
    figures.most_starts = fleet.most_starts_in_a_second()
    figures.requests_a_start = statistics.median(len(each.meter.requests) for each in fleet.watchers)
    figures.restart_bytes_an_agent = statistics.median(each.meter.received for each in fleet.watchers)


def _edit(plane, admin, fleet, figures):
    def note_readiness(raw):
        status = raw["status"]
        if status["observedGeneration"] == 2 and status["conditions"][0]["status"] == "True":
            ready.append((time.monotonic(), status["summary"]["applied"]))
        return {}

    ready = []
    watch = Watch(admin, NODECONFIGS, namespace=NAMESPACE, name=EDITED, transform=note_readiness, on_change=str)
    watch.start()
    watch.synced.wait()
    received = [each.meter.received for each in fleet.watchers]
    writes, cpu = usage.api_writes(plane), _server_cpu(plane)
    plane.apply(_config(EDITED, "b"))
    began = time.monotonic()
    ready_at, applied = wait.until(lambda: ready, "Ready", timeout=_PATIENCE)[0]
    assert applied == figures.nodes, f"Ready with {applied} of {figures.nodes} nodes"
    time.sleep(_AFTERMATH_SECONDS)
    watch.stop()
    figures.seconds = ready_at - began
    figures.seconds_after_last_write = ready_at - max(each.last_write for each in fleet.meters)
    figures.writes, figures.server_cpu_seconds = usage.api_writes(plane) - writes, _server_cpu(plane) - cpu
    figures.bytes_an_agent = statistics.mean(
        each.meter.received - before for each, before in zip(fleet.watchers, received, strict=True)
    )


def _server_cpu(plane):
    return float(re.search(r"^process_cpu_seconds_total (\S+)", plane.request("GET", "/metrics"), re.MULTILINE)[1])


def _time_status(plane, *name):
    def once():
        began = time.monotonic()
        argv = [sys.executable, "-m", "keel", "status", *name, f"--kubeconfig={plane.kubeconfig}", "-n", NAMESPACE]
        subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - began

    return statistics.median(once() for _ in range(3))
