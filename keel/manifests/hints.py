"""Syntax errors, reworded as the mistake that most likely caused them."""

import json
import re

from keel.manifests.source import PositionedError, SourceText
from keel.parsing.yaml_reader import YAMLError

_LONGEST_EXAMPLE = 120
_LEAD = r" *+(?:- ++)*+(?:[\w./-]++: ++)?"
_BARE_TEMPLATE = re.compile(_LEAD + r"(\{\{.*)")
_QUOTES_IN_QUOTES = re.compile(_LEAD + r'"([^"]*\{\{[^"}]*(?<!\\)".*)"\s*')
_JSON_FIXES = {
    "Expecting ','": "Here it needs a comma or }, or ] in a list.",
    "Expecting ':'": "Here it needs a colon.",
    "Expecting property": "Here it needs a key in double quotes; JSON has no comments, and no comma before }.",
    "Illegal trailing": "Remove the comma after the last member.",
    "Invalid": r"In a string, write a backslash as \\, a tab as \t and a line break as \n.",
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


def explain(origin: SourceText, start: int, end: int, error: YAMLError) -> PositionedError:
    """Explain an error in the YAML document that lies between the offsets `start` and `end`."""
    offset, context = (min(start + mark.index, end - 1) if mark else start for mark in (error.mark, error.context))
    if error.reason != "InvalidYAML":
        return past_limit(offset, error)
    line_start, line = origin.line_at(offset)
    if "\t" in line[: len(line) - len(line.lstrip(" \t-"))]:
        message = "this line is indented with a tab, which YAML forbids. Indent with spaces."
        return PositionedError(line_start + line.index("\t"), reason="TabIndent", message=message)
    for pattern, message in _PASTED:
        if found := pattern.search(origin.text, max(start, line_start - _LOOK_BACK), line_start + len(line)):
            return PositionedError(found.start(1), reason="InvalidYAML", message=message)
    if template := _template_mistake(origin, offset) or (error.context and _template_mistake(origin, context)):
        return template
    return PositionedError(offset, reason=error.reason, message=f"this {error.message}")


def past_limit(offset: int, error: YAMLError) -> PositionedError:
    subject = "the input" if error.reason == "InputTooLarge" else "this document"
    return PositionedError(offset, reason=error.reason, message=f"{subject} {error.message}")


def json_error(start: int, offset: int, error: ValueError) -> PositionedError:
    """Explain an error in the JSON value at `offset`. The decoder was given the source from `start` on."""
    usual = "It needs a value; text goes in double quotes, on one line."
    fix = next((fix for sign, fix in _JSON_FIXES.items() if str(error).startswith(sign)), usual)
    if isinstance(error, json.JSONDecodeError):
        offset = start + min(error.pos, len(error.doc) - 1)
        fix = "It ends too soon: close each { and [." if error.pos >= len(error.doc) else fix
    return PositionedError(offset, reason="InvalidJSON", message=f"this is not valid JSON. {fix}")


def bad_character(character: str, offset: int) -> PositionedError:
    if "\udc80" <= character <= "\udcff":  # How a byte that did not decode is kept.
        message = f"the byte 0x{ord(character) & 0xFF:02X} is not UTF-8. Save the file as UTF-8."
    elif "\ud800" <= character <= "\udfff":
        message = r"a \u escape is half of a pair. Add the other half, or remove it."
    else:
        code = f"{ord(character):04X}"
        message = f"the character U+{code} cannot stand in a manifest. Remove it, or write \\u{code} in double quotes."
    return PositionedError(offset, reason="InvalidEncoding", message=message)


def bare_template(origin: SourceText, offset: int) -> PositionedError:
    """Explain the value that starts with {{ at `offset`."""
    line_start, line = origin.line_at(offset)
    whole = _BARE_TEMPLATE.fullmatch(line)
    rest = line[offset - line_start :]
    value = whole[1].partition(" #")[0] if whole else "".join(rest.partition("}}")[:2])
    message = f"YAML reads a value that starts with {{{{ as a mapping. Quote the template, as in {_quoted(value)}."
    return PositionedError(offset, reason="TemplateNotQuoted", message=message)


def _template_mistake(origin: SourceText, offset: int) -> PositionedError | None:
    line_start, line = origin.line_at(offset)
    if bare := _BARE_TEMPLATE.fullmatch(line):
        return bare_template(origin, line_start + bare.start(1))
    if nested := _QUOTES_IN_QUOTES.fullmatch(line):
        message = f"a quote in the template ends the value. Use single quotes around it, as in {_quoted(nested[1])}."
        return PositionedError(line_start + nested.start(1) - 1, reason="TemplateNotQuoted", message=message)
    return None


def _quoted(value: str) -> str:
    shown = value.strip() if len(value) <= _LONGEST_EXAMPLE and value.isprintable() else "{{ ... }}"
    return "'" + shown.replace("'", "''") + "'"
