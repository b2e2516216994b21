"""What Keel knows of a type: its role, its params and its footprint."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from keel import resources
from keel.api.v1.maintenance import Disruption
from keel.registry.versions import RoleVersion

PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)(?:\|systemd_escape)?\}")
NO_FOOTPRINT = "Its meta/keel.yml does not say that its files are all that it changes."


@dataclass(frozen=True)
class Rule:
    """A pattern that a whole value must match, and the advice to give when it does not."""

    pattern: re.Pattern[str]
    message: str


@dataclass(frozen=True)
class Refusal:
    """Values that cannot go together: a pattern for each param, of which the first is blamed."""

    when: Mapping[str, re.Pattern[str]]
    message: str
    unless: str | None = None  # It does not apply if this param has a value.


@dataclass(frozen=True)
class DisruptionNeed:
    """The least spec.disruption with which a type runs, if each of these params matches its pattern."""

    level: Disruption
    when: Mapping[str, re.Pattern[str]]
    message: str


@dataclass(frozen=True)
class Param:
    """One param. `kind` and `elements` are Ansible's type names."""

    name: str
    kind: str = "str"
    elements: str | None = None
    description: str = ""
    required: bool = False
    choices: tuple[JsonValue, ...] = ()
    aliases: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    no_log: bool = False
    default: JsonValue = None
    # Ansible only documents an argument spec's default, so Keel passes it to a role that has none of its own.
    pass_default: bool = False
    # If there are any, the param is required unless each of these others matches its pattern.
    required_unless: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    declared: bool = False  # The argument spec has it, and not only the role's defaults.
    untyped: bool = False  # Nothing says what it is, so it is passed as text.
    options: "Mapping[str, Param]" = field(default_factory=dict)  # The keys of a mapping, if the spec lists them.


@dataclass(frozen=True)
class Footprint:
    """What a config of this type touches. Entries are paths, in which `{name}` stands for a param's value.

    `{name|systemd_escape}` stands for a path as the name of its unit spells it.
    """

    owns: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    complete: bool = False  # These paths and the params are all that the result depends on.
    files_only: bool = False  # The role leaves alone a directory that stands at a path which it owns or edits.
    needs_param: Mapping[str, str] = field(default_factory=dict)  # Entries that count only if that param has a value.
    unless: Mapping[str, str] = field(default_factory=dict)  # An entry gives no path if this param has a value.


@dataclass(frozen=True)
class ConfigType:
    """A role, seen as a value of `spec.type`."""

    name: str
    role: Path
    description: str = ""
    params: Mapping[str, Param] = field(default_factory=dict)
    gather_facts: bool = True
    footprint: Footprint | None = None
    details: str = ""
    # True for a role with no argument spec, whose `params` are only those that its defaults name.
    takes_any_param: bool = False
    refusals: tuple[Refusal, ...] = ()
    no_rollback: str = NO_FOOTPRINT  # Why restoring its files does not roll it back. Empty if it does.
    # Params with which restoring its files is not enough, so that a rollback also runs its tasks/revert.yml.
    rolls_back_with_revert: tuple[Refusal, ...] = ()
    rollback_refusals: tuple[Refusal, ...] = ()  # Params with which it does not.
    revert_needs: str | None = None  # A param without which its tasks/revert.yml reverts nothing.
    disruption_needs: tuple[DisruptionNeed, ...] = ()
    pending_reason: str = ""  # With one, a difference under an unchanged spec is new work, and no drift.
    assigns: Mapping[str, str] = field(default_factory=dict)  # Variables that the role sets itself, each with its file.
    inventory_vars: frozenset[str] = frozenset()  # Variables that group_vars or host_vars beside the role may give.
    version: RoleVersion | None = None  # For an added role: the files that all of the above was read from.

    @functools.cached_property
    def built_in(self) -> bool:
        return is_built_in(self.role)

    @property
    def files_only(self) -> bool:
        return bool(self.footprint and self.footprint.files_only)

    def has_tasks(self, name: str) -> bool:
        paths = [f"tasks/{name}{suffix}" for suffix in (".yml", ".yaml")]
        if self.version and self.name in self.version.roles:
            return any(each.name in paths for each in self.version.roles[self.name].files)
        return any((self.role / each).is_file() for each in paths)

    @property
    def stays_after_revert(self) -> str:
        """Return the words for what a revert leaves behind, if anything."""
        if self.has_tasks("revert"):
            return ""
        if not (self.footprint and self.footprint.owns):
            return "all that it changes"
        if self.footprint.edits:
            return "its edits of files that it does not own"
        return (
            "" if self.footprint.complete or not self.no_rollback else "all that it changes besides the files it owns"
        )

    def find_param(self, name: str) -> Param | None:
        """Return the known param that has this name or alias."""
        return self.params.get(name) or next((each for each in self.params.values() if name in each.aliases), None)


def is_built_in(role: Path) -> bool:
    return role.parent == resources.ROLES


def holds_jinja(value: JsonValue) -> bool:
    """Tell whether a role's default is an expression, whose value only Ansible can work out."""
    if isinstance(value, list | dict):
        return any(map(holds_jinja, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and ("{{" in value or "{%" in value or "{#" in value)
