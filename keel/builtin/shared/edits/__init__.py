"""Edit a part of a file that others own, and take the edit out again: for line, block and config_merge."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from keel.builtin.shared import files, one_file
from keel.builtin.shared.edits import editing, line_notes, writes
from keel.builtin.shared.report import Report
from keel.host import paths
from keel.state import revert_notes
from keel.state.revert_notes import Note


class Edit(Protocol):
    def apply(self, old: bytes) -> bytes:
        """Return the edited file."""

    def want(self, realpath: str) -> None:
        """Say which parts of the file the config cares about."""

    def keep(self, realpath: str, old: bytes) -> None:
        """Note what is about to be replaced."""


Revert = Callable[[bytes, Sequence[Note]], tuple[bytes, bool]]
"""Takes edits of one kind out of a file's bytes, newest first. Also returns whether any earlier text is lost."""


def ensure(report: Report, edit: Edit, *, path: str, mode: object, state: str, **options: Any) -> None:
    """Make an edit, with its revert notes first. The options are those of editing.edit."""

    def converge(host: Path, /, *, check: bool, diff: bool) -> files.FileResult:
        bits = files.parse_mode(mode)
        with files.explained("read", path):
            file = paths.resolve(host, path)
        realpath = f"/{file.relative_to(host)}"
        edit.want(realpath)
        revert_notes.current.want(f"created:{realpath}", *([] if bits is None else [f"mode:{realpath}"]))

        def noted(old: bytes) -> bytes:
            new = edit.apply(old)
            if not check:
                _keep_file(host, file, bits)
                if new != old:
                    with revert_notes.current.together():
                        writes.keep(realpath, old, new)
                        edit.keep(realpath, old)
            return new

        return editing.edit(host, path, noted, mode=bits, check=check, diff=diff, **options)

    options |= {"removing": state == "absent", "default_mode": report.default_mode}
    one_file.ensure(report, path, converge)


def revert(report: Report, by_kind: Mapping[str, Revert]) -> None:
    """Take out a config's edits of all kinds together, since one file can have several, which must go in order."""
    noted, root = revert_notes.current, report.root
    steps = [(kind, note) for kind in revert_notes.EDITS for note in noted.of_kind(kind).values()]
    steps.sort(key=lambda each: -each[1].at)
    modes, created = noted.of_kind("mode"), noted.of_kind("created")
    for realpath in dict.fromkeys([*(note.path for _, note in steps), *modes, *created]):
        own = [each for each in steps if each[1].path == realpath]
        transform = functools.partial(_taken_out, report, by_kind, realpath, own)
        # A mode that was narrowed for a Secret stays until the Secret is out.
        if editing.edit(root, realpath, transform, removing=True).changed:
            report.add(f"edit {realpath}\n")
        if realpath in modes and not any(realpath in sentence for sentence in report.kept):
            _restore_mode(report, root, realpath, modes[realpath])
        if realpath in created:
            _remove_if_empty(report, root, realpath, created[realpath])


def _keep_file(host: Path, file: Path, mode: int | None) -> None:
    realpath = f"/{file.relative_to(host)}"
    if not file.exists():
        made = [f"/{each.relative_to(host)}" for each in file.parents if not each.exists()]
        revert_notes.current.keep(f"created:{realpath}", made, path=realpath)
    elif mode not in (None, (found := file.stat().st_mode) & 0o777):
        revert_notes.current.keep(f"mode:{realpath}", found & 0o7777, left=mode, path=realpath)


def _taken_out(
    report: Report, by_kind: Mapping[str, Revert], realpath: str, steps: list[tuple[str, Note]], content: bytes
) -> bytes:
    noted = revert_notes.current
    if not steps or (
        (done := noted.of_kind(revert_notes.UNDONE).get(realpath)) and done.left == revert_notes.digest(content)
    ):
        return content  # A second go would take another's identical line for ours.
    original = writes.original(realpath, content)
    new, lost = _edit_by_edit(by_kind, content, steps) if original is None else (original, False)
    if lost:
        report.kept.append(
            f"An edit of {realpath} is left in it: what it replaced is damaged, or was not kept, being a Secret, "
            f"beside one, a YAML alias or over {line_notes.MOST_LINES:,} lines."
        )
        return new
    with noted.together():
        writes.keep(realpath, content, new)
        noted.keep(f"{revert_notes.UNDONE}:{realpath}", None, left=revert_notes.digest(new), path=realpath)
    return new


def _edit_by_edit(by_kind: Mapping[str, Revert], content: bytes, steps: list[tuple[str, Note]]) -> tuple[bytes, bool]:
    """Return the file with others' edits still in it, and whether any of the config's is too."""
    lost = False
    for (kind, _), group in itertools.groupby(steps, lambda each: (each[0], each[1].found.get("format"))):
        content, some_lost = by_kind[kind](content, [note for _, note in group])
        lost |= some_lost
    return content, lost


def _restore_mode(report: Report, root: Path, realpath: str, note: Note) -> None:
    file = paths.resolve(root, realpath)
    if file.is_file() and file.stat().st_mode & 0o777 == note.left:
        with files.explained("write", realpath):
            file.chmod(note.found)
        report.add(f"chmod {note.found:04o} {realpath}\n")


def _remove_if_empty(report: Report, root: Path, realpath: str, note: Note) -> None:
    if (content := files.read(root, realpath)) is not None and b"".join(content.split()) in (b"", b"{}"):
        files.ensure(root, realpath, None)
        report.add(f"remove {realpath}\n")
    for directory in note.found:
        with contextlib.suppress(OSError):  # Something is in it.
            os.rmdir(paths.resolve(root, directory, follow_last=False))
