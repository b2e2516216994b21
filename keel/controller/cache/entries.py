"""What the nodes say about one config: each in its report if it has one, and otherwise in status.nodes. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass

from keel.api.compact import CompactEntry
from keel.api.progress import NodeInfo
from keel.controller.cache.nodeconfig import Stored
from keel.controller.cache.reports import Report
from keel.controller.gc import pruning


@dataclass(frozen=True)
class NodeEntries:
    nodes: Mapping[str, NodeInfo]
    """Every Node, by name."""
    reports: Mapping[str, Report]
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
    def of(cls, stored: Stored, nodes: Mapping[str, NodeInfo], reports: Mapping[str, Report]) -> "NodeEntries":
        config = stored.ref.key, stored.ref.uid
        entries, uids = dict(stored.entries), stored.node_uids()
        suspects = pruning.suspects(uids, {name: nodes[name].uid for name in uids if name in nodes})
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
        return cls(nodes, reports, reporting, entries, uids, suspects, strays)
