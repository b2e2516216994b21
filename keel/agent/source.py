"""The cluster, as the source of one pass and the place where its results go."""

import dataclasses
import threading
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog

from keel.agent.admissions import ClusterAdmissions
from keel.agent.configs import Configs, StoredConfig
from keel.agent.drift import Drift
from keel.agent.events import Events
from keel.agent.history import History
from keel.agent.metrics import Metrics
from keel.agent.node import NodeKeeper, NodeView
from keel.agent.publisher import Publisher
from keel.agent.spread import FleetSize
from keel.api.nodeconfig import ConfigRef, NodeConfig
from keel.api.revision import InputVersion
from keel.api.status import NodeEntry, Phase
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.host.originals import Originals
from keel.kube.triggers import Triggers
from keel.reconcile import gate, report
from keel.reconcile.decide import LastRun
from keel.reconcile.outcome import Outcome
from keel.reconcile.resolve import Candidate, Resolved
from keel.schedule import Schedule

# One `kubectl delete` of several configs arrives piece by piece, and so does a rename.
_REVERT_DELAY = timedelta(seconds=2)
_HEIR_POLL = timedelta(seconds=1)

log = structlog.get_logger()


@dataclass(frozen=True)
class Parts:
    """What outlives a pass."""

    node: NodeKeeper
    configs: Configs
    triggers: Triggers
    publisher: Publisher
    events: Events
    metrics: Metrics
    history: History
    drift: Drift
    admissions: ClusterAdmissions
    originals: Originals
    fleet_size: FleetSize
    schedule: Schedule
    stopping: threading.Event


