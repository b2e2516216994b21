"""The agent's own Node, and the snapshot of facts that is kept fresh from it."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import structlog

from keel.api import progress
from keel.api.logrecords import HostFactsRead
from keel.api.v1 import annotations
from keel.api.v1.nodeconfig import NodeConfig
from keel.errors import KeelError
from keel.facts import collect, usage
from keel.facts.snapshot import ClusterFacts, Facts
from keel.host import facts as host_facts
from keel.kube import cluster, resources
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.kube.watch import Watch
from keel.reconcile.select import decide

_LONGEST_RETRY = timedelta(seconds=30)

log = structlog.get_logger()


@dataclass(frozen=True)
class NodeView:
    uid: str
    boot_id: str
    """From the host's own /proc: the Node's status can lag behind a reboot."""
    facts: Facts
    paused: bool
    created: datetime
    unconfigured: bool
    """Whether it has the taint that keeps pods off a new Node."""

    def as_read_by(self, config: NodeConfig | KeelError) -> "NodeView":
        """Return the view without the facts that change often, unless the config reads them."""
        spec = config.spec.model_dump_json() if isinstance(config, NodeConfig) else ""
        return replace(self, facts=usage.as_read(self.facts, spec))


class NodeKeeper:
    """Keeps `view` up to date. It is None until the first collection, then the latest good one."""

    def __init__(
        self, client: Client, name: str, root: Path, interval: timedelta, on_change: Callable[[], None]
    ) -> None:
        self.view: NodeView | None = None
        self._client = client
        self._name = name
        self._root = root
        self._interval = interval
        self._on_change = on_change
        self._cluster: ClusterFacts | None = None
        self._host: collect.HostFacts | None = None
        self._problem = "Facts have not been collected yet."
        self._wake = threading.Event()
        self._stopped = False
        self._watch = Watch(client, resources.NODES, name=name, transform=_reduce, on_change=lambda _: self._wake.set())

    def unready(self) -> str | None:
        if self.view:
            return None
        return self._watch.error.message if self._watch.error else self._problem

    def uid(self) -> str | None:
        """Return the Node's UID. Unlike `view`, this is None once the Node has been deleted."""
        node = self._watch.get(self._name)
        return node["metadata"]["uid"] if node else None

    def is_healthy(self) -> bool:
        return self._watch.is_healthy()

    def reaches_cluster(self) -> bool:
        """Return whether a new connection gets an answer, even a refusal. An open one can outlive a bad change."""
        self._client.close()
        try:
            self._client.version()
        except ApiError as error:
            return error.status is not None and error.status < 500
        return True

    def run(self) -> None:
        self._watch.start()
        self._wake.wait()
        failures = 0
        while not self._stopped:
            self._wake.clear()
            try:
                self._refresh()
                failures = 0
            except KeelError as error:
                if not failures or error.message != self._problem:
                    log.warning("facts were not collected", reason=error.reason, message=error.message)
                self._problem = error.message
                failures += 1
            pause = min(decide.backoff(failures), _LONGEST_RETRY) if failures else self._interval
            self._wake.wait(min(pause.total_seconds(), threading.TIMEOUT_MAX))

    def stop(self) -> None:
        self._stopped = True
        self._watch.stop()
        self._wake.set()

    def _refresh(self) -> None:
        node = self._watch.get(self._name)
        if node is None:
            raise KeelError(
                reason="NodeNotFound", message=f'There is no Node "{self._name}". Check --node-name or NODE_NAME.'
            )
        if self._cluster is None:
            self._cluster = cluster.cluster_facts(self._client)
        host = host_facts.read(self._root)
        if host != self._host:  # `keel facts --node` has no other way to learn these.
            disks = json.dumps([each.model_dump(by_alias=True, exclude_defaults=True) for each in host.disks])
            record = HostFactsRead(**vars(host) | {"disks": disks}, server_url=self._cluster.server_url)
            log.info(record.event, **record.fields())
            self._host = host
        facts = Facts(node=collect.node_facts(node, host), cluster=self._cluster)
        paused = annotations.is_paused(node["metadata"].get("annotations", {}))
        created = datetime.fromisoformat(node["metadata"]["creationTimestamp"])
        view = NodeView(node["metadata"]["uid"], host.boot_id, facts, paused, created, progress.is_unconfigured(node))
        if view != self.view:
            self.view = view
            self._on_change()


def _reduce(raw: Object) -> Object:
    raw["metadata"].pop("managedFields", None)
    raw.get("status", {}).pop("images", None)
    return raw
