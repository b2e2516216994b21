"""Trace an edited file back to its bytes before the first edit, for as long as nobody else writes it."""

from keel.state import notes as revert_notes
from keel.state.notes import Note

_MOST_BYTES_TO_SEARCH = 64 << 10  # For a Secret, which is known only by its digest.


def keep(place: str, old: bytes, new: bytes) -> None:
    """Note a write. Call it before the edit's own notes are kept."""
    book, subject = revert_notes.current, f"{revert_notes.WRITES}:{place}"
    write = [revert_notes.sha256(old), revert_notes.sha256(new)]
    earlier, edits = book.page.notes.get(subject), revert_notes.edits_of(book.page.notes, place)
    if edits and not (earlier and earlier.at <= edits[-1].at):  # Some edit is older than any copy.
        book.page.notes[subject] = earlier = Note("", earlier.left if earlier else [], at=edits[-1].at)
    if not earlier:
        book.keep(subject, "" if _may_hold_a_secret(place, old) else book.keep_copy(old), left=[write], path=place)
        return
    if earlier.left and earlier.left[-1][1] == write[0]:
        write[0] = earlier.left[-1][0]  # So it needs no older write, which stays only for the sake of a rollback.
    writes = [*(each for each in earlier.left if each != write), write]
    book.keep(subject, earlier.found, left=writes[-revert_notes.MOST_WRITES :], path=place)


def original(place: str, content: bytes) -> bytes | None:
    """Return the saved bytes, if only writes that are being undone lead from them to `content`."""
    book = revert_notes.current
    note = book.of_kind(revert_notes.WRITES).get(place)
    if note is None or any(each.at < note.at for each in revert_notes.edits_of(book.page.notes, place)):
        return None
    reached = {note.found}
    while further := {after for before, after in note.left if before in reached} - reached:
        reached |= further
    return book.copy(note.found) if revert_notes.sha256(content) in reached else None


def _may_hold_a_secret(place: str, content: bytes) -> bool:
    page = revert_notes.current.page
    if page.sensitive and (not page.secrets or len(content) > _MOST_BYTES_TO_SEARCH):
        return True
    return place in page.hidden or (page.sensitive and page.holds_secret(content.decode(errors="surrogateescape")))
