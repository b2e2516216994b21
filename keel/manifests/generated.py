"""References that kustomize has left behind when it gave a generated object's name a hash."""

import re
from collections.abc import Iterator

from keel.api.v1.nodeconfig import NodeConfig
from keel.errors import InputError
from keel.manifests.loaded import Manifests

_HASH = "-[245-9bcdfghkmt]{10}"
_FOLLOW = "For the name to follow, list Keel's name-references under the kustomization's components."


def missed(config: NodeConfig, loaded: Manifests) -> Iterator[InputError]:
    """Yield a warning for each value whose object the files have only under a generated name."""
    home = config.ref.namespace
    here = {(kind, name) for kind, namespace, name in loaded.stand_ins if namespace == home}
    for index, source in enumerate(config.spec.values_from):
        kind, wanted = source.kind, source.reference.name
        if (kind, wanted) in here:
            continue
        for other, name in sorted(here | loaded.without_namespace.keys()):
            if other == kind and re.fullmatch(re.escape(wanted) + _HASH, name):
                fix = _FOLLOW if (kind, name) in here else f"Give its generator namespace: {home}. {_FOLLOW}"
                message = f"spec.valuesFrom[{index}] reads the {kind} {wanted}, but kustomize has named it {name}."
                field = ("spec", "valuesFrom", index)
                yield InputError(reason="SourceNotFound", message=f"{message} {fix}", field=field)
