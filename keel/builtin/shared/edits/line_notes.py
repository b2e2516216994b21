"""A line or a block is known by its digest, so no note holds what a config wrote."""

import array
import bisect
import collections
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from keel.builtin.shared.edits import lines
from keel.builtin.shared.edits.lines import Lines
from keel.state import revert_notes
from keel.state.revert_notes import Note

MOST_LINES = 20_000  # In one note, where each costs ten times its size.


class LostError(Exception):
    """What the edit replaced was not kept, or is damaged."""


@dataclass(frozen=True)
class LineEdit:
    line: bytes
    match: str
    present: bool
    before: str = ""

    def subjects(self, place: str) -> tuple[str, str]:
        """Two configs mean the same setting if they have the same `match` and `before`, or the same line."""
        setting = revert_notes.digest(self.match or self.line) + (self.before and revert_notes.digest(self.before))
        return f"line:{setting}:{place}", f"line:{revert_notes.digest(self.line)}:{place}"

    def want(self, place: str) -> None:
        noted = revert_notes.current
        noted.want(*self.subjects(place))
        for note in noted.of_kind("line").values() if noted.data.secrets else ():
            for each in note.found["lines"]:  # An earlier release kept a line that had the Secret in it.
                if noted.data.holds_secret(each["text"] or ""):
                    each["text"] = None
                    noted.save()

    def keep(self, place: str, old: bytes) -> None:
        noted, (subject, alias), was = revert_notes.current, self.subjects(place), Lines(old)
        limit = lines.limit_of(was, self.before)
        indexes = lines.matching(was, self.line, self.match, limit)
        texts = {self.line, *map(was.text, indexes[:MOST_LINES])}
        below = collections.Counter(text for text in itertools.islice(was, limit, None) if text in texts)
        hidden = place in noted.data.hidden
        found = _displaced(was, indexes, lambda text: hidden or (noted.data.sensitive and text == self.line))
        for each, index in zip(found["lines"], indexes, strict=False):
            each["below"] = below[was.text(index)]
        digests, ours, added = {each["digest"] for each in found["lines"]}, set[str](), not indexes
        for note in noted.of_kind("line").values():  # An earlier revision's line stands for what that one replaced.
            if note.path == place and (earlier := digests & set(_written(note)["digests"])):
                others = [each for each in found["lines"] if each["digest"] not in earlier]
                found = note.found | {"lines": note.found["lines"] + others}
                digests, ours, added = digests - earlier, ours | earlier, added or _written(note)["added"]
        # The earlier line counts too, since a rollback may bring it back.
        written = sorted({*ours, revert_notes.digest(self.line) if self.present else ""})
        index = indexes[0] if indexes else limit
        left = {"digests": written, "index": index, "after": _anchor(was, index)}
        noted.keep(subject, found, left=left | {"added": added, "below": below[self.line]}, path=place, alias=alias)


@dataclass(frozen=True)
class BlockEdit:
    marker: bytes
    before: str = ""
    content: bytes = b""

    def subject(self, place: str) -> str:
        return f"block:{revert_notes.digest(lines.markers(self.marker)[0])}:{place}"

    def want(self, place: str) -> None:
        revert_notes.current.want(self.subject(place))

    def keep(self, place: str, old: bytes) -> None:
        noted, was, marks = revert_notes.current, Lines(old), lines.markers(self.marker)
        spans = lines.spans_of(was, *marks, place)
        indexes = array.array("I", itertools.chain(*spans))
        found = _displaced(was, indexes, lambda _: noted.data.sensitive or place in noted.data.hidden)
        left = list(map(revert_notes.digest, marks))
        earlier = noted.data.notes.get(self.subject(place))
        limit = lines.limit_of(was, self.before, spans, self.content)
        if not spans or spans[0].start >= limit or (earlier and earlier.left[2:]):
            left.append("moved")  # It no longer marks the place of the block that was there before.
        noted.keep(self.subject(place), found, left=left, path=place)


def without_line(content: bytes, note: Note) -> bytes:
    now, written = Lines(content), _written(note)
    places = _places(now, note, [*written["digests"], written["after"]])
    ours = _own_occurrence(places, written, len(now))
    if not ours:
        lines.require_text(content, note.path)
    if not ours and "" not in written["digests"]:
        return content  # Someone else has changed it since, and their edit stays.
    own = [revert_notes.digest(now.text(index)) for index in ours]
    missing = [
        each
        for each in note.found["lines"]
        if len(places[each["digest"]]) - own.count(each["digest"]) <= each.get("below", 0)
    ]
    return _put_back(now, places, ours, note.found | {"lines": missing}, in_place=not written["added"])


