"""What this node asks of maintenance, and how each config has fared in its visit. Not thread-safe."""

import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import structlog

from keel.api.v1.nodeadmission import Stage
from keel.api.v1.nodeconfig import ConfigRef
from keel.engine.request import EnsureResult
from keel.errors import KeelError
from keel.maintenance import obstacles
from keel.reconcile import needs, reboots
from keel.reconcile.job import Job
from keel.reconcile.maintenance import notices
from keel.reconcile.maintenance.cluster import Cluster
from keel.reconcile.needs import Need
from keel.reconcile.outcome import Outcome
from keel.reconcile.select.admission import Admissions
from keel.reconcile.select.dependencies import Dependencies
from keel.reconcile.select.resolve import Resolved
from keel.state import visit as stored
from keel.state.journal import Record
from keel.state.visit import Request, Visit

_HEALTHY = (reboots.LOOP, needs.NOT_CONVERGED)  # These are raised only once the restarts and the checks have passed.
_AROUND_THE_BOOT = (Stage.REBOOTING, Stage.VERIFYING)
_SHORTEST_INTERVAL = timedelta(seconds=1)

log = structlog.get_logger()


@dataclass(frozen=True)
class Check:
    """A check that has found a need."""

    of: object
    need: Need
    at: float


def new_ticket() -> str:
    return secrets.token_hex(8)


def _subject(resolved: Resolved, params: str) -> object:
    return (
        resolved.ref,
        resolved.revision,
        resolved.role_digest,
        resolved.disruption,
        resolved.candidate.run_request,
        params,
    )


