"""This node's last run of each config. Status leaves out repeated no-ops, so memory knows better while it lasts."""

import dataclasses
import time
from dataclasses import dataclass
from datetime import timedelta

import structlog

from keel.agent.inputs.configs import StoredConfig
from keel.agent.inputs.node import NodeView
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.errors import KeelError
from keel.reconcile.select.decide import LastRun
from keel.reconcile.select.resolve import Resolved
from keel.state.journal import ChangePhase, Journal

log = structlog.get_logger()


@dataclass(frozen=True)
class _Memory:
    ref: ConfigRef
    view: NodeView
    last: LastRun
    lacks_role: bool = False
    """Whether the entry may be from a release that stored no role digest, and none has been assumed yet."""


class History:
    """Remembers each config's last run, and any reason to run it again. Not thread-safe."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._memories: dict[str, _Memory] = {}
        self._requeued: dict[str, str] = {}
        self._deletions: dict[str, tuple[ConfigRef, float]] = {}

    def requeue(self, key: str, reason: str) -> None:
        """Make the config due until its next run."""
        self._requeued[key] = reason

    def last_run(self, stored: StoredConfig, view: NodeView) -> LastRun | None:
        memory = self._recall(stored.ref, view)
        if memory is None:
            if stored.entry is None or stored.entry.node_uid not in ("", view.uid):
                return None
            has_run = stored.entry.last_run_time is not None
            last = self._from_journal(stored.ref.key, stored.entry, view.boot_id) if has_run else LastRun(stored.entry)
            memory = self._memories[stored.ref.key] = _Memory(stored.ref, view, last, _may_predate_digests(last.entry))
        if stored.ref.key in self._requeued:
            return dataclasses.replace(memory.last, failures=0, requeued=self._requeued[stored.ref.key])
        if memory.view.boot_id != view.boot_id:
            return dataclasses.replace(memory.last, failures=0, requeued="Rebooted")
        # New facts may cure a failure, so its backoff is over.
        if memory.last.failures and memory.view.as_read_by(stored.config).facts != view.as_read_by(stored.config).facts:
            return dataclasses.replace(memory.last, failures=0)
        return memory.last

    def assume_role(self, resolved: Resolved) -> None:
        """Take an older release's run to have been of the present role, so that an upgrade runs nothing."""
        memory = self._memories.get(resolved.ref.key)
        if memory and memory.lacks_role and memory.last.entry.revision == resolved.revision:
            last = dataclasses.replace(memory.last, assumed_role=resolved.role_digest)
            self._memories[resolved.ref.key] = dataclasses.replace(memory, last=last, lacks_role=False)

    def record(self, ref: ConfigRef, view: NodeView, entry: NodeEntry, attempts: int) -> None:
        self._requeued.pop(ref.key, None)
        self._memories[ref.key] = _Memory(ref, view, LastRun(entry, failures=attempts, attempts=attempts))

    def amend(self, ref: ConfigRef, view: NodeView, entry: NodeEntry) -> None:
        """Replace the entry, and keep all that makes the config due."""
        memory = self._recall(ref, view) or _Memory(ref, view, LastRun(entry))
        self._memories[ref.key] = dataclasses.replace(memory, last=dataclasses.replace(memory.last, entry=entry))

    def deleted_for(self, ref: ConfigRef) -> timedelta:
        """Return the time since the deletion was first noted here."""
        if ref.key not in self._deletions or self._deletions[ref.key][0] != ref:
            self._deletions[ref.key] = ref, time.monotonic()
        return timedelta(seconds=time.monotonic() - self._deletions[ref.key][1])

    def is_failing(self, key: str) -> bool:
        return key in self._memories and self._memories[key].last.entry.last_result == "error"

    def forget(self, key: str) -> None:
        self._memories.pop(key, None)
        self._deletions.pop(key, None)
        self._requeued.pop(key, None)

    def _recall(self, ref: ConfigRef, view: NodeView) -> _Memory | None:
        memory = self._memories.get(ref.key)
        return memory if memory and memory.ref == ref and memory.view.uid == view.uid else None

    def _from_journal(self, key: str, entry: NodeEntry, boot_id: str) -> LastRun:
        """Return a run that an earlier agent reported, with its failures and any reason to run again."""
        try:
            record = self._journal.read(key)
        except KeelError as error:
            return LastRun(entry, requeued=error.reason)
        if record is None:
            log.warning("the journal has no record of an earlier run, so the config runs again", config=key)
            return LastRun(entry, requeued="JournalLost")
        attempts = record.attempts if record.revision == entry.revision else 0
        failed = attempts or record.holds_back(entry.revision, None, entry.role_digest)
        # What a reported failure has left pending waits for its retry.
        reported = record.phase == ChangePhase.DONE and attempts and entry.last_result == "error"
        reason = "Unfinished" if (record.unfinished or failed) and not reported else None
        reason = reason or ("Rebooted" if record.boot_id != boot_id else None)
        return LastRun(entry, failures=attempts, requeued=reason, attempts=attempts)


def _may_predate_digests(entry: NodeEntry) -> bool:
    had_no_role = entry.reason in ("UnknownType", "InvalidRole")
    return not (entry.role_digest or entry.pending_role_digest or had_no_role)
