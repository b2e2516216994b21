"""The due configs of one pass, taken through ensure, settle and report in an order that restarts each unit once."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from keel.errors import KeelError
from keel.host import systemd
from keel.reconcile import dependencies, faults, report, settle
from keel.reconcile.dependencies import Dependencies
from keel.reconcile.job import Job
from keel.reconcile.outcome import Outcome
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source

# One `kubectl apply` of several configs arrives piece by piece.
GATHER_SECONDS = 1
_LONGEST_GATHERING = 30


@dataclass
class Batch:
    settings: Settings
    source: Source
    dependencies: Dependencies
    ensure: Callable[[Job], None]
    restart: Callable[[list[Job]], None]
    gather: Callable[[float], list[Job]]
    """Waits at most so many seconds for more due configs."""
    is_outdated: Callable[[str], bool]
    """Whether a config has changed since it was last decided on."""
    _queue: dict[str, Job] = field(default_factory=dict)
    _held: dict[str, Job] = field(default_factory=dict)
    """Ensured, and waiting for their restarts."""
    _held_since: float = 0

    def run(self, jobs: list[Job], resumer: Job | None = None) -> None:
        """`resumer` takes up an open change, so it goes first. Its dependencies were met when that began."""
        self._enqueue(jobs)
        if resumer:
            del self._queue[resumer.resolved.ref.key]
            self._run(resumer)
        while self._queue or self._held:
            job = next(filter(self._is_free, self._queue.values()), None)
            if self._held and job and job.resolved.alone:
                self._settle()
            elif self._held and not (job and settle.is_shared(self._held.values(), self._queue.values())):
                self._settle_unless_more_come()
            else:
                self._take(job or next(iter(self._queue.values())))  # With none free, they are in a cycle.

    def _enqueue(self, jobs: list[Job]) -> None:
        self._queue |= {job.resolved.ref.key: job for job in jobs}

    def _is_free(self, job: Job) -> bool:
        return not any(key in self._queue or key in self._held for key in self.dependencies.of(job.resolved.ref.key))

    def _take(self, job: Job) -> None:
        ref = job.resolved.ref
        del self._queue[ref.key]
        for key in self.dependencies.of(ref.key):
            if self.is_outdated(key):
                self.dependencies.finish(key, applied=False)
        obstacle = None if job.errors else self.dependencies.check(ref.key)
        if obstacle and obstacle.reason == dependencies.NOT_READY:
            self.source.report(job.resolved, Outcome(ref, "skipped", obstacle.reason, obstacle.message, waiting=True))
            return
        if obstacle:
            job.errors.append(KeelError(reason=obstacle.reason, message=obstacle.message))
        self._run(job)

    def _run(self, job: Job) -> None:
        if not self.source.start(job.resolved, job.reason):
            return
        job.started_at = time.monotonic()
        with faults.failing_only(job):
            self._refuse_a_foreign_systemd(job)
        with faults.failing_only(job):
            self.ensure(job)
        if job.guarded or not (job.owed and self.settings.restart) or self.settings.check or job.resolved.audit:
            self._report(job)
            return
        self._held_since = self._held_since if self._held else time.monotonic()
        self._held[job.resolved.ref.key] = job
        if job.resolved.alone:
            self._settle()

    def _refuse_a_foreign_systemd(self, job: Job) -> None:
        if not job.plan or job.resolved.audit:
            return
        if job.units and self.settings.restart:
            systemd.refuse_foreign(self.settings.root, f"{', '.join(job.units)} cannot be restarted")
        if job.resolved.rolls_back:
            systemd.refuse_foreign(self.settings.root, "The rollback's timer cannot be started")

    def _settle_unless_more_come(self) -> None:
        if time.monotonic() - self._held_since < _LONGEST_GATHERING and (more := self.gather(GATHER_SECONDS)):
            self._enqueue(more)
        else:
            self._settle()

    def _settle(self) -> None:
        held, self._held = list(self._held.values()), {}
        with faults.failing_only(*held):
            self.restart(held)
        for job in held:
            self._report(job)

    def _report(self, job: Job) -> None:
        outcome = report.outcome_of(job, self.settings)
        applied = (
            outcome.result == "success" and outcome.reason != report.DRIFTED and not job.resolved.candidate.superseded
        )
        self.dependencies.finish(outcome.ref.key, applied=applied)
        self.source.report(job.resolved, outcome)
