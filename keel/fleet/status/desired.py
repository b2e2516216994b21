"""What a NodeConfig asks of the nodes once the KeelConfigs are applied, as far as the user can tell."""

from collections.abc import Sequence
from dataclasses import dataclass

from keel.api.effective.config import EffectiveConfig
from keel.api.effective.merge import SetError
from keel.api.v1 import keelconfig, nodeconfig, references, revision, status
from keel.api.v1.revision import InputVersion
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.status import entries as status_entries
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
    doubt: str = ""
    """Why the KeelConfigs in use are not known. The revision is then the controller's."""


class Asker:
    def __init__(self, client: Client, config_namespace: str | None) -> None:
        self._client = client
        self._chosen = config_namespace
        self._sites: dict[str, EffectiveConfig | SetError | None] = {}

    def forget(self) -> None:
        self._sites.clear()

    def of(self, raw: Object) -> Desired:
        overview = status.overview_of(raw)
        in_use = overview.config_namespace
        namespace = self._chosen or in_use or keelconfig.DEFAULT_NAMESPACE
        if namespace not in self._sites:
            self._sites[namespace] = read_keelconfigs(self._client, namespace)
        site = self._sites[namespace]
        if isinstance(site, SetError):
            return _borrowed(raw, f"The KeelConfigs in {namespace} do not load: {site.message}")
        if in_use not in (None, namespace):
            return _borrowed(raw, f"The controller reads the KeelConfigs in {in_use}, not in {namespace}.")
        closed = f"You may not list the KeelConfigs in {namespace}."
        if site is None and in_use:
            return _borrowed(raw, closed)
        asked = self._under(site or EffectiveConfig(namespace), raw)
        if asked.revision and _others_disagree(raw, asked.revision, namespace):
            if site is None:
                return _borrowed(raw, closed)
            # Or else a KeelConfig has just been deleted.
            if not self._chosen and status_entries.count_up_to(self._client, resources.KEELCONFIGS, 1) != 0:
                return _borrowed(raw, f"Keel may not be in {namespace}. Give --config-namespace.")
        return asked

    def _under(self, site: EffectiveConfig, raw: Object) -> Desired:
        patched = dict(site.patched(raw))
        if nodeconfig.is_reverting(patched):
            return Desired(patched, revision.of_revert(raw["metadata"]["uid"]))
        try:
            config = site.parse(raw)
        except InputError:
            return Desired(patched, "")
        inputs = []
        for each in config.spec.inputs:
            place = references.locate(each.name, config.ref.namespace)
            found = lookup.list_if_allowed(self._client, Query(resources.INPUTS[each.kind], *place, metadata_only=True))
            if found is None and "/" in each.name:
                return _borrowed(patched, f"You may not list the {each.kind} {each.name}, which a KeelConfig names.")
            if found is None:
                return Desired(patched, None)
            inputs.append(_version(each.kind, each.name, found))
        return Desired(patched, revision.of(config.ref.uid, config.spec, inputs))


def read_keelconfigs(client: Client, namespace: str) -> EffectiveConfig | SetError | None:
    """Return None if the user may not list the KeelConfigs."""
    try:
        return keelconfigs.combine(namespace, client.list(Query(resources.KEELCONFIGS, namespace)))
    except SetError as error:
        return error
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None if error.status == 403 else EffectiveConfig(namespace)


def is_judged(raw: Object) -> bool:
    """Return whether the controller's verdict is of this generation."""
    ready = status.overview_of(raw).condition("Ready")
    return ready is not None and ready.observed_generation == raw["metadata"]["generation"]


def _borrowed(raw: Object, doubt: str) -> Desired:
    if nodeconfig.is_reverting(raw):
        return Desired(raw, revision.of_revert(raw["metadata"]["uid"]))
    return Desired(raw, status.overview_of(raw).revision if is_judged(raw) else None, doubt)


def _others_disagree(raw: Object, computed: str, namespace: str) -> bool:
    """With no controller to say where Keel is, agents that make something else of the same spec are the only sign."""
    stored = raw.get("status") or {}
    if "summary" in stored or nodeconfig.is_reverting(raw):
        return False
    try:
        config = EffectiveConfig(namespace).parse(raw)
    except InputError:
        return False
    if revision.of(config.ref.uid, config.spec, ()) != computed:  # Then their entries may simply be old.
        return False
    entries = (stored.get("nodes") or {}).values()
    ran = {each.get("revision") for each in entries if each.get("observedGeneration") == raw["metadata"]["generation"]}
    return bool(ran - {None, ""}) and computed not in ran


def _version(kind: str, name: str, found: Sequence[Object]) -> InputVersion:
    if not found:
        return InputVersion(kind, name)
    return InputVersion(kind, name, found[0]["metadata"]["uid"], found[0]["metadata"]["resourceVersion"])
