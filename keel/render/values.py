"""What templates see beside the facts: spec.valuesFrom as .Values, and what the KeelConfigs share."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from keel import errors
from keel.api.v1 import variables
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import wording
from keel.errors import InputError
from keel.gotemplate.values import Map, Slice, Value
from keel.render import context
from keel.render.templates import Shared

_DERIVING = {
    *("b64dec", "fromJson", "fromYaml", "sha256sum", "splitList", "toJson", "toYaml"),
    *("regexFind", "regexReplaceAll", "trimPrefix", "trimSuffix", "trunc", "replace", "slice", "lower", "upper"),
}
# The Secret is found in what these make of it, but a function of the first kind may come next.
_PASSING_ON = {"b64enc", "indent", "nindent", "print", "printf", "println", "quote", "trim"}
_SHORTEST_DERIVED = 6  # A document's shorter strings are mostly common words.
_MOST_DERIVED = 100


@dataclass(frozen=True)
class Values:
    every: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    public: Mapping[str, bytes] = field(default_factory=dict)
    """Those that come from no Secret."""
    shared: Shared = field(default_factory=Shared)
    derived: dict[bytes, None] = field(default_factory=dict, repr=False, compare=False)
    """What templates have taken out of the Secrets so far, such as one field of a JSON document."""

    @property
    def secret(self) -> list[bytes]:
        return [*(value for name, value in self.every.items() if name not in self.public), *self.derived]

    @functools.cached_property
    def _followed(self) -> set[int]:
        """The hash of each text that comes of a Secret. A text keeps its hash, so a loop over a long one is cheap."""
        return {hash(each) for each in self.secret if each.strip()}

    def note_call(self, name: str, arguments: Sequence[Value], result: Value) -> None:
        """Keep what a function has made of a Secret, so that it is hidden wherever the Secret is."""
        if name not in _DERIVING and name not in _PASSING_ON:
            return
        if any(isinstance(each, bytes) and hash(each) in self._followed for each in arguments):
            parts = [each for each in _strings(result) if len(each) >= _SHORTEST_DERIVED]
            self._followed.update(map(hash, parts))
            if name in _DERIVING and len(self.derived) < 2 * _MOST_DERIVED:
                self.derived.update(dict.fromkeys(parts[:_MOST_DERIVED]))


def _strings(value: Value) -> Iterator[bytes]:
    if isinstance(value, bytes):
        yield value
    elif type(value) is int:
        yield b"%d" % value
    elif isinstance(value, Slice | Map):
        for each in value.items if isinstance(value, Slice) else value.entries.values():
            yield from _strings(each)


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
