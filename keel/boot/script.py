"""Read GRUB's script language, as far as a menu needs. Nothing is run, and no variable is expanded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_PIECE = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{\w+\}|[^ \t\r\n;{}'"\\]"""
_TOKEN = re.compile(rf"(?P<skip>[ \t\r]+|\\\n|#[^\n]*)|(?P<mark>[\n;{{}}])|(?P<word>(?:{_PIECE})+)|.", re.DOTALL)
_OPENERS = {"if": "fi", "for": "done", "while": "done", "until": "done"}
_JOINERS = ("then", "else", "elif", "do")


@dataclass(frozen=True)
class Word:
    source: str

    @property
    def value(self) -> str:
        return "".join(map(_unquoted, re.findall(_PIECE, self.source, re.DOTALL)))

    @property
    def has_variable(self) -> bool:
        return any(
            "$" in re.sub(r"\\.", "", piece) and piece[0] != "'" for piece in re.findall(_PIECE, self.source, re.DOTALL)
        )


@dataclass
class Statement:
    """A command, a command with a block in braces, or a compound such as `if`, whose only word is that."""

    words: list[Word] = field(default_factory=list)
    body: list["Statement"] = field(default_factory=list)
    source: str = ""

    @property
    def command(self) -> str:
        return self.words[0].source if self.words else ""

    @property
    def values(self) -> list[str]:
        return [word.value for word in self.words[1:]]

    @property
    def is_compound(self) -> bool:
        return self.command in _OPENERS


def parse(text: str) -> list[Statement]:
    """Raises ValueError for a quote, brace or compound that is not closed."""
    tokens = [match for match in _TOKEN.finditer(text) if match.lastgroup != "skip"]
    if stray := next((match for match in tokens if not match.lastgroup), None):
        raise ValueError(f"line {_line(stray)} has a quote that is not closed")
    return _block(iter(tokens), None)[0]


def commands(statements: list[Statement]) -> Iterator[Statement]:
    """Yield what may run, on any branch. The bodies of functions and menu entries are left closed."""
    for each in statements:
        yield from commands(each.body) if each.is_compound else [each]


def quote(value: str) -> str:
    if re.fullmatch(r"[\w./,:=@+-]+", value, re.ASCII):
        return value
    return "'" + value.replace("'", "'\\''") + "'"


def _block(tokens: Iterator[re.Match[str]], opener: re.Match[str] | None) -> tuple[list[Statement], int]:
    """Return the statements up to the opener's closer, and where that ends."""
    closer = _OPENERS.get(opener[0], "}") if opener else None
    found: list[Statement] = []
    current, start = None, 0
    for token in tokens:
        text, end = token[0], token.end()
        if text == closer and (text == "}" or not current):
            return found, end
        if text == "}" or (not current and text in _OPENERS.values()):
            raise ValueError(f"line {_line(token)} has a stray {text}")
        if text in ("\n", ";") or (not current and text in _JOINERS):
            current = None
            continue
        if text == "{" and not current and found:  # A function's brace may have a line of its own.
            current = found[-1]
        if not current:
            current, start = Statement(), token.start()
            found.append(current)
        if text != "{":
            current.words.append(Word(text))
        if opens := text == "{" or current.is_compound:
            current.body, end = _block(tokens, token)
        current.source = token.string[start:end]
        current = None if opens else current
    if opener:
        raise ValueError(f"the {opener[0]} on line {_line(opener)} is not closed")
    return found, 0


def _line(token: re.Match[str]) -> int:
    return token.string.count("\n", 0, token.start()) + 1


def _unquoted(piece: str) -> str:
    if piece[0] == "'":
        return piece[1:-1]
    if piece[0] == '"':
        return re.sub(r'\\([$"\\])|\\\n', r"\1", piece[1:-1])
    return piece[1:].strip("\n") if piece[0] == "\\" else piece
