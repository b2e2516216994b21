"""The cluster, as the source of one pass."""

import dataclasses
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog

from keel.agent.inputs.configs import StoredConfig
from keel.agent.inputs.node import NodeView
from keel.agent.parts import Parts
from keel.agent.results import Results
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.status import Phase
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.host import systemd
from keel.reconcile import report
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import decide
from keel.reconcile.select.decide import LastRun
from keel.reconcile.select.resolve import Candidate, Resolved

# One `kubectl delete` of several configs arrives piece by piece, and so does a rename.
_REVERT_DELAY = timedelta(seconds=2)
NEW_OWNER_POLL = timedelta(seconds=1)

log = structlog.get_logger()


@dataclass(frozen=True)
class ClusterSource:
    parts: Parts
    stored: dict[str, StoredConfig]
    view: NodeView
    is_behind: bool = False
    """Whether some spec was still being fetched when the pass began. It may take over a deleted config's paths."""

    @property
    def results(self) -> Results:
        return Results(self.parts, self.view)

    def facts(self) -> Facts:
        return self.view.facts

    def paused(self) -> bool:
        return self.view.paused

    def is_shutting_down(self) -> bool:
        return systemd.is_host_shutting_down(self.parts.root) or self.parts.stopping.is_set()

    def reaches_cluster(self) -> bool:
        return self.parts.node.reaches_cluster()

    def last_run(self, resolved: Resolved) -> LastRun | None:
        self.parts.heartbeat.beat()
        history, stored = self.parts.history, self.stored[resolved.ref.key]
        if history.last_run(stored, self.view):
            history.assume_role(resolved)
            self._notice_role(resolved, history.last_run(stored, self.view))
        if last := history.last_run(stored, self.view):
            self.parts.metrics.show(resolved.ref.key, last.entry)
        return last

    def _notice_role(self, resolved: Resolved, last: LastRun | None) -> None:
        """Say that the node has a version of the role to run. The revision stays, so nothing else would tell."""
        if last and last.entry.revision == resolved.revision and decide.selects(resolved, self.view.facts.node.labels):
            pending = resolved.role_digest if decide.role_changed(resolved, last) else None
            if pending != last.entry.pending_role_digest:
                self.results.amend(
                    resolved.ref, last.entry.model_copy(update={"pending_role_digest": pending}), last.entry
                )

    def requeue(self, key: str, reason: str) -> None:
        self.parts.history.requeue(key, reason)
        self.parts.schedule.add(key)

    def requeue_after(self, key: str, delay: timedelta) -> bool:
        self.parts.metrics.in_pass.discard(key)
        self.parts.schedule.add(key, delay)
        return True

    def _notice_drift(self, stored: StoredConfig) -> None:
        """Make a drifted config due, or say why its repair waits."""
        key = stored.ref.key
        if self.view.paused or isinstance(stored.config, KeelError) or stored.config.spec.suspend:
            return
        if (delay := self.parts.drift.delay(key)) is None:
            return
        if not delay:
            self.parts.history.requeue(key, "Drift")
            return
        self.parts.schedule.add(key, delay)
        last = self.parts.history.last_run(stored, self.view)
        if last and last.entry.phase == Phase.APPLIED and last.entry.changed:
            log.warning("another writer keeps changing the host back", config=key, seconds=round(delay.total_seconds()))
            self.results.amend(stored.ref, report.contested_entry(last.entry), last.entry)

    def candidates(self, keys: Iterable[str]) -> list[Candidate]:
        """Bring these configs into the pass."""
        found = [stored for key in keys if (stored := self.parts.configs.get(key))]
        for stored in found:
            self.stored[stored.ref.key] = stored
            self.parts.admissions.open(stored.ref, stored.entry, self.view.uid)
            self._notice_drift(stored)
        return [self._candidate(stored) for stored in found]

    def is_outdated(self, candidate: Candidate) -> bool:
        stored = self.parts.configs.get(candidate.ref.key)
        if stored is None or (stored.ref, stored.generation) != (candidate.ref, candidate.generation):
            return True
        if isinstance(candidate.config, NodeConfig) and candidate.config.spec != getattr(stored.config, "spec", None):
            return True
        return isinstance(candidate.inputs, tuple) and self._candidate(stored).inputs != candidate.inputs

    def arrivals(self, seconds: float, but: Container[str]) -> list[Candidate]:
        def is_wanted(key: str) -> bool:
            return key not in but and self.parts.configs.get(key) is not None

        keys = self.parts.schedule.take(is_wanted, seconds)
        found = self.candidates(keys)
        for key in set(keys) - {each.ref.key for each in found}:  # Deleted just now: the worker has to hear of it.
            self.parts.schedule.add(key)
        return found

    def _candidate(self, stored: StoredConfig) -> Candidate:
        labels = self.view.facts.node.labels
        self.parts.triggers.follow(stored.ref.key, stored.inputs(labels))
        candidate = stored.candidate(self.parts.triggers, labels)
        if stored.run_request is not None:
            candidate = dataclasses.replace(candidate, run_request=stored.run_request)
        return self._as_a_revert(candidate, stored) if stored.reverting else candidate

    def _as_a_revert(self, candidate: Candidate, stored: StoredConfig) -> Candidate:
        """Return the candidate as a revert. Most need no inputs, so one that cannot be read is no error yet."""
        was_here = self.parts.history.last_run(stored, self.view) or self.parts.originals.of_config(stored.ref.key)
        delay = _REVERT_DELAY - self.parts.history.deleted_for(stored.ref)
        if self.is_behind:
            delay = max(delay, NEW_OWNER_POLL)
        return dataclasses.replace(
            candidate,
            selector=None if was_here else stored.selector,
            inputs=() if isinstance(candidate.inputs, KeelError) else candidate.inputs,
            reverting=True,
            not_before=datetime.now(UTC) + delay if delay > timedelta(0) else None,
        )

    def queued(self, keys: list[str]) -> None:
        self.parts.metrics.in_pass.update(keys)

    def start(self, resolved: Resolved, reason: str) -> bool:
        if wanted := self._is_current(resolved):
            log.info("run started", config=resolved.ref.key, generation=resolved.candidate.generation, cause=reason)
        else:
            self.parts.metrics.in_pass.discard(resolved.ref.key)
        return wanted

    def report(self, resolved: Resolved, outcome: Outcome) -> None:
        store = self.results.no_run if outcome.result == "skipped" else self.results.run
        store(resolved, outcome, self.last_run(resolved))

    def _is_current(self, resolved: Resolved) -> bool:
        """Return whether a queued run is still wanted. Whatever outdated it has queued its key."""
        stored, view = self.parts.configs.get(resolved.ref.key), self.parts.node.view
        return (
            not self.parts.stopping.is_set()
            and stored is not None
            and stored.has_same_spec(self.stored[resolved.ref.key])
            and view is not None
            and (view is self.view or view.as_read_by(stored.config) == self.view.as_read_by(stored.config))
        )
