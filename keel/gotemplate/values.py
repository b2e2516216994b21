"""Go's values. A string is `bytes`, `int` is Go's int, and None is nil."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

ANY = "interface {}"
STRING = "string"
STRINGS = "[]string"


class Byte(int):
    """A uint8, which is what indexing a string gives."""


class Written(bytes):
    """Text that stands for a value of another type, such as a number in YAML.

    It is a string wherever a string will do, so 0644 and 1.10 print as they were written. Elsewhere it is `value`.
    """

    value: "Value"

    @classmethod
    def of(cls, text: bytes, value: "Value") -> "Written":
        written = cls(text)
        written.value = value
        return written


NULL = Written.of(b"", None)
"""A nil that prints as nothing, as in Helm."""


@dataclass(frozen=True, slots=True)
class Slice:
    """The first `length` items of `backing`. As in Go, slicing can reach the rest again."""

    backing: tuple["Value", ...]
    length: int
    element_type: str = STRING

    @classmethod
    def of(cls, items: Iterable["Value"], element_type: str = STRING) -> "Slice":
        backing = tuple(items)
        return cls(backing, len(backing), element_type)

    @property
    def items(self) -> tuple["Value", ...]:
        return self.backing[: self.length]

    def __len__(self) -> int:
        return self.length


class Map:
    """A map with string keys, which are visited in order. `zero` is what `index` gives for a missing key.

    `printed` is what its String method returns, if it has one.
    """

    def __init__(
        self,
        entries: Mapping[bytes, "Value"],
        element_type: str = STRING,
        zero: "Value" = b"",
        printed: bytes | None = None,
    ) -> None:
        self.printed = printed
        self.entries = {key: entries[key] for key in sorted(entries)}
        self.element_type = element_type
        self.zero = zero

    def __len__(self) -> int:
        return len(self.entries)


@dataclass(frozen=True, slots=True)
class Struct:
    """Named fields, in order. `printed` is what its String method returns, if it has one.

    The `unlisted` fields can be looked up, but are left out when it is printed whole.
    """

    type_name: str
    fields: Mapping[str, "Value"]
    printed: bytes | None = None
    unlisted: Container[str] = ()

    @property
    def shown(self) -> dict[str, "Value"]:
        return {name: each for name, each in self.fields.items() if name not in self.unlisted}


@dataclass(frozen=True, slots=True)
class Function:
    """`run` takes the run's Budget, then arguments of the Go types in `parameters`, then any number of `variadic`.

    It reports a fault by raising ExecError.
    """

    run: Callable[..., "Value"]
    parameters: tuple[str, ...] = ()
    variadic: str | None = None


Value: TypeAlias = bytes | bool | int | float | complex | Slice | Map | Struct | Function | None

_BASIC_TYPES: dict[type, str] = {
    bytes: STRING,
    Written: STRING,
    bool: "bool",
    int: "int",
    Byte: "uint8",
    float: "float64",
    complex: "complex128",
}


def type_name(value: Value) -> str:
    if basic := _BASIC_TYPES.get(type(value)):
        return basic
    match value:
        case Slice():
            return f"[]{value.element_type}"
        case Map():
            return f"map[string]{value.element_type}"
        case Struct():
            return value.type_name
        case Function():
            return "func"
    return "<nil>"


def typed(value: Value) -> Value:
    return value.value if isinstance(value, Written) else value


def as_string(value: Value) -> Value:
    """Unlike in Go, a value with a String method serves as a string."""
    return value.printed if isinstance(value, Map | Struct) and value.printed is not None else value
