"""Params and service names as Go templates over the facts. The parser and executor load with the first action."""

import functools
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel

from keel import errors
from keel.api.v1.defaults import ImageRedirect
from keel.errors import FieldPath, InputError
from keel.facts.snapshot import UNLISTED, DiskFacts, Facts
from keel.gotemplate import errors as faults
from keel.gotemplate import runes
from keel.gotemplate.values import STRING, Map, Slice, Struct, Value
from keel.render import context

if TYPE_CHECKING:
    from keel.gotemplate.evaluator import OnCall
    from keel.gotemplate.nodes import Template

_MAX_CACHED_LENGTH = 16_384
_MAX_NAMES_COMPARED = 500
_MAX_NAMES_LISTED = 6


@dataclass(frozen=True)
class Shared:
    """What the KeelConfigs give to a config's templates."""

    context: Map = context.EMPTY
    image_redirects: Sequence[ImageRedirect] = ()


_NOTHING_SHARED = Shared()


def check(text: str, field: FieldPath) -> None:
    """Check the syntax, which needs no facts."""
    _check_encodable(text, field)
    if "{{" in text:
        _parse(text, field)


def render(
    text: str,
    field: FieldPath,
    facts: Facts,
    values: Mapping[str, bytes] | None = None,
    shared: Shared = _NOTHING_SHARED,
    on_call: "OnCall | None" = None,
) -> str:
    _check_encodable(text, field)
    if "{{" not in text:
        return text
    from keel.gotemplate import executor, parser
    from keel.render import helpers

    template = _parse(text, field)
    if shared.image_redirects:  # A template is bound to its functions when it is parsed.
        functions = helpers.FUNCTIONS | {"imageRedirect": helpers.image_redirect(shared.image_redirects)}
        template = parser.parse(text, functions, name="keel")
    try:
        root = _root(facts, values or {}, shared.context if ".Context" in text else None)
        output = executor.execute(template, root, on_call)
    except faults.ExecError as fault:
        raise _explain("RenderFailed", fault, text, field) from None
    try:
        return output.decode()
    except UnicodeDecodeError as error:
        line = output.count(b"\n", 0, error.start) + 1
        message = (
            f"{_name(field)}: line {line} of the output is not valid UTF-8 (byte 0x{output[error.start]:02x}). "
            "Look for a slice that cuts a character in two, or a \\x escape; pass a binary value through b64enc."
        )
        raise InputError(reason="RenderFailed", message=message, field=field) from None


def unknown_names(text: str, field: FieldPath, value_names: Sequence[str]) -> Iterator[tuple[InputError, bool]]:
    """Yield each name that no node can have, and whether that is sure to fail whatever the KeelConfigs add."""
    if "{{" not in text:
        return
    from keel.render import references

    try:
        found = list(references.unknown(_parse(text, field), value_names))
    except InputError:  # `check` reports it.
        return
    for each in {each.message: each for each in sorted(found, key=lambda each: each.is_certain)}.values():
        line = text.count("\n", 0, each.position) + 1
        error = InputError(reason="RenderFailed", message=f"{_name(field)}, line {line}: {each.message}", field=field)
        yield error, each.is_certain and not each.is_value


def habits(text: str, field: FieldPath) -> Iterator[InputError]:
    """Yield a warning for each expression that most likely does not do what its author knows from Helm."""
    if "{{" not in text:
        return
    from keel.render import habits

    try:
        template = _parse(text, field)
    except InputError:  # `check` reports it.
        return
    for position, message in habits.find(template, text):
        line = text.count("\n", 0, position) + 1
        yield InputError(reason="InvalidTemplate", message=f"{_name(field)}, line {line}: {message}", field=field)


def reads_only(text: str, value_names: Container[str]) -> bool:
    """Return whether it is certain that the template reads no other key of .Values."""
    if "{{" not in text:
        return True
    from keel.render import reach

    try:
        return reach.is_within(_parse(text, ()), value_names)
    except InputError:  # `check` reports it.
        return False


def literal(text: str) -> str | None:
    """Return the text if it has no action, and so is the same on every node."""
    return None if "{{" in text else text


def _check_encodable(text: str, field: FieldPath) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        message = f"U+{ord(text[error.start]):04X} is half of a surrogate pair, which UTF-8 cannot hold. Remove it"
        raise _explain("InvalidTemplate", faults.TemplateError(message, error.start), text, field) from None


