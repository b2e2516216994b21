"""Carries out what `rollout.decide` says: first the ledger, then the grants, then the completed revision."""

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
from keel.controller.cache.nodeconfig import Stored
from keel.controller.gc import pruning
from keel.controller.rollout import admissions, completed, decide, snapshot
from keel.controller.rollout.snapshot import Decision, Hold, RolloutSnapshot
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
        self.ledgers = RolloutStore(client)
        self._too_large: dict[str, str] = {}
        self._may_sweep = True
        self._epochs: dict[str, datetime] = {}

    def forget(self) -> None:
        """Drop what is remembered of the stored rollouts, since another leader may have written them."""
        self.ledgers.forget()
        self._epochs.clear()

    def advance(
        self, stored: Stored, seen: RolloutSnapshot, everyone: Mapping[str, NodeInfo]
    ) -> tuple[Decision, timedelta | None]:
        """Decide, store the decision, and write the grants. Return it, with the time until a soak ends.

        Raises:
            KeelError: A step failed. The next call takes each again from the stored NodeRollout.
        """
        ref = stored.ref
        granted = self._caches.admissions()
        ledger = self.ledgers.read(ref)
        self._may_sweep = True
        holders = {name: each.node_uid for name, each in ledger.places.items()}
        missing = entries.orphaned(holders, {name: everyone[name].uid for name in holders.keys() & everyone.keys()})
        seen = dataclasses.replace(
            seen,
            deleted=set(pruning.confirm(self._client, missing)),
            unselected=holders.keys() - missing.keys() - seen.nodes.keys(),
            run_requested_at=self._run_request(stored, ledger),
            needs_canary=not stored.reverting and self._caches.completed_revision(ref) != seen.revision,
        )
        now = self._soak_clock(ledger)
        decision = decide.decide(ledger, seen, now)
        if decision.ledger != ledger:
            self.ledgers.swap(decision.ledger)
            _log_changes(ledger, decision.ledger)
        admissions.sync(self._client, granted, (ref.key, ref.uid), decision.ledger.places)
        return decision, decision.soak_ends - now if decision.soak_ends else None

    def complete(
        self,
        stored: Stored,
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
            configs = self.ledgers.configs()
        except ApiError as error:
            if error.status in (403, 404):  # An install from before rollouts. A config that asks for one says so.
                self._may_sweep = False
                return
            raise
        for uid, key in configs.items():
            if not _has_rollout(self._caches.config(key), uid) and not _has_rollout(self._read_anew(key), uid):
                # The ledger goes last, since it is what tells the next leader that there is more to clear.
                listed = self._client.list(Query(ADMISSIONS))
                granted = {raw["metadata"]["name"]: caches.reduce_admission(raw) for raw in listed}
                admissions.sync(self._client, granted, (key, uid), {})
                self._drop_completed(key, uid)
                self.ledgers.delete(uid)
                self._too_large.pop(uid, None)
                self._epochs.pop(uid, None)
                log.info("rollout cleared", config=key)

    def _soak_clock(self, ledger: NodeRolloutSpec) -> datetime:
        """Return the API server's time, which all leaders share. During a soak, only the monotonic clock moves it."""
        uid, uptime = ledger.config_uid, timedelta(seconds=time.monotonic())
        if uid not in self._epochs or not any(each.soaking_since for each in ledger.places.values()):
            self._epochs[uid] = self._client.now() - uptime
        return self._epochs[uid] + uptime

    def _run_request(self, stored: Stored, ledger: NodeRolloutSpec) -> str:
        """A new value forgives failures, and a lagging cache's old value looks new."""
        if ledger.failures and stored.run_requested_at not in ("", ledger.run_requested_at):
            return (self._read_anew(stored.ref.key) or stored).run_requested_at
        return stored.run_requested_at

    def _read_anew(self, key: str) -> Stored | None:
        namespace, _, name = key.partition("/")
        found = self._client.list(Query(NODECONFIGS, namespace, name)) if namespace and name else ()
        return Stored.of(found[0]) if found else None

    def _drop_completed(self, key: str, uid: str) -> None:
        namespace, _, name = key.partition("/")
        # Not from the cache, which may have yet to hear of the last write.
        for raw in self._client.list(Query(COMPLETED_REVISIONS, namespace, name)) if namespace and name else ():
            if raw["spec"]["configUID"] == uid:
                self._client.delete(COMPLETED_REVISIONS, name, namespace=namespace)


def _has_rollout(stored: Stored | None, uid: str) -> bool:
    if stored is None or stored.ref.uid != uid or (stored.deleting and not stored.reverting):
        return False
    return stored.raw_spec.get("rollout") is not None


def _log_changes(before: NodeRolloutSpec, after: NodeRolloutSpec) -> None:
    for name, place in after.places.items():
        if place.ticket and (name not in before.places or before.places[name].ticket != place.ticket):
            log.info("node admitted", config=after.config, node=name, revision=place.revision)
    for name in before.places.keys() - after.places.keys():
        log.info("place freed", config=after.config, node=name)
    for name, failure in after.failures.items():
        if failure != before.failures.get(name):
            log.info("failure counted", config=after.config, node=name, reason=failure.reason)