def without_block(content: bytes, note: Note) -> bytes:
    now = Lines(content)
    marks = {mark: text for text in map(bytes.strip, now) if (mark := revert_notes.digest(text)) in note.left}
    begin, end = (marks.get(each, b"\n") for each in note.left[:2])  # No line is a line break.
    ours = array.array("I", itertools.chain(*lines.spans_of(now, begin, end, note.path)))
    if not ours:
        lines.require_text(content, note.path)
    return _put_back(now, _places(now, note), ours, note.found, in_place=not note.left[2:])


def _written(note: Note) -> dict[str, Any]:
    """Return the digests of a config's line, and where it was put. Earlier releases noted less."""
    left = note.left if isinstance(note.left, dict) else {"digests": note.left}
    return {"index": 0, "after": None, "added": False, "below": 0} | left


def _anchor(text: Lines, index: int) -> str:
    return revert_notes.digest(text.text(index - 1)) if index else ""


def _places(now: Lines, note: Note, more: Iterable[str] = ()) -> dict[str, Sequence[int]]:
    """Return the indexes of the lines with each digest that matters. The digest "" stands for the top of the file."""
    noted = (each[name] for each in note.found["lines"] for name in ("digest", "after"))
    places = {digest: array.array("i") for digest in (*noted, *more)}
    for index, digest in enumerate(map(revert_notes.digest, now if places else ())):
        if digest in places:
            places[digest].append(index)
    return {**places, "": [-1]}


def _nearest(indexes: Sequence[int], wanted: int) -> int:
    middle = bisect.bisect(indexes, wanted)
    return min(indexes[max(middle - 1, 0) : middle + 1], key=lambda index: abs(index - wanted))


def _own_occurrence(places: dict[str, Sequence[int]], written: dict[str, Any], count: int) -> list[int]:
    """An edit leaves one such line, so any more are others'. Ours is the first after the line that it followed."""
    alike = sorted(index for digest in written["digests"] if digest for index in places[digest])
    anchors = places[written["after"]]
    adjacent = [index - 1 for index in alike if anchors and _nearest(anchors, index - 1) == index - 1]
    if len(alike) <= written["below"] and not adjacent:
        return []  # These were there already, below `before`.
    start = _nearest(adjacent or anchors, written["index"] - 1) + 1 if anchors else count
    following = alike[bisect.bisect_left(alike, start) :]
    return following[:1] or [_nearest(alike, written["index"])]


def _displaced(was: Lines, indexes: Sequence[int], hide: Callable[[bytes], bool]) -> dict[str, Any]:
    if len(indexes) > MOST_LINES:
        return {"lines": [], "unended": was.unended, "lost": True}
    secret = revert_notes.current.data.holds_secret
    found = [
        {
            "index": index,
            "after": _anchor(was, index),
            "digest": revert_notes.digest(text := was.text(index)),
            "text": None if secret(decoded := text.decode(errors="surrogateescape")) or hide(text) else decoded,
            "end": was.end(index).decode(),
        }
        for index in indexes
    ]
    return {"lines": found, "unended": was.unended}


def _put_back(
    now: Lines, places: dict[str, Sequence[int]], ours: Sequence[int], found: dict[str, Any], *, in_place: bool
) -> bytes:
    """Each displaced line goes after the line that it used to follow. `in_place`, the first takes the place of ours."""
    if found.get("lost"):
        raise LostError
    added: dict[int, list[bytes]] = collections.defaultdict(list)
    place, previous = 0, None
    for number, each in enumerate(found["lines"]):
        if ours and in_place and not number:
            place = ours[0]
        elif previous != (each["index"] - 1, each["after"]):
            index, anchors = max(each["index"] - number, 0), places[each["after"]]
            index += len(ours) if ours and ours[0] < each["index"] else 0
            place = _nearest(anchors, index - 1) + 1 if anchors else min(index, len(now))
        added[place].append(_text_of(each, now, places) + (each["end"].encode() or now.newline))
        previous = each["index"], each["digest"]
    content = now.edited(ours, {index: b"".join(texts) for index, texts in added.items()})
    if found["unended"] and (len(now) - 1 in ours[-1:] or len(now) in added):
        return content[:-2] if content.endswith(b"\r\n") else content.removesuffix(b"\n")
    return content


def _text_of(displaced: dict[str, Any], now: Lines, places: dict[str, Sequence[int]]) -> bytes:
    if displaced["text"] is not None:
        text: bytes = displaced["text"].encode(errors="surrogateescape")
        if revert_notes.digest(text) == displaced["digest"]:
            return text
    if not (alike := places[displaced["digest"]]):
        raise LostError
    return now.text(alike[0])
