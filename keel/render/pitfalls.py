"""Params and vars that are valid, but would not reach the role as their author most likely thinks."""

from collections.abc import Iterator, Mapping

import yaml

from keel.api.v1 import variables
from keel.api.validation import wording
from keel.errors import FieldPath, InputError
from keel.registry.types import ConfigType, Param
from keel.render import hostvars, structured, templates

_BOOLEAN_KEYS = {"true": "y, yes and on", "false": "n, no and off"}


def warnings(config_type: ConfigType, params: Mapping[str, str], given: hostvars.Variables) -> Iterator[InputError]:
    if config_type.built_in:
        return
    advice = "Move it to spec.vars"
    for name, text in params.items():
        param = config_type.find_param(name) or Param(name, untyped=True)
        field: FieldPath = ("spec", "params", name)
        if file := config_type.assigns.get(param.name):
            yield _warning(field, f"overrides what the role sets in {file}. {advice} to let the role have its say.")
        elif param.untyped and (kind := _looks_like(text)):
            yield _warning(field, f"reaches the role as text, and not as {kind}. {advice}, without quotes.")
    leaves = list(hostvars.leaves(dict(given), ("spec", "vars")))
    keys = ((path[:depth], str(key)) for path, _ in leaves for depth, key in enumerate(path) if key in _BOOLEAN_KEYS)
    for field, key in dict.fromkeys(keys):
        fault = f'has the key "{key}". kubectl makes that of {_BOOLEAN_KEYS[key]}. If you wrote one of those, quote it.'
        yield _warning(field, fault)
    for field, leaf in leaves:
        if leaf is None and isinstance(field[-1], str):
            fix = 'Write "{{ none }}", or apply with --server-side.'
            yield _warning(field, f"is null, and kubectl apply drops a key that is. {fix}")
        elif isinstance(leaf, int) and leaf not in variables.INT64:
            yield _warning(field, "is too large for Kubernetes, which rounds it. Quote it.")


def _looks_like(text: str) -> str | None:
    if text.strip().lower() in ("true", "false"):
        return "a boolean"
    if templates.literal(text) is None or not (structured.is_sequence(text) or text.lstrip().startswith("{")):
        return None
    try:
        node = structured.compose(text)
    except structured.BadValueError:
        return None
    if isinstance(node, yaml.MappingNode):
        return "a mapping"
    return "a list" if isinstance(node, yaml.SequenceNode) else None


def _warning(field: FieldPath, fault: str) -> InputError:
    reason = "InvalidParam" if "params" in field[:-1] else "InvalidVariable"
    return InputError(reason=reason, message=f"{wording.dotted(field)} {fault}", field=field)
