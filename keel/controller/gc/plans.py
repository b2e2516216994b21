"""Deleting the NodePlans that a killed `keel plan` has left. The garbage collector then takes their results."""

import threading
import time
from collections.abc import Callable

import structlog

from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object
from keel.kube.watch import Watch

_PAUSE_SECONDS = 1
_RETRY_SECONDS = 30
_LOOK_FOR_THEM_SECONDS = 60

log = structlog.get_logger()


class Sweeper:
    """Deletes a NodePlan once it has seen it for twice its TTL. No two clocks have to agree for that."""

    def __init__(self, client: Client, may_write: Callable[[], bool]) -> None:
        self._client = client
        self._may_write = may_write
        self._watch = Watch(client, resources.PLANS, transform=_reduce)
        self._deadlines: dict[str, float] = {}

    def run(self, stopping: threading.Event) -> None:
        # An install from before plans lacks the CRD or the right, and has nothing to be warned of.
        while self._client.refuses_to_list(resources.PLANS):
            if stopping.wait(_LOOK_FOR_THEM_SECONDS):
                return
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
        plans, now = self._watch.items(), time.monotonic()
        self._deadlines = {each["uid"]: self._deadlines.get(each["uid"], now + each["life"]) for each in plans.values()}
        for key, plan in plans.items():
            if now > self._deadlines[plan["uid"]] and not plan["deleting"] and self._may_write():
                namespace, _, name = key.partition("/")
                with Ignoring(404):
                    self._client.delete(resources.PLANS, name, namespace=namespace)


def _reduce(raw: Object) -> Object:
    metadata = raw["metadata"]
    return {"uid": metadata["uid"], "life": 2 * raw["spec"]["ttlSeconds"], "deleting": "deletionTimestamp" in metadata}
