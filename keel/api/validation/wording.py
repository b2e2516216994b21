"""How messages show fields and values."""

import json
import re

from keel.errors import FieldPath

_LONGEST_QUOTE = 80
_PLAIN_KEY = re.compile(r"[\w-]{1,80}")
_KINDS: dict[type, str] = {
    type(None): "empty",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "a mapping",
}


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
    return next((words for kind, words in _KINDS.items() if isinstance(value, kind)), f"a {type(value).__name__}")
