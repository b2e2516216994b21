"""Runs a parsed template."""

from collections.abc import Generator, Iterable
from typing import TypeAlias

from keel.gotemplate import builtins, errors, limits, nodes, printf, values
from keel.gotemplate.errors import ExecError, MissingTemplateError
from keel.gotemplate.evaluator import Evaluator, OnCall
from keel.gotemplate.scope import Scope
from keel.gotemplate.values import Byte, Function, Map, Slice, Value

# A block yields each block inside it, and is sent the break or continue that ended that one.
# Templates may so call themselves far deeper than Python's stack would allow.
_Block: TypeAlias = Generator["_Block", nodes.Jump | None, nodes.Jump | None]


def execute(template: nodes.Template, data: Value, on_call: OnCall | None = None) -> bytes:
    """Return the template's output for `data`.

    Raises:
        ExecError: The template does not fit the data, or is past a limit.
    """
    evaluator = Evaluator(data, on_call)
    try:
        return _Executor(template, evaluator).run(data)
    except ExecError as error:
        error.position = evaluator.position
        raise


class _Executor:
    def __init__(self, template: nodes.Template, evaluator: Evaluator) -> None:
        self._template = template
        self._evaluator = evaluator
        self._budget = evaluator.budget
        self._output = bytearray()

    def run(self, data: Value) -> bytes:
        stack = [self._body(self._template.body, data)]
        jump = None
        while stack:
            try:
                stack.append(stack[-1].send(jump))
                jump = None
            except StopIteration as finished:
                stack.pop()
                jump = finished.value
            if len(stack) > limits.MAX_CALL_DEPTH:
                depth = f"{limits.MAX_CALL_DEPTH:,}"
                raise ExecError(f"calls and blocks nest more than {depth} deep. Give the recursion an end")
        return bytes(self._output)

    def _body(self, body: nodes.Body, dot: Value) -> _Block:
        for node in body:
            self._evaluator.position = node.position
            self._budget.spend(1)
            if isinstance(node, nodes.Text):
                self._write(node.content)
            elif isinstance(node, nodes.Pipeline):
                value = self._evaluator.pipeline(node, dot)
                if not node.variables:
                    self._print(value)
            elif isinstance(node, nodes.Jump):
                return node
            elif jump := (yield self._block(node, dot)):
                return jump
        return None

    def _block(self, node: nodes.Conditional | nodes.Range | nodes.Include, dot: Value) -> _Block:
        self._budget.spend(1)
        if isinstance(node, nodes.Conditional):
            return self._conditional(node, dot)
        return self._range(node, dot) if isinstance(node, nodes.Range) else self._include(node, dot)

    def _print(self, value: Value) -> None:
        if isinstance(value, bytes):
            self._write(value)
        elif type(value) is int:  # Loops print little else, and this is several times faster.
            self._write(b"%d" % value)
        elif isinstance(value, Function):
            raise ExecError("a function cannot be printed. Use call")
        else:
            self._budget.spend(2)
            self._write(printf.sprint(self._budget, builtins.printable(value)))

    def _write(self, content: bytes) -> None:
        limits.check_size(len(self._output) + len(content))
        self._output += content

    def _conditional(self, node: nodes.Conditional, dot: Value) -> _Block:
        mark = self._evaluator.scope.mark()
        chosen = node.otherwise
        for condition, body in node.branches:
            if value := self._evaluator.pipeline(condition, dot):
                chosen, dot = body, value if node.sets_dot else dot
                break
        jump = yield from self._body(chosen, dot)
        self._evaluator.scope.release(mark)
        return jump

    def _range(self, node: nodes.Range, dot: Value) -> _Block:
        scope, names = self._evaluator.scope, node.pipeline.variables
        outer_mark = scope.mark()
        collection = self._evaluator.pipeline(node.pipeline, dot)
        mark = scope.mark()
        is_empty = True
        for key, item in _entries(_as_collection(collection), len(names)):
            is_empty = False
            self._budget.spend(1 + len(names))
            if len(names) == 2:
                self._evaluator.assign(names[0], key)
            if names:
                self._evaluator.assign(names[-1], item)
            jump = yield from self._body(node.body, item)
            scope.release(mark)
            if jump and jump.breaks:
                break
        jump = (yield from self._body(node.otherwise, dot)) if is_empty else None
        scope.release(outer_mark)
        # In Go, a break in the else ends only this range, while a continue reaches the one around it.
        return None if jump and jump.breaks else jump

    def _include(self, node: nodes.Include, dot: Value) -> _Block:
        definitions = self._template.definitions
        if node.name not in definitions:
            message = f'the template "{errors.excerpt(node.name)}" is not defined'
            raise MissingTemplateError(message, node.name, list(definitions))
        argument = self._evaluator.pipeline(node.pipeline, dot) if node.pipeline else None
        caller, self._evaluator.scope = self._evaluator.scope, Scope(argument)
        yield from self._body(definitions[node.name], argument)
        self._evaluator.scope = caller
        return None


def _as_collection(value: Value) -> Value:
    """Text that stands for a list, for nil or for a count is that."""
    meant = values.typed(value)
    return meant if meant is None or type(meant) in (Slice, int) else value


def _entries(collection: Value, variables: int) -> Iterable[tuple[Value, Value]]:
    if collection is None:
        return ()
    if isinstance(collection, Slice):
        return zip(range(collection.length), collection.backing, strict=False)
    if isinstance(collection, Map):
        return collection.entries.items()
    if isinstance(collection, bool) or not isinstance(collection, int):
        raise ExecError(f"range cannot go over a value of type {values.type_name(collection)}")
    if variables > 1:
        raise ExecError("a range over a number sets only one variable")
    return enumerate(map(Byte, range(collection)) if isinstance(collection, Byte) else range(collection))
