"""Splits a template into text and the tokens of its actions, and applies comments and trim markers."""

import re
from collections.abc import Generator, Iterator
from typing import NamedTuple

from keel.gotemplate import errors, limits, runes
from keel.gotemplate.errors import ParseError, TooComplexError

_SPACE = " \t\r\n"
# ASCII's word characters and all that is not ASCII, as a negation because so wide a range is slow to compile.
_LETTER = r"[^\x00-/:-@\[-^`{-\x7f]"  # Wider than Go's. A word that is not ASCII gets a second look.
_NUMBER = r"""[+-]?+(?>
      0[xX][0-9a-fA-F_]*(?:\.[0-9a-fA-F_]*)?(?:[pP][+-]?[0-9_]*)?
    | 0[oObB][0-9_]*
    | [0-9_]*(?:\.[0-9_]*)?(?:[eE][+-]?[0-9_]*)?
)i?+"""
_TOKEN = re.compile(
    rf"""(?P<space>[ \t\r\n]*+)(?:
          (?P<close>}}}} | (?<=[ \t\r\n])-}}}})
        | (?P<field>\.(?![0-9]){_LETTER}*+)
        | (?P<variable>\${_LETTER}*+)
        | (?P<number>(?=[-+.0-9]){_NUMBER}(?:(?=[+-]){_NUMBER})?{_LETTER}*+)
        | (?P<word>{_LETTER}++)
        | (?P<string>"(?:[^"\\\n]++|\\.)*+" | `[^`]*+`)
        | (?P<character>'(?:[^'\\\n]++|\\.)*+')
        | (?P<mark>:=|[=|(),])
        | (?P<other>(?s:.)|\Z)
    )""",
    re.VERBOSE | re.ASCII,
)
_AFTER_A_NAME = re.compile(r"[ \t\r\n.,|:()]|}}|\Z")
_OPEN = re.compile(r"{{(-[ \t\r\n])?")
_CLOSE = re.compile(r"([ \t\r\n]-)?}}")
_SPACES = re.compile(r"[ \t\r\n]*")


class Token(NamedTuple):
    kind: str  # text, open, end-of-text, a group of _TOKEN, or a mark itself.
    text: str
    position: int
    spaced: bool = False


def tokens(source: str) -> Iterator[Token]:
    """Yield tokens as they are asked for, so that the first fault in the text is the one reported."""
    cost = 0
    for token in _scan(source):
        cost += 1 + (token.text.count("\\") if token.kind == "string" else 0)
        if cost > limits.MAX_TOKENS:
            raise TooComplexError(f"the template has more than {limits.MAX_TOKENS:,} tokens. Split it", token.position)
        if token.kind != "comment":
            yield token


def _scan(source: str) -> Iterator[Token]:
    position = 0
    while opening := _OPEN.search(source, position):
        text = source[position : opening.start()]
        if text := text.rstrip(_SPACE) if opening[1] else text:
            yield Token("text", text, position)
        if source.startswith("/*", opening.end()):
            yield Token("comment", "", opening.start())
            position, trim = _comment(source, opening.end())
        else:
            yield Token("open", "{{", opening.start())
            position, trim = yield from _action(source, opening.end())
        if trim and (spaces := _SPACES.match(source, position)):
            position = spaces.end()
    if position < len(source):
        yield Token("text", source[position:], position)
    yield Token("end-of-text", "", len(source))


def _comment(source: str, start: int) -> tuple[int, bool]:
    end = source.find("*/", start + 2)
    if end < 0:
        raise ParseError("the comment is not closed. End it with */}}", start)
    if not (closing := _CLOSE.match(source, end + 2)):
        raise ParseError("a comment must end with */}} or */ -}}", start)
    return closing.end(), bool(closing[1])


def _action(source: str, start: int) -> Generator[Token, None, tuple[int, bool]]:
    for match in _TOKEN.finditer(source, start):
        kind = str(match.lastgroup)
        text, position = match[kind], match.start(kind)
        if kind in ("field", "variable", "word"):
            _check_name(source, text, position)
        elif kind == "other":
            if not text:
                break
            if text in "\"'`":
                raise ParseError(f"the quote {text} is not closed", position)
            raise _unexpected(text, position)
        yield Token(text if kind == "mark" else kind, text, position, bool(match["space"]))
        if kind == "close":
            return match.end(), text.startswith("-")
    raise ParseError("the action is not closed. End it with }}", start - 2)


def _check_name(source: str, name: str, position: int) -> None:
    if not name.isascii():
        for character in dict.fromkeys(name):
            if not character.isascii() and not runes.is_letter_or_digit(character):
                raise _unexpected(character, position)
    end = position + len(name)
    if _AFTER_A_NAME.match(source, end):
        return
    if name.startswith(".") and len(name) > 1 and source[end] in "-/[":
        fix = 'Look up such a key with index, as in index MAP "a-key"'
        raise ParseError(f'a name after a dot cannot have "{source[end]}". {fix}', position)
    raise _unexpected(source[end], end)


def _unexpected(character: str, position: int) -> ParseError:
    code = "" if character.isascii() else f" (U+{ord(character):04X})"
    return ParseError(f'unexpected character "{errors.excerpt(character)}"{code} in an action', position)
