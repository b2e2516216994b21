"""Trace an edited file back to its bytes before the first edit, for as long as nobody else writes it."""

from keel.state import revert_notes
from keel.state.revert_notes import Note

_MOST_BYTES_TO_SEARCH = 64 << 10  # For a Secret, which is known only by its digest.


def keep(realpath: str, old: bytes, new: bytes) -> None:
    """Note a write. Call it before the edit's own notes are kept."""
    noted, subject = revert_notes.current, f"{revert_notes.WRITES}:{realpath}"
    write = [revert_notes.sha256(old), revert_notes.sha256(new)]
    earlier, edits = noted.data.notes.get(subject), revert_notes.edits_of(noted.data.notes, realpath)
    if edits and not (earlier and earlier.at <= edits[-1].at):  # Some edit is older than any copy.
        noted.data.notes[subject] = earlier = Note("", earlier.left if earlier else [], at=edits[-1].at)
    if not earlier:
        copy = "" if _may_hold_a_secret(realpath, old) else noted.keep_copy(old)
        noted.keep(subject, copy, left=[write], path=realpath)
        return
    if earlier.left and earlier.left[-1][1] == write[0]:
        write[0] = earlier.left[-1][0]  # So it needs no older write, which stays only for the sake of a rollback.
    writes = [*(each for each in earlier.left if each != write), write]
    noted.keep(subject, earlier.found, left=writes[-revert_notes.MOST_WRITES :], path=realpath)


def original(realpath: str, content: bytes) -> bytes | None:
    """Return the saved bytes, if only writes that are being reverted lead from them to `content`."""
    noted = revert_notes.current
    note = noted.of_kind(revert_notes.WRITES).get(realpath)
    if note is None or any(each.at < note.at for each in revert_notes.edits_of(noted.data.notes, realpath)):
        return None
    reached = {note.found}
    while further := {after for before, after in note.left if before in reached} - reached:
        reached |= further
    return noted.copy(note.found) if revert_notes.sha256(content) in reached else None


def _may_hold_a_secret(realpath: str, content: bytes) -> bool:
    data = revert_notes.current.data
    if data.sensitive and (not data.secrets or len(content) > _MOST_BYTES_TO_SEARCH):
        return True
    return realpath in data.hidden or (data.sensitive and data.holds_secret(content.decode(errors="surrogateescape")))
