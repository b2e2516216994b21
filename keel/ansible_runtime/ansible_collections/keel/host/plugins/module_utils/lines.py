"""Put a line, or a marked block, into a file's bytes. Every other byte stays."""

import codecs
import re
from typing import NamedTuple

from keel.errors import KeelError

_MARK = b"{mark}"


class Line(NamedTuple):
    text: bytes
    end: bytes


def with_line(old: bytes, line: bytes, match: str = "", *, present: bool = True) -> bytes:
    """The line takes the place of the first one that `match` finds, and the others go. Failing that, it comes last."""
    if not line or re.search(rb"[\r\n]", line):
        raise _invalid("line must be one line, and not empty. For several, use the type block.")
    if line.startswith(codecs.BOM_UTF8):
        raise _invalid("line starts with a byte order mark, which belongs to a file. Remove it.")
    bom, lines = split(old)
    found = matching(lines, line, match)
    if not present:
        return bom + join(_without(lines, found))
    if not found:
        return bom + join(_appended(lines, [Line(line, newline_of(lines))]))
    if all(lines[index].text == line for index in found):
        return old
    lines[found[0]] = Line(line, lines[found[0]].end)
    return bom + join(_without(lines, found[1:]))


def matching(lines: list[Line], line: bytes, match: str) -> list[int]:
    pattern = _compile(match)
    return [
        index
        for index, each in enumerate(lines)
        if each.text == line or (pattern and pattern.search(each.text.decode(errors="surrogateescape")))
    ]


def with_block(old: bytes, content: bytes, marker: bytes, *, path: str, present: bool = True) -> bytes:
    """The block stays where it is, or comes last. In a file with CRLF, it gets CRLF."""
    begin, end = markers(marker)
    if any(each.strip() in (begin, end) for each in content.split(b"\n")):
        raise _invalid("content holds one of the block's own marker lines. Remove it, or choose another marker.")
    bom, lines = split(old)
    spans = spans_of(lines, begin, end, path)
    rest = _without(lines, [index for span in spans for index in span])
    if not present:
        return bom + join(rest)
    newline = lines[spans[0].start].end if spans else newline_of(lines)
    if content and not content.endswith(b"\n"):
        content += b"\n"
    if newline == b"\r\n":
        content = re.sub(rb"\r?\n", newline, content)
    body = Line(content, b"")
    if not spans:
        return bom + join(_appended(lines, [Line(begin, newline), body, Line(end, newline)]))
    start, last = spans[0][0], spans[0][-1]
    return bom + join([*rest[:start], lines[start], body, lines[last], *rest[start:]])


def markers(marker: bytes) -> tuple[bytes, bytes]:
    if not marker.strip() or re.search(rb"[\r\n]", marker):
        raise _invalid("marker must be one line, and not empty. Give the block a name.")
    form = (marker if _MARK in marker else b"# " + _MARK + b" keel " + marker).strip()
    return form.replace(_MARK, b"BEGIN"), form.replace(_MARK, b"END")


def spans_of(lines: list[Line], begin: bytes, end: bytes, path: str) -> list[range]:
    marks = [(index, text) for index, each in enumerate(lines) if (text := each.text.strip()) in (begin, end)]
    spans = []
    for position in range(0, len(marks), 2):
        pair = marks[position : position + 2]
        if [text for _, text in pair] != [begin, end]:  # A guess at where the block ends could delete others' lines.
            message = f"{path} has a marker of this block without its pair, on line {pair[0][0] + 1}. Mend it by hand."
            raise KeelError(reason="UnpairedMarker", message=message)
        spans.append(range(pair[0][0], pair[1][0] + 1))
    return spans


def _compile(match: str) -> re.Pattern[str] | None:
    try:
        return re.compile(match) if match else None
    except (re.error, OverflowError) as error:
        raise _invalid(f"match is not a regular expression: {error}. Correct it.") from None


def split(content: bytes) -> tuple[bytes, list[Line]]:
    """Return any byte order mark, and the lines after it."""
    text = content.removeprefix(codecs.BOM_UTF8)
    *whole, last = text.split(b"\n")
    lines = [Line(each[:-1], b"\r\n") if each.endswith(b"\r") else Line(each, b"\n") for each in whole]
    return content[: len(content) - len(text)], [*lines, Line(last, b"")] if last else lines


def newline_of(lines: list[Line]) -> bytes:
    return b"\r\n" if lines and lines[0].end == b"\r\n" else b"\n"


def _appended(lines: list[Line], new: list[Line]) -> list[Line]:
    gap = [Line(b"", newline_of(lines))] if lines and not lines[-1].end else []
    return [*lines, *gap, *new]


def _without(lines: list[Line], indexes: list[int]) -> list[Line]:
    unwanted = set(indexes)
    return [each for index, each in enumerate(lines) if index not in unwanted]


def join(lines: list[Line]) -> bytes:
    return b"".join(each.text + each.end for each in lines)


def _invalid(message: str) -> KeelError:
    return KeelError(reason="InvalidParam", message=message)
