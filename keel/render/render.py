"""A NodeConfig and one node's facts -> all that a run needs, checked before anything runs."""

import dataclasses
import itertools
from collections.abc import Container, Mapping, Sequence

from pydantic import JsonValue

from keel.api import access
from keel.api.effective import builtin_types
from keel.api.v1 import variables
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import duration, wording
from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.registry import types
from keel.registry.catalog import Registry
from keel.registry.types import ConfigType, Footprint, Param
from keel.render import (
    convert,
    footprint,
    groups,
    healthcheck,
    hostvars,
    redirects,
    services,
    steps,
    templates,
    validate,
    values,
)
from keel.render.rendered import RenderedConfig, RenderedStep
from keel.render.steps import Step
from keel.render.values import Values


def applies(config: NodeConfig, facts: Facts, inputs: Sequence[InputVersion] = ()) -> bool:
    """Return what spec.when says of this node. A missing value matters only if it is asked for."""
    if config.spec.when is None:
        return True
    field = ("spec", "when")
    known = values.collect(config, inputs, secrets=False).public if "Values" in config.spec.when else {}
    shared = values.shared(config, inputs, with_context=".Context" in config.spec.when)
    return validate.truth(templates.render(config.spec.when, field, facts, known, shared), field)


def render(
    config: NodeConfig, registry: Registry, facts: Facts, inputs: Sequence[InputVersion] = (), *, drop_key: bool = False
) -> RenderedConfig:
    """Return the config as rendered for the node that has these facts.

    Raises:
        InputError: The first fault in the config, or in what it renders to.
    """
    if problems := validate.problems(config, registry):
        raise problems[0]
    known_values, listed, rendered = values.collect(config, inputs), steps.of(config), []
    for step in listed:
        try:
            if applies(step.config, facts, inputs):
                rendered.append(render_step(step, registry, facts, inputs, drop_key=drop_key))
        except InputError as error:
            raise step.locate(error) from None
    _refuse_clashes(rendered, listed)
    rendered = _with_shared_files_private(rendered, known_values)
    written, units = services.render(config.spec.services, facts, known_values)
    probe = _probe(config, facts, known_values)
    of_steps = (each for step in rendered for each in (*step.secrets, *step.redirect.credentials))
    return RenderedConfig(
        steps=tuple(rendered),
        listed=tuple(step.name for step in listed),
        services=written,
        units=units,
        sensitive=config.spec.sensitive,
        probe=probe,
        secrets=tuple(dict.fromkeys([*known_values.secret, *of_steps])),
    )


