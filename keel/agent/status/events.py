"""Events for changes and failures. They are a courtesy: past the limit, or if refused, they are dropped."""

import contextlib
import queue
import random
import time
from collections.abc import Callable, Sequence

import structlog

from keel.api.v1 import nodeconfig, status
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.kube import events, resources
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import Object
from keel.state.history import Entry

BURST = 25
REFILL_SECONDS = 60
REPEAT_SECONDS = 600
SAMPLE = 10
RESERVE = 5
"""The tokens that a config which keeps changing the host leaves to other news."""
_MOST_NAMED = 5
_MOST_LIST_CHARACTERS = 200

log = structlog.get_logger()


class Limiter:
    """Lets news through at a token bucket's rate, and the same news once in REPEAT_SECONDS unless it is a change."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._tokens = float(BURST)
        self._filled_at = clock()
        self._sent_at: dict[object, float] = {}

    def allows(self, news: object, *, changed: bool = False) -> bool:
        now = self._clock()
        self._tokens = min(BURST, self._tokens + (now - self._filled_at) / REFILL_SECONDS)
        self._filled_at = now
        self._sent_at = {each: at for each, at in self._sent_at.items() if now - at < REPEAT_SECONDS}
        is_repeat = news in self._sent_at
        if (is_repeat and not changed) or self._tokens < 1 + RESERVE * is_repeat:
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
        self._untold = 0

    def record(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None, done: Entry | None = None) -> None:
        """Queue an Event for each change, and once for a failure or a revert that falls short. Never blocks.

        `done` is what the run has put in the node's history.
        """
        failed = entry.last_result == "error" or status.leaves_something(entry)
        news = (ref, entry.revision, entry.reason, entry.step)
        repeated = previous is not None and news == (ref, previous.revision, previous.reason, previous.step)
        # A script that fails counts as a change each time, since nothing shows what it has done.
        changed = bool(done and done.has_details) or (entry.changed and not failed)
        if not (changed or (failed and not repeated)) or random.random() * self._sampled_from() >= SAMPLE:
            return
        if self._limiter.allows(news, changed=changed):
            with contextlib.suppress(queue.Full):
                self._unsent.put_nowait(self._event(ref, entry, failed, done))
                self._untold = 0
                return
        self._untold += changed

    def run(self) -> None:
        while True:
            event = self._unsent.get()
            try:
                self._client.create(resources.EVENTS, event, namespace=event["regarding"]["namespace"])
            except ApiError as error:
                log.warning("an event was dropped", reason=error.reason, message=error.message)

    def _event(self, ref: ConfigRef, entry: NodeEntry, failed: bool, done: Entry | None) -> Object:
        # A message that was cut short may have lost the name.
        step = f"Step {entry.step}: " if entry.step and f"Step {entry.step}:" not in entry.message else ""
        note, more = f"{self._node_name}: {step}{entry.message}", _what_changed(done) if done else []
        if self._untold:
            more.append(f"Earlier changes with no Event: {self._untold}; see keel history --node.")
        if more and not status.leaves_something(entry):  # `keel status` reads what has stayed from that note.
            note = " ".join([f"{note.removesuffix('.')}.", *more])
        kind = {"apiVersion": nodeconfig.API_VERSION, "kind": nodeconfig.KIND}
        return events.body(
            kind | {"namespace": ref.namespace, "name": ref.name, "uid": ref.uid},
            reason=entry.reason,
            note=note,
            warning=failed,
            action="Ensure",
            component="agent",
            instance=self._node_name,
        )


def _what_changed(done: Entry) -> list[str]:
    lists = {"Paths": done.paths, "Packages": done.packages, "Restarted": done.restarted, "Reloaded": done.reloaded}
    return [f"{title}: {_first_few(items)}." for title, items in lists.items() if items]


def _first_few(items: Sequence[object]) -> str:
    """Keep one long list from pushing the others out of the note."""
    shown = [str(each)[:_MOST_LIST_CHARACTERS] for each in items[:_MOST_NAMED]]
    while sum(map(len, shown)) > _MOST_LIST_CHARACTERS:
        shown.pop()
    return ", ".join(shown) + (f" and {len(items) - len(shown)} more" if len(items) > len(shown) else "")
