"""The change that some files would make to a cluster, as the requests that ask the agents about it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import references, revision
from keel.api.v1.nodeadmission import StoredInput
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.nodeplan import Prediction, Proposal
from keel.api.v1.revision import InputVersion
from keel.api.v1.source import CONFIG_MAP_KEY
from keel.api.validation import wording
from keel.fleet import lookup
from keel.fleet.preview import subjects
from keel.fleet.preview.subjects import KeelConfigChange, PlannedConfig, StandIns
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.errors import Ignoring


@dataclass(frozen=True)
class Part:
    """What concerns one namespace."""

    namespace: str
    subjects: list[PlannedConfig]
    config_maps: list[StoredInput]
    withheld_secrets: list[str]
    proposed_keelconfigs: EffectiveConfig | None = None
    closed_secrets: Sequence[str] = ()
    """As namespace/name, the Secrets that are withheld only because the user may not compare them."""
    missing_keys: Mapping[str, Prediction] = dataclasses.field(default_factory=dict)
    """The failure of each config that reads a key which neither a withheld Secret nor the cluster's has."""

    def proposals(self) -> list[Proposal]:
        return [
            Proposal(name=each.config.ref.name, spec=subjects.as_written(each.config)["spec"]) for each in self.subjects
        ]

    def keel_config(self) -> dict[str, Any] | None:
        """Return the proposed KeelConfigs, only in Keel's namespace, so that they take the right to write there."""
        effective = self.proposed_keelconfigs
        if effective is None or effective.namespace != self.namespace:
            return None
        return effective.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def parts(
    client: Client, configs: Sequence[NodeConfig], stand_ins: StandIns, change: KeelConfigChange
) -> tuple[list[Part], list[str]]:
    """Return the parts that have something to check, and the namespaces that matter but where the user may not look."""
    stored, closed = subjects.within_reach(client, configs, stand_ins, change)
    found = []
    for namespace in sorted(stored):
        proposed = [each for each in configs if each.ref.namespace == namespace]
        if reached := subjects.among(proposed, stored[namespace], stand_ins, change):
            found.append(_part(client, namespace, reached, stand_ins, change))
    if found and change.is_proposed:
        home = change.after.namespace
        if all(each.namespace != home for each in found):
            found.append(Part(home, [], [], [], change.after))
        found.sort(key=lambda each: each.namespace != home)  # Sent first, since the others refer to it.
    return found, closed


def _part(
    client: Client, namespace: str, reached: list[PlannedConfig], stand_ins: StandIns, change: KeelConfigChange
) -> Part:
    keys: dict[tuple[str, str], set[str]] = {}
    logins: set[tuple[str, str]] = set()
    configs = [
        config for each in reached if (config := subjects.parsed(subjects.as_written(each.config), change.after))
    ]
    for config in configs:
        for named in config.spec.inputs:
            keys.setdefault((named.kind, named.name), set())
        for source in config.spec.values_from:
            keys[source.kind, source.reference.name].add(source.reference.key)
        if bundle := config.spec.source:  # A file from --bundle is named after the digest.
            is_in_a_file = ("ConfigMap", namespace, bundle.digest) in stand_ins
            holder = bundle.config_map_ref.name if bundle.config_map_ref and not is_in_a_file else bundle.digest
            keys.setdefault(("ConfigMap", holder), set()).add(CONFIG_MAP_KEY)
        logins |= {("Secret", name) for name in config.spec.source_secrets}
    config_maps, withheld, closed = [], [], []
    absent: set[tuple[str, str]] = set()
    for kind, name in sorted(keys.keys() | logins):
        wanted = keys.get((kind, name), set())
        home, own_name = references.locate(name, namespace)
        if (given := stand_ins.get((kind, home, own_name))) is None:
            continue
        is_whole = name != own_name  # What a KeelConfig brings in is used with all of its keys.
        if kind == "ConfigMap":
            version = dataclasses.replace(given, name=name)
            config_maps.append(StoredInput.of(version, sorted(given.data if is_whole else wanted)))
        elif (stored := _stored_secret(client, home, own_name)) is None:
            withheld.append(name)
            closed.append(f"{home}/{own_name}")
        else:
            compared = wanted if wanted and not is_whole else {*stored.data, *given.data}
            if not stored.uid or any(stored.data.get(key) != given.data.get(key) for key in compared):
                withheld.append(name)
                absent |= {(name, key) for key in wanted - {*stored.data, *given.data}}
    proposed = change.after if change.is_proposed else None
    return Part(namespace, reached, config_maps, withheld, proposed, closed, dict(_missing_keys(configs, absent)))


def _stored_secret(client: Client, namespace: str, name: str) -> InputVersion | None:
    """Return the cluster's Secret, or None if the user may not look. It is compared here, and never sent."""
    with Ignoring(403):
        if (raw := lookup.get_if_present(client, resources.SECRETS, name, namespace)) is None:
            return InputVersion("Secret", name)
        return InputVersion("Secret", name, raw["metadata"]["uid"], data=revision.data_of(raw))
    return None


def _missing_keys(configs: Sequence[NodeConfig], absent: set[tuple[str, str]]) -> Iterator[tuple[str, Prediction]]:
    for config in configs:
        for read in filter(None, (each.secret_key_ref for each in config.spec.values_from)):
            if (read.name, read.key) in absent:
                key = config.ref.key
                message = f"The Secret {config.ref.namespace}/{read.name} has no key {wording.quote(read.key)}. Add it."
                yield key, Prediction(config=key, state="failed", reason="KeyNotFound", message=message)
