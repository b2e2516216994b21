"""The configuration that a cluster has, and the one that it would have with the files."""

from collections.abc import Collection

from keel.api.effective import merge
from keel.api.effective.config import EffectiveConfig
from keel.api.effective.merge import SetError
from keel.cli import keelconfig_files, keelconfig_stored, output
from keel.fleet.preview.subjects import KeelConfigChange
from keel.kube import keelconfigs
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.keelconfigs import Location
from keel.manifests import Manifests


def change(
    client: Client, location: Location, loaded: Manifests, deleted: Collection[str] = ()
) -> KeelConfigChange | None:
    """Return the configuration before and after. If the files' KeelConfigs have faults, report them and return None.

    Raises:
        SetError: With the files' KeelConfigs in place, a stored one keeps the set from loading.
    """
    namespace = location.namespace
    given = {each.name for each in loaded.keelconfigs if each.namespace == namespace} | {*deleted}
    try:
        stored, readable = keelconfig_stored.read(client, namespace, chosen=location.chosen), True
    except ApiError as error:
        if given or not location.holds_none(error):
            raise
        stored, readable = [], False
        output.warning(
            f"You may not list KeelConfigs in {namespace}. If their specPatch selects more nodes, those are left out."
        )
    before: EffectiveConfig | None = None
    try:
        before = keelconfigs.combine(namespace, stored) if readable else None
    except SetError as error:
        if not given:
            output.warning(f"{error.message} The agents keep an earlier configuration, and some nodes may be left out.")
            faulty = keelconfig_files.combine(loaded, namespace).has_errors
            return None if faulty else KeelConfigChange(None, EffectiveConfig(namespace), is_broken=True)
    kept = {name: merge.parse_spec(raw) for raw in stored if (name := raw["metadata"]["name"]) not in given}
    combined = keelconfig_files.combine(loaded, namespace, kept)
    if combined.effective is None or combined.has_errors:
        return None
    return KeelConfigChange(before, combined.effective, is_proposed=bool(given) and combined.effective != before)
