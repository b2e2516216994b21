"""The functions that every Go template has."""

from collections.abc import Callable
from typing import Any

from keel.gotemplate import escapes, printf, signatures, values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget
from keel.gotemplate.values import ANY, NULL, STRING, Byte, Function, Map, Slice, Struct, Value, Written


def printable(value: Value) -> Value:
    return b"<no value>" if value is None else value


def _length(_: Budget, item: Value) -> int:
    if not isinstance(item, bytes | Slice | Map):
        raise ExecError(f"len cannot measure a value of type {values.type_name(item)}")
    return len(item)


def _offset(name: str, given: Value, highest: int) -> int:
    index = values.typed(given)
    if isinstance(index, bool) or not isinstance(index, int):
        raise ExecError(f"{name} needs a whole number here, not a value of type {values.type_name(index)}")
    if not 0 <= index <= highest:
        allowed = f"it must be from 0 to {highest}" if highest >= 0 else "the value is empty"
        raise ExecError(f"{name} {index} is out of range: {allowed}")
    return int(index)


def _index(budget: Budget, item: Value, *indexes: Value) -> Value:
    if item is None:
        raise ExecError("index cannot look into nil")
    for index in indexes:
        if isinstance(item, bytes):
            item = Byte(item[_offset("index", index, len(item) - 1)])
        elif isinstance(item, Slice):
            item = item.backing[_offset("index", index, len(item) - 1)]
        elif not isinstance(item, Map):
            raise ExecError(f"index cannot look into a value of type {values.type_name(item)}")
        elif isinstance(index, bytes):
            budget.copy(len(index))
            item = item.entries.get(index, item.zero)
        else:
            raise ExecError(f"index needs a string for a map's key, not a value of type {values.type_name(index)}")
    return item


def _slice(budget: Budget, item: Value, *indexes: Value) -> Value:
    if not isinstance(item, bytes | Slice):
        raise ExecError(f"slice cannot cut a value of type {values.type_name(item)}")
    most, capacity = (2, len(item)) if isinstance(item, bytes) else (3, len(item.backing))
    if len(indexes) > most:
        raise ExecError(f"slice takes at most {most} indexes for a value of type {values.type_name(item)}")
    budget.spend(2)
    given = [_offset("slice", index, capacity) for index in indexes]
    start, stop, limit = given + [0, len(item), capacity][len(given) :]
    if not start <= stop <= limit:
        raise ExecError("the indexes of slice are out of order")
    if isinstance(item, bytes):
        return item[start:stop]
    budget.copy(8 * (limit - start))
    return Slice(item.backing[start:limit], stop - start, item.element_type)


def _call(budget: Budget, function: Value, *arguments: Value) -> Value:
    if not isinstance(function, Function):
        raise ExecError(f"call needs a function, not a value of type {values.type_name(function)}")
    types = signatures.parameter_types("the called function", function, len(arguments))
    return function.run(budget, *signatures.conform("the called function", arguments, types))


def _alike(budget: Budget, left: Value, right: Value) -> tuple[Value, Value]:
    """Return the two as they are compared. Text that stands for a number is one beside a number."""
    if isinstance(left, bytes) and isinstance(right, bytes):
        budget.copy(min(len(left), len(right)))
        return left, right
    kinds = {type(values.typed(left)), type(values.typed(right))}
    is_written = isinstance(left, Written) or isinstance(right, Written)
    if len(kinds) > 1 and kinds != {int, Byte} and not (is_written and kinds == {int, float}):
        raise ExecError(f"cannot compare {values.type_name(left)} with {values.type_name(right)}")
    return values.typed(left), values.typed(right)


def _is_comparable(budget: Budget, value: Value) -> bool:
    if isinstance(value, Struct):
        budget.spend(len(value.fields))
        return all(_is_comparable(budget, field) for field in value.fields.values())
    return not isinstance(value, Slice | Map | Function)


def _equal(budget: Budget, left: Value, right: Value) -> bool:
    if left is None or right is None:
        return left is right or left is NULL or right is NULL
    if isinstance(left, bytes) or isinstance(right, bytes):
        left, right = values.as_string(left), values.as_string(right)
    left, right = _alike(budget, left, right)
    if not _is_comparable(budget, right):
        raise ExecError(f"values of type {values.type_name(right)} cannot be compared")
    return left == right


def _equal_to_any(budget: Budget, left: Value, *others: Value) -> bool:
    if not others:
        raise ExecError("eq needs something to compare with")
    budget.spend(len(others))
    return any(_equal(budget, left, other) for other in others)


def _ordering(holds: Callable[[Any, Any], bool]) -> Function:
    def compare(budget: Budget, left: Value, right: Value) -> bool:
        left, right = _alike(budget, left, right)
        if type(left) not in (bytes, Written, int, Byte, float):
            raise ExecError(f"values of type {values.type_name(left)} have no order")
        return holds(left, right)

    return Function(compare, (ANY, ANY))


def _escaper(escape: Callable[[bytes], bytes]) -> Function:
    def run(budget: Budget, *arguments: Value) -> bytes:
        text = printf.sprint(budget, *map(printable, arguments))
        budget.translate(text)
        return escape(text)

    return Function(run, variadic=ANY)


# The evaluator stops at the argument that decides. If none does, the answer is the last.
AND = Function(lambda _, *arguments: arguments[-1], (ANY,), ANY)
OR = Function(lambda _, *arguments: arguments[-1], (ANY,), ANY)

FUNCTIONS = {
    "and": AND,
    "or": OR,
    "not": Function(lambda _, value: not value, (ANY,)),
    "len": Function(_length, (ANY,)),
    "index": Function(_index, (ANY,), ANY),
    "slice": Function(_slice, (ANY,), ANY),
    "call": Function(_call, (ANY,), ANY),
    "eq": Function(_equal_to_any, (ANY,), ANY),
    "ne": Function(lambda budget, left, right: not _equal(budget, left, right), (ANY, ANY)),
    "lt": _ordering(lambda left, right: left < right),
    "le": _ordering(lambda left, right: left <= right),
    "gt": _ordering(lambda left, right: not left <= right),
    "ge": _ordering(lambda left, right: not left < right),
    "print": Function(printf.sprint, variadic=ANY),
    "println": Function(printf.sprintln, variadic=ANY),
    "printf": Function(printf.sprintf, (STRING,), ANY),
    "html": _escaper(escapes.html),
    "js": _escaper(escapes.javascript),
    "urlquery": _escaper(escapes.url_query),
}
