"""Find and edit lines in a file's bytes. Every other byte stays.

Any encoding that extends ASCII works, and a UTF-8 byte order mark stays. If `before` first matches between a pair of
BEGIN and END comments, new text goes above the pair. Blocks whose own content matches `before` keep their order.
"""

import array
import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from keel.builtin.shared import params
from keel.errors import KeelError

_END = b"# END keel "


class Lines:
    """A file's lines after any byte order mark. Only their offsets are held, since a file can have millions."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._starts = array.array("I", [len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0])
        self._starts = array.array("I", itertools.accumulate(map(len, self._stream()), initial=self._starts[0]))
        self.newline = b"\r\n" if self and self.end(0) == b"\r\n" else b"\n"
        self.unended = bool(self) and not content.endswith(b"\n")

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __iter__(self) -> Iterator[bytes]:
        return map(_without_end, self._stream())

    def text(self, index: int) -> bytes:
        return _without_end(self.content[self._starts[index] : self._starts[index + 1]])

    def end(self, index: int) -> bytes:
        return self.content[self._starts[index] + len(self.text(index)) : self._starts[index + 1]]

    def edited(self, removed: Iterable[int], added: Mapping[int, bytes]) -> bytes:
        """Return the file without some lines, and with text added above others. `len(self)` stands for its end."""
        gone = bytearray(len(self) + 1)
        for index in removed:
            gone[index] = 1
        result, view, position = io.BytesIO(), memoryview(self.content), 0
        result.write(view[: self._starts[0]])
        for stop in sorted({*added, len(self)}):
            for kept in re.compile(rb"\0+").finditer(gone, position, stop):
                result.write(view[self._starts[kept.start()] : self._starts[kept.end()]])
            if stop == len(self) and added.get(stop) and self.unended and not gone[stop - 1]:
                result.write(self.newline)
            result.write(added.get(stop, b""))
            position = stop
        return result.getvalue()

    def _stream(self) -> io.BytesIO:
        stream = io.BytesIO(self.content)
        stream.seek(self._starts[0])
        return stream


def limit_of(lines: Lines, before: str, own: Sequence[range] = (), content: bytes = b"") -> int:
    """Return how many lines lie above the first that `before` finds outside the config's own block.

    If that is in another's block, the limit is above the block: its next run would remove what is put in it.
    Once a block whose own `content` matches is in the file, it ignores other blocks, or two would swap for ever.
    """
    if not (pattern := pattern_of("before", before)):
        return len(lines)
    blocks, established = _marked_blocks(lines), own and any(finds(pattern, text) for text in Lines(content))
    for index, text in enumerate(lines):
        if finds(pattern, text) and not any(index in span for span in own):
            around = [span.start for span in blocks if index in span]
            if not (around and established):
                return min(around, default=index)
    return len(lines)


def _marked_blocks(lines: Lines) -> list[range]:
    """Return what lies between two comments that differ only in BEGIN and END, as Keel's and Ansible's markers do."""
    opened, blocks = dict[bytes, int](), []
    for index, text in enumerate(map(bytes.strip, lines) if b"BEGIN" in lines.content else ()):
        if text in opened:  # To name another's END marker is to ask for a position inside.
            blocks.append(range(opened.pop(text), index + text.startswith(_END)))
        elif b"BEGIN" in text and not text[:1].isalnum():
            opened[text.replace(b"BEGIN", b"END", 1)] = index
    return blocks


def require_text(content: bytes, path: str) -> None:
    """Refuse a file whose lines are not what lies between its LF bytes."""
    if encoding := wide_encoding(content):
        raise not_text(f"{path} is {encoding}", "Convert it to UTF-8")
    if b"\0" in content:
        raise not_text(f"{path} holds a NUL byte, so it is binary, UTF-16 or UTF-32", "Convert it to UTF-8 text")
    if content.count(b"\r") - content.count(b"\r\n") >= max(content.count(b"\n"), 1):
        raise not_text(f"The lines of {path} end in CR alone", "Convert them to LF or CRLF")


def wide_encoding(content: bytes) -> str:
    """Return the encoding that a byte order mark names, unless that is UTF-8."""
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "UTF-32"
    return "UTF-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ""


def pattern_of(name: str, pattern: str) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if pattern else None
    except (re.error, OverflowError) as error:
        raise params.invalid(f"{name} is not a regular expression: {error}. Correct it.") from None


def finds(pattern: re.Pattern[str] | None, text: bytes) -> bool:
    return pattern is not None and pattern.search(text.decode(errors="surrogateescape")) is not None


def _without_end(line: bytes) -> bytes:
    return line[:-2] if line.endswith(b"\r\n") else line.removesuffix(b"\n")


def not_text(cause: str, fix: str) -> KeelError:
    return KeelError(reason="FileNotText", message=f"{cause}, which Keel cannot edit. {fix}, or use the type file.")
