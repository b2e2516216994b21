"""Results go to stdout and all else to stderr. Only a terminal gets colour or progress."""

import enum
import json
import os
import sys
from collections.abc import Iterable
from typing import TextIO

import click

from keel import terminal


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


def result(text: str, *, label: str = "", colour: str | None = None) -> None:
    """Print a line of the result. The colour goes on the label, or on the text if there is no label."""
    _write(sys.stdout, label, text, colour)


def result_json(value: object) -> None:
    _write(sys.stdout, "", json.dumps(value, indent=2, default=str), None)


def diff(text: str) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in text.removesuffix("\n").split("\n"):
        result(line, colour=colours.get(line[:1]))


def error(message: str) -> None:
    _write(sys.stderr, "error:", message, "red")


def warning(message: str) -> None:
    _write(sys.stderr, "warning:", message, "yellow")


def problems(errors: Iterable[str], warnings: Iterable[str] = ()) -> None:
    for message in errors:
        error(message)
    for message in warnings:
        warning(message)


def note(message: str) -> None:
    _write(sys.stderr, "note:", message, "cyan")


def detail(text: str) -> None:
    """Print the long form of the error just shown."""
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        _write(sys.stderr, "", f"  {line}", None)


def _write(stream: TextIO, label: str, text: str, colour: str | None) -> None:
    # A pipe often ends at a terminal too. JSON and YAML have escaped these characters already.
    parts = [terminal.printable(each) for each in ([label, text] if label else [text])]
    if colour and is_terminal(stream) and not os.environ.get("NO_COLOR"):
        parts[0] = click.style(parts[0], fg=colour)
    stream.write(" ".join(parts) + "\n")
    stream.flush()
