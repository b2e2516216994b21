"""The NodeConfigs that an agent knows. It watches their metadata, which does not grow with the fleet."""

import functools
import random
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import structlog

from keel.agent import spread
from keel.agent.inputs.namespaces import NamespaceWatches
from keel.api.v1 import status
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object
from keel.kube.watch import Watch
from keel.schedule import Schedule

_FETCH = "fetch"
_RECOUNT = "recount"
_SUMMED_UP_AFTER = timedelta(minutes=2)
_MOST_BY_NAME = 3

log = structlog.get_logger()


@dataclass(frozen=True)
class Fetched:
    """One reading of a whole NodeConfig, cut down to what concerns this node."""

    ref: ConfigRef
    generation: int
    version: str
    spec: Object
    entry: NodeEntry | None
    has_summary: bool
    nodes: int

    @classmethod
    def of(cls, raw: Object, node_name: str) -> "Fetched":
        metadata, stored = raw["metadata"], raw.get("status") or {}
        return cls(
            ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]),
            metadata["generation"],
            metadata["resourceVersion"],
            raw.get("spec") or {},
            status.entry_of(raw, node_name),
            "summary" in stored,
            max(stored.get("summary", {}).get("matched", 0), len(stored.get("nodes") or ())),
        )


@dataclass(frozen=True)
class Listed:
    metadata: Object
    spec: Object


