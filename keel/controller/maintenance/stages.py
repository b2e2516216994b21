"""Takes one open visit a step further. Pure, and time is an argument. docs/reference/maintenance.md has the rules."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from keel.api.v1 import maintenance, status
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec, Visit
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Stage
from keel.api.validation import duration
from keel.controller.maintenance import model, requests
from keel.controller.maintenance.model import Action, Finding, Observed, Step
from keel.controller.maintenance.requests import Batch
from keel.controller.rollout import snapshot
from keel.maintenance.obstacles import Fleet

OFFER_TIME = timedelta(minutes=2)
VOLUME_TIME = timedelta(minutes=2)
VOLUMES_IN_USE = "VolumesInUse"
_DEFAULTS = Maintenance()
_SECOND = timedelta(seconds=1)


@dataclass
class Progress:
    visit: Visit | None
    """None once it has ended."""
    step: Step | None = None
    due: datetime | None = None
    setback: tuple[str, str] | None = None
    """The reason and message, if the node is to be passed over for a while."""


class Stepper:
    """Each method handles one stage. A visit moves by at most one, since what it does there must be stored first."""

    def __init__(
        self, name: str, record: ClusterMaintenanceSpec, observed: Observed, fleet: Fleet, batch: Batch, now: datetime
    ) -> None:
        self._name, self._observed, self._fleet, self._batch, self._now = name, observed, fleet, batch, now
        self._visit = visit = record.visits[name]
        self._paused = bool(record.paused_until and record.paused_until > now)
        self._settings = observed.settings or _DEFAULTS
        answer = observed.answers.get(name)
        self._answer = answer if answer and answer.ticket == visit.ticket else None
        self._progress = Progress(visit)

    def advance(self) -> Progress:
        node = self._observed.nodes.get(self._name)
        if self._name in self._observed.deleted:
            return Progress(None)
        if node is None or node.uid != self._visit.node_uid:  # The cache has yet to hear of it.
            return Progress(self._visit, due=self._now + _SECOND)
        self._node = node
        self._listen()
        match self._visit.stage:  # One that a later release wrote keeps its slot.
            case Stage.OFFERED:
                self._offered()
            case Stage.DRAINING:
                self._draining()
            case Stage.DRAINED:
                self._drained()
            case Stage.RESTORING:
                self._restoring()
        return self._progress

    def _listen(self) -> None:
        visit, answer, request = self._visit, self._answer, self._node.maintenance_now
        if answer and answer.stage != visit.agent_stage:
            self._set(agent_stage=answer.stage[:64], heard_at=self._now)
        if answer and answer.boot_id and answer.boot_id != visit.boot_id:
            self._set(boot_id=answer.boot_id[:64], heard_at=self._now)
        self._is_asked = bool(request) and request != visit.request
        if self._is_asked and not visit.restored:
            self._set(request=request, waived=True)
        elif request != visit.request:
            self._set(request="")

    def _offered(self) -> None:
        if self._gives_up():
            return None
        visit, deadline = self._visit, self._visit.since + OFFER_TIME
        if self._node.cordoned and not (self._node.cordon_is_ours or visit.waived or visit.new_node):
            return self._give_up("CordonedByOthers", "Someone else has cordoned it.")
        if visit.agent_stage != Stage.ACCEPTED:
            if self._has_passed(deadline):
                self._give_up(
                    model.UNANSWERED, "Its agent has not answered for 2 minutes. Check its pod.", back_off=True
                )
            return None
        drains = maintenance.drains(visit.disruption)
        cordons = drains and not (self._settings.drain.skip or visit.new_node)
        found = self._do(Action.INSPECT, drains=cordons)
        if found and found.error and (found.refused or self._has_passed(deadline)):
            return self._give_up(model.BLOCKED, found.error, back_off=True)
        if not found or found.error:
            return None
        if visit.new_node and not found.empty_and_tainted:
            return self._give_up("Withdrawn", "It is no longer new and empty.")
        stage = Stage.DRAINING if drains else Stage.DRAINED
        return self._enter(stage, cordoned=cordons, marked=drains, ready_daemons=list(found.names))

    def _draining(self) -> None:
        if self._gives_up():
            return None
        visit, drain = self._visit, self._settings.drain
        if not visit.cordoned_at:
            action = Action.CORDON
        else:
            action = (
                Action.EVICT if self._has_passed(visit.cordoned_at + drain.load_balancer_time) else Action.CHECK_CORDON
            )
        found = self._do(action)
        if visit.cordoned and drain.skip:
            return self._give_up("Withdrawn", "maintenance.drain.skip was set during its drain.")
        if found and not found.error:
            if not visit.cordoned:
                return self._enter(Stage.DRAINED)
            if not found.cordoned:
                return self._give_up("Uncordoned", "Someone has uncordoned it during its drain.", back_off=True)
            if action is Action.CORDON:
                return self._set(cordoned_at=self._now)
            if action is Action.EVICT and not found.awaited:
                return self._await_volumes(found)
        if found and (awaited := found.error or found.awaited):
            self._set(emptied_at=None)
            self._say("Draining", awaited)
        if found and found.refused:
            return self._give_up(model.BLOCKED, found.error, back_off=True)
        # A new leader looks once before it gives up, since the node may have emptied meanwhile.
        if self._has_passed(visit.since + drain.load_balancer_time + drain.time_limit) and found:
            message = f"It was not drained in {drain.timeout}. {self._visit.message}"
            self._give_up(model.BLOCKED, message, back_off=True)
        return None

    def _await_volumes(self, found: Finding) -> None:
        emptied_at = self._visit.emptied_at or self._now
        if not self._node.cordoned:  # Either the cache or the finding is behind.
            return None
        if not found.names:
            return self._enter(Stage.DRAINED)
        if self._has_passed(emptied_at + VOLUME_TIME):
            self._enter(Stage.DRAINED)
            return self._say(VOLUMES_IN_USE, f"Still in use after 2 minutes: {snapshot.some(found.names)}.")
        self._set(emptied_at=emptied_at)
        return self._say("Draining", f"Waiting for volumes to be unmounted: {snapshot.some(found.names)}.")

    def _drained(self) -> None:
        visit, answer = self._visit, self._answer
        is_uncordoned = self._is_uncordoned()
        if is_uncordoned and visit.agent_stage == Stage.ACCEPTED:
            # Pods may have come, so an agent that is late must not take the next cordon for this drain's.
            self._set(not_after=visit.since - _SECOND)
        if not visit.granted:
            return self._close_batch()
        if visit.agent_stage == Stage.DONE:
            return self._restore(answer.reason[:64] if answer and answer.reason else model.SUCCEEDED)
        if visit.agent_stage == Stage.HELD:
            return self._held(is_uncordoned=is_uncordoned)
        if self._is_overdue(max(visit.since, visit.heard_at or visit.since)):
            last = visit.agent_stage
            self._say(model.NOT_BACK, f"Its agent has been silent since {last}. Check the host, or delete its Node.")
        elif visit.reason in model.PROBLEMS:
            self._say("", "")
        return None

    def _close_batch(self) -> None:
        """Until now the agent has not been told that the node is drained, so the visit can still be given up."""
        batch = self._batch
        if not (batch.settled and self._observed.complete):
            return
        listed = self._visit.configs
        self._note_batch()
        if self._visit.configs != listed:  # The dependents of a config that has just joined may follow it.
            return
        if batch.grants or any(each.rollout is None for each in batch.requests):
            self._set(granted=True, since=self._now)
        else:
            self._give_up("Withdrawn", "No config needs it any more.")

    def _held(self, *, is_uncordoned: bool) -> None:
        visit, answer = self._visit, self._answer
        self._set(not_after=None)  # A correction must not wait for the next window.
        self._note_batch(visit.configs)
        if is_uncordoned or (self._is_asked and not visit.cordoned):
            return self._restore(Stage.HELD, restored=True)
        way_out = f"kubectl uncordon {self._name}" if visit.cordoned else f"keel maintenance now {self._name}"
        cause = f" {answer.reason}: {answer.message}" if answer and answer.stage == Stage.HELD else ""
        return self._say(model.HELD, f"It is changed and unhealthy. Correct the config, or use {way_out}.{cause}")

    def _restoring(self) -> None:
        visit = self._visit
        if not visit.restored:
            return self._await_return()
        is_awaited = visit.granted and not self._batch.repairs
        if not visit.soaking_since and visit.marked and not self._is_done(Action.UNCORDON):
            return None
        if is_awaited and self._node.is_down:
            self._set(soaking_since=None)
            return self._wait("Waiting for the Node to be Ready.", "delete its Node")
        if not visit.soaking_since:
            self._set(soaking_since=self._now + _SECOND * bool(self._settings.soak_time))
            return self._say("", "") if visit.granted else None
        if is_awaited and not self._has_passed(visit.soaking_since + self._settings.soak_time):
            return None
        # The agent's answer may arrive before its entries, and until those a failure would stop no other node.
        if unanswered := [each.config for each in self._batch.grants.values()]:
            return self._wait(f"Waiting for its agent to report on {snapshot.some(unanswered)}.", "delete its Node")
        if not self._observed.complete or visit.request:
            return None
        if not visit.marked or self._is_done(Action.UNMARK):
            self._progress.visit = None
        return None

    def _await_return(self) -> None:
        visit, node = self._visit, self._node
        found = self._do(Action.AWAIT_DAEMONS)
        # A further reboot, by anyone, must not leave it waiting for a boot that is past.
        is_stale = visit.boot_id not in ("", node.boot_id) and node.boot_id == visit.stale_boot_id != ""
        is_uncordoned = found and visit.cordoned and not (found.error or found.cordoned)
        if self._is_asked or is_uncordoned or self._batch.repairs:
            self._set(restored=True)
        elif node.is_down or is_stale:
            self._wait("Waiting for the Node to be Ready" + (" in its new boot." if visit.boot_id else "."))
        elif found and (awaited := found.error or found.awaited):
            self._wait(awaited)
        elif found:
            self._set(restored=True)

    def _wait(self, message: str, way_out: str = "") -> None:
        if not self._is_overdue(self._visit.since):
            return self._say("Restoring", message)
        way_out = way_out or f"use keel maintenance now {self._name} to go on without that"
        return self._say(model.NOT_BACK, f"{message} Check the host, or {way_out}.")

    def _gives_up(self) -> bool:
        """Give the visit up if it may not go on. Otherwise bring its batch and its window up to date."""
        if cause := self._cause_to_give_up():
            self._give_up(*cause)
            return True
        self._note_batch()
        exempt = self._visit.waived or self._visit.new_node
        opening = None if exempt else self._fleet.calendar.opening(self._node.labels)
        self._set(not_after=opening and opening.not_after, reboot_timeout=self._settings.reboot_timeout)
        if opening and opening.not_after:
            self._has_passed(opening.not_after)
        return False

    def _cause_to_give_up(self) -> tuple[str, str] | None:
        visit, node = self._visit, self._node
        opening = self._fleet.calendar.opening(node.labels)
        waitable = not (visit.waived or visit.new_node)
        causes = (
            (self._observed.settings is None, "MaintenanceOff", "Maintenance has been switched off."),
            (visit.agent_stage == Stage.DONE, "Withdrawn", "Its agent no longer wants it."),
            (self._observed.complete and not self._batch.requests, "Withdrawn", "No config needs it any more."),
            (node.paused, "Paused", "It has been paused."),
            (node.leaving, "CordonedByOthers", "Another tool is about to remove or reboot it."),
            (not visit.new_node and self._fleet.is_frozen(self._name), "Frozen", "Its budget has been set to 0."),
            (self._fleet.needs_its_peers(node), "BudgetFull", "Another control-plane node is not Ready."),
            (waitable and self._paused, "Paused", "Three drains in a row have failed."),
            (waitable and not (opening and opening.includes(self._now)), "WindowClosed", "Its window has closed."),
        )
        return next(((reason, message) for holds, reason, message in causes if holds), None)

    def _note_batch(self, also: list[str] | None = None) -> None:
        batch, visit = self._batch, self._visit
        configs = {*(each.config for each in batch.requests), *(each.config for each in batch.grants.values())}
        if self._observed.complete:
            level = requests.highest([visit.disruption, *(each.disruption for each in batch.requests)])
            self._set(configs=sorted(configs.union(also or ())), disruption=level)

    def _give_up(self, reason: str, message: str, *, back_off: bool = False) -> None:
        self._restore(reason, restored=True)
        self._say(reason, message)
        if back_off:
            self._progress.setback = reason, self._visit.message

    def _restore(self, result: str, *, restored: bool = False) -> None:
        self._enter(Stage.RESTORING, result=str(result), restored=restored, stale_boot_id=self._node.boot_id)

    def _enter(self, stage: Stage, **fields: Any) -> None:
        self._set(stage=stage.value, since=self._now, reason="", message="", **fields)
        self._progress.step = None

    def _do(self, action: Action, *, drains: bool = False) -> Finding | None:
        """Ask for a step. Return what came of it, if it has been carried out."""
        step = self._progress.step = Step(action, self._visit.node_uid, self._visit.ticket, drains=drains)
        found = self._observed.findings.get(self._name)
        return found if found and found.step == step else None

    def _is_done(self, action: Action) -> bool:
        found = self._do(action)
        if found and found.error:
            self._say(model.NOT_BACK if found.refused else "Restoring", found.error)
        return bool(found and not found.error)

    def _is_uncordoned(self) -> bool:
        found = self._do(Action.CHECK_CORDON) if self._visit.cordoned and not self._node.cordoned else None
        return bool(found and not (found.error or found.cordoned))

    def _is_overdue(self, since: datetime) -> bool:
        return self._has_passed(since + 2 * duration.parse_positive(self._visit.reboot_timeout))

    def _has_passed(self, time: datetime) -> bool:
        """If it has not, ask for another decision then."""
        if self._now < time:
            self._progress.due = min(time, self._progress.due or time)
        return self._now >= time

    def _say(self, reason: str, message: str) -> None:
        self._set(reason=reason, message=status.one_line(message))

    def _set(self, **fields: Any) -> None:
        self._visit = self._progress.visit = self._visit.model_copy(update=fields)
