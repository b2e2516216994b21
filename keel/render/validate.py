"""What can be known to be wrong with a NodeConfig before any node's facts are at hand."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pydantic import JsonValue

from keel import errors
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.validation import wording
from keel.errors import FieldPath, InputError
from keel.registry import names, types
from keel.registry.catalog import Registry
from keel.registry.types import ConfigType, Footprint, Refusal
from keel.render import convert, disruption, groups, healthcheck, hostvars, pitfalls, services, steps, templates


def problems(config: NodeConfig, registry: Registry) -> list[InputError]:
    """Return every fault. A templated value is checked only for its syntax; rendering checks the rest."""
    found = [each for step in steps.of(config) for each in step.locate_all(_step_problems(step.config, registry))]
    found.extend(_drift_problems(config, [registry.loaded(name) for name in config.spec.types]))
    found.extend(services.problems(config.spec.services))
    found.extend(groups.problems(config.spec.groups))
    found.extend(disruption.problems(config))
    return [*found, *_when_problems(config), *_value_problems(config), *healthcheck.problems(config)]


def _step_problems(config: NodeConfig, registry: Registry) -> list[InputError]:
    found: list[InputError] = []
    config_type = None
    try:
        config_type = registry.get(config.spec.type)
    except InputError as error:
        found.append(error)
    else:
        found.extend(_name_problems(config.spec.params, config_type, config.spec.vars))

    literals: dict[str, JsonValue] = {}
    for name, text in config.spec.params.items():
        try:
            literals |= _check_value(name, text, config_type)
        except InputError as error:
            found.append(error)
    if config_type:
        plain, pending = split_vars(config.spec.vars, config_type)
        meant = _meant(config.spec.params, config_type)
        literals = plain | literals
        found.extend(disruption_refusals(config, literals, config_type, pending - meant, meant - literals.keys()))
        pending = (pending | meant) - literals.keys()
        found.extend(refusals(literals, config_type, pending))
        found.extend(rollback_refusals(config, literals, config_type, pending))
        if healthcheck.demands_rollback(config) and config_type.no_rollback:
            found.append(healthcheck.cannot_roll_back(config_type, config_type.no_rollback))
    found.extend(hostvars.problems(config_type, config.spec.params, config.spec.vars))
    return [*found, *services.problems(config.spec.services), *_when_problems(config)]


def split_vars(given: hostvars.Variables, config_type: ConfigType) -> tuple[dict[str, JsonValue], set[str]]:
    """Return the vars whose values are known, and the names of the variables that only Ansible will know."""
    unknown = {name for name, value in given.items() if types.holds_jinja(value)}
    plain = {name: given[name] for name in given.keys() - unknown if given[name] is not None}
    return plain, unknown | (config_type.inventory_vars - plain.keys())


def truth(text: str, field: FieldPath) -> bool:
    if text.strip() not in ("true", "false"):
        message = f"{wording.dotted(field)} is {wording.quote(text)}, not true or false. Use a comparison, such as eq."
        raise InputError(reason="InvalidCondition", message=message, field=field)
    return text.strip() == "true"


def refusals(
    values: Mapping[str, JsonValue], config_type: ConfigType, pending: Collection[str] = ()
) -> list[InputError]:
    """Return the faults in how converted values go together. A list is matched as one item a line.

    The `pending` params are given, but their values are not known yet.
    """
    texts = _texts(values)
    found = []
    for refusal in config_type.refusals:
        if _applies(refusal, texts, pending):
            field = ("spec", "params", next(iter(refusal.when)))
            message = f"{wording.dotted(field)} {refusal.message}"
            found.append(InputError(reason="InvalidParam", message=message, field=field))
    for param in config_type.params.values():
        excused = all(
            name in pending or (name in texts and pattern.fullmatch(texts[name]))
            for name, pattern in param.required_unless.items()
        )
        if not excused and param.name not in values and param.name not in pending:
            unless = " and ".join(
                f"{name} is {'given' if pattern.pattern == '.+' else pattern.pattern}"
                for name, pattern in param.required_unless.items()
            )
            message = f"spec.params.{param.name} is required by the type {config_type.name}, unless {unless}. Add it."
            found.append(InputError(reason="MissingParam", message=message, field=("spec", "params")))
    return found


def rollback_refusals(
    config: NodeConfig, values: Mapping[str, JsonValue], config_type: ConfigType, pending: Collection[str] = ()
) -> list[InputError]:
    """Return a fault if the config asks for a rollback, and has params with which its type cannot make one."""
    why = why_no_rollback(values, config_type, pending) if healthcheck.demands_rollback(config) else None
    return [healthcheck.cannot_roll_back(config_type, why)] if why else []


def disruption_refusals(
    config: NodeConfig,
    values: Mapping[str, JsonValue],
    config_type: ConfigType,
    unknown: Collection[str],
    unrendered: Collection[str] = (),
) -> list[InputError]:
    """Return a fault if the type needs a higher level. A param that is not given counts with its default."""
    left_out = (each for name, each in config_type.params.items() if name not in values and name not in unrendered)
    defaults = {each.name: each.default for each in left_out if each.default is not None}
    in_jinja = (name for name, each in defaults.items() if types.holds_jinja(each))
    return disruption.too_low(config, config_type, _texts({**defaults, **values}), {*unknown, *in_jinja})


def why_no_rollback(
    values: Mapping[str, JsonValue], config_type: ConfigType, pending: Collection[str] = ()
) -> str | None:
    return next(
        (each.message for each in config_type.rollback_refusals if _applies(each, _texts(values), pending)), None
    )


def rolls_back_with_revert(values: Mapping[str, JsonValue], config_type: ConfigType, pending: Collection[str]) -> bool:
    """Tell whether a rollback has to run the role's revert. A value that only Ansible will know may call for that."""
    conditions = config_type.rolls_back_with_revert
    return any(_applies(each, _texts(values), ()) or set(each.when) & set(pending) for each in conditions)


