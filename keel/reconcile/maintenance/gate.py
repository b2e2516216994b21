"""What a config with a disruption may do now: be checked, wait, or run in the node's visit."""

import dataclasses
from dataclasses import dataclass

from keel.api.v1.nodeadmission import Stage
from keel.errors import KeelError
from keel.reconcile import needs, reboots
from keel.reconcile.job import InVisit
from keel.reconcile.maintenance.requests import Requests
from keel.reconcile.select import decide, resolve
from keel.reconcile.select.admission import AdmissionControl, AdmissionResult, Completed
from keel.reconcile.select.decide import Decision, LastRun
from keel.reconcile.select.resolve import Resolved
from keel.render.rendered import RenderedConfig
from keel.state.journal import Admission, Record
from keel.state.originals import Originals
from keel.state.visit import Request

MAINTENANCE = "Maintenance"


@dataclass(frozen=True)
class Gate:
    requests: Requests
    rollouts: AdmissionControl

    def review(self, resolved: Resolved, record: Record, last: LastRun | None, decision: Decision) -> AdmissionResult:
        """Judge a config that has a disruption, and is for this node."""
        self.requests.is_used = True
        try:
            if self.requests.error:
                raise self.requests.error
            if isinstance(decision, decide.Skip):
                self.requests.release(resolved.ref, record)
                self.requests.show(resolved)  # An earlier agent may have left a request, or a grant unanswered.
                return AdmissionResult(resolved, needs_visit=True)
            return self._review(resolved, record, last, due=isinstance(decision, decide.Run))
        except KeelError as error:
            return AdmissionResult(resolved, needs_visit=True, error=error)

    def _review(self, current: Resolved, record: Record, last: LastRun | None, *, due: bool) -> AdmissionResult:
        if (found := self._revision_to_run(current, record, last)) is None:
            return AdmissionResult(current, held=True, needs_visit=True)
        resolved, is_completed = found
        key, request = resolved.ref.key, self.requests.of(resolved)
        still_stands = request and (request.admitted or is_completed == (not request.ticket))
        if key in self.requests.visit.requests and not still_stands:
            self.requests.release(resolved.ref, record)
            request, due = None, True
        self.requests.show(resolved)
        if request and request.admitted:
            return self._in_the_visit(resolved, request)
        if self._changes_nothing(resolved, record):
            return AdmissionResult(resolved, record.admission)
        rendered = None if resolved.reverting else self.rollouts.renderer.render(resolved, self.rollouts.facts)
        result = AdmissionResult(resolved, needs_visit=True, needs_no_slot=is_completed)
        if wait := self.requests.until_next_check(
            resolved, rendered.params_digest if isinstance(rendered, RenderedConfig) else ""
        ):
            return dataclasses.replace(result, wait=wait, satisfies=self.requests.kind(key) == "upstream")
        entry = last and last.entry
        unfinished = entry and (
            entry.maintenance or (entry.reboot_pending and entry.last_result == "success" and resolved.may_reboot)
        )
        forced = due or request or unfinished or self.requests.kind(key) or resolved is not current
        return dataclasses.replace(result, reason=MAINTENANCE if forced else "")

    def _in_the_visit(self, resolved: Resolved, request: Request) -> AdmissionResult:
        visit, key, results = self.requests.visit, resolved.ref.key, self.requests.results
        error = KeelError(reason=visit.reboot_error[0], message=visit.reboot_error[1]) if visit.reboot_error else None
        ticket = request.ticket or visit.ticket  # A held visit can admit a config again, and that is another try.
        terms = InVisit(ticket, request.kind, request.rebooted, visit.reboots < reboots.MOST, error)
        admission = Admission(change="", ticket=request.ticket) if request.ticket else None
        result = AdmissionResult(resolved, admission, visit=terms)
        outcome = results.get(key)
        succeeded = bool(outcome and outcome.result == "success")
        if visit.stage != Stage.REBOOTING and not succeeded:
            return result if key in results else dataclasses.replace(result, reason=MAINTENANCE)
        satisfies = bool(outcome and succeeded and not outcome.reboot_pending)
        return dataclasses.replace(result, wait=resolved.interval, satisfies=satisfies)

    def _changes_nothing(self, resolved: Resolved, record: Record) -> bool:
        """Return whether a run would only say again that the revision was rolled back, or that the revert is done."""
        if resolved.reverting:
            is_done = needs.history_of(record.maintenance, resolved).applied or not self._has_originals(resolved)
            return bool(is_done) and not (
                record.has_pending_work or (record.reboots and record.reboots.pending and resolved.may_reboot)
            )
        return record.holds_back(resolved.revision, resolved.candidate.run_request, resolved.role_digest) is not None

    def _has_originals(self, resolved: Resolved) -> bool:
        originals = Originals(self.rollouts.settings.state_dir)
        records = map(originals.read, originals.of_config(resolved.ref.key))
        return any(each.paths or each.run or any(role.changed for role in each.roles.values()) for each in records)

    def _revision_to_run(self, current: Resolved, record: Record, last: LastRun | None) -> tuple[Resolved, bool] | None:
        """Return the revision, and whether it is the completed one of a new node. None if that is not known yet."""
        is_under_way = self._runs_an_earlier_revision(current)
        if current.reverting or not (self.requests.cluster.is_new() or is_under_way):
            return current, False
        if (completed := self.rollouts.completed(current)) is None:
            return None
        if not (isinstance(completed, Completed) and completed.node_is_new):
            return current, False
        renderer, facts = self.rollouts.renderer, self.rollouts.facts
        renderer.refresh_types([completed.candidate.config])
        role_digest = renderer.types.role_digest(completed.candidate.config)
        earlier = resolve.resolve(completed.candidate, self.rollouts.settings.default_interval, role_digest)
        if earlier.revision == current.revision:
            return current, True
        if is_under_way and self.requests.of(earlier):
            return earlier, True
        has_run = bool(last and last.entry.last_run_time) or needs.history_of(record.maintenance, current).ticket
        applies = not earlier.audit and decide.selects(earlier, facts.node.labels)
        runs = applies and not has_run and isinstance(renderer.render(earlier, facts), RenderedConfig)
        return (earlier, True) if runs else (current, False)

    def _runs_an_earlier_revision(self, current: Resolved) -> bool:
        """Return whether a change with no slot is under way. One that holds the node gives way to its correction."""
        visit, key = self.requests.visit, current.ref.key
        request, holds_the_node = visit.batch.get(key), visit.stage == Stage.HELD and key in visit.held
        return bool(request and not request.ticket and request.revision != current.revision and not holds_the_node)
