"""KeelConfigs for tests."""

from keel.api.v1 import revision
from keel.api.v1.revision import InputVersion
from keel.kube import keelconfigs
from tests import samples

HOME = "keel-system"


def keelconfig(name="main", namespace=HOME, **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": metadata, "spec": spec}


def combine(*specs):
    """They are named a, b, c and so on, and come in the other order."""
    return keelconfigs.combine(
        HOME, reversed([keelconfig(name, **spec) for name, spec in zip("abcde", specs, strict=False)])
    )


def effective(settings, **spec):
    return combine(settings).parse(samples.nodeconfig(**spec))


def revision_of(settings, **spec):
    config = effective(settings, **spec)
    return revision.of("uid", config.spec, [InputVersion(each.kind, each.name) for each in config.spec.inputs])


def context(name, **data):
    return InputVersion("ConfigMap", name, "uid", "1", {key: text.encode() for key, text in data.items()})
