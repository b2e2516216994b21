"""The change that some files would make to a cluster, as the requests that ask the agents about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keel.api import nodeconfig, revision
from keel.api.nodeconfig import NodeConfig
from keel.api.plans import Proposal
from keel.api.revision import InputVersion
from keel.api.rollouts import StoredInput
from keel.api.selector import LabelSelector
from keel.errors import InputError
from keel.fleet import lookup
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError

StandIns = Mapping[tuple[str, str, str], InputVersion]


@dataclass(frozen=True)
class Subject:
    """A config to be checked."""

    config: NodeConfig
    selectors: tuple[LabelSelector | None, ...]
    """Its own, and that of the config which it replaces."""
    is_new: bool = False
    in_files: bool = True
    """If not, it is stored, and uses a ConfigMap or Secret that is."""

    def concerns(self, labels: Mapping[str, str]) -> bool:
        return any(each is None or each.matches(labels) for each in self.selectors)


@dataclass(frozen=True)
class Part:
    """What concerns one namespace."""

    namespace: str
    subjects: list[Subject]
    config_maps: list[StoredInput]
    withheld_secrets: list[str]

    def proposals(self) -> list[Proposal]:
        configs = (each.config for each in self.subjects)
        return [
            Proposal(name=each.ref.name, spec=each.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True))
            for each in configs
        ]


def parts(client: Client, configs: Sequence[NodeConfig], stand_ins: StandIns) -> tuple[list[Part], list[str]]:
    """Return the parts that have something to check, and the namespaces of stand-ins where the user may not look."""
    proposing = {each.ref.namespace for each in configs}
    found, closed = [], []
    for namespace in sorted(proposing | {namespace for _, namespace, _ in stand_ins}):
        query = Query(resources.NODECONFIGS, namespace)
        stored = client.list(query) if namespace in proposing else lookup.list_if_allowed(client, query)
        if stored is None:
            closed.append(namespace)
            continue
        given = {(kind, name): each for (kind, place, name), each in stand_ins.items() if place == namespace}
        live = {raw["metadata"]["name"]: raw for raw in stored if not raw["metadata"].get("deletionTimestamp")}
        subjects = []
        for config in (each for each in configs if each.ref.namespace == namespace):
            replaced = [nodeconfig.readable_selector(raw)] if (raw := live.pop(config.ref.name, None)) else []
            subjects.append(Subject(config, (config.spec.node_selector, *replaced), is_new=not replaced))
        for config in filter(None, map(_parsed, live.values())):
            if any((each.kind, each.name) in given for each in config.spec.inputs):
                subjects.append(Subject(config, (config.spec.node_selector,), in_files=False))
        if subjects:
            found.append(_part(client, namespace, subjects, given))
    return found, closed


def _parsed(raw: resources.Object) -> NodeConfig | None:
    try:
        return nodeconfig.parse(raw)
    except InputError:
        return None


def _part(
    client: Client, namespace: str, subjects: list[Subject], given: Mapping[tuple[str, str], InputVersion]
) -> Part:
    keys: dict[tuple[str, str], set[str]] = {}
    for spec in (each.config.spec for each in subjects):
        for named in spec.inputs:
            keys.setdefault((named.kind, named.name), set())
        for source in spec.values_from:
            keys[source.kind, source.reference.name].add(source.reference.key)
    used = [(given[name], sorted(keys[name])) for name in sorted(keys.keys() & given.keys())]
    config_maps = [StoredInput.of(each, wanted) for each, wanted in used if each.kind == "ConfigMap"]
    secrets = [(each, wanted) for each, wanted in used if each.kind == "Secret"]
    withheld = [each.name for each, wanted in secrets if not _is_stored(client, namespace, each, wanted)]
    return Part(namespace, subjects, config_maps, withheld)


def _is_stored(client: Client, namespace: str, secret: InputVersion, keys: Sequence[str]) -> bool:
    """Return whether the cluster's Secret is known to have these very values. They are compared here, and not sent."""
    try:
        stored = revision.data_of(client.get(resources.SECRETS, secret.name, namespace=namespace))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return False
    return all(stored.get(key) == secret.data.get(key) for key in keys)
