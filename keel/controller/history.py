"""Records each spec of a NodeConfig, and whether it became Ready. A fault here holds nothing else up."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

import structlog

from keel.api import managers
from keel.api.v1 import history
from keel.api.v1.history import NodeConfigRevisionSpec
from keel.controller import writing
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.writing import Attempts
from keel.errors import KeelError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import CONFIG_REVISIONS

_LONGEST_PREFIX = 200
_FAILURES_TOLD = 2

log = structlog.get_logger()


@dataclass
class _Progress:
    uid: str
    ready_generation: int | None = None
    """The last that was seen Ready. The status may have moved on by the time that a write succeeds."""
    recorded: tuple[int, int | None] | None = None
    attempts: Attempts = field(default_factory=Attempts)
    not_before: float = 0


class Recorder:
    """Reads a history only when there may be something to add, so it keeps no spec in memory and needs no watch."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._progress: dict[str, _Progress] = {}

    def forget(self, key: str) -> None:
        self._progress.pop(key, None)

    def record(self, stored: CachedConfig) -> timedelta | None:
        """Return when to try again, if that is needed."""
        progress = self._progress.get(stored.ref.key)
        if progress is None or progress.uid != stored.ref.uid:
            progress = self._progress[stored.ref.key] = _Progress(stored.ref.uid)
        if (ready := stored.overview().condition("Ready")) and ready.status == "True":
            progress.ready_generation = ready.observed_generation
        wanted = stored.generation, progress.ready_generation
        if stored.deleting or progress.recorded == wanted:
            return None
        if (wait := progress.not_before - time.monotonic()) > 0:
            return timedelta(seconds=wait)
        try:
            self._write(stored, progress.ready_generation)
        except KeelError as error:
            if delay := progress.attempts.failed(error):
                _report(stored, error, progress.attempts)
                progress.not_before = time.monotonic() + delay.total_seconds()
            return delay or writing.LOOK_AGAIN
        progress.recorded, progress.attempts.failures = wanted, 0
        return None

    def _write(self, stored: CachedConfig, ready_generation: int | None) -> None:
        ref, client = stored.ref, self._client
        query = Query(CONFIG_REVISIONS, ref.namespace, label_selector=history.selector(ref.uid))
        known = history.read(client.list(query), ref.uid)
        newest = next(reversed(known.values()), None)
        if newest and newest.generation > stored.generation:  # Another leader has seen more than this cache.
            return
        is_ready = ready_generation == stored.generation
        is_recorded = newest is not None and newest.is_of(stored.written_spec)
        for name, each in known.items():
            if not each.ready and (
                each.generation == ready_generation or (each is newest and is_recorded and is_ready)
            ):
                patch = {"spec": {"ready": True}}
                client.merge_patch(CONFIG_REVISIONS, name, patch, namespace=ref.namespace, metadata_only=True)
                known[name] = each.model_copy(update={"ready": True})
        if not is_recorded:
            known |= self._add(stored, list(known.values()), is_ready=is_ready)
        for name in surplus(known):
            with Ignoring("NotFound"):
                client.delete(CONFIG_REVISIONS, name, namespace=ref.namespace)

    def _add(
        self, stored: CachedConfig, earlier: list[NodeConfigRevisionSpec], *, is_ready: bool
    ) -> dict[str, NodeConfigRevisionSpec]:
        ref, spec = stored.ref, stored.written_spec
        before, since, number = ({}, None, 1)
        if earlier:
            before, since, number = earlier[-1].config_spec, earlier[-1].time, earlier[-1].number + 1
        author = managers.author(stored.managers, before, history.content(spec), since)
        added = NodeConfigRevisionSpec(
            config_uid=ref.uid,
            number=number,
            generation=stored.generation,
            time=author.time if author else self._client.now(),
            manager=author.name if author else "",
            ready=is_ready,
            ready_earlier=any(each.has_been_ready and each.is_of(spec) for each in earlier),
            config_spec=spec,
        )
        # With the UID, since the revisions of an earlier config of this name may not have been collected yet.
        name = f"{ref.name[:_LONGEST_PREFIX].rstrip('.')}-{ref.uid[:8]}-{number}"
        metadata = {"name": name, "labels": {history.UID_LABEL: ref.uid}, "ownerReferences": [writing.owner(ref)]}
        body = CONFIG_REVISIONS.body(metadata, added.model_dump(mode="json", by_alias=True))
        self._client.create(CONFIG_REVISIONS, body, namespace=ref.namespace, metadata_only=True)
        log.info("revision recorded", config=ref.key, number=number)
        return {name: added}


def _report(stored: CachedConfig, error: KeelError, attempts: Attempts) -> None:
    details = {"config": stored.ref.key, "reason": error.reason, "message": error.message}
    if not (isinstance(error, ApiError) and error.status in (403, 404)):
        log.warning("history was not stored", **details)
    elif attempts.failures <= _FAILURES_TOLD:  # An install from before the history, which keel doctor names.
        log.info("history is not kept", **details)


def surplus(known: Mapping[str, NodeConfigRevisionSpec]) -> list[str]:
    """Return the names to delete, of revisions that come oldest first. What an undo would put back always stays."""
    distinct: list[str] = []
    for name in reversed(list(known)):
        if not any(known[later].is_of(known[name].config_spec) for later in distinct):
            distinct.append(name)
    fallback = [name for name in distinct[1:] if known[name].has_been_ready][:1]
    kept = list(dict.fromkeys([*fallback, *distinct]))[: history.KEPT]
    return [name for name in known if name not in kept]
