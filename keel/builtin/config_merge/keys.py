"""Note and revert merged keys one by one, so that others' keys in the same map stay."""

import collections
import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from keel.builtin.config_merge import json_file, merge, values
from keel.builtin.config_merge.source import ParseError
from keel.builtin.config_merge.values import Data, Keys
from keel.builtin.shared.edits.line_notes import LostError
from keel.errors import KeelError
from keel.state import revert_notes
from keel.state.revert_notes import Note

_MISSING = object()
_NAMELESS = ("value",)  # Where a note's text has the value, if its keys are not kept.


class KeysEdit(merge.Merge):
    def want(self, realpath: str) -> None:
        noted = revert_notes.current
        noted.want(*(_subject(realpath, keys) for keys in _leaves(self.fragment.data)))
        if noted.data.sensitive and (
            named := [each for each in noted.of_kind("key").values() if "names" not in each.found]
        ):
            for note in named:  # An earlier release kept the keys themselves.
                note.found = _concealed(note.found)
            noted.save()

    def keep(self, realpath: str, old: bytes) -> None:
        noted, document, absent = revert_notes.current, self.read(old), self.absent
        fragment, hidden = self.fragment_for(document).data, realpath in noted.data.hidden
        earlier = _Overlaps()
        for note in noted.of_kind("key").values():
            if note.path == realpath:
                earlier.add(_names(note), note)
        for top in (values.to_remove if absent else values.to_set)(document.data, fragment):
            whole = _at(document.data, top) is not _MISSING and not absent
            for keys in [top] if whole else _leaves(_at(document.data if absent else fragment, top), top):
                before, after = _at(document.data, keys), _MISSING if absent else _at(fragment, keys)
                related = earlier.of(tuple(map(revert_notes.digest, keys)))
                same = _digest(before) == _digest(_at(self.fragment.data, keys))
                secret = hidden or (noted.data.sensitive and bool(related or same))
                found = {"format": self.format, "keys": keys, "made": len(top), "existed": before is not _MISSING}
                if before is not _MISSING and not secret:
                    found |= {"text": _extract(document, keys), "digest": _digest(before)}
                    if isinstance(document, json_file.JsonFile):
                        found["spelling"] = "json"
                if noted.data.sensitive or hidden:
                    found = _concealed(found)
                # The earlier value counts too, since a rollback may bring it back.
                ours = {_digest(before)} & {each for note in related for each in note.left}
                noted.keep(_subject(realpath, keys), found, left=sorted({_digest(after), *ours}), path=realpath)


def revert(content: bytes, notes: Sequence[Note]) -> tuple[bytes, bool]:
    """Revert notes of one format, newest first. Return the result, and whether any earlier value is lost."""
    name, path, lost = notes[0].found["format"], notes[0].path, False
    document = first = merge.read(name, content, path)
    while notes:
        step = _Step(name, document)
        notes = [note for note in notes if not step.takes(note)]
        lost |= step.lost
        try:
            document = merge.edit(document, step.changes())
        except merge.UnsafeError as error:
            message = (
                f"Cannot take back the key at line {document.line_of(error.keys)} of {path}: {error}. Do it by hand."
            )
            raise KeelError(reason="MergeUnsafe", message=message) from error
    return content if document is first else merge.encode(document, like=content), lost


class _Overlaps:
    """Finds the notes on a key, on the maps above it and on the keys below it."""

    def __init__(self) -> None:
        self._at: dict[Keys, list[Note]] = collections.defaultdict(list)
        self._below: dict[Keys, list[Note]] = collections.defaultdict(list)

    def add(self, keys: Keys, note: Note) -> None:
        self._at[keys].append(note)
        for above in values.prefixes(keys)[:-1]:
            self._below[above].append(note)

    def of(self, keys: Keys) -> list[Note]:
        return [*(note for each in values.prefixes(keys) for note in self._at[each]), *self._below[keys]]


