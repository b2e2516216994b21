"""One NodeConfig: its finalizer, its rollout, and then its status."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import structlog

from keel.api.v1.status import NodeConfigStatus
from keel.controller import finalizer, writing
from keel.controller.cache.caches import Caches
from keel.controller.cache.entries import EntryReader, NodeEntries
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.gc import pruning
from keel.controller.maintenance.reconciler import VisitReconciler
from keel.controller.rollout.reconciler import RolloutReconciler
from keel.controller.rollout.snapshot import Hold, RolloutSnapshot
from keel.controller.status import conditions, targets
from keel.controller.status.conditions import ConfigTarget
from keel.controller.status.modes import Mode
from keel.controller.status.publishing import StatusWriter
from keel.controller.writing import Attempts, NotYetError
from keel.errors import KeelError
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS

log = structlog.get_logger()


@dataclass
class _Writes:
    """How writing for one config has gone."""

    uid: str
    status: StatusWriter
    actions: Attempts = field(default_factory=Attempts)


class ConfigReconciler:
    def __init__(
        self,
        client: Client,
        known: Caches,
        rollouts: RolloutReconciler,
        visits: VisitReconciler,
        new_mode: Callable[[], Mode],
    ) -> None:
        self._client = client
        self._caches = known
        self._rollouts = rollouts
        self._visits = visits
        self._new_mode = new_mode
        self._statuses: dict[str, NodeConfigStatus] = {}
        self._writes: dict[str, _Writes] = {}

    def statuses(self) -> dict[str, NodeConfigStatus]:
        return self._statuses.copy()

    def forget(self, key: str) -> None:
        self._statuses.pop(key, None)
        self._writes.pop(key, None)

    def reconcile(self, stored: CachedConfig) -> timedelta | None:
        """Return when to come back, if no event would say so."""
        target = targets.of(stored, self._caches.triggers)
        writes = self._writes.get(stored.ref.key)
        if writes is None or writes.uid != stored.ref.uid:
            writer = StatusWriter(self._client, self._new_mode())
            writes = self._writes[stored.ref.key] = _Writes(stored.ref.uid, writer)
        if stored.resource_version == writes.status.replaced_version:  # The event of the last write is on its way.
            return None
        reader = EntryReader(self._client, self._caches.reports)
        fleet = reader.read(stored, self._caches.nodes())
        try:
            if self._keep_finalizer(fleet, reader):
                writes.status.replaced_version, writes.actions.failures = stored.resource_version, 0
                return None
            hold, again = self._roll(target, fleet, reader)
            writes.actions.failures = 0
        except KeelError as error:
            if error.reason == "Conflict":  # Another has written first, which is what the comparison is for.
                return writing.LOOK_AGAIN
            if (again := writes.actions.failed(error)) is None:
                return writing.LOOK_AGAIN
            log.warning("controller cannot act", config=stored.ref.key, reason=error.reason, message=error.message)
            # Tools give up on a stalled object, so a fault that may pass by itself is only named.
            lasting = not isinstance(error, ApiError) or error.status in (403, 404)
            hold = Hold("ControllerBlocked", error.message, stalled=lasting)
            if lasting and stored.disruption:
                self._rollouts.snapshots[stored.ref.uid] = None
        now = self._client.now().replace(microsecond=0)
        target = dataclasses.replace(target, hold=hold)
        found = conditions.judge(target, fleet.concerned, fleet.entries, stored.overview(), now)
        install = {"status_mode": writes.status.mode.name, "config_namespace": self._caches.config_namespace()}
        found = self._statuses[stored.ref.key] = found.model_copy(update=install)
        delay = writes.status.publish(found, fleet, reader)
        # No event tells that the right to read a trigger has been lost or regained.
        delays = delay, again, writing.LONGEST_RETRY if stored.inputs() else None
        return min((each for each in delays if each is not None), default=None)

    def _keep_finalizer(self, fleet: NodeEntries, reader: EntryReader) -> bool:
        """Add or remove the finalizer, and return whether the object was changed."""
        stored, entries, operations = fleet.config, fleet.entries, finalizer.following_the_policy(fleet.config)
        reverted = (finalizer.has_reverted(stored.ref.uid, each, entries.get(each.name)) for each in fleet.concerned)
        if stored.reverting and all(reverted):
            _confirm(stored, reader)
            if all(pruning.are_gone(self._client, each) for each in (fleet.suspects, fleet.strays)):
                operations = finalizer.release(stored)
        if operations:
            self._client.json_patch(NODECONFIGS, stored.ref.name, operations, namespace=stored.ref.namespace)
            log.info("finalizers written", config=stored.ref.key, finalizers=operations[-1]["value"])
        return bool(operations)

    def _roll(
        self, target: ConfigTarget, fleet: NodeEntries, reader: EntryReader
    ) -> tuple[Hold | None, timedelta | None]:
        """Advance the rollout. Return what it waits for, and when a soak ends."""
        stored = fleet.config
        if stored.rollout is None or not isinstance(target.revision, str):
            if stored.disruption:
                self._rollouts.snapshots[stored.ref.uid] = None
            return None, None
        seen = RolloutSnapshot(
            rollout=stored.rollout,
            revision=target.revision,
            generation=stored.generation,
            nodes={each.name: each for each in fleet.concerned},
            entries=fleet.entries,
            revision_time=conditions.beginning(target, fleet.entries, stored.overview(), self._client.now()),
            suspended=target.suspended,
            disruption=stored.disruption,
        )
        decision, again = self._rollouts.advance(stored, seen, fleet.nodes, self._visits.gates(stored))
        if target.audit:  # Nobody asks, and an audit is nothing that a new node should enforce.
            return None, again
        hold = decision.hold
        if decision.complete and not stored.reverting and not isinstance(stored.spec, KeelError):
            confirm = functools.partial(_confirm, stored, reader)
            hold, again = self._rollouts.complete(stored, stored.spec, target.revision, target.inputs, confirm), None
        return self._visits.hold(stored, hold), again


def _confirm(stored: CachedConfig, reader: EntryReader) -> None:
    """Raise NotYetError unless the API server agrees with the cached entries. For a step that cannot be taken back."""
    if reader.outdated([stored]) or reader.may_have_moved(stored):
        raise NotYetError
