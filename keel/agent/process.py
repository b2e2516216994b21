"""The agent's start-up, threads and stop."""

import contextlib
import os
import threading
from pathlib import Path

import structlog

import keel
from keel import probes
from keel.agent import worker
from keel.agent.inputs.roles import Roles
from keel.agent.parts import Options, Parts
from keel.agent.preview.responder import PlanResponder
from keel.engine.runner import Engine
from keel.engine.warm import Servers
from keel.errors import KeelError
from keel.host import access
from keel.kube.client import Client
from keel.reconcile.preview.run import Previewer
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.settings import Settings
from keel.registry.catalog import Registry
from keel.service import Lifetime

# Together they stay well inside a pod's default grace period of 30 seconds.
_FINISH_SECONDS = 5
_CANCEL_SECONDS = 5
_FLUSH_SECONDS = 3

log = structlog.get_logger()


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
        self._parts = parts = Parts(options, settings, client, self._lifetime.stopping)
        cancelled = parts.heartbeat.with_each(self._cancelled.is_set)
        reconciler = Reconciler(
            settings, registry, self._engine, cancelled, parts.admissions, parts.fetcher, parts.maintenance
        )
        stateless = Engine(settings.root, state_dir=None, roles_paths=registry.roles_paths, servers=servers)
        self._roles = roles = Roles(registry, parts.schedule)
        self._plans = PlanResponder(client, options, parts, lambda: Previewer(settings, roles.registry, stateless))
        self._worker = worker.Worker(settings, reconciler, self._parts, roles, self._plans.check, self._engine.start)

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
            self._lifetime.spawn("nodeconfigs", self._parts.listing.run)
            self._lifetime.spawn("facts", self._parts.node.run)
            self._lifetime.spawn("status", self._parts.publisher.run)
            self._lifetime.spawn("events", self._parts.events.run)
            self._lifetime.spawn("drift", self._parts.drift.watcher.run)
            self._lifetime.spawn("roles", self._roles.watcher.run)
            self._lifetime.spawn("plans", self._plans.run)
            working = self._lifetime.spawn("worker", self._worker.run)
            try:
                self._parts.keelconfigs.load(self._lifetime.stopping)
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
        parts = self._parts
        parts.schedule.close()
        working.join(_FINISH_SECONDS)
        self._cancelled.set()
        working.join(_CANCEL_SECONDS)
        parts.publisher.stop(_FLUSH_SECONDS)
        for each in (parts.node, parts.listing, parts.keelconfigs, parts.triggers, parts.admissions, self._plans):
            each.stop()

    def _unhealthy(self) -> str | None:
        return self._lifetime.unhealthy() or self._parts.heartbeat.stuck()

    def _unready(self) -> str | None:
        return self._parts.node.unready() or self._parts.configs.unready()
