"""Checks of arguments against a function's signature."""

from collections.abc import Sequence

from keel.gotemplate import values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.values import Function, Map, Slice, Value


def parameter_types(name: str, function: Function, count: int) -> tuple[str, ...]:
    """Return the type of each of `count` arguments, if the function takes that many."""
    fixed = len(function.parameters)
    if count == fixed:
        return function.parameters
    if function.variadic and count > fixed:
        return function.parameters + (function.variadic,) * (count - fixed)
    wanted = f"{'at least ' if function.variadic else ''}{fixed} argument{'' if fixed == 1 else 's'}"
    raise ExecError(f"{name} takes {wanted}, but got {count}")


def conform(name: str, arguments: Sequence[Value], types: Sequence[str]) -> list[Value]:
    """Return the arguments as the function takes them. Nil is an empty slice or map."""
    conformed = list(arguments)
    for index, wanted in enumerate(types):
        if wanted == values.ANY or (found := values.type_name(arguments[index])) == wanted:
            continue
        if wanted == values.STRING and isinstance(text := values.as_string(arguments[index]), bytes):
            conformed[index] = text
        elif arguments[index] is None and wanted.startswith("[]"):
            conformed[index] = Slice.of((), wanted.removeprefix("[]"))
        elif arguments[index] is None and wanted.startswith("map["):
            conformed[index] = Map({}, wanted.removeprefix("map[string]"))
        else:
            raise ExecError(f"argument {index + 1} of {name} must be of type {wanted}, not {found}")
    return conformed
