"""--status-mode=reports: all of this node's entries in its NodeReport."""

from collections.abc import Mapping

from keel.agent import spread
from keel.agent.status.stores import REPORT, EntryStore, NotYetError
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.nodereport import NodeReportSpec, ReportEntry
from keel.api.v1.status import NodeEntry


class ReportStore(EntryStore):
    coalesces = True
    _stored: NodeReportSpec | None = None
    """What the API server holds. It differs from `_report` after a failure, or after another writer."""

    def load(self) -> None:
        super().load()
        self._stored = self._report
        self._own.follow(lambda: self.due.add(REPORT, self.delay()))

    def queue_key(self, key: str) -> str:
        return REPORT

    def needs_check(self, key: str) -> bool:
        entry = self._report.entries.get(key) if self._report else None
        return not self._own.is_as_left() or bool(entry and self._listing.is_gone(key, entry.config_uid))

    def save(self, queue_key: str, entries: Mapping[ConfigRef, NodeEntry]) -> None:
        node_uid = self._sure_node_uid()
        merged = self._earlier(node_uid) | {ref.key: ReportEntry.of(each, ref.uid) for ref, each in entries.items()}
        kept = {
            key: each
            for key, each in merged.items()
            if each.node_uid in ("", node_uid) and not self._listing.is_gone(key, each.config_uid)
        }
        wanted = NodeReportSpec(nodeUID=node_uid, entries=kept)
        if not entries and not self._own.is_as_left():
            self._stored = self._own.read()
        if entries or (wanted.to_json() != self._stored.to_json() if self._stored else kept):
            self._stored = NodeReportSpec(nodeUID="")  # A write that fails may have arrived.
            self._own.write(wanted)
            self._stored = wanted
        self._report = wanted

    def events_sampled_from(self) -> int:
        return self._listing.fleet()

    def _writes_a_second(self) -> float:
        return spread.REPORT_WRITES

    def _earlier(self, node_uid: str) -> dict[str, ReportEntry]:
        if self._report and self._report.node_uid == node_uid:
            return self._report.entries
        if self._listing.unready():  # Once there is a report, the controller removes what it has not taken over.
            raise NotYetError
        readings = filter(None, map(self._listing.fetched, self._listing.known()))
        return {each.ref.key: ReportEntry.of(each.entry, each.ref.uid) for each in readings if each.entry}
