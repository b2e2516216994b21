"""The due configs of one pass, taken through ensure, settle and report in an order that restarts each unit once."""

import heapq
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from keel.errors import KeelError
from keel.host import systemd
from keel.reconcile import faults, report
from keel.reconcile.job import Job
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import dependencies
from keel.reconcile.select.dependencies import Dependencies
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.reconcile.steps import restart as steps_restart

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
    describe: Callable[[Job], Outcome]
    _queue: dict[str, Job] = field(default_factory=dict)
    _held: dict[str, Job] = field(default_factory=dict)
    """Ensured, and waiting for their restarts."""
    _held_since: float = 0
    _untried: list[tuple[int, str]] = field(default_factory=list)
    """A heap of the queued configs that are not known to wait for another, by their position."""
    _waiting_for: dict[str, list[tuple[int, str]]] = field(default_factory=dict)

    def run(self, jobs: list[Job], resumer: Job | None = None) -> None:
        """`resumer` takes up an open change, so it goes first. Its dependencies were met when that began."""
        self._enqueue(jobs)
        if resumer:
            self._dequeue(resumer)
            self._run(resumer)
        while self._queue or self._held:
            job = self._first_free()
            if self._held and job and job.resolved.alone:
                self._settle()
            elif self._held and not (job and steps_restart.is_shared(self._held.values(), self._queue.values())):
                self._settle_unless_more_come()
            else:
                self._take(job or next(iter(self._queue.values())))  # With none free, they are in a cycle.

    def _enqueue(self, jobs: list[Job]) -> None:
        self._queue |= {job.resolved.ref.key: job for job in jobs}
        self._untried, self._waiting_for = list(enumerate(self._queue)), {}

    def _first_free(self) -> Job | None:
        """Return the first job with no dependency left in this batch."""
        while self._untried:
            _, key = self._untried[0]
            first = next(
                (each for each in self.dependencies.of(key) if each in self._queue or each in self._held), None
            )
            if key in self._queue and first is None:
                return self._queue[key]
            passed_over = heapq.heappop(self._untried)
            if first:
                self._waiting_for.setdefault(first, []).append(passed_over)
        return None

    def _dequeue(self, job: Job) -> None:
        del self._queue[job.resolved.ref.key]
        self._wake_dependents(job)

    def _wake_dependents(self, job: Job) -> None:
        for each in self._waiting_for.pop(job.resolved.ref.key, ()):
            heapq.heappush(self._untried, each)

    def _take(self, job: Job) -> None:
        ref = job.resolved.ref
        self._dequeue(job)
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
            self._wake_dependents(job)
            self._report(job)

    def _report(self, job: Job) -> None:
        outcome = self.describe(job)
        applied = (
            outcome.result == "success" and outcome.reason != report.DRIFTED and not job.resolved.candidate.superseded
        )
        self.dependencies.finish(outcome.ref.key, applied=applied)
        self.source.report(job.resolved, outcome)
