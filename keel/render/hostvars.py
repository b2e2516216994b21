"""`vars`: what can be wrong with them, and what is known of their values before Ansible evaluates them."""

import re
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from keel.api.validation import wording
from keel.errors import FieldPath, InputError
from keel.facts import usage
from keel.facts.snapshot import Facts
from keel.registry import names, types
from keel.registry.types import ConfigType
from keel.render import varspec

Variables = Mapping[str, JsonValue]

# Only before any other Jinja is it sure that these braces are not quoted.
_GO_TEMPLATE = re.compile(r"(?!#jinja2:)(?:[^{]|\{(?![{%#]))*+\{\{-?\s*(?:(?:if|range|with|index)\s+)?\.[A-Za-z]")
_REFERENCE = re.compile(r"""\b(keel_\w+)((?:\.\w++(?!\()|\[(?:'[^'\\]*'|"[^"\\]*")\])*)""")
_STEP = re.compile(r"""\.(\w+)|\['([^']*)'\]|\["([^"]*)"\]""")


def problems(config_type: ConfigType | None, params: Mapping[str, str], given: Variables) -> Iterator[InputError]:
    """Yield each fault in the vars, beside these params. A type may be in a bundle not at hand."""
    if given and config_type and config_type.built_in:
        message = f"The built-in type {config_type.name} takes no vars. Move them to params, as quoted text."
        yield InputError(reason="InvalidVariable", message=message, field=("spec", "vars"))
        return
    known = config_type.params if config_type else {}
    aliases = {alias: param.name for param in known.values() for alias in param.aliases}
    as_params = {aliases.get(name, name): name for name in params}
    for name, value in given.items():
        field = ("spec", "vars", name)
        if objection := names.objection_to_var(name):
            message = f"The var {wording.quote(name)} {objection}. Rename or remove it."
            yield InputError(reason="ReservedParam", message=message, field=field)
        elif name in as_params or name in params:
            twin = wording.dotted(("spec", "params", as_params.get(name, name)))
            message = f"{wording.dotted(field)} is also given as {twin}. Remove one."
            yield InputError(reason="InvalidVariable", message=message, field=field)
        else:
            yield from _unfit_values(value, field)
            if name in known and known[name].declared:
                yield from varspec.problems(value, known[name], field)


def leaves(value: JsonValue, field: FieldPath = ()) -> Iterator[tuple[FieldPath, JsonValue]]:
    """Yield each scalar with its path."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*field, step))
    else:
        yield field, value


def argument_spec(config_type: ConfigType, given: Variables) -> dict[str, JsonValue]:
    """Return the options that are left to Ansible's check, since their vars hold Jinja."""
    return {
        name: varspec.for_ansible(param)
        for name, param in config_type.params.items()
        if param.declared and types.holds_jinja(given.get(name))
    }


def keel_facts(facts: Facts, config_type: ConfigType, given: Variables) -> dict[str, JsonValue]:
    """Return the facts as this role and these vars get them."""
    trees = config_type.version.roles.values() if config_type.version else ()
    of_role = (text for tree in trees for _, text in tree.texts())
    return usage.for_jinja(facts, [*(str(leaf) for _, leaf in leaves(dict(given))), *of_role])


def references(given: Variables, provided: Variables) -> dict[str, JsonValue]:
    """Return the parts of Keel's own variables that the Jinja names, such as one label of keel_facts."""
    found: dict[str, JsonValue] = {}
    for _, text in leaves(dict(given)):
        for match in _REFERENCE.finditer(str(text)) if types.holds_jinja(text) else ():
            value = provided.get(match[1])
            for step in _STEP.findall(match[2]):
                value = value.get("".join(step)) if isinstance(value, dict) else value
            found[match[0]] = value
    return found


def _unfit_values(value: JsonValue, top: FieldPath) -> Iterator[InputError]:
    for field, leaf in leaves(value, top):
        if any(str(step).startswith("__ansible_") for step in field):
            fault = "has a key that starts with __ansible_, which is reserved. Rename it."
        elif not isinstance(leaf, str):
            continue
        elif leaf.startswith("$ANSIBLE_VAULT;"):
            fault = "is encrypted with Ansible Vault. Put it in a Secret, and use spec.valuesFrom and keel_values."
        elif _GO_TEMPLATE.match(leaf):
            fault = (
                "holds a Go template, but vars take Jinja. Write {{ keel_facts.Node.Name }} for {{ .Node.Name }}, "
                "or put {% raw %} and {% endraw %} around braces that are for another program."
            )
        else:
            continue
        yield InputError(reason="InvalidVariable", message=f"{wording.dotted(field)} {fault}", field=field)
