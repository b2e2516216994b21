"""A script as its author reads it, whatever an editor has added.

A shell takes a byte order mark or a carriage return for part of a word: with CRLF, `touch ready` makes `ready\\r`.
"""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""
    \\[^\r\n] | '[^']*' | "(?:\\.|[^"\\])*"
    | (?<![^\s;&|(]) \#[^\r\n]*
    | (?<!<) <<-? [ \t]* \\? (?P<quote>['"]?) (?P<delimiter>[A-Za-z_][\w.-]*) (?P=quote)
    | (?P<payload> ^ (?:exit|exec\ [a-z/"$]) [^\r\n]* \n (?! .*? ^[ \t]* (?:fi|done|esac|\}) \s*? $ ) .* )
    | (?P<ending> \r*\n | \r+ )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def as_it_reads(script: str) -> str:
    """Return the script with LF at the end of each command.

    The first command's line ending is the editor's, and is replaced throughout. If that is LF, each command goes by
    its own. With LF, a carriage return in quotes, in a here-document or after the script's last `exit` or `exec` is
    the author's data, and stays.
    """
    script = script.removeprefix("\ufeff")
    if "\r" not in script:
        return script
    endings = dict(_line_endings(script))
    first = next((ending[0] for ending in endings), "\n")
    if first == "\r" and "\n" not in script.removesuffix("\n"):
        return re.sub(r"\r\n?", "\n", script)
    if first.endswith("\r\n") or (first == "\r" and next(iter(endings)).end() == len(script)):
        return re.sub(r"\r+$", "", script, flags=re.MULTILINE)
    pieces, position = [], 0
    for ending, end in endings.items():
        if ending[0].endswith("\n") or ending.end() == len(script):
            command = script[position:end]
            pieces.append(command if ending[0] == "\n" else re.sub(r"\r+(\n|\Z)", "\n", command))
            position = end
    return "".join(pieces) + script[position:]


def bytes_as_they_read(script: bytes) -> bytes:
    return as_it_reads(script.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _line_endings(script: str) -> Iterator[tuple[re.Match[str], int]]:
    """Yield those that the shell reads as code, each with the end of the here-documents that follow it."""
    position = 0
    delimiters: list[str] = []
    while token := _TOKEN.search(script, position):
        position = token.end()
        if token["delimiter"]:
            delimiters.append(token["delimiter"])
        elif token["ending"]:
            for delimiter in delimiters:
                if last := re.compile(rf"^\t*{re.escape(delimiter)}(?=\r*$)", re.MULTILINE).search(script, position):
                    position = last.end()
            delimiters.clear()
            yield token, position
