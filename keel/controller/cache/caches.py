"""What the controller knows of the cluster, and which NodeConfigs each change bears on."""

from collections.abc import Callable

from keel.api.effective.config import EffectiveConfig
from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig
from keel.api.v1.nodeadmission import Answer, Offer
from keel.api.v1.nodeconfig import ConfigRef
from keel.controller.cache.nodeconfig import CachedConfig, RawConfig
from keel.controller.cache.reports import Reports
from keel.controller.writing import NotYetError
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.keelconfigs import KeelConfigs, Location
from keel.kube.resources import Object
from keel.kube.triggers import Triggers
from keel.kube.watch import Watch

EVERY_CONFIG = ""
VISITS = "visits"


class Caches:
    """Watches the cluster, and calls `on_change` with a NodeConfig's key, EVERY_CONFIG or VISITS."""

    def __init__(
        self, client: Client, keelconfigs: Location, on_change: Callable[[str], None], *, needs_reports: bool = False
    ) -> None:
        self.reports = Reports(client, on_change, required=needs_reports)
        self.keelconfigs = KeelConfigs(client, keelconfigs, lambda: on_change(EVERY_CONFIG))
        self.triggers = Triggers(client, on_change)
        self._configs: Watch = Watch(client, resources.NODECONFIGS, transform=self._reduce_config, on_change=on_change)
        self._nodes = Watch(
            client, resources.NODES, transform=_reduce_node, on_change=lambda _: on_change(EVERY_CONFIG)
        )
        self._on_change = on_change
        # These start on first use, so a cluster without rollouts needs neither their CRDs nor the rights.
        self._admissions = Watch(
            client, resources.ADMISSIONS, transform=reduce_admission, on_change=self._wake_rollouts
        )
        self._completed = Watch(
            client, resources.COMPLETED_REVISIONS, transform=_reduce_completed, on_change=self._wake_rollouts
        )
        self.health = {
            "nodes": self._nodes.is_healthy,
            "nodeconfigs": self._configs.is_healthy,
            "nodereports": self.reports.is_healthy,
            "keelconfigs": self.keelconfigs.is_healthy,
            "configmaps": self.triggers.is_healthy,
        }

    def start(self) -> None:
        self._nodes.start()
        self._configs.start()
        self.reports.start()

    def stop(self) -> None:
        for each in (self._nodes, self._configs, self.triggers, self._admissions, self._completed, self.keelconfigs):
            each.stop()
        self.reports.stop()

    def unready(self) -> str | None:
        for what, watch in (("Nodes", self._nodes), ("NodeConfigs", self._configs)):
            if not watch.synced.is_set():
                return watch.error.message if watch.error else f"{what} have not been listed yet."
        return self.reports.unready() or self.keelconfigs.unready()

    def are_current(self) -> bool:
        """Return whether the watches are healthy. A node that a cache lacks would be missing from a status."""
        watches = self._nodes, self._configs, self.reports, self.keelconfigs
        return all(each.is_healthy() for each in watches)

    def config_keys(self) -> list[str]:
        return list(self._configs.items())

    def config(self, key: str) -> CachedConfig | None:
        cached, effective = self._configs.get(key), self.keelconfigs.current
        return cached["listed"].under(effective) if cached and effective else None

    def nodes(self) -> dict[str, NodeInfo]:
        return {name: each["node"] for name, each in self._nodes.items().items()}

    def config_namespace(self) -> str | None:
        """Return where the KeelConfigs are, unless a command that assumes that there are none would be right."""
        effective = self.keelconfigs.current
        return effective.namespace if effective and effective != EffectiveConfig() else None

    def configs(self) -> list[CachedConfig]:
        return [each for key in self.config_keys() if (each := self.config(key))]

    def tainted_nodes(self) -> list[tuple[NodeInfo, list[int]]]:
        """Return each Node that has Keel's taint, with its positions among the Node's taints."""
        return [(each["node"], each["taints"]) for each in self._nodes.items().values() if each["taints"]]

    def admissions(self) -> dict[str, Object]:
        """Return each node's tickets, offer and answer. Like the next two, it raises while the cache is not current."""
        return self._current(self._admissions).items()

    def completed(self, ref: ConfigRef) -> Object | None:
        """Return the CompletedRevision of that name, which may be of an earlier config."""
        return self._current(self._completed).get(ref.key)

    def completed_revision(self, ref: ConfigRef) -> str | None:
        found = self.completed(ref)
        return found["revision"] if found and found["uid"] == ref.uid else None

    def _current(self, watch: Watch) -> Watch:
        self._admissions.start()
        self._completed.start()
        if error := watch.error:
            raise error.with_traceback(None)
        if not watch.synced.is_set():
            raise NotYetError
        return watch

    def _reduce_config(self, raw: Object) -> Object:
        earlier = self._configs.get(resources.key_of(raw))
        return {"listed": RawConfig(raw, earlier["listed"] if earlier else None)}

    def _wake_rollouts(self, _: str) -> None:
        self._on_change(VISITS)
        for each in self.configs():
            if each.rollout:
                self._on_change(each.ref.key)


def reduce_admission(raw: Object) -> Object:
    offer, answer = raw["spec"].get("visit"), (raw.get("status") or {}).get("visit")
    return {
        "tickets": {uid: each["ticket"] for uid, each in (raw["spec"].get("grants") or {}).items()},
        "offer": Offer.model_validate(offer) if offer else None,
        "answer": Answer.model_validate(answer) if answer else None,
    }


def _reduce_completed(raw: Object) -> Object:
    spec = raw["spec"]
    return {"uid": spec["configUID"], "revision": spec["revision"], "version": raw["metadata"]["resourceVersion"]}


def _reduce_node(raw: Object) -> Object:
    taints = enumerate((raw.get("spec") or {}).get("taints") or ())
    positions = [position for position, each in taints if each["key"] == nodeconfig.UNCONFIGURED_TAINT]
    return {"node": NodeInfo.of(raw), "taints": positions}
