"""What the nodes say about one config: each in its report if it has one, and otherwise in status.nodes."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from keel.api import progress
from keel.api.compact import CompactEntry
from keel.api.progress import NodeInfo
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.cache.reports import Report, Reports
from keel.kube.client import Client, Query
from keel.kube.resources import NODECONFIGS


@dataclass(frozen=True)
class NodeEntries:
    config: CachedConfig
    nodes: Mapping[str, NodeInfo]
    """Every Node, by name."""
    reporting: set[str]
    """The nodes whose own report counts."""
    entries: Mapping[str, CompactEntry]
    node_uids: Mapping[str, str | None]
    """The Node UID in each node's entry, even in one that cannot be read."""
    suspects: Mapping[str, str | None]
    """The entries in status.nodes that belong to no known Node."""
    strays: Mapping[str, str | None]
    """The same for those in reports."""

    @classmethod
    def of(cls, stored: CachedConfig, nodes: Mapping[str, NodeInfo], reports: Mapping[str, Report]) -> "NodeEntries":
        config = stored.ref.key, stored.ref.uid
        entries, uids = dict(stored.entries), stored.node_uids()
        suspects = orphaned(uids, {name: nodes[name].uid for name in uids if name in nodes})
        reporting, strays = set(), {}
        for name, report in reports.items():
            node, entry = nodes.get(name), report.entries.get(config)
            if node is None or node.uid != report.node_uid:
                if entry:
                    strays[name] = report.node_uid
                continue
            reporting.add(name)
            if entry:
                entries[name], uids[name] = entry, entry.node_uid
            else:
                entries.pop(name, None)
                uids.pop(name, None)
        return cls(stored, nodes, reporting, entries, uids, suspects, strays)

    @functools.cached_property
    def concerned(self) -> list[NodeInfo]:
        """Return the nodes that the config selects or, during a revert, those that may have applied it."""
        config, uids, nodes = self.config, self.node_uids, self.nodes.values()
        if not config.reverting:
            return list(filter(config.selects, nodes))
        needs_revert = functools.partial(progress.needs_revert, created=datetime.fromisoformat(config.created))
        return [each for each in nodes if needs_revert(each, uids.get(each.name), selected=config.selects(each))]


class EntryReader:
    """Reads nodes' entries wherever their agents keep them, and checks them against the API server.

    It works alike in both status modes, since agents change mode one by one.
    """

    def __init__(self, client: Client, reports: Reports, only: Collection[str] | None = None) -> None:
        """Take a copy of the cached reports: all of them, or those of the nodes in `only`."""
        self._client = client
        self._reports = reports
        self._seen = {name: each for name, each in reports.all().items() if only is None or name in only}

    def read(self, stored: CachedConfig, nodes: Mapping[str, NodeInfo]) -> NodeEntries:
        return NodeEntries.of(stored, nodes, self._seen)

    def outdated(self, configs: Collection[CachedConfig], names: Collection[str] | None = None) -> set[str]:
        """Return the nodes, among `names` or all, whose report has changed for these configs since it was copied."""
        return self._reports.outdated(self._seen, [(each.ref.key, each.ref.uid) for each in configs], names)

    def may_have_moved(self, stored: CachedConfig) -> bool:
        """Return whether an agent may have moved its entry to a version of the config that is not cached yet."""
        if not self._reports.lately_withdrawn():
            return False
        found = self._client.list(Query(NODECONFIGS, stored.ref.namespace, stored.ref.name, metadata_only=True))
        return [each["metadata"]["resourceVersion"] for each in found] != [stored.resource_version]


def orphaned(entries: Mapping[str, str | None], nodes: Mapping[str, str]) -> dict[str, str | None]:
    """Return the entries that belong to none of the Nodes. Both map a name to a Node's UID."""
    return {name: uid for name, uid in entries.items() if name not in nodes or (uid and uid != nodes[name])}
