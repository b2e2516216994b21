"""Which of .Values a template can read, whatever its data."""

from collections.abc import Container, Iterator

from keel.gotemplate import nodes


def is_within(template: nodes.Template, names: Container[str]) -> bool:
    """Return whether it reads no other value. That is certain only if it never passes on .Values, or the top."""
    return all(each is not None and each in names for each in _in_body(template.body, at_top=True))


def _in_body(body: nodes.Body, *, at_top: bool) -> Iterator[str | None]:
    """Yield each value's name, or None where any may be read. A definition sees only what is passed to it."""
    for statement in body:
        match statement:
            case nodes.Pipeline():
                yield from _in_operand(statement, at_top=at_top)
            case nodes.Include(pipeline=nodes.Pipeline() as pipeline):
                yield from _in_operand(pipeline, at_top=at_top)
            case nodes.Range():
                yield from _in_operand(statement.pipeline, at_top=at_top)
                yield from _in_body(statement.body, at_top=False)
                yield from _in_body(statement.otherwise, at_top=at_top)
            case nodes.Conditional():
                for pipeline, branch in statement.branches:
                    yield from _in_operand(pipeline, at_top=at_top)
                    yield from _in_body(branch, at_top=at_top and not statement.sets_dot)
                yield from _in_body(statement.otherwise, at_top=at_top)


def _in_operand(operand: nodes.Operand, *, at_top: bool) -> Iterator[str | None]:
    match operand:
        case nodes.Chain(base=base, names=names) if _is_top(base, at_top=at_top):
            if names[0] == "Values":
                yield names[1] if names[1:] else None
        case nodes.Chain():
            yield from _in_operand(operand.base, at_top=at_top)
        case nodes.Pipeline():
            for command in operand.commands:
                yield from _in_command(command, at_top=at_top)
        case _ if _is_top(operand, at_top=at_top):
            yield None


def _in_command(command: nodes.Command, *, at_top: bool) -> Iterator[str | None]:
    match command.head, command.arguments:
        case (
            nodes.FunctionName(name="index"),
            [nodes.Chain(base=base, names=["Values"]), nodes.Constant(value=bytes() as name)],
        ) if _is_top(base, at_top=at_top):
            yield name.decode(errors="replace")
        case _:
            for each in (command.head, *command.arguments):
                yield from _in_operand(each, at_top=at_top)


def _is_top(operand: nodes.Operand, *, at_top: bool) -> bool:
    return (at_top and isinstance(operand, nodes.Dot)) or (isinstance(operand, nodes.Variable) and operand.name == "$")
