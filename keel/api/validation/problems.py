"""Pydantic's errors, reworded to name the field, the fault and the fix."""

import json
from collections.abc import Callable, Iterator

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from keel import errors
from keel.api.validation import schema, wording
from keel.api.validation.model import RefusalError
from keel.api.validation.schema import Schema
from keel.errors import FieldPath, InputError

# Gives a scalar as its author typed it: 0644, where the value is 420.
Spelling = Callable[[FieldPath], str | None]

_MOST_EXPLAINED = 100
_SHAPES = {
    "string": "a string",
    "object": "a mapping",
    "array": "a list",
    "integer": "a whole number",
    "boolean": "true or false",
}


def explain(error: ValidationError, model: type[BaseModel], spelling: Spelling | None = None) -> list[InputError]:
    """Return one problem for each mistake in the input that `model` refused."""
    root = schema.of(model)
    details = error.errors(include_url=False)[:_MOST_EXPLAINED]
    # A misspelled or misplaced field is one mistake, though it also leaves the right one missing.
    meant = {_meant_field(each["loc"], root) for each in details if each["type"] == "extra_forbidden"}
    missing = {each["loc"] for each in details if each["type"] == "missing"}
    return [_problem(each, root, spelling) for each in details if each["loc"] not in meant & missing]


def _not_a_string(field: FieldPath, value: object, spelled: str | None) -> InputError:
    """Return the problem of a value that stands where Kubernetes takes only a string."""
    name = wording.dotted(field)
    lead = "- " if isinstance(field[-1], int) else f"{field[-1]}: "
    if isinstance(value, int | float):
        kind, shown = "boolean" if isinstance(value, bool) else "number", spelled or json.dumps(value)
        fix = f'Quote it, as in {lead}"{shown}".'
        if kind == "number" and not spelled:  # kubectl or kustomize may have rewritten it.
            fix = "Quote it as you wrote it, since YAML turns 0644 into 420, and 1.10 into 1.1."
        message = f"{name} is the {kind} {shown}, not a string. {fix}"
        return InputError(reason="ValueNotQuoted", message=message, field=field)
    if value is None:
        fix = "Give it a value, or remove it."
    elif field[-2:-1] == ("params",):
        fix = f'To pass it as text, write "{lead}|" and indent the text below.'
    else:
        fix = "Write a single value."
    return InputError(
        reason="WrongFieldType", message=f"{name} is {wording.kind_of(value)}, not a string. {fix}", field=field
    )


def _problem(detail: ErrorDetails, root: Schema, spelling: Spelling | None) -> InputError:
    field = detail["loc"][:-1] if detail["loc"][-1:] == ("[key]",) else detail["loc"]
    name, value, expected = wording.dotted(field), detail["input"], _schema_at(field, root)
    cause = detail.get("ctx", {}).get("error")
    left_empty = value in (None, "") and bool(field) and _is_required(field, root)
    match detail["type"]:
        case _ if isinstance(cause, RefusalError) and not left_empty:
            field += cause.problem.field
            reason = cause.problem.reason
            message = f"{wording.dotted(field)}{'' if reason == 'MissingField' else ':'} {cause.problem.message}"
        case "extra_forbidden":
            reason, message = "UnknownField", f"{name} is not a known field. {_fix_for_unknown(field, root)}"
        case kind if kind == "missing" or left_empty:
            state = "missing" if kind == "missing" else "empty"
            reason, message = "MissingField", f"{name} is {state}. {_fix_for_missing(expected)}"
        case "string_type":
            return _not_a_string(field, value, spelling(field) if spelling else None)
        case "too_long" | "string_too_long":
            counted = "characters" if isinstance(value, str) else "entries"
            limit = detail["ctx"]["max_length"]
            reason, message = "InvalidValue", f"{name} has {len(value)} {counted}. Use at most {limit}."
        case "literal_error" | "enum":
            shown = wording.quote(value) if isinstance(value, str) else wording.kind_of(value)
            fix = errors.suggestion(str(value), expected["enum"])
            reason, message = "InvalidValue", f"{name} cannot be {shown}. {fix}"
        case kind if kind.endswith("_type") and expected.get("type") in _SHAPES:
            fault = f"is {wording.kind_of(value)}, not {_SHAPES[expected['type']]}"
            reason, message = "WrongFieldType", f"{name} {fault}. Write it as {_example(expected)}."
        case _:
            reason, message = "InvalidValue", f"{name} is not valid. {detail['msg']}."
    return InputError(reason=reason, message=message, field=field)


def _schema_at(field: FieldPath, node: Schema) -> Schema:
    for step in field:
        node = node.get("properties", {}).get(step) or node.get("items") or node.get("additionalProperties") or {}
    return node


def _is_required(field: FieldPath, root: Schema) -> bool:
    return field[-1] in _schema_at(field[:-1], root).get("required", ())


def _meant_field(field: FieldPath, root: Schema) -> FieldPath | None:
    """Return the field that an unknown one stands for: the same name at another depth, or else a near name."""
    parent, name = field[:-1], str(field[-1])
    below = _fields_under(parent, _schema_at(parent, root))
    above = ((*parent[:depth], name) for depth in range(len(parent)))
    for candidate in (*below, *above):
        if candidate[-1] == name and name in _schema_at(candidate[:-1], root).get("properties", {}):
            return candidate
    near = errors.nearest(name, _schema_at(parent, root).get("properties", {}))
    return (*parent, near) if near else None


def _fields_under(field: FieldPath, node: Schema) -> Iterator[FieldPath]:
    for name, child in node.get("properties", {}).items():
        yield (*field, name)
        yield from _fields_under((*field, name), child)


def _fix_for_unknown(field: FieldPath, root: Schema) -> str:
    meant = _meant_field(field, root)
    if meant and meant[:-1] != field[:-1]:
        return f"Move it under {wording.dotted(meant[:-1])}." if meant[:-1] else "Move it to the top level."
    known = _schema_at(field[:-1], root).get("properties", {})
    fix = errors.suggestion(str(field[-1]), known)
    free_maps = [name for name, child in known.items() if "additionalProperties" in child]
    if not meant and len(free_maps) == 1:
        return f"To keep it, indent it under {free_maps[0]}. {fix.replace('Use', 'Or use', 1)}"
    return fix


def _fix_for_missing(expected: Schema) -> str:
    if "enum" in expected:
        return f"Set it to {' or '.join(expected['enum'])}."
    # One that needs either of two fields requires neither, and lists the usual one first.
    if required := expected.get("required") or list(expected.get("properties", ()))[:1]:
        return f"Add it, with {' and '.join(required)} under it."
    return "Give it a value."


def _example(node: Schema) -> str:
    match node:
        case {"type": "array"}:
            return f"[{_example(node['items'])}]"
        case {"properties": properties}:
            first = next(iter(properties))
            return f"{{{first}: {_example(properties[first])}}}"
        case {"type": "object"}:
            return "{KEY: VALUE}"
        case {"type": "string"}:
            return "VALUE"
    return _SHAPES.get(node.get("type", ""), "VALUE")