def _parse_afresh(text: str) -> "Template":
    from keel.gotemplate import parser
    from keel.render import helpers

    return parser.parse(text, helpers.FUNCTIONS, name="keel")


_parse_cached = functools.lru_cache(maxsize=128)(_parse_afresh)


def _parse(text: str, field: FieldPath) -> "Template":
    try:
        return _parse_cached(text) if len(text) <= _MAX_CACHED_LENGTH else _parse_afresh(text)
    except faults.ParseError as fault:
        raise _explain("InvalidTemplate", fault, text, field) from None


def _root(facts: Facts, values: Mapping[str, bytes], merged: Map | None) -> Struct:
    given = Map({runes.from_text(name): value for name, value in values.items()})
    fields = {"Node": _value(facts.node), "Cluster": _value(facts.cluster), "Values": given}
    # Contexts are part of the revision only for a template that names them.
    return Struct("main.Facts", fields if merged is None else fields | {"Context": merged})


def _value(fact: BaseModel | dict[str, str] | list[str] | str | int) -> Value:
    if isinstance(fact, int):
        return fact
    if isinstance(fact, str):
        return runes.from_text(fact)
    if isinstance(fact, list):
        return Slice.of(map(_value, fact), "main.Disk" if fact and isinstance(fact[0], DiskFacts) else STRING)
    if isinstance(fact, dict):
        return Map({runes.from_text(key): _value(item) for key, item in fact.items()})
    model = type(fact)
    fields = {field.alias or name: _value(getattr(fact, name)) for name, field in model.model_fields.items()}
    return Struct("main." + model.__name__.removesuffix("Facts"), fields, unlisted=UNLISTED)


def _name(field: FieldPath) -> str:
    """Return a name such as spec.params.content or spec.services[0]."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{faults.excerpt(part)}" for part in field)
    return "".join(parts).removeprefix(".") or "template"


def _explain(reason: str, fault: faults.TemplateError, text: str, field: FieldPath) -> InputError:
    from keel.render import helm

    line = text.count("\n", 0, fault.position) + 1
    sentences = [f"{_name(field)}, line {line}: {fault.message}."]
    match = None
    if isinstance(fault, faults.UndefinedError) and fault.name in helm.INSTEAD:
        sentences.append(helm.INSTEAD[fault.name])
    elif isinstance(fault, faults.UnknownNameError):
        match = errors.nearest(fault.name, (name for name in fault.known[:_MAX_NAMES_COMPARED] if len(name) < 400))
        match = match or _nested_fact(fault)
        sentences += _advice(fault, match)
    is_bad_action = isinstance(fault, faults.ParseError) and not isinstance(
        fault, faults.BlockError | faults.TooComplexError
    )
    looks_like_helm = isinstance(fault, faults.MissingKeyError) and not fault.known and ".Values." in text
    if is_bad_action or looks_like_helm or (isinstance(fault, faults.MissingFieldError) and not match):
        sentences.append(f"If these braces are for another program, escape them: {_escaped(text, fault.position)}")
    return InputError(reason=reason, message=" ".join(sentences), field=field)


def _nested_fact(fault: faults.UnknownNameError) -> str | None:
    """Return .Node.Hostname for a .Hostname that was looked for at the top."""
    if not isinstance(fault, faults.MissingFieldError):
        return None
    sections = Facts().to_json()
    paths = (f".{name}.{fault.name}" for name in fault.known if fault.name in sections.get(name, ()))
    return next(paths, None)


def _advice(fault: faults.UnknownNameError, match: str | None) -> list[str]:
    advice = [f'Did you mean "{faults.excerpt(match)}"?'] if match else []
    if isinstance(fault, faults.MissingKeyError):
        advice.append('For a key that may be absent, or has dots, slashes or hyphens, use index MAP "key".')
    elif isinstance(fault, faults.MissingFieldError) and not match:
        is_short = len(fault.known) <= _MAX_NAMES_LISTED
        advice.append(f"Its fields are {', '.join(fault.known)}." if is_short else "`keel facts` shows the fields.")
    return advice


def _escaped(text: str, position: int) -> str:
    """Return an action that prints the one at `position`, or an example if that one is long or never ends."""
    start = text.rfind("{{", 0, position + 2)
    action = text[start : text.find("}}", start) + 2]
    if not (action.endswith("}}") and len(action) <= 80 and action.isprintable()):
        action = "{{ application_value }}"
    return '{{ "' + action.replace("\\", "\\\\").replace('"', '\\"') + '" }}'
