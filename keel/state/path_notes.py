"""Originals of paths that only a run can name, such as an archive's files. A module saves them before it writes."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from keel.errors import KeelError
from keel.host import paths
from keel.state import revert_notes, snapshots
from keel.state.revert_notes import Note, NotesFile
from keel.state.snapshots import Snapshot


def subject(realpath: str) -> str:
    return f"{revert_notes.PATH}:{realpath}"


def take(root: Path, realpath: str) -> Snapshot:
    """Return what is at the path. Nothing is, if a link has taken the place of a parent."""
    return snapshots.take(file) if (file := direct(root, realpath)) else Snapshot()


def direct(root: Path, realpath: str) -> Path | None:
    """Return the file, unless one of its parents is a link."""
    file = root / realpath.lstrip("/")
    return file if paths.resolve(root, realpath, follow_last=False) == file else None


def keep(root: Path, realpaths: Iterable[str], *, for_a_rollback: bool = True) -> None:
    """Save what is at each path, for a revert and for a rollback. Raise KeelError if one that is required fails."""
    notes, of_the_change = revert_notes.current, revert_notes.current.for_a_rollback
    if notes.directory is None:
        return
    found = {realpath: take(root, realpath) for realpath in realpaths}
    if of_the_change and for_a_rollback:
        _keep(of_the_change, root, found)
    if notes is not of_the_change:
        _keep(notes, root, found)


def _keep(notes: NotesFile, root: Path, found: Mapping[str, Snapshot]) -> None:
    assert notes.directory is not None
    saved = set(notes.data.saved)
    for realpath, snapshot in found.items():
        if subject(realpath) in notes.data.notes:
            continue
        unsaved = ""
        try:
            if snapshot.is_regular and realpath not in saved:
                snapshots.copy_to(root / realpath.lstrip("/"), snapshot, notes.directory)
        except OSError as error:
            if notes is revert_notes.current.for_a_rollback:
                message = f"Cannot save {realpath} for a rollback: {error.strerror}. Fix that, or drop the strategy."
                raise KeelError(reason="BackupFailed", message=message) from error
            if notes.data.required:
                raise revert_notes.not_saved(realpath, str(error.strerror)) from error
            unsaved = f"its original was not saved, as {str(error.strerror).lower()}"
        notes.data.notes[subject(realpath)] = Note(dataclasses.asdict(snapshot), unsaved)
    notes.save()


def roll_back(root: Path) -> list[str]:
    """Put back what this change found, and return the paths that differed. Raise KeelError if one fails."""
    notes = revert_notes.current
    found = {realpath: Snapshot(**note.found) for realpath, note in notes.of_kind(revert_notes.PATH).items()}
    absent = {realpath for realpath, snapshot in found.items() if snapshot.kind == "absent"}
    changed = []
    for realpath in (*sorted(absent, reverse=True), *sorted(found.keys() - absent)):
        try:
            if not (file := direct(root, realpath)) or (realpath in absent and not os.path.lexists(file)):
                continue
            if snapshots.restore(file, found[realpath], Path(), notes.directory):
                changed.append(realpath)
        except OSError as error:
            message = f"Cannot put back {realpath}: {error.strerror}. Fix that on the host; Keel tries again."
            raise KeelError(reason="RestoreFailed", message=message) from error
    return changed
