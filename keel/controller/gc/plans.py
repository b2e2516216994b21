"""Deleting the NodePlans that a killed `keel plan` has left. The garbage collector then takes their results."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import structlog

from keel.api.v1 import nodeplan
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.kube.watch import Watch

_PAUSE_SECONDS = 1
_RETRY_SECONDS = 30

log = structlog.get_logger()


class Sweeper:
    def __init__(self, client: Client, may_write: Callable[[], bool]) -> None:
        self._client = client
        self._may_write = may_write
        self._watch = Watch(client, resources.PLANS, transform=_reduce, on_change=lambda _: None)

    def run(self, stopping: threading.Event) -> None:
        self._watch.start()
        pause = _PAUSE_SECONDS
        while not stopping.wait(pause):
            try:
                self._sweep()
                pause = _PAUSE_SECONDS
            except ApiError as error:
                if pause != _RETRY_SECONDS:
                    log.warning("an expired plan was not deleted", reason=error.reason, message=error.message)
                pause = _RETRY_SECONDS
        self._watch.stop()

    def _sweep(self) -> None:
        for key, plan in self._watch.items().items():
            if datetime.now(UTC) > plan["deadline"] and self._may_write():
                namespace, _, name = key.partition("/")
                try:
                    self._client.delete(resources.PLANS, name, namespace=namespace)
                except ApiError as error:
                    if error.status != 404:
                        raise


def _reduce(raw: Object) -> Object:
    if raw["metadata"].get("deletionTimestamp"):
        return {"deadline": datetime.max.replace(tzinfo=UTC)}
    # It is kept as long again, so that a clock that is ahead takes no plan from under its author.
    return {"deadline": nodeplan.expiry(raw) + timedelta(seconds=raw["spec"]["ttlSeconds"])}