def render_step(
    step: Step, registry: Registry, facts: Facts, inputs: Sequence[InputVersion], *, drop_key: bool = False
) -> RenderedStep:
    config_type = registry.get(step.config.spec.type)
    config = _without_unused_secrets(step.config) if step.name and config_type.built_in else step.config
    known_values = values.collect(config, inputs)
    params, given = _render_params(
        config_type, config.spec.params, facts, known_values, sensitive=config.spec.sensitive
    )
    host_vars = config.spec.vars
    plain, pending = validate.split_vars(host_vars, config_type)
    settled, pending = plain | given, pending - given.keys()
    if problems := [
        *validate.refusals(settled, config_type, pending),
        *validate.rollback_refusals(config, settled, config_type, pending),
        *validate.disruption_refusals(config, settled, config_type, pending),
    ]:
        raise problems[0]
    follows = config_type.built_in and config_type.name in builtin_types.that_follow("packageRedirects")
    used = config.spec.cluster_defaults
    redirected = redirects.follow(given, config_type, used, inputs, drop_key=drop_key) if follows else None
    if redirected:
        params, given = _redirect(params, given, redirected, config_type)
    defaults = {
        name: param.default
        for name, param in config_type.params.items()
        if param.pass_default and name not in given and name not in host_vars
    }

    written, units = services.render(config.spec.services, facts, known_values)
    name, namespace = step.config_name, config.ref.namespace
    names: dict[str, JsonValue] = {"keel_config_name": name, "keel_config_namespace": namespace}
    declared = config_type.footprint or Footprint()
    owns, edits, reads = (
        footprint.expand(entries, config_type, given | names, host_vars)
        for entries in (declared.owns, declared.edits, declared.reads)
    )
    known = config_type.footprint is not None and None not in (owns, edits, reads)
    with_revert = validate.rolls_back_with_revert(settled, config_type, pending)
    tells_its_files = bool(known and (owns or edits)) or (with_revert and (known or config_type.footprint is None))
    if healthcheck.demands_rollback(config) and not tells_its_files:
        raise healthcheck.cannot_roll_back(config_type, "These params do not tell which files it writes.")
    redirect = redirected.access if redirected else access.DIRECT
    context: dict[str, JsonValue] = names | {
        "keel_config": {"name": name, "namespace": namespace},
        "keel_sensitive": config.spec.sensitive,
    }
    jinja_data = {} if config_type.built_in else values.for_jinja(config, known_values)
    in_groups = groups.render(config.spec.groups, facts, known_values)
    # Jinja can read anything, such as a gathered fact or a file, so only a run can tell what it gives.
    has_jinja = types.holds_jinja(host_vars)
    keel_facts = hostvars.keel_facts(facts, config_type, host_vars) if has_jinja else None
    provided = {**context, **jinja_data, "keel_facts": keel_facts} if has_jinja else {}
    no_rollback = config_type.no_rollback or validate.why_no_rollback(settled, config_type, pending)
    # A cluster's default was for the types that files roll back. It must not begin to refuse changes of the others.
    is_left_out = with_revert and not step.name and used.strategy_is_default
    return RenderedStep(
        name=step.name,
        key=step.key,
        type=config_type,
        params=params,
        variables=defaults | given,
        services=written,
        units=units,
        owned_paths=owns if known else None,
        edited_paths=edits or (),
        read_paths=reads or (),
        complete=declared.complete
        and known
        and bool(owns or edits or reads)
        and not (has_jinja or config_type.inventory_vars),
        warnings=tuple(each.message for each in step.locate_all(validate.run_warnings(config, config_type))),
        sensitive=config.spec.sensitive,
        context=context,
        timeout=duration.parse_positive(config.spec.timeout) if step.name and config.spec.timeout else None,
        can_roll_back=tells_its_files and not (no_rollback or is_left_out or config.spec.may_reboot),
        rolls_back_with_revert=with_revert,
        withheld=_withheld(config, config_type, jinja_data),
        redirect=redirect,
        secrets=tuple(known_values.secret),
        host_vars=host_vars,
        groups=() if config_type.built_in else in_groups,
        node_name=facts.node.name,
        spec_defaults=() if config_type.built_in else tuple(defaults),
        jinja_data=jinja_data,
        referenced=hostvars.references(host_vars, provided),
    )


def _render_params(
    config_type: ConfigType,
    written: Mapping[str, str],
    facts: Facts,
    known_values: Values,
    *,
    sensitive: bool,
) -> tuple[dict[str, str], dict[str, JsonValue]]:
    """Return the params as rendered, and as converted under the names that the role declares."""
    params: dict[str, str] = {}
    given: dict[str, JsonValue] = {}
    for name, text in written.items():
        field = ("spec", "params", name)
        param = config_type.find_param(name) or Param(name)
        # Paths are shown in status and kept in the journal, so they are made without Secrets.
        secret = sensitive and param.name not in footprint.params_of(config_type)
        visible = known_values.every if secret else known_values.public
        on_call = known_values.note_call if secret else None
        try:
            params[name] = templates.render(text, field, facts, visible, known_values.shared, on_call)
            given[param.name] = convert.convert(params[name], param, field)
        except InputError as error:
            raise (_for_a_sensitive_config(error, text, facts, known_values, secret) if sensitive else error) from None
    return params, given


def _without_unused_secrets(config: NodeConfig) -> NodeConfig:
    """A step that cannot reach a Secret is not sensitive, so its diff and its failure are shown."""
    if not config.spec.sensitive:
        return config
    texts, public = config.spec.params.values(), [each for each in config.spec.values_from if not each.secret_key_ref]
    names = {each.name for each in public} - {each.name for each in config.spec.values_from if each.secret_key_ref}
    if any("Values" in text for text in texts) and not all(templates.reads_only(text, names) for text in texts):
        return config
    return config.model_copy(update={"spec": config.spec.model_copy(update={"values_from": public})})


