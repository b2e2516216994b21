"""Fitting text and tables to a width. Pure. A name is never cut or broken, so that it can be pasted."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

# What is in backticks or braces stays together, and so does a number with its noun.
_WORD = re.compile(r"( *)((?:`[^`]{1,70}`|\{\{.{0,70}?\}\}|(?<= )\d+ (?=[a-z]+\b(?![-./]))|[^ ])+)")
_COMMAND = re.compile(r"(?<=: )(?:keel|kubectl|helm|mount|systemctl|journalctl|pip) (?:(?!\. ).){1,500}(?<!\.)$")
_SHELL_WORD = r"""(?:'[^']*'|"[^"]*"|\S)+"""
_ARGUMENT = re.compile(rf"-[\w-]+ (?!-){_SHELL_WORD}|{_SHELL_WORD}")
_GAP = "  "
_BELOW = "    "
_EMPTY = ("", "-", "0")
_PROSE = ("MESSAGE", "DESCRIPTION", "CHANGES")
_SPARE = ("ROLE", "TYPE")
"""The columns that move below their rows before other full ones do."""
_NARROWEST_PROSE = 32


def cells(text: str) -> int:
    """Return how many columns the text takes: two for a wide character, and none for a combining one."""
    return len(text) if text.isascii() else sum(map(_cells_of, text))


def _cells_of(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf") or "\u1160" <= character <= "\u11ff":
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def pad(text: str, width: int) -> str:
    return text + " " * (width - cells(text))


def height(line: str, width: int) -> int:
    """Return how many rows a terminal of this width needs for the line."""
    rows, used = 1, 0
    for size in map(cells, line.expandtabs()):
        rows, used = (rows + 1, size) if used + size > width else (rows, used + size)
    return rows


def wrap(text: str, width: int, first: str = "", hanging: str = "") -> list[str]:
    """Break the text between words. The first line starts with `first`, and the others with `hanging`.

    A command that ends a line, after a colon, is broken only as a shell would join it again.
    """
    lines: list[str] = []
    for index, given in enumerate(text.expandtabs(4).split("\n")):
        start = hanging if index else first
        if cells(start + given) <= width:
            lines.append((start + given).rstrip())
        elif found := _COMMAND.search(given):
            lines += _fill(given[: found.start()], width, start, hanging)
            if cells(whole := f"{lines[-1]} {found[0]}") <= width:
                lines[-1] = whole
            else:
                lines += command(found[0], width, hanging + _GAP)
        else:
            lines += _fill(given, width, start, hanging)
    return lines


def _fill(text: str, width: int, first: str, hanging: str) -> list[str]:
    lines: list[str] = []
    line, has_words = first, False
    for space, word in _words(text, width - len(hanging)):
        if cells(line + space + word) > width and (has_words or (first.strip() and cells(word) <= width)):
            lines.append(line.rstrip())
            line = hanging[: max(0, width - cells(word))] + word
        else:
            line += space + word
        has_words = True
    return [*lines, line]


def _words(text: str, room: int) -> Iterator[tuple[str, str]]:
    """Yield each word with the space before it. Chinese and Japanese have no spaces, and break anywhere."""
    for space, word in _WORD.findall(text):
        if cells(word) <= room:
            yield space, word
        elif " " in word:
            yield from re.findall(r"( *)([^ ]+)", space + word)
        else:
            parts = [""]
            for character in word:
                if cells(character) == 2 and parts[-1] and "/" not in word:
                    parts.append("")
                parts[-1] += character
            yield from zip(itertools.chain([space], itertools.repeat("")), parts, strict=False)


def command(text: str, width: int, indent: str) -> list[str]:
    """Break a command between its arguments, so that a shell joins it again."""
    if cells(indent + text) <= width or "\\" in text:  # An escaped space or quote ends no argument.
        return [indent + text]
    program, *arguments = _ARGUMENT.findall(text)
    lines = [indent + program]
    for each in arguments:
        if cells(f"{lines[-1]} {each} \\") <= width:
            lines[-1] += f" {each}"
        else:
            lines[-1] += " \\"
            lines.append((indent + _GAP)[: max(0, width - cells(each) - 2)] + each)
    return lines


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    """Return the lines of the heading, and then those of each row.

    What does not fit beside a row goes below it, once for neighbours that would repeat it.
    """
    every = [heads, *rows]
    sizes = [max(map(cells, column)) for column in zip(*every, strict=True)]

    def joined(row: Sequence[str], columns: Sequence[int], gap: str = _GAP) -> str:
        return "".join(pad(row[each], sizes[each]) + gap for each in columns)

    last = len(heads) - 1
    for gap in (_GAP + " ", _GAP):
        if sum(sizes) + len(gap) * last <= width:
            return [[joined(row, range(last + 1), gap).rstrip()] for row in every]
    has_prose = heads[last] in _PROSE
    if has_prose and width - (start := cells(joined(heads, range(last)))) >= _NARROWEST_PROSE:
        return [wrap(row[last], width, joined(row, range(last)), " " * start) for row in every]

    keys = range(2 if heads[0] == "NAMESPACE" else 1)
    names = [joined(row, keys).rstrip() for row in every]
    beside = list(range(len(keys), len(heads) - has_prose))
    for column in _in_order_of_leaving(heads, rows, beside)[:-1]:
        too_long = sum(cells(name) > width - cells(joined(heads, beside)) for name in names)
        is_empty = all(row[column] in _EMPTY for row in rows)
        if not too_long or (too_long * 5 <= len(rows) and not is_empty):  # A few long names get lines of their own.
            break
        beside.remove(column)
    room = width - cells(joined(heads, beside))
    start = max((size for size in map(cells, names) if size <= room), default=0)
    blocks = []
    for name, row in zip(names, every, strict=True):
        own_line = [] if cells(name) <= start else [name] if cells(name) <= width else name.split()
        blocks.append([*own_line, (pad("" if own_line else name, start) + _GAP + joined(row, beside)).rstrip()])
    below = [each for each in range(len(keys), len(heads)) if each not in beside]
    position = 0
    for text, alike in itertools.groupby(_spilled(heads, row, below) for row in rows):
        position += (number := len(list(alike)))
        if text:
            blocks[position] += wrap(f"These {number}: " * (number > 1) + text, width, _BELOW, _BELOW + _GAP)
    return blocks


def _in_order_of_leaving(heads: Sequence[str], rows: Sequence[Sequence[str]], columns: Sequence[int]) -> list[int]:
    """Return first the columns that few rows fill, since they add few lines, and last those on the left."""

    def rank(column: int) -> tuple[int, bool, int]:
        filled = sum(row[column] not in _EMPTY for row in rows)
        if heads[column] == "REASON" and heads[-1] in _PROSE:  # It joins the message, which is below already.
            return min(filled, 1), False, -column
        return filled if filled * 3 <= len(rows) else len(rows), heads[column] not in _SPARE, -column

    return sorted(columns, key=rank)


def _spilled(heads: Sequence[str], row: Sequence[str], columns: Sequence[int]) -> str:
    said = {heads[each]: row[each] for each in columns if row[each] not in _EMPTY}
    sentence = ": ".join(said.pop(head) for head in ("REASON", *_PROSE) if head in said)
    fields = ", ".join(f"{head.lower()}: {value}" for head, value in said.items())
    return "; ".join(filter(None, (fields, sentence)))
