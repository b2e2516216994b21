"""A NodeConfig and one node's facts -> all that a run needs, checked before anything runs."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from keel.api import access
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import duration, wording
from keel.errors import FieldPath, InputError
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
    templates,
    validate,
    values,
)
from keel.render.values import Values


@dataclass(frozen=True)
class RenderedConfig:
    """All that a run of one config on one node needs."""

    type: ConfigType
    params: dict[str, str]  # Rendered, under the names that the user wrote.
    variables: dict[str, JsonValue]  # Converted, under the names that the role declares.
    services: tuple[str, ...]  # As rendered.
    units: tuple[str, ...]  # With their suffixes, and without repeats.
    owned_paths: tuple[str, ...] | None  # None when the type declares no footprint, or it cannot be known.
    edited_paths: tuple[str, ...]
    read_paths: tuple[str, ...]
    complete: bool  # The result depends on nothing but the params and these paths.
    warnings: tuple[str, ...]
    sensitive: bool
    context: dict[str, JsonValue]  # The variables that say which config this is.
    probe: healthcheck.Probe | None = None
    can_roll_back: bool = False
    redirect: access.Access = access.DIRECT
    secrets: tuple[bytes, ...] = dataclasses.field(default=(), repr=False)  # The values that it has from Secrets.
    host_vars: dict[str, JsonValue] = dataclasses.field(default_factory=dict)  # As written.
    groups: tuple[str, ...] = ()
    node_name: str = ""
    spec_defaults: tuple[str, ...] = ()  # Those of `variables` that only the argument spec gives.
    jinja_data: dict[str, JsonValue] = dataclasses.field(default_factory=dict, repr=False)  # It holds Secrets.
    referenced: dict[str, JsonValue] = dataclasses.field(default_factory=dict, repr=False)  # What the vars name.

    @property
    def default_variables(self) -> dict[str, JsonValue]:
        return {name: self.variables[name] for name in self.spec_defaults}

    @property
    def extra_variables(self) -> dict[str, JsonValue]:
        """Return the params, and the data for Jinja."""
        return {name: each for name, each in self.variables.items() if name not in self.spec_defaults} | self.jinja_data

    @property
    def role_variables(self) -> dict[str, JsonValue]:
        """Return the role's extra vars. Unlike `variables`, it must never be stored."""
        redirect: dict[str, JsonValue] = {access.VARIABLE: self.redirect.encode()}
        unchecked = hostvars.argument_spec(self.type, self.host_vars)
        given = self.extra_variables | self.context | ({"keel_argument_spec": unchecked} if unchecked else {})
        return given | ({} if self.redirect == access.DIRECT else redirect)

    @property
    def stores_credentials(self) -> bool:
        """Return whether its own files may get a redirect's Secrets. A complete type's depend on the params alone."""
        return self.redirect.has_secrets and not self.complete

    @property
    def written_paths(self) -> tuple[str, ...] | None:
        """Return the paths in which a change shows, or None if the type does not say."""
        return None if self.owned_paths is None else (*self.owned_paths, *self.edited_paths) or None

    @property
    def footprint_paths(self) -> tuple[str, ...]:
        return (*(self.owned_paths or ()), *self.edited_paths, *self.read_paths)

    @functools.cached_property
    def params_digest(self) -> str:
        inventory = [self.host_vars, self.groups, self.referenced] if self.host_vars or self.groups else []
        return hashlib.sha256(
            json.dumps([self.type.name, self.sensitive, sorted(self.variables.items()), *inventory]).encode()
        ).hexdigest()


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
    config_type = registry.get(config.spec.type)

    known_values = values.collect(config, inputs)
    params, given = render_params(config_type, config.spec.params, facts, known_values, sensitive=config.spec.sensitive)
    host_vars = config.spec.vars
    plain, pending = validate.split_vars(host_vars, config_type)
    settled, pending = plain | given, pending - given.keys()
    if problems := [
        *validate.refusals(settled, config_type, pending),
        *validate.rollback_refusals(config, settled, config_type, pending),
    ]:
        raise problems[0]
    redirected = redirects.follow(given, config_type, config.spec.cluster_defaults, inputs, drop_key=drop_key)
    if redirected:
        params, given = _redirect(params, given, redirected, config_type)
    defaults = {
        name: param.default
        for name, param in config_type.params.items()
        if param.pass_default and name not in given and name not in host_vars
    }

    rendered = [
        templates.render(text, ("spec", "services", index), facts, known_values.public, known_values.shared)
        for index, text in enumerate(config.spec.services)
    ]
    ref = config.ref
    names: dict[str, JsonValue] = {"keel_config_name": ref.name, "keel_config_namespace": ref.namespace}
    declared = config_type.footprint or Footprint()
    owns, edits, reads = (
        footprint.expand(entries, config_type, given | names, host_vars)
        for entries in (declared.owns, declared.edits, declared.reads)
    )
    known = config_type.footprint is not None and None not in (owns, edits, reads)
    tells_its_files = bool(known and (owns or edits))
    if healthcheck.demands_rollback(config) and not tells_its_files:
        raise healthcheck.cannot_roll_back(config_type, "These params do not tell which files it writes.")
    redirect = redirected.access if redirected else access.DIRECT
    context: dict[str, JsonValue] = names | {
        "keel_config": {"name": ref.name, "namespace": ref.namespace},
        "keel_sensitive": config.spec.sensitive,
    }
    jinja_data = {} if config_type.built_in else values.for_jinja(config, known_values)
    in_groups = groups.render(config.spec.groups, facts, known_values)
    # Jinja can read anything, such as a gathered fact or a file, so only a run can tell what it gives.
    has_jinja = types.holds_jinja(host_vars)
    provided = {**context, **jinja_data, "keel_facts": facts.to_json()} if has_jinja else {}
    no_rollback = config_type.no_rollback or validate.why_no_rollback(settled, config_type, pending)
    return RenderedConfig(
        type=config_type,
        params=params,
        variables=defaults | given,
        services=tuple(rendered),
        units=tuple(dict.fromkeys(services.unit_of(service, index) for index, service in enumerate(rendered))),
        owned_paths=owns if known else None,
        edited_paths=edits or (),
        read_paths=reads or (),
        complete=declared.complete
        and known
        and bool(owns or edits or reads)
        and not (has_jinja or config_type.inventory_vars),
        warnings=tuple(warning.message for warning in validate.run_warnings(config, config_type)),
        sensitive=config.spec.sensitive,
        context=context,
        probe=_probe(config, facts, known_values),
        can_roll_back=tells_its_files and not no_rollback,
        redirect=redirect,
        secrets=(*known_values.secret, *redirect.credentials),
        host_vars=host_vars,
        groups=() if config_type.built_in else in_groups,
        node_name=facts.node.name,
        spec_defaults=() if config_type.built_in else tuple(defaults),
        jinja_data=jinja_data,
        referenced=hostvars.references(host_vars, provided),
    )


