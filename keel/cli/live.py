"""A view that `--watch` draws again in place, on a terminal."""

import contextlib
import os
import signal
import sys
import termios
from collections.abc import Callable, Sequence
from typing import Any, Self

import click

from keel.cli import layout, output

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def is_possible(output_format: str) -> bool:
    return output_format == "text" and output.is_terminal(sys.stdout)


class View:
    """Shows what a function prints, cut to the screen. When the block ends, the last view is printed whole."""

    def __init__(self) -> None:
        self._draw: Callable[[], None] | None = None
        self._footer = self._warning = ""
        self._lines: list[str] = []
        self._size = output.size(sys.stdout)
        self._was_stopped = False
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._undo.callback(signal.signal, signal.SIGCONT, signal.signal(signal.SIGCONT, self._resumed))
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(number) == signal.SIG_DFL:
                self._undo.callback(signal.signal, number, signal.signal(number, self._terminated))
        self._stop_echo()
        return self

    def __exit__(self, *_: object) -> None:
        with self._undo:
            self._replace([])
            if self._draw:
                self._draw()

    def show(self, draw: Callable[[], None], footer: str = "") -> None:
        """Replace the view. The footer stays on the screen however long the view is."""
        self._draw, self._footer, self._warning = draw, footer, ""
        self._refresh()

    def discard(self) -> None:
        """Leave nothing behind when the block ends."""
        self._draw = None

    def warn(self, message: str) -> None:
        """Add a warning, which lasts until the next view."""
        self._warning = message
        self._refresh()

    def _refresh(self) -> None:
        width, height = output.size(sys.stdout)
        with output.captured() as body:
            if self._draw:
                self._draw()
        with output.captured() as foot:
            if self._footer:
                output.message(self._footer)
            if self._warning:
                output.message(self._warning, label="warning:", colour="yellow")
        room = height - 1  # The cursor needs a row, and cannot go back to one that has scrolled away.
        if _height([*body, *foot], width) > room:
            more = "... {} more lines. Ctrl-C prints them all."
            kept = _top(body, width, room - _height([more.format(len(body)), *foot], width))
            body = [*kept, more.format(len(body) - len(kept))]
        self._replace(_top([*body, *foot], width, room))

    def _replace(self, lines: list[str]) -> None:
        size = output.size(sys.stdout)
        if self._lines and (size != self._size or self._was_stopped):
            erase = _CLEAR_SCREEN  # Terminals differ in where a resize leaves the old rows.
        elif lines == self._lines:
            return
        else:
            erase = f"\r\x1b[{_height(self._lines, size.columns)}A\x1b[J" if self._lines else ""
        self._lines, self._size, self._was_stopped = lines, size, False
        sys.stdout.write(erase + "".join(f"{line}\n" for line in lines))
        sys.stdout.flush()

    def _resumed(self, *_: object) -> None:
        self._was_stopped = True
        self._stop_echo()

    def _terminated(self, number: int, _: object) -> None:
        """Restore the terminal and the signal's default action, and then die of that signal."""
        self._undo.close()
        signal.raise_signal(number)

    def _stop_echo(self) -> None:
        """Keep a pressed key from moving the cursor. A background job that tried this would be stopped."""
        with contextlib.suppress(OSError, termios.error):
            if os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp():
                modes = termios.tcgetattr(sys.stdout)
                self._undo.callback(_set_modes, list(modes))
                modes[3] &= ~termios.ECHO
                _set_modes(modes)


def _set_modes(modes: list[Any]) -> None:
    with contextlib.suppress(OSError, termios.error):
        if os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp():
            termios.tcsetattr(sys.stdout, termios.TCSANOW, modes)


def _height(lines: Sequence[str], width: int) -> int:
    return sum(layout.height(click.unstyle(line), width) for line in lines)


def _top(lines: Sequence[str], width: int, room: int) -> list[str]:
    """Return the first lines, as many as fit in so many rows."""
    for index, line in enumerate(lines):
        if (room := room - _height([line], width)) < 0:
            return list(lines[:index])
    return list(lines)
