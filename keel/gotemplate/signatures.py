"""Checks of arguments against a function's signature."""

from collections.abc import Sequence

from keel.gotemplate import values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.values import Function, Map, Slice, Value

_ADVICE = {
    **{(values.STRING, each): ". Pass it through toString" for each in ("int", "float64", "bool")},
    ("int", values.STRING): ". Pass it through int, or check the order of the arguments",
    ("bool", values.STRING): '. Compare it, as in eq X "true"',
}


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
        elif (meant := _meant(arguments[index], wanted)) is not None:
            conformed[index] = meant
        elif values.typed(arguments[index]) is None and wanted.startswith("[]"):
            conformed[index] = Slice.of((), wanted.removeprefix("[]"))
        elif arguments[index] is None and wanted.startswith("map["):
            conformed[index] = Map({}, wanted.removeprefix("map[string]"))
        else:
            advice = _ADVICE.get((wanted, found), "")
            raise ExecError(f"argument {index + 1} of {name} must be of type {wanted}, not {found}{advice}")
    return conformed


def _meant(given: Value, wanted: str) -> Value:
    """Return the value as the wanted type, if it stands for one, or is a list that holds only strings."""
    value = values.typed(given)
    if wanted == values.STRINGS and isinstance(value, Slice):
        texts = [values.as_string(each) for each in value.items]
        return Slice.of(texts) if all(isinstance(each, bytes) for each in texts) else None
    return value if values.type_name(value) == wanted else None
