"""A thread that keeps a cache equal to the API server's objects, whatever happens to the connection."""

import contextlib
import random
import threading
import time
from collections.abc import Callable

import structlog

from keel.kube import errors, resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object, Resource
from keel.kube.transport import Stream

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
# Only a request that lasts this long resets the pause: a server may accept each one and drop it at once.
_HEALTHY_SECONDS = 10.0
_SECONDS_TO_RETRY = 10.0

_log = structlog.get_logger()


class Watch:
    """Caches `transform(object)` under "namespace/name", or under the name of an object without a namespace.

    `on_change(key)` runs on the watch's thread, after the cache has changed, and only if the transformed object
    differs or is gone. It is also called once with "", after the first list, and `on_relist` after each later one. If
    `transform` raises, the key keeps its last value. A connection that says nothing for `silence` seconds counts as
    dead. Callers share the cached objects, and must not edit them.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        *,
        namespace: str | None = None,
        name: str | None = None,
        metadata_only: bool = False,
        transform: Callable[[Object], Object] = lambda raw: raw,
        on_change: Callable[[str], None] = lambda _: None,
        on_relist: Callable[[], None] = lambda: None,
        silence: float = 90,
    ) -> None:
        self.synced = threading.Event()
        self.error: ApiError | None = None
        self._client = client
        self._query = Query(resource, namespace, name, metadata_only=metadata_only)
        self._transform = transform
        self._on_change = on_change
        self._on_relist = on_relist
        self._silence = silence
        self._what = self._query.describe()
        self._lock = threading.Lock()
        self._cache: dict[str, Object] = {}
        self._stream: Stream | None = None
        self._version = ""
        self._pause = _FIRST_PAUSE
        self._started = threading.Lock()
        self._stopped = threading.Event()
        self._woken = threading.Event()
        self._tried = threading.Event()

    def start(self) -> None:
        """Begin to watch, unless that has begun. `synced` is set once the cache holds a whole list."""
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._watch_forever, name=f"watch {self._what}", daemon=True).start()

    def stop(self) -> None:
        """End the watch. This never waits, so it is safe under a lock that `on_change` takes."""
        for event in (self._stopped, self._woken, self._tried):
            event.set()
        if stream := self._stream:
            stream.interrupt()

    def retry_now(self) -> None:
        """Cut short the pause after a failure, and wait for what comes of it. For one caller at a time."""
        self._tried.clear()
        if (error := self.error) and error.status != 429 and not self._stopped.is_set():
            self._woken.set()
            self._tried.wait(_SECONDS_TO_RETRY)

    def is_healthy(self) -> bool:
        """Return whether the cache is whole, and the last request worked."""
        return self.synced.is_set() and self.error is None

    def get(self, key: str) -> Object | None:
        with self._lock:
            return self._cache.get(key)

    def items(self) -> dict[str, Object]:
        """Return all cached objects, by key."""
        with self._lock:
            return dict(self._cache)

    def _watch_forever(self) -> None:
        while not self._stopped.is_set():
            try:
                self._follow_one_list()
            except ApiError as error:
                # Always list again: a server restored from a backup accepts the old version, then stays quiet.
                self._back_off(error)
            except Exception as error:  # An answer of the wrong shape. A dead thread would hide every later edit.
                _log.debug("watch got an unreadable answer", watch=self._what, exc_info=error)
                self._back_off(errors.bad_answer(f"watch {self._what}", self._client.server_url))

    def _follow_one_list(self) -> None:
        self._version = self._list()
        while not self._stopped.is_set():
            try:
                if not self._follow_one_request():
                    self._back_off(None)
            except ApiError as error:
                if error.status != 429:  # A list would only add to a busy server's load.
                    raise
                self._back_off(error)

    def _follow_one_request(self) -> bool:
        """Apply events until the server ends the request. Return whether it lasted."""
        # The server ends a quiet request before the silence runs out, so only a dead connection times out.
        seconds = max(1, int(self._silence * random.uniform(0.6, 0.8)))
        stream = self._client.watch(self._query, self._version, seconds=seconds, silence=self._silence)
        opened = time.monotonic()
        try:
            with contextlib.closing(stream):
                self._stream = stream
                if self._stopped.is_set():  # stop() came too early to see this stream.
                    return True
                self._recover()
                self._tried.set()
                for event in stream:
                    self._apply(event["type"], event["object"])
        finally:
            self._stream = None
            lasted = time.monotonic() - opened >= min(_HEALTHY_SECONDS, seconds / 2)
            if lasted:
                self._pause = _FIRST_PAUSE
        return lasted

    def _list(self) -> str:
        listed: dict[str, Object] = {}
        for page in self._client.pages(self._query):
            for raw in page.items:
                key = resources.key_of(raw)
                if (value := self._transformed(key, raw)) is not None:
                    listed[key] = value
        with self._lock:
            before, self._cache = self._cache, listed
        changed = sorted(key for key in before.keys() | listed.keys() if before.get(key) != listed.get(key))
        if not self.synced.is_set():
            self._recover()
            self.synced.set()
            changed.append("")
        else:
            self._on_relist()
        for key in changed:
            self._notify(key)
        return page.resource_version

    def _apply(self, kind: str, raw: Object) -> None:
        if kind == "ERROR":
            raise errors.from_status(f"watch {self._what}", raw)
        self._version = raw["metadata"]["resourceVersion"]
        if kind == "BOOKMARK":
            return
        key = resources.key_of(raw)
        value = None if kind == "DELETED" else self._transformed(key, raw)
        with self._lock:
            before = self._cache.pop(key, None)
            if value is not None:
                self._cache[key] = value
        if value != before:
            self._notify(key)

    def _transformed(self, key: str, raw: Object) -> Object | None:
        try:
            return self._transform(raw)
        except Exception:
            _log.exception("watch cannot read an object", watch=self._what, key=key)
            return self.get(key)

    def _notify(self, key: str) -> None:
        if self._stopped.is_set():
            return
        try:
            self._on_change(key)
        except Exception:
            _log.exception("watch cannot report a change", watch=self._what, key=key)

    def _recover(self) -> None:
        if self.error is not None:
            _log.info("watch recovered", watch=self._what)
        self.error = None

    def _back_off(self, error: ApiError | None) -> None:
        if self._stopped.is_set():
            return
        if error is not None and error.status != 410:  # Versions expire in the normal course of things.
            if self.error is None or self.error.reason != error.reason:
                _log.warning("watch failed", watch=self._what, reason=error.reason, message=error.message)
            self.error = error
        self._tried.set()
        # The jitter keeps a fleet from coming back all at once.
        self._woken.wait((error.retry_after if error else 0) + self._pause * random.uniform(0.5, 1))
        self._woken.clear()
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
