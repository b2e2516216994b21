"""Tells of each visit's progress, in the log and in Events on its Node. An Event that is refused is dropped."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import structlog

from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec, Visit
from keel.api.v1.nodeadmission import Stage
from keel.controller.maintenance import model, stages
from keel.controller.writing import NotYetError
from keel.kube import events
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import EVENTS, Object

NODE_DELETED = "NodeDeleted"
# Where the Events of objects that have no namespace go.
_NAMESPACE = "default"
_MOST_UNSENT = 1000

log = structlog.get_logger()


@dataclass(frozen=True)
class News:
    reason: str
    message: str
    warning: bool = False


def news(before: Visit | None, after: Visit | None) -> Iterator[News]:
    if before is None or after is None:
        if after:
            yield News("MaintenanceOffered", f"{after.disruption} for {', '.join(after.configs)}.")
        elif before:
            result = before.result or NODE_DELETED
            yield News("MaintenanceEnded", f"The result is {result}.", warning=result != model.SUCCEEDED)
        return
    if after.cordoned_at and not before.cordoned_at:
        yield News("Draining", "The Node is cordoned, and its pods are being evicted.")
    if after.granted and not before.granted:
        yield News("MaintenanceStarted", f"The agent may now apply {', '.join(after.configs)}.")
    if after.agent_stage == Stage.REBOOTING != before.agent_stage:
        yield News("Rebooting", "The agent reboots the host.")
    gave_up = after.stage == Stage.RESTORING != before.stage and not after.granted
    if after.reason != before.reason and after.reason in (*model.PROBLEMS, stages.VOLUMES_IN_USE):
        yield News(after.reason, after.message, warning=True)
    elif gave_up:
        yield News("MaintenanceCancelled", f"{after.reason}: {after.message}", warning=True)


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._unsent: queue.Queue[Object] = queue.Queue(_MOST_UNSENT)
        self._sender = threading.Thread(target=self._send, name="events", daemon=True)

    def tell(self, before: ClusterMaintenanceSpec, after: ClusterMaintenanceSpec) -> None:
        """Never blocks."""
        for name, visit in (before.visits | after.visits).items():
            for each in news(before.visits.get(name), after.visits.get(name)):
                (log.warning if each.warning else log.info)(
                    "maintenance", node=name, reason=each.reason, message=each.message
                )
                with contextlib.suppress(queue.Full):
                    self._unsent.put_nowait(_event(name, visit.node_uid, each))
        if self._sender.ident is None:
            self._sender.start()

    def _send(self) -> None:
        while True:
            try:
                self._client.create(EVENTS, self._unsent.get(), namespace=_NAMESPACE)
            except (ApiError, NotYetError) as error:
                log.debug("an event was dropped", error=str(error))


def _event(name: str, uid: str, told: News) -> Object:
    return events.body(
        {"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid},
        reason=told.reason,
        note=told.message,
        warning=told.warning,
        action="Maintenance",
        component="controller",
        instance="keel-controller",
    )
