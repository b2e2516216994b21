"""Events for changes and failures. They are a courtesy: past the limit, or if refused, they are dropped."""

import contextlib
import queue
import random
import time
from collections.abc import Callable
from datetime import UTC, datetime

import structlog

from keel.api.v1 import nodeconfig, status
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import Object

BURST = 25
REFILL_SECONDS = 60
REPEAT_SECONDS = 600
SAMPLE = 10

log = structlog.get_logger()


class Limiter:
    """Lets the same news of a config through once in REPEAT_SECONDS, and all news at the rate of a token bucket."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._tokens = float(BURST)
        self._filled_at = clock()
        self._sent_at: dict[object, float] = {}

    def allows(self, news: object) -> bool:
        now = self._clock()
        self._tokens = min(BURST, self._tokens + (now - self._filled_at) / REFILL_SECONDS)
        self._filled_at = now
        self._sent_at = {each: at for each, at in self._sent_at.items() if now - at < REPEAT_SECONDS}
        if news in self._sent_at or self._tokens < 1:
            return False
        self._tokens -= 1
        self._sent_at[news] = now
        return True


class Events:
    def __init__(self, client: Client, node_name: str, sampled_from: Callable[[], int] = lambda: 0) -> None:
        """Of `sampled_from` nodes with the same news, about SAMPLE send it."""
        self._sampled_from = sampled_from
        self._client = client
        self._node_name = node_name
        self._limiter = Limiter()
        self._unsent: queue.Queue[Object] = queue.Queue(BURST)

    def record(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None) -> None:
        """Queue an Event for a change, or once for a failure or a revert that falls short. Never blocks."""
        failed = entry.last_result == "error" or status.leaves_something(entry)
        news = (ref, entry.revision, entry.reason, entry.step)
        repeated = previous is not None and news == (ref, previous.revision, previous.reason, previous.step)
        chosen = random.random() * self._sampled_from() < SAMPLE
        if (not repeated if failed else entry.changed) and chosen and self._limiter.allows(news):
            with contextlib.suppress(queue.Full):
                self._unsent.put_nowait(self._event(ref, entry, failed))

    def run(self) -> None:
        while True:
            event = self._unsent.get()
            try:
                self._client.create(resources.EVENTS, event, namespace=event["regarding"]["namespace"])
            except ApiError as error:
                log.warning("an event was dropped", reason=error.reason, message=error.message)

    def _event(self, ref: ConfigRef, entry: NodeEntry, failed: bool) -> Object:
        # A message that was cut short may have lost the name.
        step = f"Step {entry.step}: " if entry.step and f"Step {entry.step}:" not in entry.message else ""
        return {
            "metadata": {"generateName": f"{ref.name[:50].rstrip('.-')}-"},
            "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "type": "Warning" if failed else "Normal",
            "reason": entry.reason,
            "action": "Ensure",
            "note": f"{self._node_name}: {step}{entry.message}",
            "reportingController": f"{nodeconfig.GROUP}/agent",
            "reportingInstance": self._node_name[:128],
            "regarding": {
                "apiVersion": nodeconfig.API_VERSION,
                "kind": nodeconfig.KIND,
                "namespace": ref.namespace,
                "name": ref.name,
                "uid": ref.uid,
            },
        }
