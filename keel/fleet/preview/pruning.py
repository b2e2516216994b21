"""What a tool that prunes would delete: the stored objects with some labels that the files no longer have."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from keel.api.effective.config import EffectiveConfig
from keel.api.progress import NodeInfo
from keel.api.v1 import keelconfig, nodeconfig
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.selector import LabelSelector
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.preview import subjects, summary
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object
from keel.registry import types
from keel.registry.catalog import Registry
from keel.render import steps, validate

_NOWHERE = {"matchExpressions": [{"key": nodeconfig.GROUP, "operator": each} for each in ("Exists", "DoesNotExist")]}


@dataclass(frozen=True)
class Labelled:
    """The stored objects that the selector matches."""

    configs: Sequence[Object] = ()
    keelconfigs: Sequence[Object] = ()
    is_partial: bool = False
    """The user may not look in all namespaces."""


@dataclass(frozen=True)
class Deletion:
    key: str
    kind: str = nodeconfig.KIND
    policy: str = ""
    nodes: Sequence[str] = ()
    """Those that it matches today."""
    renamed_to: str = ""
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, object]:
        return summary.Forecast(self.key, "deleted", len(self.nodes), []).to_json() | {
            "kind": self.kind,
            "deletionPolicy": self.policy or None,
            "renamedTo": self.renamed_to or None,
            "nodes": list(self.nodes),
            "warnings": list(self.warnings),
        }


def labelled(client: Client, selector: str, namespaces: Collection[str], home: str) -> Labelled:
    """Look in all namespaces, since the files no longer name one whose last config they drop. Else in `namespaces`."""
    query = Query(resources.NODECONFIGS, label_selector=selector)
    try:
        found = lookup.list_if_allowed(client, query)
    except ApiError as error:
        if error.status != 400:
            raise
        message = f'-l "{selector}" is not a label selector. Write one as for kubectl, such as app=nodes.'
        raise InputError(reason="InvalidSelector", message=message) from error
    is_partial = found is None
    if found is None:
        found = [raw for each in sorted(namespaces) for raw in client.list(dataclasses.replace(query, namespace=each))]
    settings: Sequence[Object] = ()
    with Ignoring(403, 404):
        settings = client.list(Query(resources.KEELCONFIGS, home, label_selector=selector))
    return Labelled(found, settings, is_partial)


def key_of(raw: Object) -> str:
    return f"{raw['metadata']['namespace']}/{raw['metadata']['name']}"


def missing_from(keys: Collection[str], stored: Sequence[Object]) -> list[Object]:
    """Return the objects that have none of these keys, and are not being deleted already."""
    return [raw for raw in stored if key_of(raw) not in keys and not raw["metadata"].get("deletionTimestamp")]


def as_gone(raw: Object) -> NodeConfig:
    """Return a config that runs nowhere. Proposed in place of a stored one, it frees that one's paths."""
    metadata = {key: raw["metadata"][key] for key in ("name", "namespace")}
    work = {key: raw["spec"][key] for key in ("type", "params", "vars", "steps", "source") if key in raw["spec"]}
    nowhere = {"nodeSelector": _NOWHERE, "when": "false"}  # Both, since a specPatch may replace one.
    return subjects.parsed({"metadata": metadata, "spec": work | nowhere}) or nodeconfig.parse(
        {"metadata": metadata, "spec": {"type": "deleted", **nowhere}}
    )


def deletions(
    doomed: Sequence[Object],
    new: Sequence[NodeConfig],
    nodes: Sequence[NodeInfo],
    effective: EffectiveConfig,
    registry: Registry,
) -> list[Deletion]:
    """Describe each deletion. It is a rename if a new config does the same work, or owns the same paths."""
    unpaired, found = list(new), []
    for raw in sorted(doomed, key=key_of):
        selector = nodeconfig.readable_selector(effective.patched(raw))
        matched = sorted(each.name for each in nodes if selector is None or selector.matches(each.labels))
        old = subjects.parsed(raw)
        successor = old and _successor(old, unpaired, registry)
        if successor:
            unpaired.remove(successor)
        policy = raw["spec"].get("deletionPolicy") or "Orphan"
        warnings = list(_revert_warnings(old, registry)) if old and policy == "Revert" else []
        renamed_to = successor.ref.key if successor else ""
        found.append(Deletion(key_of(raw), nodeconfig.KIND, policy, matched, renamed_to, warnings))
    return found


def of_keelconfigs(doomed: Sequence[Object]) -> list[Deletion]:
    return [Deletion(key_of(raw), keelconfig.KIND) for raw in doomed]


def broken_dependencies(
    client: Client, doomed: Sequence[Object], proposed: Sequence[NodeConfig], effective: EffectiveConfig
) -> Iterator[str]:
    """Yield a warning for each config that would be left to wait for a deleted one."""
    gone = {key_of(raw): raw["spec"].get("provides") or () for raw in doomed}
    stored = lookup.list_if_allowed(client, Query(resources.NODECONFIGS))
    if stored is None:
        namespaces = sorted({raw["metadata"]["namespace"] for raw in doomed})
        stored = [raw for each in namespaces for raw in client.list(Query(resources.NODECONFIGS, each))]
    kept = missing_from({*gone, *(each.ref.key for each in proposed)}, stored)
    left = [*proposed, *filter(None, map(subjects.parsed, kept))]
    provided = {*effective.spec.cluster_roles, *(role for each in left for role in each.spec.provides)}
    lost = {role for roles in gone.values() for role in roles} - provided
    for config in left:
        for need in config.spec.depends_on:
            if (key := f"{need.namespace or config.ref.namespace}/{need.name}") in gone:
                yield f"{config.ref.key} depends on {key}, which would be deleted. Change its dependsOn."
            elif need.role in lost:
                yield f"{config.ref.key} depends on the role {need.role}, which would lose its provider. Add one."


def _successor(old: NodeConfig, new: Sequence[NodeConfig], registry: Registry) -> NodeConfig | None:
    owned = _owned(old, registry)
    alike = [each for each in new if _work(each) == _work(old) or (owned and _owned(each, registry) == owned)]
    # The same work for other nodes is another config.
    alike = [each for each in alike if LabelSelector.can_all_match([each.spec.node_selector, old.spec.node_selector])]
    return max(alike, key=lambda each: (each.spec == old.spec, _work(each) == _work(old)), default=None)


def _work(config: NodeConfig) -> object:
    return [(each.config.spec.type, each.config.spec.params, each.config.spec.vars) for each in steps.of(config)]


def _owned(config: NodeConfig, registry: Registry) -> set[tuple[str, ...]]:
    """Return the paths that params name, as they are written: each pattern with the values for it."""
    found = set()
    for spec in (each.config.spec for each in steps.of(config)):
        known = registry.loaded(spec.type)
        for pattern in known.footprint.owns if known and known.footprint else ():
            values = [spec.params.get(name, "") for name in types.PLACEHOLDER.findall(pattern)]
            if values and all(values):
                found.add((pattern, *values))
    return found


def _revert_warnings(config: NodeConfig, registry: Registry) -> Iterator[str]:
    if config.spec.suspend:
        yield "It is suspended, so the deletion waits until it is resumed."
    if config.spec.disruption:
        yield f"Its revert may need maintenance ({config.spec.disruption}), which the totals do not count."
    if not config.spec.source:
        yield from (each.message for each in validate.warnings(config, registry) if each.reason == "CannotRevert")
