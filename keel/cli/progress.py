"""A line on a terminal's stderr that says what is being waited for."""

import sys
from typing import TYPE_CHECKING

from keel import terminal
from keel.cli import output

if TYPE_CHECKING:
    from rich.live import Live


class ProgressLine:
    """Shows a spinner and a text, but only if stderr is a terminal."""

    def __init__(self) -> None:
        self._live: Live | None = None

    def show(self, text: str) -> None:
        self.clear()
        if not output.is_terminal(sys.stderr):
            return
        # Slow to import, and of no use to a script.
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console = Console(stderr=True, force_terminal=True, color_system=None)
        spinner = Spinner(
            "dots" if console.encoding.startswith("utf") else "simpleDots", Text(terminal.printable(text))
        )
        self._live = Live(spinner, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._live.start()
        console.show_cursor()  # rich hides it, and a signal that ends the command would leave it so.
        self._live.refresh()

    def clear(self) -> None:
        """Take the line away, as is needed before anything else is printed."""
        if self._live is not None:
            self._live.stop()
            self._live = None
