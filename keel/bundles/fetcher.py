"""Getting configs' bundles into a store, on threads of their own, so that a slow server holds up no other config."""

import functools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import structlog

from keel.api.v1.nodeconfig import NodeConfig
from keel.bundles import sources, store
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from keel.errors import CancelledError, KeelError
from keel.registry.versions import Bundle

_LONGEST_PAUSE_SECONDS = 300
_POLL_SECONDS = 0.1

log = structlog.get_logger()


@dataclass
class _Fetch:
    failures: int
    """Those of the fetches before it."""
    deadline: float
    ended: threading.Event = field(default_factory=threading.Event)
    ended_at: float = 0
    error: KeelError | None = None
    waiting: set[str] = field(default_factory=set)
    """The configs that have yet to hear of its end."""

    def end(self, error: KeelError | None) -> None:
        if not self.ended.is_set():
            self.error, self.ended_at = error, time.monotonic()
            self.ended.set()

    def has_ended(self) -> bool:
        if time.monotonic() > self.deadline:  # A name's lookup, or headers that trickle in, have no limit of their own.
            message = "The bundle did not arrive in time. Check the network, or make the bundle smaller."
            self.end(KeelError(reason="BundleUnavailable", message=message))
        return self.ended.is_set()

    def may_repeat(self) -> bool:
        pause = min(_LONGEST_PAUSE_SECONDS, 1 << min(self.failures, 20)) if self.error else 0
        return self.has_ended() and time.monotonic() >= self.ended_at + pause


class Fetcher:
    """Configs that name one source share its fetch. Not thread-safe."""

    def __init__(self, bundles: Store, downloader: Downloader, on_end: Callable[[str], None] | None = None) -> None:
        """`on_end` gets the key of each config that waited. Without it, `request` waits, and a failure is final."""
        self.store = bundles
        self._downloader, self._on_end = downloader, on_end
        self._fetches: dict[str, _Fetch] = {}
        self._asked: dict[tuple[str, str], tuple[str, str | None]] = {}
        """For each config and digest: the fetch's name, and the request for a run at the time."""

    def request(self, config: NodeConfig, cancelled: Callable[[], bool], run_request: str | None = None) -> bool:
        """See that the bundle is fetched. Return False while that is under way; afterwards `get` has the result."""
        assert config.spec.source
        key, digest, name = config.ref.key, config.spec.source.digest, _name(config)
        if self.store.find(digest):
            self._drop(lambda asked: asked == (key, digest))
            return True
        is_asked_anew = self._asked.get((key, digest)) != (name, run_request)
        self._asked[key, digest] = name, run_request
        fetch = self._fetches.get(name)
        if fetch is None or (
            self._on_end and key not in fetch.waiting and (fetch.may_repeat() or (is_asked_anew and fetch.has_ended()))
        ):
            fetch = self._fetches[name] = self._start(config, fetch.failures + 1 if fetch else 0)
        fetch.waiting.add(key)
        while not (self._on_end or fetch.has_ended() or fetch.ended.wait(_POLL_SECONDS)):
            if cancelled():
                raise CancelledError
        if has_ended := fetch.has_ended():
            fetch.waiting.discard(key)
        return has_ended

    def get(self, config: NodeConfig) -> Bundle | KeelError:
        """Return the config's bundle, or why the node lacks it."""
        assert config.spec.source
        fetch = self._fetches.get(_name(config))
        digest = config.spec.source.digest
        return self.store.find(digest) or (fetch and fetch.error) or store.missing(digest)

    def forget(self, key: str) -> None:
        self._drop(lambda asked: asked[0] == key)

    def _drop(self, is_over: Callable[[tuple[str, str]], bool]) -> None:
        self._asked = {asked: each for asked, each in self._asked.items() if not is_over(asked)}
        names = {name for name, _ in self._asked.values()}
        self._fetches = {name: each for name, each in self._fetches.items() if name in names or not each.has_ended()}

    def _start(self, config: NodeConfig, failures: int) -> _Fetch:
        fetch = _Fetch(failures, time.monotonic() + 2 * sources.MOST_SECONDS)
        threading.Thread(target=self._run, args=(config, fetch), name="bundle", daemon=True).start()
        return fetch

    def _run(self, config: NodeConfig, fetch: _Fetch) -> None:
        assert config.spec.source
        try:
            self.store.add(config.spec.source.digest, functools.partial(self._downloader.download, config))
        except KeelError as error:
            fetch.end(KeelError(reason=error.reason, message=error.message))
        except Exception as error:
            log.exception("unexpected error", configs=[config.ref.key])
            message = f"Fetching the bundle failed with {type(error).__name__}. The log has the traceback; report it."
            fetch.end(KeelError(reason="InternalError", message=message))
        else:
            fetch.end(None)
        if self._on_end:
            if not fetch.error:
                log.info("bundle fetched", config=config.ref.key, digest=config.spec.source.digest)
            for key in {config.ref.key, *fetch.waiting.copy()}:
                self._on_end(key)


def _name(config: NodeConfig) -> str:
    return repr((config.ref.namespace, config.spec.source, config.spec.source_redirects))
