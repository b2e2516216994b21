"""Evaluates pipelines, as Go does with missingkey=error."""

from collections.abc import Callable, Sequence

from keel.gotemplate import builtins, errors, limits, literals, nodes, runes, signatures, values
from keel.gotemplate.errors import ExecError, MissingFieldError, MissingKeyError
from keel.gotemplate.scope import Scope
from keel.gotemplate.values import Map, Struct, Value

OnCall = Callable[[str, Sequence[Value], Value], None]
"""Is told each function's name, arguments and result."""


class Evaluator:
    def __init__(self, data: Value, on_call: OnCall | None = None) -> None:
        self._on_call = on_call
        self.budget = limits.Budget()
        self.scope = Scope(data)
        self.position = 0  # Of what is being evaluated, for errors.

    def pipeline(self, pipeline: nodes.Pipeline, dot: Value) -> Value:
        piped: tuple[Value, ...] = ()
        for command in pipeline.commands:
            piped = (self._command(command, piped, dot),)
        for name in pipeline.variables:
            if pipeline.assigns:
                self.assign(name, piped[0])
            else:
                self.scope.declare(name, piped[0])
        return piped[0]

    def assign(self, name: str, value: Value) -> None:
        self._bindings(name)[-1] = value

    def _bindings(self, name: str) -> list[Value]:
        if name not in self.scope.bindings:
            raise ExecError(f'the variable "{errors.excerpt(name)}" is not defined. Declare it with :=')
        return self.scope.bindings[name]

    def _command(self, command: nodes.Command, piped: tuple[Value, ...], dot: Value) -> Value:
        head = command.head
        if isinstance(head, nodes.FunctionName):
            return self._call(head, command.arguments, piped, dot)
        value = self._operand(head, dot)
        if command.arguments or piped:
            raise ExecError(f"{_describe(head)} is not a function, so it takes no arguments")
        if value is None and isinstance(head, nodes.Constant):
            raise ExecError("nil can only be an argument")
        return value

    def _operand(self, operand: nodes.Operand, dot: Value) -> Value:
        self.position = operand.position
        self.budget.spend(1)
        if isinstance(operand, nodes.Constant):
            if isinstance(operand.value, int) and operand.value > literals.MAX_INT:
                raise ExecError(f"{operand.value} is too large for an int")
            return operand.value
        if isinstance(operand, nodes.Dot):
            return dot
        if isinstance(operand, nodes.Variable):
            return self._bindings(operand.name)[-1]
        if isinstance(operand, nodes.Chain):
            return self._chain(operand, dot)
        if isinstance(operand, nodes.Pipeline):
            return self.pipeline(operand, dot)
        return self._call(operand, [], (), dot)

    def _chain(self, chain: nodes.Chain, dot: Value) -> Value:
        value = self._operand(chain.base, dot)
        self.budget.spend(len(chain.names))
        for index, name in enumerate(chain.names):
            self.budget.copy(len(name))
            if isinstance(value, Struct) and name in value.fields:
                value = value.fields[name]
            elif isinstance(value, Map) and (key := name.encode()) in value.entries:
                value = value.entries[key]
            else:
                raise _missing(chain, index, value)
        return value

    def _call(
        self, callee: nodes.FunctionName, operands: list[nodes.Operand], piped: tuple[Value, ...], dot: Value
    ) -> Value:
        self.position = callee.position
        self.budget.spend(3)
        function = callee.function
        types = signatures.parameter_types(callee.name, function, len(operands) + len(piped))
        arguments: list[Value] = []
        for operand, wanted in zip(operands, types, strict=False):
            value = self._operand(operand, dot)
            if (function is builtins.OR and value) or (function is builtins.AND and not value):
                return value
            arguments.append(_as_int(value) if wanted == "int" and isinstance(operand, nodes.Constant) else value)
        self.position = callee.position
        arguments = signatures.conform(callee.name, [*arguments, *piped], types)
        result = function.run(self.budget, *arguments)
        if isinstance(result, bytes):
            limits.check_size(len(result))
            self.budget.copy(len(result))
        if self._on_call:
            self._on_call(callee.name, arguments, result)
        return result


def _as_int(constant: Value) -> Value:
    """Return a whole constant as an int. It has no type of its own, so 2.0 serves as an int."""
    if isinstance(constant, float | complex) and not constant.imag and constant.real.is_integer():
        return int(constant.real) if abs(constant.real) <= literals.MAX_INT else constant
    return constant


def _missing(chain: nodes.Chain, index: int, owner: Value) -> ExecError:
    name = chain.names[index]
    path = _describe(nodes.Chain(chain.position, chain.base, chain.names[:index]))
    if isinstance(owner, Struct):
        return MissingFieldError(f'{path} has no field "{errors.excerpt(name)}"', name, list(owner.fields))
    if isinstance(owner, Map):
        # The dots of .Labels.example.com were most likely meant as part of one key.
        meant = ".".join(chain.names[index:])
        keys = [runes.decode(key) for key in owner.entries]
        return MissingKeyError(f'{path} has no key "{errors.excerpt(name)}"', meant, keys)
    message = f'{path} is of type {values.type_name(owner)}, which has no field "{errors.excerpt(name)}"'
    if index == 0 and isinstance(chain.base, nodes.Dot):
        message += ". Inside range, with and define, start from $ to reach the top"
    return ExecError(message)


def _describe(operand: nodes.Operand) -> str:
    match operand:
        case nodes.Chain(base=nodes.Dot(), names=names) if names:
            return errors.excerpt("." + ".".join(names))
        case nodes.Chain():
            return errors.excerpt(".".join([_describe(operand.base), *operand.names]))
        case nodes.Variable() | nodes.FunctionName():
            return errors.excerpt(operand.name)
        case nodes.Dot():
            return "the dot"
        case nodes.Pipeline():
            return "(...)"
    return "a constant"