def _with_shared_files_private(rendered: Sequence[RenderedStep], known: Values) -> list[RenderedStep]:
    """The step that creates a file gives it its mode, so all that edit a file are sensitive if one is."""
    private = {path for step in rendered if step.sensitive for path in _names(step.edited_paths)}
    return [
        step
        if step.sensitive or step.owned_paths or private.isdisjoint(_names(step.edited_paths))
        else dataclasses.replace(
            step, sensitive=True, context={**step.context, "keel_sensitive": True}, secrets=tuple(known.secret)
        )
        for step in rendered
    ]


def _withheld(config: NodeConfig, config_type: ConfigType, jinja_data: Container[str]) -> tuple[str, ...]:
    if not config.spec.sensitive:
        return ()
    templated = (name for name, text in config.spec.params.items() if "{{" in text)
    names = {param.name if (param := config_type.find_param(name)) else name for name in templated}
    return (*sorted(names - footprint.params_of(config_type)), *[variables.VALUES] * (variables.VALUES in jinja_data))


def _refuse_clashes(rendered: Sequence[RenderedStep], listed: Sequence[Step]) -> None:
    """Two steps that write one file their own way would change it, and restart its services, in every run."""
    for earlier, later in itertools.combinations(rendered, 2):
        pairs = ((earlier, later), (later, earlier))
        if shared := {path for one, other in pairs for path in _names(one.owned_paths) & _names(other.written_paths)}:
            message = f"{min(shared)} is also written by the step {earlier.name}. Have one step write all of it."
            step = next(each for each in listed if each.name == later.name)
            raise step.locate(InputError(reason="Conflict", message=message, field=("spec", "params")))


def _names(paths: Sequence[str] | None) -> set[str]:
    return {"/" + "/".join(part for part in path.split("/") if part not in ("", ".")) for path in paths or ()}


def _redirect(
    params: dict[str, str], given: dict[str, JsonValue], redirected: redirects.Redirected, config_type: ConfigType
) -> tuple[dict[str, str], dict[str, JsonValue]]:
    shown = {name: text for name, text in (params | dict(redirected.params)).items() if text is not None}
    if redirected.access.signing_key:
        shown[redirects.KEY_PARAM] = "(hidden)"
    given = {name: each for name, each in given.items() if name not in redirected.params}
    given |= {name: text for name, text in redirected.params.items() if text is not None}
    if problems := validate.refusals(given, config_type):
        message = f"{problems[0].message} (This is with {redirected.title} applied.)"
        raise InputError(reason="InvalidRedirect", message=message, field=problems[0].field)
    return shown, given


def _probe(config: NodeConfig, facts: Facts, known: Values) -> healthcheck.Probe | None:
    if (check := config.spec.health_check) is None:
        return None
    text, field = healthcheck.template_of(check)
    try:
        rendered = templates.render(text, field, facts, known.every, known.shared, known.note_call)
    except InputError as error:
        raise (_for_a_sensitive_config(error, text, facts, known, True) if config.spec.sensitive else error) from None
    return healthcheck.Probe(
        healthcheck.check_rendered(rendered, field), check.http_get is not None, duration.parse_positive(check.timeout)
    )


def _for_a_sensitive_config(error: InputError, text: str, facts: Facts, known: Values, saw_secrets: bool) -> InputError:
    """Return an error that cannot quote a Secret."""
    if not saw_secrets:
        return error.reworded(f"{error.message} A path cannot come from a Secret.") if "Values" in text else error
    for stand_in in (b"hidden", b"", b"1"):  # An error that other values give too says nothing of the Secret.
        others = {**dict.fromkeys(known.every, stand_in), **known.public}
        try:
            templates.render(text, error.field, facts, others, known.shared)
        except InputError as mistake:
            if mistake.message == error.message:
                return mistake
    message = f"{wording.dotted(error.field)} is not valid once rendered. It may hold a Secret, so the cause is hidden."
    return error.reworded(message)
