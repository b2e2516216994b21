"""Empties a node through the Eviction API. It keeps no state, so each call is short and safe to repeat."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import structlog

from keel.api.v1.maintenance import Drain
from keel.kube.client import Client, Query, field_is
from keel.kube.errors import ApiError
from keel.kube.resources import DISRUPTION_BUDGETS, NODES, PODS, Object
from keel.maintenance import pods
from keel.maintenance.obstacles import Obstacle
from keel.maintenance.pods import Action

# A webhook can take seconds over each eviction, and the controller's other work waits meanwhile.
_ROUND_SECONDS = 2
_GRANT = "Set maintenance.enabled in the chart, or add deploy/components/maintenance."

log = structlog.get_logger()


@dataclass(frozen=True)
class Preflight:
    blocked: Obstacle | None = None
    to_evict: int = 0
    """How many pods a drain would evict or wait for."""
    ready_daemons: list[str] = field(default_factory=list)


class Drainer:
    """A call raises ApiError if it cannot tell how things stand, so a failure never passes for an empty node."""

    def __init__(self, client: Client, on_eviction: Callable[[], None] = lambda: None) -> None:
        self._client = client
        self._on_eviction = on_eviction

    def preflight(self, node_name: str, settings: Drain) -> Preflight:
        """Look for what no waiting would solve. Nothing is changed."""
        try:
            found = self._pods(node_name)
        except ApiError as error:
            if error.reason != "Forbidden":
                raise
            return Preflight(Obstacle("DrainBlocked", _missing_right("list pods")))
        now = self._client.now()
        going = [each for each in found if pods.action_for(each, settings, now) is not Action.LEAVE]
        fault = "" if settings.skip else self._lasting_fault(going, settings, now)
        return Preflight(Obstacle("DrainBlocked", fault) if fault else None, len(going), pods.ready_daemons(found))

    def evict(self, node_name: str, settings: Drain, cordoned_at: datetime) -> str:
        """Make one round of evictions. Return what the drain waits for, or "" once a listing shows no pod to go."""
        if settings.skip:
            return ""
        try:
            found = self._pods(node_name)
        except ApiError as error:
            if error.reason != "Forbidden":
                raise
            return _missing_right("list pods")
        now = self._client.now()
        actions = {pods.name_of(each): pods.action_for(each, settings, now, cordoned_at) for each in found}
        if not (going := [each for each in found if actions[pods.name_of(each)] is not Action.LEAVE]):
            return ""
        more = f" {len(going)} pods are left." if len(going) > 1 else ""
        if holding := pods.blockers(going, (), settings, now, cordoned_at):
            return holding[0].message + more
        evictable = [each for each in going if actions[pods.name_of(each)] is Action.EVICT]
        if refused := list(self._refusals(evictable, dry_run=False)):
            return self._explain(*min(refused, key=lambda each: pods.name_of(each[0]))) + more
        if returned := next((each for each in evictable if pods.is_newer(each, cordoned_at)), None):
            fix = "If its template names the node, select it with maintenance.drain.ignore."
            return f"Pod {pods.name_of(returned)} came to the node during the drain. {fix}{more}"
        return _terminating(going[0]) + more

    def volumes_in_use(self, node_name: str) -> list[str]:
        """Return the attachable volumes that the kubelet has not unmounted."""
        nodes = self._client.list(Query(NODES, name=node_name))
        return sorted(each for node in nodes for each in (node.get("status") or {}).get("volumesInUse") or ())

    def awaited_daemons(self, node_name: str, ready_daemons: Sequence[str]) -> list[str]:
        """Return those of a preflight's daemons that are not Ready again."""
        return pods.awaited_daemons(self._pods(node_name), ready_daemons) if ready_daemons else []

    def _pods(self, node_name: str) -> Sequence[Object]:
        return self._client.list(Query(PODS, field_selector=field_is("spec.nodeName", node_name)))

    def _budgets(self, namespace: str | None = None) -> Sequence[Object]:
        try:
            return self._client.list(Query(DISRUPTION_BUDGETS, namespace))
        except ApiError:
            return ()  # The API server enforces them all the same. Only their names are lost.

    def _lasting_fault(self, going: Sequence[Object], settings: Drain, now: datetime) -> str:
        # The dry runs would find two budgets too, but may not have the time for every pod.
        budgets = self._budgets() if going else ()
        if lasting := [each for each in pods.blockers(going, budgets, settings, now) if each.lasting]:
            return lasting[0].message
        evictable = [each for each in going if pods.action_for(each, settings, now) is Action.EVICT]
        # Other refusals may pass: some operators refuse an eviction, and move the pod once they see the cordon.
        faults = (
            (pods.name_of(pod), pod, error)
            for pod, error in self._refusals(evictable, dry_run=True)
            if error.reason == "Forbidden" or _has_several_budgets(error)
        )
        first = min(faults, key=lambda each: each[0], default=None)
        return self._explain(*first[1:]) if first else ""

    def _refusals(self, evictable: Sequence[Object], *, dry_run: bool) -> Iterator[tuple[Object, ApiError]]:
        """Evict as many as a round has time for. The order is random, so that slow refusals starve no other pod."""
        deadline = time.monotonic() + _ROUND_SECONDS
        for pod in random.sample(evictable, len(evictable)):
            try:
                self._client.evict(pod, dry_run=dry_run)
            except ApiError as error:
                if error.status is None:
                    raise
                if error.status not in (404, 409):  # It is gone, or another pod has its name. The next round will see.
                    yield pod, error
            else:
                if not dry_run:
                    log.info("pod evicted", pod=pods.name_of(pod), node=pod["spec"]["nodeName"])
                    self._on_eviction()
            if time.monotonic() > deadline:
                return

    def _explain(self, pod: Object, error: ApiError) -> str:
        name = pods.name_of(pod)
        if error.reason == "Forbidden":
            return _missing_right(f"create pods/eviction for Pod {name}")
        if error.status == 403 and "is being terminated" in error.said:
            return f"Pod {name} is waiting to be deleted with its namespace."
        by_budget = _has_several_budgets(error) or (error.status == 429 and "disruption budget" in error.said)
        if by_budget and (blocker := pods.budget_blocker(pod, self._budgets(pod["metadata"]["namespace"]))):
            return blocker.message
        return f"The eviction of Pod {name} was refused: {error.said}."


def _has_several_budgets(error: ApiError) -> bool:
    return error.status == 500 and "more than one PodDisruptionBudget" in error.said


def _missing_right(right: str) -> str:
    return f"The controller lacks the right to {right}. {_GRANT}"


def _terminating(pod: Object) -> str:
    finalizers = ", ".join(pod["metadata"].get("finalizers") or ())
    return f"Pod {pods.name_of(pod)} is terminating" + (
        f", and has the finalizers {finalizers}." if finalizers else "."
    )
