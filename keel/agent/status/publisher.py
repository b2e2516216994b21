"""Results on their way to the API server. An outage delays them, and never a run."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from datetime import timedelta

import structlog

from keel.agent import spread
from keel.agent.inputs.listing import Listing
from keel.agent.status import stores
from keel.agent.status.stores import EntryStore, NotYetError
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry, Tickets
from keel.kube.errors import ApiError
from keel.reconcile import report

_LONGEST_HOLD_SECONDS = 10

log = structlog.get_logger()


class Publisher:
    def __init__(self, store: EntryStore, listing: Listing, is_awaited: Callable[[], bool] = lambda: False) -> None:
        """While `is_awaited`, no write is put off for the fleet's sake."""
        self._store = store
        self._listing = listing
        self._is_awaited = is_awaited
        self._unsent: dict[str, tuple[ConfigRef, NodeEntry]] = {}
        self._sent: dict[str, ConfigRef] = {}
        self._waiting: set[str] = set()
        self._failures: dict[str, int] = {}
        self._held = False
        self._problem: str | None = "This node's NodeReport has not been looked for yet."
        self._stopped = threading.Event()
        self._changed = threading.Condition()

    def unready(self) -> str | None:
        """Return why the stored entries are not known yet."""
        return self._problem

    def entry(self, key: str) -> NodeEntry | None:
        return self._store.entry(key)

    def publish(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None, *, routine: bool = False) -> None:
        """Have the entry written, unless both the previous run and the stored status already say the same.

        A `routine` run is one that nothing but time has asked for.
        """
        with self._changed:
            stored = self._store.entry(ref.key)
            unsent_ref, unsent = self._unsent.get(ref.key, (None, None))
            if unsent and unsent_ref == ref and unsent.changed and _only_confirms(entry, unsent):
                return
            # That a change still holds is not worth a write from every node of a large or a restarted fleet.
            spared = routine and not unsent and (self._store.coalesces or self._sent.get(ref.key) != ref)
            if spared and stored and _only_confirms(entry, stored):
                self.check_stored(ref.key)
            elif report.is_news(entry, previous) or report.is_news(entry, stored):
                self._unsent[ref.key] = ref, entry
                self._queue(self._store.queue_key(ref.key), at_once=_frees_a_slot(entry, stored) or self._is_awaited())
            else:
                self.check_stored(ref.key)

    def check_stored(self, key: str) -> None:
        """Have a config's stored entry dropped if the config is gone, or fixed if another writer has changed it."""
        with self._changed:
            if self._store.needs_check(key):
                self._queue(self._store.queue_key(key))
            if key in self._sent and self._listing.is_gone(key, self._sent[key].uid):
                del self._sent[key]

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Let what is published meanwhile share a write, unless that takes long."""
        self._held = self._store.coalesces
        try:
            yield
        finally:
            with self._changed:
                self._held = False
                self._changed.notify_all()

    def unsent(self) -> int:
        return len(self._unsent)

    def run(self) -> None:
        self._load()
        self._store.due.add(stores.REPORT)
        while queue_keys := self._store.due.take():
            for queue_key in queue_keys:
                self._send(queue_key)

    def stop(self, patience: float) -> None:
        """Give what is unsent one more try."""
        with self._changed:
            self._held = False
            self._changed.notify_all()
            for key in self._unsent:
                self._store.due.add(self._store.queue_key(key))
            self._changed.wait_for(lambda: not self._unsent, patience)
        self._stopped.set()
        self._store.stop()

    def _load(self) -> None:
        failures = 0
        while not self._stopped.is_set():
            try:
                self._store.load()
            except ApiError as error:
                if error.message != self._problem:
                    log.warning("the NodeReport was not read", reason=error.reason, message=error.message)
                self._problem, failures = error.message, failures + 1
                self._stopped.wait(spread.retry(failures, error).total_seconds())
            else:
                self._problem = None
                return

    def _queue(self, queue_key: str, *, at_once: bool = False) -> None:
        """Queue one jittered write for each object. A later entry neither shortens the wait nor ends a backoff."""
        if at_once and queue_key not in self._failures:
            self._store.due.add(queue_key)
        elif queue_key not in self._waiting:
            self._store.due.add(queue_key, self._store.delay())
        self._waiting.add(queue_key)

    def _send(self, queue_key: str) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._held, _LONGEST_HOLD_SECONDS)
            batch = {key: each for key, each in self._unsent.items() if self._store.queue_key(key) == queue_key}
            self._waiting.discard(queue_key)
        try:
            self._store.save(queue_key, dict(batch.values()))
        except NotYetError:
            self._retry_after(queue_key, stores.POLL)
        except ApiError as error:
            log.warning("status was not written", config=", ".join(batch), reason=error.reason, message=error.message)
            self._failures[queue_key] = self._failures.get(queue_key, 0) + 1
            self._retry_after(queue_key, spread.retry(self._failures[queue_key], error) + self._store.delay())
        else:
            with self._changed:
                self._failures.pop(queue_key, None)
                for key, each in batch.items():
                    self._sent[key] = each[0]
                    if self._unsent[key] is each:
                        del self._unsent[key]
                self._changed.notify_all()

    def _retry_after(self, queue_key: str, delay: timedelta) -> None:
        with self._changed:
            self._waiting.add(queue_key)
            self._store.due.add(queue_key, delay)


def _only_confirms(entry: NodeEntry, earlier: NodeEntry) -> bool:
    """Return whether the entry is a no-op that adds nothing to the earlier one, whose change it would hide."""
    words = dict.fromkeys(("last_run_time", "changed", "reason", "message"))
    return entry.reason == "Unchanged" and vars(entry) | words == vars(earlier) | words


def _frees_a_slot(entry: NodeEntry, stored: NodeEntry | None) -> bool:
    """Return whether the entry answers a ticket. A rollout waits for that, and its budget keeps such writes few."""
    now, before = entry.rollout or Tickets(), (stored and stored.rollout) or Tickets()
    return (now.used, now.returned) != (before.used, before.returned)
