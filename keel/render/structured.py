"""Lists and mappings, written as YAML inside a param's text."""

import math
import re

import yaml
from pydantic import JsonValue

from keel.parsing import yaml_reader

_MAX_DEPTH = 32
_MAX_VALUES = 20_000
_BLOCK_SEQUENCE = re.compile(r"(-|---)(\s|$)")
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


class BadValueError(ValueError):
    """A value's fault and its fix, as the rest of a sentence that starts with the param's name."""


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
    fix = "Split it over several NodeConfigs."
    budget = yaml_reader.Budget(_MAX_DEPTH, _MAX_VALUES, allows_aliases_and_tags=False, if_too_large=fix)
    try:
        return yaml_reader.compose(text, yaml_reader.Ansible, budget)
    except yaml_reader.YAMLError as error:
        raise BadValueError(f"(its line {error.line}) {error.message}" if error.line else error.message) from error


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
        where = f"on its line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise BadValueError(f"has a key that is not text {where}. Quote it.")
        if key.value in mapping:
            raise BadValueError(f"repeats a key {where}. Remove one.")
        if key.value.startswith("__ansible_"):  # Ansible's JSON reader would take it as an instruction.
            raise BadValueError(f"has a key that starts with __ansible_ {where}, which is reserved. Rename it.")
        mapping[key.value] = value_of(value)
    return mapping
