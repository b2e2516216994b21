"""Where the results of a pass go: the status, the history, metrics, Events and the log."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from keel.agent.inputs.configs import StoredConfig
from keel.agent.inputs.node import NodeView
from keel.agent.parts import Parts
from keel.api import progress
from keel.api.logrecords import RunFinished
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry, Phase
from keel.reconcile import report
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import admission
from keel.reconcile.select.decide import LastRun
from keel.reconcile.select.resolve import Resolved

log = structlog.get_logger()


@dataclass(frozen=True)
class Results:
    parts: Parts
    view: NodeView

    def answer_rollouts(self, configs: Iterable[StoredConfig]) -> None:
        """Store what has changed in this node's requests, where no run's result has carried it."""
        for stored in configs:
            if self.parts.admissions.has_news(stored.ref):
                last = self.parts.history.last_run(stored, self.view)
                entry = last.entry if last else NodeEntry(phase=Phase.WAITING, node_uid=self.view.uid)
                shown = self.parts.admissions.show(stored.ref, entry)
                if progress.awaits_retry(shown):
                    log.info("a retry waits for a slot", config=stored.ref.key)
                elif shown.reason == admission.AWAITING_ADMISSION:
                    log.info("not run", config=stored.ref.key, reason=shown.reason, message=shown.message)
                self.parts.history.amend(stored.ref, self.view, entry)
                self.parts.publisher.publish(stored.ref, shown, None)

    def no_run(self, resolved: Resolved, outcome: Outcome, last: LastRun | None) -> None:
        key = resolved.ref.key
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
            self.amend(resolved.ref, entry, previous)

    def run(self, resolved: Resolved, outcome: Outcome, last: LastRun | None) -> None:
        previous = last.entry if last else None
        entry = report.entry_of(resolved, outcome, self.view.uid, datetime.now(UTC), previous)
        self.parts.history.record(resolved.ref, self.view, entry, outcome.attempts)
        self.parts.drift.after_run(resolved.ref.key, outcome)
        self.parts.metrics.count(outcome)
        self.parts.metrics.show(resolved.ref.key, entry)
        self.parts.metrics.in_pass.discard(resolved.ref.key)
        _log_outcome(outcome)
        self.parts.admissions.finish(resolved.ref)
        # First, as the result of a revert ends the object.
        self.parts.events.record(resolved.ref, entry, previous, outcome.recorded)
        self._publish(resolved.ref, entry, previous, routine=not (last and last.requeued))
        self.parts.schedule.add(resolved.ref.key)  # The next pass decides how long it waits.

    def amend(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None) -> None:
        """Store news that is not a run."""
        self.parts.history.amend(ref, self.view, entry)
        self._publish(ref, entry, previous)

    def _publish(self, ref: ConfigRef, entry: NodeEntry, previous: NodeEntry | None, *, routine: bool = False) -> None:
        tickets = self.parts.admissions
        said = previous and not tickets.has_news(ref) and tickets.show(ref, previous)
        self.parts.publisher.publish(ref, tickets.show(ref, entry), said or None, routine=routine)


def _log_outcome(outcome: Outcome) -> None:
    for warning in outcome.warnings:
        log.warning("run warned", config=outcome.ref.key, message=warning)
    optional = {
        "detail": outcome.detail or None,
        "step": outcome.step or None,
        "reboot_pending": outcome.reboot_pending or None,
    }
    record = RunFinished.model_validate(vars(outcome) | optional | {"config": outcome.ref.key})
    (log.error if outcome.result == "error" else log.info)(record.event, **record.fields())
