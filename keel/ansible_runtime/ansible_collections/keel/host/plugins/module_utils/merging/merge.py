"""Merge a fragment into a file's bytes, and prove each edit by reading the result."""

import codecs
import posixpath
from typing import Any, Protocol

from keel.errors import KeelError

from . import json_file, toml_file, values, yaml_file
from .source import ParseError
from .values import Data, Keys


class Document(Protocol):
    """Parsed text. `put` and `remove` return new text; the map above `keys` exists. All may raise ParseError."""

    data: Data

    def __init__(self, text: str) -> None: ...
    def line_of(self, keys: Keys) -> int: ...
    def put(self, keys: Keys, fragment: Any) -> str: ...
    def remove(self, keys: Keys) -> str: ...
    def extract(self, keys: Keys) -> str:
        """Return a document that holds only the value at `keys`."""


FORMATS: dict[str, type[Document]] = {
    "yaml": yaml_file.YamlFile,
    "json": json_file.JsonFile,
    "toml": toml_file.TomlFile,
}
_PASTED = {"\u00a0": "a no-break space", "\u201c": "a curly quote", "```": "a Markdown fence"}


class Merge:
    def __init__(self, path: str, content: bytes, *, format_name: str | None = None, absent: bool = False) -> None:
        self._path, self.absent = path, absent
        self.format = format_name or _format_of(path)
        self.fragment = parse(self.format, content, "content", reason="InvalidParam", advice="Mend the fragment")

    def read(self, old: bytes) -> Document:
        return parse(self.format, old, self._path)

    def apply(self, old: bytes) -> bytes:
        """Return `old` itself if it already holds the values."""
        document = self.read(old)
        bom = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
        new, find = old, values.to_remove if self.absent else values.to_set
        first = document
        if not old and not self.absent and self.format == "json":
            new = b"{}\n"  # Even with no key to add, a file that is made must be JSON.
        while keys := next(find(document.data, self.fragment.data), None):
            try:
                text, document = edit(document, keys, None if self.absent else self.fragment)
                new = bom + text.encode()
            except (ParseError, UnicodeEncodeError) as error:
                cause = "an anchor or alias shares it, or " if self.format == "yaml" else ""
                raise KeelError(
                    reason="MergeUnsafe",
                    message=f"Cannot change only {'.'.join(keys)!r} at line {first.line_of(keys)} of {self._path}: "
                    f"{cause}it is written in a form that Keel cannot edit. Write it out plainly, or use type file.",
                ) from error
        return new


def parse(
    name: str,
    content: bytes,
    path: str,
    *,
    reason: str = "ConfigUnparsable",
    advice: str = "Mend the file, or check format",
) -> Document:
    try:
        return FORMATS[name](_decode(content))
    except (ParseError, RecursionError) as error:
        problem = f"{error}{_hint(content, error.line)}" if isinstance(error, ParseError) else "it nests too deeply"
        raise KeelError(reason=reason, message=f"Cannot read {path} as {name.upper()}: {problem}. {advice}.") from error


def edit(document: Document, keys: Keys, fragment: Document | None) -> tuple[str, Document]:
    """Give `keys` the fragment's value, or with no fragment remove them."""
    text = document.put(keys, fragment) if fragment else document.remove(keys)
    edited = type(document)(text)
    if not values.same(edited.data, values.changed(document.data, keys, fragment.data if fragment else None)):
        raise ParseError(document.line_of(keys), "the edit has another meaning")
    return text, edited


def _format_of(path: str) -> str:
    extension = posixpath.splitext(path)[1][1:].lower()
    if (name := "yaml" if extension == "yml" else extension) not in FORMATS:
        message = f"The name {path} does not tell its format. Set format to yaml, json or toml."
        raise KeelError(reason="InvalidParam", message=message)
    return name


def _hint(content: bytes, line: int) -> str:
    """Name what a paste leaves behind, and a parser's message does not."""
    near = list(enumerate(content.decode(errors="replace").split("\n"), 1))[max(line - 2, 0) : line]
    hints = (f" (line {number} has {name})" for number, text in near for mark, name in _PASTED.items() if mark in text)
    return next(hints, "")


def _decode(content: bytes) -> str:
    content = content.removeprefix(codecs.BOM_UTF8)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]:
        raise ParseError(1, "it looks like UTF-16, and must be UTF-8")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise ParseError(content.count(b"\n", 0, error.start) + 1, "it is not UTF-8") from error
