"""The same results as `keel status` shows for a config, sorted by node."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime

from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig
from keel.api.v1.selector import LabelSelector
from keel.api.v1.status import Phase
from keel.fleet import lookup
from keel.fleet.status import entries, model
from keel.fleet.status.entries import Reports
from keel.fleet.status.model import ConfigStatus, NodeStatus
from keel.fleet.status.poll import Poller
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.resources import Object

_STATES = (*model.count(()), "unmatched")
_MOST_READ_BY_NAME = 20
_OWN_TO_A_NODE = dict.fromkeys(("lastRunTime", "nodeUID", "rollout"))


@dataclass
class NodeSummary:
    node: NodeInfo
    results: list[tuple[ConfigStatus, NodeStatus]] = field(default_factory=list)
    """Each config that matches, worst first. Among many nodes, those with the same result share one NodeStatus."""
    last_run: str = ""

    @property
    def state(self) -> str:
        return self.results[0][1].state if self.results else "unmatched"

    @property
    def counts(self) -> dict[str, int]:
        return model.count([each for _, each in self.results])

    @property
    def reboot_pending(self) -> bool:
        return any(each.reboot_pending for _, each in self.results)

    @property
    def last_run_time(self) -> datetime | None:
        return datetime.fromisoformat(self.last_run) if self.last_run else None


@dataclass(frozen=True)
class Overview:
    nodes: list[NodeSummary]
    """Worst first."""
    configs: list[ConfigStatus]
    """They tell what the user could not see."""
    knows_nodes: bool


def of_node(client: Client, configs: Sequence[Object], config_namespace: str | None, name: str) -> Overview:
    raw = lookup.listed_node(client, name)
    reader = _Reader(
        client, config_namespace, [NodeInfo.of(raw)] if raw else None, entries.read(client, [name]), is_part=True
    )
    found = reader.overview(configs)
    own = [each for each in found.nodes if each.node.name == name]
    return replace(found, nodes=own or [NodeSummary(NodeInfo(name, ""))])


def of_nodes(client: Client, configs: Sequence[Object], config_namespace: str | None, selector: str) -> Overview:
    if selector:
        nodes = _nodes(lookup.selected(client, Query(resources.NODES, label_selector=selector)))
        few = [each.name for each in nodes] if len(nodes) <= _MOST_READ_BY_NAME else None
        return _Reader(client, config_namespace, nodes, entries.read(client, few), is_part=True).overview(configs)
    with ThreadPoolExecutor(1) as pool:  # In a large cluster, each of the two lists takes seconds.
        reports = pool.submit(entries.read, client)
        listed = lookup.list_if_allowed(client, Query(resources.NODES))
        known = None if listed is None else _nodes(listed)
        return _Reader(client, config_namespace, known, reports.result()).overview(configs)


def _nodes(listed: Sequence[Object]) -> list[NodeInfo]:
    return list(map(NodeInfo.of, listed))


class _Reader(Poller):
    """A Poller of the given nodes. Of those that have applied a config in the same way, it judges only one."""

    def __init__(
        self,
        client: Client,
        config_namespace: str | None,
        nodes: list[NodeInfo] | None,
        reports: Reports | None,
        *,
        is_part: bool = False,
    ) -> None:
        super().__init__(client, config_namespace, every_node=True)
        self._all_nodes, self._all_reports = nodes, reports
        self._chosen, self._reports = nodes, reports
        self._nodes, self._is_part = nodes, is_part

    def nodes(self) -> list[NodeInfo] | None:
        return self._chosen

    def _read(self, stored: Object) -> ConfigStatus:
        found = super()._read(stored)
        if self._is_part and any(each.state == "waiting" for each in found.nodes):  # It may wait for the others.
            self._is_part = False
            super().nodes()
        return found

    def _read_reports(self, raw: Object) -> Reports | None:
        return self._reports

    def overview(self, configs: Sequence[Object]) -> Overview:
        nodes = self._all_nodes
        summaries = {each.name: NodeSummary(each) for each in nodes or ()}
        uids = None if nodes is None else {each.name: each.uid for each in nodes}
        statuses = []
        for stored in configs:
            raw_entries = entries.folded(stored, self._all_reports or {}, uids)["status"]["nodes"]
            alike = self._choose(stored, nodes, raw_entries) if nodes and nodes[1:] else {}
            statuses.append(config := self.of(stored))
            for result in config.nodes:
                pair = config, result
                for name in alike.get(result.name, (result.name,)):
                    if nodes is None and name not in summaries:
                        summaries[name] = NodeSummary(NodeInfo(name, ""))
                    if summary := summaries.get(name):
                        summary.results.append(pair)
                        if result.entry:
                            summary.last_run = max(summary.last_run, raw_entries[name].get("lastRunTime", ""))
        ranks = {state: rank for rank, state in enumerate(_STATES)}
        for summary in summaries.values():
            summary.results.sort(key=lambda pair: ranks[pair[1].state])
        return Overview(sorted(summaries.values(), key=_gravity), statuses, nodes is not None)

    def _choose(
        self, stored: Object, nodes: Sequence[NodeInfo], raw_entries: Mapping[str, Object]
    ) -> dict[str, list[str]]:
        """Narrow the next reading to one node of each kind. Return, by its name, all the names of its kind."""
        desired = self._desired.of(stored)
        record = self._rollout_record(desired.raw)
        selector, slots = nodeconfig.readable_selector(desired.raw) or LabelSelector(), record.slots if record else {}
        kinds: dict[Hashable, list[NodeInfo]] = {}
        for node in nodes:
            kind: Hashable = node.name
            entry = raw_entries.get(node.name)
            if entry and node.ready and node.name not in slots and _is_settled(entry, node, desired.revision):
                kind = repr(entry | _OWN_TO_A_NODE), node.paused, selector.matches(node.labels)
            kinds.setdefault(kind, []).append(node)
        self._chosen = [each[0] for each in kinds.values()]
        if reports := self._all_reports:
            self._reports = {each.name: reports[each.name] for each in self._chosen if each.name in reports}
        return {each[0].name: [node.name for node in each] for each in kinds.values() if len(each) > 1}


def _is_settled(entry: Object, node: NodeInfo, revision: str | None) -> bool:
    is_current = entry.get("revision") == revision and entry.get("nodeUID") == node.uid
    asks = "maintenance" in entry or ("rollout" in entry and entry["rollout"].get("requested"))
    return is_current and entry.get("phase") in (Phase.APPLIED, Phase.SKIPPED) and not asks


def _gravity(summary: NodeSummary) -> tuple[int, int, bool, str]:
    same = Counter(each.state for _, each in summary.results)[summary.state] if summary.state != "applied" else 0
    return _STATES.index(summary.state), -same, summary.node.ready, summary.node.name