def render_params(
    config_type: ConfigType,
    written: Mapping[str, str],
    facts: Facts,
    known_values: Values,
    *,
    sensitive: bool,
    at: FieldPath = ("spec",),
) -> tuple[dict[str, str], dict[str, JsonValue]]:
    """Return the params as rendered, and as converted under the names that the role declares."""
    params: dict[str, str] = {}
    given: dict[str, JsonValue] = {}
    for name, text in written.items():
        field = (*at, "params", name)
        param = config_type.find_param(name) or Param(name)
        # Paths are shown in status and kept in the journal, so they are made without Secrets.
        secret = sensitive and param.name not in footprint.params_of(config_type)
        visible = known_values.every if secret else known_values.public
        try:
            params[name] = templates.render(text, field, facts, visible, known_values.shared)
            given[param.name] = convert.convert(params[name], param, field)
        except InputError as error:
            raise (_for_a_sensitive_config(error, text, facts, known_values, secret) if sensitive else error) from None
    return params, given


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
        rendered = templates.render(text, field, facts, known.every, known.shared)
    except InputError as error:
        raise (_for_a_sensitive_config(error, text, facts, known, True) if config.spec.sensitive else error) from None
    return healthcheck.Probe(
        healthcheck.check_rendered(rendered, field), check.http_get is not None, duration.parse_positive(check.timeout)
    )


def _for_a_sensitive_config(error: InputError, text: str, facts: Facts, known: Values, saw_secrets: bool) -> InputError:
    """Return an error that cannot quote a Secret."""
    if not saw_secrets:
        return error.reworded(f"{error.message} A path cannot come from a Secret.") if "Values" in text else error
    try:  # A mistake in the template shows just as well with other values.
        templates.render(
            text, error.field, facts, {**dict.fromkeys(known.every, b"hidden"), **known.public}, known.shared
        )
    except InputError as mistake:
        return mistake
    message = f"{wording.dotted(error.field)} is not valid once rendered. It may hold a Secret, so the cause is hidden."
    return error.reworded(message)
