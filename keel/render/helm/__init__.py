"""Helm's template functions. A module here is loaded when a template first calls one of its functions.

Where Helm swallows an error and goes on with a zero or an empty string, these raise ExecError. No message of theirs
is safe for a Secret: keel.render.render decides what a sensitive config may show.
"""

import importlib

from keel.gotemplate.limits import Budget
from keel.gotemplate.values import ANY, STRING, Function, Value


def _deferred(path: str, *parameters: str, variadic: str | None = None) -> Function:
    module, name = path.split(".")

    def run(budget: Budget, *arguments: Value) -> Value:
        budget.spend(2 + len(arguments))
        result: Value = getattr(importlib.import_module(f"{__name__}.{module}"), name)(budget, *arguments)
        return result

    return Function(run, parameters, variadic)


FUNCTIONS = {
    "add": _deferred("numbers.add", variadic=ANY),
    "sub": _deferred("numbers.subtract", ANY, ANY),
    "mul": _deferred("numbers.multiply", ANY, variadic=ANY),
    "div": _deferred("numbers.divide", ANY, ANY),
    "mod": _deferred("numbers.remainder", ANY, ANY),
    "min": _deferred("numbers.least", ANY, variadic=ANY),
    "max": _deferred("numbers.greatest", ANY, variadic=ANY),
    "int": _deferred("numbers.to_int", ANY),
    "atoi": _deferred("numbers.atoi", STRING),
    "quantity": _deferred("numbers.quantity", ANY),
}
