"""A type's footprint, for one config's params."""

import itertools
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from keel.api.validation import units
from keel.errors import InputError
from keel.registry import types
from keel.registry.types import ConfigType
from keel.render import convert

_UNKNOWN = "{{ unknown }}"


def params_of(config_type: ConfigType) -> set[str]:
    """Return the params that the type's paths are made of."""
    declared = config_type.footprint or types.Footprint()
    return set(types.PLACEHOLDER.findall(repr((declared.owns, declared.edits, declared.reads))))


def expand(
    entries: Sequence[str],
    config_type: ConfigType,
    variables: Mapping[str, JsonValue],
    host_vars: Mapping[str, JsonValue] | None = None,
) -> tuple[str, ...] | None:
    """Return the paths that the entries stand for, or None if they cannot be known before the role runs."""
    defaults = _below_the_params(config_type, host_vars or {})
    defaults = {name: value for name, value in defaults.items() if name not in variables}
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
            path = _fill(entry, dict(zip(values, combination, strict=True)))
            if not path:  # Roles often say "no such file" with an empty default.
                continue
            if not path.startswith("/") or "\0" in path:
                message = (
                    f"The type {config_type.name} declares {entry}, which these params do not make an absolute path. "
                    "Start it with /, and leave out NUL characters."
                )
                section = "vars" if used and used[0] in (host_vars or {}) else "params"
                raise InputError(reason="InvalidParam", message=message, field=("spec", section, *used[:1]))
            # Only the type may make a path shallow, by ending its entry so.
            paths.append(f"{path}/" if path.endswith("/.") and not entry.endswith("/.") else path)
    return tuple(dict.fromkeys(paths))


def _fill(entry: str, values: Mapping[str, str]) -> str:
    return types.PLACEHOLDER.sub(lambda at: units.escape_path(values[at[1]]) if "|" in at[0] else values[at[1]], entry)


def _below_the_params(config_type: ConfigType, host_vars: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Return the value that each variable has if no param gives one, or Jinja where only Ansible knows it."""
    known = {name: param.default for name, param in config_type.params.items()}
    known |= {name: value if _is_plain(value) else _UNKNOWN for name, value in host_vars.items()}
    passed = {*host_vars, *(name for name, param in config_type.params.items() if param.pass_default)}
    return known | dict.fromkeys((passed & config_type.assigns.keys()) | config_type.inventory_vars, _UNKNOWN)


def _is_plain(value: JsonValue) -> bool:
    """Tell whether Jinja would put the value in a path as Keel does."""
    items = value if isinstance(value, list) else [value]
    return value is None or all(type(item) in (str, int) for item in items)


def _texts(value: JsonValue) -> list[str]:
    """Return what a placeholder stands for: nothing for a param with no value, and each item of a list."""
    if value is None:
        return []
    return [convert.as_text(item) for item in (value if isinstance(value, list) else [value])]
