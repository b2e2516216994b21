"""Names in templates that no node can have: facts that do not exist, and values that the config does not declare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from keel import errors
from keel.facts.snapshot import Facts
from keel.gotemplate import nodes
from keel.gotemplate.errors import excerpt

_SHAPE = Facts().to_json()

_Names = tuple[str, ...]
_Reference = tuple[int, _Names, bool]
"""A position, the names that are looked up from the top, and whether every rendering does so."""


@dataclass(frozen=True)
class Unknown:
    position: int
    message: str
    is_value: bool
    is_certain: bool
    """Whether every rendering reaches it."""


def unknown(template: nodes.Template, value_names: Sequence[str]) -> Iterator[Unknown]:
    for position, names, is_certain in _in_body(template.body, (), is_certain=True):
        if message := _fault(names, value_names):
            yield Unknown(position, message, names[0] == "Values", is_certain)


def _fault(names: Sequence[str], value_names: Sequence[str]) -> str | None:
    section, name = names[0], excerpt(names[1]) if names[1:] else None
    if section not in (sections := (*_SHAPE, "Values", "Context")):
        meant = [f".{each}.{section}" for each, facts in _SHAPE.items() if section in facts]
        advice = f'Did you mean "{meant[0]}"?' if meant else errors.suggestion(section, sections)
        return f'a template has no field "{excerpt(section)}". {advice}'
    if section == "Values" and name and names[1] not in value_names:
        advice = errors.suggestion(name, value_names) if value_names else "Add it there."
        return f'.Values has no key "{name}", since spec.valuesFrom does not name it. {advice}'
    if section == "Values" and names[2:]:
        rest = excerpt(".".join(names[2:]))
        return f".Values.{name} is text, which has no fields. If it holds YAML, write (fromYaml .Values.{name}).{rest}"
    if section in _SHAPE and name and name not in _SHAPE[section]:
        return f'.{section} has no field "{name}". {errors.suggestion(name, _SHAPE[section])}'
    if section in _SHAPE and names[2:] and not isinstance(_SHAPE[section][names[1]], dict):
        return f'.{section}.{name} has no fields, so remove ".{excerpt(names[2])}".'
    return None


def _in_body(body: nodes.Body, dot: _Names | None, *, is_certain: bool) -> Iterator[_Reference]:
    """Yield the lookups in a body. `dot` has the names that lead to it from the top, if those are known."""
    for statement in body:
        match statement:
            case nodes.Pipeline():
                yield from _in_operand(statement, dot, is_certain=is_certain)
            case nodes.Include(pipeline=nodes.Pipeline() as pipeline):
                yield from _in_operand(pipeline, dot, is_certain=is_certain)
            case nodes.Range():
                yield from _in_operand(statement.pipeline, dot, is_certain=is_certain)
                yield from _in_body(statement.body, None, is_certain=False)
                yield from _in_body(statement.otherwise, dot, is_certain=False)
            case nodes.Conditional():
                for index, (pipeline, branch) in enumerate(statement.branches):
                    yield from _in_operand(pipeline, dot, is_certain=is_certain and not index)
                    inner = _names(pipeline, dot) if statement.sets_dot else dot
                    yield from _in_body(branch, inner, is_certain=False)
                yield from _in_body(statement.otherwise, dot, is_certain=False)


def _in_operand(operand: nodes.Operand, dot: _Names | None, *, is_certain: bool) -> Iterator[_Reference]:
    match operand:
        case nodes.Chain() if names := _names(operand, dot):
            # A template can assign to $.
            yield operand.position, names, is_certain and isinstance(operand.base, nodes.Dot)
        case nodes.Chain():
            yield from _in_operand(operand.base, dot, is_certain=is_certain)
        case nodes.Pipeline():
            for command in operand.commands:
                is_lazy = isinstance(command.head, nodes.FunctionName) and command.head.name in ("and", "or")
                for index, each in enumerate((command.head, *command.arguments)):
                    yield from _in_operand(each, dot, is_certain=is_certain and not (is_lazy and index > 1))


def _names(operand: nodes.Operand, dot: _Names | None) -> _Names | None:
    """Return the names that lead from the top to the operand's value, if it is nothing but a lookup."""
    match operand:
        case nodes.Dot():
            return dot
        case nodes.Variable(name="$"):
            return ()
        case nodes.Chain() if (base := _names(operand.base, dot)) is not None:
            return *base, *operand.names
        case nodes.Pipeline(commands=[nodes.Command(head=head, arguments=[])]):
            return _names(head, dot)
    return None
