"""The NodeConfigs that a change reaches: those in the files, and the stored ones that it affects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import nodeconfig, references
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.v1.selector import LabelSelector
from keel.errors import InputError
from keel.fleet import lookup
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.resources import Object

StandIns = Mapping[tuple[str, str, str], InputVersion]


EVERYWHERE = "all namespaces"


@dataclass(frozen=True)
class KeelConfigChange:
    before: EffectiveConfig | None
    """None if it is not known."""
    after: EffectiveConfig
    is_proposed: bool = False
    """Whether the files' KeelConfigs make `after` another than the agents have."""
    is_broken: bool = False
    """The stored KeelConfigs do not load, and the files do not fix them."""

    @property
    def is_known(self) -> bool:
        return self.is_proposed or self.before is not None


@dataclass(frozen=True)
class PlannedConfig:
    """A config to be checked."""

    config: NodeConfig
    """As it is written. The agents make it effective."""
    selectors: tuple[LabelSelector | None, ...]
    """Its own, and that of the config which it replaces, each after specPatch."""
    is_new: bool = False
    in_files: bool = True
    """If not, it is stored, and uses a KeelConfig, ConfigMap or Secret that is."""

    def concerns(self, labels: Mapping[str, str]) -> bool:
        return any(each is None or each.matches(labels) for each in self.selectors)


def within_reach(
    client: Client, configs: Sequence[NodeConfig], stand_ins: StandIns, change: KeelConfigChange
) -> tuple[dict[str, Sequence[Object]], list[str]]:
    """Return the NodeConfigs that the change may reach, by namespace."""
    proposing, closed = {each.ref.namespace for each in configs}, []
    if change.is_proposed or not _shared(change.after).isdisjoint(stand_ins):
        if (everything := lookup.list_if_allowed(client, Query(resources.NODECONFIGS))) is not None:
            grouped: dict[str, list[Object]] = {namespace: [] for namespace in proposing}
            for raw in everything:
                grouped.setdefault(raw["metadata"]["namespace"], []).append(raw)
            return dict(grouped), []
        closed.append(EVERYWHERE)
    found = {}
    for namespace in sorted(proposing | {namespace for _, namespace, _ in stand_ins}):
        query = Query(resources.NODECONFIGS, namespace)
        listed = client.list(query) if namespace in proposing else lookup.list_if_allowed(client, query)
        if listed is None:
            closed.append(namespace)
        else:
            found[namespace] = listed
    return found, closed


def _shared(effective: EffectiveConfig) -> set[tuple[str, str, str]]:
    """Return the objects that a NodeConfig in any namespace may use."""
    home, spec = effective.namespace, effective.spec
    contexts = {("ConfigMap", each.namespace or home, each.name) for each in spec.default_contexts}
    return contexts | {("Secret", home, name) for each in spec.package_redirects for name in each.secrets}


def among(
    proposed: Sequence[NodeConfig], stored: Sequence[Object], stand_ins: StandIns, change: KeelConfigChange
) -> list[PlannedConfig]:
    def selectors(new: Mapping[str, Any], old: Object | None) -> tuple[LabelSelector | None, ...]:
        pairs = [(change.after, new), *([(change.before or change.after, old)] if old else [])]
        return tuple(nodeconfig.readable_selector(effective.patched(raw)) for effective, raw in pairs)

    live = {raw["metadata"]["name"]: raw for raw in stored if not raw["metadata"].get("deletionTimestamp")}
    found = []
    for config in proposed:
        replaced = live.pop(config.ref.name, None)
        found.append(PlannedConfig(config, selectors(as_written(config), replaced), is_new=replaced is None))
    for raw in live.values():
        if _is_affected(raw, stand_ins, change) and (written := parsed(raw) or parsed(change.after.patched(raw))):
            found.append(PlannedConfig(written, selectors(raw, raw), in_files=False))
    return found


def _is_affected(raw: Object, stand_ins: StandIns, change: KeelConfigChange) -> bool:
    after = parsed(raw, change.after)
    if change.is_proposed and (change.before is None or _gist(parsed(raw, change.before)) != _gist(after)):
        return True
    # Other windows and budgets may let a node go that waits today.
    if (
        after
        and after.spec.disruption
        and change.before
        and change.before.spec.maintenance != change.after.spec.maintenance
    ):
        return True
    return after is not None and any(
        (each.kind, *references.locate(each.name, after.ref.namespace)) in stand_ins for each in after.spec.inputs
    )


def _gist(config: NodeConfig | None) -> object:
    return config and (
        config.spec.model_dump(),
        repr((config.spec.vars, config.spec.steps)),
        config.spec.needs,
    )


def as_written(config: NodeConfig) -> dict[str, Any]:
    """Return only the fields that were set. An unset one is left to the KeelConfigs, and a default value is not."""
    spec = config.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return {"metadata": {"name": config.ref.name, "namespace": config.ref.namespace}, "spec": spec}


def parsed(raw: Mapping[str, Any], effective: EffectiveConfig | None = None) -> NodeConfig | None:
    try:
        return effective.parse(raw) if effective else nodeconfig.parse(raw)
    except InputError:
        return None
