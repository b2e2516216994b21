"""YAML syntax errors, reworded as the slip that most likely caused them."""

import re

from yaml import MarkedYAMLError

from keel.manifests.source import PlacedError, Source

_LONGEST_EXAMPLE = 120
_LEAD = r" *+(?:- ++)*+(?:[\w./-]++: ++)?"
_BARE_TEMPLATE = re.compile(_LEAD + r"(\{\{.*)")
_QUOTES_IN_QUOTES = re.compile(_LEAD + r'"([^"]*\{\{[^"}]*(?<!\\)".*)"\s*')
_QUOTE_IT = "Put the value in single quotes."
_MENDS = {
    "mapping values are not allowed": 'Check the indentation, and quote a value that holds ": ".',
    "could not find expected ':'": "Write key: value, with a space after the colon, or indent the line if it is text.",
    "cannot start any token": _QUOTE_IT,
    "escape": "A backslash is special in double quotes: use single quotes.",
    "hexdecimal": "A backslash is special in double quotes: use single quotes.",
    "alphabetic or numeric": _QUOTE_IT,
    "expected comment or line break": "Start the text on the next line, or put the value in single quotes.",
    "unexpected end of stream": "Close the quote.",
    "expected ',' or": "Add the missing comma or closing bracket.",
    "<document start>": "Put a line of --- between documents, and indent each one's top-level keys alike.",
}
# What comes along with text that is copied from a page. The parser may stumble only a few lines later.
_LOOK_BACK = 200
_PASTED = [
    (re.compile(r"^(```)", re.MULTILINE), "this is a Markdown code fence. Remove the lines that start with ```."),
    (re.compile(r"^(//|/\*)", re.MULTILINE), "neither JSON nor YAML has comments of this kind. Remove it."),
    (
        re.compile(r"^ *(?:[\w./-]+:|-)?(\xa0)", re.MULTILINE),
        "this is a no-break space (U+00A0), which YAML reads as text. Replace each with a plain space.",
    ),
]
# The parser notices these far below the line that is wrong.
_REPORTED_AT_THEIR_START = ("unexpected end of stream", "could not find expected ':'")


def syntax_error(origin: Source, start: int, end: int, error: MarkedYAMLError) -> PlacedError:
    """Explain an error in the document that lies between the offsets `start` and `end`."""
    problem = error.problem or "unexpected text"
    offset, context = (
        min(start + mark.index, end - 1) if mark else None for mark in (error.problem_mark, error.context_mark)
    )
    if context is not None and any(each in problem for each in _REPORTED_AT_THEIR_START):
        offset = context
    offset = start if offset is None else offset
    line_start, line = origin.line_at(offset)
    if "\t" in line[: len(line) - len(line.lstrip(" \t-"))]:
        message = "this line is indented with a tab, which YAML forbids. Indent with spaces."
        return PlacedError(line_start + line.index("\t"), reason="TabIndent", message=message)
    if pasted := _pasting_mistake(origin, max(start, line_start - _LOOK_BACK), line_start + len(line)):
        return pasted
    if template := _template_mistake(origin, offset) or (context is not None and _template_mistake(origin, context)):
        return template
    fix = next((text for sign, text in _MENDS.items() if sign in problem), "Check the indentation and the quotes.")
    return PlacedError(offset, reason="InvalidYAML", message=f"this is not valid YAML: {problem}. {fix}")


def bad_character(character: str, offset: int) -> PlacedError:
    if "\udc80" <= character <= "\udcff":  # How a byte that did not decode is kept.
        message = f"the byte 0x{ord(character) & 0xFF:02X} is not UTF-8. Save the file as UTF-8."
    else:
        code = f"{ord(character):04X}"
        message = f"the character U+{code} cannot stand in a manifest. Remove it, or write \\u{code} in double quotes."
    return PlacedError(offset, reason="InvalidEncoding", message=message)


def bare_template(origin: Source, offset: int) -> PlacedError:
    """Explain the value that starts with {{ at `offset`."""
    line_start, line = origin.line_at(offset)
    whole = _BARE_TEMPLATE.fullmatch(line)
    rest = line[offset - line_start :]
    value = whole[1].partition(" #")[0] if whole else "".join(rest.partition("}}")[:2])
    message = f"YAML reads a value that starts with {{{{ as a mapping. Quote the template, as in {_quoted(value)}."
    return PlacedError(offset, reason="TemplateNotQuoted", message=message)


def _pasting_mistake(origin: Source, start: int, end: int) -> PlacedError | None:
    for pattern, message in _PASTED:
        if found := pattern.search(origin.text, start, end):
            return PlacedError(found.start(1), reason="InvalidYAML", message=message)
    return None


def _template_mistake(origin: Source, offset: int) -> PlacedError | None:
    line_start, line = origin.line_at(offset)
    if bare := _BARE_TEMPLATE.fullmatch(line):
        return bare_template(origin, line_start + bare.start(1))
    if nested := _QUOTES_IN_QUOTES.fullmatch(line):
        message = f"a quote in the template ends the value. Use single quotes around it, as in {_quoted(nested[1])}."
        return PlacedError(line_start + nested.start(1) - 1, reason="TemplateNotQuoted", message=message)
    return None


def _quoted(value: str) -> str:
    shown = value.strip() if len(value) <= _LONGEST_EXAMPLE and value.isprintable() else "{{ ... }}"
    return "'" + shown.replace("'", "''") + "'"
