"""The text of a file or of standard input, and positions in it."""

import functools
import itertools
import json
import os
import re
import sys
from dataclasses import dataclass

from keel.errors import InputError

MAX_BYTES = 16 * 2**20
STDIN = "-"

_BLOCK = 4096
_NEARBY = 500
# Joining files leaves their byte order marks where the documents meet.
_MARK_BETWEEN_DOCUMENTS = re.compile(r"^\ufeff(?=---|\{)|(?<=^---\n)\ufeff", re.MULTILINE)


class PositionedError(InputError):
    """A fault at a known character of a source, where no field path can lead."""

    def __init__(self, offset: int, *, reason: str, message: str) -> None:
        super().__init__(reason=reason, message=message)
        self.offset = offset


@dataclass(frozen=True)
class SourceText:
    name: str
    text: str
    is_built: bool = False
    """A tool wrote it, so a position in it leads to no file."""

    def position(self, offset: int) -> str:
        """Return FILE:LINE:COLUMN, or the name alone for text that nobody can open."""
        if self.is_built:
            return self.name
        column = offset - self.text.rfind("\n", 0, offset)
        return f"{self.name}:{self.line_number(offset)}:{column}"

    def line_number(self, offset: int) -> int:
        block = offset // _BLOCK
        return self._first_line_by_block[block] + self.text.count("\n", block * _BLOCK, offset)

    def line_at(self, offset: int) -> tuple[int, str]:
        """Return where the line that holds `offset` starts, and its text. Of a long line, only the part nearby."""
        before = self.text[max(0, offset - _NEARBY) : offset].rpartition("\n")[2]
        return offset - len(before), before + self.text[offset : offset + _NEARBY].partition("\n")[0]

    @functools.cached_property
    def _first_line_by_block(self) -> list[int]:
        breaks = (self.text.count("\n", start, start + _BLOCK) for start in range(0, len(self.text), _BLOCK))
        return list(itertools.accumulate(breaks, initial=1))


def display_name(path: str) -> str:
    return "<stdin>" if path == STDIN else os.fsencode(path).decode(errors="replace")


def read(path: str) -> SourceText:
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise unreadable(error) from None
    return decode(display_name(path), data)


def decode(name: str, data: bytes, *, is_built: bool = False) -> SourceText:
    if len(data) > MAX_BYTES:
        raise InputError(
            reason="InputTooLarge", message=f"the input is over {MAX_BYTES >> 20} MiB. Split it into several files."
        )
    try:  # A stray byte is kept, so that it spoils only its own document.
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        message = f"the text starts as {error.encoding.upper()} but breaks off at byte {error.start}. Save it as UTF-8."
        raise InputError(reason="InvalidEncoding", message=message) from None
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\ufeff" in text:
        text = _MARK_BETWEEN_DOCUMENTS.sub("", text)
    # kubectl ends the last line too, which decides whether a final block of text ends in a newline.
    return SourceText(name, text if text.endswith("\n") else text + "\n", is_built)


def unreadable(error: OSError) -> InputError:
    return InputError(
        reason="UnreadableInput", message=f"cannot be read: {error.strerror}. Check the path and its permissions."
    )
