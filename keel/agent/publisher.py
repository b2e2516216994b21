"""Results on their way to the API server. An outage delays them, and never a run."""

import threading
from dataclasses import dataclass
from typing import Protocol

import structlog

from keel.agent.configs import Configs
from keel.api.nodeconfig import ConfigRef
from keel.api.status import NodeEntry
from keel.kube.errors import ApiError
from keel.kube.status import ConfigGoneError
from keel.reconcile import decide, report
from keel.schedule import Schedule

_MOST_DOUBLINGS = 6  # About half a minute between attempts.

log = structlog.get_logger()


class StatusWriter(Protocol):
    def write(self, config: ConfigRef, entry: NodeEntry, *, resource_version: str, has_summary: bool) -> None:
        """Store this node's entry and no other.

        Raises:
            ConfigGoneError: The NodeConfig was deleted or re-created.
            ApiError: It may not have arrived.
        """


@dataclass
class _Unsent:
    ref: ConfigRef
    entry: NodeEntry
    failures: int = 0


class Publisher:
    def __init__(self, writer: StatusWriter, configs: Configs) -> None:
        self._writer = writer
        self._configs = configs
        self._schedule = Schedule()
        self._unsent: dict[str, _Unsent] = {}
        self._changed = threading.Condition()

    def publish(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None) -> None:
        """Have the entry written, unless both the previous run and the stored status already say the same."""
        stored = self._configs.get(ref.key)
        with self._changed:
            unsent = self._unsent.get(ref.key)
            if unsent and unsent.ref == ref and _would_hide_a_change(entry, unsent.entry):
                return
            # The cache may not show the previous write yet, so it cannot be the only judge.
            if report.is_news(entry, previous) or report.is_news(entry, stored.entry if stored else None):
                self._unsent[ref.key] = _Unsent(ref, entry, unsent.failures if unsent else 0)
                if not unsent:
                    self._schedule.add(ref.key)

    def unsent(self) -> int:
        return len(self._unsent)

    def run(self) -> None:
        while keys := self._schedule.take():
            for key in keys:
                self._send(key)

    def stop(self, patience: float) -> None:
        """Give what is unsent one more try."""
        with self._changed:
            for key in self._unsent:
                self._schedule.add(key)
            self._changed.wait_for(lambda: not self._unsent, patience)
        self._schedule.close()

    def _send(self, key: str) -> None:
        with self._changed:
            unsent = self._unsent.get(key)
        if unsent is None:
            return
        try:
            self._write(unsent)
        except ApiError as error:
            log.warning("status was not written", config=key, reason=error.reason, message=error.message)
            with self._changed:
                self._unsent[key].failures = failures = min(unsent.failures + 1, _MOST_DOUBLINGS)
            self._schedule.add(key, decide.backoff(failures))
            return
        with self._changed:
            if self._unsent[key] is unsent:
                del self._unsent[key]
                self._changed.notify_all()
            else:
                self._schedule.add(key)

    def _write(self, unsent: _Unsent) -> None:
        stored = self._configs.get(unsent.ref.key)
        if stored is None or stored.ref != unsent.ref:
            return
        try:
            self._writer.write(
                stored.ref, unsent.entry, resource_version=stored.resource_version, has_summary=stored.has_summary
            )
        except ConfigGoneError as error:
            log.info("status was dropped", config=stored.ref.key, message=error.message)


def _would_hide_a_change(entry: NodeEntry, unsent: NodeEntry) -> bool:
    """A no-op adds nothing to the successful change before it, and must not keep that from being seen."""
    compared = {"revision", "observed_generation", "node_uid", "last_result", "phase", "run_requested_at", "rollout"}
    same = entry.model_dump(include=compared) == unsent.model_dump(include=compared)
    return same and entry.last_result == "success" and unsent.changed and not entry.changed
