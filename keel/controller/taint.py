"""Lifts the taint of requiredForScheduling."""

from collections.abc import Callable, Collection, Sequence

import structlog

from keel.api import nodeconfig, revision, status
from keel.api.progress import NodeInfo
from keel.api.status import NodeEntry, Phase
from keel.controller import writing
from keel.controller.caches import Caches
from keel.controller.stored import Stored
from keel.controller.writing import NotYetError
from keel.errors import KeelError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS, NODES, Object

log = structlog.get_logger()


def is_required(stored: Stored) -> bool:
    """A suspended or malformed config still holds a node back. One that will never change the node does not."""
    spec = stored.raw_spec
    return spec.get("requiredForScheduling") is True and spec.get("enforcement") != "Audit" and not stored.deleting


def has_applied(node: NodeInfo, entry: NodeEntry | None, revisions: Collection[str]) -> bool:
    if entry is None or entry.node_uid != node.uid or entry.revision not in revisions:
        return False
    # A node that waits for its turn shows its last run, which was of the completed revision.
    ran = entry.last_result == "success" and entry.phase in (Phase.APPLIED, Phase.WAITING)
    return entry.phase == Phase.SKIPPED or (ran and not entry.restart_pending)


def operations(node: NodeInfo, positions: Sequence[int]) -> list[Object]:
    """Remove Keel's taints and no other. Writing the list back would restore one that has been lifted meanwhile."""
    found = [writing.holds("/metadata/uid", node.uid), writing.holds("/metadata/labels", node.labels or None)]
    for position in sorted(positions, reverse=True):
        path = f"/spec/taints/{position}"
        found += [writing.holds(f"{path}/key", nodeconfig.UNCONFIGURED_TAINT), {"op": "remove", "path": path}]
    return found


class Lifter:
    def __init__(self, client: Client, known: Caches, before_write: Callable[[], None]) -> None:
        self._client = client
        self._caches = known
        self._before_write = before_write

    def lift(self) -> None:
        """Lift the taint from each node that is configured. One node's error is raised once all have been tried."""
        if not (tainted := self._caches.tainted_nodes()):
            return
        configs = self._caches.configs()
        required = [(each, self._revisions(each)) for each in configs if is_required(each)]
        done = [(node, positions) for node, positions in tainted if _is_configured(node, required)]
        if done and not self._are_all_known(configs):
            raise NotYetError
        errors = []
        for node, positions in done:
            self._before_write()
            try:
                self._client.json_patch(NODES, node.name, operations(node, positions))
                log.info("taint lifted", node=node.name)
            except ApiError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _revisions(self, stored: Stored) -> set[str]:
        """Return those that count as applied. One that is not known yet only holds the taint for longer."""
        found: set[str] = set()
        try:
            if stored.rollout and (last := self._caches.completed_revision(stored.ref)):
                found.add(last)
        except (KeelError, NotYetError):
            pass
        try:
            inputs = self._caches.triggers.versions(stored.ref.namespace, stored.inputs())
        except KeelError:
            return found
        if inputs is not None and not isinstance(stored.spec, KeelError):
            found.add(revision.of(stored.ref.uid, stored.spec, inputs))
        return found

    def _are_all_known(self, configs: Sequence[Stored]) -> bool:
        """The watch of Nodes may be ahead of that of NodeConfigs, and pods that have been scheduled stay."""
        known = {(each.ref.uid, each.generation) for each in configs}
        listed = (raw["metadata"] for raw in self._client.list(Query(NODECONFIGS, metadata_only=True)))
        return all(each.get("deletionTimestamp") or (each["uid"], each["generation"]) in known for each in listed)


def _is_configured(node: NodeInfo, required: Sequence[tuple[Stored, set[str]]]) -> bool:
    return all(
        has_applied(node, status.entry_of({"status": stored.status}, node.name), revisions)
        for stored, revisions in required
        if stored.selects(node)
    )
