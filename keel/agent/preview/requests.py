"""The NodePlans that wait for an answer, and for how long they do."""

import dataclasses
import functools
import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from keel.agent.inputs.namespaces import NamespaceWatches
from keel.api.v1 import nodeplan
from keel.api.v1.nodeplan import NodePlanSpec
from keel.errors import CancelledError
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.kube.watch import Watch

_LONGEST_PAUSE = 8

T = TypeVar("T")


@dataclass(frozen=True)
class PlanRequest:
    namespace: str
    name: str
    uid: str
    spec: NodePlanSpec
    deadline: float = dataclasses.field(compare=False)
    """By the monotonic clock."""


class PlanRequests:
    def __init__(
        self, client: Client, namespaces: Sequence[str], stopping: threading.Event, on_change: Callable[[str], None]
    ) -> None:
        self._stopping = stopping
        watch = functools.partial(Watch, client, resources.PLANS, transform=self._reduce, on_change=on_change)
        self.watches = NamespaceWatches(namespaces, watch)

    def uids(self) -> set[str]:
        return {each["request"].uid for each in self.watches.items().values()}

    def current(self, namespace: str, name: str) -> PlanRequest | None:
        cached = self.watches.get(f"{namespace}/{name}")
        return cached["request"] if cached and time.monotonic() < cached["request"].deadline else None

    def is_over(self, request: PlanRequest) -> bool:
        return self._stopping.is_set() or self.current(request.namespace, request.name) != request

    def persist(self, request: PlanRequest, call: Callable[[], T]) -> T:
        """Make the call, and retry while the API server is busy, since thousands of agents answer at once."""
        pause = 1.0
        while not self.is_over(request):
            try:
                return call()
            except ApiError as error:
                if error.status is not None and error.status < 500 and error.status != 429:
                    raise
                self._stopping.wait(error.retry_after + pause * random.uniform(0.5, 1.5))
                pause = min(2 * pause, _LONGEST_PAUSE)
        raise CancelledError

    def _reduce(self, raw: Object) -> Object:
        """Give the request a deadline. One that comes over a healthy watch is new, whatever this node's clock says."""
        metadata, spec = raw["metadata"], NodePlanSpec.model_validate(raw["spec"])
        life = (nodeplan.expiry(raw) - datetime.now(UTC)).total_seconds()
        watch = self.watches.covering(metadata["namespace"])
        life = spec.ttl_seconds if watch and watch.is_healthy() else min(life, spec.ttl_seconds)
        request = PlanRequest(metadata["namespace"], metadata["name"], metadata["uid"], spec, time.monotonic() + life)
        return {"request": request}