class Listing:
    """Calls `on_change` with a NodeConfig's key, and with "" whenever a namespace has first been listed.

    A config whose spec has yet to be fetched is pending: `known` has it, and `get` does not.
    """

    def __init__(
        self,
        client: Client,
        node_name: str,
        namespaces: Sequence[str],
        on_change: Callable[[str], None],
        before_showing: Callable[[], None] = lambda: None,
    ) -> None:
        self._before_showing = before_showing
        self.node_name = node_name
        self._client = client
        self._on_change = on_change
        self._fetched: dict[str, Fetched] = {}
        self._versions: dict[str, tuple[str, str]] = {}
        self._due = Schedule()
        self._error: ApiError | None = None
        self._was_whole: set[str | None] = set()
        self._relisted = threading.Event()
        watch = functools.partial(Watch, client, resources.NODECONFIGS, metadata_only=True, transform=self._reduce)
        self._watches = NamespaceWatches(
            namespaces, functools.partial(watch, on_change=self._changed, on_relist=self._refetch_all)
        )

    def run(self) -> None:
        self._watches.start()
        failures = 0
        while due := self._due.take():
            if _RECOUNT in due and not self._knows_the_fleet():
                self._relisted.set()
            failures = 0 if self._fetch() else failures + 1
            if failures:
                self._due.add(_FETCH, spread.retry(failures, self._error))

    def stop(self) -> None:
        self._due.close()
        self._watches.stop()

    def unready(self) -> str | None:
        """Return why some NodeConfigs are not known yet."""
        for scope, watch in self._watches.by_scope.items():
            if scope not in self._was_whole:
                error = watch.error or self._error
                return error.message if error else "NodeConfigs have not been listed yet."
        return None

    def is_healthy(self) -> bool:
        return self._error is None and all(watch.is_healthy() for watch in self._watches.by_scope.values())

    def is_listing(self) -> bool:
        """Return whether a first reading is under way. A list that fails does not hold up the other namespaces."""
        return any(
            scope not in self._was_whole and (watch.synced.is_set() or watch.error is None)
            for scope, watch in self._watches.by_scope.items()
        )

    def known(self) -> list[str]:
        return list(self._watches.items())

    def fleet(self) -> int:
        """Return how many nodes the largest config had when it was fetched."""
        return max((each.nodes for each in self._fetched.values()), default=0)

    def get(self, key: str) -> Listed | None:
        metadata, fetched = self._watches.get(key), self._fetched.get(key)
        return Listed(metadata, fetched.spec) if metadata and fetched and _agree(metadata, fetched) else None

    def is_pending(self, key: str) -> bool:
        metadata, fetched = self._watches.get(key), self._fetched.get(key)
        return metadata is not None and not (fetched and _agree(metadata, fetched))

    def any_pending(self) -> bool:
        return any(self._pending(watch.items()) for watch in self._watches.by_scope.values())

    def fetched(self, key: str) -> Fetched | None:
        """Return the last reading of a config that still exists, whether or not it has been edited since."""
        metadata, fetched = self._watches.get(key), self._fetched.get(key)
        return fetched if metadata and fetched and fetched.ref.uid == metadata["uid"] else None

    def version(self, ref: ConfigRef) -> str:
        """Return the resource version that the watch last showed."""
        uid, version = self._versions.get(ref.key, ("", ""))
        return version if uid == ref.uid else ""

    def is_gone(self, key: str, uid: str | None = None) -> bool:
        """Return whether the config is known not to exist. One in a namespace that is not watched may."""
        watch = self._watches.covering(key)
        if watch is None or not watch.synced.is_set():
            return False
        metadata = watch.get(key)
        return metadata is None or uid not in (None, metadata["uid"])

    def _pending(self, listed: Mapping[str, Object]) -> list[str]:
        fetched = self._fetched
        return [key for key, metadata in listed.items() if not (key in fetched and _agree(metadata, fetched[key]))]

    def _knows_the_fleet(self) -> bool:
        return any(each.has_summary for each in self._fetched.values())

    def _reduce(self, raw: Object) -> Object:
        """Return the metadata without its resource version, so that a write of the status is no change."""
        metadata: Object = raw["metadata"]
        metadata.pop("managedFields", None)
        metadata.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
        self._versions[resources.key_of(raw)] = metadata["uid"], metadata.pop("resourceVersion")
        return metadata

    def _changed(self, key: str) -> None:
        if key and self._watches.get(key) is None:
            self._versions.pop(key, None)
        if key and not self.is_pending(key):
            self._on_change(key)
        # One edit wakes every agent. A first list comes after the start's own spreading.
        self._due.add(_FETCH, spread.delay(self.fleet() if key else 0, spread.READS))

    def _refetch_all(self) -> None:
        """Fetch every spec again: a server restored from a backup may hold another under the same generation."""
        self._relisted.set()
        self._due.add(_FETCH, spread.delay(self.fleet(), spread.STARTS))

    def _fetch(self) -> bool:
        """Read what is pending, and show it all at once, so that what was applied together stays so."""
        everything, found, failure = self._relisted.is_set(), {}, None
        self._relisted.clear()
        synced = {scope: watch.items() for scope, watch in self._watches.by_scope.items() if watch.synced.is_set()}
        wanted = {scope: list(listed) if everything else self._pending(listed) for scope, listed in synced.items()}
        for scope, keys in wanted.items():
            try:
                for raw in self._read(scope, keys):
                    found[resources.key_of(raw)] = Fetched.of(raw, self.node_name)
            except ApiError as error:
                failure = error
                if everything:
                    self._relisted.set()
        if failure and not self._error:
            log.warning("a NodeConfig was not fetched", reason=failure.reason, message=failure.message)
        if found:
            self._before_showing()
        before, self._error = self._fetched, failure
        listed = self._watches.items()
        self._fetched = {key: each for key, each in (before | found).items() if key in listed or not self.is_gone(key)}
        behind = {scope for scope, keys in wanted.items() if any(map(self.is_pending, keys))}
        whole = wanted.keys() - behind - self._was_whole
        self._was_whole |= whole
        if found and not everything and not self._knows_the_fleet():  # A new config is read before it is summed up.
            self._due.add(_RECOUNT, _SUMMED_UP_AFTER * random.uniform(1, 2))
        for key in [*found, *([""] if whole else [])]:
            self._on_change(key)
        return not failure and not behind

    def _read(self, scope: str | None, keys: Sequence[str]) -> Iterable[Object]:
        if len(keys) > _MOST_BY_NAME:
            pages = self._client.pages(Query(resources.NODECONFIGS, scope))
            yield from (raw for page in pages for raw in page.items if resources.key_of(raw) in keys)
            return
        for key in keys:
            namespace, _, name = key.partition("/")
            with Ignoring("NotFound"):  # The watch is about to say so.
                yield self._client.get(resources.NODECONFIGS, name, namespace=namespace)


def _agree(metadata: Object, fetched: Fetched) -> bool:
    return (metadata["uid"], metadata["generation"]) == (fetched.ref.uid, fetched.generation)
