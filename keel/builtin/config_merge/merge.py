"""Merge a fragment into a file's bytes, and prove each edit by reading the result.

New keys follow their siblings. Comments inside a value that is replaced or removed go with it, except those of a YAML
list's items that stay, and the fragment's comments are not copied. Where YAML 1.1 and 1.2 disagree, as on yes and 0644,
a value matches only a spelling that means the same in both. A key that << brings can be overridden, but not merged
into or removed.
"""

import codecs
import contextlib
import functools
import json
import posixpath
from collections.abc import Mapping
from typing import Any, Protocol

from keel.builtin.config_merge import json_file, toml_file, values, yaml_file
from keel.builtin.config_merge.source import ParseError
from keel.builtin.config_merge.values import Data, Keys
from keel.builtin.shared import params
from keel.builtin.shared.edits import lines
from keel.errors import KeelError


class Document(Protocol):
    """Parsed text. All may raise ParseError."""

    text: str
    data: Data

    def __init__(self, text: str) -> None: ...
    def line_of(self, keys: Keys) -> int: ...
    def edited(self, changes: Mapping[Keys, Any]) -> tuple[str, list[Keys]]:
        """Return new text with as many changes as can be made at once, and their keys. The map above each exists."""

    def extract(self, keys: Keys, under: Keys) -> str:
        """Return a document that holds only the value at `keys`, and has it at `under`."""


Changes = Mapping[Keys, Document | None]
"""The fragment that has the new value for some keys, or None to remove them. No keys lie below others."""


class UnsafeError(Exception):
    def __init__(self, keys: Keys) -> None:
        super().__init__("it is written in a form that Keel cannot edit")
        self.keys = keys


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
        self.fragment = parse(self.format, content, "content", reason="InvalidParam", advice="Fix the fragment")
        self.read = functools.lru_cache(maxsize=1)(functools.partial(read, self.format, path=path))

    def fragment_for(self, document: Document) -> Document:
        """Return the fragment in the document's own format."""
        try:
            return converted(self.fragment, type(document), keys_only=self.absent)
        except ParseError as error:
            advice = "Write true, false or a decimal number, or quote it"
            message = f"{self._path} holds JSON, so content cannot be merged into it: {error}. {advice}."
            raise params.invalid(message) from error

    def apply(self, old: bytes) -> bytes:
        """Return `old` itself if it already holds the values."""
        document = self.read(old)
        fragment = self.fragment_for(document)
        tops = (values.to_remove if self.absent else values.to_set)(document.data, fragment.data)
        if not (changes := dict.fromkeys(tops, None if self.absent else fragment)):
            # Even with no key to add, a file that is made must be JSON.
            return b"{}\n" if not old and not self.absent and self.format == "json" else old
        try:
            return encode(edit(document, changes), like=old)
        except UnsafeError as error:
            cause = "an anchor or alias shares it, or " if isinstance(document, yaml_file.YamlFile) else ""
            raise KeelError(
                reason="MergeUnsafe",
                message=f"Cannot change only {'.'.join(error.keys)!r} at line {document.line_of(error.keys)} "
                f"of {self._path}: {cause}{error}. Write it out plainly, or use type file.",
            ) from error


def read(name: str, content: bytes, path: str) -> Document:
    """Read a host's file. YAML that is JSON stays JSON: kubelet reads a file that starts with { as nothing else."""
    if name == "yaml" and content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        with contextlib.suppress(KeelError):
            return parse("json", content, path)
    return parse(name, content, path)


def converted(fragment: Document, kind: type[Document], *, keys_only: bool = False) -> Document:
    """Return a fragment of YAML as JSON, or the reverse."""
    if isinstance(fragment, kind):
        return fragment
    if isinstance(fragment, yaml_file.YamlFile):
        return kind(fragment.as_json(keys_only=keys_only))
    return kind(json.dumps(fragment.data, ensure_ascii=False))


def encode(document: Document, *, like: bytes) -> bytes:
    return (codecs.BOM_UTF8 if like.startswith(codecs.BOM_UTF8) else b"") + document.text.encode()


def parse(
    name: str,
    content: bytes,
    path: str,
    *,
    reason: str = "ConfigUnparsable",
    advice: str = "Fix the file, or check format",
) -> Document:
    try:
        return FORMATS[name](_decode(content))
    except (ParseError, RecursionError) as error:
        problem = f"{error}{_hint(content, error.line)}" if isinstance(error, ParseError) else "it nests too deeply"
        raise KeelError(reason=reason, message=f"Cannot read {path} as {name.upper()}: {problem}. {advice}.") from error


def edit(document: Document, changes: Changes) -> Document:
    """Return the changed document. Raises UnsafeError, for the first keys whose change would mean something else."""
    try:
        return _edit_together(document, changes)
    except (ParseError, UnicodeEncodeError, LookupError) as error:  # An edit with another meaning can lose a map.
        if len(changes) == 1:
            raise UnsafeError(*changes) from error
    each = list(changes.items())
    return edit(edit(document, dict(each[: len(each) // 2])), dict(each[len(each) // 2 :]))


def _edit_together(document: Document, changes: Changes) -> Document:
    wanted = values.changed(document.data, {keys: each.data if each else None for keys, each in changes.items()})
    left = dict(changes)
    while left:
        text, done = document.edited(left)
        document = type(document)(text.encode().decode())  # A lone surrogate cannot be written.
        for keys in done:
            del left[keys]
    if not values.same(document.data, wanted):
        raise ParseError(1, "the edit has another meaning")
    return document


def _format_of(path: str) -> str:
    extension = posixpath.splitext(path)[1][1:].lower()
    if (name := "yaml" if extension == "yml" else extension) not in FORMATS:
        raise params.invalid(f"The name {path} does not tell its format. Set format to yaml, json or toml.")
    return name


def _hint(content: bytes, line: int) -> str:
    """Name what a paste leaves behind, and a parser's message does not."""
    near = list(enumerate(content.decode(errors="replace").split("\n"), 1))[max(line - 2, 0) : line]
    hints = (f" (line {number} has {name})" for number, text in near for mark, name in _PASTED.items() if mark in text)
    return next(hints, "")


def _decode(content: bytes) -> str:
    content = content.removeprefix(codecs.BOM_UTF8)
    if encoding := lines.wide_encoding(content):
        raise ParseError(1, f"it is {encoding}, and must be UTF-8")
    if (nul := content.find(b"\0")) >= 0:
        problem = "it has a NUL byte, as binary, UTF-16 and UTF-32 files do, and must be UTF-8 text"
        raise ParseError(content.count(b"\n", 0, nul) + 1, problem)
    if b"\r" in content and b"\n" not in content:
        raise ParseError(1, "its lines end in CR alone, not in LF or CRLF")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise ParseError(content.count(b"\n", 0, error.start) + 1, "it is not UTF-8") from error
