"""The types that kubectl gives to YAML scalars. They follow neither YAML 1.1 nor 1.2, and so not PyYAML."""

import base64
import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    word: value
    for words, value in [
        ("y Y yes Yes YES true True TRUE on On ON", True),
        ("n N no No NO false False FALSE off Off OFF", False),
        ("~ null Null NULL", None),
        (".inf .Inf .INF +.inf +.Inf +.INF", math.inf),
        ("-.inf -.Inf -.INF", -math.inf),
        (".nan .NaN .NAN", math.nan),
    ]
    for word in words.split()
}
_INTEGERS = [
    (re.compile(r"[-+]?0[xX][0-9a-fA-F]+"), 16),
    (re.compile(r"[-+]?0[oO]?[0-7]+"), 8),
    (re.compile(r"[-+]?0[bB][01]+"), 2),
    (re.compile(r"[-+]?[1-9][0-9]{0,19}|[-+]?0"), 10),
]
_SIGN_AFTER_BINARY_PREFIX = re.compile(r"\A0b([-+])")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPES_BY_TAG: dict[str, tuple[type, ...]] = {
    f"{_STANDARD_TAG}bool": (bool,),
    f"{_STANDARD_TAG}int": (int,),
    f"{_STANDARD_TAG}float": (int, float),
    f"{_STANDARD_TAG}null": (type(None),),
}


def plain(text: str) -> Scalar:
    """Return the value of a scalar that has no quotes and no tag."""
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if text[0] == ".":
        return _float(text) if _FRACTION.fullmatch(text) else text
    if text[0] not in "+-0123456789":
        return text
    digits = _SIGN_AFTER_BINARY_PREFIX.sub(r"\g<1>0b", text.replace("_", ""))
    for pattern, base in _INTEGERS:
        if pattern.fullmatch(digits) and -(2**63) <= int(digits, base) < 2 ** (63 if digits[0] == "+" else 64):
            return int(digits, base)
    return _float(text) if _FLOAT.fullmatch(digits) else text


def tagged(tag: str, text: str) -> Scalar:
    """Return the value of a scalar with a tag. An unknown tag makes a string.

    Raises:
        ValueError: The text does not suit the tag.
    """
    if tag == f"{_STANDARD_TAG}binary":
        return base64.b64decode(text.replace("\n", ""), validate=True).decode()
    if tag not in _TYPES_BY_TAG:
        return text
    value = plain(text)
    if type(value) not in _TYPES_BY_TAG[tag]:
        raise ValueError(tag)
    return value


def as_key(value: str | int | float) -> str:
    """Return a key as JSON gets it: `on` becomes "true", and 0644 "420"."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def _float(text: str) -> float | str:
    number = float(text.replace("_", ""))
    return number if math.isfinite(number) else text