@dataclass(frozen=True)
class ClusterSource:
    parts: Parts
    stored: dict[str, StoredConfig]
    view: NodeView
    is_behind: bool = False
    """Whether some config's spec was still being fetched when the pass began. It may be a deleted one's heir."""

    def facts(self) -> Facts:
        return self.view.facts

    def paused(self) -> bool:
        return self.view.paused

    def reaches_cluster(self) -> bool:
        return self.parts.node.reaches_cluster()

    def last_run(self, resolved: Resolved) -> LastRun | None:
        last = self.parts.history.last_run(self.stored[resolved.ref.key], self.view)
        if last:
            self.parts.metrics.show(resolved.ref.key, last.entry)
        return last

    def doubt(self, key: str, reason: str) -> None:
        self.parts.history.doubt(key, reason)
        self.parts.schedule.add(key)

    def _notice_drift(self, stored: StoredConfig) -> None:
        """Make a drifted config due, or say why its repair waits."""
        key = stored.ref.key
        if self.view.paused or isinstance(stored.config, KeelError) or stored.config.spec.suspend:
            return
        if (delay := self.parts.drift.delay(key)) is None:
            return
        if not delay:
            self.parts.history.doubt(key, "Drift")
            return
        self.parts.schedule.add(key, delay)
        last = self.parts.history.last_run(stored, self.view)
        if last and last.entry.phase == Phase.APPLIED and last.entry.changed:
            log.warning("another writer keeps changing the host back", config=key, seconds=round(delay.total_seconds()))
            self._amend(stored.ref, report.contested_entry(last.entry), last.entry)

    def candidates(self, keys: Iterable[str]) -> list[Candidate]:
        """Bring these configs into the pass."""
        found = [stored for key in keys if (stored := self.parts.configs.get(key))]
        for stored in found:
            self.stored[stored.ref.key] = stored
            self.parts.admissions.tickets.open(stored.ref, stored.entry, self.view.uid)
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

        keys = self.parts.schedule.take_some(is_wanted, seconds)
        found = self.candidates(keys)
        for key in set(keys) - {each.ref.key for each in found}:  # Deleted just now: the worker has to hear of it.
            self.parts.schedule.add(key)
        return found

    def _candidate(self, stored: StoredConfig) -> Candidate:
        ref, config = stored.ref, stored.config
        selected = stored.reverting or stored.selector is None or stored.selector.matches(self.view.facts.node.labels)
        wanted = config.spec.inputs if selected and not isinstance(config, KeelError) else []
        self.parts.triggers.follow(ref.key, wanted)
        inputs: tuple[InputVersion, ...] | KeelError | None
        try:
            inputs = self.parts.triggers.versions(ref.namespace, wanted)
        except KeelError as error:
            inputs = error
        candidate = Candidate(ref, stored.generation, stored.selector, config, inputs, stored.run_request)
        return self._as_a_revert(candidate, stored) if stored.reverting else candidate

    def _as_a_revert(self, candidate: Candidate, stored: StoredConfig) -> Candidate:
        """Most reverts need no inputs, so one that cannot be read is no error yet."""
        was_here = self.parts.history.last_run(stored, self.view) or self.parts.originals.has(stored.ref.key)
        delay = _REVERT_DELAY - self.parts.history.deleted_for(stored.ref)
        if self.is_behind:
            delay = max(delay, _HEIR_POLL)
        return dataclasses.replace(
            candidate,
            selector=None if was_here else stored.selector,
            inputs=() if isinstance(candidate.inputs, KeelError) else candidate.inputs,
            reverting=True,
            not_before=datetime.now(UTC) + delay if delay > timedelta(0) else None,
        )

    def answer_rollouts(self) -> None:
        """Store what has changed in this node's requests, where no run's result has carried it."""
        for stored in self.stored.values():
            if self.parts.admissions.tickets.has_news(stored.ref):
                last = self.parts.history.last_run(stored, self.view)
                entry = last.entry if last else NodeEntry(phase=Phase.WAITING, node_uid=self.view.uid)
                shown = self.parts.admissions.tickets.show(stored.ref, entry)
                if shown.reason == gate.AWAITING_ADMISSION:
                    log.info("not run", config=stored.ref.key, reason=shown.reason, message=shown.message)
                self.parts.history.amend(stored.ref, self.view, entry)
                self.parts.publisher.publish(stored.ref, shown, None)

    def queued(self, keys: list[str]) -> None:
        self.parts.metrics.in_pass.update(keys)

    def start(self, resolved: Resolved, reason: str) -> bool:
        if wanted := self._is_current(resolved):
            log.info("run started", config=resolved.ref.key, generation=resolved.candidate.generation, cause=reason)
        else:
            self.parts.metrics.in_pass.discard(resolved.ref.key)
        return wanted

    def report(self, resolved: Resolved, outcome: Outcome) -> None:
        if outcome.result == "skipped":
            self._report_no_run(resolved, outcome)
        else:
            self._report_run(resolved, outcome)

    def _is_current(self, resolved: Resolved) -> bool:
        """Return whether a run that has waited its turn is still wanted. Whatever outdated it has queued its key."""
        stored = self.parts.configs.get(resolved.ref.key)
        return (
            not self.parts.stopping.is_set()
            and stored is not None
            and stored.asks_the_same_as(self.stored[resolved.ref.key])
            and self.parts.node.view == self.view
        )

    def _report_no_run(self, resolved: Resolved, outcome: Outcome) -> None:
        key, last = resolved.ref.key, self.last_run(resolved)
        previous = last.entry if last else None
        self.parts.metrics.in_pass.discard(key)
        if outcome.waiting:
            entry = report.waiting_entry(resolved, outcome, self.view.uid, previous)
        else:
            self.parts.metrics.forget(key)
            self.parts.admissions.revisions.pass_over(resolved.ref)
            if outcome.reason != report.WHEN_FALSE:
                return
            entry = report.skipped_entry(resolved, outcome, self.view.uid, previous)
        if entry != previous:
            log.info("not run", config=key, reason=outcome.reason, message=outcome.message)
            self._amend(resolved.ref, entry, previous)

    def _amend(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None) -> None:
        """Store news that is not a run."""
        self.parts.history.amend(ref, self.view, entry)
        self._publish(ref, entry, previous)

    def _publish(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None, *, routine: bool = False) -> None:
        tickets = self.parts.admissions.tickets
        said = previous and not tickets.has_news(ref) and tickets.show(ref, previous)
        self.parts.publisher.publish(ref, tickets.show(ref, entry), said or None, routine=routine)

    def _report_run(self, resolved: Resolved, outcome: Outcome) -> None:
        last = self.last_run(resolved)
        previous = last.entry if last else None
        entry = report.entry_of(resolved, outcome, self.view.uid, datetime.now(UTC), previous)
        self.parts.history.record(resolved.ref, self.view, entry)
        self.parts.drift.after_run(resolved.ref.key, outcome)
        self.parts.metrics.count(outcome)
        self.parts.metrics.show(resolved.ref.key, entry)
        self.parts.metrics.in_pass.discard(resolved.ref.key)
        _log_outcome(outcome)
        self.parts.admissions.finish(resolved.ref)
        self._publish(resolved.ref, entry, previous, routine=not (last and last.doubt))
        self.parts.events.record(resolved.ref, entry, previous)
        self.parts.schedule.add(resolved.ref.key)  # The next pass decides how long it waits.


def _log_outcome(outcome: Outcome) -> None:
    for warning in outcome.warnings:
        log.warning("run warned", config=outcome.ref.key, message=warning)
    (log.error if outcome.result == "error" else log.info)(
        "run finished",
        config=outcome.ref.key,
        result=outcome.result,
        changed=outcome.changed,
        from_footprint=outcome.from_footprint,
        restart_pending=outcome.restart_pending,
        reason=outcome.reason,
        message=outcome.message,
        **({"detail": outcome.detail} if outcome.detail else {}),
    )
