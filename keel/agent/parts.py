"""The pieces of an agent that outlive a pass, and how they are connected."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from keel import metrics
from keel.agent.heartbeat import Heartbeat
from keel.agent.history import History
from keel.agent.inputs.configs import Configs
from keel.agent.inputs.drift import Drift
from keel.agent.inputs.listing import Listing
from keel.agent.inputs.node import NodeKeeper
from keel.agent.metrics import Metrics
from keel.agent.rollout.admissions import ClusterAdmissions
from keel.agent.rollout.completed import CompletedRevisions
from keel.agent.rollout.maintenance import MaintenanceClient
from keel.agent.rollout.tickets import Grants
from keel.agent.spread import FleetSize
from keel.agent.status.events import Events
from keel.agent.status.publisher import Publisher
from keel.agent.status.report_store import ReportStore
from keel.agent.status.status_store import StatusStore
from keel.agent.status.stores import EntryStore
from keel.api.v1.nodereport import StatusMode
from keel.bundles import store as bundle_store
from keel.bundles.fetcher import Fetcher
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from keel.kube import triggers
from keel.kube.client import Client
from keel.kube.keelconfigs import KeelConfigs, Location
from keel.kube.triggers import Triggers
from keel.reconcile.maintenance.requests import Requests
from keel.reconcile.settings import Settings
from keel.schedule import Schedule
from keel.state.journal import Journal
from keel.state.originals import Originals

SWEEP = ""
"""The key that asks for the journal to be cleared of deleted NodeConfigs."""
PLAN = "/plan"
"""The key that says that a plan waits to be checked."""
STORES: dict[StatusMode, type[EntryStore]] = {"nodes": StatusStore, "reports": ReportStore}


@dataclass(frozen=True)
class Options:
    node_name: str
    namespaces: Sequence[str]
    facts_interval: timedelta
    http_address: str | None
    keelconfigs: Location
    status_mode: StatusMode


class Parts:
    def __init__(self, options: Options, settings: Settings, client: Client, stopping: threading.Event) -> None:
        name, journal = options.node_name, Journal(settings.state_dir)
        self.stopping = stopping
        self.state_dir = settings.state_dir
        self.schedule = schedule = Schedule()
        self.node = node = NodeKeeper(client, name, settings.root, options.facts_interval, self.queue_all)
        self.keelconfigs = KeelConfigs(client, options.keelconfigs, lambda: schedule.add(SWEEP))
        self.listing = listing = Listing(client, name, options.namespaces, schedule.add, self.keelconfigs.catch_up)
        store = STORES[options.status_mode](client, listing, node.uid)
        self.publisher = Publisher(store, listing, is_awaited=lambda: bool(node.view and node.view.unconfigured))
        self.events = Events(client, name, store.events_sampled_from)
        self.configs = Configs(listing, self.keelconfigs, self.publisher)
        self.triggers = Triggers(client, schedule.add, with_values=True)
        grants = Grants(client, name, schedule.add)
        self.admissions = ClusterAdmissions(grants, CompletedRevisions(client, self.keelconfigs, schedule.add), node)
        cluster = MaintenanceClient(client, name, grants, node, self.keelconfigs, schedule)
        self.maintenance = Requests(settings.state_dir, cluster, self.admissions)
        watches = {"nodes": node.is_healthy, "nodeconfigs": listing.is_healthy, "configmaps": self.triggers.is_healthy}
        self.metrics = Metrics(
            metrics.registry(watches),
            queue_depth=schedule.overdue,
            unsent=self.publisher.unsent,
            paused=lambda: bool(node.view and node.view.paused),
        )
        self.history = History(journal)
        self.heartbeat = Heartbeat(settings.timeout)
        self.drift = Drift(settings.root, journal, schedule)
        self.originals = Originals(settings.state_dir)
        downloader = Downloader(functools.partial(triggers.read_once, client), settings.root)
        self.fetcher = Fetcher(Store(settings.state_dir / bundle_store.DIRECTORY), downloader, schedule.add)
        self.root = settings.root
        self.fleet_size = FleetSize(settings.state_dir)

    def queue_all(self, delay: timedelta = timedelta(0)) -> None:
        for key in (SWEEP, *self.listing.known()):
            self.schedule.add(key, delay)
