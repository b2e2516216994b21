"""How messages show fields and values."""

import json
import re

from keel.errors import FieldPath

_LONGEST_QUOTE = 80
_PLAIN_KEY = re.compile(r"[\w-]{1,80}")


def quote(text: str) -> str:
    """Return `text` in quotes, on one line, and short enough for a message."""
    shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
    quoted = json.dumps(shown, ensure_ascii=False)
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in quoted)


def dotted(field: FieldPath) -> str:
    """Return a path as people write it, such as spec.services[0]."""
    text = ""
    for step in field:
        if isinstance(step, int):
            text += f"[{step}]"
        elif _PLAIN_KEY.fullmatch(step):
            text += f".{step}"
        else:
            text += f"[{quote(step)}]"
    return text.removeprefix(".") or "the document"


def kind_of(value: object) -> str:
    """Return what a JSON value is, in YAML's words."""
    match value:
        case None:
            return "empty"
        case bool():
            return "a boolean"
        case int() | float():
            return "a number"
        case str():
            return "a string"
        case list():
            return "a list"
        case dict():
            return "a mapping"
    return f"a {type(value).__name__}"
