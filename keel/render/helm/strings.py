"""Functions of strings. As in Go, lengths count bytes."""

import base64
import binascii
import hashlib

from keel.gotemplate import limits, printf, runes, values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget
from keel.gotemplate.values import Slice, Value


def indent(budget: Budget, width: int, text: bytes) -> bytes:
    if width < 0:
        raise ExecError(f"cannot indent by {width} spaces. Give a number of 0 or more")
    budget.scan(len(text))
    limits.check_size(len(text) + width * (text.count(b"\n") + 1))
    padding = b" " * width
    return padding + text.replace(b"\n", b"\n" + padding)


def nindent(budget: Budget, width: int, text: bytes) -> bytes:
    return b"\n" + indent(budget, width, text)


def split_list(budget: Budget, separator: bytes, text: bytes) -> Slice:
    budget.scan(len(text))
    budget.spend(text.count(separator) // 4)
    return Slice.of(text.split(separator) if separator else map(runes.encode, runes.decode(text)))


def has_prefix(budget: Budget, prefix: bytes, text: bytes) -> bool:
    budget.copy(len(prefix))
    return text.startswith(prefix)


def has_suffix(budget: Budget, suffix: bytes, text: bytes) -> bool:
    budget.copy(len(suffix))
    return text.endswith(suffix)


def trim_prefix(budget: Budget, prefix: bytes, text: bytes) -> bytes:
    budget.copy(len(prefix))
    return bytes(text).removeprefix(prefix)


def trim_suffix(budget: Budget, suffix: bytes, text: bytes) -> bytes:
    budget.copy(len(suffix))
    return bytes(text).removesuffix(suffix)


def trunc(_: Budget, length: int, text: bytes) -> bytes:
    return text[length:] if length < 0 else text[:length]


def sha256sum(budget: Budget, text: bytes) -> bytes:
    budget.copy(len(text))
    return hashlib.sha256(text).hexdigest().encode()


def b64dec(budget: Budget, text: bytes) -> bytes:
    budget.scan(len(text))
    digits = text.translate(None, b"\r\n")
    try:
        if len(digits) % 4 or digits.endswith(b"==="):  # Not every Python refuses excess padding.
            raise binascii.Error
        return base64.b64decode(digits, validate=True)
    except binascii.Error:
        message = "b64dec was given text that is not base64. A value from a Secret is decoded already"
        raise ExecError(message) from None


def to_string(budget: Budget, value: Value) -> bytes:
    """Nil gives an empty string, where Helm would write <nil> into the file."""
    text = values.as_string(value)
    return bytes(text) if isinstance(text, bytes) else b"" if value is None else printf.sprint(budget, value)
