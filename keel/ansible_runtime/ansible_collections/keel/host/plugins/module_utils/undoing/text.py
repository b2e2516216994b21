"""A line or a block is known by its digest, so no note holds what a config wrote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from keel.host import notebook
from keel.host.notebook import Note

from .. import lines
from ..lines import Line


class LostError(Exception):
    """What the edit replaced was not kept, as it may have been a Secret."""


@dataclass(frozen=True)
class LineEdit:
    line: bytes
    match: str
    present: bool

    def subjects(self, place: str) -> tuple[str, str]:
        """Two configs mean the same setting if they have the same `match`, or the same line."""
        return f"line:{notebook.digest(self.match or self.line)}:{place}", f"line:{notebook.digest(self.line)}:{place}"

    def want(self, place: str) -> None:
        notebook.current.want(*self.subjects(place))

    def keep(self, place: str, old: bytes) -> None:
        book, (subject, alias) = notebook.current, self.subjects(place)
        _, before = lines.split(old)
        indexes = lines.matching(before, self.line, self.match)
        hidden = place in book.page.hidden
        found = _displaced(before, indexes, lambda text: hidden or (book.page.sensitive and text == self.line))
        digests, ours = {each["digest"] for each in found["lines"]}, set[str]()
        for note in book.of_kind("line").values():  # An earlier revision's line stands for what that one replaced.
            if note.path == place and (earlier := digests & set(_written(note)["digests"])):
                others = [each for each in found["lines"] if each["digest"] not in earlier]
                found, digests, ours = (
                    note.found | {"lines": note.found["lines"] + others},
                    digests - earlier,
                    ours | earlier,
                )
        # The earlier line counts too, since a rollback may bring it back.
        written = sorted({*ours, notebook.digest(self.line) if self.present else ""})
        index = indexes[0] if indexes else len(before)
        left = {"digests": written, "index": index, "after": _anchor(before, index)}
        book.keep(subject, found, left=left, path=place, alias=alias)


@dataclass(frozen=True)
class BlockEdit:
    marker: bytes

    def subject(self, place: str) -> str:
        return f"block:{notebook.digest(lines.markers(self.marker)[0])}:{place}"

    def want(self, place: str) -> None:
        notebook.current.want(self.subject(place))

    def keep(self, place: str, old: bytes) -> None:
        book, (_, before), marks = notebook.current, lines.split(old), lines.markers(self.marker)
        indexes = [index for span in lines.spans_of(before, *marks, place) for index in span]
        found = _displaced(before, indexes, lambda _: book.page.sensitive or place in book.page.hidden)
        book.keep(self.subject(place), found, left=list(map(notebook.digest, marks)), path=place)


def without_line(content: bytes, note: Note) -> bytes:
    bom, now = lines.split(content)
    written = _written(note)
    ours = _own_occurrence(now, written)
    if not ours and "" not in written["digests"]:
        return content  # Someone else has changed it since, and their edit stays.
    others = {notebook.digest(each.text) for index, each in enumerate(now) if index not in ours}
    missing = [each for each in note.found["lines"] if each["digest"] not in others]
    return bom + _put_back(now, ours, missing, note.found["unended"])


def without_block(content: bytes, note: Note) -> bytes:
    bom, now = lines.split(content)
    texts = {notebook.digest(each.text.strip()): each.text.strip() for each in now}
    begin, end = (texts.get(each, b"\n") for each in note.left)  # No line is a line break.
    ours = [index for span in lines.spans_of(now, begin, end, note.path) for index in span]
    return bom + _put_back(now, ours, note.found["lines"], note.found["unended"])


def _written(note: Note) -> dict[str, Any]:
    """Return the digests of a config's line, and where it was put. An earlier note has only the digests."""
    return note.left if isinstance(note.left, dict) else {"digests": note.left, "index": 0, "after": None}


def _anchor(text: Sequence[Line], index: int) -> str:
    return notebook.digest(text[index - 1].text) if index else ""


def _own_occurrence(now: Sequence[Line], written: dict[str, Any]) -> list[int]:
    """An edit leaves one such line, so any more are others'. Ours is the first after the line that it followed."""
    alike = [index for index, each in enumerate(now) if notebook.digest(each.text) in written["digests"]]
    anchored = [index for index in range(len(now)) if _anchor(now, index) == written["after"]]
    starts = [index for index in anchored if index in alike] or anchored
    start = min(starts, key=lambda index: abs(index - written["index"]), default=len(now))
    following = [index for index in alike if index >= start]
    return (following or sorted(alike, key=lambda index: abs(index - written["index"])))[:1]


def _displaced(before: Sequence[Line], indexes: Sequence[int], hide: Callable[[bytes], bool]) -> dict[str, Any]:
    found = [
        {
            "index": index,
            "after": _anchor(before, index),
            "digest": notebook.digest(before[index].text),
            "text": None if hide(before[index].text) else before[index].text.decode(errors="surrogateescape"),
            "end": before[index].end.decode(),
        }
        for index in indexes
    ]
    return {"lines": found, "unended": bool(before) and not before[-1].end}


def _put_back(now: list[Line], ours: Sequence[int], displaced: Sequence[dict[str, Any]], unended: bool) -> bytes:
    """The first displaced line takes the place of ours. Each other one goes after the line that it used to follow."""
    known = {notebook.digest(each.text): each.text for each in now}
    result = [each for index, each in enumerate(now) if index not in ours]
    at_the_end = len(now) - 1 in ours
    for number, each in enumerate(displaced):
        text = known.get(each["digest"]) if each["text"] is None else each["text"].encode(errors="surrogateescape")
        if text is None:
            raise LostError
        anchors = [index + 1 for index, line in enumerate(result) if notebook.digest(line.text) == each["after"]]
        place = min(anchors, key=lambda index: abs(index - each["index"]), default=min(each["index"], len(result)))
        place = ours[0] if ours and not number else place
        at_the_end |= place == len(result)
        result.insert(place, Line(text, each["end"].encode()))
    result[:-1] = [Line(each.text, each.end or lines.newline_of(result)) for each in result[:-1]]
    if result and unended and at_the_end:
        result[-1] = Line(result[-1].text, b"")
    return lines.join(result)
