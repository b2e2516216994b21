"""--status-mode=nodes: each of this node's entries in its NodeConfig's status."""

import dataclasses
import time
from collections.abc import Callable, Mapping
from datetime import timedelta

import structlog

from keel.agent import spread
from keel.agent.inputs.listing import Fetched, Listing
from keel.agent.status.stores import EntryStore, NotYetError
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.nodereport import NodeReportSpec, ReportEntry
from keel.api.v1.status import NodeEntry
from keel.kube.client import Client
from keel.kube.errors import ApiError, Ignoring
from keel.kube.status import ConfigGoneError, NodeStatusWriter

# A controller in reports mode may act on a report that has just been deleted, and remove the copies of its entries.
_RECHECK_SECONDS = 300
_RECHECK_PAUSE = timedelta(seconds=1)

log = structlog.get_logger()


class StatusStore(EntryStore):
    coalesces = False

    def __init__(self, client: Client, listing: Listing, node_uid: Callable[[], str | None]) -> None:
        super().__init__(client, listing, node_uid)
        self._writer = NodeStatusWriter(client, listing.node_name)
        self._written: dict[str, Fetched] = {}
        self._recheck_until = 0.0

    def load(self) -> None:
        with Ignoring(403, 404):  # An install from before NodeReports has none.
            super().load()

    def queue_key(self, key: str) -> str:
        return key

    def needs_check(self, key: str) -> bool:
        fetched = self._listing.fetched(key)
        if fetched is None:
            return key in self._written
        return self._seen(fetched).version != self._listing.version(fetched.ref)

    def save(self, queue_key: str, entries: Mapping[ConfigRef, NodeEntry]) -> None:
        if self._report:
            try:
                self._take_over(self._report.node_uid)
            except (NotYetError, ApiError):
                self._update_report(self._report, entries)
                raise
        for ref, entry in entries.items():
            self._write(ref, entry)
        if (fetched := self._listing.fetched(queue_key)) is None:
            self._written.pop(queue_key, None)
            return
        if not entries and self.needs_check(queue_key):
            self._fix(self._seen(fetched))
        if time.monotonic() < self._recheck_until:
            self._look_again(queue_key)

    def _writes_a_second(self) -> float:
        return spread.STATUS_ENTRIES / max(1, self._listing.fleet())

    def _entry_in_status(self, fetched: Fetched) -> NodeEntry | None:
        return self._seen(fetched).entry

    def _seen(self, fetched: Fetched) -> Fetched:
        """Return the later reading of the config: this agent's own write, or else the listing's."""
        written = self._written.get(fetched.ref.key)
        return written if written and written.ref == fetched.ref else fetched

    def _take_over(self, node_uid: str) -> None:
        """Move the report's entries to status.nodes, and delete it. Until it is gone, no entry there would count."""
        if node_uid == self._sure_node_uid():
            if self._listing.unready():
                raise NotYetError
            for key in self._listing.known():
                if (fetched := self._listing.fetched(key)) and (entry := self.entry(key)):
                    self._write(fetched.ref, entry)
            self._own.delete()
            log.info("the NodeReport's entries were moved to status.nodes")
            self._recheck_until = time.monotonic() + _RECHECK_SECONDS
            for key in self._written:
                self._look_again(key)
        self._report = None

    def _update_report(self, report: NodeReportSpec, entries: Mapping[ConfigRef, NodeEntry]) -> None:
        """Write the entries to a report that cannot be moved yet, since the controller still goes by it."""
        news = {ref.key: ReportEntry.of(each, ref.uid) for ref, each in entries.items()}
        wanted = report.model_copy(update={"entries": report.entries | news})
        if wanted != report and report.node_uid == self._node_uid():
            self._own.write(wanted)
            self._report = wanted

    def _look_again(self, key: str) -> None:
        self.due.add(key, _RECHECK_PAUSE + spread.window(self._listing.fleet(), self._writes_a_second()))

    def _fix(self, seen: Fetched) -> None:
        try:
            now = Fetched.of(self._writer.read(seen.ref), self._listing.node_name)
        except ConfigGoneError:
            return
        if seen.entry and seen.entry.to_json() != (now.entry and now.entry.to_json()):
            self._write(seen.ref, seen.entry)
        else:
            self._written[seen.ref.key] = now

    def _write(self, ref: ConfigRef, entry: NodeEntry) -> None:
        fetched = self._listing.fetched(ref.key)
        if fetched is None or fetched.ref != ref:
            return
        seen, latest = self._seen(fetched), self._listing.version(ref)
        has_summary = seen.has_summary or fetched.has_summary
        # A version guards "no summary" only if that was seen at this very version. In a crowd it is always stale.
        guards = (has_summary or latest in (seen.version, fetched.version)) and fetched.nodes <= spread.SMALL_FLEET
        try:
            version, has_summary = self._writer.write(
                ref, entry, resource_version=latest if guards else "", has_summary=has_summary
            )
        except ConfigGoneError as error:
            log.info("status was dropped", config=ref.key, message=error.message)
        else:
            self._written[ref.key] = dataclasses.replace(fetched, entry=entry, version=version, has_summary=has_summary)
