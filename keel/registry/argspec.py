"""A role's params, from its argument spec or else from its defaults."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from keel import errors
from keel.registry import assignments, files, names, types
from keel.registry.files import InvalidRoleError
from keel.registry.types import ConfigType, Param

_Kind = Literal["str", "path", "raw", "bool", "int", "float", "list", "dict", "json", "jsonarg", "bytes", "bits"]
_KIND_OF_VALUE: dict[type, str] = {bool: "bool", int: "int", float: "float", list: "list", dict: "dict"}


def _as_paragraphs(value: object) -> list[str]:
    paragraphs = value if isinstance(value, list) else [value]
    return [" ".join(str(paragraph).split()) for paragraph in paragraphs if paragraph is not None]


_Paragraphs = Annotated[list[str], pydantic.BeforeValidator(_as_paragraphs)]


class _Option(pydantic.BaseModel, extra="allow"):
    """Ansible has more keys than these, and checks them itself when the role starts."""

    type: _Kind = "str"
    elements: _Kind | None = None
    description: _Paragraphs = []
    required: bool = False
    choices: list[Any] | dict[Any, Any] | None = None  # A mapping describes each choice.
    aliases: list[str] = []
    no_log: bool = False
    default: Any = None
    options: Any = None

    @pydantic.model_validator(mode="after")
    def _refuse_misspellings(self) -> "_Option":
        for key in self.model_extra or {}:
            match = errors.nearest(key, ("type", "elements", "required", "choices", "aliases", "default"))
            if match and abs(len(match) - len(key)) <= 2:  # Not apply_defaults, which is Ansible's.
                raise ValueError(f'"{key}" is not a known key. Write "{match}"')
        return self


class _EntryPoint(pydantic.BaseModel):
    short_description: _Paragraphs = []
    description: _Paragraphs = []
    options: dict[Any, _Option | None] | None = None


def describe(role: Path) -> ConfigType:
    """Return the type as Ansible's own files describe it."""
    defaults = files.read_defaults(role)
    meta_path = files.find(role / "meta", "main")
    galaxy = files.read(meta_path).get("galaxy_info")
    summary = " ".join(_as_paragraphs(galaxy.get("description"))) if isinstance(galaxy, dict) else ""

    path = files.find(role / "meta", "argument_specs") or meta_path
    entry_point = _read_entry_point(path) if path else None
    inferred = {name: _infer(name, value) for name, value in defaults.items() if not names.objection(name)}
    assigns = {} if types.is_built_in(role) else assignments.read(role)
    if path is None or entry_point is None:
        return ConfigType(role.name, role, summary, inferred, takes_any_param=True, assigns=assigns)

    # Ansible takes a spec with any names. Those that no config could set are left to the role.
    options = {
        name: option or _Option()
        for name, option in (entry_point.options or {}).items()
        if isinstance(name, str) and not names.objection(name)
    }
    _check_names(options, path)
    own = assignments.always_set(role)
    declared = {name: _declare(name, option, defaults, own) for name, option in options.items()}
    if types.is_built_in(role):  # An alias never reaches Ansible, so it may be a name such as groups.
        declared = {name: dataclasses.replace(declared[name], aliases=tuple(options[name].aliases)) for name in options}
    taken = {*declared, *(alias for param in declared.values() for alias in param.aliases)}
    return ConfigType(
        role.name,
        role,
        description=" ".join(entry_point.short_description) or summary,
        params=declared | {name: param for name, param in inferred.items() if name not in taken},
        assigns=assigns,
        details="\n\n".join(entry_point.description),
    )


def _read_entry_point(path: Path) -> _EntryPoint | None:
    content = files.read(path)
    if path.stem == "main" and "argument_specs" not in content:
        return None
    specs = content.get("argument_specs")
    if not isinstance(specs, dict):
        raise InvalidRoleError(path, "has no argument_specs mapping. Put the params under argument_specs.main.options.")
    if "main" not in specs:
        if "options" in specs:
            raise InvalidRoleError(path, "names no entry point. Put the params under argument_specs.main.options.")
        return None
    return files.parse(_EntryPoint, specs["main"] or {}, path, under=("argument_specs", "main"))


def _check_names(options: Mapping[str, _Option], path: Path) -> None:
    seen: set[str] = set()
    for name in (*options, *(alias for option in options.values() for alias in option.aliases)):
        if name in seen:
            raise InvalidRoleError(path, f'"{name}" names two params. Remove the alias.')
        seen.add(name)


def _declare(name: str, option: _Option, defaults: Mapping[str, Any], own: Collection[str] = ()) -> Param:
    default = defaults.get(name, option.default)
    return Param(
        name,
        kind=option.type,
        elements=option.elements,
        description=" ".join(option.description),
        # As in Ansible, a role's default will do, and so will its vars.
        required=option.required and defaults.get(name) is None and name not in own,
        choices=tuple(option.choices or ()),
        aliases=tuple(alias for alias in option.aliases if not names.objection(alias)),
        no_log=option.no_log,
        default=default,
        pass_default=name not in defaults and option.default is not None and not types.holds_jinja(option.default),
        declared=True,
        untyped=option.type == "raw" or ("type" not in option.model_fields_set and not _is_text(default)),
        options=_suboptions(option.options),
    )


def _suboptions(raw: object) -> dict[str, Param]:
    """Return the keys that a mapping may have. If the spec is unclear about one, it may have any."""
    with contextlib.suppress(pydantic.ValidationError):
        options = _EntryPoint.model_validate({"options": raw}).options or {}
        return {str(name): _suboption(str(name), option or _Option()) for name, option in options.items()}
    return {}


def _suboption(name: str, option: _Option) -> Param:
    return dataclasses.replace(_declare(name, option, {}), aliases=tuple(option.aliases))


def _is_text(default: Any) -> bool:
    return isinstance(default, str) and not types.holds_jinja(default)


def _infer(name: str, default: Any) -> Param:
    item_kinds = {_KIND_OF_VALUE.get(type(item), "str") for item in default} if isinstance(default, list) else set()
    # Lists of names often mix in mappings, so only a list of numbers says what its other items must be.
    elements = item_kinds.pop() if item_kinds in ({"int"}, {"float"}) else None
    kind = _KIND_OF_VALUE.get(type(default), "str")
    return Param(name, kind=kind, elements=elements, default=default, untyped=kind == "str" and not _is_text(default))
