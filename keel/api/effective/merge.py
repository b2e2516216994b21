"""Several KeelConfigs as one."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pydantic

from keel import errors
from keel.api.effective import mergepatch
from keel.api.v1 import nodeconfig
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.validation import problems, wording
from keel.errors import FieldPath, InputError

_LAST_ONE_COUNTS = ("default_interval", "default_timeout", "default_package_interval", "spec_patch", "maintenance")
_APPENDED = ("default_contexts", "default_namespace_contexts", "package_redirects", "image_redirects")
_DEFAULT: FieldPath = ("spec", "defaultOnFailureStrategy")


class SetError(InputError):
    """The KeelConfigs cannot be used. `name` is the one to fix, and `field` leads into it."""

    def __init__(self, name: str, reason: str, fault: str, field: FieldPath = ()) -> None:
        super().__init__(reason=reason, message=f"KeelConfig {name}: {fault}", field=field)
        self.name = name


class _Stored(pydantic.BaseModel, defer_build=True):
    spec: KeelConfigSpec


def parse_spec(raw: Mapping[str, Any]) -> KeelConfigSpec:
    """Return a stored KeelConfig's spec, or raise SetError."""
    try:
        return _Stored.model_validate({"spec": raw.get("spec") or {}}, by_alias=True, by_name=False).spec
    except pydantic.ValidationError as error:
        first = problems.explain(error, _Stored, None)[0]
        raise SetError(raw["metadata"]["name"], first.reason, first.message, first.field) from None


def combine(specs: Mapping[str, KeelConfigSpec]) -> KeelConfigSpec:
    """Combine them in the order of their names, or raise SetError."""
    ordered = [specs[name] for name in sorted(specs)]
    strategies = {item.name: item for each in ordered for item in each.on_failure_strategies}
    for name in sorted(specs):
        _check(name, specs[name], [*nodeconfig.STRATEGIES, *strategies])
    fields: dict[str, object] = {}
    for field in _LAST_ONE_COUNTS:
        fields[field] = next((value for each in reversed(ordered) if (value := getattr(each, field)) is not None), None)
    for field in _APPENDED:
        fields[field] = [item for each in ordered for item in getattr(each, field)]
    fields["on_failure_strategies"] = list(strategies.values())
    fields["default_on_failure_strategy"] = _default_strategy(specs, strategies)
    fields["cluster_roles"] = sorted({role for each in ordered for role in each.cluster_roles})
    return KeelConfigSpec().model_copy(update=fields)


def _default_strategy(specs: Mapping[str, KeelConfigSpec], defined: Iterable[str]) -> str | None:
    chosen = [(name, default) for name in sorted(specs) if (default := specs[name].default_on_failure_strategy)]
    if not chosen:
        return None
    first, default = chosen[0]
    for name, other in chosen:
        if other != default:
            fault = (
                f"{wording.dotted(_DEFAULT)} is {wording.quote(other)}, but in {first} it is {wording.quote(default)}."
            )
            raise SetError(name, "ConflictingDefaults", f"{fault} Remove one, or make them agree.", _DEFAULT)
    if default not in (known := [*nodeconfig.STRATEGIES, *defined]):
        fault = f"{wording.dotted(_DEFAULT)} is {wording.quote(default)}, which is no strategy."
        raise SetError(first, "UnknownStrategy", f"{fault} {errors.suggestion(default, known)}", _DEFAULT)
    return default


def _check(name: str, spec: KeelConfigSpec, strategies: Collection[str]) -> None:
    for index, each in enumerate(spec.on_failure_strategies):
        if each.name in nodeconfig.STRATEGIES:
            field = ("spec", "onFailureStrategies", index, "name")
            fault = f"{wording.dotted(field)} is {wording.quote(each.name)}, which is built in. Choose another name."
            raise SetError(name, "ReservedStrategy", fault, field)
    if problem := _patch_problem(spec.spec_patch or {}, strategies):
        fault = f"spec.specPatch would break every NodeConfig: {problem.message}"
        raise SetError(name, "InvalidSpecPatch", fault, ("spec", "specPatch", *problem.field[1:]))


def _patch_problem(patch: Mapping[str, Any], strategies: Collection[str]) -> InputError | None:
    check = patch.get("healthCheck")
    # A patch can give a health check its timeout, and leave the command to each NodeConfig.
    if isinstance(check, dict) and not (check.get("command") or check.get("httpGet")):
        patch = {**patch, "healthCheck": check | {"command": "true"}}
    sample = mergepatch.apply({"type": "sample"}, patch)
    try:
        spec = nodeconfig.parse({"metadata": {"name": "sample"}, "spec": sample}).spec
    except nodeconfig.InvalidConfigError as error:
        return error.problems[0]
    if (strategy := spec.on_failure_strategy) in strategies:
        return None
    message = f"there is no strategy {wording.quote(strategy)}. {errors.suggestion(strategy, strategies)}"
    return InputError(reason="UnknownStrategy", message=message, field=("spec", "onFailureStrategy"))
