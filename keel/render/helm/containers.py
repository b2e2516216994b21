"""Functions of lists and maps, and those that choose a value or stop the template."""

from collections.abc import Hashable, Iterable

from keel.gotemplate import errors, limits, runes, values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget
from keel.gotemplate.values import ANY, NULL, Map, Slice, Struct, Value
from keel.render.helm import strings

_LONGEST_MESSAGE = 300


def make_list(budget: Budget, *items: Value) -> Value:
    return _shallow(budget, Slice.of((NULL if each is None else each for each in items), ANY))


def make_dict(budget: Budget, *pairs: Value) -> Value:
    if len(pairs) % 2:
        raise ExecError("dict needs a value for its last key. Give keys and values in pairs")
    keys = [strings.to_string(budget, each) for each in pairs[::2]]
    budget.copy(sum(map(len, keys)))
    items = (NULL if each is None else each for each in pairs[1::2])
    return _shallow(budget, Map(dict(zip(keys, items, strict=True)), ANY, NULL))


def has_key(budget: Budget, mapping: Value, key: bytes) -> bool:
    budget.copy(len(key))
    return key in _entries("hasKey", mapping)


def keys(budget: Budget, *mappings: Value) -> Slice:
    """Each map's keys come sorted. In Helm their order is random, which would change a file on every run."""
    found = [_entries("keys", each) for each in mappings]
    budget.scan(sum(map(len, found)))
    return Slice.of(key for each in found for key in each)


def has(budget: Budget, wanted: Value, items: Value) -> bool:
    """Text that stands for a number is found as either."""
    forms = {_identity(budget, wanted), _identity(budget, wanted, as_text=True)}
    return any(
        _identity(budget, each) in forms or _identity(budget, each, as_text=True) in forms
        for each in _items(budget, "has", items)
    )


def first(budget: Budget, items: Value) -> Value:
    return (_items(budget, "first", items) or (NULL,))[0]


def last(budget: Budget, items: Value) -> Value:
    return (_items(budget, "last", items) or (NULL,))[-1]


def sort_alpha(budget: Budget, items: Value) -> Slice:
    given = _items(budget, "sortAlpha", items)
    budget.spend(len(given))
    texts = [strings.to_string(budget, each) for each in given if values.typed(each) is not None]
    budget.scan(sum(map(len, texts)))
    return Slice.of(sorted(texts))


def uniq(budget: Budget, items: Value) -> Slice:
    distinct: dict[Hashable, Value] = {}
    for each in _items(budget, "uniq", items):
        distinct.setdefault(_identity(budget, each), each)
    return Slice.of(distinct.values(), ANY)


def empty(_: Budget, value: Value) -> bool:
    return not values.typed(value)


def coalesce(_: Budget, *choices: Value) -> Value:
    return next((each for each in choices if values.typed(each)), NULL)


def ternary(_: Budget, if_true: Value, if_false: Value, condition: bool) -> Value:
    chosen = if_true if condition else if_false
    return NULL if chosen is None else chosen


def required(budget: Budget, message: bytes, value: Value) -> Value:
    return fail(budget, message) if values.typed(value) in (None, b"") else value


def fail(_: Budget, message: bytes) -> Value:
    text = " ".join(runes.decode(message[: 4 * _LONGEST_MESSAGE]).split())
    shown = errors.excerpt(text, _LONGEST_MESSAGE)
    raise ExecError(shown.removesuffix(".") or "the template failed, and gave no message")


def _shallow(budget: Budget, made: Slice | Map) -> Value:
    """Refuse what a loop has nested too deeply for the functions that recurse through it."""
    level: list[Value] = [made]
    for _ in range(limits.MAX_NESTING):
        members = [each.items if isinstance(each, Slice) else each.entries.values() for each in _containers(level)]
        budget.spend(sum(map(len, members)) // 4)
        if not (level := [item for each in members for item in each]):
            return made
    raise ExecError(f"lists and maps nest more than {limits.MAX_NESTING} deep. Flatten them")


def _containers(level: list[Value]) -> Iterable[Slice | Map]:
    return {id(each): each for each in level if isinstance(each, Slice | Map)}.values()


def _items(budget: Budget, name: str, given: Value) -> tuple[Value, ...]:
    value = values.typed(given)
    if value is None:
        return ()
    if not isinstance(value, Slice):
        advice = "Make one with splitList" if isinstance(value, bytes) else "Make one with list or keys"
        raise ExecError(f"{name} needs a list, not a value of type {values.type_name(value)}. {advice}")
    budget.copy(8 * len(value))
    return value.items


def _entries(name: str, given: Value) -> dict[bytes, Value]:
    value = values.typed(given)
    if value is None:
        return {}
    if not isinstance(value, Map):
        example = 'hasKey .Node.Labels "key"' if name == "hasKey" else "keys .Node.Labels"
        raise ExecError(f"{name} needs a map, not a value of type {values.type_name(value)}. Write it as in {example}")
    return value.entries


def _identity(budget: Budget, given: Value, *, as_text: bool = False) -> Hashable:
    """Return what is equal for two values just if Go takes them to be deeply equal."""
    budget.spend(1)
    value = values.as_string(given) if as_text else values.typed(given)
    if isinstance(value, Slice):
        return "list", *(_identity(budget, each) for each in value.items)
    if isinstance(value, Map | Struct):
        members = value.entries.items() if isinstance(value, Map) else value.fields.items()
        return "map", *((key, _identity(budget, each)) for key, each in members)
    if isinstance(value, bytes):
        budget.copy(len(value))
    return values.type_name(value), value
