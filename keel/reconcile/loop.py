"""The part of a pass that touches the host, under the state directory's lock."""

import contextlib
from collections.abc import Callable

from keel import logs
from keel.errors import CancelledError
from keel.host import facts as host_facts
from keel.host import footprint
from keel.host.systemd import Systemd
from keel.reconcile import report
from keel.reconcile.batch import Batch
from keel.reconcile.job import Job
from keel.reconcile.outcome import Outcome
from keel.reconcile.record import ConfigState
from keel.reconcile.select import ownership
from keel.reconcile.select.dependencies import Dependencies
from keel.reconcile.select.renders import Renderer
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.reconcile.steps import ensure, fastpath, restart
from keel.reconcile.steps.recovery import Recovery
from keel.reconcile.steps.rollback import Rollbacks
from keel.reconcile.steps.verify import Guard
from keel.rollback import transaction
from keel.state import directory as state_directory
from keel.state import handlers
from keel.state.journal import Journal, ObservedState
from keel.state.secret_values import SecretValues

log = logs.logger


class Execution:
    def __init__(
        self,
        settings: Settings,
        engine: ensure.Engine,
        renderer: Renderer,
        dependencies: Dependencies,
        cancelled: Callable[[], bool],
    ) -> None:
        self._settings = settings
        self._engine = engine
        self._renderer = renderer
        self._dependencies = dependencies
        self._cancelled = cancelled
        self._journal = Journal(settings.state_dir)
        self._systemd = Systemd(settings.root, cancelled)
        self.secrets = SecretValues(settings.state_dir)

    def run(
        self,
        jobs: list[Job],
        source: Source,
        *,
        gather: Callable[[float], list[Job]],
        is_outdated: Callable[[str], bool],
    ) -> None:
        ensurer = ensure.Ensurer(self._engine, self._settings, source, self._renderer, self._cancelled)
        boot_id = host_facts.read(self._settings.root).boot_id
        rollbacks = Rollbacks(self._settings, self._systemd, self._engine, boot_id, self._cancelled)
        guard = Guard(self._settings, source, ensurer, self._systemd, rollbacks, self._cancelled)
        queue, recovery = list(jobs), None
        with contextlib.ExitStack() as stack:
            try:
                if not self._settings.check:
                    if not stack.enter_context(state_directory.lock(self._settings.state_dir, self._cancelled)):
                        raise CancelledError
                    recovery = Recovery(rollbacks, lambda key: self._ledger(key, boot_id))
            except state_directory.StateError as error:
                for job in jobs:
                    job.errors.append(error)
            resumer = recovery.resumer(queue, gather) if recovery else None
            Batch(
                self._settings,
                source,
                self._dependencies,
                ensure=lambda job: self._ensure(job, ensurer, guard, recovery, boot_id),
                restart=lambda held: restart.settle(held, self._systemd, self._settings.timeout),
                gather=gather,
                is_outdated=is_outdated,
                describe=lambda job: self._describe(job, source),
            ).run(queue, resumer)

    def has_open_change(self) -> bool:
        """Return whether `run` has work even with no job: a change with an undo that no process has ended."""
        return not self._settings.check and transaction.any_open(self._settings.state_dir)

    def forget_handlers(self, key: str) -> None:
        handlers.forget_all(self._settings.state_dir, key, self._renderer.registry.types)

    def _take_over(self, job: Job, state: ConfigState) -> None:
        """Store whose record this is, and the Secrets' values that the host may be about to get."""
        ref = job.resolved.ref
        if state.is_of_another_object(ref.uid):
            self.forget_handlers(ref.key)
        state.note_object(ref.uid)
        try:
            if job.plan and job.plan.secrets:
                self.secrets.store()
        except state_directory.StateError as error:  # A full disk must not stop the run that would free it.
            log.warning("the digests of Secrets' values were not stored", message=error.message)

    def _describe(self, job: Job, source: Source) -> Outcome:
        """Raise CancelledError for a failure that a shutdown may have caused. The journal has what is left to do."""
        if job.result and job.failure and source.is_shutting_down():
            raise CancelledError
        dependents = self._dependencies.dependents(job.resolved.ref.key) if job.errors else []
        return report.outcome_of(job, self._settings, self.secrets.hide, dependents)

    def _ledger(self, key: str, boot_id: str, *, pending_in_status: bool = False) -> ConfigState:
        return ConfigState(
            self._journal, self._settings.root, key, boot_id=boot_id, pending_in_status=pending_in_status
        )

    def _ensure(self, job: Job, ensurer: ensure.Ensurer, guard: Guard, recovery: Recovery | None, boot_id: str) -> None:
        resolved, plan = job.resolved, job.plan
        resumed = recovery.before(job) if recovery else None
        state = job.state = self._ledger(resolved.ref.key, boot_id, pending_in_status=job.pending_in_status)
        job.change_open = self._settings.check and self._meets_an_open_change(job)
        enforcing = not (self._settings.check or resolved.audit)
        if enforcing:
            self._take_over(job, state)
        if enforcing and self._settings.heeds_rollbacks:
            job.rolled_back = state.holds_back(resolved.revision, resolved.candidate.run_request)
            if job.rolled_back:
                return
        if (job.admission or plan) and enforcing:
            state.note_admission(job.admission)
        if job.errors:
            return
        if enforcing:
            state.begin_run(checks=bool(plan and plan.probe), guarded=resumed is not None)
        if resolved.reverting:
            ensurer.revert(job, state)
        elif plan:
            earlier = state.seen
            if enforcing and resolved.alone:
                guard.run(job, plan, state, resumed)
            else:
                ensurer.ensure(job, plan, state)
            if earlier and plan.edited_paths and job.result and job.result.changed:
                self._look_for_a_rival(job, state, earlier)
            for other in job.result.undone if job.result else ():
                self._note_undone(job, state, other)

    def _meets_an_open_change(self, job: Job) -> bool:
        """Another config's counts too, if its undo would write one of this one's paths."""
        root = self._settings.root
        return any(
            change.terms.config == job.resolved.ref.key
            or footprint.realpaths(root, change.terms.footprint)
            & footprint.realpaths(root, job.plan.footprint_paths if job.plan else ())
            for change in transaction.Transaction.all(root, self._systemd, self._settings.state_dir)
            if change.marker not in (None, "committed")
        )

    def _look_for_a_rival(self, job: Job, state: ConfigState, earlier: ObservedState) -> None:
        key = job.resolved.ref.key
        ours, sharers = self._renderer.claims.get(key), self._renderer.claims.sharers(key)
        others = {other: record.seen for other in sharers if (record := self._journal.read(other)) and record.seen}
        if ours and state.seen and (rival := fastpath.rival(earlier, state.seen, others)):
            self._add_rival(job, state, rival, ownership.rivalry(ours, sharers[rival]))

    def _note_undone(self, job: Job, state: ConfigState, other: str) -> None:
        """One that only resets another's value is no rival: that one's repair ends it."""
        key = job.resolved.ref.key
        if (ours := self._renderer.claims.get(key)) and (theirs := self._renderer.claims.get(other)):
            state.add_undone(other, rivalry := ownership.rivalry(ours, theirs))
            if self._renderer.record(other).undone.get(key) == rivalry:
                self._add_rival(job, state, other, rivalry)

    def _add_rival(self, job: Job, state: ConfigState, rival: str, rivalry: str) -> None:
        job.rival = rival
        state.add_rival(rival, rivalry)
        self._renderer.add_rival(job.resolved.ref.key, rival, rivalry)
