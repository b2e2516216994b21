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


def sweep(client: Client, may_write: Callable[[], bool], stopping: threading.Event) -> None:
    """Delete each NodePlan once it has been seen for twice its TTL. No two clocks have to agree for that."""
    # An install from before plans lacks the CRD or the right, and has nothing to be warned of.
    while client.refuses_to_list(resources.PLANS):
        if stopping.wait(_LOOK_FOR_THEM_SECONDS):
            return
    watch = Watch(client, resources.PLANS, transform=_reduce)
    watch.start()
    deadlines: dict[str, float] = {}
    pause = _PAUSE_SECONDS
    while not stopping.wait(pause):
        plans, now = watch.items(), time.monotonic()
        deadlines = {each["uid"]: deadlines.get(each["uid"], now + each["life"]) for each in plans.values()}
        try:
            for key, plan in plans.items():
                if now > deadlines[plan["uid"]] and not plan["deleting"] and may_write():
                    namespace, _, name = key.partition("/")
                    with Ignoring(404):
                        client.delete(resources.PLANS, name, namespace=namespace)
            pause = _PAUSE_SECONDS
        except ApiError as error:
            if pause != _RETRY_SECONDS:
                log.warning("an expired plan was not deleted", reason=error.reason, message=error.message)
            pause = _RETRY_SECONDS
    watch.stop()


def _reduce(raw: Object) -> Object:
    metadata = raw["metadata"]
    return {"uid": metadata["uid"], "life": 2 * raw["spec"]["ttlSeconds"], "deleting": "deletionTimestamp" in metadata}
