"""Arithmetic on 64-bit whole numbers, and Kubernetes' quantities."""

import math
import re
from fractions import Fraction

from keel.gotemplate import errors, printf, runes, values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget
from keel.gotemplate.values import Value

_LONGEST = 100
_INTEGER = re.compile(r"([-+]?)(0[xX](?:_?[0-9a-fA-F])+|0[bB](?:_?[01])+|0[oO]?(?:_?[0-7])+|[1-9](?:_?[0-9])*|0)")
_FRACTION = re.compile(r"([-+]?[0-9]+)\.([0-9]+)")
_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([-+]?[0-9]{1,3})|([KMGTPE]i|[numkMGTPE]))?")
_SUFFIXES = {
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{letter: Fraction(1000) ** power for power, letter in enumerate("num_kMGTPE", -3)},
}


def add(budget: Budget, *terms: Value) -> int:
    return _checked("add", sum(_whole(budget, "add", each) for each in terms))


def subtract(budget: Budget, left: Value, right: Value) -> int:
    return _checked("sub", _whole(budget, "sub", left) - _whole(budget, "sub", right))


def multiply(budget: Budget, *factors: Value) -> int:
    product = 1
    for each in factors:
        product = _checked("mul", product * _whole(budget, "mul", each))
    return product


def divide(budget: Budget, left: Value, right: Value) -> int:
    return _checked("div", _divide(budget, "div", left, right)[0])


def remainder(budget: Budget, left: Value, right: Value) -> int:
    return _divide(budget, "mod", left, right)[1]


def least(budget: Budget, *numbers: Value) -> int:
    return min(_whole(budget, "min", each) for each in numbers)


def greatest(budget: Budget, *numbers: Value) -> int:
    return max(_whole(budget, "max", each) for each in numbers)


def to_int(budget: Budget, value: Value) -> int:
    return _whole(budget, "int", value, truncates=True)


def atoi(budget: Budget, text: bytes) -> int:
    if len(text) > _LONGEST or not re.fullmatch(rb"[-+]?[0-9]+", text):
        raise _not_a_number("atoi", text)
    return _checked("atoi", int(text))


def quantity(budget: Budget, value: Value) -> int:
    """Return the quantity in its base unit. Like Kubernetes, this rounds away from zero: 7800m is 8."""
    budget.spend(10)
    text = runes.decode(printf.sprint(budget, value)).strip()
    if len(text) > _LONGEST or not (match := _QUANTITY.fullmatch(text)):
        raise ExecError(f'quantity cannot read "{errors.excerpt(text)}". Write one such as "2Gi", "500M" or "100m"')
    exact = Fraction(match[1]) * Fraction(10) ** int(match[2] or 0) * _SUFFIXES.get(match[3], 1)
    return _checked("quantity", math.ceil(exact) if exact > 0 else math.floor(exact))


def _divide(budget: Budget, name: str, left: Value, right: Value) -> tuple[int, int]:
    """Return the quotient, which Go rounds towards zero, and the remainder."""
    dividend, divisor = _whole(budget, name, left), _whole(budget, name, right)
    if not divisor:
        raise ExecError(f"{name} cannot divide by zero. Test the divisor with if")
    quotient = abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)
    return quotient, dividend - quotient * divisor


def _whole(budget: Budget, name: str, given: Value, *, truncates: bool = False) -> int:
    value = values.typed(given)
    if isinstance(value, int):
        return _checked(name, int(value))
    whole, is_exact = None, True
    if isinstance(value, float) and math.isfinite(value):
        whole, is_exact = int(value), value.is_integer()
    elif isinstance(value, bytes) and len(value) <= _LONGEST:
        text = runes.decode(value)
        if parts := _FRACTION.fullmatch(text):
            text, is_exact = parts[1], not int(parts[2])
        if match := _INTEGER.fullmatch(text):
            is_octal = match[2][0] == "0" and match[2][1:2] not in tuple("xXbB")
            whole = int(text, 8 if is_octal else 0)
    if whole is None:
        raise _not_a_number(name, given)
    if not (is_exact or truncates):
        shown = errors.excerpt(runes.decode(printf.sprint(budget, given)))
        raise ExecError(
            f"{name} takes whole numbers, and would drop the fraction of {shown}. "
            "For a share, multiply and then divide, as in div (mul X 25) 100"
        )
    return _checked(name, whole)


def _not_a_number(name: str, value: Value) -> ExecError:
    if not isinstance(value, bytes):
        return ExecError(f"{name} needs a whole number, not a value of type {values.type_name(value)}")
    text = runes.decode(value[:_LONGEST])
    if not text:
        advice = 'For a value that may be missing, use default "0" first'
    elif text != text.strip():
        advice = "Pass it through trim"
    elif text.isdecimal():
        advice = "A leading 0 means octal, so use atoi" if text[0] == "0" else "Use a smaller one"
    else:
        advice = "Read it with quantity" if _QUANTITY.fullmatch(text) else "Take the digits out with regexFind"
    return ExecError(f'{name} needs a whole number, not "{errors.excerpt(text)}". {advice}')


def _checked(name: str, number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise ExecError(f"a number in {name} does not fit in 64 bits. Use a larger unit, or divide first")
    return number
