"""A param's rendered text -> the value that its role declares."""

import json
import math
import re

import yaml
from pydantic import JsonValue

from keel.api.validation import wording
from keel.errors import FieldPath, InputError
from keel.registry.types import Param
from keel.render import structured
from keel.render.structured import BadValueError

BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "f", "0"), False
)
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_FLOAT = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def convert(text: str, param: Param, field: FieldPath) -> JsonValue:
    """Return the value of `text`, which must also pass the param's choices and rules."""
    try:
        value = _convert(text, param.kind, param)
        for item in value if isinstance(value, list) else [value]:
            check(item, param)
    except BadValueError as error:
        raise InputError(reason="InvalidParam", message=f"{wording.dotted(field)} {error}", field=field) from error
    return value


def as_text(value: JsonValue) -> str:
    """Return a value as a user would write it in a param."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _convert(text: str, kind: str | None, param: Param) -> JsonValue:
    word = text.strip()
    match kind:
        case "bool":
            if word.lower() not in BOOLEANS:
                raise _refusal(text, param, 'Use "true" or "false".')
            return BOOLEANS[word.lower()]
        case "int":
            if not _INTEGER.fullmatch(word):
                raise _refusal(text, param, 'Use a whole number, as in "42".')
            return int(word)
        case "float":
            if not _FLOAT.fullmatch(word) or not math.isfinite(float(word)):
                raise _refusal(text, param, 'Use a number, as in "1.5".')
            return float(word)
        case "list":
            return _list(text, param)
        case "dict":
            node = structured.compose(text)
            return {} if node is None else _collection(node, "dict")
    return text


def _list(text: str, param: Param) -> JsonValue:
    if not structured.is_sequence(text):
        lines = [line for line in map(str.strip, text.split("\n")) if line]
        return [[line] if param.elements == "list" else _convert(line, param.elements, param) for line in lines]
    node = structured.compose(text)
    if not isinstance(node, yaml.SequenceNode):
        raise BadValueError("is not a list. Write one item a line, or a YAML sequence.")
    return [_item(item, param) for item in node.value]


def _item(node: yaml.Node, param: Param) -> JsonValue:
    if param.elements in (None, "raw"):
        return structured.value_of(node)
    if param.elements in ("list", "dict"):
        return _collection(node, param.elements)
    if not isinstance(node, yaml.ScalarNode):
        raise BadValueError(f"has a list or mapping on its line {node.start_mark.line + 1}. Quote that item.")
    # From the item's own text, so that 1.10 and no stay as they were written.
    return _convert(node.value, param.elements, param)


def _collection(node: yaml.Node, kind: str) -> JsonValue:
    if kind == "dict" and not isinstance(node, yaml.MappingNode):
        raise BadValueError("has no mapping where one is needed. Write YAML, as in key: value.")
    if kind == "list" and not isinstance(node, yaml.SequenceNode):
        raise BadValueError("has no list where one is needed. Write YAML, as in [a, b].")
    return structured.value_of(node)


def check(value: JsonValue, param: Param) -> None:
    text = as_text(value)
    choices = [as_text(choice) for choice in param.choices]
    if choices and value not in param.choices and text not in choices and not _spells_a_choice(text, param):
        raise _refusal(text, param, f"Use one of: {', '.join(choices)}.")
    for rule in param.rules:
        if not rule.pattern.fullmatch(text):
            raise _refusal(text, param, rule.message)


def _spells_a_choice(text: str, param: Param) -> bool:
    """Tell whether `text` is a word such as yes, which YAML turned into a boolean in `choices: [yes, no, auto]`."""
    return text in BOOLEANS and any(choice is BOOLEANS[text] for choice in param.choices)


def _refusal(text: str, param: Param, advice: str) -> BadValueError:
    verb = "hold" if param.kind == "list" else "be"
    return BadValueError(f"cannot {verb} {'that value' if param.no_log else wording.quote(text)}. {advice}")
