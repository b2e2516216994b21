"""A command on a pseudo-terminal, and the screen that an emulator makes of its output."""

import os
import pty
import select
import subprocess
import sys
import termios

import pyte

# A session's leader takes the terminal as its own, and then gets Ctrl-C and resizes from the kernel.
_LOGIN = ["setsid", "--ctty"]
_KEEL = (sys.executable, "-m", "keel")


class Terminal:
    def __init__(self, *arguments, program=_KEEL, columns=80, rows=24, **variables):
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self.sent = b""
        self._stream = pyte.ByteStream(self.screen)
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(self._ours, (rows, columns))
        self._stream.feed(b"$ keel\r\n")
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "", "PYTHONUTF8": "1"} | variables
        argv = [*_LOGIN, *program, *map(str, arguments)]
        self.process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def lines(self):
        """Return the rows that have scrolled away, and then those on the screen."""
        rows = [*self.screen.history.top, *(self.screen.buffer[each] for each in range(self.screen.lines))]
        texts = ("".join(row[each].data for each in range(self.screen.columns)).rstrip() for row in rows)
        return "\n".join(texts).rstrip().split("\n")

    @property
    def text(self):
        return " ".join(" ".join(self.lines).split())

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._ours)[3] & termios.ECHO)

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        termios.tcsetwinsize(self._ours, (rows, columns))

    def until(self, condition):
        while not condition():
            assert self._read(), "\n".join(["The command has ended:", *self.lines])

    def finish(self):
        """Return the exit code."""
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        assert select.select([self._ours], [], [], 60)[0], "\n".join(["The screen stays at:", *self.lines])
        try:
            chunk = os.read(self._ours, 65536)
        except OSError:  # Linux ends a terminal's output with EIO.
            return False
        self.sent += chunk
        self._stream.feed(chunk)
        return True
