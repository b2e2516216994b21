"""Stage three: run the type's role between two entries in the journal, unless it is known to have nothing to do."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from keel import resources
from keel.api.effective import config as effective
from keel.engine.request import EnsureRequest, EnsureResult
from keel.errors import CancelledError
from keel.host import footprint
from keel.reconcile.job import Job
from keel.reconcile.record import ConfigState
from keel.reconcile.select import decide, digests
from keel.reconcile.select.renders import Renderer
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.reconcile.steps import fastpath, masking, originals, revert
from keel.render.render import RenderedConfig
from keel.state.sensitive import SensitivePaths

_NOTHING_TO_DO = EnsureResult(ok=True, changed=False)


class Engine(Protocol):
    def wait_for_orphans(self, owner: str, cancelled: Callable[[], bool]) -> None:
        """Return once no abandoned module stands in this config's way.

        Raises:
            KeelError: One of its own is still running.
        """

    def ensure(self, request: EnsureRequest, cancelled: Callable[[], bool]) -> EnsureResult:
        """Run the role once. A role's fault is a result, not an exception."""


class Ensurer:
    """Serves one pass."""

    def __init__(
        self, engine: Engine, settings: Settings, source: Source, renderer: Renderer, cancelled: Callable[[], bool]
    ) -> None:
        self._engine = engine
        self._settings = settings
        self._saver = originals.Saver(settings)
        self._source = source
        self._facts = source.facts()
        self._renderer = renderer
        self._sensitive_paths = SensitivePaths(settings.state_dir)
        self._cancelled = cancelled

    def ensure(
        self, job: Job, plan: RenderedConfig, state: ConfigState, *, before_role: Callable[[], None] = lambda: None
    ) -> None:
        """Leave the result in the job. `before_role` is called only if the role is about to run and may write."""
        check = self._settings.check or job.resolved.audit
        inputs = digests.inputs(plan)
        state.note_owned(() if check else plan.owned_paths or ())
        if self._may_skip(job, plan, state) and fastpath.proves(state.seen, inputs, self._look(plan), check=check):
            job.result, job.from_footprint = _NOTHING_TO_DO, True
            seen = state.seen
            if not check and job.last and job.last.revision != job.resolved.revision:
                self._saver.note_units(job.resolved.ref.key, plan)
        else:
            if not check:
                self._engine.wait_for_orphans(job.resolved.ref.key, self._cancelled)
            if self._cancelled():
                raise CancelledError
            before = self._look(plan)
            page = None
            if not check:
                before_role()
                page = self._saver.begin(job, plan, state)
                state.begin_ensure(plan.units, plan.written_paths)
            job.result = self._run_role(job, plan, check, page)
            if not (check or job.result.interrupted):  # An abandoned module may still write.
                self._saver.end(job)
            seen = fastpath.after_run(state.seen, inputs, before, self._look(plan), job.result, check=check)

        result = job.result
        if not check:
            state.end_ensure(
                plan.units, changed=job.needs_restart, ok=result.ok, interrupted=result.interrupted, seen=seen
            )
        elif not self._settings.check:
            state.end_audit(seen)
        if (result.interrupted and self._cancelled()) or (not result.ok and self._source.is_shutting_down()):
            raise CancelledError

    def revert(self, job: Job, state: ConfigState) -> None:
        """Undo the config, and leave the result and the units to restart in the job."""
        self._engine.wait_for_orphans(job.resolved.ref.key, self._cancelled)
        if self._cancelled():
            raise CancelledError
        run_role = functools.partial(self._engine.ensure, cancelled=self._cancelled)
        undoing = revert.Revert(
            job, self._settings, self._renderer.registry, self._facts, self._renderer, run_role, self._cancelled
        )
        job.result = undoing.run(state)
        if job.result.interrupted and self._cancelled():
            raise CancelledError

    def _run_role(self, job: Job, plan: RenderedConfig, check: bool, page: Path | None = None) -> EnsureResult:
        written = plan.written_paths or ()
        places = {*written, *footprint.realpaths(self._settings.root, written)}
        if plan.sensitive and not check:
            self._sensitive_paths.add(places)
        elif plan.stores_credentials and not check:
            owned = plan.owned_paths or ()
            self._sensitive_paths.add({*owned, *footprint.realpaths(self._settings.root, owned)})
        result = self._engine.ensure(
            dataclasses.replace(self._request(job, plan, check), notebook=page), self._cancelled
        )
        shown = "".join([result.diff, result.detail, result.message, *result.warnings])
        if plan.sensitive or (shown and self._sensitive_paths.matches(places, shown)):
            built_in = plan.type.role.parent == resources.ROLES
            # The types that take a redirect quote no file when they fail, and keep its Secrets out of the cause.
            if built_in and effective.REDIRECTED_PARAM in plan.type.params and not plan.sensitive:
                return masking.without_diff(result)
            return masking.without_output(result, built_in=built_in)
        return result

    def _may_skip(self, job: Job, plan: RenderedConfig, state: ConfigState) -> bool:
        forced = self._settings.always_run or job.reason == decide.REQUESTED
        return plan.complete and not forced and not state.interrupted

    def _look(self, plan: RenderedConfig) -> dict[str, str]:
        return footprint.digests(self._settings.root, plan.footprint_paths)

    def _request(self, job: Job, plan: RenderedConfig, check: bool) -> EnsureRequest:
        return EnsureRequest(
            owner=job.resolved.ref.key,
            role=plan.type.role,
            version=plan.type.version,
            variables=plan.role_variables,
            facts=self._facts.to_json(),
            gather_facts=plan.type.gather_facts,
            timeout=job.resolved.timeout or self._settings.timeout,
            check=check,
            diff=self._settings.diff,
        )
