"""Take one config's edits out of files that others own."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path

from keel.host import notebook, paths
from keel.host.notebook import Note

from .. import editing, files
from ..progress import Progress
from . import keys, text

_KINDS: dict[str, Callable[..., bytes]] = {
    "line": text.without_line,
    "block": text.without_block,
    "key": keys.without_key,
}


def undo(progress: Progress, root: Path) -> None:
    book = notebook.current
    steps = [(note, inverse) for kind, inverse in _KINDS.items() for note in book.of_kind(kind).values()]
    steps.sort(key=lambda each: -each[0].at)
    modes, created = book.of_kind("mode"), book.of_kind("created")
    for place in dict.fromkeys([*(note.path for note, _ in steps), *modes, *created]):
        transform = functools.partial(_taken_out, progress, place, [each for each in steps if each[0].path == place])
        # A mode that was narrowed for a Secret stays until the Secret is out.
        if editing.edit(root, place, transform, removing=True).changed:
            progress.changes.append(f"edit {place}\n")
        if place in modes and not any(place in sentence for sentence in progress.kept):
            _restore_mode(progress, root, place, modes[place])
        if place in created:
            _remove_if_empty(progress, root, place, created[place])


def _taken_out(progress: Progress, place: str, steps: list[tuple[Note, Callable[..., bytes]]], content: bytes) -> bytes:
    book, kept = notebook.current, len(progress.kept)
    if (done := book.of_kind(notebook.UNDONE).get(place)) and done.left == notebook.digest(content):
        return content  # A second go would take another's identical line for ours.
    for note, inverse in steps:
        try:
            content = inverse(content, note)
        except text.LostError:
            progress.kept.append(
                f"An edit of {note.path} is left in it: what it replaced was not kept, being a Secret, "
                "beside one, or a YAML alias."
            )
    if len(progress.kept) == kept:
        book.keep(f"{notebook.UNDONE}:{place}", None, left=notebook.digest(content), path=place)
    return content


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
