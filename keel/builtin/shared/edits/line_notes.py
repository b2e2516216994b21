"""Note the lines that an edit displaces, and put them back. What a config wrote is noted only as a digest."""

import array
import bisect
import collections
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from keel.builtin.shared.edits.lines import Lines
from keel.state import revert_notes
from keel.state.revert_notes import Note

MOST_LINES = 20_000  # In one note, where each costs ten times its size.


class LostError(Exception):
    """What the edit replaced was not kept, or is damaged."""


def anchor(text: Lines, index: int) -> str:
    return revert_notes.digest(text.text(index - 1)) if index else ""


def positions_of(now: Lines, note: Note, more: Iterable[str] = ()) -> dict[str, Sequence[int]]:
    """Return the indexes of the lines with each digest that matters. The digest "" stands for the top of the file."""
    noted = (each[name] for each in note.found["lines"] for name in ("digest", "after"))
    positions = {digest: array.array("i") for digest in (*noted, *more)}
    for index, digest in enumerate(map(revert_notes.digest, now if positions else ())):
        if digest in positions:
            positions[digest].append(index)
    return {**positions, "": [-1]}


def nearest(indexes: Sequence[int], wanted: int) -> int:
    middle = bisect.bisect(indexes, wanted)
    return min(indexes[max(middle - 1, 0) : middle + 1], key=lambda index: abs(index - wanted))


def displaced_lines(was: Lines, indexes: Sequence[int], hide: Callable[[bytes], bool]) -> dict[str, Any]:
    if len(indexes) > MOST_LINES:
        return {"lines": [], "unended": was.unended, "lost": True}
    secret = revert_notes.current.data.holds_secret
    found = [
        {
            "index": index,
            "after": anchor(was, index),
            "digest": revert_notes.digest(text := was.text(index)),
            "text": None if secret(decoded := text.decode(errors="surrogateescape")) or hide(text) else decoded,
            "end": was.end(index).decode(),
        }
        for index in indexes
    ]
    return {"lines": found, "unended": was.unended}


def put_back(
    now: Lines, positions: dict[str, Sequence[int]], ours: Sequence[int], found: dict[str, Any], *, in_place: bool
) -> bytes:
    """Put each displaced line back after the line that it used to follow. `in_place`, the first replaces ours."""
    if found.get("lost"):
        raise LostError
    added: dict[int, list[bytes]] = collections.defaultdict(list)
    position, previous = 0, None
    for number, each in enumerate(found["lines"]):
        if ours and in_place and not number:
            position = ours[0]
        elif previous != (each["index"] - 1, each["after"]):
            index, anchors = max(each["index"] - number, 0), positions[each["after"]]
            index += len(ours) if ours and ours[0] < each["index"] else 0
            position = nearest(anchors, index - 1) + 1 if anchors else min(index, len(now))
        added[position].append(_text_of(each, now, positions) + (each["end"].encode() or now.newline))
        previous = each["index"], each["digest"]
    content = now.edited(ours, {index: b"".join(texts) for index, texts in added.items()})
    if found["unended"] and (len(now) - 1 in ours[-1:] or len(now) in added):
        return content[:-2] if content.endswith(b"\r\n") else content.removesuffix(b"\n")
    return content


def _text_of(displaced: dict[str, Any], now: Lines, positions: dict[str, Sequence[int]]) -> bytes:
    if displaced["text"] is not None:
        text: bytes = displaced["text"].encode(errors="surrogateescape")
        if revert_notes.digest(text) == displaced["digest"]:
            return text
    if not (alike := positions[displaced["digest"]]):
        raise LostError
    return now.text(alike[0])


def one_by_one(without: Callable[[bytes, Note], bytes], content: bytes, notes: Sequence[Note]) -> tuple[bytes, bool]:
    """Take out each edit that `without` can. Return the result, and whether any earlier text is lost."""
    lost = False
    for note in notes:
        try:
            content = without(content, note)
        except LostError:
            lost = True
    return content, lost
