"""Results go to stdout and all else to stderr. Only a terminal gets colour, progress or wrapped lines."""

import contextlib
import enum
import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

import click

from keel import terminal
from keel.cli import layout

_USUAL_SIZE = os.terminal_size((80, 24))
_DEEPEST_HANG = 12
_captures: list[list[str]] = []


class ExitCode(enum.IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    DIFFERS = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def exit_with(*, bad_input: bool, failed: bool = False, differs: bool = False) -> None:
    """End the command with the code of the gravest thing that happened, if anything did."""
    for happened, code in ((bad_input, ExitCode.BAD_INPUT), (failed, ExitCode.FAILED), (differs, ExitCode.DIFFERS)):
        if happened:
            raise click.exceptions.Exit(code)


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def size(stream: TextIO) -> os.terminal_size:
    """Return the terminal's size. A serial line or a container's terminal may have none, and gets the usual one."""
    with contextlib.suppress(OSError):
        if all(found := os.get_terminal_size(stream.fileno())):
            return found
    return _USUAL_SIZE


def width() -> int | None:
    """Return the columns that results have to fit, or None if they do not go to a terminal."""
    return size(sys.stdout).columns if sys.stdout.isatty() else None


@contextlib.contextmanager
def captured() -> Iterator[list[str]]:
    """Collect the lines that would go to a terminal, and print nothing."""
    _captures.append([])
    try:
        yield _captures[-1]
    finally:
        _captures.pop()


def message(text: str, *, label: str = "", colour: str | None = None, indent: str = "") -> None:
    """Print a result that is prose. It is one line in a pipe, and wraps at words on a terminal."""
    _say(sys.stdout, label, text, colour, indent)


def styled(text: str, colour: str | None, stream: TextIO) -> str:
    return click.style(text, fg=colour) if colour and is_terminal(stream) and not os.environ.get("NO_COLOR") else text


def result(text: str, *, label: str = "", colour: str | None = None) -> None:
    """Print a line of the result, unwrapped. The colour goes on the label, or on the text if there is no label."""
    _write(sys.stdout, label, text, colour)


def result_json(value: object) -> None:
    _write(sys.stdout, "", json.dumps(value, indent=2, default=str), None)


def diff(text: str) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in text.removesuffix("\n").split("\n"):
        result(line, colour=colours.get(line[:1]))


def error(message: str) -> None:
    _say(sys.stderr, "error:", message, "red")


def warning(message: str) -> None:
    _say(sys.stderr, "warning:", message, "yellow")


def problems(errors: Iterable[str], warnings: Iterable[str] = ()) -> None:
    for message in errors:
        error(message)
    for message in warnings:
        warning(message)


def note(message: str) -> None:
    _say(sys.stderr, "note:", message, "cyan")


def detail(text: str) -> None:
    """Print what belongs below the error or note just shown, unwrapped."""
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        _write(sys.stderr, "", f"  {line}", None)


def command(text: str, stream: TextIO) -> None:
    """Print an indented command to paste. On a terminal a long one is continued with a backslash."""
    text = terminal.printable(text)
    _emit(stream, "\n".join(layout.command(text, size(stream).columns, "  ")) if stream.isatty() else f"  {text}")


def _say(stream: TextIO, label: str, text: str, colour: str | None, indent: str = "") -> None:
    if not stream.isatty():
        _write(stream, label and indent + label, text if label else indent + text, colour)
        return
    label = terminal.printable(label)
    first = indent + (label and f"{label} ")
    hang = layout.cells(first) if label and layout.cells(label) < _DEEPEST_HANG else len(indent) + (4 if label else 2)
    lines = layout.wrap(terminal.printable(text), size(stream).columns, first, " " * hang)
    if word := label.strip():
        lines[0] = lines[0].replace(word, styled(word, colour, stream), 1)
    _emit(stream, "\n".join(line if label else styled(line, colour, stream) for line in lines))


def _write(stream: TextIO, label: str, text: str, colour: str | None) -> None:
    # A pipe often ends at a terminal too. JSON and YAML have escaped these characters already.
    first, *rest = (terminal.printable(each) for each in ([label, text] if label else [text]))
    _emit(stream, " ".join([styled(first, colour, stream), *rest]))


def _emit(stream: TextIO, text: str) -> None:
    if not _captures:
        stream.write(text + "\n")
        stream.flush()
    elif stream.isatty():
        _captures[-1] += text.split("\n")