def _texts(values: Mapping[str, JsonValue]) -> dict[str, str]:
    return {
        name: "\n".join(map(convert.as_text, value if isinstance(value, list) else [value]))
        for name, value in values.items()
    }


def _applies(refusal: Refusal, texts: Mapping[str, str], pending: Collection[str]) -> bool:
    if refusal.unless and (refusal.unless in pending or texts.get(refusal.unless)):
        return False
    return all(name in texts and pattern.fullmatch(texts[name]) for name, pattern in refusal.when.items())


def _meant(params: Mapping[str, str], config_type: ConfigType) -> set[str]:
    """Return the declared names of the params that are given, misspelled ones included."""
    declared = (
        param.name if (param := config_type.find_param(name)) else errors.nearest(name, config_type.params)
        for name in params
    )
    return {name for name in declared if name}


def warnings(config: NodeConfig, registry: Registry) -> list[InputError]:
    """Return what does not keep the config from running, but is unlikely to be meant."""
    found = []
    for step in steps.of(config):
        if config_type := registry.loaded(step.config.spec.type):
            advice = pitfalls.warnings(config_type, step.config.spec.params, step.config.spec.vars)
            found += step.locate_all([*run_warnings(step.config, config_type), *advice])
    return [*found, *template_warnings(config)]


def template_warnings(config: NodeConfig) -> list[InputError]:
    """Return the expressions that are valid, but most likely written for Helm. They need no type."""
    found = [each for text, field in _templates(config) for each in templates.habits(text, field)]
    for step in steps.of(config) if config.spec.steps else ():
        texts = _step_templates(step.config)
        found += step.locate_all([each for text, field in texts for each in templates.habits(text, field)])
    return found


def run_warnings(config: NodeConfig, config_type: ConfigType | None) -> list[InputError]:
    """Return those of the warnings that every run repeats."""
    return [*_near_misses(config, config_type), *_revert_warnings(config, config_type)] if config_type else []


def unknown_names(config: NodeConfig) -> Iterator[tuple[InputError, bool]]:
    """Yield each name in a template that no node can have, and whether every node will fail on it."""
    yield from _unknown_names(config, _templates(config))
    for step in steps.of(config) if config.spec.steps else ():
        for error, is_certain in _unknown_names(step.config, _step_templates(step.config)):
            yield step.locate(error), is_certain and config.spec.when is None


def _unknown_names(config: NodeConfig, texts: Iterable[tuple[str, FieldPath]]) -> Iterator[tuple[InputError, bool]]:
    value_names = [each.name for each in config.spec.values_from]
    for text, field in texts:
        for error, is_certain in templates.unknown_names(text, field, value_names):
            yield error, is_certain and (config.spec.when is None or field == ("spec", "when"))


def _templates(config: NodeConfig) -> Iterator[tuple[str, FieldPath]]:
    """Yield the templates outside spec.steps."""
    yield from _step_templates(config)
    yield from ((text, ("spec", "groups", index)) for index, text in enumerate(config.spec.groups))
    if config.spec.health_check:
        yield healthcheck.template_of(config.spec.health_check)


