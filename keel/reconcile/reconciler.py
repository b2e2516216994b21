"""One pass: find the configs that are due, hand them to the loop, and return when to come back to the others."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from keel.api.v1 import steps
from keel.api.v1.nodeconfig import ConfigRef, NodeConfig
from keel.bundles.fetcher import Fetcher
from keel.bundles.retention import Retention
from keel.errors import CancelledError, KeelError
from keel.facts.snapshot import Facts
from keel.host import facts as host_facts
from keel.host import mounts
from keel.host.systemd import Systemd
from keel.reconcile import report
from keel.reconcile.change import Engine, Runtime
from keel.reconcile.job import Job
from keel.reconcile.loop import Loop
from keel.reconcile.maintenance.gate import Gate
from keel.reconcile.maintenance.requests import Requests
from keel.reconcile.outcome import Outcome
from keel.reconcile.select import decide, dependencies, resolve
from keel.reconcile.select.admission import AdmissionControl, AdmissionResult, Admissions
from keel.reconcile.select.dependencies import Dependencies
from keel.reconcile.select.renders import Renderer
from keel.reconcile.select.resolve import Candidate, Resolved
from keel.reconcile.select.types import Types
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.registry.catalog import Registry
from keel.render.rendered import RenderedConfig
from keel.rollback import transaction
from keel.state import directory as state_directory
from keel.state import store
from keel.state.journal import Journal, Record
from keel.state.originals import Originals
from keel.state.secret_values import SecretValues

_HELD_POLL = timedelta(seconds=10)  # A watch that is refused sends no event.


class Reconciler:
    def __init__(
        self,
        settings: Settings,
        registry: Registry,
        engine: Engine,
        cancelled: Callable[[], bool],
        admissions: Admissions | None = None,
        fetcher: Fetcher | None = None,
        maintenance: Requests | None = None,
    ) -> None:
        """Without `admissions` and `maintenance`, no config is held back. Without `fetcher`, none has a source."""
        self._maintenance = maintenance
        self._admissions = admissions
        self._settings = settings
        self._journal = Journal(settings.state_dir)
        types = Types(registry, fetcher, settings.state_dir, cancelled)
        self.retention = Retention(fetcher.store, settings.state_dir) if fetcher and not settings.check else None
        self.renderer = Renderer(settings.root, types, self._journal, drop_key=settings.allow_redirect_verify_drop)
        self._dependencies = Dependencies()
        self._engine = engine
        self._cancelled = cancelled
        self._secrets = SecretValues(settings.state_dir)
        self._decided: dict[str, Candidate] = {}

    def forget(self, key: str) -> None:
        """Note that a config is gone. The next pass draws the consequences."""
        self.renderer.forget(key)
        self.renderer.types.forget(key)
        self._dependencies.forget(key)
        self._decided.pop(key, None)
        self._release(ConfigRef(*key.split("/", 1)), None)

    def run_pass(self, candidates: Sequence[Candidate], source: Source) -> dict[str, timedelta]:
        """Run the due candidates, dependencies first. Return, by key, how long the others have to wait.

        A conflict is seen only with a config that this or an earlier pass was given.

        Raises:
            CancelledError: The pass was cut short.
        """
        waits: dict[str, timedelta] = {}
        mounts.refresh()
        jobs = self._decide(candidates, source, waits)
        if jobs or (not self._settings.check and transaction.any_open(self._settings.state_dir)):
            self._run(jobs, source, waits)
        for key in self._dependencies.moved():
            source.requeue(key, "DependencyChanged")
        if self._maintenance:
            self._maintenance.follow(self._dependencies)
        if self.retention:
            self.retention.tidy(self._cancelled)
        return waits

    def _decide(self, candidates: Sequence[Candidate], source: Source, waits: dict[str, timedelta]) -> list[Job]:
        """Return the jobs that are due, and note in `waits` when to come back to the rest."""
        facts, now = source.facts(), datetime.now(UTC)
        self.renderer.refresh_types(each.config for each in candidates)
        results = self._review([self._with_its_bundle(each, source) for each in candidates], source, now)
        rendered_configs = self._prepare(results, facts, source)
        self._secrets.learn(
            each
            for rendered in rendered_configs.values()
            if isinstance(rendered, RenderedConfig)
            for each in rendered.secrets
        )
        jobs = []
        for candidate, admitted in zip(candidates, results, strict=True):
            resolved, key = admitted.resolved, candidate.ref.key
            last = source.last_run(resolved)
            decision = self._decision(resolved, last, source, now)
            excluded = not decide.selects(resolved, facts.node.labels) or (
                key in rendered_configs and rendered_configs[key] is None
            )
            if excluded and key in rendered_configs and candidate.inputs is not None:
                decision = decide.Skip(report.WHEN_FALSE, "spec.when is false on this node")
            if admitted.reason and isinstance(decision, decide.Wait | decide.Rest) and not _time_to_wait(resolved, now):
                decision = decide.Run(admitted.reason)
            applied = not isinstance(decision, decide.Run) and decide.has_applied(resolved, last)
            if admitted.wait and not (isinstance(decision, decide.Skip) or self.renderer.conflict(key)):
                decision, applied = decide.Wait(admitted.wait), admitted.satisfies
            self._dependencies.note(
                key,
                candidate.config,
                excluded=excluded,
                applied=applied and not resolved.candidate.superseded,
                reverting=resolved.reverting,
            )
            self._decided[key] = candidate
            match decision:
                case decide.Run() if admitted.held or (admitted.retry_held and not self.renderer.conflict(key)):
                    waits[key] = _HELD_POLL
                case decide.Run(reason):
                    jobs.append(self._job(admitted, reason, last, rendered_configs.get(key)))
                case decide.Wait(delay):
                    waits[key] = delay
                case decide.Skip(reason, message, waiting):
                    self._dependencies.leaves_maintenance(key)
                    source.report(resolved, Outcome(resolved.ref, "skipped", reason, message, waiting))
        for admitted in results:
            if admitted.asked and self._withdraws(admitted, source):
                jobs = [job for job in jobs if job.resolved.ref != admitted.resolved.ref]
        source.queued([job.resolved.ref.key for job in jobs])
        return jobs

    def _with_its_bundle(self, candidate: Candidate, source: Source) -> Candidate:
        """Ask for the config's bundle. Until the fetch has ended, its inputs count as not known yet."""
        config = candidate.config
        if isinstance(config, KeelError):
            return candidate
        if self.retention:
            self.retention.want(candidate.ref.key, _digest_of(config))
        if config.spec.source is None or source.paused():
            return candidate
        resolved = resolve.resolve(candidate, self._settings.default_interval)
        has_ended = self.renderer.types.request(resolved, source.facts())
        return candidate if has_ended else dataclasses.replace(candidate, inputs=None)

    def _withdraws(self, admitted: AdmissionResult, source: Source) -> bool:
        """Withdraw the request for a slot while a dependency is not ready, so that another node can have it."""
        resolved = admitted.resolved
        obstacle = self._dependencies.check(resolved.ref.key)
        if not (self._admissions and obstacle and obstacle.reason == dependencies.NOT_READY):
            return False
        self._admissions.withdraw(resolved.ref)
        source.report(resolved, Outcome(resolved.ref, "skipped", obstacle.reason, obstacle.message, waiting=True))
        return True

    def _decision(
        self, resolved: Resolved, last: decide.LastRun | None, source: Source, now: datetime
    ) -> decide.Decision:
        decision = decide.decide(resolved, source.facts().node.labels, last, now, paused=source.paused())
        return decide.Wait(delay) if (delay := _time_to_wait(resolved, now)) else decision

    def _review(self, candidates: Sequence[Candidate], source: Source, now: datetime) -> list[AdmissionResult]:
        """Return what each config's rollout lets this node run."""
        interval, types = self._settings.default_interval, self.renderer.types
        configs = [resolve.resolve(each, interval, types.role_digest(each.config)) for each in candidates]
        if self._admissions is None:
            return [AdmissionResult(resolved) for resolved in configs]
        gate = AdmissionControl(self._admissions, self.renderer, self._settings, source.facts(), self.retention)
        results = []
        for resolved in configs:
            record = self.renderer.record(resolved.ref.key) if resolved.rolls_out or resolved.disruption else None
            if record and record.admission:
                self._admissions.recall(resolved.ref, record.admission.ticket)
            if not (record and self._would_change(resolved, source.facts())):
                if resolved.candidate.inputs is not None:
                    # A config that cannot be read may be a correction with a mistake in it.
                    self._release(resolved.ref, None if resolved.revision else self.renderer.record(resolved.ref.key))
                    self._admissions.withdraw(resolved.ref)
                results.append(AdmissionResult(resolved))
                continue
            last = source.last_run(resolved)
            decision = self._decision(resolved, last, source, now)
            if resolved.disruption and self._maintenance:
                results.append(Gate(self._maintenance, gate).review(resolved, record, last, decision))
            else:
                self._release(resolved.ref, record)
                results.append(gate.review(resolved, record, last, due=isinstance(decision, decide.Run)))
        return results

    def _release(self, ref: ConfigRef, record: Record | None) -> None:
        if self._maintenance:
            with contextlib.suppress(KeelError):  # The next pass tries again.
                self._maintenance.release(ref, record)

    def _would_change(self, resolved: Resolved, facts: Facts) -> bool:
        if resolved.reverting:
            return bool(Originals(self._settings.state_dir).of_config(resolved.ref.key))
        enforced = resolved.revision and not resolved.audit and decide.selects(resolved, facts.node.labels)
        return bool(enforced) and self.renderer.render(resolved, facts) is not None

    def _prepare(
        self, results: Sequence[AdmissionResult], facts: Facts, source: Source
    ) -> dict[str, RenderedConfig | KeelError | None]:
        rendered_configs = {}
        for admitted in results:
            resolved = admitted.resolved
            if decide.selects(resolved, facts.node.labels) and not resolved.reverting:
                rendered_configs[resolved.ref.key] = self.renderer.prepare(resolved, facts, held=admitted.held)
            else:
                self.renderer.forget(resolved.ref.key)
        for key in dict.fromkeys(map(steps.config_of, self.renderer.claims.resolve())):
            source.requeue(key, "ConflictChanged")
        return rendered_configs

    def _job(
        self,
        admitted: AdmissionResult,
        reason: str,
        last: decide.LastRun | None,
        rendered: RenderedConfig | KeelError | None,
    ) -> Job:
        resolved = admitted.resolved
        if isinstance(rendered, RenderedConfig) and not rendered.can_roll_back:  # Then it can only be the default.
            resolved = dataclasses.replace(resolved, rolls_back=False)
        is_repeat = last and last.entry.revision == resolved.revision and not decide.role_changed(resolved, last)
        attempts = last.attempts if last and is_repeat else 0
        enforcing = not (self._settings.check or resolved.audit or admitted.needs_visit)
        job = Job(
            resolved,
            reason,
            last.entry if last else None,
            attempts,
            enforcing,
            admitted.admission,
            needs_visit=admitted.needs_visit,
            needs_no_slot=admitted.needs_no_slot,
            visit=admitted.visit,
        )
        if admitted.error:
            return dataclasses.replace(job, error=admitted.error)
        if isinstance(resolved.candidate.inputs, KeelError):
            return dataclasses.replace(job, error=resolved.candidate.inputs)
        if isinstance(rendered, KeelError):
            return dataclasses.replace(job, error=rendered)
        if conflict := self.renderer.conflict(job.key):
            return dataclasses.replace(job, error=conflict)
        return dataclasses.replace(job, rendered=rendered)

    def _run(self, jobs: list[Job], source: Source, waits: dict[str, timedelta]) -> None:
        settings, cancelled, taken = self._settings, self._cancelled, {job.key for job in jobs}

        def gather(seconds: float) -> list[Job]:
            deadline = time.monotonic() + seconds
            while (left := deadline - time.monotonic()) > 0 and (arrivals := source.arrivals(left, taken)):
                if more := self._decide(arrivals, source, waits):
                    taken.update(job.key for job in more)
                    return more
            return []

        def is_outdated(key: str) -> bool:
            return key in self._decided and source.is_outdated(self._decided[key])

        systemd, boot_id = Systemd(settings.root, cancelled), host_facts.boot_id(settings.root)
        runtime = Runtime(settings, self._engine, systemd, self.renderer, self._secrets, source, boot_id, cancelled)
        loop = Loop(runtime, self._dependencies, self._journal, gather, is_outdated, self._maintenance)
        with contextlib.ExitStack() as stack:
            try:
                if not (settings.check or stack.enter_context(state_directory.lock(settings.state_dir, cancelled))):
                    raise CancelledError
            except store.StateError as error:
                loop.lock_error = error
            loop.run(jobs)
        for key in loop.conflicting:
            source.requeue(key, "ConflictChanged")
        for each in loop.applied:
            if self.retention and isinstance(config := each.candidate.config, NodeConfig):
                rolls_out = each.rolls_out or each.candidate.superseded
                self.retention.succeeded(each.ref.key, _digest_of(config), rolls_out=rolls_out)


def _time_to_wait(resolved: Resolved, now: datetime) -> timedelta:
    not_before = resolved.candidate.not_before
    return max(timedelta(0), not_before - now) if not_before else timedelta(0)


def _digest_of(config: NodeConfig) -> str:
    return config.spec.source.digest if config.spec.source else ""
