"""The only errors that parsing or running a template raises."""

from collections.abc import Sequence


class TemplateError(Exception):
    """A fault at `position`, an offset into the template's text."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.position = position


class ParseError(TemplateError):
    """The text is not a template."""


class ExecError(TemplateError):
    """The template does not fit its data. Functions raise this too; the executor fills in the position."""


class BlockError(ParseError):
    """Every action is well formed, but they do not pair up."""


class TooComplexError(ParseError):
    """The text is past a limit."""


class UnknownNameError(TemplateError):
    """`name` was looked for among `known`."""

    def __init__(self, message: str, name: str, known: Sequence[str], position: int = 0) -> None:
        super().__init__(message, position)
        self.name = name
        self.known = known


class UndefinedError(UnknownNameError, ParseError):
    """A function or a variable does not exist."""


class MissingFieldError(UnknownNameError, ExecError):
    """A struct has no such field."""


class MissingKeyError(UnknownNameError, ExecError):
    """A map has no such key."""


class MissingTemplateError(UnknownNameError, ExecError):
    """No template is defined with that name."""


def excerpt(text: str, length: int = 60) -> str:
    """Return a piece of a template, short and printable enough for a one-line message."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:length])
    return f"{shown}..." if len(text) > length else shown
