"""References that kustomize has left behind when it gave a generated object's name a hash."""

import re
from collections.abc import Iterator

from keel.api.v1.nodeconfig import NodeConfig, NodeConfigSpec
from keel.api.validation import wording
from keel.errors import FieldPath, InputError
from keel.manifests.loaded import Manifests

_HASH = "-[245-9bcdfghkmt]{10}"
_FOLLOW = "For the name to follow, list Keel's name-references under the kustomization's components."


def missed(config: NodeConfig, loaded: Manifests) -> Iterator[InputError]:
    """Yield a warning for each reference whose object the files have only under a generated name."""
    home = config.ref.namespace
    here = {(kind, name) for kind, namespace, name in loaded.stand_ins if namespace == home}
    for field, kind, wanted in _references(config.spec):
        if (kind, wanted) in here:
            continue
        for other, name in sorted(here | loaded.without_namespace.keys()):
            if other == kind and _is_generated_from(name, wanted, config.ref.name):
                fix = _FOLLOW if (kind, name) in here else f"Give its generator namespace: {home}. {_FOLLOW}"
                message = f"{wording.dotted(field)} reads the {kind} {wanted}, but kustomize has named it {name}."
                yield InputError(reason="SourceNotFound", message=f"{message} {fix}", field=field)


def _references(spec: NodeConfigSpec) -> Iterator[tuple[FieldPath, str, str]]:
    for index, value in enumerate(spec.values_from):
        yield ("spec", "valuesFrom", index), value.kind, value.reference.name
    for index, watched in enumerate(spec.watch_config_maps):
        yield ("spec", "watchConfigMaps", index), "ConfigMap", watched.name
    if spec.source and spec.source.config_map_ref:
        yield ("spec", "source", "configMapRef"), "ConfigMap", spec.source.config_map_ref.name
    if spec.source and spec.source.secret_ref:
        yield ("spec", "source", "secretRef"), "Secret", spec.source.secret_ref.name


def _is_generated_from(name: str, wanted: str, config_name: str) -> bool:
    """A namePrefix or a nameSuffix is in the config's name too."""
    parts = re.fullmatch(f"(.*){re.escape(wanted)}(.*){_HASH}", name)
    return bool(parts and config_name.startswith(parts[1]) and config_name.endswith(parts[2]))
