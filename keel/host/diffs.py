"""Unified diffs that are safe to print."""

import difflib
import re
from collections.abc import Sequence

from keel import terminal

MAX_BYTES = 256 * 1024
_MAX_LINES = 10_000  # difflib is quadratic at worst.


def unified(name: str, before: bytes | None, after: bytes, *, notes: tuple[str, ...] = ()) -> str:
    """Return the change to one file. `before` is None for a new one, and `notes` go above the header."""
    if before == after and not notes:
        return ""
    header = [*notes, f"--- {'/dev/null' if before is None else name}", f"+++ {name}"]
    return terminal.printable("".join(f"{line}\n" for line in (*header, *_body(before or b"", after))))


def of_entry(name: str, notes: Sequence[str], lines: Sequence[str] = ()) -> str:
    """Return the change to a directory or link, which has no content to compare."""
    every = (*notes, f"--- {name}", f"+++ {name}", *lines)
    return terminal.printable("".join(line.replace("\n", "\\n") + "\n" for line in every))


def _body(before: bytes, after: bytes) -> list[str]:
    if before == after:
        return []
    if any(len(side) > MAX_BYTES or side.count(b"\n") > _MAX_LINES for side in (before, after)):
        return [f"Content differs, and is too large to show ({len(after)} bytes after the change)"]
    old, new = _lines(before), _lines(after)
    if old is None or new is None:
        return [f"Binary content differs ({len(after)} bytes after the change)"]
    hunks = list(difflib.unified_diff(old, new))[2:]
    return [line[:-1] if line.endswith("\n") else f"{line}\n\\ No newline at end of file" for line in hunks]


def _lines(content: bytes) -> list[str] | None:
    try:
        # Not splitlines, which also breaks at \r, \f and Unicode's separators.
        return None if b"\0" in content else re.findall(r"[^\n]*\n|[^\n]+", content.decode())
    except UnicodeDecodeError:
        return None
