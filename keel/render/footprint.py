"""A type's footprint, for one config's params."""

import itertools
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from keel.errors import InputError
from keel.registry import types
from keel.registry.types import ConfigType
from keel.render import convert


def params_of(config_type: ConfigType) -> set[str]:
    """Return the params that the type's paths are made of."""
    declared = config_type.footprint or types.Footprint()
    return set(types.PLACEHOLDER.findall(repr((declared.owns, declared.edits, declared.reads))))


def expand(
    entries: Sequence[str], config_type: ConfigType, variables: Mapping[str, JsonValue]
) -> tuple[str, ...] | None:
    """Return the paths that the entries stand for, or None if they cannot be known before the role runs."""
    defaults = {name: param.default for name, param in config_type.params.items() if name not in variables}
    paths: list[str] = []
    unless = config_type.footprint.unless if config_type.footprint else {}
    needs_param = config_type.footprint.needs_param if config_type.footprint else {}
    for entry in entries:
        if (needed := needs_param.get(entry)) and variables.get(needed, defaults.get(needed)) in (None, ""):
            continue
        if switch := unless.get(entry):
            if types.holds_jinja(defaults.get(switch)):
                return None
            if any(_texts(variables.get(switch, defaults.get(switch)))):
                continue
        used = types.PLACEHOLDER.findall(entry)
        if any(types.holds_jinja(defaults.get(name)) for name in used):
            return None
        values = {name: _texts(variables.get(name, defaults.get(name))) for name in used}
        for combination in itertools.product(*values.values()):
            path = entry.format_map(dict(zip(values, combination, strict=True)))
            if not path:  # Roles often say "no such file" with an empty default.
                continue
            if not path.startswith("/") or "\0" in path:
                message = (
                    f"The type {config_type.name} declares {entry}, which these params do not make an absolute path. "
                    "Start it with /, and leave out NUL characters."
                )
                raise InputError(reason="InvalidParam", message=message, field=("spec", "params", *used[:1]))
            paths.append(path)
    return tuple(dict.fromkeys(paths))


def _texts(value: JsonValue) -> list[str]:
    """Return what a placeholder stands for: nothing for a param with no value, and each item of a list."""
    if value is None:
        return []
    return [convert.as_text(item) for item in (value if isinstance(value, list) else [value])]
