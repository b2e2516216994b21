"""The type line: keep one line in a file that others own."""

import array
import bisect
import codecs
import collections
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keel.builtin.shared import edits, params
from keel.builtin.shared.edits import line_notes, lines
from keel.builtin.shared.edits.lines import Lines
from keel.builtin.shared.report import Report
from keel.state import revert_notes
from keel.state.revert_notes import Note


def ensure(report: Report, *, line: str, match: str, before: str, **options: Any) -> None:
    edit = LineEdit(params.as_bytes(line), match, options["state"] == "present", before, options["path"])
    edits.ensure(report, edit, **options)


def revert(content: bytes, notes: Sequence[Note]) -> tuple[bytes, bool]:
    return line_notes.one_by_one(_without_line, content, notes)


def _without_line(content: bytes, note: Note) -> bytes:
    """Return the file without the config's line, and with those that it replaced."""
    now, written = Lines(content), _written(note)
    positions = line_notes.positions_of(now, note, [*written["digests"], written["after"]])
    ours = _own_occurrence(positions, written, len(now))
    if not ours:
        lines.require_text(content, note.path)
    if not ours and "" not in written["digests"]:
        return content  # Someone else has changed it since, and their edit stays.
    own = [revert_notes.digest(now.text(index)) for index in ours]
    missing = [
        each
        for each in note.found["lines"]
        if len(positions[each["digest"]]) - own.count(each["digest"]) <= each.get("below", 0)
    ]
    return line_notes.put_back(now, positions, ours, note.found | {"lines": missing}, in_place=not written["added"])


@dataclass(frozen=True)
class LineEdit:
    line: bytes
    match: str
    present: bool
    before: str = ""
    path: str = ""

    def apply(self, old: bytes) -> bytes:
        """Return the file with the line in place of the first that `match` finds, or else last. Other matches go."""
        line, path = self.line, self.path
        if not line or re.search(rb"[\r\n]", line):
            raise params.invalid("line must be one line, and not empty. For several, use the type block.")
        if line.startswith(codecs.BOM_UTF8):
            raise params.invalid("line starts with a byte order mark, which belongs to a file. Remove it.")
        if lines.finds(lines.pattern_of("before", self.before), line):
            raise params.invalid("before matches line itself, which would then be added on every run. Narrow before.")
        lines.require_text(old.replace(line, b"") if b"\0" in line else old, path)
        was = Lines(old)
        limit = lines.limit_of(was, self.before)
        found = self._matching(was, limit)
        if mixed := next((index + 1 for index in found if b"\r" in was.text(index).rstrip(b"\r")), None):
            cause = f"Line {mixed} of {path} holds a CR, so it may be several lines"
            raise lines.not_text(cause, "Convert it to LF or CRLF")
        if not self.present:
            return was.edited(found, {})
        if not found:
            return was.edited((), {limit: line + was.newline})
        if all(was.text(index) == line for index in found):
            return old
        return was.edited(found, {found[0]: line + was.end(found[0])})

    def subjects(self, realpath: str) -> tuple[str, str]:
        """Return its subject and alias. Configs with one `match` and `before`, or one line, mean one setting."""
        setting = revert_notes.digest(self.match or self.line) + (self.before and revert_notes.digest(self.before))
        return f"line:{setting}:{realpath}", f"line:{revert_notes.digest(self.line)}:{realpath}"

    def want(self, realpath: str) -> None:
        noted = revert_notes.current
        noted.want(*self.subjects(realpath))
        for note in noted.of_kind("line").values() if noted.data.secrets else ():
            for each in note.found["lines"]:  # An earlier release kept a line that had the Secret in it.
                if noted.data.holds_secret(each["text"] or ""):
                    each["text"] = None
                    noted.save()

    def keep(self, realpath: str, old: bytes) -> None:
        noted, (subject, alias), was = revert_notes.current, self.subjects(realpath), Lines(old)
        limit = lines.limit_of(was, self.before)
        indexes = self._matching(was, limit)
        texts = {self.line, *map(was.text, indexes[: line_notes.MOST_LINES])}
        below = collections.Counter(text for text in itertools.islice(was, limit, None) if text in texts)
        hidden = realpath in noted.data.hidden
        found = line_notes.displaced_lines(
            was, indexes, lambda text: hidden or (noted.data.sensitive and text == self.line)
        )
        for each, index in zip(found["lines"], indexes, strict=False):
            each["below"] = below[was.text(index)]
        digests, ours, added = {each["digest"] for each in found["lines"]}, set[str](), not indexes
        for note in noted.of_kind("line").values():  # An earlier revision's line stands for what that one replaced.
            if note.path == realpath and (earlier := digests & set(_written(note)["digests"])):
                others = [each for each in found["lines"] if each["digest"] not in earlier]
                found = note.found | {"lines": note.found["lines"] + others}
                digests, ours, added = digests - earlier, ours | earlier, added or _written(note)["added"]
        # The earlier line counts too, since a rollback may bring it back.
        written = sorted({*ours, revert_notes.digest(self.line) if self.present else ""})
        index = indexes[0] if indexes else limit
        left = {"digests": written, "index": index, "after": line_notes.anchor(was, index)}
        noted.keep(subject, found, left=left | {"added": added, "below": below[self.line]}, path=realpath, alias=alias)

    def _matching(self, was: Lines, limit: int) -> Sequence[int]:
        pattern, searched = lines.pattern_of("match", self.match), enumerate(itertools.islice(was, limit))
        return array.array("I", (index for index, text in searched if text == self.line or lines.finds(pattern, text)))


def _written(note: Note) -> dict[str, Any]:
    """Return the digests of a config's line, and where it was put. Earlier releases noted less."""
    left = note.left if isinstance(note.left, dict) else {"digests": note.left}
    return {"index": 0, "after": None, "added": False, "below": 0} | left


def _own_occurrence(positions: dict[str, Sequence[int]], written: dict[str, Any], count: int) -> list[int]:
    """Return the config's line: the first such after the line that it followed. Any more are others'."""
    alike = sorted(index for digest in written["digests"] if digest for index in positions[digest])
    anchors = positions[written["after"]]
    adjacent = [index - 1 for index in alike if anchors and line_notes.nearest(anchors, index - 1) == index - 1]
    if len(alike) <= written["below"] and not adjacent:
        return []  # These were there already, below `before`.
    start = line_notes.nearest(adjacent or anchors, written["index"] - 1) + 1 if anchors else count
    following = alike[bisect.bisect_left(alike, start) :]
    return following[:1] or [line_notes.nearest(alike, written["index"])]
