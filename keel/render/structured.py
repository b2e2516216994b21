"""Lists and mappings, written as YAML inside a param's text."""

import math
import re

import yaml
from pydantic import JsonValue

MAX_DEPTH = 32
MAX_VALUES = 20_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BLOCK_SEQUENCE = re.compile(r"(-|---)(\s|$)")
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


class BadValueError(ValueError):
    """A value's fault and its mend, as the rest of a sentence that starts with the param's name."""


def is_sequence(text: str) -> bool:
    """Tell a YAML sequence from one item a line, where an item may be such as [::1]:53."""
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]
    if not lines:
        return False
    if lines[0].startswith("["):
        return lines[-1].partition(" #")[0].rstrip().endswith("]") or "]" not in text
    return bool(_BLOCK_SEQUENCE.match(lines[0]))


def compose(text: str) -> yaml.Node | None:
    """Return the YAML's tree, in which each scalar still has its text."""
    try:
        _check_events(text)
        node: yaml.Node | None = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        line = f" on its line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadValueError(f"is not valid YAML{line}: {error.problem}. Correct it, or quote the item.") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise BadValueError("holds a character that YAML does not allow. Remove it.") from error
    return node


def _check_events(text: str) -> None:
    depth = 0
    for count, event in enumerate(yaml.parse(text, Loader=_Loader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
            raise BadValueError(
                "uses a YAML alias or tag. Write the value out, and quote text that starts with * or !."
            )
        if depth > MAX_DEPTH:
            raise BadValueError(f"is nested more than {MAX_DEPTH} deep. Flatten it.")
        if count > MAX_VALUES:
            raise BadValueError(f"holds more than {MAX_VALUES} YAML values. Split it over several NodeConfigs.")


def value_of(node: yaml.Node) -> JsonValue:
    """Return a node's value as Ansible would read it, but with text for what JSON cannot carry."""
    if isinstance(node, yaml.SequenceNode):
        return [value_of(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return _mapping_of(node)
    text: str = node.value
    if node.tag not in _TYPED_TAGS:
        return text
    try:
        value: JsonValue = yaml.constructor.SafeConstructor().construct_object(node)
    except ValueError:
        return text
    return text if isinstance(value, float) and not math.isfinite(value) else value


def _mapping_of(node: yaml.MappingNode) -> JsonValue:
    mapping: dict[str, JsonValue] = {}
    for key, value in node.value:
        place = f"on its line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise BadValueError(f"has a key that is not text {place}. Quote it.")
        if key.value in mapping:
            raise BadValueError(f"repeats a key {place}. Remove one.")
        if key.value.startswith("__ansible_"):  # Ansible's JSON reader would take it as an instruction.
            raise BadValueError(f"has a key that starts with __ansible_ {place}, which is reserved. Rename it.")
        mapping[key.value] = value_of(value)
    return mapping
