"""One pass. It never retries and never waits for an interval: it returns when to come back."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.host.journal import Journal
from keel.plan.render import Plan
from keel.reconcile import decide, ensure, report, resolve
from keel.reconcile.dependencies import Dependencies
from keel.reconcile.execution import Execution
from keel.reconcile.job import Job
from keel.reconcile.outcome import Outcome
from keel.reconcile.planner import Planner
from keel.reconcile.resolve import Candidate, Resolved
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.registry.catalog import Registry


class Reconciler:
    def __init__(
        self, settings: Settings, registry: Registry, engine: ensure.Engine, cancelled: Callable[[], bool]
    ) -> None:
        self._settings = settings
        self._journal = Journal(settings.state_dir)
        self.planner = Planner(settings.root, registry, self._journal)
        self._dependencies = Dependencies()
        self._execution = Execution(settings, registry, engine, self.planner, self._dependencies, cancelled)
        self._decided: dict[str, Candidate] = {}

    def forget(self, key: str) -> None:
        """Note that a config is gone. The next pass draws the consequences."""
        self.planner.forget(key)
        self._dependencies.forget(key)
        self._decided.pop(key, None)

    def run_pass(self, candidates: Sequence[Candidate], source: Source) -> dict[str, timedelta]:
        """Run the due candidates, dependencies first. Return, by key, how long the others have to wait.

        A conflict is seen only with a config that this or an earlier pass was given.

        Raises:
            CancelledError: The pass was cut short.
        """
        waits: dict[str, timedelta] = {}
        if jobs := self._decide(candidates, source, waits):
            self._run(jobs, source, waits)
        for job in jobs:
            for key in (job.resolved.ref.key, job.rival) if job.rival else ():
                source.doubt(key, "ConflictChanged")
        for key in self._dependencies.moved():
            source.doubt(key, "DependencyChanged")
        return waits

    def _decide(self, candidates: Sequence[Candidate], source: Source, waits: dict[str, timedelta]) -> list[Job]:
        """Return the jobs that are due, and note in `waits` when to come back to the rest."""
        facts = source.facts()
        configs = [resolve.resolve(candidate, self._settings.default_interval) for candidate in candidates]
        plans = self._prepare(configs, facts, source)
        jobs, now = [], datetime.now(UTC)
        for resolved in configs:
            key, last = resolved.ref.key, source.last_run(resolved)
            decision = decide.decide(resolved, facts.node.labels, last, now, paused=source.paused())
            plan = plans.get(key)
            if key in plans and plan is None and resolved.candidate.inputs is not None:
                decision = decide.Skip(report.WHEN_FALSE, "spec.when is false on this node")
            applied = not isinstance(decision, decide.Run) and decide.has_applied(resolved, last)
            self._dependencies.note(key, resolved.candidate.config, excluded=plan is None, applied=applied)
            self._decided[key] = resolved.candidate
            match decision:
                case decide.Run(reason) if plan:
                    jobs.append(self._job(resolved, reason, last, plan))
                case decide.Wait(delay):
                    waits[key] = delay
                case decide.Skip(reason, message, waiting):
                    source.report(resolved, Outcome(resolved.ref, "skipped", reason, message, waiting))
        source.queued([job.resolved.ref.key for job in jobs])
        return jobs

    def _prepare(self, configs: Sequence[Resolved], facts: Facts, source: Source) -> dict[str, Plan | KeelError | None]:
        plans = {}
        for resolved in configs:
            if decide.selects(resolved, facts.node.labels):
                plans[resolved.ref.key] = self.planner.prepare(resolved, facts)
            else:
                self.planner.forget(resolved.ref.key)
        for key in self.planner.claims.settle():
            source.doubt(key, "ConflictChanged")
        return plans

    def _job(self, resolved: Resolved, reason: str, last: decide.LastRun | None, plan: Plan | KeelError) -> Job:
        job = Job(resolved, reason, last.entry if last else None)
        if isinstance(resolved.candidate.inputs, KeelError):
            job.errors.append(resolved.candidate.inputs)
        elif isinstance(plan, KeelError):
            job.errors.append(plan)
        elif conflict := self.planner.claims.conflict(resolved.ref.key):
            job.errors.append(KeelError(reason="Conflict", message=conflict))
        else:
            job.plan = plan
        return job

    def _run(self, jobs: list[Job], source: Source, waits: dict[str, timedelta]) -> None:
        """`jobs` grows by those that join the batch."""

        def gather(seconds: float) -> list[Job]:
            deadline, taken = time.monotonic() + seconds, {job.resolved.ref.key for job in jobs}
            while (left := deadline - time.monotonic()) > 0 and (arrivals := source.arrivals(left, taken)):
                if more := self._decide(arrivals, source, waits):
                    jobs.extend(more)
                    return more
            return []

        def is_outdated(key: str) -> bool:
            return key in self._decided and source.is_outdated(self._decided[key])

        self._execution.run(jobs, source, gather=gather, is_outdated=is_outdated)
