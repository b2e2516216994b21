"""Checks and conversions of params that several types share."""

import re

from keel.errors import KeelError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")  # Each role's meta/keel.yml has it too.


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def require_name(param: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise invalid(f"{param} cannot be {name[:80]!r}. Use letters, digits, dots, hyphens and underscores.")


def invalid(message: str) -> KeelError:
    return KeelError(reason="InvalidParam", message=message)
