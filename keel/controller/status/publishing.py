"""Writes one NodeConfig's status: what differs, once that is worth a write that reaches every agent."""

import time
from datetime import timedelta

import structlog

from keel.api.v1.status import NodeConfigStatus
from keel.controller import writing
from keel.controller.cache.entries import EntryReader, NodeEntries
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.gc import pruning
from keel.controller.status import conditions, patch
from keel.controller.status.modes import Mode
from keel.controller.status.sample import Edits
from keel.controller.writing import Attempts
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS

log = structlog.get_logger()


class StatusWriter:
    """Writes the status of one config, and remembers how its last writes went."""

    def __init__(self, client: Client, mode: Mode) -> None:
        self.mode = mode
        self.replaced_version = ""
        """The resource version that the last write has made obsolete."""
        self._client = client
        self._last_at = self._retry_at = float("-inf")
        self._attempts = Attempts()

    def publish(self, found: NodeConfigStatus, fleet: NodeEntries, reader: EntryReader) -> timedelta | None:
        """Write what is due. Return when to come back, if something is left to write."""
        try:
            return self._publish(found, fleet, reader)
        except ApiError as error:
            if (delay := self._attempts.failed(error)) is None:
                return writing.LOOK_AGAIN
            key = fleet.config.ref.key
            log.warning("status was not written", config=key, reason=error.reason, message=error.message)
            self._retry_at = time.monotonic() + delay.total_seconds()
            return delay

    def _publish(self, found: NodeConfigStatus, fleet: NodeEntries, reader: EntryReader) -> timedelta | None:
        stored, previous, now = fleet.config, fleet.config.overview(), time.monotonic()
        edits, restored = self.mode.edits(fleet, found), self.mode.to_restore(fleet, now)
        differs = found.to_json() != previous.to_json()
        if not (differs or fleet.suspects or edits or restored):
            self.mode.pace.reset()
            return None
        due = now
        if not (restored or conditions.is_urgent(found, previous)):
            due = max(self._last_at + self.mode.pace.interval, self.mode.due(fleet, found, edits, now))
        if (wait := max(due, self._retry_at) - now) > 0:
            return timedelta(seconds=wait)
        departed = pruning.confirm(self._client, fleet.suspects)
        # An agent that goes back to status.nodes deletes its report, and the cache may have yet to hear of that.
        unsure = reader.outdated([stored], edits.keys()) if edits else set()
        sure = {name: each for name, each in edits.items() if name not in unsure and name not in fleet.suspects}
        if differs or departed or sure or restored:
            self._write(stored, found, departed, {**sure, **restored})
            self.mode.pace.written(found, previous, now)
        return writing.LOOK_AGAIN if unsure else None

    def _write(self, stored: CachedConfig, found: NodeConfigStatus, departed: list[str], edits: Edits) -> None:
        ref, operations = stored.ref, patch.operations(stored, found, departed, edits)
        self.mode.note_removals(stored, edits, time.monotonic())  # First: a write with no answer may have landed.
        answer = self._client.json_patch(
            NODECONFIGS, ref.name, operations, namespace=ref.namespace, subresource="status"
        )
        self._last_at, self._attempts.failures = time.monotonic(), 0
        if answer["metadata"]["resourceVersion"] != stored.resource_version:
            self.replaced_version = stored.resource_version
        ready = found.conditions[0]
        words = {"ready": ready.status, "reason": ready.reason, "applied": found.applied_of_matched}
        log.info("status written", config=ref.key, **words, pruned=len(departed))
