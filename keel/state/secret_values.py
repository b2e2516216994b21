"""Hides the values that Secrets have given this node, in whichever config's output they turn up.

A value outlives its Secret and its config in the files that it was written to. So each is remembered on the node, by
its length and a digest.
"""

import base64
import hashlib
import json
import re
import urllib.parse
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from keel.state import store

HIDDEN = "[hidden]"
_SHORTEST = 4  # A shorter value is in too many words to be told from them.
_SHORTEST_PART = 8
_SHORTEST_LINE = 12
_MOST_REMEMBERED = 10_000
_CUT = "..."
_ESCAPED_BY_GO = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}
_PERCENT = re.compile("%..")


class _Trace(NamedTuple):
    start: int
    """Twelve bits of a checksum of the first characters, which spare most positions in a text the digest."""
    length: int
    digest: str


_FORMAT = store.Format(1, lambda fields: [_Trace(int(a), int(b), str(digest)) for a, b, digest in fields["values"]])


class SecretValues:
    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / "secret-values.json"
        self._learnt: dict[_Trace, None] = {}

    def learn(self, values: Iterable[bytes]) -> None:
        for value in values:
            self._learnt |= {_Trace(_start(form), len(form), _digest(form)): None for form in _forms(value)}

    def store(self) -> None:
        """Remember what was learnt. The caller holds the lock. A file that cannot be read is left as it is."""
        if self._learnt and (stored := self._read()) is not None and self._learnt.keys() - stored:
            traces = [*(each for each in stored if each not in self._learnt), *self._learnt][-_MOST_REMEMBERED:]
            _FORMAT.write(self._file, {"values": traces})

    def hide(self, text: str) -> str:
        by_start: dict[int, list[_Trace]] = {}
        for trace in sorted({*self._learnt, *(self._read() or ())}, reverse=True) if text else ():
            by_start.setdefault(trace.start, []).append(trace)
        pieces, shown_from = [], 0
        for at in range(len(text) if by_start else 0):
            traces = by_start.get(_start(text[at : at + _SHORTEST]), ())
            if end := max((_end_of(each, text, at) for each in traces), default=0):
                if at >= shown_from:
                    pieces += [text[shown_from:at], HIDDEN]
                shown_from = max(shown_from, end)
        return "".join(pieces) + text[shown_from:]

    def _read(self) -> list[_Trace] | None:
        try:
            return _FORMAT.read(self._file) or []
        except store.UnreadableError:
            return None


def _forms(value: bytes) -> Iterator[str]:
    """Yield the value as programs print it: whole, a line at a time, in a URL, in JSON, in YAML and in base64."""
    text = value.decode(errors="replace").strip()
    if len(text) >= _SHORTEST:
        in_urls = {urllib.parse.quote(text, safe=""), urllib.parse.quote(text), urllib.parse.quote_plus(text)}
        in_urls |= {_PERCENT.sub(lambda match: match[0].lower(), each) for each in in_urls}
        in_json = {json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
        in_json.add(json.dumps(text, ensure_ascii=False)[1:-1].translate(_ESCAPED_BY_GO))
        as_a_host = {text.lower()} if len(text) >= _SHORTEST_PART else set()
        yield from {text, " ".join(text.split()), *in_urls, *in_json, *as_a_host, text.replace("'", "''")}
        yield base64.b64encode(value).decode()
        yield from _inside_base64(value.strip())
        yield from (line for each in text.splitlines() if len(line := each.strip()) >= _SHORTEST_LINE)


def _inside_base64(value: bytes) -> Iterator[str]:
    """Yield what a longer text, such as user:password, has of the value in base64, for each offset it can start at."""
    for before in range(3):
        encoded = base64.b64encode(bytes(before) + value).decode()
        if len(part := encoded[(before * 4 + 2) // 3 : (before + len(value)) * 4 // 3]) >= _SHORTEST_PART:
            yield part


def _end_of(trace: _Trace, text: str, at: int) -> int:
    """Return where the value ends if it begins here, else 0. A message that was cut short may have lost that end."""
    window = text[at : at + trace.length]
    if _digest(window) == trace.digest:
        return at + trace.length
    word = text[at : at + trace.length + len(_CUT)].split(maxsplit=1)[0] if window.strip() else ""
    return at + cut if (cut := word.find(_CUT)) >= _SHORTEST else 0


def _start(text: str) -> int:
    return zlib.crc32(text[:_SHORTEST].encode(errors="replace")) & 0xFFF


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
