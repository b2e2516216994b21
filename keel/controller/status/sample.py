"""What status.nodes keeps of the nodes that have a report: a few of those that fail. Pure."""

import heapq
from collections.abc import Mapping

from keel.api import progress
from keel.api.progress import State
from keel.api.v1.status import NodeConfigStatus
from keel.controller.cache.entries import NodeEntries
from keel.controller.cache.nodeconfig import CachedConfig
from keel.kube.resources import Object

SIZE = 10
# Each costs two of the 10,000 operations that a JSON Patch may have, and up to 1 KB of the 3 MB of a request.
_MOST_AT_ONCE = 2000

Edits = Mapping[str, Object | None]
"""A node's new entry, or None to remove it."""


def edits(fleet: NodeEntries, found: NodeConfigStatus) -> Edits:
    stored, chosen = fleet.config, _choose(fleet, found)
    entries = {name: fleet.entries[name].to_json() for name in sorted(chosen)}
    wanted: dict[str, Object | None] = {name: each for name, each in entries.items() if each != stored.listed.get(name)}
    wanted |= dict.fromkeys(sorted(fleet.reporting & stored.listed.keys() - chosen))
    return dict([each for each in wanted.items() if not _is_newer(each[0], fleet)][:_MOST_AT_ONCE])


def is_worth_a_write(wanted: Edits, stored: CachedConfig) -> bool:
    """Return whether the removals at least halve status.nodes. Agents change mode one by one."""
    removals = sum(each is None for each in wanted.values())
    return removals > SIZE and removals >= min(len(stored.listed), _MOST_AT_ONCE) // 2


def _choose(fleet: NodeEntries, found: NodeConfigStatus) -> set[str]:
    """Return the sample's nodes: failures before drift, and one of each reason before a second of any."""
    if not (found.summary and (found.summary.failed or found.summary.drifted)):
        return set()
    groups: dict[tuple[bool, str], list[str]] = {}
    revision, generation = found.revision or "", found.observed_generation
    for node in fleet.concerned:
        if node.name in fleet.reporting and (entry := fleet.entries.get(node.name)):
            state = progress.classify(node, entry, revision=revision, generation=generation, revision_time=None)
            if state in (State.FAILED, State.DRIFTED):
                groups.setdefault((state == State.DRIFTED, entry.reason), []).append(node.name)
    ranked = (
        (drifted, position, name)
        for (drifted, _), names in groups.items()
        for position, name in enumerate(heapq.nsmallest(SIZE, names))
    )
    return {name for *_, name in heapq.nsmallest(SIZE, ranked)}


def _is_newer(name: str, fleet: NodeEntries) -> bool:
    """Return whether status.nodes has a later run than the report, whose agent is then about to delete it."""
    listed, reported = fleet.config.entries.get(name), fleet.entries.get(name)
    if not (listed and reported and listed.last_run_time and reported.last_run_time):
        return False
    return listed.node_uid == reported.node_uid and listed.last_run_time > reported.last_run_time
