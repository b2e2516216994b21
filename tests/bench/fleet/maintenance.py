"""One cluster in which every node asks for maintenance at once. The first few have their visits."""

import concurrent.futures
import contextlib
import queue
import time
from dataclasses import dataclass

from keel import logs
from keel.api.v1.nodereport import NodeReportSpec, ReportEntry
from keel.api.v1.status import MaintenanceRequest, NodeEntry, Tickets
from keel.kube import client as kube
from keel.kube.reports import OwnReport
from keel.kube.resources import ADMISSIONS, MAINTENANCES, NODECONFIGS, NODES
from keel.kube.watch import Watch
from tests import samples
from tests.bed import controllers, controlplane, fleets, wait, workloads
from tests.bench import usage
from tests.bench.fleet import crowd

CONFIGS = 5
BUDGET_PERCENT, WAVES = 2, 2
_PATIENCE = 600


@dataclass
class Figures:
    nodes: int
    visits: int = 0
    most_open: int = 0
    writes: int = 0
    seconds: float = 0
    cpu_to_start: float = 0
    cpu_for_visits: float = 0
    controller_mib: float = 0


class Agents:
    """Accepts so many offers, and succeeds as soon as it is told that a node is drained."""

    def __init__(self, admin):
        self._admin, self._reports, self._said = admin, {}, {}
        self._configs = [crowd.resolved(raw) for raw in admin.list(kube.Query(NODECONFIGS))]
        self.changed = queue.SimpleQueue()
        self.watch = Watch(admin, ADMISSIONS, on_change=self.changed.put)

    def join(self, number):
        node = self._admin.create(NODES, {"metadata": {"name": f"node-{number:05}"}, "status": fleets.READY})
        name = node["metadata"]["name"]
        self._reports[name] = OwnReport(self._admin, name), node["metadata"]["uid"]
        self._report(name, done=False)

    def serve(self, count):
        """Return once that many visits have ended."""
        ended = set()
        while len(ended) < count:
            name = self.changed.get(timeout=_PATIENCE)
            stage = ((self.watch.get(name) or {}).get("spec", {}).get("visit") or {}).get("stage")
            said = self._said.get(name)
            if stage == "Offered" and said is None and len(self._said) < count:
                self._say(name, "Accepted")
            elif stage == "Drained" and said == "Accepted":
                self._say(name, "Done")
                self._report(name, done=True)
            elif stage is None and said == "Done":
                ended.add(name)

    def _say(self, name, stage):
        self._said[name] = stage
        answer = {"status": {"visit": {"ticket": name, "stage": stage}}}
        self._admin.merge_patch(ADMISSIONS, name, answer, subresource="status")

    def _report(self, name, *, done):
        report, uid = self._reports[name]

        def entry(config):
            ticket = f"{name}-{config.ref.name}"
            if done:
                fields = {"last_result": "success", "revision": config.revision, "rollout": Tickets(used=ticket)}
            else:
                wanted = MaintenanceRequest(requested=name, disruption="Reboot")
                fields = {"maintenance": wanted, "rollout": Tickets(requested=ticket, revision=config.revision)}
            made = NodeEntry(phase="Applied" if done else "Waiting", node_uid=uid, **fields)
            return ReportEntry.of(made, config.ref.uid)

        report.write(NodeReportSpec(nodeUID=uid, entries={each.ref.key: entry(each) for each in self._configs}))


def measure(nodes):
    logs.configure("text")
    budget = max(1, nodes * BUDGET_PERCENT // 100)
    figures = Figures(nodes, visits=min(nodes, budget * WAVES))
    with controlplane.running() as plane, contextlib.ExitStack() as stack:
        plane.install_crds()
        flags = "--status-mode=reports", "--maintenance-delay=1s"
        controller = controllers.Controller(plane, plane.directory, *flags)
        workloads.allow_maintenance(plane)
        plane.apply(_settings(), *map(_config, range(CONFIGS)))
        admin = kube.connect(plane.kubeconfig, timeout=120)
        agents, sizes = Agents(admin), [0]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(agents.join, range(nodes)))
        record = Watch(admin, MAINTENANCES, transform=lambda raw: sizes.append(len(raw["spec"].get("visits", ()))))
        for watch in (agents.watch, record):
            watch.start()
            stack.callback(watch.stop)
        pid = controller.start().process.pid
        stack.callback(controller.stop)
        wait.until(agents.watch.items, "the first offer", timeout=_PATIENCE)
        figures.cpu_to_start, writes, began = usage.cpu_seconds(pid), usage.api_writes(plane), time.monotonic()
        agents.serve(figures.visits)
        figures.seconds, figures.writes = time.monotonic() - began, usage.api_writes(plane) - writes
        figures.cpu_for_visits = usage.cpu_seconds(pid) - figures.cpu_to_start
        figures.most_open, figures.controller_mib = max(sizes), usage.peak_mib(pid)
    assert figures.most_open <= budget, f"{figures.most_open} visits were open under a budget of {budget}"
    return figures


def _settings():
    spec = {"maintenance": {"budgets": [{"maxUnavailable": f"{BUDGET_PERCENT}%"}], "soak": "0s"}}
    metadata = {"name": "site", "namespace": controllers.NAMESPACE}
    return {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": metadata, "spec": spec}


def _config(number):
    params = {"path": f"/etc/config-{number}", "content": "a"}
    return samples.nodeconfig(f"config-{number}", params=params, disruption="Reboot")
