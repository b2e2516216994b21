"""Lifts the taint of requiredForScheduling."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence

import structlog

from keel.api import progress
from keel.api.compact import Entry
from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig, revision
from keel.api.v1.status import Phase
from keel.controller import writing
from keel.controller.cache.caches import Caches
from keel.controller.cache.nodeconfig import Stored
from keel.controller.cache.reports import Report
from keel.controller.writing import NotYetError
from keel.errors import KeelError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS, NODES, Object

# Thousands of nodes may be done at once, and verdicts wait meanwhile.
_TURN_SECONDS = 1

log = structlog.get_logger()


def is_required(stored: Stored) -> bool:
    """A suspended or malformed config still holds a node back. One that will never change the node does not."""
    spec = stored.raw_spec
    return spec.get("requiredForScheduling") is True and spec.get("enforcement") != "Audit" and not stored.deleting


def has_applied(node: NodeInfo, entry: Entry | None, revisions: Collection[str]) -> bool:
    if entry is None or entry.node_uid != node.uid or entry.revision not in revisions:
        return False
    # A node that waits for its turn shows its last run, which was of the completed revision.
    return entry.phase == Phase.SKIPPED or progress.has_applied(entry)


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
        reports = self._caches.reports.all()
        done = [(node, positions) for node, positions in tainted if _is_configured(node, reports, required)]
        if not done:
            return
        if not self._are_all_known(configs):
            raise NotYetError
        asked = [(each.ref.key, each.ref.uid) for each, _ in required]
        deadline, postponed, lifted = time.monotonic() + _TURN_SECONDS, False, False
        errors: list[ApiError] = []
        for node, positions in done:
            if lifted and time.monotonic() > deadline:
                raise NotYetError
            # What the cache has of the node may be a report that is gone, or what status.nodes said before it had one.
            if asked and self._caches.reports.outdated(reports, asked, [node.name]):
                postponed = True
                continue
            self._before_write()
            try:
                self._client.json_patch(NODES, node.name, operations(node, positions))
                log.info("taint lifted", node=node.name)
                lifted = True
            except ApiError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        if postponed:
            raise NotYetError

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
        known = {each.ref.uid: each for each in configs}
        must_be_latest = self._caches.reports.lately_withdrawn()

        def is_known(listed: Object) -> bool:
            stored = known.get(listed["uid"])
            if stored is None or stored.generation != listed["generation"]:
                return False
            return not (must_be_latest and is_required(stored)) or stored.resource_version == listed["resourceVersion"]

        listed = (raw["metadata"] for raw in self._client.list(Query(NODECONFIGS, metadata_only=True)))
        return all(each.get("deletionTimestamp") or is_known(each) for each in listed)


def _is_configured(node: NodeInfo, reports: Mapping[str, Report], required: Sequence[tuple[Stored, set[str]]]) -> bool:
    report = reports.get(node.name)

    def entry(stored: Stored) -> Entry | None:
        if report and report.node_uid == node.uid:
            return report.entries.get((stored.ref.key, stored.ref.uid))
        return stored.entries.get(node.name)

    return all(has_applied(node, entry(stored), revisions) for stored, revisions in required if stored.selects(node))