class Requests:
    """Methods that change the visit store it first, and raise KeelError if they cannot."""

    def __init__(self, state_dir: Path, cluster: Cluster, admissions: Admissions) -> None:
        self._state_dir = state_dir
        self.cluster = cluster
        self._admissions = admissions
        self._checks: dict[str, Check] = {}
        self._was_touched: dict[str, bool] = {}
        self.error: KeelError | None = None
        """Why the stored visit cannot be read. No config with a disruption runs meanwhile."""
        self.results: dict[str, Outcome | None] = {}
        """For each config of the visit that has run in this process and boot. None if it could not."""
        self.is_out_of_service = False
        """Whether the visit has last seen that no pod can come to the node."""
        self.fault = ""
        """Why the answer was not stored."""
        try:
            found = stored.read(state_dir)
        except KeelError as error:
            found, self.error = None, error
        self.visit = found or Visit(ticket=new_ticket())
        self.is_used = found is not None
        """Until it is, the node does not even watch for offers."""

    def update(self, **fields: Any) -> None:
        if (visit := self.visit.model_copy(update=fields)) != self.visit:
            stored.write(self._state_dir, visit)
            self.visit = visit

    def of(self, resolved: Resolved) -> Request | None:
        """Return the request, if it is for this very change."""
        found = self.visit.requests.get(resolved.ref.key)
        wanted = resolved.ref.uid, resolved.revision, resolved.role_digest, resolved.disruption
        return found if found and (found.uid, found.revision, found.role_digest, found.disruption) == wanted else None

    def until_next_check(self, resolved: Resolved, params: str) -> timedelta:
        """Return how long the last check's finding holds."""
        check = self._checks.get(resolved.ref.key)
        if check is None or check.of != _subject(resolved, params):
            return timedelta(0)
        left = max(resolved.interval, _SHORTEST_INTERVAL) - timedelta(seconds=time.monotonic() - check.at)
        return max(
            timedelta(0), min(left, check.need.not_before - datetime.now(UTC)) if check.need.not_before else left
        )

    def kind(self, key: str) -> str:
        return self._checks[key].need.kind if key in self._checks else ""

    def follow(self, dependencies: Dependencies) -> None:
        """Have those checked again whose dependencies have moved since they asked."""
        for key, request in self.visit.requests.items():
            obstacle = dependencies.check(key)
            as_asked = (obstacle.all_ask and obstacle.awaited == request.after) if obstacle else not request.after
            if not (request.admitted or as_asked):
                self.check_again(key)

    def check_again(self, key: str) -> None:
        if self._checks.pop(key, None):
            self.cluster.wake(key)

    def ask(self, job: Job, need: Need) -> None:
        resolved, key, visit = job.resolved, job.key, self.visit
        # This is how a value that no boot keeps is set again, with no second drain.
        is_verifying = visit.stage == Stage.VERIFYING and self.is_out_of_service
        follows_the_boot = is_verifying and need.kind == "drift" and not need.after
        if need.not_before and not follows_the_boot:
            self._put(key, None)
        else:
            known = self.of(resolved)
            has_slot = not (job.needs_no_slot or follows_the_boot)
            request = Request(
                uid=resolved.ref.uid,
                revision=resolved.revision,
                role_digest=resolved.role_digest,
                disruption=resolved.disruption,
                kind=need.kind,
                reason=need.reason,
                ticket=((known and known.ticket) or new_ticket()) if has_slot else "",
                after=need.after,
                trial=need.trial,
                admitted=follows_the_boot,
                rebooted=follows_the_boot,
            )
            if request != known:
                log.info("maintenance requested", config=key, cause=need.kind, disruption=resolved.disruption)
            self._put(key, request)
        params = job.rendered.params_digest if job.rendered else ""
        self._checks[key] = Check(_subject(resolved, params), need, time.monotonic())
        self.show(resolved)

    def release(self, ref: ConfigRef, record: Record | None = None) -> None:
        """Drop the config's request. With its record, a change that it has left unfinished holds the node."""
        request, held = self.visit.requests.get(ref.key), self.visit.held
        if not (request or ref.key in self._checks or ref.key in held):
            return
        if record is None:
            held = {key: cause for key, cause in held.items() if key != ref.key}
        elif request and request.touched and record.has_pending_work:
            held = {ref.key: "It was edited, suspended or paused before its change was verified."} | held
        on_trial = bool(request and request.touched and request.trial) and self.visit.stage in _AROUND_THE_BOOT
        self._put(ref.key, None, held=held, may_commit=self.visit.may_commit and not on_trial)
        self._checks.pop(ref.key, None)
        self.results.pop(ref.key, None)
        self._admissions.withdraw(ref)
        self._admissions.describe(ref, None)

    def blocked(self, job: Job, cause: str, record: Record | None) -> None:
        """Note that the config waits for a dependency. A change that it has left unfinished holds the node."""
        if job.visit:
            request = self.visit.requests.get(job.key)
            if request and request.touched and record and record.has_pending_work:
                self.update(held={job.key: f"Its change is not verified, as it is {cause}."} | self.visit.held)
            self.results[job.key] = None
        elif job.needs_visit:
            self.release(job.resolved.ref)

    def before_run(self, job: Job) -> None:
        """Until the run has ended, the host counts as changed."""
        if request := self.visit.requests.get(job.key):
            self._was_touched[job.key] = request.touched
            self._put(job.key, request.model_copy(update={"touched": True}))

    def after_run(self, job: Job, outcome: Outcome, result: EnsureResult | None) -> None:
        key, held = job.key, dict(self.visit.held)
        is_safe = outcome.result == "success" or outcome.rolled_back or outcome.reason in _HEALTHY
        if is_safe and not (outcome.restart_pending and outcome.result == "error"):
            held.pop(key, None)
        if not (job.visit and (request := self.visit.requests.get(key))):
            self._checks.pop(key, None)
            if key in self.visit.requests or key in self.visit.held:
                self._put(key, None, held=held)
        else:
            wrote = bool(outcome.restarted or (result and (result.changed or result.interrupted)))
            touched = self._was_touched.pop(key, True) or wrote
            is_unfinished = outcome.restart_pending or (touched and not is_safe) or job.visit.reboot_error
            if outcome.result == "error" and is_unfinished:
                held[key] = outcome.message
            self.results[key] = outcome
            self._put(key, request.model_copy(update={"touched": touched}), held=held)
        if job.visit or job.needs_visit:
            self.show(job.resolved)

    def show(self, resolved: Resolved) -> None:
        """Have the entry ask for what the visit says."""
        ref, request, check = resolved.ref, self.of(resolved), self._checks.get(resolved.ref.key)
        if request and request.ticket:
            self._admissions.ask_with(ref, request.revision, request.ticket)
        else:
            self._admissions.withdraw(ref)
        notice = notices.of_a_pause(resolved.revision, check.need) if check and check.need.not_before else None
        if request:
            outcome = self.results.get(ref.key)
            failed = bool(outcome and outcome.result == "error")
            notice = notices.of_request(self.visit, request, obstacle=self._obstacle(request), has_failed=failed)
        self._admissions.describe(ref, notice)

    def forget_checks(self) -> None:
        self._checks.clear()

    def _obstacle(self, request: Request) -> str:
        is_off = self.cluster.settings() is None and not request.admitted
        return obstacles.OFF.message if is_off else self.cluster.fault() or self.fault

    def _put(self, key: str, request: Request | None, **more: Any) -> None:
        others = {name: each for name, each in self.visit.requests.items() if name != key}
        self.update(requests=others | ({key: request} if request else {}), **more)
