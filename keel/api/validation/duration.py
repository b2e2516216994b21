"""Durations in Go's syntax, such as 1h30m."""

import re
from datetime import timedelta
from decimal import Decimal

from keel.api.validation import wording
from keel.errors import InputError

_SECOND = 10**9
_HOUR = 3600 * _SECOND
_UNITS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": _SECOND,
    "m": 60 * _SECOND,
    "h": _HOUR,
}
_INT64_BOUND = 1 << 63
_INT64_DIGITS = 19
_TERM = re.compile(r"([0-9]*)(?:\.([0-9]*))?([^0-9.]*)")

# Units that people write and Go lacks. They serve only to suggest the right spelling.
_SPOKEN_UNITS = {
    name: size
    for names, size in [
        ("s sec secs second seconds", _SECOND),
        ("m min mins minute minutes", 60 * _SECOND),
        ("h hr hrs hour hours", _HOUR),
        ("d day days", 24 * _HOUR),
        ("w week weeks", 168 * _HOUR),
    ]
    for name in names.split()
}
_SPOKEN_TERM = re.compile(r"\s*([0-9]{1,4}(?:\.[0-9]{1,4})?)\s*([a-z]+)\s*")


class DurationError(InputError):
    def __init__(self, text: str, fault: str) -> None:
        super().__init__(reason="InvalidDuration", message=f"{wording.quote(text)} {fault}")


def parse_nanoseconds(text: str) -> int:
    """Return what Go's time.ParseDuration returns. Zero and negative durations parse."""
    negative = text.startswith("-")
    terms = text[1:] if text.startswith(("-", "+")) else text
    if terms == "0":
        return 0
    total = position = 0
    while True:
        term = _TERM.match(terms, position)
        if not term or not (term[1] or term[2]) or term[3] not in _UNITS:
            raise DurationError(text, f"is not a duration. {_fix(text)}")
        unit = _UNITS[term[3]]
        # One digit more than an int64 holds is enough to overflow, and int() refuses very long numbers.
        whole = int(term[1].lstrip("0")[: _INT64_DIGITS + 1] or "0")
        total += whole * unit + _fraction_of(unit, term[2] or "")
        if total > (_INT64_BOUND if negative else _INT64_BOUND - 1):
            raise DurationError(text, "is too long a duration. Use at most 2562047h.")
        position = term.end()
        if position == len(terms):
            return -total if negative else total


def parse_positive(text: str) -> timedelta:
    """Return a duration above zero, rounded up to whole microseconds."""
    if parse_nanoseconds(text) <= 0:
        raise DurationError(text, "is not above zero. Use a positive duration, such as 10m.")
    return parse_non_negative(text)


def parse_non_negative(text: str) -> timedelta:
    if (nanoseconds := parse_nanoseconds(text)) < 0:
        raise DurationError(text, "is below zero. Use 0s, or a positive duration such as 10m.")
    return timedelta(microseconds=-(-nanoseconds // 1000))


def format(duration: timedelta) -> str:
    """Return the duration in Go's syntax without its zero parts, such as 1h30m."""
    if duration < timedelta(0):
        return "-" + format(-duration)
    hours, rest = divmod(duration, timedelta(hours=1))
    minutes, rest = divmod(rest, timedelta(minutes=1))
    seconds = f"{rest.seconds}.{rest.microseconds:06}".rstrip("0").rstrip(".")
    parts = [(str(hours), "h"), (str(minutes), "m"), (seconds, "s")]
    return "".join(number + unit for number, unit in parts if number != "0") or "0s"


def _fraction_of(unit: int, digits: str) -> int:
    """Round as Go does: keep the digits that fit an int64, then multiply as floats."""
    numerator, scale = 0, 1.0
    for digit in digits:
        longer = numerator * 10 + int(digit)
        if longer > _INT64_BOUND:
            break
        numerator, scale = longer, scale * 10
    return int(float(numerator) * (unit / scale))


def _fix(text: str) -> str:
    spoken = text.lower()
    terms = _SPOKEN_TERM.findall(spoken) if len(spoken) <= 40 and not _SPOKEN_TERM.sub("", spoken) else []
    if terms and all(unit in _SPOKEN_UNITS for _, unit in terms):
        nanoseconds = int(sum(Decimal(number) * _SPOKEN_UNITS[unit] for number, unit in terms))
        if 0 < nanoseconds < _INT64_BOUND:
            return f"The units are h, m and s: write {format(timedelta(microseconds=nanoseconds // 1000))}."
    return "Write numbers with the units h, m or s, such as 10m or 1h30m."
