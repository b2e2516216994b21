"""Carries out the steps that a decision asks for, and keeps what came of them."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from keel.api import progress
from keel.api.v1.clustermaintenance import Visit
from keel.api.v1.maintenance import Drain
from keel.controller.maintenance import cordon
from keel.controller.maintenance.drain import Drainer
from keel.controller.maintenance.model import Action, Finding, Step
from keel.controller.rollout import snapshot
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import NODES

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
# A tainted node that has pods is looked at again, but it has the ordinary way to a visit meanwhile.
_LONGEST_PAUSE_OUTSIDE_A_VISIT = 60.0
# Hundreds of nodes may be drained at once, and status writes wait meanwhile.
_BATCH_SECONDS = 1
_GRANT = "Check that maintenance.enabled is set in the chart, or that deploy/components/maintenance is added."


@dataclass(frozen=True)
class _Last:
    finding: Finding
    pause: float
    again_at: float


class Steps:
    def __init__(self, client: Client, on_eviction: Callable[[], None]) -> None:
        self._client = client
        self._drainer = Drainer(client, on_eviction)
        self._last: dict[str, _Last] = {}

    def forget(self) -> None:
        self._last = {}

    def findings(self) -> dict[str, Finding]:
        """Leave out what a visit's step found long ago, as before an outage."""
        oldest = time.monotonic() - _LONGEST_PAUSE
        recent = (item for item in self._last.items() if item[1].again_at > oldest or not item[1].finding.step.in_visit)
        return {name: each.finding for name, each in recent}

    def seconds_until_due(self, steps: Mapping[str, Step]) -> float | None:
        times = (self._again_at(name, step) for name, step in steps.items())
        return max(0, min(times) - time.monotonic()) if steps else None

    def carry_out(self, steps: Mapping[str, Step], visits: Mapping[str, Visit], drain: Drain) -> bool:
        """Take the steps that are due, longest due first. Return whether any has found something new."""
        self._last = {name: each for name, each in self._last.items() if steps.get(name) == each.finding.step}
        began, news, known = time.monotonic(), False, self.findings()
        for again_at, name in sorted((self._again_at(name, step), name) for name, step in steps.items()):
            if again_at > began or time.monotonic() > began + _BATCH_SECONDS:
                break
            step, last = steps[name], self._last.get(name)
            found = self._try(name, step, visits.get(name), drain)
            longest = _LONGEST_PAUSE if step.in_visit else _LONGEST_PAUSE_OUTSIDE_A_VISIT
            pause = min(last.pause * 2, longest) if last else _FIRST_PAUSE
            self._last[name] = _Last(found, pause, time.monotonic() + pause)
            news |= known.get(name) != found
        return news

    def _again_at(self, name: str, step: Step) -> float:
        last = self._last.get(name)
        return last.again_at if last and last.finding.step == step else float("-inf")

    def _try(self, name: str, step: Step, visit: Visit | None, drain: Drain) -> Finding:
        try:
            if visit is None or step.action is Action.INSPECT:
                return self._inspect(name, step, drain, is_new=visit is None or visit.new_node)
            return self._take(name, step, visit, drain)
        except ApiError as error:
            refused = error.status in (403, 422)  # An admission policy answers with either.
            return Finding(step, error=f"{_GRANT} {error.message}" if refused else error.message, refused=refused)

    def _inspect(self, name: str, step: Step, drain: Drain, *, is_new: bool) -> Finding:
        found = self._drainer.preflight(name, drain.model_copy(update={"skip": not step.drains}))
        if found.blocked:
            return Finding(step, error=found.blocked.message, refused=True)
        # Not from the cache, which may have yet to hear that the taint was lifted.
        nodes = self._client.list(Query(NODES, name=name)) if is_new and not found.to_evict else ()
        return Finding(step, empty_and_tainted=any(map(progress.is_unconfigured, nodes)), names=found.ready_daemons)

    def _take(self, name: str, step: Step, visit: Visit, drain: Drain) -> Finding:
        node = self._client, name, step.node_uid
        awaited, volumes = "", []
        match step.action:
            case Action.CORDON:
                excluded = visit.cordoned and bool(drain.load_balancer_time)
                cordon.cordon(*node, unschedulable=visit.cordoned, exclude_from_load_balancers=excluded)
            case Action.CHECK_CORDON:
                cordon.disown(*node)
            case Action.EVICT:
                if not cordon.is_cordoned(*node):
                    return Finding(step)
                awaited = self._drainer.evict(name, drain, visit.cordoned_at or visit.since)
                volumes = [] if awaited else self._drainer.volumes_in_use(name)
            case Action.AWAIT_DAEMONS:
                daemons = self._drainer.awaited_daemons(name, visit.ready_daemons)
                awaited = f"Waiting to be Ready again: {snapshot.some(daemons)}." if daemons else ""
            case Action.UNCORDON:
                cordon.uncordon(*node)
            case Action.UNMARK:
                cordon.unmark(*node)
        # Last, so that a node that was uncordoned during the step never passes for drained.
        return Finding(step, cordoned=cordon.is_cordoned(*node), awaited=awaited, names=volumes)
