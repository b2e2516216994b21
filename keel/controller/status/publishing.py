"""Writes one NodeConfig's status: what differs, once that is worth a write that reaches every agent."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import structlog

from keel.api.progress import NodeInfo
from keel.api.v1.status import NodeConfigStatus
from keel.controller import writing
from keel.controller.cache.entries import NodeEntries
from keel.controller.cache.nodeconfig import Stored
from keel.controller.cache.reports import Reports
from keel.controller.gc import pruning
from keel.controller.status import conditions, patch, sample
from keel.controller.status.pacing import Pace
from keel.controller.status.sample import Edits
from keel.controller.status.trimmed import Trimmed
from keel.controller.writing import Attempts
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS

log = structlog.get_logger()


@dataclass(frozen=True)
class Outlet:
    """What the publishers of all configs share."""

    client: Client
    reports: Reports
    before_write: Callable[[], None]
    interval: timedelta


class Publisher:
    def __init__(self, outlet: Outlet) -> None:
        self.replaced_version = ""
        self._outlet = outlet
        self._pace = Pace(outlet.interval.total_seconds())
        self._last_at = self._retry_at = float("-inf")
        self._attempts = Attempts()
        self._trimmed = Trimmed()

    def publish(
        self, stored: Stored, found: NodeConfigStatus, roster: NodeEntries, concerned: Sequence[NodeInfo]
    ) -> timedelta | None:
        """Return when to come back, if something is left to write."""
        try:
            return self._publish(stored, found, roster, concerned)
        except ApiError as error:
            if (delay := self._attempts.failed(error)) is None:
                return writing.LOOK_AGAIN
            log.warning("status was not written", config=stored.ref.key, reason=error.reason, message=error.message)
            self._retry_at = time.monotonic() + delay.total_seconds()
            return delay

    def _publish(
        self, stored: Stored, found: NodeConfigStatus, roster: NodeEntries, concerned: Sequence[NodeInfo]
    ) -> timedelta | None:
        previous, now = stored.overview(), time.monotonic()
        restored = self._trimmed.to_restore(stored, roster, now)
        edits = sample.edits(stored, roster, concerned, found) if found.status_mode else {}
        differs = found.to_json() != previous.to_json()
        if not (differs or roster.suspects or edits or restored):
            self._pace.settle()
            return None
        is_urgent = restored or conditions.is_urgent(found, previous)
        due = now if is_urgent else self._last_at + self._pace.interval
        if found.status_mode and not is_urgent and not sample.is_worth_a_write(edits, stored):
            due = max(due, self._pace.due(found, previous, (found.to_json(), edits, roster.suspects), now))
        if (wait := max(due, self._retry_at) - now) > 0:
            return timedelta(seconds=wait)
        departed = pruning.confirm(self._outlet.client, roster.suspects)
        # An agent that goes back to status.nodes deletes its report, and the cache may have yet to hear of that.
        config = stored.ref.key, stored.ref.uid
        unsure = self._outlet.reports.outdated(roster.reports, [config], edits.keys()) if edits else set()
        sure = {name: each for name, each in edits.items() if name not in unsure and name not in roster.suspects}
        if differs or departed or sure or restored:
            self._write(stored, found, departed, {**sure, **restored})
            self._pace.written(found, previous)
        return writing.LOOK_AGAIN if unsure else None

    def _write(self, stored: Stored, found: NodeConfigStatus, departed: list[str], edits: Edits) -> None:
        ref, operations = stored.ref, patch.operations(stored, found, departed, edits)
        self._trimmed.note(stored, edits, time.monotonic())  # First, since a write with no answer may have landed.
        self._outlet.before_write()
        answer = self._outlet.client.json_patch(
            NODECONFIGS, ref.name, operations, namespace=ref.namespace, subresource="status"
        )
        self._last_at, self._attempts.failures = time.monotonic(), 0
        if answer["metadata"]["resourceVersion"] != stored.resource_version:
            self.replaced_version = stored.resource_version
        ready = found.conditions[0]
        log.info(
            "status written",
            config=ref.key,
            ready=ready.status,
            reason=ready.reason,
            applied=found.applied_of_matched,
            pruned=len(departed),
        )
