"""A config and its steps, as rendered for one node."""

import dataclasses
import functools
import hashlib
import json
from dataclasses import dataclass
from datetime import timedelta

from pydantic import JsonValue

from keel.api import access
from keel.registry.types import ConfigType
from keel.render import healthcheck, hostvars

_KERNEL = ("/proc/", "/sys/")  # These hold values, which no copy puts back.


@dataclass(frozen=True)
class RenderedStep:
    """All that one Ensure needs."""

    name: str  # Empty for the one step of a config with a type.
    key: str  # What the node stores its journal record, originals and claims under.
    type: ConfigType
    params: dict[str, str]  # Rendered, under the names that the user wrote.
    variables: dict[str, JsonValue]  # Converted, under the names that the role declares.
    services: tuple[str, ...]  # Its own, as rendered.
    units: tuple[str, ...]  # With their suffixes, and without repeats.
    owned_paths: tuple[str, ...] | None  # None when the type declares no footprint, or it cannot be known.
    edited_paths: tuple[str, ...]
    read_paths: tuple[str, ...]
    complete: bool  # The result depends on nothing but the params and these paths.
    warnings: tuple[str, ...]
    sensitive: bool
    context: dict[str, JsonValue]  # The variables that say which config this is.
    timeout: timedelta | None = None  # Its own.
    can_roll_back: bool = False
    rolls_back_with_revert: bool = False  # Restoring its files is not enough.
    withheld: tuple[str, ...] = ()  # The variables that may hold a Secret, and are never stored.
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

    @property
    def owned_files(self) -> tuple[str, ...]:
        return tuple(path for path in self.owned_paths or () if not path.startswith(_KERNEL))

    @property
    def written_files(self) -> tuple[str, ...]:
        return (*self.owned_files, *self.edited_paths) if self.owned_paths is not None else ()


@dataclass(frozen=True)
class RenderedConfig:
    """All that a run of one config on one node needs."""

    steps: tuple[RenderedStep, ...]  # Without those whose `when` is false.
    listed: tuple[str, ...]  # The names of all its steps, in order.
    services: tuple[str, ...]  # As rendered.
    units: tuple[str, ...]  # With their suffixes, and without repeats.
    sensitive: bool
    probe: healthcheck.Probe | None = None
    secrets: tuple[bytes, ...] = dataclasses.field(default=(), repr=False)  # The values that it has from Secrets.

    @property
    def has_steps(self) -> bool:
        return self.listed != ("",)

    @property
    def left_out(self) -> set[str]:
        """Return the names of the steps whose `when` is false."""
        return set(self.listed) - {step.name for step in self.steps}

    @property
    def all_units(self) -> tuple[str, ...]:
        """Return the steps' own units, and then the config's."""
        return tuple(dict.fromkeys([*(unit for step in self.steps for unit in step.units), *self.units]))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(warning for step in self.steps for warning in step.warnings)

    @property
    def can_roll_back(self) -> bool:
        return all(step.can_roll_back for step in self.steps)

    @property
    def written_paths(self) -> tuple[str, ...]:
        """Return the paths that its steps are known to write."""
        return tuple(dict.fromkeys(path for step in self.steps for path in step.written_paths or ()))

    @property
    def footprint_paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for step in self.steps for path in step.footprint_paths))

    @functools.cached_property
    def params_digest(self) -> str:
        if not self.has_steps:
            return self.steps[0].params_digest
        return hashlib.sha256(
            repr([(each.name, each.params_digest, each.units) for each in self.steps]).encode()
        ).hexdigest()
