"""Carries out a rollout's decision: first the NodeRollout, then the grants, then the completed revision."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

import structlog

from keel.api.progress import NodeInfo
from keel.api.v1.nodeconfig import NodeConfigSpec
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.revision import InputVersion
from keel.controller.cache import caches, entries
from keel.controller.cache.caches import Caches
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.gc import pruning
from keel.controller.rollout import admissions, completed, decide, snapshot
from keel.controller.rollout.snapshot import Decision, Gates, Hold, RolloutSnapshot
from keel.controller.rollout.store import RolloutStore
from keel.controller.writing import NotYetError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import ADMISSIONS, COMPLETED_REVISIONS, NODECONFIGS

_TOO_LARGE = Hold(
    snapshot.TOO_LARGE,
    "The spec and the ConfigMap values that it uses are too large to store as a CompletedRevision, so new nodes "
    "wait to be admitted. Split the NodeConfig, or use the type download.",
)

log = structlog.get_logger()


class RolloutReconciler:
    def __init__(self, client: Client, known: Caches) -> None:
        self._client = client
        self._caches = known
        self.store = RolloutStore(client)
        self._too_large: dict[str, str] = {}
        self._may_sweep = True
        self._epochs: dict[str, datetime] = {}
        self.snapshots: dict[str, RolloutSnapshot | None] = {}
        """By UID, what each config with a disruption was last judged on. None if it cannot be judged."""

    def forget(self) -> None:
        """Drop what is remembered of the stored rollouts, since another leader may have written them."""
        self.store.forget()
        self._epochs.clear()
        self.snapshots.clear()

    def advance(
        self, stored: CachedConfig, seen: RolloutSnapshot, everyone: Mapping[str, NodeInfo], gates: Gates
    ) -> tuple[Decision, timedelta | None]:
        """Decide, store the decision, and write the grants. Return it, with the time until a soak ends.

        Raises:
            KeelError: A step failed. The next call takes each again from the stored NodeRollout.
        """
        ref = stored.ref
        granted = self._caches.admissions()
        record = self.store.read(ref)
        self._may_sweep = True
        holders = {name: each.node_uid for name, each in record.slots.items()}
        missing = entries.orphaned(holders, {name: everyone[name].uid for name in holders.keys() & everyone.keys()})
        seen = dataclasses.replace(
            seen,
            deleted=set(pruning.confirm(self._client, missing)),
            unselected=holders.keys() - missing.keys() - seen.nodes.keys(),
            run_requested_at=self._run_request(stored, record),
            needs_canary=not stored.reverting and self._caches.completed_revision(ref) != seen.revision,
            completed=self._caches.completed_revision(ref),
        )
        now = self._soak_clock(record)
        if seen.disruption:
            self.snapshots[ref.uid] = seen
        decision = decide.decide(record, seen, now, gates)
        if decision.record != record:
            self.store.swap(decision.record)
            _log_changes(record, decision.record)
        admissions.sync(self._client, granted, (ref.key, ref.uid), decision.record.slots)
        # Once a revision is complete, the visits for its later upgrades leave the config Ready.
        is_settled = seen.disruption and seen.all_applied and not (seen.needs_canary or stored.reverting)
        if is_settled and decision.hold and not decision.hold.stalled:
            decision = dataclasses.replace(decision, hold=None)
        return decision, decision.soak_ends - now if decision.soak_ends else None

    def complete(
        self,
        stored: CachedConfig,
        spec: NodeConfigSpec,
        revision: str,
        inputs: Sequence[InputVersion],
        confirm: Callable[[], None],
    ) -> Hold | None:
        """Store the revision as the completed one. Return why that cannot be done, if so."""
        ref = stored.ref
        if self._caches.completed_revision(ref) == revision:
            return None
        known = self._caches.completed(ref)
        if self._too_large.get(ref.uid) != revision:
            confirm()
            if (body := completed.build(self._client, stored, spec, inputs)) is None:
                raise NotYetError
            if completed.store(self._client, body, known):
                log.info("rollout completed", config=ref.key, revision=revision)
                return None
            self._too_large[ref.uid] = revision
            log.warning("revision was not stored", config=ref.key, reason=_TOO_LARGE.reason, message=_TOO_LARGE.message)
        if known:  # New nodes must not be given one that every other has left behind.
            self._drop_completed(ref.key, ref.uid)
        return _TOO_LARGE

    def sweep(self) -> None:
        """Clear what is left of the rollouts whose config is gone, or has none any more."""
        if not self._may_sweep:
            return
        try:
            configs = self.store.configs()
        except ApiError as error:
            if error.status in (403, 404):  # An install from before rollouts. A config that asks for one says so.
                self._may_sweep = False
                return
            raise
        for uid, key in configs.items():
            if not _has_rollout(self._caches.config(key), uid) and not _has_rollout(self._read_anew(key), uid):
                # The NodeRollout goes last, since it is what tells the next leader that there is more to clear.
                listed = self._client.list(Query(ADMISSIONS))
                granted = {raw["metadata"]["name"]: caches.reduce_admission(raw) for raw in listed}
                admissions.sync(self._client, granted, (key, uid), {})
                self._drop_completed(key, uid)
                self.store.delete(uid)
                self._too_large.pop(uid, None)
                self._epochs.pop(uid, None)
                log.info("rollout cleared", config=key)

    def _soak_clock(self, record: NodeRolloutSpec) -> datetime:
        """Return the API server's time, which all leaders share. During a soak, only the monotonic clock moves it."""
        uid, uptime = record.config_uid, timedelta(seconds=time.monotonic())
        if uid not in self._epochs or not any(each.soaking_since for each in record.slots.values()):
            self._epochs[uid] = self._client.now() - uptime
        return self._epochs[uid] + uptime

    def _run_request(self, stored: CachedConfig, record: NodeRolloutSpec) -> str:
        """Return run-requested-at, from the API server if it would clear failures: a stale value looks new too."""
        if record.failures and stored.run_requested_at not in ("", record.run_requested_at):
            return (self._read_anew(stored.ref.key) or stored).run_requested_at
        return stored.run_requested_at

    def _read_anew(self, key: str) -> CachedConfig | None:
        namespace, _, name = key.partition("/")
        found = self._client.list(Query(NODECONFIGS, namespace, name)) if namespace and name else ()
        return CachedConfig.of(found[0]) if found else None

    def _drop_completed(self, key: str, uid: str) -> None:
        namespace, _, name = key.partition("/")
        # Not from the cache, which may have yet to hear of the last write.
        for raw in self._client.list(Query(COMPLETED_REVISIONS, namespace, name)) if namespace and name else ():
            if raw["spec"]["configUID"] == uid:
                self._client.delete(COMPLETED_REVISIONS, name, namespace=namespace)


def _has_rollout(stored: CachedConfig | None, uid: str) -> bool:
    if stored is None or stored.ref.uid != uid or (stored.deleting and not stored.reverting):
        return False
    return stored.raw_spec.get("rollout") is not None


def _log_changes(before: NodeRolloutSpec, after: NodeRolloutSpec) -> None:
    for name, slot in after.slots.items():
        if slot.ticket and (name not in before.slots or before.slots[name].ticket != slot.ticket):
            log.info("node admitted", config=after.config, node=name, revision=slot.revision)
    for name in before.slots.keys() - after.slots.keys():
        log.info("slot freed", config=after.config, node=name)
    for name, failure in after.failures.items():
        if failure != before.failures.get(name):
            log.info("failure counted", config=after.config, node=name, reason=failure.reason)
