"""What a merge means, whatever the format."""

from collections.abc import Iterator, Mapping
from typing import Any

Keys = tuple[str, ...]
Data = dict[str, Any]


def same(one: Any, other: Any) -> bool:
    """Compare by value and type, so that 1, 1.0 and true differ."""
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other or (one != one and other != other))  # NaN is unequal to itself.


def identity(value: Any) -> str:
    """Return a text that two values share if they are the same."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{key!r}:{identity(value[key])}' for key in sorted(value))}}}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({','.join(map(identity, value))})"
    return repr(value)


def to_set(data: Data, fragment: Data) -> Iterator[Keys]:
    for key, wanted in fragment.items():
        if isinstance(wanted, dict) and isinstance(data.get(key), dict):
            yield from ((key, *below) for below in to_set(data[key], wanted))
        elif key not in data or not same(data[key], wanted):
            yield (key,)


def to_remove(data: Data, fragment: Data) -> Iterator[Keys]:
    """Yield the keys to remove. A map of the fragment goes only if nothing else is in it."""
    for key, unwanted in fragment.items():
        if key in data and not isinstance(unwanted, dict):
            yield (key,)
        elif isinstance(data.get(key), dict):
            below = list(to_remove(data[key], unwanted))
            if set(below) == {(each,) for each in data[key]}:
                yield (key,)
            else:
                yield from ((key, *each) for each in below)


def at(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data[key]
    return data


def changed(data: Data, changes: Mapping[Keys, Data | None]) -> Data:
    """Return a copy with each fragment's value at its keys, or without them. Maps that aliases share stay."""
    result, below = dict(data), dict[str, dict[Keys, Data | None]]()
    for keys, fragment in changes.items():
        if len(keys) > 1:
            below.setdefault(keys[0], {})[keys[1:]] = None if fragment is None else fragment[keys[0]]
        elif fragment is None:
            del result[keys[0]]
        else:
            result[keys[0]] = fragment[keys[0]]
    return result | {key: changed(data[key], each) for key, each in below.items()}


def prefixes(keys: Keys) -> list[Keys]:
    """Return the keys of each map above, from the top, and then `keys`."""
    return [keys[:size] for size in range(len(keys) + 1)]
