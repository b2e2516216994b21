"""A NodeConfig, cut down to what the controller needs."""

import functools
from dataclasses import dataclass, field

import pydantic

from keel.api import compact, managers
from keel.api.compact import CompactEntry
from keel.api.effective.config import EffectiveConfig
from keel.api.managers import FieldManager
from keel.api.progress import NodeInfo
from keel.api.v1 import annotations, maintenance, nodeconfig, status
from keel.api.v1.maintenance import Disruption
from keel.api.v1.nodeconfig import ConfigRef, NodeConfigSpec
from keel.api.v1.policies import Rollout
from keel.api.v1.references import Input
from keel.api.v1.selector import LabelSelector
from keel.api.v1.status import NodeConfigStatus
from keel.errors import InputError
from keel.kube.resources import Object

_BARE = EffectiveConfig()


@dataclass(frozen=True)
class CachedConfig:
    ref: ConfigRef
    generation: int
    resource_version: str
    created: str
    spec: NodeConfigSpec | InputError
    selector: LabelSelector | None
    status: Object
    """As it came. Every node's report brings all the entries again, so they are parsed only for a new status."""
    raw_spec: Object
    """With specPatch applied."""
    written_spec: Object
    """Without it."""
    rollout: Rollout | None
    """Read apart from the spec, since a malformed config can still be reverted."""
    finalizers: tuple[str, ...]
    deleting: bool
    reverting: bool
    run_requested_at: str
    parsed: dict[str, CompactEntry] = field(compare=False)
    """Handed from one version to the next, so that only the entries that have changed are parsed."""
    managers: tuple[FieldManager, ...] = ()

    @classmethod
    def of(
        cls,
        unpatched: Object,
        effective: EffectiveConfig = _BARE,
        parsed: dict[str, CompactEntry] | None = None,
        writers: tuple[FieldManager, ...] = (),
    ) -> "CachedConfig":
        spec: NodeConfigSpec | InputError
        raw = effective.patched(unpatched)
        try:
            spec = effective.parse(unpatched).spec
        except InputError as error:
            spec = error.with_traceback(None)
        metadata = raw["metadata"]
        return cls(
            ref=ConfigRef(metadata["namespace"], metadata["name"], metadata["uid"]),
            generation=metadata["generation"],
            resource_version=metadata["resourceVersion"],
            created=metadata["creationTimestamp"],
            spec=spec,
            selector=nodeconfig.readable_selector(raw),
            status=raw.get("status") or {},
            raw_spec=raw["spec"],
            written_spec=unpatched["spec"],
            rollout=_readable_rollout(raw["spec"].get("rollout")),
            finalizers=tuple(metadata.get("finalizers") or ()),
            deleting=bool(metadata.get("deletionTimestamp")),
            reverting=nodeconfig.is_reverting(raw),
            run_requested_at=(metadata.get("annotations") or {}).get(annotations.RUN_REQUESTED_AT, ""),
            parsed={} if parsed is None else parsed,
            managers=writers,
        )

    @property
    def disruption(self) -> Disruption | None:
        """Read apart from the spec, like the rollout. A level that a later release knows counts as the highest."""
        level = self.raw_spec.get("disruption")
        return next((each for each in maintenance.LEVELS if each == level), maintenance.LEVELS[-1]) if level else None

    def selects(self, node: NodeInfo) -> bool:
        return self.selector is None or self.selector.matches(node.labels)

    def inputs(self) -> list[Input]:
        return [] if self.deleting or isinstance(self.spec, InputError) else self.spec.inputs

    def overview(self) -> NodeConfigStatus:
        return status.overview_of({"status": self.status})

    @property
    def listed(self) -> Object:
        """Return status.nodes as it came."""
        return self.status.get("nodes") or {}

    @functools.cached_property
    def entries(self) -> dict[str, CompactEntry]:
        """Return those of status.nodes that can be read."""
        earlier = self.parsed
        read = {name: entry for name, raw in self.listed.items() if (entry := compact.read(raw, earlier.get(name)))}
        earlier.clear()
        earlier.update(read)
        return read

    def node_uids(self) -> dict[str, str | None]:
        """Return the Node UID in each entry, by node name."""
        return {name: entry.get("nodeUID") for name, entry in self.listed.items()}


@dataclass(init=False)
class RawConfig:
    """A NodeConfig as it came. It is read when it is needed, which many versions of it never are."""

    version: tuple[str, str]
    """The UID and the resource version, by which alone two are compared."""

    def __init__(self, raw: Object, earlier: "RawConfig | None" = None) -> None:
        self._managers = managers.of_spec(raw["metadata"])
        raw["metadata"].pop("managedFields", None)
        self.version = raw["metadata"]["uid"], raw["metadata"]["resourceVersion"]
        self._raw = raw
        self._parsed: dict[str, CompactEntry] = earlier._parsed if earlier else {}
        self._read: tuple[EffectiveConfig, CachedConfig] | None = None

    def under(self, effective: EffectiveConfig) -> CachedConfig | None:
        """Return the config with the KeelConfigs applied, or None for a deleted one that Keel does not hold."""
        if (read := self._read) is None or read[0] is not effective:
            read = self._read = effective, CachedConfig.of(self._raw, effective, self._parsed, self._managers)
        stored = read[1]
        return None if stored.deleting and nodeconfig.REVERT_FINALIZER not in stored.finalizers else stored


def _readable_rollout(raw: Object | None) -> Rollout | None:
    """Parse spec.rollout. One that cannot be read gets the defaults, which are the most careful."""
    try:
        return None if raw is None else Rollout.model_validate(raw)
    except pydantic.ValidationError:
        return Rollout()
