"""Carries out the decision on maintenance: first the ClusterMaintenance, then the offers, then each node's step."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from keel.api.progress import NodeInfo
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec
from keel.api.v1.maintenance import Drain, Maintenance
from keel.api.v1.nodeadmission import Stage
from keel.controller.cache import caches, entries
from keel.controller.cache.caches import Caches
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.gc import pruning
from keel.controller.maintenance import cordon, decide, events, holds, model, store
from keel.controller.maintenance.events import Events
from keel.controller.maintenance.model import Config, Decision, Observed
from keel.controller.maintenance.requests import Batching
from keel.controller.maintenance.steps import Steps
from keel.controller.maintenance.store import VisitStore
from keel.controller.rollout import admissions
from keel.controller.rollout.reconciler import RolloutReconciler
from keel.controller.rollout.snapshot import Gates, Hold
from keel.controller.writing import NotYetError
from keel.kube.client import Client
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import ADMISSIONS, Object
from keel.maintenance import obstacles
from keel.schedule import Schedule

_NOTHING = ClusterMaintenanceSpec()
# The API server's clock may be set while the controller waits for a window.
_LONGEST_WAIT = timedelta(minutes=1)
_PASS_SECONDS = 0.5


@dataclass(frozen=True)
class Options:
    delay: timedelta
    """How long after its newest request a node goes."""
    own_node: str


class VisitReconciler:
    def __init__(
        self, client: Client, known: Caches, rollouts: RolloutReconciler, schedule: Schedule, options: Options
    ) -> None:
        self._client = client
        self._caches = known
        self._rollouts = rollouts
        self._schedule = schedule
        self._options = options
        self._store = VisitStore(client)
        self._steps = Steps(client, self._count_eviction)
        self._events = Events(client)
        self._batching = Batching(options.delay)
        self._in_use = False
        self._refusal: Hold | None = None
        self._told: dict[str, object] = {}
        self.decision: Decision | None = None
        self.results: Counter[str] = Counter()
        self.evictions = 0

    def forget(self) -> None:
        """Drop what is remembered, since another leader may have been at work."""
        self._store.forget()
        self._steps.forget()
        self._batching = Batching(self._options.delay)
        self._told, self.decision = {}, None

    def gates(self, stored: CachedConfig) -> Gates:
        return model.gates(self._store.read() or _NOTHING, stored.ref.key) if stored.disruption else {}

    def hold(self, stored: CachedConfig, rollout: Hold | None) -> Hold | None:
        """Return what the config waits for, given what its rollout waits for.

        Raises:
            NotYetError: This leader has yet to decide on it, and the conditions must not flap meanwhile.
        """
        if not (stored.disruption and (seen := self._rollouts.snapshots.get(stored.ref.uid))):
            return rollout
        if stored.ref.key not in self._told:
            raise NotYetError
        own = self._refusal if self._refusal and seen.visits_wanted else self._hold_of(stored.ref.key)
        return holds.combine(rollout, own, all_applied=seen.all_applied)

    def new_nodes(self) -> set[str]:
        """Return the nodes that only their taint keeps empty. One may need its pods to become Ready afterwards."""
        visits = (self._store.read() or _NOTHING).visits if self._is_in_use() else {}
        return {name for name, each in visits.items() if each.new_node and each.stage != Stage.RESTORING}

    def reconcile(self) -> None:
        """Decide, store and act until nothing moves.

        Raises:
            KeelError: A write failed. The next call takes each step again from the stored ClusterMaintenance.
        """
        if not self._is_in_use():
            return
        configs, deadline = self._disruptive(), time.monotonic() + _PASS_SECONDS
        errors: list[ApiError] = []
        self._refusal = None
        try:
            while self._pass(configs, errors):
                if time.monotonic() > deadline:
                    self._schedule.add(caches.VISITS)
                    break
        except ApiError as error:
            if error.status == 403:
                lacking = obstacles.off(has_settings=True, has_rights=False)
                self._refusal = Hold(lacking.reason, f"{lacking.message} {error.message}", stalled=True)
            raise
        finally:
            self._wake(configs)
        if errors:  # Only now, so that one node's cannot strand another's cordon.
            raise errors[0]

    def _pass(self, configs: list[CachedConfig], errors: list[ApiError]) -> bool:
        """Return whether there is more to decide at once."""
        stored = self._store.read()
        record = stored or _NOTHING
        if not (configs or record.visits or self.decision or (stored and self._settings())):
            return False
        granted = self._caches.admissions() if stored else {}
        observed, now = self._observe(stored, configs, granted), self._client.now()
        decision = decide.decide(record, observed, now)
        if decision.record != record:
            self._store.swap(decision.record)
            self._events.tell(record, decision.record)
            ended = record.visits.keys() - decision.record.visits.keys()
            self.results.update(record.visits[name].result or events.NODE_DELETED for name in ended)
        self.decision = decision
        errors += self._write_offers(decision, granted)
        drain = observed.settings.drain if observed.settings else Drain()
        has_news = self._steps.carry_out(decision.steps, decision.record.visits, drain)
        if decision.due:
            self._schedule.add(caches.VISITS, min(decision.due - now.replace(microsecond=0), _LONGEST_WAIT))
        if (seconds := self._steps.seconds_until_due(decision.steps)) is not None:
            self._schedule.add(caches.VISITS, timedelta(seconds=seconds))
        if stored is None and decision.waiting:  # No event tells that the rights have been granted.
            self._schedule.add(caches.VISITS, timedelta(seconds=store.LOOK_FOR_IT_SECONDS))
        return has_news or decision.record != record

    def _observe(
        self, stored: ClusterMaintenanceSpec | None, configs: list[CachedConfig], granted: Mapping[str, Object]
    ) -> Observed:
        nodes, snapshots = self._caches.nodes(), self._rollouts.snapshots
        live = [
            Config(self._rollouts.store.read(each.ref), seen)
            for each in configs
            if (seen := snapshots.get(each.ref.uid))
        ]
        edited = (
            each for each in configs if (seen := snapshots.get(each.ref.uid)) and seen.generation != each.generation
        )
        return Observed(
            settings=self._settings() if stored else None,
            nodes=nodes,
            configs=live,
            answers={name: each["answer"] for name, each in granted.items() if each["answer"]},
            findings=self._steps.findings(),
            deleted=self._deleted(stored or _NOTHING, nodes),
            batching=self._batching.remaining(live, timedelta(seconds=time.monotonic())),
            own_node=self._options.own_node,
            complete=all(each.ref.uid in snapshots for each in configs) and not any(edited),
            off=obstacles.off(has_settings=self._settings() is not None, has_rights=stored is not None),
        )

    def _deleted(self, record: ClusterMaintenanceSpec, nodes: Mapping[str, NodeInfo]) -> frozenset[str]:
        visiting = {name: each.node_uid for name, each in record.visits.items()}
        missing = entries.orphaned(visiting, {name: nodes[name].uid for name in visiting if name in nodes})
        return frozenset(pruning.confirm(self._client, missing))

    def _write_offers(self, decision: Decision, granted: Mapping[str, Object]) -> list[ApiError]:
        errors = []
        offered = {name: each["offer"] for name, each in granted.items() if each["offer"]}
        for name in sorted(offered.keys() | decision.offers.keys()):
            visit = decision.record.visits.get(name)
            try:
                if visit is None:
                    with Ignoring("NotFound"):
                        self._client.merge_patch(ADMISSIONS, name, {"spec": {"visit": None}})
                    continue
                if decision.offers[name].visit != offered.get(name):
                    admissions.write(self._client, name, visit.node_uid, decision.offers[name])
                if visit.request:
                    cordon.clear_request(self._client, name, visit.node_uid, visit.request)
            except ApiError as error:
                errors.append(error)
        return errors

    def _wake(self, configs: list[CachedConfig]) -> None:
        """Queue the configs whose rollout or status the decision bears on."""
        record, before = self.decision.record if self.decision else _NOTHING, self._told
        keys = (each.ref.key for each in configs if self._rollouts.snapshots.get(each.ref.uid))
        self._told = {key: (model.gates(record, key), self._hold_of(key), self._refusal) for key in keys}
        for key, news in self._told.items():
            if news != before.get(key):
                self._schedule.add(key)

    def _hold_of(self, key: str) -> Hold | None:
        return self.decision.holds.get(key) if self.decision else None

    def _disruptive(self) -> list[CachedConfig]:
        configs = [each for each in self._caches.configs() if each.disruption and (each.reverting or not each.deleting)]
        for uid in self._rollouts.snapshots.keys() - {each.ref.uid for each in configs}:
            del self._rollouts.snapshots[uid]
        return configs

    def _is_in_use(self) -> bool:
        """A cluster that shows no sign of maintenance needs neither its CRD nor its rights."""
        self._in_use = self._in_use or bool(
            self._settings() or self._disruptive() or any(each.marked for each in self._caches.nodes().values())
        )
        return self._in_use

    def _settings(self) -> Maintenance | None:
        effective = self._caches.keelconfigs.current
        return effective.spec.maintenance if effective else None

    def _count_eviction(self) -> None:
        self.evictions += 1
