"""What templates see beside the facts: spec.valuesFrom as .Values, and what the KeelConfigs share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from keel import errors
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import wording
from keel.errors import InputError
from keel.render import context
from keel.render.templates import Shared


@dataclass(frozen=True)
class Values:
    every: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    public: Mapping[str, bytes] = field(default_factory=dict)
    """Those that come from no Secret."""
    shared: Shared = field(default_factory=Shared)

    @property
    def secret(self) -> list[bytes]:
        return [value for name, value in self.every.items() if name not in self.public]


def collect(config: NodeConfig, inputs: Sequence[InputVersion], *, secrets: bool = True) -> Values:
    """Return the values of spec.valuesFrom, or raise an InputError for the first missing object or key."""
    objects = {(each.kind, each.name): each for each in inputs if each.uid}
    every, public = {}, {}
    for index, source in enumerate(config.spec.values_from):
        if source.kind == "Secret" and not secrets:
            continue
        name, key = source.reference.name, source.reference.key
        subject = f"{source.kind} {config.ref.namespace}/{name}"
        path = ("spec", "valuesFrom", index)
        if (found := objects.get((source.kind, name))) is None:
            raise InputError(reason="SourceNotFound", message=f"There is no {subject}. Create it.", field=path)
        if key not in found.data:
            advice = errors.suggestion(key, found.data) if found.data else "Add it."
            message = f"The {subject} has no key {wording.quote(key)}. {advice}"
            raise InputError(reason="KeyNotFound", message=message, field=path)
        every[source.name] = found.data[key]
        if source.kind != "Secret":
            public[source.name] = found.data[key]
    return Values(every, public, shared(config, inputs))


def shared(config: NodeConfig, inputs: Sequence[InputVersion], *, with_context: bool = True) -> Shared:
    merged = context.collect(config, inputs) if with_context else context.EMPTY
    return Shared(merged, config.spec.cluster_defaults.image_redirects)
