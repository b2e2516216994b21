"""Leader election by a Lease. No clock is ever compared with another machine's.

A leader that cannot renew begins no write after the renew deadline. The gap between that and the Lease's duration is
the timeout of each write, so none outlasts its leadership.
"""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog

from keel.errors import InputError
from keel.kube.client import Client
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import LEASES, Object

_LONGEST = timedelta(days=1)

log = structlog.get_logger()


@dataclass(frozen=True)
class Timing:
    duration: timedelta
    """How long another candidate must see the Lease unchanged before it takes it."""
    renew_deadline: timedelta
    """How long a renewal lets the leader begin writes."""
    retry_period: timedelta

    def __post_init__(self) -> None:
        if not self.retry_period < self.renew_deadline < self.duration <= _LONGEST:
            raise InputError(
                reason="InvalidLeaseTiming",
                message="The lease's times do not fit. Make --lease-retry-period shorter than --lease-renew-deadline, "
                "that shorter than --lease-duration, and that at most 24h.",
            )

    @property
    def request_timeout(self) -> float:
        """The seconds left, at the least, between the start of a leader's write and another's takeover."""
        return (self.duration - self.renew_deadline).total_seconds()


class Elector:
    """Competes for one Lease, and calls `on_elected` whenever `is_leader` turns true."""

    def __init__(
        self, client: Client, namespace: str, name: str, identity: str, timing: Timing, on_elected: Callable[[], None]
    ) -> None:
        self.error: ApiError | None = None
        self._client = client
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._timing = timing
        self._on_elected = on_elected
        self._lock = threading.Lock()
        self._leading_until = 0.0
        self._announced = False
        self._seen: Object | None = None
        self._seen_at = 0.0

    def is_leader(self) -> bool:
        """Tell whether a write may begin now. The answer expires on time even while a renewal hangs."""
        with self._lock:
            return time.monotonic() < self._leading_until

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._compete()
                self.error = None
            except ApiError as error:
                if error.status != 409:  # Another candidate wrote first.
                    self._complain(error)
            if self._announced and not self.is_leader():
                self._announced = False
                log.warning("stopped leading", identity=self._identity)
            stopping.wait(self._timing.retry_period.total_seconds() * random.uniform(0.8, 1))

    def release(self) -> None:
        """Let another lead at once. Call it after `run` has returned, and the last write has ended."""
        self._step_down()
        try:
            lease = self._read()
            if lease and _holder(lease) == self._identity:
                free = lease | {"spec": lease["spec"] | {"holderIdentity": ""}}
                self._client.replace(LEASES, free, namespace=self._namespace)
                log.info("released the lease", identity=self._identity)
        except ApiError as error:
            self._complain(error)

    def _compete(self) -> None:
        lease = self._read()
        if lease and (self._seen is None or lease.get("spec") != self._seen.get("spec")):
            self._seen, self._seen_at = lease, time.monotonic()
        if lease and _holder(lease) != self._identity:
            self._step_down()
        # The holder of a Lease that was deleted may still be at work, so the last one seen counts.
        if self._seen and self._is_held_by_another(self._seen):
            return
        sent_at = time.monotonic()
        store = self._client.replace if lease else self._client.create
        store(LEASES, self._claimed(lease), namespace=self._namespace)
        with self._lock:
            was_leader = time.monotonic() < self._leading_until
            self._leading_until = sent_at + self._timing.renew_deadline.total_seconds()
        if not was_leader:
            self._announced = True
            log.info("started leading", identity=self._identity)
            self._on_elected()

    def _is_held_by_another(self, lease: Object) -> bool:
        if _holder(lease) in ("", self._identity):
            return False
        seconds: float = lease["spec"].get("leaseDurationSeconds") or self._timing.duration.total_seconds()
        return time.monotonic() < self._seen_at + seconds

    def _claimed(self, lease: Object | None) -> Object:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = lease or LEASES.body({"name": self._name}, {})
        spec = dict(lease.get("spec") or {})
        if _holder(lease) != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        rounded_up = -(-self._timing.duration // timedelta(seconds=1))
        spec |= {"holderIdentity": self._identity, "renewTime": now, "leaseDurationSeconds": rounded_up}
        return lease | {"spec": spec}

    def _read(self) -> Object | None:
        with Ignoring(404):
            return self._client.get(LEASES, self._name, namespace=self._namespace)
        return None

    def _step_down(self) -> None:
        with self._lock:
            self._leading_until = 0.0

    def _complain(self, error: ApiError) -> None:
        if self.error is None or self.error.reason != error.reason:
            log.warning("the lease cannot be used", reason=error.reason, message=error.message)
        self.error = error


def _holder(lease: Object) -> str:
    return (lease.get("spec") or {}).get("holderIdentity") or ""
