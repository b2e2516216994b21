"""What templates see beside the facts: spec.valuesFrom as .Values, and what the KeelConfigs share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from keel import errors
from keel.api.v1 import variables
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import wording
from keel.errors import InputError
from keel.gotemplate.values import Map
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


def for_jinja(config: NodeConfig, known: Values) -> dict[str, JsonValue]:
    """Return keel_values, and keel_context if the contexts are part of the config's revision."""
    every = Map({name.encode(): value for name, value in known.every.items()})
    found = {variables.VALUES: context.as_json(every)}
    if config.spec.cluster_defaults.contexts or variables.use_context(config.spec.vars):
        found[variables.CONTEXT] = context.as_json(known.shared.context)
    return found


def shared(config: NodeConfig, inputs: Sequence[InputVersion], *, with_context: bool = True) -> Shared:
    merged = context.collect(config, inputs) if with_context else context.EMPTY
    return Shared(merged, config.spec.cluster_defaults.image_redirects)
