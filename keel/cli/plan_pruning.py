"""`keel plan --prune`: which stored objects the files have dropped."""

from collections.abc import Sequence
from dataclasses import dataclass

from keel.fleet.lookup import Scope
from keel.fleet.preview import pruning
from keel.kube.resources import Object
from keel.manifests import Manifests


@dataclass(frozen=True)
class Dropped:
    configs: Sequence[Object] = ()
    keelconfigs: Sequence[Object] = ()
    warnings: Sequence[str] = ()


def dropped(scope: Scope, selector: str | None, loaded: Manifests, home: str) -> Dropped:
    """Return what would be deleted. A document with a mistake still keeps its object."""
    if selector is None:
        return Dropped()
    if not all(each.name for each in (*loaded.documents, *loaded.keelconfigs)):
        return Dropped(warnings=["Deletions are not shown, since what could not be read may hold any config."])
    namespaces = {scope.namespace, *(each.namespace for each in loaded.documents)}
    found, warnings = pruning.labelled(scope.client, selector, namespaces, home), []
    if found.is_partial:
        where = ", ".join(sorted(namespaces))
        warnings.append(f"You may not list NodeConfigs in all namespaces, so deletions are shown only for {where}.")
    if not (found.configs or found.keelconfigs):
        warnings.append(f'-l "{selector}" matches no stored config, so nothing would be deleted. Check the labels.')
    return Dropped(
        pruning.missing_from({f"{each.namespace}/{each.name}" for each in loaded.documents}, found.configs),
        pruning.missing_from({f"{each.namespace}/{each.name}" for each in loaded.keelconfigs}, found.keelconfigs),
        warnings,
    )
