"""The controller's start-up, threads and stop."""

import contextlib
import functools
import gc
import socket
import time
import uuid
from dataclasses import dataclass
from datetime import timedelta

import structlog

import keel
from keel import metrics, probes
from keel.api.effective.merge import SetError
from keel.api.v1.nodereport import StatusMode
from keel.controller import keelconfigs, worker
from keel.controller.cache.caches import Caches
from keel.controller.gc import plans
from keel.controller.maintenance.reconciler import Options as MaintenanceOptions
from keel.controller.metrics import MaintenanceMetrics, StatusMetrics
from keel.controller.status import modes
from keel.controller.worker import Worker
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.keelconfigs import Location
from keel.kube.lease import Elector, Timing
from keel.schedule import Schedule
from keel.service import Lifetime

LEASE_NAME = "keel-controller"
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# Changes that come this close together are judged once.
_GATHER = timedelta(milliseconds=200)
_FINISH_SECONDS = 10

log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    lease_namespace: str
    timing: Timing
    status_interval: timedelta
    http_address: str | None
    keelconfigs: Location
    status_mode: StatusMode
    maintenance: MaintenanceOptions


class Controller:
    def __init__(self, options: Options, reader: Client, writer: Client) -> None:
        """`writer` must give up on a request after `options.timing.request_timeout`."""
        self._options = options
        self._reader = reader
        self._lifetime = Lifetime()
        mode = modes.BY_NAME[options.status_mode]
        self._schedule = Schedule()
        queue = functools.partial(self._schedule.add, delay=_GATHER)
        self._caches = Caches(reader, options.keelconfigs, queue, needs_reports=mode.needs_reports)
        # A restarted container keeps its host name, but must not inherit the lease.
        self._identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:12]}"
        self._elector = Elector(
            writer,
            options.lease_namespace,
            LEASE_NAME,
            self._identity,
            options.timing,
            on_elected=lambda: self._schedule.add(worker.ELECTED),
        )
        new_mode = functools.partial(mode, options.status_interval)
        self._worker = Worker(writer, self._caches, self._schedule, self._may_write, new_mode, options.maintenance)

    def run(self) -> bool:
        """Work until SIGTERM or SIGINT. Return False if a thread's crash ended it instead.

        Raises:
            SetError: The KeelConfigs do not load.
        """
        self._lifetime.stop_on_signals()
        # A decision makes an object for each request, and each collection that those set off walks the caches too.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        registry = metrics.registry(self._caches.health)
        statuses, states = self._worker.reconciler.statuses, self._worker.rollouts.store.remembered
        registry.register(StatusMetrics(self._elector.is_leader, statuses, states))
        registry.register(MaintenanceMetrics(self._elector.is_leader, self._worker.visits, self._reader.now))
        checks = {"/healthz": self._lifetime.unhealthy, "/readyz": self._unready}
        probes.serve(self._options.http_address, checks, registry)
        log.info("controller started", identity=self._identity, version=keel.__version__)
        self._caches.start()
        try:
            self._caches.keelconfigs.load(self._lifetime.stopping)
        except SetError:
            with contextlib.suppress(ApiError):  # No controller may be left to say why.
                keelconfigs.report(self._reader, self._caches.keelconfigs)
            raise
        threads = [self._lifetime.spawn("worker", self._worker.run), self._lifetime.spawn("lease", self._compete)]
        self._lifetime.spawn("plans", lambda: plans.sweep(self._reader, self._may_write, self._lifetime.stopping))
        self._lifetime.stopping.wait()
        self._schedule.close()
        deadline = time.monotonic() + _FINISH_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        if not any(thread.is_alive() for thread in threads):  # Otherwise a write may be under way: let the lease lapse.
            self._elector.release()
        self._caches.stop()
        log.info("controller stopped")
        return not self._lifetime.crashed

    def _compete(self) -> None:
        # One that cannot list the cluster would only keep the lease from one that can.
        while self._caches.unready() and not self._lifetime.stopping.wait(_GATHER.total_seconds()):
            pass
        self._elector.run(self._lifetime.stopping)

    def _may_write(self) -> bool:
        return self._elector.is_leader() and not self._lifetime.stopping.is_set()

    def _unready(self) -> str | None:
        error = self._elector.error
        return self._caches.unready() or (error.message if error else None)
