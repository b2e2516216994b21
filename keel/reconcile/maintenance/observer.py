"""Gathers what the visit's state machine decides on, from the cluster, the host and the configs' results."""

from collections.abc import Callable
from dataclasses import dataclass

from keel.api.progress import NodeInfo
from keel.api.v1 import maintenance
from keel.api.v1.nodeadmission import NodeAdmissionSpec, Offer, Stage
from keel.errors import KeelError
from keel.host import facts as host_facts
from keel.reconcile.maintenance.host import Host
from keel.reconcile.maintenance.machine import Observed
from keel.reconcile.maintenance.requests import Requests
from keel.reconcile.outcome import Outcome
from keel.state.visit import Request

WORKING = (Stage.CHANGING, Stage.REBOOTING, Stage.VERIFYING, Stage.HELD)


@dataclass(frozen=True)
class Seen:
    observed: Observed
    offer: Offer | None
    granted: dict[str, Request]
    guard: str = ""


class Observer:
    def __init__(self, asked: Requests, host: Host, warn: Callable[[KeelError], None]) -> None:
        self._requests = asked
        self._cluster = asked.cluster
        self._host = host
        self._warn = warn

    def observe(self, node_uid: str) -> Seen:
        visit, admission, results = self._requests.visit, self._cluster.admission(), self._requests.results
        offer = admission.visit if admission and admission.visit and admission.visit.ticket == visit.ticket else None
        stage = None if admission is None else offer.stage if offer else ""
        if visit.stage not in WORKING and stage != Stage.DRAINED:
            return Seen(Observed(node_uid=node_uid, offer=stage), offer, {})
        node, boot_id = self._read_node(), host_facts.boot_id(self._host.root)
        granted = self._granted(admission, offer) if admission and offer else {}
        guard = self._guard(offer) if offer and visit.stage == Stage.ACCEPTED else visit.guard
        batch = visit.batch
        failed = {key for key in batch if key in results and not succeeded(results[key])}
        observed = Observed(
            boot_id=boot_id,
            node_uid=node_uid,
            offer=stage,
            window_closed=bool(offer and offer.not_after and self._cluster.now() > offer.not_after),
            in_service=_is_in_service(node, guard),
            node_ready=bool(node and not node.is_down and node.boot_id in ("", boot_id)),
            granted=bool(granted),
            running=not batch.keys() <= results.keys(),
            unanswered_failure=any(batch[key].ticket for key in failed),
            reboot_pending=bool(self.rebooting_configs(boot_id)),
            shutting_down=visit.stage in WORKING and self._host.is_shutting_down(),
            on_trial=self._host.is_on_trial(),
            trial_passed=not any(batch[key].trial for key in failed),
        )
        return Seen(observed, offer, granted, guard)

    def _read_node(self) -> NodeInfo | None:
        try:
            return self._cluster.read_node()
        except KeelError as error:
            self._warn(error)
            return None

    def _guard(self, offer: Offer) -> str:
        if offer.cordoned:
            return "cordon"
        settings = self._cluster.settings()
        return "taint" if maintenance.drains(offer.disruption) and not (settings and settings.drain.skip) else ""

    def _granted(self, admission: NodeAdmissionSpec, offer: Offer) -> dict[str, Request]:
        def may_run(request: Request) -> bool:
            grant = admission.grants.get(request.uid)
            has_slot = not request.ticket or bool(grant and grant.ticket == request.ticket)
            return has_slot and (maintenance.drains(offer.disruption) or not maintenance.drains(request.disruption))

        return {key: each for key, each in self._requests.visit.requests.items() if not each.admitted and may_run(each)}

    def rebooting_configs(self, boot_id: str) -> list[str]:
        """Return those for which Keel is to reboot. After a crash the journal alone says."""
        results = self._requests.results
        able = (key for key, each in self._requests.visit.batch.items() if maintenance.may_reboot(each.disruption))
        return [
            key
            for key in able
            if (key not in results or succeeded(results[key])) and self._host.needs_a_reboot(key, boot_id)
        ]


def succeeded(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.result == "success"


def _is_in_service(node: NodeInfo | None, guard: str) -> bool | None:
    if not guard:
        return False
    return None if node is None else not (node.cordoned or (guard == "taint" and node.unconfigured))
