"""What a NodeConfig asks of the nodes once the KeelConfigs are applied, as far as the user can tell."""

import functools
from dataclasses import dataclass

from keel.api.effective.config import EffectiveConfig
from keel.api.effective.merge import SetError
from keel.api.v1 import keelconfig, nodeconfig, references, revision, status
from keel.api.v1.revision import InputVersion
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.status import entries
from keel.kube import keelconfigs, resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object


@dataclass(frozen=True)
class Desired:
    raw: Object
    """With specPatch applied."""
    revision: str | None
    """Empty for a malformed config, as its agents have it. None if it cannot be told."""
    caveat: str = ""
    """Why the KeelConfigs in use are not known. The revision is then the controller's."""


class DesiredReader:
    def __init__(self, client: Client, config_namespace: str | None) -> None:
        self._client = client
        self._chosen = config_namespace
        self.keelconfigs = functools.cache(functools.partial(_read_keelconfigs, client))

    def namespace(self, raw: Object) -> str:
        """Return where this NodeConfig's KeelConfigs are."""
        return self._chosen or status.overview_of(raw).config_namespace or keelconfig.DEFAULT_NAMESPACE

    def of(self, raw: Object) -> Desired:
        in_use, namespace = status.overview_of(raw).config_namespace, self.namespace(raw)
        effective = self.keelconfigs(namespace)
        if isinstance(effective, SetError):
            return _from_controller(raw, f"The KeelConfigs in {namespace} do not load: {effective.message}")
        if in_use not in (None, namespace):
            return _from_controller(raw, f"The controller reads the KeelConfigs in {in_use}, not in {namespace}.")
        closed = f"You may not list the KeelConfigs in {namespace}."
        if effective is None and in_use:
            return _from_controller(raw, closed)
        desired = self._under(effective or EffectiveConfig(namespace), raw)
        if desired.revision and _others_disagree(raw, desired.revision, namespace):
            if effective is None:
                return _from_controller(raw, closed)
            # Or else a KeelConfig has just been deleted.
            if not self._chosen and entries.count_up_to(self._client, resources.KEELCONFIGS, 1) != 0:
                return _from_controller(raw, f"Keel may not be in {namespace}. Give --config-namespace.")
        return desired

    def _under(self, effective: EffectiveConfig, raw: Object) -> Desired:
        patched = dict(effective.patched(raw))
        if nodeconfig.is_reverting(patched):
            return Desired(patched, revision.of_revert(raw["metadata"]["uid"]))
        try:
            config = effective.parse(raw)
        except InputError:
            return Desired(patched, "")
        inputs = []
        for each in config.spec.inputs:
            namespace, name = references.locate(each.name, config.ref.namespace)
            query = Query(resources.INPUTS[each.kind], namespace, name, metadata_only=True)
            if (found := lookup.list_if_allowed(self._client, query)) is None:
                closed = f"You may not list the {each.kind} {each.name}, which a KeelConfig names."
                return _from_controller(patched, closed) if "/" in each.name else Desired(patched, None)
            version = (found[0]["metadata"]["uid"], found[0]["metadata"]["resourceVersion"]) if found else ("", "")
            inputs.append(InputVersion(each.kind, each.name, *version))
        return Desired(patched, revision.of(config.ref.uid, config.spec, inputs))


def _read_keelconfigs(client: Client, namespace: str) -> EffectiveConfig | SetError | None:
    """Return the combined KeelConfigs, or why they do not load, or None if the user may not list them."""
    try:
        return keelconfigs.combine(namespace, client.list(Query(resources.KEELCONFIGS, namespace)))
    except SetError as error:
        return error
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None if error.status == 403 else EffectiveConfig(namespace)


def is_judged(raw: Object) -> bool:
    """Return whether the controller's conditions are of this generation."""
    ready = status.overview_of(raw).condition("Ready")
    return ready is not None and ready.observed_generation == raw["metadata"]["generation"]


def _from_controller(raw: Object, caveat: str) -> Desired:
    raw = dict(EffectiveConfig(keelconfig.DEFAULT_NAMESPACE).patched(raw))  # A disruption implies a rollout anywhere.
    if nodeconfig.is_reverting(raw):
        return Desired(raw, revision.of_revert(raw["metadata"]["uid"]))
    return Desired(raw, status.overview_of(raw).revision if is_judged(raw) else None, caveat)


def _others_disagree(raw: Object, computed: str, namespace: str) -> bool:
    """Return whether agents got another revision from this spec. With no controller, only that shows KeelConfigs."""
    stored = raw.get("status") or {}
    if "summary" in stored or nodeconfig.is_reverting(raw):
        return False
    try:
        config = EffectiveConfig(namespace).parse(raw)
    except InputError:
        return False
    if revision.of(config.ref.uid, config.spec, ()) != computed:  # Then their entries may simply be old.
        return False
    listed = (stored.get("nodes") or {}).values()
    ran = {each.get("revision") for each in listed if each.get("observedGeneration") == raw["metadata"]["generation"]}
    return bool(ran - {None, ""}) and computed not in ran
