"""The type block: keep a marked block of lines in a file that others own."""

import array
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keel.builtin.shared import edits, params
from keel.builtin.shared.edits import line_notes, lines
from keel.builtin.shared.edits.lines import Lines
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.state import revert_notes
from keel.state.revert_notes import Note

_MARK = b"{mark}"


def ensure(report: Report, *, content: str, marker: str, before: str, **options: Any) -> None:
    present = options["state"] == "present"
    edit = BlockEdit(params.as_bytes(marker), before, params.as_bytes(content), present, options["path"])
    edits.ensure(report, edit, **options)


def revert(content: bytes, notes: Sequence[Note]) -> tuple[bytes, bool]:
    return line_notes.one_by_one(_without_block, content, notes)


def _without_block(content: bytes, note: Note) -> bytes:
    """Return the file without the config's block, and with the one that it replaced."""
    now = Lines(content)
    marks = {mark: text for text in map(bytes.strip, now) if (mark := revert_notes.digest(text)) in note.left}
    begin, end = (marks.get(each, b"\n") for each in note.left[:2])  # No line is a line break.
    ours = array.array("I", itertools.chain(*spans_of(now, begin, end, note.path)))
    if not ours:
        lines.require_text(content, note.path)
    return line_notes.put_back(now, line_notes.positions_of(now, note), ours, note.found, in_place=not note.left[2:])


@dataclass(frozen=True)
class BlockEdit:
    marker: bytes
    before: str = ""
    content: bytes = b""
    present: bool = True
    path: str = ""

    def apply(self, old: bytes) -> bytes:
        """Return the file with the block where it is, unless that is below `before`, or else last. It follows CRLF."""
        content, (begin, end) = self.content, markers(self.marker)
        if any(each.strip() in (begin, end) for each in content.split(b"\n")):
            message = "content holds one of the block's own marker lines. Remove it, or choose another marker."
            raise params.invalid(message)
        was = Lines(old)
        spans = spans_of(was, begin, end, self.path)
        lines.require_text(was.edited(itertools.chain(*spans), {}) if spans else old, self.path)
        limit = lines.limit_of(was, self.before, spans, content)
        if not self.present:
            return was.edited(itertools.chain(*spans), {})
        if spans and spans[0].start < limit:
            position, last = spans[0].start, spans[0][-1]
            newline, begin, end = was.end(position), was.text(position), was.text(last) + was.end(last)
        else:
            position, newline, end = limit, was.newline, end + was.newline
        if content and not content.endswith(b"\n"):
            content += b"\n"
        if newline == b"\r\n":
            content = re.sub(rb"\r?\n", newline, content)
        return was.edited(itertools.chain(*spans), {position: begin + newline + content + end})

    def subject(self, realpath: str) -> str:
        return f"block:{revert_notes.digest(markers(self.marker)[0])}:{realpath}"

    def want(self, realpath: str) -> None:
        revert_notes.current.want(self.subject(realpath))

    def keep(self, realpath: str, old: bytes) -> None:
        noted, was, marks = revert_notes.current, Lines(old), markers(self.marker)
        spans = spans_of(was, *marks, realpath)
        indexes = array.array("I", itertools.chain(*spans))
        hidden = noted.data.sensitive or realpath in noted.data.hidden
        found = line_notes.displaced_lines(was, indexes, lambda _: hidden)
        left = list(map(revert_notes.digest, marks))
        earlier = noted.data.notes.get(self.subject(realpath))
        limit = lines.limit_of(was, self.before, spans, self.content)
        if not spans or spans[0].start >= limit or (earlier and earlier.left[2:]):
            left.append("moved")  # It no longer marks the position of the block that was there before.
        noted.keep(self.subject(realpath), found, left=left, path=realpath)


def markers(marker: bytes) -> tuple[bytes, bytes]:
    if not marker.strip() or re.search(rb"[\r\n]", marker):
        raise params.invalid("marker must be one line, and not empty. Give the block a name.")
    form = (marker if _MARK in marker else b"# " + _MARK + b" keel " + marker).strip()
    return form.replace(_MARK, b"BEGIN"), form.replace(_MARK, b"END")


def spans_of(was: Lines, begin: bytes, end: bytes, path: str) -> list[range]:
    marks = [(index, text) for index, text in enumerate(map(bytes.strip, was)) if text in (begin, end)]
    spans = []
    for position in range(0, len(marks), 2):
        pair = marks[position : position + 2]
        if [text for _, text in pair] != [begin, end]:  # A guess at where the block ends could delete others' lines.
            message = f"{path} has a marker of this block without its pair, on line {pair[0][0] + 1}. Fix it by hand."
            raise KeelError(reason="UnpairedMarker", message=message)
        spans.append(range(pair[0][0], pair[1][0] + 1))
    return spans
