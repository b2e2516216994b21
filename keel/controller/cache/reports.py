"""The NodeReports, kept small, and indexed by the config that each entry is about."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from keel.api import compact
from keel.api.compact import CompactEntry
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import REPORTS, Object
from keel.kube.watch import Watch

_LOOK_FOR_THEM_SECONDS = 15
_MOST_BY_NAME = 20
# How far the watch of NodeConfigs is taken to lag behind this one, at worst.
_LAG_SECONDS = 120

Config = tuple[str, str]
"""A NodeConfig's key and UID."""


@dataclass(frozen=True, slots=True)
class Report:
    node_uid: str
    version: str
    entries: Mapping[Config, CompactEntry]

    @classmethod
    def of(cls, raw: Object, earlier: "Report | None" = None) -> "Report":
        known, entries = earlier.entries if earlier else {}, {}
        for key, each in (raw["spec"].get("entries") or {}).items():
            config = compact.shared((key, each.get("configUID", "")))
            if entry := compact.read(each, known.get(config)):
                entries[config] = entry
        return cls(compact.shared(raw["spec"].get("nodeUID", "")), raw["metadata"]["resourceVersion"], entries)


class Reports:
    """Calls `on_change` with the key of each config whose entry has changed, and with "" as a report comes or goes."""

    def __init__(self, client: Client, on_change: Callable[[str], None], *, required: bool) -> None:
        self._client = client
        self._on_change = on_change
        self._required = required
        self._watch = Watch(client, REPORTS, transform=self._reduce, on_change=self._changed)
        self._known: dict[str, Report] = {}
        self._listed = False
        self._closed = False
        self._withdrawn_at = float("-inf")
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch_once_open, name="look for reports", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._watch.stop()

    def is_healthy(self) -> bool:
        if error := self._watch.error:
            return self._can_do_without(error)
        return self._closed or self._listed

    def unready(self) -> str | None:
        if self._listed or self.is_healthy():
            return None
        return self._watch.error.message if self._watch.error else "NodeReports have not been listed yet."

    def all(self) -> dict[str, Report]:
        return self._known.copy()

    def lately_withdrawn(self) -> bool:
        """Return whether a report was just deleted. Its entries may be in NodeConfigs whose events are on the way."""
        return time.monotonic() < self._withdrawn_at + _LAG_SECONDS

    def outdated(
        self, seen: Mapping[str, Report], configs: Collection[Config], names: Collection[str] | None = None
    ) -> set[str]:
        """Ask the API server, and return the nodes of which `seen` may tell something else. None means all nodes."""
        try:
            if names is None or len(names) > _MOST_BY_NAME:
                pages = self._client.pages(Query(REPORTS, metadata_only=True))
                stored = {raw["metadata"]["name"]: raw["metadata"]["resourceVersion"] for p in pages for raw in p.items}
                names = [
                    name
                    for name in (stored.keys() | seen.keys() if names is None else names)
                    if stored.get(name) != (seen[name].version if name in seen else None)
                ]
            if len(names) > _MOST_BY_NAME * 10:
                return set(names)
            return {name for name in names if _gist(self._read_anew(name), configs) != _gist(seen.get(name), configs)}
        except ApiError as error:
            if self._can_do_without(error):
                return set()
            raise

    def _read_anew(self, name: str) -> Report | None:
        found = self._client.list(Query(REPORTS, name=name))
        return Report.of(found[0], self._known.get(name)) if found else None

    def _can_do_without(self, error: ApiError) -> bool:
        """Return whether the error only shows an install from before reports, which lacks the CRD or the right."""
        return error.status in (403, 404) and not (self._required or self._known)

    def _watch_once_open(self) -> None:
        while not self._required and self._client.refuses_to_list(REPORTS):
            self._closed = True
            if self._stopped.wait(_LOOK_FOR_THEM_SECONDS):
                return
        self._closed = False
        self._watch.start()

    def _reduce(self, raw: Object) -> Object:
        return {"report": Report.of(raw, self._known.get(raw["metadata"]["name"]))}

    def _changed(self, name: str) -> None:
        if not name:
            self._listed = True
            self._on_change("")
            return
        before, cached = self._known.get(name), self._watch.get(name)
        after: Report | None = cached["report"] if cached else None
        if after:
            self._known[name] = after
        else:
            self._withdrawn_at = time.monotonic()
            self._known.pop(name, None)
        if not (before and after and before.node_uid == after.node_uid):
            self._on_change("")  # It hides, or lays bare, what any config's status.nodes says.
            return
        for config in before.entries.keys() | after.entries.keys():
            if before.entries.get(config) is not after.entries.get(config):
                self._on_change(config[0])


def _gist(report: Report | None, configs: Collection[Config]) -> object:
    return report and (report.node_uid, [report.entries.get(each) for each in configs])
