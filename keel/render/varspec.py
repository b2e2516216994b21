"""Judges a var by the role's argument spec. It accepts what Ansible's check accepts, and converts nothing."""

import contextlib
from collections.abc import Iterator

from pydantic import JsonValue

from keel import errors
from keel.api.validation import wording
from keel.errors import FieldPath, InputError
from keel.registry import types
from keel.registry.types import Param
from keel.render import convert
from keel.render.structured import BadValueError

_SHAPES = {"bool": "true or false", "int": "a whole number", "float": "a number", "list": "a list", "dict": "a mapping"}


def problems(value: JsonValue, param: Param, field: FieldPath) -> Iterator[InputError]:
    """Yield the faults in the parts of the value that hold no Jinja."""
    if value is None:
        if param.required:
            yield _fault(field, "is null, but the role requires it. Give it a value.")
    elif param.kind != "list":
        yield from _of_item(value, param.kind, param, field)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _of_item(item, param.elements, param, (*field, index))
    elif isinstance(value, dict):
        yield _fault(field, "is a mapping, but the role takes a list. Write one.")
    elif not types.holds_jinja(value):
        for item in value.split(",") if isinstance(value, str) else [value]:
            yield from _of_item(item, param.elements, param, field)


def for_ansible(param: Param) -> dict[str, JsonValue]:
    """Return the option as Ansible's own check takes it, for a value that only Ansible can work out."""
    option: dict[str, JsonValue] = {
        "type": param.kind,
        "elements": param.elements if param.kind == "list" else None,
        "required": param.required,
        "choices": list(param.choices),
        "aliases": list(param.aliases),
        "no_log": param.no_log,
        "options": {name: for_ansible(each) for name, each in param.options.items()},
    }
    return {key: value for key, value in option.items() if value}


def _of_item(value: JsonValue, kind: str | None, param: Param, field: FieldPath) -> Iterator[InputError]:
    if isinstance(value, dict) and kind == "dict" and param.options:
        yield from _of_options(value, param, field)
    elif isinstance(value, str) and types.holds_jinja(value):
        return
    elif not _is_of_kind(value, kind):
        shown = wording.quote(value) if isinstance(value, str) and not param.no_log else wording.kind_of(value)
        yield _fault(field, f"is {shown}, but the role takes {_SHAPES[kind or '']}. Write that.")
    elif not types.holds_jinja(value):
        try:
            convert.check(_as_checked(value, kind, param), param)
        except BadValueError as error:
            yield _fault(field, str(error))


def _of_options(value: dict[str, JsonValue], param: Param, field: FieldPath) -> Iterator[InputError]:
    known = {name: option for option in param.options.values() for name in (option.name, *option.aliases)}
    for key, item in value.items():
        if key in known:
            yield from problems(item, known[key], (*field, key))
        else:
            yield _fault((*field, key), f"is not in the role's argument spec. {errors.suggestion(key, known)}")
    for option in param.options.values():
        if option.required and value.keys().isdisjoint((option.name, *option.aliases)):
            yield _fault(field, f"lacks {option.name}, which the role requires. Add it.")


def _is_of_kind(value: JsonValue, kind: str | None) -> bool:
    match kind, value:
        case "bool", _:
            return value in (0, 1) or (isinstance(value, str) and value.strip().lower() in convert.BOOLEANS)
        case "int" | "float", str() | int() | float():
            with contextlib.suppress(ValueError):
                return float(value).is_integer() or kind == "float"
            return False
        case "list", _:
            return not isinstance(value, dict)
        case "dict", str():
            return value.startswith("{") or "=" in value
        case "dict", dict():
            return True
    return kind not in _SHAPES


def _as_checked(value: JsonValue, kind: str | None, param: Param) -> JsonValue:
    """Return what Ansible compares with the choices. For `choices: ["yes", "no"]` it takes a boolean too."""
    if isinstance(value, bool) and kind == "str":
        words = (each for each in param.choices if convert.BOOLEANS.get(str(each).lower()) is value)
        return next(words, value)
    return convert.BOOLEANS[value.strip().lower()] if kind == "bool" and isinstance(value, str) else value


def _fault(field: FieldPath, fault: str) -> InputError:
    return InputError(reason="InvalidVariable", message=f"{wording.dotted(field)} {fault}", field=field)