class _Step:
    """The notes that can be reverted in one edit of a document, since none of them overlaps a newer one."""

    def __init__(self, name: str, document: merge.Document) -> None:
        self.lost = False
        self._name, self._document, self._newer = name, document, _Overlaps()
        self._restored: dict[Keys, merge.Document | None] = {}
        self._removed: dict[Keys, int] = {}  # Each with the depth of the first map that its edit made.
        self._by_digest: dict[Keys, dict[str, str]] = {}

    def takes(self, note: Note) -> bool:
        waits = self._newer.of(_names(note))
        self._newer.add(_names(note), note)
        if waits:
            return False
        keys = self._keys(note)
        now = _MISSING if keys is None else _at(self._document.data, keys)
        if _digest(now) not in note.left:
            return True  # Someone else has changed it since, and their value stays.
        if note.found["existed"]:
            try:
                return self._restore(keys, note)
            except LostError:
                self.lost = True
        elif keys and now is not _MISSING:
            self._removed[keys] = note.found["made"]
        return True

    def changes(self) -> merge.Changes:
        """Return the edits to make. A map that the config made goes with its last key. Any other stays, empty."""
        changes, removed = dict(self._restored), dict(self._removed)
        refilled = {above for keys in changes for above in values.prefixes(keys)}
        for depth in range(max(map(len, removed), default=0), 1, -1):
            siblings = collections.defaultdict(list)
            for keys in removed:
                if len(keys) == depth:
                    siblings[keys[:-1]].append(keys)
            for parent, children in siblings.items():
                if parent in refilled or len(children) < len(values.at(self._document.data, parent)):
                    continue
                if (made := min(map(removed.__getitem__, children))) < depth:
                    removed[parent] = made
                elif self._name == "yaml":  # A block map with no key left would read as null.
                    changes[parent] = type(self._document)(json.dumps(_nested(parent, {}), ensure_ascii=False))
                else:
                    continue
                for keys in children:
                    del removed[keys]
        return changes | dict.fromkeys(removed)

    def _keys(self, note: Note) -> Keys | None:
        """Return the note's keys, or nothing if they are known only by their digests, and the document lacks them."""
        if note.found["keys"] is not None:
            return tuple(note.found["keys"])
        keys: Keys = ()
        for name in note.found["names"]:
            if keys not in self._by_digest:
                parent = _at(self._document.data, keys)
                self._by_digest[keys] = (
                    {revert_notes.digest(key): key for key in parent} if isinstance(parent, dict) else {}
                )
            if name not in self._by_digest[keys]:
                return None
            keys = (*keys, self._by_digest[keys][name])
        return keys

    def _restore(self, keys: Keys | None, note: Note) -> bool:
        data = self._document.data
        if keys is None or not note.found.get("text"):
            raise LostError
        top = next((each for each in values.prefixes(keys) if not isinstance(_at(data, each), dict)), keys)
        if top != keys and _at(data, top) is not _MISSING:
            return True  # Someone else has put a value where its map was.
        if top in self._restored:
            return False  # Another note brings its map back first.
        self._restored[top] = self._fragment(keys, note)
        return True

    def _fragment(self, keys: Keys, note: Note) -> merge.Document:
        found = note.found
        try:
            fragment = merge.FORMATS[found.get("spelling", self._name)](found["text"])
            if found["keys"] is None:
                fragment = type(fragment)(fragment.extract(_NAMELESS, keys))
            if found.get("digest") not in (None, _digest(values.at(fragment.data, keys))):
                raise LostError
            return merge.converted(fragment, type(self._document))
        except (ParseError, LookupError, TypeError) as error:
            raise LostError from error


def _concealed(found: dict[str, Any]) -> dict[str, Any]:
    """Return the note without what may come from a Secret. Only a key that the host had is kept by name."""
    data, keys, text = revert_notes.current.data, tuple(found["keys"]), found.get("text", "")
    found = found | {"names": list(map(revert_notes.digest, keys))}
    if text and not data.holds_secret("\n".join([*keys, text])):
        return found
    with contextlib.suppress(ParseError, LookupError):
        nameless = text and merge.FORMATS[found.get("spelling", found["format"])](text).extract(keys, _NAMELESS)
        if not data.holds_secret(nameless):
            return found | {"keys": None, "text": nameless}
    return found | {"keys": None, "text": ""}


def _names(note: Note) -> Keys:
    return tuple(note.found.get("names") or map(revert_notes.digest, note.found["keys"]))


def _extract(document: merge.Document, keys: Keys) -> str:
    """Return a fragment with only this value, or nothing if it cannot stand alone, as an alias cannot."""
    with contextlib.suppress(ParseError):
        text = document.extract(keys, keys)
        if values.same(type(document)(text).data, _nested(keys, values.at(document.data, keys))):
            return text
    return ""


def _nested(keys: Keys, value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _leaves(value: Any, above: Keys = ()) -> Iterator[Keys]:
    if isinstance(value, dict) and (value or not above):
        for key, each in value.items():
            yield from _leaves(each, (*above, key))
    else:
        yield above


def _at(data: Data, keys: Keys) -> Any:
    found: Any = data
    for key in keys:
        found = found.get(key, _MISSING) if isinstance(found, dict) else _MISSING
    return found


def _digest(value: Any) -> str:
    return "" if value is _MISSING else revert_notes.digest(json.dumps(value, sort_keys=True, default=repr))


def _subject(realpath: str, keys: Keys) -> str:
    return f"key:{revert_notes.digest(json.dumps(keys))}:{realpath}"
