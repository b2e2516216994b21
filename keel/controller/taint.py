"""Lifts the taint of requiredForScheduling.

The patch removes that one taint, with any effect, and only if the Node's labels are still those that were read. So
another controller's taint is neither lifted nor restored. A taint that is put back is lifted again.
"""

import contextlib
import time
from collections.abc import Callable, Collection, Sequence

import structlog

from keel.api import progress
from keel.api.compact import Entry
from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig
from keel.api.v1.status import Phase
from keel.controller import writing
from keel.controller.cache.caches import Caches
from keel.controller.cache.entries import EntryReader, NodeEntries
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.status import targets
from keel.controller.writing import NotYetError
from keel.errors import KeelError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS, NODES, Object

# Thousands of nodes may be done at once, and status writes wait meanwhile.
_BATCH_SECONDS = 1

log = structlog.get_logger()


def is_required(stored: CachedConfig) -> bool:
    """Return whether the config keeps the taint on. A suspended or malformed one does; an audit does not."""
    spec = stored.raw_spec
    return spec.get("requiredForScheduling") is True and spec.get("enforcement") != "Audit" and not stored.deleting


def is_satisfied(node: NodeInfo, entry: Entry | None, revisions: Collection[str]) -> bool:
    if entry is None or entry.node_uid != node.uid or entry.revision not in revisions:
        return False
    # A node that waits for a slot shows its last run, which was of the completed revision.
    return entry.phase == Phase.SKIPPED or progress.has_applied(entry)


def _held_back(fleet: NodeEntries, revisions: Collection[str]) -> list[str]:
    return [node.name for node in fleet.concerned if not is_satisfied(node, fleet.entries.get(node.name), revisions)]


def operations(node: NodeInfo, positions: Sequence[int]) -> list[Object]:
    """Remove Keel's taints and no other. Writing the list back would restore one that has been lifted meanwhile."""
    found = [writing.holds("/metadata/uid", node.uid), writing.holds("/metadata/labels", node.labels or None)]
    for position in sorted(positions, reverse=True):
        path = f"/spec/taints/{position}"
        found += [writing.holds(f"{path}/key", nodeconfig.UNCONFIGURED_TAINT), {"op": "remove", "path": path}]
    return found


def lift(client: Client, known: Caches, in_maintenance: Callable[[], Collection[str]]) -> None:
    """Lift the taint from each node that is configured. One node's error is raised once all have been tried.

    In a new node's visit, the taint is all that keeps pods away from the reboot.
    """
    if not (tainted := known.tainted_nodes()):
        return
    configs = known.configs()
    required = list(filter(is_required, configs))
    nodes = {node.name: node for node, _ in tainted}
    reader = EntryReader(client, known.reports, only=nodes)
    held = {name for each in required for name in _held_back(reader.read(each, nodes), _revisions(known, each))}
    held.update(in_maintenance())
    if not (done := [(node, positions) for node, positions in tainted if node.name not in held]):
        return
    if not _are_all_known(client, configs) or any(map(reader.may_have_moved, required)):
        raise NotYetError
    deadline, postponed, lifted = time.monotonic() + _BATCH_SECONDS, False, False
    errors: list[ApiError] = []
    for node, positions in done:
        if lifted and time.monotonic() > deadline:
            raise NotYetError
        if required and reader.outdated(required, [node.name]):
            postponed = True
            continue
        try:
            client.json_patch(NODES, node.name, operations(node, positions))
            log.info("taint lifted", node=node.name)
            lifted = True
        except ApiError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    if postponed:
        raise NotYetError


def _revisions(known: Caches, stored: CachedConfig) -> set[str]:
    """Return those that count as applied. One that is not known yet only holds the taint for longer."""
    found: set[str] = set()
    with contextlib.suppress(KeelError, NotYetError):
        if stored.rollout and (last := known.completed_revision(stored.ref)):
            found.add(last)
    with contextlib.suppress(NotYetError):
        if isinstance(current := targets.of(stored, known.triggers).revision, str):
            found.add(current)
    return found


def _are_all_known(client: Client, configs: Sequence[CachedConfig]) -> bool:
    """Return whether every NodeConfig is cached. The watch of Nodes may be ahead, and scheduled pods stay."""
    known = {(each.ref.uid, each.generation) for each in configs}
    listed = (raw["metadata"] for raw in client.list(Query(NODECONFIGS, metadata_only=True)))
    return all(each.get("deletionTimestamp") or (each["uid"], each["generation"]) in known for each in listed)
