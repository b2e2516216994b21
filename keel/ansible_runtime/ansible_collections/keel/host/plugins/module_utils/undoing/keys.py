"""Merged keys are noted one by one, so that others' keys in the same map stay."""

import codecs
import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from keel.errors import KeelError
from keel.host import notebook
from keel.host.notebook import Note

from ..merging import merge, values
from ..merging.source import ParseError
from ..merging.values import Data, Keys
from .text import LostError

_MISSING = object()


@dataclass(frozen=True)
class KeysEdit:
    wanted: merge.Merge

    def want(self, place: str) -> None:
        notebook.current.want(*(_subject(place, keys) for keys in _leaves(self.wanted.fragment.data)))

    def keep(self, place: str, old: bytes) -> None:
        book, fragment, document = notebook.current, self.wanted.fragment.data, self.wanted.read(old)
        earlier = [note for note in book.of_kind("key").values() if note.path == place]
        for top in (values.to_remove if self.wanted.absent else values.to_set)(document.data, fragment):
            was = _at(document.data, top)
            whole = was is not _MISSING and not self.wanted.absent
            for keys in [top] if whole else _leaves(_at(document.data if self.wanted.absent else fragment, top), top):
                before, after = _at(document.data, keys), _MISSING if self.wanted.absent else _at(fragment, keys)
                related = [note for note in earlier if _overlap(keys, tuple(note.found["keys"]))]
                secret = book.page.sensitive and bool(related or _digest(before) == _digest(_at(fragment, keys)))
                found = {
                    "format": self.wanted.format,
                    "keys": keys,
                    "made": len(top),
                    "existed": before is not _MISSING,
                }
                if before is not _MISSING and not (secret or place in book.page.hidden):
                    found["text"] = _extract(document, keys)
                # The earlier value counts too, since a rollback may bring it back.
                ours = {_digest(before)} & {each for note in related for each in note.left}
                book.keep(_subject(place, keys), found, left=sorted({_digest(after), *ours}), path=place)


def without_key(content: bytes, note: Note) -> bytes:
    name, keys = note.found["format"], tuple(note.found["keys"])
    document = merge.parse(name, content, note.path)
    if _digest(now := _at(document.data, keys)) not in note.left:
        return content  # Someone else has changed it since, and their value stays.
    if note.found["existed"]:
        if not note.found.get("text"):
            raise LostError
        return _put(content, note.path, name, keys, note.found["text"])
    if now is _MISSING:
        return content
    while len(keys) > note.found["made"] and len(values.at(document.data, keys[:-1])) == 1:
        keys = keys[:-1]
    if name == "yaml" and len(keys) > 1 and len(values.at(document.data, keys[:-1])) == 1:
        # A block map with no key left would read as null.
        return _edited(content, note.path, name, keys[:-1], json.dumps(_nested(keys[:-1], {})))
    return _edited(content, note.path, name, keys, None)


def _put(content: bytes, path: str, name: str, keys: Keys, text: str) -> bytes:
    data = merge.parse(name, content, path).data
    depth = next((size for size in range(1, len(keys)) if not isinstance(_at(data, keys[:size]), dict)), len(keys))
    if depth < len(keys) and _at(data, keys[:depth]) is not _MISSING:
        return content  # Someone else has put a value where its map was.
    return _edited(content, path, name, keys[:depth], text)


def _edited(content: bytes, path: str, name: str, keys: Keys, text: str | None) -> bytes:
    fragment = None if text is None else merge.FORMATS[name](text)
    try:
        edited, _ = merge.edit(merge.parse(name, content, path), keys, fragment)
    except ParseError as error:
        message = f"Cannot take back {'.'.join(keys)!r} in {path}: Keel cannot edit it as it is written. Do it by hand."
        raise KeelError(reason="MergeUnsafe", message=message) from error
    return (codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b"") + edited.encode()


def _extract(document: merge.Document, keys: Keys) -> str:
    """Return a fragment with only this value, or nothing if it cannot stand alone, as an alias cannot."""
    with contextlib.suppress(ParseError):
        text = document.extract(keys)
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


def _overlap(one: Keys, other: Keys) -> bool:
    return one[: len(other)] == other[: len(one)]


def _digest(value: Any) -> str:
    return "" if value is _MISSING else notebook.digest(json.dumps(value, sort_keys=True, default=repr))


def _subject(place: str, keys: Keys) -> str:
    return f"key:{notebook.digest(json.dumps(keys))}:{place}"
