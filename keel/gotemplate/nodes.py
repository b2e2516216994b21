"""The parsed form of a template. Nothing changes a node after parsing, so threads can share a tree."""

from dataclasses import dataclass
from typing import TypeAlias

from keel.gotemplate.values import Function, Value


@dataclass(slots=True)
class _Node:
    position: int


@dataclass(slots=True)
class Constant(_Node):
    value: Value


@dataclass(slots=True)
class Variable(_Node):
    name: str


@dataclass(slots=True)
class Dot(_Node):
    pass


@dataclass(slots=True)
class Chain(_Node):
    """Fields or keys, looked up one after another."""

    base: "Operand"
    names: list[str]


@dataclass(slots=True)
class FunctionName(_Node):
    name: str
    function: Function


@dataclass(slots=True)
class Command:
    head: "Operand"
    arguments: list["Operand"]


@dataclass(slots=True)
class Pipeline(_Node):
    variables: list[str]
    assigns: bool  # "=" and not ":=".
    commands: list[Command]


@dataclass(slots=True)
class Text(_Node):
    content: bytes


@dataclass(slots=True)
class Conditional(_Node):
    """An `if` or a `with`, and the `else if` or `else with` branches after it."""

    sets_dot: bool
    branches: list[tuple[Pipeline, "Body"]]
    otherwise: "Body"


@dataclass(slots=True)
class Range(_Node):
    pipeline: Pipeline
    body: "Body"
    otherwise: "Body"


@dataclass(slots=True)
class Jump(_Node):
    breaks: bool  # `break` and not `continue`.


@dataclass(slots=True)
class Include(_Node):
    name: str
    pipeline: Pipeline | None


Operand: TypeAlias = Constant | Variable | Dot | Chain | FunctionName | Pipeline
Statement: TypeAlias = Text | Pipeline | Conditional | Range | Jump | Include
Body: TypeAlias = list[Statement]


@dataclass(frozen=True, slots=True)
class Template:
    body: Body
    definitions: dict[str, Body]
