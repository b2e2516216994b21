"""A config that runs alone: its Ensure, restarts and health check in one go, and the commit or the undo."""

import dataclasses
import functools
from collections.abc import Callable

from keel import logs, resources
from keel.api.validation import duration
from keel.engine.request import EnsureResult
from keel.errors import KeelError
from keel.host import footprint, health, waiting
from keel.host.systemd import Systemd
from keel.reconcile import faults
from keel.reconcile.job import Job
from keel.reconcile.record import ConfigState
from keel.reconcile.settings import Settings
from keel.reconcile.source import Source
from keel.reconcile.steps import restart, rollback
from keel.reconcile.steps.ensure import Ensurer
from keel.reconcile.steps.rollback import Rollbacks
from keel.render.render import RenderedConfig
from keel.rollback.transaction import Cause, Transaction
from keel.state.journal import PendingCheck
from keel.state.sensitive import SensitivePaths

UNHEALTHY = "HealthCheckFailed"
_MOST_QUOTED = 200

log = logs.logger


class Guard:
    """Serves one pass. Its jobs enforce; none is a revert, an audit or a check."""

    def __init__(
        self,
        settings: Settings,
        source: Source,
        ensurer: Ensurer,
        systemd: Systemd,
        rollbacks: Rollbacks,
        cancelled: Callable[[], bool],
    ) -> None:
        self._settings = settings
        self._source = source
        self._ensurer = ensurer
        self._systemd = systemd
        self._rollbacks = rollbacks
        self._cancelled = cancelled

    def run(self, job: Job, plan: RenderedConfig, state: ConfigState, resumed: Transaction | None) -> None:
        """`resumed` is this very change, as an earlier process left it."""
        if job.resolved.rolls_back and plan.units and not self._settings.restart:
            message = "Nothing was changed: a rollback guards a change through its restarts. Leave out --no-restart."
            raise KeelError(reason="RestartNeeded", message=message)
        change, job.guarded = resumed, True

        def before_role() -> None:
            nonlocal change
            if job.resolved.rolls_back:
                change = change or self._rollbacks.begin(job, plan, state, self._source.reaches_cluster())
            elif plan.probe and not state.check_pending:
                written = plan.written_paths
                state.note_check(
                    PendingCheck(unless=footprint.digests(self._settings.root, written) if written else None)
                )

        if plan.probe and job.last and job.last.reason == UNHEALTHY and state.was_lost:
            state.note_check(PendingCheck())
        owed_before = state.check_pending
        with faults.failing_only(job):
            if resumed and resumed.terms.ensured:
                job.result = EnsureResult(ok=True, changed=True)
            else:
                self._ensurer.ensure(job, plan, state, before_role=before_role)
        # A role that is run again knows nothing of what it wrote for the earlier process.
        trusted = plan.type.role.parent == resources.ROLES and not resumed
        if change and self._rollbacks.ends_unchanged(job, change, state, trusted=trusted):
            change = None
        if change:
            self._confirm_or_undo(job, plan, state, change)
        elif job.result:
            if plan.probe:
                owed = owed_before or job.result.changed or job.result.interrupted or job.owed
                state.note_check(PendingCheck() if owed else None)
            self._restart(job)
            if state.check_pending and not (job.failure or job.owed):
                self._check(job, plan)
                state.note_check(None)

    def _confirm_or_undo(self, job: Job, plan: RenderedConfig, state: ConfigState, change: Transaction) -> None:
        self._confirm(job, plan, change)
        for retry in range(1, job.resolved.retries_before_rollback + 1):
            if not (job.failure and change.marker == "armed"):
                break
            log.warning("trying again", config=job.resolved.ref.key, retry=retry, reason=job.failure.reason)
            waiting.pause(rollback.pause_before(retry).total_seconds(), self._cancelled)
            job.errors, job.check_output = [], ""
            if not change.terms.ensured:
                with faults.failing_only(job):
                    self._ensurer.ensure(job, plan, state)
                job.result = job.result and dataclasses.replace(job.result, changed=True)
            self._confirm(job, plan, change)
        if change.marker == "committed":
            self._rollbacks.end(change, state)
            return
        cause = Cause(reason=failure.reason, message=failure.message) if (failure := job.failure) else None
        try:
            job.rolled_back = self._rollbacks.end(change, state, cause, live=True)
        except KeelError as error:
            job.errors, job.undo_failed = [error], True
        if not (job.rolled_back or job.failure):
            message = "The change was not committed, as its backup has gone from the state directory."
            raise KeelError(reason="RollbackFailed", message=message)

    def _confirm(self, job: Job, plan: RenderedConfig, change: Transaction) -> None:
        with faults.failing_only(job):
            change.note_change()
            if not job.failure and change.marker == "armed":
                change.amend(ensured=True)
                self._restart(job)
            if not job.failure and change.marker == "armed":
                self._check(job, plan)
                if change.terms.needs_cluster:
                    self._reach_the_cluster(plan)
                change.commit()

    def _restart(self, job: Job) -> None:
        if job.owed and self._settings.restart:
            restart.settle([job], self._systemd, rollback.restart_timeout(job, self._settings))

    def _check(self, job: Job, plan: RenderedConfig) -> None:
        if not (probe := plan.probe):
            return
        log.info("checking health", config=job.resolved.ref.key)
        once = functools.partial(
            health.try_url if probe.is_url else health.try_command, self._settings.root, probe.text
        )
        fault = health.keep_trying(
            lambda seconds: once(seconds, self._cancelled), probe.timeout.total_seconds(), self._cancelled
        )
        if fault is None:
            job.healthy = True
            return
        message = f"The health check did not pass within {duration.format(probe.timeout)}: {fault.what}"
        if not (output := fault.output.strip()):
            message += "."
        elif plan.sensitive or self._may_show_a_secret(plan, f"{probe.text} {output}"):
            message += ". Its output is hidden, as it may hold a Secret."
        else:
            message += f" ({output.splitlines()[-1][:_MOST_QUOTED]})."
            job.check_output = output
        raise KeelError(reason=UNHEALTHY, message=message)

    def _may_show_a_secret(self, plan: RenderedConfig, text: str) -> bool:
        written = plan.written_paths or ()
        return SensitivePaths(self._settings.state_dir).matches(
            {*written, *footprint.realpaths(self._settings.root, written)}, text
        )

    def _reach_the_cluster(self, plan: RenderedConfig) -> None:
        def ask(_: float) -> health.Fault | None:
            return None if self._source.reaches_cluster() else health.Fault("no answer")

        patience = rollback.cluster_patience(plan)
        if health.keep_trying(ask, patience.total_seconds(), self._cancelled):
            message = f"The API server answered before the change, and not within {duration.format(patience)} after it."
            raise KeelError(reason="ClusterUnreachable", message=message)
