"""The part of a pass that touches the host, under the state directory's lock."""

import contextlib
from collections.abc import Callable

from keel.errors import CancelledError
from keel.host import facts as host_facts
from keel.host import state
from keel.host.journal import Journal, Sighting
from keel.host.systemd import Systemd
from keel.reconcile import claims, ensure, settle, sighting
from keel.reconcile.batch import Batch
from keel.reconcile.dependencies import Dependencies
from keel.reconcile.job import Job
from keel.reconcile.ledger import Ledger
from keel.reconcile.planner import Planner
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.registry.catalog import Registry


class Execution:
    def __init__(
        self,
        settings: Settings,
        registry: Registry,
        engine: ensure.Engine,
        planner: Planner,
        dependencies: Dependencies,
        cancelled: Callable[[], bool],
    ) -> None:
        self._settings = settings
        self._registry = registry
        self._engine = engine
        self._planner = planner
        self._dependencies = dependencies
        self._cancelled = cancelled
        self._journal = Journal(settings.state_dir)
        self._systemd = Systemd(settings.root, cancelled)

    def run(
        self,
        jobs: list[Job],
        source: Source,
        *,
        gather: Callable[[float], list[Job]],
        is_outdated: Callable[[str], bool],
    ) -> None:
        ensurer = ensure.Ensurer(
            self._engine, self._registry, self._settings, source.facts(), self._planner, self._cancelled
        )
        boot_id = host_facts.read(self._settings.root).boot_id
        batch = Batch(
            self._settings,
            source,
            self._dependencies,
            ensure=lambda job: self._ensure(job, ensurer, boot_id),
            restart=lambda held: settle.settle(held, self._systemd, self._settings.timeout),
            gather=gather,
            is_outdated=is_outdated,
        )
        with contextlib.ExitStack() as stack:
            try:
                if not self._settings.check and not stack.enter_context(
                    state.lock(self._settings.state_dir, self._cancelled)
                ):
                    raise CancelledError
            except state.StateError as error:
                for job in jobs:
                    job.errors.append(error)
            batch.run(list(jobs))

    def _ensure(self, job: Job, ensurer: ensure.Ensurer, boot_id: str) -> None:
        key = job.resolved.ref.key
        job.ledger = Ledger(
            self._journal, self._settings.root, key, boot_id=boot_id, pending_in_status=job.pending_in_status
        )
        if (job.admission or job.plan) and not (self._settings.check or job.resolved.audit):
            job.ledger.note_admission(job.admission)
        if job.resolved.reverting and not job.errors:
            ensurer.revert(job, job.ledger)
        elif job.plan and not job.errors:
            earlier = job.ledger.seen
            ensurer.ensure(job, job.plan, job.ledger)
            if earlier and job.plan.edited_paths and job.result and job.result.changed:
                self._look_for_a_rival(job, job.ledger, earlier)

    def _look_for_a_rival(self, job: Job, ledger: Ledger, earlier: Sighting) -> None:
        key = job.resolved.ref.key
        ours, sharers = self._planner.claims.get(key), self._planner.claims.sharers(key)
        others = {other: record.seen for other in sharers if (record := self._journal.read(other)) and record.seen}
        if ours and ledger.seen and (rival := sighting.rival(earlier, ledger.seen, others)):
            job.rival = rival
            ledger.add_rival(rival, claims.rivalry(ours, sharers[rival]))
            self._planner.add_rival(key, rival, claims.rivalry(ours, sharers[rival]))
