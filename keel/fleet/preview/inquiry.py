"""Asking the agents about a change, hearing their answers, and leaving nothing behind.

Each namespace gets a NodePlan, and each agent answers with a NodePlanResult. Deleting them cancels the checks that
still run. If the command is killed, the plan expires after its timeout, and the controller deletes it later.
"""

import functools
import math
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import timedelta

from keel.api.v1 import nodeplan
from keel.api.v1.nodeplan import NodePlanResultSpec, NodePlanSpec, Prediction
from keel.fleet.preview.change import Part
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.kube.watch import Watch

Answers = dict[tuple[str, str], tuple[Prediction, ...]]
"""By namespace and node."""

_ALL_DIFF_BYTES = 64 * 1024 * 1024  # What one plan may add to etcd.
_LEAST_DIFF_BYTES = 4 * 1024
_PROGRESS_SECONDS = 0.2


class Inquiry:
    def __init__(self, client: Client, parts: Sequence[Part], awaited: set[tuple[str, str]]) -> None:
        self._client = client
        self._parts = parts
        self._awaited = awaited
        self._name = f"plan-{uuid.uuid4().hex[:16]}"
        self._sent: list[str] = []
        self._watches: list[Watch] = []
        self._answers: Answers = {}
        self._distinct: dict[Prediction, Prediction] = {}
        self._complete = threading.Event()

    def ask(self, timeout: timedelta, on_progress: Callable[[int], None]) -> Answers:
        """Return the answers that have come by the time that all have, or the time is up. Call `close` in any case."""
        deadline = time.monotonic() + timeout.total_seconds()
        for part in self._parts:  # Nodes are not put to work for someone who may not hear the answer.
            self._client.list(self._results(part.namespace))
        uids = {part.namespace: self._send(part, timeout) for part in self._parts}
        for namespace, uid in uids.items():
            hear = functools.partial(self._hear, namespace, uid)
            watch = Watch(self._client, resources.PLAN_RESULTS, namespace=namespace, transform=hear)
            self._watches.append(watch)
            watch.start()
        while self._awaited and (left := deadline - time.monotonic()) > 0:
            on_progress(len(self._answers.copy().keys() & self._awaited))
            if self._complete.wait(min(left, _PROGRESS_SECONDS)):
                break
            for error in (watch.error for watch in self._watches):
                if error and error.status in (401, 403):
                    raise error
        return self._answers.copy()

    def close(self) -> list[str]:
        """Delete the requests, which ends the checks that still run, and the results. Return what went wrong."""
        for watch in self._watches:
            watch.stop()
        faults = []
        for namespace in self._sent:
            for delete in (
                functools.partial(self._client.delete, resources.PLANS, self._name, namespace=namespace),
                functools.partial(self._client.delete_all, self._results(namespace)),
            ):
                try:
                    delete()
                except ApiError as error:
                    if error.status != 404:
                        faults.append(error.message)
        return faults

    def _results(self, namespace: str) -> Query:
        return Query(resources.PLAN_RESULTS, namespace, label_selector=f"{nodeplan.LABEL}={self._name}")

    def _send(self, part: Part, timeout: timedelta) -> str:
        room = _ALL_DIFF_BYTES // max(1, len(self._awaited))
        spec = NodePlanSpec(
            format_version=2 if part.proposed_keelconfigs else 1,
            ttl_seconds=math.ceil(timeout.total_seconds()),
            namespaces=[each.namespace for each in self._parts],
            configs=part.proposals(),
            config_namespace=part.proposed_keelconfigs.namespace if part.proposed_keelconfigs else None,
            keel_config=part.keel_config(),
            config_maps=part.config_maps,
            withheld_secrets=part.withheld_secrets,
            diff_bytes=min(max(room, _LEAST_DIFF_BYTES), nodeplan.MOST_DIFF_BYTES),
        )
        body = resources.PLANS.body(
            {"name": self._name}, spec.model_dump(mode="json", by_alias=True, exclude_none=True)
        )
        self._sent.append(part.namespace)  # Beforehand, since it may be stored although no answer comes.
        try:
            return str(self._client.create(resources.PLANS, body, namespace=part.namespace)["metadata"]["uid"])
        except ApiError as error:
            if error.status is not None and error.status < 500:
                self._sent.pop()
            raise

    def _hear(self, namespace: str, uid: str, raw: Object) -> Object:
        """Keep a result that has the plan's UID, since a label can be edited. Equal predictions are kept as one."""
        if raw["spec"]["planUID"] == uid:
            result = NodePlanResultSpec.model_validate(raw["spec"])
            predictions = tuple(self._distinct.setdefault(each, each) for each in result.predictions)
            self._answers[namespace, result.node] = predictions
            if len(self._answers) >= len(self._awaited) and self._awaited <= self._answers.copy().keys():
                self._complete.set()
        return {}
