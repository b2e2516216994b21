"""Take one config's edits out of files that others own."""

import contextlib
import functools
import itertools
import os
from pathlib import Path

from keel.builtin.config_merge import keys
from keel.builtin.shared import files
from keel.builtin.shared.edits import editing, line_notes, writes
from keel.builtin.shared.progress import Progress
from keel.host import paths
from keel.state import revert_notes
from keel.state.revert_notes import Note


def undo(progress: Progress, root: Path) -> None:
    noted = revert_notes.current
    steps = [(kind, note) for kind in revert_notes.EDITS for note in noted.of_kind(kind).values()]
    steps.sort(key=lambda each: -each[1].at)
    modes, created = noted.of_kind("mode"), noted.of_kind("created")
    for place in dict.fromkeys([*(note.path for _, note in steps), *modes, *created]):
        transform = functools.partial(_taken_out, progress, place, [each for each in steps if each[1].path == place])
        # A mode that was narrowed for a Secret stays until the Secret is out.
        if editing.edit(root, place, transform, removing=True).changed:
            progress.changes.append(f"edit {place}\n")
        if place in modes and not any(place in sentence for sentence in progress.kept):
            _restore_mode(progress, root, place, modes[place])
        if place in created:
            _remove_if_empty(progress, root, place, created[place])


def _taken_out(progress: Progress, place: str, steps: list[tuple[str, Note]], content: bytes) -> bytes:
    noted = revert_notes.current
    if not steps or (
        (done := noted.of_kind(revert_notes.UNDONE).get(place)) and done.left == revert_notes.digest(content)
    ):
        return content  # A second go would take another's identical line for ours.
    original = writes.original(place, content)
    new, lost = _edit_by_edit(content, steps) if original is None else (original, False)
    if lost:
        progress.kept.append(
            f"An edit of {place} is left in it: what it replaced is damaged, or was not kept, being a Secret, "
            f"beside one, a YAML alias or over {line_notes.MOST_LINES:,} lines."
        )
        return new
    with noted.together():
        writes.keep(place, content, new)
        noted.keep(f"{revert_notes.UNDONE}:{place}", None, left=revert_notes.digest(new), path=place)
    return new


def _edit_by_edit(content: bytes, steps: list[tuple[str, Note]]) -> tuple[bytes, bool]:
    """Return the file with others' edits still in it, and whether any of the config's is too."""
    lost = False
    for (kind, _), group in itertools.groupby(steps, lambda each: (each[0], each[1].found.get("format"))):
        notes = [note for _, note in group]
        if kind == "key":
            content, some_lost = keys.without_keys(content, notes)
            lost |= some_lost
            continue
        for note in notes:
            try:
                content = (line_notes.without_line if kind == "line" else line_notes.without_block)(content, note)
            except line_notes.LostError:
                lost = True
    return content, lost


def _restore_mode(progress: Progress, root: Path, place: str, note: Note) -> None:
    file = paths.resolve(root, place)
    if file.is_file() and file.stat().st_mode & 0o777 == note.left:
        with files.explained("write", place):
            file.chmod(note.found)
        progress.changes.append(f"chmod {note.found:04o} {place}\n")


def _remove_if_empty(progress: Progress, root: Path, place: str, note: Note) -> None:
    if (content := files.read(root, place)) is not None and b"".join(content.split()) in (b"", b"{}"):
        files.ensure(root, place, None)
        progress.changes.append(f"remove {place}\n")
    for directory in note.found:
        with contextlib.suppress(OSError):  # Something is in it.
            os.rmdir(paths.resolve(root, directory, follow_last=False))
