"""Put a line, or a marked block, into a file's bytes. Every other byte stays."""

import array
import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from keel.errors import KeelError

_MARK = b"{mark}"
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


def with_line(old: bytes, line: bytes, match: str = "", *, path: str, before: str = "", present: bool = True) -> bytes:
    """The line takes the place of the first one that `match` finds, and the others go. Failing that, it comes last."""
    if not line or re.search(rb"[\r\n]", line):
        raise _invalid("line must be one line, and not empty. For several, use the type block.")
    if line.startswith(codecs.BOM_UTF8):
        raise _invalid("line starts with a byte order mark, which belongs to a file. Remove it.")
    if _finds(_compile("before", before), line):
        raise _invalid("before matches line itself, which would then be added on every run. Narrow before.")
    require_text(old.replace(line, b"") if b"\0" in line else old, path)
    lines = Lines(old)
    limit = limit_of(lines, before)
    found = matching(lines, line, match, limit)
    if mixed := next((index + 1 for index in found if b"\r" in lines.text(index).rstrip(b"\r")), None):
        raise _not_text(f"Line {mixed} of {path} holds a CR, so it may be several lines", "Convert it to LF or CRLF")
    if not present:
        return lines.edited(found, {})
    if not found:
        return lines.edited((), {limit: line + lines.newline})
    if all(lines.text(index) == line for index in found):
        return old
    return lines.edited(found, {found[0]: line + lines.end(found[0])})


def matching(lines: Lines, line: bytes, match: str, limit: int) -> Sequence[int]:
    pattern, searched = _compile("match", match), enumerate(itertools.islice(lines, limit))
    return array.array("I", (index for index, text in searched if text == line or _finds(pattern, text)))


def limit_of(lines: Lines, before: str, own: Sequence[range] = (), content: bytes = b"") -> int:
    """Return how many lines lie above the first that `before` finds outside the config's own block.

    If that is in another's block, the limit is above the block: its next run would remove what is put in it.
    Once a block whose own `content` matches is in the file, it ignores other blocks, or two would swap for ever.
    """
    if not (pattern := _compile("before", before)):
        return len(lines)
    blocks, settled = _marked_blocks(lines), own and any(_finds(pattern, text) for text in Lines(content))
    for index, text in enumerate(lines):
        if _finds(pattern, text) and not any(index in span for span in own):
            around = [span.start for span in blocks if index in span]
            if not (around and settled):
                return min(around, default=index)
    return len(lines)


def _marked_blocks(lines: Lines) -> list[range]:
    """Return what lies between two comments that differ only in BEGIN and END, as Keel's and Ansible's markers do."""
    opened, blocks = dict[bytes, int](), []
    for index, text in enumerate(map(bytes.strip, lines) if b"BEGIN" in lines.content else ()):
        if text in opened:  # To name another's END marker is to ask for a place inside.
            blocks.append(range(opened.pop(text), index + text.startswith(_END)))
        elif b"BEGIN" in text and not text[:1].isalnum():
            opened[text.replace(b"BEGIN", b"END", 1)] = index
    return blocks


def with_block(
    old: bytes, content: bytes, marker: bytes, *, path: str, before: str = "", present: bool = True
) -> bytes:
    """The block stays where it is, unless that is below `before`. A new one comes last. With CRLF, it gets CRLF."""
    begin, end = markers(marker)
    if any(each.strip() in (begin, end) for each in content.split(b"\n")):
        raise _invalid("content holds one of the block's own marker lines. Remove it, or choose another marker.")
    lines = Lines(old)
    spans = spans_of(lines, begin, end, path)
    require_text(lines.edited(itertools.chain(*spans), {}) if spans else old, path)
    limit = limit_of(lines, before, spans, content)
    if not present:
        return lines.edited(itertools.chain(*spans), {})
    if spans and spans[0].start < limit:
        place, last = spans[0].start, spans[0][-1]
        newline, begin, end = lines.end(place), lines.text(place), lines.text(last) + lines.end(last)
    else:
        place, newline, end = limit, lines.newline, end + lines.newline
    if content and not content.endswith(b"\n"):
        content += b"\n"
    if newline == b"\r\n":
        content = re.sub(rb"\r?\n", newline, content)
    return lines.edited(itertools.chain(*spans), {place: begin + newline + content + end})


def markers(marker: bytes) -> tuple[bytes, bytes]:
    if not marker.strip() or re.search(rb"[\r\n]", marker):
        raise _invalid("marker must be one line, and not empty. Give the block a name.")
    form = (marker if _MARK in marker else b"# " + _MARK + b" keel " + marker).strip()
    return form.replace(_MARK, b"BEGIN"), form.replace(_MARK, b"END")


def spans_of(lines: Lines, begin: bytes, end: bytes, path: str) -> list[range]:
    marks = [(index, text) for index, text in enumerate(map(bytes.strip, lines)) if text in (begin, end)]
    spans = []
    for position in range(0, len(marks), 2):
        pair = marks[position : position + 2]
        if [text for _, text in pair] != [begin, end]:  # A guess at where the block ends could delete others' lines.
            message = f"{path} has a marker of this block without its pair, on line {pair[0][0] + 1}. Fix it by hand."
            raise KeelError(reason="UnpairedMarker", message=message)
        spans.append(range(pair[0][0], pair[1][0] + 1))
    return spans


def require_text(content: bytes, path: str) -> None:
    """Refuse a file whose lines are not what lies between its LF bytes."""
    if encoding := wide_encoding(content):
        raise _not_text(f"{path} is {encoding}", "Convert it to UTF-8")
    if b"\0" in content:
        raise _not_text(f"{path} holds a NUL byte, so it is binary, UTF-16 or UTF-32", "Convert it to UTF-8 text")
    if content.count(b"\r") - content.count(b"\r\n") >= max(content.count(b"\n"), 1):
        raise _not_text(f"The lines of {path} end in CR alone", "Convert them to LF or CRLF")


def wide_encoding(content: bytes) -> str:
    """Return the encoding that a byte order mark names, unless that is UTF-8."""
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "UTF-32"
    return "UTF-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ""


def _compile(name: str, pattern: str) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if pattern else None
    except (re.error, OverflowError) as error:
        raise _invalid(f"{name} is not a regular expression: {error}. Correct it.") from None


def _finds(pattern: re.Pattern[str] | None, text: bytes) -> bool:
    return pattern is not None and pattern.search(text.decode(errors="surrogateescape")) is not None


def _without_end(line: bytes) -> bytes:
    return line[:-2] if line.endswith(b"\r\n") else line.removesuffix(b"\n")


def _not_text(cause: str, fix: str) -> KeelError:
    return KeelError(reason="FileNotText", message=f"{cause}, which Keel cannot edit. {fix}, or use the type file.")


def _invalid(message: str) -> KeelError:
    return KeelError(reason="InvalidParam", message=message)