def _step_templates(config: NodeConfig) -> Iterator[tuple[str, FieldPath]]:
    yield config.spec.when or "", ("spec", "when")
    yield from ((text, ("spec", "params", name)) for name, text in config.spec.params.items())
    yield from ((text, ("spec", "services", index)) for index, text in enumerate(config.spec.services))


def _revert_warnings(config: NodeConfig, config_type: ConfigType) -> Iterator[InputError]:
    if config.spec.deletion_policy != "Revert" or config.spec.enforcement == "Audit":
        return
    needed = config_type.revert_needs
    if needed and not config.spec.params.get(needed, "").strip() and not config.spec.vars.get(needed):
        fault = f"the type {config_type.name} reverts nothing without params.{needed}. Add it"
    elif stays := config_type.stays_after_revert:
        fault = f"the type {config_type.name} has no tasks/revert.yml, so {stays} will stay. Add that file"
    else:
        return
    message = f"spec.deletionPolicy is Revert, but {fault}, or use Orphan."
    yield InputError(reason="CannotRevert", message=message, field=("spec", "deletionPolicy"))


def _near_misses(config: NodeConfig, config_type: ConfigType) -> list[InputError]:
    """Return the params that a role with no argument spec takes, but that look like mistakes."""
    if not config_type.takes_any_param:
        return []
    found = []
    for name in config.spec.params:
        if name in config_type.params or names.objection(name):
            continue
        if match := errors.misspelled(name, config_type.params):
            message = f'The type {config_type.name} has no default for "{name}". Did you mean "{match}"?'
            found.append(InputError(reason="UnknownParam", message=message, field=("spec", "params", name)))
    return found


def _when_problems(config: NodeConfig) -> Iterator[InputError]:
    if config.spec.when is not None:
        try:
            templates.check(config.spec.when, ("spec", "when"))
            if (literal := templates.literal(config.spec.when)) is not None:
                truth(literal, ("spec", "when"))
        except InputError as error:
            yield error


def _value_problems(config: NodeConfig) -> Iterator[InputError]:
    given = [each.name for each in config.spec.values_from]
    for index, name in enumerate(given):
        if name in given[:index]:
            message = f"spec.valuesFrom has the name {wording.quote(name)} twice. Rename one."
            yield InputError(reason="InvalidReference", message=message, field=("spec", "valuesFrom", index, "name"))


def _drift_problems(config: NodeConfig, used: Sequence[ConfigType | None]) -> Iterator[InputError]:
    if config.spec.drift_policy == "Immediate" and all(each and each.footprint in (None, Footprint()) for each in used):
        message = (
            f"spec.driftPolicy is Immediate, but the type {' or '.join(config.spec.types)} declares no path to watch. "
            "Remove it, or add a footprint to the role's meta/keel.yml."
        )
        yield InputError(reason="NoFootprint", message=message, field=("spec", "driftPolicy"))


def _name_problems(
    params: Mapping[str, str], config_type: ConfigType, host_vars: Collection[str]
) -> Iterator[InputError]:
    given: dict[str, str] = {}
    meant: set[str | None] = {*host_vars, *config_type.inventory_vars}
    for name in params:
        field = ("spec", "params", name)
        param = config_type.find_param(name)
        if param is not None:
            if (first := given.setdefault(param.name, name)) != name:
                message = f"spec.params.{name} and spec.params.{first} are two names for one param. Remove one."
                yield InputError(reason="InvalidParam", message=message, field=field)
        elif (objection := names.objection(name)) and (config_type.takes_any_param or name.isidentifier()):
            message = f"The param {wording.quote(name)} {objection}. Rename or remove it."
            yield InputError(reason="ReservedParam", message=message, field=field)
        elif not config_type.takes_any_param:
            meant.add(errors.nearest(name, config_type.params))
            advice = errors.suggestion(name, config_type.params)
            message = f"The type {config_type.name} has no param {wording.quote(name)}. {advice}"
            yield InputError(reason="UnknownParam", message=message, field=field)

    # A misspelled param is one fault: it is not reported again as missing.
    for param in config_type.params.values():
        if param.required and param.name not in given and param.name not in meant:
            message = f"spec.params.{param.name} is required by the type {config_type.name}. Add it."
            yield InputError(reason="MissingParam", message=message, field=("spec", "params"))


def _check_value(name: str, text: str, config_type: ConfigType | None) -> dict[str, JsonValue]:
    """Return the value under its declared name, if it is known before rendering."""
    field = ("spec", "params", name)
    templates.check(text, field)
    param = config_type.find_param(name) if config_type else None
    if param is not None and (literal := templates.literal(text)) is not None:
        return {param.name: convert.convert(literal, param, field)}
    return {}
