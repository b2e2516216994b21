"""fromYaml and fromJson. A list is read too, and whole numbers stay whole, where Helm prints 1000000 as 1e+06."""

import json
import math

import yaml

from keel.gotemplate import limits, values
from keel.gotemplate.errors import ExecError
from keel.gotemplate.limits import Budget
from keel.gotemplate.values import ANY, NULL, Map, Slice, Value
from keel.parsing import scalars, yaml_reader

_STEPS_A_VALUE = 8
_MERGE = "tag:yaml.org,2002:merge"


def from_yaml(budget: Budget, text: bytes) -> Value:
    budget.spend(30)
    budget.scan(len(text))
    allowance = yaml_reader.Budget(
        limits.MAX_NESTING // 2, limits.MAX_STEPS // _STEPS_A_VALUE, max_characters=limits.MAX_STRING_BYTES
    )
    try:
        node = yaml_reader.compose(bytes(text), yaml_reader.Kubectl, allowance)
        budget.spend(_STEPS_A_VALUE * allowance.values)
        budget.scan(allowance.characters)
        return _document("fromYaml", _value(budget, _plain(node) if node else None, depth=0))
    except yaml_reader.YAMLError as error:
        line = f" at its line {error.line}" if error.line else ""
        raise ExecError(f"the text for fromYaml{line} {error.message.removesuffix('.')}") from None
    except ValueError:
        raise ExecError("the text for fromYaml has a key, an alias or a tag that JSON cannot hold. Quote it") from None


def from_json(budget: Budget, text: bytes) -> Value:
    budget.scan(4 * len(text))
    try:
        return _document("fromJson", _value(budget, json.loads(text.decode()), depth=0))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        advice = "Correct it" if text.strip() else 'For a value that may be missing, use default "{}" first'
        raise ExecError(f"the text for fromJson is not JSON at its {where}. {advice}") from None
    except (ValueError, RecursionError, OverflowError):
        raise ExecError("the text for fromJson is not UTF-8, nests too deeply or has a number out of range") from None


def _document(name: str, value: Value) -> Value:
    if value is NULL:
        return Map({}, ANY, NULL)
    if not isinstance(value, Map | Slice):
        raise ExecError(f"the text for {name} is a {values.type_name(value)}, not a mapping or a list. Use it as it is")
    return value


def _plain(node: yaml.Node) -> object:
    """Return the node as JSON would have it. Raises ValueError if there is no such form."""
    if node.tag == yaml_reader.UNKNOWN_ALIAS:
        raise ValueError
    if isinstance(node, yaml.ScalarNode):
        return scalars.plain(node.value) if node.tag == yaml_reader.PLAIN else scalars.tagged(node.tag, node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each) for each in node.value]
    own: dict[str, object] = {}
    inherited: dict[str, object] = {}
    for key, child in node.value:
        name, value = _plain(key), _plain(child)
        if key.tag == _MERGE:
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise ValueError
                inherited = parent | inherited
        elif isinstance(name, str | int | float):
            own[scalars.as_key(name)] = value
        else:
            raise ValueError
    return inherited | own


def _value(budget: Budget, plain: object, depth: int) -> Value:
    budget.spend(1)
    if depth > limits.MAX_NESTING // 2 or (isinstance(plain, float) and not math.isfinite(plain)):
        raise ValueError
    if isinstance(plain, dict):
        return Map({key.encode(): _value(budget, each, depth + 1) for key, each in plain.items()}, ANY, NULL)
    if isinstance(plain, list):
        return Slice.of((_value(budget, each, depth + 1) for each in plain), ANY)
    if isinstance(plain, str):
        return plain.encode()
    if isinstance(plain, int) and not -(2**63) <= plain < 2**63:
        return float(plain)
    return plain if isinstance(plain, int | float) else NULL
