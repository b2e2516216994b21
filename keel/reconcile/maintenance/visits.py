"""Carries out the visit's state machine, between passes."""

import contextlib
import time
from collections.abc import Callable
from datetime import timedelta

import structlog

from keel.api.v1 import maintenance
from keel.api.v1.nodeadmission import Answer, Stage
from keel.api.validation import duration
from keel.errors import KeelError
from keel.reconcile.maintenance import machine, notices, observer, requests
from keel.reconcile.maintenance.host import Host
from keel.reconcile.maintenance.machine import Action, End, Observed
from keel.reconcile.maintenance.observer import Observer, Seen
from keel.reconcile.maintenance.requests import Requests
from keel.reconcile.outcome import Outcome
from keel.state.visit import Request, Visit

_POLL = timedelta(seconds=2)
_IDLE_POLL = timedelta(seconds=10)
_TIME_TO_REPORT = timedelta(seconds=1)
_SECONDS_BETWEEN_REBOOT_REQUESTS = 10
_UNFINISHED = "Keel was still verifying it. If the node is only slow, raise maintenance.rebootTimeout."

log = structlog.get_logger()


class Visits:
    def __init__(self, asked: Requests, host: Host, on_reboot: Callable[[], None]) -> None:
        self._requests = asked
        self._cluster = asked.cluster
        self._host = host
        self._observer = Observer(asked, host, self._warn)
        self._on_reboot = on_reboot
        self._not_before = 0.0
        self._last_error = ""

    @property
    def _visit(self) -> Visit:
        return self._requests.visit

    def is_going_down(self) -> bool:
        return self._visit.stage == Stage.REBOOTING and self._host.is_shutting_down()

    def advance(self, node_uid: str) -> timedelta | None:
        """Take the visit as far as it goes without a pass. Return when to come back, if no event would say so."""
        if self._requests.error or not self._requests.is_used:
            return None
        before, fault, has_failed = self._visit, self._requests.fault, False
        try:
            while self._take_a_step(node_uid):
                self._answer()
        except KeelError as error:
            self._warn(error)
            has_failed = True
            with contextlib.suppress(KeelError):
                self._requests.update(message=error.message if self._visit.stage else "")
        self._answer()
        if (before, fault) != (self._visit, self._requests.fault):
            for key in {*before.requests, *self._visit.requests}:
                self._cluster.wake(key)
        if self._visit.stage in (Stage.REBOOTING, Stage.VERIFYING):
            return _POLL
        return _IDLE_POLL if self._visit.stage or self._requests.fault or has_failed else None

    def _take_a_step(self, node_uid: str) -> bool:
        seen = self._observer.observe(node_uid)
        self._requests.is_out_of_service = seen.observed.in_service is False
        step = machine.next_step(self._visit, seen.observed, time.monotonic())
        if step not in (Action.WAIT, Action.REBOOT):
            log.info(
                "maintenance goes on",
                action=step.name if isinstance(step, Action) else "END",
                ticket=self._visit.ticket,
            )
        return self._carry_out(step, seen)

    def _carry_out(self, step: Action | End, seen: Seen) -> bool:
        """Return whether the visit has moved on."""
        match step:
            case End(reason):
                self._end(reason)
            case Action.ACCEPT:
                self._requests.update(stage=Stage.ACCEPTED, node_uid=seen.observed.node_uid)
            case Action.ADMIT:
                self._admit(seen)
            case Action.HOLD:
                self._hold()
            case Action.PREPARE_REBOOT:
                self._not_before = time.monotonic() + _TIME_TO_REPORT.total_seconds()
                self._requests.update(stage=Stage.REBOOTING, reboot_by=time.monotonic() + self._visit.reboot_seconds)
            case Action.REBOOT:
                return self._reboot()
            case Action.CANCEL_REBOOT:
                self._requests.update(stage=Stage.CHANGING, message="")
            case Action.FAIL_REBOOT:
                waited = duration.format(timedelta(seconds=self._visit.reboot_seconds))
                self._fail_reboot("RebootFailed", f"The host did not reboot within {waited}. {self._visit.message}")
            case Action.NOTE_BOOT:
                self._note_boot(seen.observed.boot_id)
            case Action.COMMIT:
                return self._host.commit_trial()
            case Action.WAIT if seen.observed.on_trial:
                self._say_what_the_trial_lacks(seen.observed)
        return step != Action.WAIT

    def _warn(self, error: KeelError) -> None:
        if error.message != self._last_error:
            log.warning("maintenance cannot go on", reason=error.reason, message=error.message)
        self._last_error = error.message

    def _admit(self, seen: Seen) -> None:
        visit, offer = self._visit, seen.offer
        assert offer
        if any(each.trial for each in seen.granted.values()):
            self._host.pin()
        admitted = {
            key: each.model_copy(update={"admitted": True, "touched": key in visit.held})
            for key, each in seen.granted.items()
        }
        self._requests.update(
            stage=Stage.CHANGING,
            requests=visit.requests | admitted,
            guard=seen.guard,
            boot_id=seen.observed.boot_id,
            reboots=0,
            reboot_seconds=duration.parse_positive(offer.reboot_timeout).total_seconds(),
            reboot_error=None,
            may_commit=True,
            message="",
        )
        self._requests.results = {
            key: each
            for key, each in self._requests.results.items()
            if observer.succeeded(each) and key not in admitted
        }

    def _hold(self) -> None:
        """Answer the tickets of the configs that have ended. Those that hold the node stay, and retry."""
        kept = {}
        for key, request in self._visit.requests.items():
            if not request.admitted or _awaits_its_reboot(request, self._requests.results.get(key)):
                kept[key] = request
            elif key in self._visit.held:
                kept[key] = request.model_copy(update={"ticket": ""})
            else:
                self._requests.check_again(key)
        self._requests.update(stage=Stage.HELD, requests=kept, message="")

    def _reboot(self) -> bool:
        """Return whether the visit has moved on."""
        visit = self._visit
        if time.monotonic() < self._not_before:
            return False
        if busy := self._host.why_busy():
            self._requests.update(message=f"It waits for {busy}.")
            return False
        configs = self._observer.rebooting_configs(visit.boot_id)
        try:
            on_trial = self._host.prepare_reboot(configs, visit.reboot_seconds)
        except KeelError as error:
            self._fail_reboot(error.reason, error.message)
            return True
        marked = {
            key: visit.requests[key].model_copy(update={"rebooted": True, "touched": True, "trial": key in on_trial})
            for key in configs
        }
        self._requests.update(requests=visit.requests | marked, message="")
        self._not_before = time.monotonic() + _SECONDS_BETWEEN_REBOOT_REQUESTS
        log.info("rebooting", configs=configs, trial=bool(on_trial))
        try:
            self._host.reboot()
        except KeelError as error:
            self._requests.update(message=error.message)
        return False

    def _fail_reboot(self, reason: str, message: str) -> None:
        """The configs that need it fail in their next run."""
        for key in self._observer.rebooting_configs(self._visit.boot_id):
            self._requests.results.pop(key, None)
        self._requests.update(stage=Stage.CHANGING, reboot_error=(reason, message.strip()), message="")

    def _note_boot(self, boot_id: str) -> None:
        visit = self._visit
        asked = visit.stage == Stage.REBOOTING
        stage = Stage.VERIFYING if asked or visit.reboot_error or self._host.is_on_trial() else visit.stage
        self._requests.update(
            stage=stage,
            boot_id=boot_id,
            has_rebooted=True,
            reboots=visit.reboots + asked,
            reboot_error=None,
            message="",
        )
        self._requests.results.clear()
        if asked:
            self._on_reboot()

    def _say_what_the_trial_lacks(self, observed: Observed) -> None:
        failures = (each.message for each in self._requests.results.values() if each and each.result == "error")
        if not self._visit.may_commit:
            lacks = "A config was edited, suspended or deleted during it."
        else:
            lacks = next(failures, "") or ("" if observed.node_ready else "The Node has not become Ready.")
        self._host.note_trial_problem(lacks or _UNFINISHED * observed.running)
        if lacks or not observed.running:
            self._requests.update(message=lacks and f"The trial boot has not passed yet. {lacks}")

    def _end(self, reason: str) -> None:
        visit, results = self._visit, self._requests.results
        failure = next((each for key in visit.batch if (each := results.get(key)) and each.result == "error"), None)
        if visit.stage in observer.WORKING:
            try:
                self._host.call_off_trial()
            except KeelError as error:  # An open visit would let its configs run on a node that is in service.
                self._warn(error)
        answer = Answer(
            ticket=visit.ticket,
            stage=Stage.DONE,
            boot_id=visit.boot_id if visit.has_rebooted else "",
            reason=reason or (failure.reason if failure else ""),
            message=failure.message if failure else "",
        )
        self._requests.update(**dict(Visit(ticket=requests.new_ticket(), previous=answer)))
        results.clear()
        self._requests.forget_checks()
        self._last_error = ""

    def _answer(self) -> None:
        admission, visit = self._cluster.admission(), self._visit
        if not (admission and (offer := admission.visit)):
            self._requests.fault = ""
            return
        if not (answer := notices.answer_to(offer.ticket, visit)):
            return
        try:
            if answer.stage == Stage.DONE and self._host.is_on_trial():
                return  # Nothing will commit it, so the node stays empty until the host's timer has rebooted it.
            self._cluster.answer(answer)
            self._requests.fault = ""
        except KeelError as error:
            if error.message != self._requests.fault:
                log.warning("the controller was not answered", reason=error.reason, message=error.message)
            self._requests.fault = error.message


def _awaits_its_reboot(request: Request, outcome: Outcome | None) -> bool:
    is_pending = outcome is not None and outcome.reboot_pending
    return is_pending and observer.succeeded(outcome) and maintenance.may_reboot(request.disruption)
