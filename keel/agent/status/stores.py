"""Where this node's entries are kept. Its NodeReport, if it has one, is the truth as a whole; else status.nodes is.

So agents and the controller may change mode in any order:
1. A report counts only if it has the Node's UID. An agent looks for its own before its first pass.
2. In reports mode, an agent's first report takes over its entries from status.nodes, once it has fetched every
   NodeConfig. The controller removes a node from status.nodes only after that.
3. In nodes mode, an agent copies its report to status.nodes, deletes it, and only then stores anything newer.
4. The controller may remove such a copy just before the report goes. Both then put it back.
"""

import abc
from collections.abc import Callable, Mapping
from datetime import timedelta

from keel.agent import spread
from keel.agent.inputs.listing import Fetched, Listing
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.nodereport import NodeReportSpec
from keel.api.v1.status import NodeEntry
from keel.kube.client import Client
from keel.kube.reports import OwnReport
from keel.schedule import Schedule

REPORT = "/report"
"""The queue key of this node's NodeReport. Any other is a NodeConfig's key."""
POLL = timedelta(milliseconds=250)


class NotYetError(Exception):
    """The Node or some NodeConfigs are not known, and a write now would lose their entries."""


class EntryStore(abc.ABC):
    """The interface of both status modes. One thread calls `load`, then `save` for each queue key in `due`."""

    coalesces: bool
    """Whether the entries of several configs share a write."""

    def __init__(self, client: Client, listing: Listing, node_uid: Callable[[], str | None]) -> None:
        self.due = Schedule()
        self._listing = listing
        self._node_uid = node_uid
        self._own = OwnReport(client, listing.node_name)
        self._report: NodeReportSpec | None = None

    def load(self) -> None:
        """Find out where the truth is. Raises ApiError."""
        self._report = self._own.read()

    def stop(self) -> None:
        self.due.close()
        self._own.stop()

    def entry(self, key: str) -> NodeEntry | None:
        """Return what is stored, as far as this agent knows."""
        report, fetched = self._report, self._listing.fetched(key)
        if fetched is None:
            return None
        if report is None or self._node_uid() not in (None, report.node_uid):
            return self._entry_in_status(fetched)
        entry = report.entries.get(key)
        return entry.plain() if entry and entry.config_uid == fetched.ref.uid else None

    def delay(self) -> timedelta:
        """Return a random wait that spreads the fleet's writes."""
        return spread.delay(self._listing.fleet(), self._writes_a_second())

    def events_sampled_from(self) -> int:
        """Return the number of nodes of which only a few are to send an Event, or 0 if all are."""
        return 0

    @abc.abstractmethod
    def _writes_a_second(self) -> float:
        """Return the rate at which the whole fleet may write."""

    def _entry_in_status(self, fetched: Fetched) -> NodeEntry | None:
        return fetched.entry

    def _sure_node_uid(self) -> str:
        if (uid := self._node_uid()) is None:
            raise NotYetError
        return uid

    @abc.abstractmethod
    def queue_key(self, key: str) -> str:
        """Return the key of the object that holds a config's entry. Entries with one key are written together."""

    @abc.abstractmethod
    def needs_check(self, key: str) -> bool:
        """Return whether a `save` with no entries might find something to fix."""

    @abc.abstractmethod
    def save(self, queue_key: str, entries: Mapping[ConfigRef, NodeEntry]) -> None:
        """Store these entries, or with none, fix what others have done to the stored ones.

        Raises:
            ApiError: They may not have arrived. Saving them again is safe.
            NotYetError: Nothing was written.
        """
