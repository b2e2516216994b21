"""A role's meta/keel.yml: what Keel can use and an argument spec cannot say."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Literal

import pydantic

from keel import errors
from keel.api.v1.maintenance import Disruption
from keel.registry import files, names, types
from keel.registry.files import InvalidRoleError
from keel.registry.types import ConfigType, DisruptionNeed, Footprint, Param, Refusal, Rule

VERSION = 1
_CONFIG_NAMES = {"keel_config_name", "keel_config_namespace"}
_Message = Annotated[str, pydantic.Field(min_length=1), pydantic.AfterValidator(lambda text: " ".join(text.split()))]


class _Strict(pydantic.BaseModel, extra="forbid", strict=True, defer_build=True):
    pass


class _Rule(_Strict):
    pattern: str
    message: _Message


class _Param(_Strict):
    rules: list[_Rule] = []
    required_unless: dict[str, str] = {}


class _Refusal(_Strict):
    when: dict[str, str] = pydantic.Field(min_length=1)
    message: _Message
    unless: str | None = None


class _Condition(_Strict):
    when: dict[str, str] = pydantic.Field(min_length=1)
    unless: str | None = None


class _Rollback(_Strict):
    possible: bool | None = None
    with_revert: bool | list[_Condition] = False
    why_not: str = ""
    refuse: list[_Refusal] = []


class _Footprint(_Strict):
    owns: list[str] = []
    edits: list[str] = []
    reads: list[str] = []
    reads_with: dict[str, list[str]] = {}
    complete: bool = False
    files_only: bool = False
    unless: dict[str, str] = {}


class _Need(_Strict):
    level: Disruption
    when: dict[str, str] = {}
    message: _Message


class _Disruption(_Strict):
    needs: list[_Need] = []
    pending_reason: str = pydantic.Field(default="", pattern=r"^[A-Z][A-Za-z0-9]{0,63}$")


class _Meta(_Strict):
    version: int
    gather_facts: bool = True
    follows: list[Literal["defaultPackageInterval", "packageRedirects"]] = []  # keel.api.effective reads it.
    footprint: _Footprint | None = None
    params: dict[str, _Param] = {}
    refuse: list[_Refusal] = []
    rollback: _Rollback = _Rollback()
    revert_needs: str | None = None
    disruption: _Disruption = _Disruption()


def extend(config_type: ConfigType) -> ConfigType:
    """Return the type with what its meta/keel.yml adds, if it has one."""
    path = files.find(config_type.role / "meta", "keel")
    if path is None:
        return config_type
    meta = _read(path)
    if meta.follows and not config_type.built_in:
        raise InvalidRoleError(path, "follows is only for built-in types, as the controller has no others. Remove it.")
    params = dict(config_type.params)
    for name, extras in meta.params.items():
        param, subject = _param_named(name, config_type, path), f"params.{name}"
        if extras.rules and "dict" in (param.kind, param.elements):
            raise InvalidRoleError(path, f"{subject} is a dict, which a pattern cannot match. Remove its rules.")
        params[name] = dataclasses.replace(
            param,
            rules=tuple(Rule(_pattern(rule.pattern, subject, path), rule.message) for rule in extras.rules),
            required_unless=_conditions(extras.required_unless, subject, config_type, path),
        )
    footprint = None if meta.footprint is None else _footprint(meta.footprint, config_type, path)
    refusals = tuple(_refusal(entry, config_type, path, entry.unless) for entry in meta.refuse)
    return dataclasses.replace(
        config_type,
        params=params,
        gather_facts=meta.gather_facts,
        footprint=footprint,
        refusals=refusals,
        revert_needs=meta.revert_needs and _param_named(meta.revert_needs, config_type, path).name,
        rolls_back_with_revert=_with_revert(meta.rollback, config_type, path),
        no_rollback=_why_no_rollback(meta.rollback, footprint or Footprint(), path),
        rollback_refusals=tuple(_refusal(entry, config_type, path, entry.unless) for entry in meta.rollback.refuse),
        disruption_needs=tuple(
            DisruptionNeed(need.level, _conditions(need.when, "disruption.needs", config_type, path), need.message)
            for need in meta.disruption.needs
        ),
        pending_reason=meta.disruption.pending_reason,
    )


def _with_revert(declared: _Rollback, config_type: ConfigType, path: Path) -> tuple[Refusal, ...]:
    if isinstance(declared.with_revert, bool):
        return (Refusal({}, ""),) if declared.with_revert else ()
    return tuple(
        _refusal(_Refusal.model_construct(when=each.when, message=""), config_type, path, each.unless)
        for each in declared.with_revert
    )


def _why_no_rollback(declared: _Rollback, footprint: Footprint, path: Path) -> str:
    writes = bool(footprint.owns or footprint.edits)
    if declared.with_revert and (declared.possible is False or declared.why_not):
        raise InvalidRoleError(path, "rollback.with_revert cannot go with why_not or possible: false. Remove one.")
    if declared.with_revert and not files.find(path.parent.parent / "tasks", "revert"):
        raise InvalidRoleError(path, "rollback.with_revert needs tasks/revert.yml. Add it.")
    if declared.with_revert is True:
        return ""
    if declared.possible and (declared.why_not or not writes):
        raise InvalidRoleError(path, "rollback.possible needs a path in owns or edits, and no why_not. Fix one.")
    by_default = writes and footprint.complete and not declared.why_not
    possible = by_default if declared.possible is None else declared.possible
    return "" if possible else " ".join(declared.why_not.split()) or types.NO_FOOTPRINT


def _read(path: Path) -> _Meta:
    raw = files.read(path)
    # The version comes first, since another version's keys would otherwise be reported as misspellings.
    if "version" not in raw:
        raise InvalidRoleError(path, f"has no version. Add the line version: {VERSION}")
    if raw["version"] != VERSION:
        fault = f"has version {raw['version']!r}, and this Keel reads only version {VERSION}."
        raise InvalidRoleError(path, f"{fault} Upgrade Keel, or write version: {VERSION}")
    return files.parse(_Meta, raw, path)


def _param_named(name: str, config_type: ConfigType, path: Path) -> Param:
    if name in config_type.params:
        return config_type.params[name]
    if config_type.takes_any_param and not names.objection(name):
        return Param(name)
    raise InvalidRoleError(path, f'the role has no param "{name}". {errors.suggestion(name, config_type.params)}')


def _refusal(entry: _Refusal, config_type: ConfigType, path: Path, unless: str | None = None) -> Refusal:
    when = _conditions(entry.when, "refuse", config_type, path)
    return Refusal(when, entry.message, unless and _param_named(unless, config_type, path).name)


def _conditions(texts: dict[str, str], subject: str, config_type: ConfigType, path: Path) -> dict[str, re.Pattern[str]]:
    return {_param_named(name, config_type, path).name: _pattern(text, subject, path) for name, text in texts.items()}


def _pattern(text: str, subject: str, path: Path) -> re.Pattern[str]:
    try:
        return re.compile(text, re.DOTALL)
    except (re.error, OverflowError) as error:
        fault = f"{subject} has a pattern that is not a regular expression: {error}. Correct it."
        raise InvalidRoleError(path, fault) from error


def _footprint(declared: _Footprint, config_type: ConfigType, path: Path) -> Footprint:
    needs_param: dict[str, str] = {}
    for name, optional in declared.reads_with.items():
        for entry in optional:
            if entry in (*declared.owns, *declared.edits, *declared.reads, *needs_param):
                raise InvalidRoleError(path, f"footprint.reads_with repeats {entry!r}. Name it once.")
            needs_param[entry] = _param_named(name, config_type, path).name
    lists = {"owns": tuple(declared.owns), "edits": tuple(declared.edits), "reads": (*declared.reads, *needs_param)}
    for name, entries in lists.items():
        for entry in entries:
            _check_path(entry, f"footprint.{name} has {entry!r}", config_type, path)
    if declared.complete and not any(lists.values()):
        raise InvalidRoleError(path, "footprint.complete needs a path. Add owns, edits or reads, or remove it.")
    for entry in declared.unless:
        if not any(entry in entries for entries in lists.values()):
            raise InvalidRoleError(
                path, f"footprint.unless has {entry!r}, which is not in owns, edits or reads. Add it."
            )
    unless = {entry: _param_named(name, config_type, path).name for entry, name in declared.unless.items()}
    return Footprint(
        **lists, complete=declared.complete, files_only=declared.files_only, needs_param=needs_param, unless=unless
    )


def _check_path(entry: str, subject: str, config_type: ConfigType, path: Path) -> None:
    if set("{}") & set(types.PLACEHOLDER.sub("", entry)):
        raise InvalidRoleError(path, f"{subject}. Braces may only hold a param's name, as in /etc/{{name}}.conf.")
    if not entry.startswith(("/", "{")):
        raise InvalidRoleError(path, f"{subject}, which is relative. Start it with / or with a param.")
    params = [_param_named(name, config_type, path) for name in set(types.PLACEHOLDER.findall(entry)) - _CONFIG_NAMES]
    for param in params:
        if {param.kind, param.elements} & {"dict", "bool", "float"} or param.elements == "list":
            raise InvalidRoleError(path, f"{subject}, but {param.name} is no text, int or list of them. Use another.")
    if sum(param.kind == "list" for param in params) > 1:
        raise InvalidRoleError(path, f"{subject}, which names two lists. Use at most one in each path.")
