"""One NodeConfig: its finalizer, its rollout, and then its status."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import structlog

from keel.api.progress import NodeInfo
from keel.api.status import NodeConfigStatus, NodeEntry
from keel.controller import finalizer, patch, pruning, targets, verdict, writing
from keel.controller.caches import Caches
from keel.controller.conductor import Conductor
from keel.controller.situation import Hold, Situation
from keel.controller.stored import Stored
from keel.controller.verdict import Target
from keel.controller.writing import Attempts
from keel.errors import KeelError
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS, Object

log = structlog.get_logger()


@dataclass
class _Writes:
    """How writing for one config has gone."""

    last_at: float = float("-inf")
    replaced_version: str = ""
    retry_at: float = float("-inf")
    status: Attempts = field(default_factory=Attempts)
    actions: Attempts = field(default_factory=Attempts)


class Reconciler:
    def __init__(
        self, client: Client, known: Caches, conductor: Conductor, before_write: Callable[[], None], interval: timedelta
    ) -> None:
        self._client = client
        self._caches = known
        self._conductor = conductor
        self._before_write = before_write
        self._interval = interval
        self._verdicts: dict[str, NodeConfigStatus] = {}
        self._writes: dict[str, _Writes] = {}

    def verdicts(self) -> dict[str, NodeConfigStatus]:
        return self._verdicts.copy()

    def forget(self, key: str) -> None:
        self._verdicts.pop(key, None)
        self._writes.pop(key, None)

    def reconcile(self, stored: Stored) -> timedelta | None:
        """Return when to come back, if no event would say so."""
        target = targets.of(stored, self._caches.triggers)
        writes = self._writes.setdefault(stored.ref.key, _Writes())
        if stored.resource_version == writes.replaced_version:  # The event of the last write is on its way.
            return None
        everyone, entries = self._caches.nodes(), stored.entries()
        nodes = finalizer.concerned(stored, everyone) if stored.reverting else list(filter(stored.selects, everyone))
        try:
            if self._keep_finalizer(stored, nodes, everyone, entries):
                writes.replaced_version, writes.actions.failures = stored.resource_version, 0
                return None
            hold, again = self._roll(stored, target, nodes, everyone, entries)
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
        now = datetime.now(UTC).replace(microsecond=0)
        found = verdict.judge(dataclasses.replace(target, hold=hold), nodes, entries, stored.overview(), now)
        self._verdicts[stored.ref.key] = found
        try:
            delay = self._report(stored, found, everyone, writes)
        except ApiError as error:
            delay = self._back_off(stored.ref.key, error, writes)
        # No event tells that the right to read a trigger has been lost or regained.
        delays = delay, again, writing.LONGEST_RETRY if stored.inputs() else None
        return min((each for each in delays if each is not None), default=None)

    def _keep_finalizer(
        self, stored: Stored, nodes: Sequence[NodeInfo], everyone: Sequence[NodeInfo], entries: Mapping[str, NodeEntry]
    ) -> bool:
        """Return whether the object was changed."""
        operations: list[Object] = finalizer.following_the_policy(stored)
        if stored.reverting and all(
            finalizer.has_reverted(stored.ref.uid, each, entries.get(each.name)) for each in nodes
        ):
            suspects = _suspects(stored, everyone)
            if len(pruning.confirm(self._client, suspects)) == len(suspects):
                operations = finalizer.release(stored)
        if operations:
            self._before_write()
            self._client.json_patch(NODECONFIGS, stored.ref.name, operations, namespace=stored.ref.namespace)
            log.info("finalizers written", config=stored.ref.key, finalizers=operations[-1]["value"])
        return bool(operations)

    def _roll(
        self,
        stored: Stored,
        target: Target,
        nodes: Sequence[NodeInfo],
        everyone: Sequence[NodeInfo],
        entries: Mapping[str, NodeEntry],
    ) -> tuple[Hold | None, timedelta | None]:
        """Return what the rollout waits for, and when a soak ends."""
        if stored.rollout is None or not isinstance(target.revision, str):
            return None, None
        now = datetime.now(UTC)
        seen = Situation(
            rollout=stored.rollout,
            revision=target.revision,
            generation=stored.generation,
            nodes={each.name: each for each in nodes},
            entries=entries,
            revision_time=verdict.beginning(target, entries, stored.overview(), now),
            suspended=target.suspended,
        )
        decision = self._conductor.advance(stored, seen, {each.name: each for each in everyone}, now)
        again = decision.soak_ends - now if decision.soak_ends else None
        if target.audit:  # Nobody asks, and an audit is nothing that a new node should enforce.
            return None, again
        if decision.complete and not stored.reverting and not isinstance(stored.spec, KeelError):
            return self._conductor.complete(stored, stored.spec, target.revision, target.inputs, now), None
        return decision.hold, again

    def _report(
        self, stored: Stored, found: NodeConfigStatus, everyone: Sequence[NodeInfo], writes: _Writes
    ) -> timedelta | None:
        previous, suspects = stored.overview(), _suspects(stored, everyone)
        differs = found.to_json() != previous.to_json()
        if not (differs or suspects):
            return None
        # Every agent receives every write, so mere counts wait for each other.
        pause = 0 if verdict.is_urgent(found, previous) else self._interval.total_seconds()
        if (wait := max(writes.last_at + pause, writes.retry_at) - time.monotonic()) > 0:
            return timedelta(seconds=wait)
        departed = pruning.confirm(self._client, suspects)
        if differs or departed:
            self._write(stored, found, departed, writes)
        return None

    def _write(self, stored: Stored, found: NodeConfigStatus, departed: list[str], writes: _Writes) -> None:
        ref, operations = stored.ref, patch.operations(stored, found, departed)
        self._before_write()
        answer = self._client.json_patch(
            NODECONFIGS, ref.name, operations, namespace=ref.namespace, subresource="status"
        )
        writes.last_at, writes.status.failures = time.monotonic(), 0
        if answer["metadata"]["resourceVersion"] != stored.resource_version:
            writes.replaced_version = stored.resource_version
        ready = found.conditions[0]
        log.info(
            "status written",
            config=ref.key,
            ready=ready.status,
            reason=ready.reason,
            applied=found.applied_of_matched,
            pruned=len(departed),
        )

    def _back_off(self, key: str, error: ApiError, writes: _Writes) -> timedelta:
        if (delay := writes.status.failed(error)) is None:
            return writing.LOOK_AGAIN
        log.warning("status was not written", config=key, reason=error.reason, message=error.message)
        writes.retry_at = time.monotonic() + delay.total_seconds()
        return delay


def _suspects(stored: Stored, everyone: Sequence[NodeInfo]) -> dict[str, str | None]:
    return pruning.suspects(stored.node_uids(), {node.name: node.uid for node in everyone})
