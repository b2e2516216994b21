"""toJson and toYaml, byte for byte as Go's encoding/json and sigs.k8s.io/yaml write them."""

import functools
import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal

import yaml

from keel.gotemplate import limits, numerals, values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget
from keel.gotemplate.values import Map, Slice, Struct, Value, Written
from keel.parsing import scalars

_ESCAPED_IN_JSON = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}
_DATE = r"[0-9]{4}-(0?[1-9]|1[0-2])-(0?[1-9]|[12][0-9]|3[01])"
_TIME = r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}([.,][0-9]+)?"
# Text that a reader of YAML 1.1 takes for a time or a number in base 60. Helm leaves << bare, and so makes it a merge.
_LOOKS_TYPED = re.compile(
    rf"{_DATE}( +{_TIME}|[Tt]{_TIME}(Z|[-+][0-9]{{2}}:[0-9]{{2}}))?|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?|<<"
)
_DIGITS = re.compile(r"\d{0,18}")
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # Go's emitter is a port of libyaml, and folds as it does.


def to_json(budget: Budget, value: Value) -> bytes:
    output = bytearray()
    for piece in _json(budget, value):
        output += piece.encode()
        limits.check_size(len(output))
    return bytes(output)


def to_yaml(budget: Budget, value: Value) -> bytes:
    budget.spend(20)
    events = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *_events(budget, value, depth=0)]
    text: str = yaml.emit([*events, yaml.DocumentEndEvent(), yaml.StreamEndEvent()], Dumper=_DUMPER, allow_unicode=True)
    # The emitter may mark the end of the document, which Go's does not.
    return (text[: -len("...\n")] if text.endswith("\n...\n") else text).removesuffix("\n").encode()


def _json(budget: Budget, given: Value) -> Iterator[str]:
    budget.spend(2)
    value = _unwrapped(given)
    if isinstance(value, Slice):
        yield "["
        for index, each in enumerate(value.items):
            yield "," * bool(index)
            yield from _json(budget, each)
        yield "]"
    elif isinstance(value, Map | Struct):
        yield "{"
        for index, (key, each) in enumerate(_members(budget, value).items()):
            yield "," * bool(index) + _json_string(key) + ":"
            yield from _json(budget, each)
        yield "}"
    else:
        yield _json_string(_text(budget, value)) if isinstance(value, bytes) else _literal(value)


def _json_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).translate(_ESCAPED_IN_JSON)


def _literal(value: Value) -> str:
    """Return nil, a bool or a number as JSON has it."""
    if value is None or isinstance(value, int):
        return json.dumps(value)
    if not (isinstance(value, float) and math.isfinite(value)):
        raise ExecError(f"JSON has no form for this value of type {values.type_name(value)}. Quote it")
    if value and not 1e-6 <= abs(value) < 1e21:
        return repr(value).replace("e-0", "e-")
    return f"{Decimal(repr(value)):f}".removesuffix(".0")


def _events(budget: Budget, given: Value, depth: int) -> Iterator[yaml.Event]:
    budget.spend(3 + depth // 8)
    value = _unwrapped(given)
    if isinstance(value, Slice):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=False)
        for each in value.items:
            yield from _events(budget, each, depth + 1)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, Map | Struct):
        members = _members(budget, value)
        yield yaml.MappingStartEvent(None, None, True, flow_style=False)
        for key in sorted(members, key=functools.cmp_to_key(functools.partial(_compare_keys, budget))):
            yield _yaml_string(budget, key, depth)
            yield from _events(budget, members[key], depth + 1)
        yield yaml.MappingEndEvent()
    elif isinstance(value, bytes):
        yield _yaml_string(budget, _text(budget, value), depth)
    elif isinstance(given, Written) and value is not None:  # Helm would turn 0644 into 420, and 1.10 into 1.1.
        yield _scalar(_text(budget, given))
    else:
        again = scalars.plain(literal := _literal(value))  # Helm goes by way of JSON, where 2.0 is 2.
        yield _scalar(numerals.real(again, "g", numerals.Style()) if isinstance(again, float) else literal)


def _yaml_string(budget: Budget, text: str, depth: int) -> yaml.Event:
    budget.scan(2 * depth * (text.count("\n") + text.count(" ")))  # Each may begin a line, which is indented.
    if "\n" in text:
        return _scalar(text, "|")
    return _scalar(text, '"' if scalars.plain(text) != text or _LOOKS_TYPED.fullmatch(text) else None)


def _scalar(text: str, style: str | None = None) -> yaml.Event:
    return yaml.ScalarEvent(None, None, (True, True), text, style=style)


def _compare_keys(budget: Budget, left: str, right: str) -> int:
    """Order keys as Go's YAML does: other characters before letters, and runs of digits by their value."""
    at = next((index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), None)
    budget.spend(1 + (min(len(left), len(right)) if at is None else at) // 16)
    if at is None:
        return len(left) - len(right)
    shared = left[:at]
    leading = shared[len(shared.rstrip("0123456789")) :]
    start = "1" if leading.strip("0") else ""  # After a digit that counts, a zero counts too.

    def rank(key: str) -> tuple[bool, int, int, str]:
        match = _DIGITS.match(key, at)
        digits = match[0] if match else ""
        zeros_count = "0" in (left[at], right[at])
        return key[at].isalpha(), int("0" + start * zeros_count + digits), len(digits), key[at]

    return -1 if rank(left) < rank(right) else 1


def _unwrapped(value: Value) -> Value:
    """A struct that prints as text, such as an image, is that text."""
    return values.as_string(value) if isinstance(value, Struct) else values.typed(value)


def _members(budget: Budget, value: Map | Struct) -> dict[str, Value]:
    if isinstance(value, Struct):
        return value.shown
    budget.spend(len(value))
    return {_text(budget, key): each for key, each in value.entries.items()}


def _text(budget: Budget, value: bytes) -> str:
    budget.scan(len(value))
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise ExecError("YAML and JSON cannot hold a string that is not UTF-8. Pass it through b64enc") from None
