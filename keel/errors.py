"""The errors that Keel shows to people."""

import difflib
from collections.abc import Iterable

FieldPath = tuple[str | int, ...]


class KeelError(Exception):
    """A fault with a CamelCase reason for programs, and a one-line message for people."""

    def __init__(self, *, reason: str, message: str, step: str = "", detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail
        """What the host printed, if it may be shown."""
        self.step = step
        self.reason = reason
        self.message = message

    def in_step(self, name: str) -> "KeelError":
        """Return the same fault as one of this step. The one step of a config with a type has no name."""
        message = f"Step {name}: {self.message}"
        return KeelError(reason=self.reason, message=message, step=name, detail=self.detail) if name else self


class InputError(KeelError):
    """Something that a user wrote is wrong. `field` leads to it from the top of the document."""

    def __init__(self, *, reason: str, message: str, field: FieldPath = (), step: str = "") -> None:
        super().__init__(reason=reason, message=message, step=step)
        self.field = field

    def reworded(self, message: str) -> "InputError":
        """Return the same fault with another message."""
        return InputError(reason=self.reason, message=message, field=self.field, step=self.step)


class CancelledError(Exception):
    """Keel was told to stop. The work in hand has no result, and the journal holds what is still pending."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` is most likely a misspelling of."""
    by_folded = {each.casefold(): each for each in known}
    matches = difflib.get_close_matches(name.casefold()[:100], by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them."""
    names = sorted(known)
    if match := nearest(name, names):
        return f'Did you mean "{match}"?'
    return f"Use one of: {', '.join(names)}." if names else "Remove it."
