"""The agent's start-up, threads and stop."""

import contextlib
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import structlog

import keel
from keel import metrics, probes
from keel.agent import worker
from keel.agent.heartbeat import Heartbeat
from keel.agent.history import History
from keel.agent.inputs.configs import Configs
from keel.agent.inputs.drift import Drift
from keel.agent.inputs.listing import Listing
from keel.agent.inputs.node import NodeKeeper
from keel.agent.metrics import Metrics
from keel.agent.parts import Parts
from keel.agent.preview.responder import PlanResponder
from keel.agent.rollout.admissions import ClusterAdmissions
from keel.agent.rollout.completed import CompletedRevisions
from keel.agent.rollout.tickets import Grants, TicketBook
from keel.agent.spread import FleetSize
from keel.agent.status.events import Events
from keel.agent.status.publisher import Publisher
from keel.agent.status.report_store import ReportStore
from keel.agent.status.status_store import StatusStore
from keel.agent.status.stores import EntryStore
from keel.api.v1.nodereport import StatusMode
from keel.engine.runner import Engine
from keel.engine.warm import Servers
from keel.errors import KeelError
from keel.host import access
from keel.host.systemd import Systemd
from keel.kube.client import Client
from keel.kube.keelconfigs import KeelConfigs, Location
from keel.kube.triggers import Triggers
from keel.reconcile.preview.run import Previewer
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.settings import Settings
from keel.registry.catalog import Registry
from keel.schedule import Schedule
from keel.service import Lifetime
from keel.state.journal import Journal
from keel.state.originals import Originals

# Together they stay well inside a pod's default grace period of 30 seconds.
_FINISH_SECONDS = 5
_CANCEL_SECONDS = 5
_FLUSH_SECONDS = 3

STORES: dict[StatusMode, type[EntryStore]] = {"nodes": StatusStore, "reports": ReportStore}

log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    node_name: str
    namespaces: Sequence[str]
    facts_interval: timedelta
    http_address: str | None
    keelconfigs: Location
    status_mode: StatusMode


def check_host(root: Path, *, in_cluster: bool) -> None:
    """Name what the pod lacks. Without the host's root every success would be false, so that alone is fatal."""
    for problem in access.problems(root):
        if problem.reason == "HostRootMissing":
            raise problem
        log.warning("the agent's access to the host is limited", reason=problem.reason, message=problem.message)
    if in_cluster and not os.path.ismount(root):
        raise KeelError(
            reason="HostRootMissing",
            message=f"{root} is a directory of the container, not a mount. Mount the host's / there with a hostPath.",
        )


class Agent:
    def __init__(
        self, options: Options, settings: Settings, registry: Registry, client: Client, servers: Servers | None = None
    ) -> None:
        self._options = options
        self._lifetime = Lifetime()
        self._cancelled = threading.Event()
        self._engine = Engine(
            settings.root, state_dir=settings.state_dir, roles_paths=registry.roles_paths, servers=servers
        )
        schedule, journal = Schedule(), Journal(settings.state_dir)
        node = NodeKeeper(client, options.node_name, settings.root, options.facts_interval, self._reconsider_all)
        self._keelconfigs = KeelConfigs(client, options.keelconfigs, lambda: schedule.add(worker.SWEEP))
        listing = Listing(client, options.node_name, options.namespaces, schedule.add, self._keelconfigs.catch_up)
        store = STORES[options.status_mode](client, listing, node.uid)
        publisher = Publisher(store, listing, is_awaited=lambda: bool(node.view and node.view.unconfigured))
        configs = Configs(listing, self._keelconfigs, publisher)
        triggers = Triggers(client, schedule.add, with_values=True)
        watches = {"nodes": node.is_healthy, "nodeconfigs": listing.is_healthy, "configmaps": triggers.is_healthy}
        admissions = ClusterAdmissions(
            TicketBook(Grants(client, options.node_name, schedule.add)), CompletedRevisions(client, schedule.add), node
        )
        self._parts = Parts(
            node=node,
            configs=configs,
            triggers=triggers,
            publisher=publisher,
            events=Events(client, options.node_name, store.events_sampled_from),
            metrics=Metrics(
                metrics.registry(watches),
                queue_depth=schedule.overdue,
                unsent=publisher.unsent,
                paused=lambda: bool(node.view and node.view.paused),
            ),
            history=History(journal),
            heartbeat=Heartbeat(settings.timeout),
            drift=Drift(settings.root, journal, schedule),
            admissions=admissions,
            originals=Originals(settings.state_dir),
            fleet_size=FleetSize(settings.state_dir),
            schedule=schedule,
            systemd=Systemd(settings.root, lambda: False),
            stopping=self._lifetime.stopping,
        )
        reconciler = Reconciler(
            settings, registry, self._engine, self._parts.heartbeat.with_each(self._cancelled.is_set), admissions
        )
        stateless = Engine(settings.root, state_dir=None, roles_paths=registry.roles_paths, servers=servers)
        self._plans = PlanResponder(
            client,
            options.node_name,
            options.namespaces,
            self._parts,
            Previewer(settings, registry, stateless),
            wake_worker=lambda: schedule.add(worker.PLAN),
        )
        self._worker = worker.Worker(settings, reconciler, self._parts, self._plans.check)

    def run(self) -> bool:
        """Work until SIGTERM or SIGINT. Return False if a thread's crash ended it instead.

        Raises:
            SetError: The KeelConfigs do not load.
        """
        self._lifetime.stop_on_signals()
        checks = {"/healthz": self._unhealthy, "/readyz": self._unready}
        probes.serve(self._options.http_address, checks, self._parts.metrics.registry)
        log.info("agent started", node=self._options.node_name, version=keel.__version__)
        with contextlib.closing(self._engine):
            self._spread_the_start()
            self._lifetime.spawn("nodeconfigs", self._parts.configs.listing.run)
            self._lifetime.spawn("facts", self._parts.node.run)
            self._lifetime.spawn("status", self._parts.publisher.run)
            self._lifetime.spawn("events", self._parts.events.run)
            self._lifetime.spawn("drift", self._parts.drift.watcher.run)
            self._lifetime.spawn("plans", self._plans.run)
            working = self._lifetime.spawn("worker", self._worker.run)
            try:
                self._keelconfigs.load(self._lifetime.stopping)
                self._lifetime.stopping.wait()
            finally:
                self._stop(working)
        log.info("agent stopped")
        return not self._lifetime.crashed

    def _spread_the_start(self) -> None:
        if seconds := self._parts.fleet_size.start_delay().total_seconds():
            log.info("waiting, so that a large fleet does not start all at once", seconds=round(seconds, 1))
            self._lifetime.stopping.wait(seconds)

    def _stop(self, working: threading.Thread) -> None:
        self._parts.schedule.close()
        working.join(_FINISH_SECONDS)
        self._cancelled.set()
        working.join(_CANCEL_SECONDS)
        self._parts.publisher.stop(_FLUSH_SECONDS)
        parts = self._parts
        for each in (
            parts.node,
            parts.configs.listing,
            self._keelconfigs,
            parts.triggers,
            self._plans,
            parts.admissions,
        ):
            each.stop()

    def _reconsider_all(self) -> None:
        for key in (worker.SWEEP, *self._parts.configs.known()):
            self._parts.schedule.add(key)

    def _unhealthy(self) -> str | None:
        return self._lifetime.unhealthy() or self._parts.heartbeat.stuck()

    def _unready(self) -> str | None:
        return self._parts.node.unready() or self._parts.configs.unready()
