"""Names in templates that no node can have: facts that do not exist, and values that the config does not declare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from keel import errors
from keel.facts.snapshot import Facts
from keel.gotemplate import nodes
from keel.gotemplate.errors import excerpt

_SHAPE = Facts().to_json()


@dataclass(frozen=True)
class Unknown:
    position: int
    message: str
    is_value: bool
    is_certain: bool
    """Whether every rendering reaches it."""


def unknown(template: nodes.Template, value_names: Sequence[str]) -> Iterator[Unknown]:
    for chain, is_certain in _in_body(template.body, at_top=True, is_certain=True):
        if message := _fault(chain.names, value_names):
            yield Unknown(chain.position, message, chain.names[0] == "Values", is_certain)


def _fault(names: Sequence[str], value_names: Sequence[str]) -> str | None:
    section, name = names[0], excerpt(names[1]) if names[1:] else None
    if section not in (sections := (*_SHAPE, "Values", "Context")):
        meant = [f".{each}.{section}" for each, facts in _SHAPE.items() if section in facts]
        advice = f'Did you mean "{meant[0]}"?' if meant else errors.suggestion(section, sections)
        return f'a template has no field "{excerpt(section)}". {advice}'
    if section == "Values" and name and names[1] not in value_names:
        advice = errors.suggestion(name, value_names) if value_names else "Add it there."
        return f'.Values has no key "{name}", since spec.valuesFrom does not name it. {advice}'
    if section in _SHAPE and name and name not in _SHAPE[section]:
        return f'.{section} has no field "{name}". {errors.suggestion(name, _SHAPE[section])}'
    return None


def _in_body(body: nodes.Body, *, at_top: bool, is_certain: bool) -> Iterator[tuple[nodes.Chain, bool]]:
    """Yield the chains that start at the top. `at_top` says whether the dot is there."""
    for statement in body:
        match statement:
            case nodes.Pipeline():
                yield from _in_operand(statement, at_top=at_top, is_certain=is_certain)
            case nodes.Include(pipeline=nodes.Pipeline() as pipeline):
                yield from _in_operand(pipeline, at_top=at_top, is_certain=is_certain)
            case nodes.Range():
                yield from _in_operand(statement.pipeline, at_top=at_top, is_certain=is_certain)
                yield from _in_body(statement.body, at_top=False, is_certain=False)
                yield from _in_body(statement.otherwise, at_top=at_top, is_certain=False)
            case nodes.Conditional():
                for index, (pipeline, branch) in enumerate(statement.branches):
                    yield from _in_operand(pipeline, at_top=at_top, is_certain=is_certain and not index)
                    yield from _in_body(branch, at_top=at_top and not statement.sets_dot, is_certain=False)
                yield from _in_body(statement.otherwise, at_top=at_top, is_certain=False)


def _in_operand(operand: nodes.Operand, *, at_top: bool, is_certain: bool) -> Iterator[tuple[nodes.Chain, bool]]:
    match operand:
        case nodes.Chain(base=nodes.Dot()) if at_top and operand.names:
            yield operand, is_certain
        case nodes.Chain(base=nodes.Variable(name="$")) if operand.names:
            yield operand, False  # A template can assign to $.
        case nodes.Chain():
            yield from _in_operand(operand.base, at_top=at_top, is_certain=is_certain)
        case nodes.Pipeline():
            for command in operand.commands:
                is_lazy = isinstance(command.head, nodes.FunctionName) and command.head.name in ("and", "or")
                for index, each in enumerate((command.head, *command.arguments)):
                    yield from _in_operand(each, at_top=at_top, is_certain=is_certain and not (is_lazy and index > 1))
