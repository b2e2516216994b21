"""A role's params, from its argument spec or else from its defaults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from keel import errors
from keel.registry import files, names, types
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
    options: dict[str, _Option | None] | None = None


def describe(role: Path) -> ConfigType:
    """Return the type as Ansible's own files describe it."""
    defaults = files.read_defaults(role)
    meta_path = files.find(role / "meta", "main")
    galaxy = files.read(meta_path).get("galaxy_info")
    summary = " ".join(_as_paragraphs(galaxy.get("description"))) if isinstance(galaxy, dict) else ""

    path = files.find(role / "meta", "argument_specs") or meta_path
    entry_point = _read_entry_point(path) if path else None
    if path is None or entry_point is None:
        params = {name: _infer(name, value) for name, value in defaults.items() if not names.objection(name)}
        return ConfigType(role.name, role, summary, params, takes_any_param=True)

    options = {name: option or _Option() for name, option in (entry_point.options or {}).items()}
    _check_names(options, path)
    return ConfigType(
        role.name,
        role,
        description=" ".join(entry_point.short_description) or summary,
        params={name: _declare(name, option, defaults) for name, option in options.items()},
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
        if objection := names.objection(name):
            raise InvalidRoleError(path, f'the param "{name}" {objection}. Rename it.')
        if name in seen:
            raise InvalidRoleError(path, f'"{name}" names two params. Remove the alias.')
        seen.add(name)


def _declare(name: str, option: _Option, defaults: Mapping[str, Any]) -> Param:
    return Param(
        name,
        kind=option.type,
        elements=option.elements,
        description=" ".join(option.description),
        required=option.required and defaults.get(name) is None,  # As in Ansible, a role's default will do.
        choices=tuple(option.choices or ()),
        aliases=tuple(option.aliases),
        no_log=option.no_log,
        default=defaults.get(name, option.default),
        pass_default=name not in defaults and option.default is not None and not types.holds_jinja(option.default),
    )


def _infer(name: str, default: Any) -> Param:
    item_kinds = {_KIND_OF_VALUE.get(type(item), "str") for item in default} if isinstance(default, list) else set()
    # Lists of names often mix in mappings, so only a list of numbers says what its other items must be.
    elements = item_kinds.pop() if item_kinds in ({"int"}, {"float"}) else None
    return Param(name, kind=_KIND_OF_VALUE.get(type(default), "str"), elements=elements, default=default)
