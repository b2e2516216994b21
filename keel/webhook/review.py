"""The answer to an AdmissionReview. No I/O of its own."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Literal

from pydantic import Field, ValidationError

from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import nodeconfig
from keel.api.v1.nodeconfig import InvalidConfigError, NodeConfig
from keel.api.validation import wording
from keel.api.validation.model import LenientModel
from keel.bundles import unfetched
from keel.errors import InputError, KeelError
from keel.registry.catalog import Registry
from keel.render import validate

KeelConfigReader = Callable[[], EffectiveConfig | KeelError]

_MOST_SHOWN = 100
_RENDERED_FIELDS = ("type", "params", "steps", "services")


class _Kind(LenientModel):
    group: str = ""
    kind: str


class _Object(LenientModel):
    spec: Any = None


class AdmissionRequest(LenientModel):
    uid: str
    kind: _Kind
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    namespace: str = ""
    name: str = ""
    object: _Object = Field(default=_Object())
    old_object: _Object | None = None


class _Review(LenientModel):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: AdmissionRequest


@dataclass(frozen=True)
class AdmissionResponse:
    problems: list[InputError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read(body: bytes) -> AdmissionRequest:
    try:
        return _Review.model_validate_json(body).request
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{wording.dotted(first['loc'])}: {first['msg']}"
        raise InputError(reason="InvalidReview", message=f"{fault}. Send an AdmissionReview v1 in JSON.") from None


def check(
    request: AdmissionRequest, registry: Registry, read_keelconfigs: KeelConfigReader | None = None
) -> AdmissionResponse:
    """Validate the object. Without `read_keelconfigs`, assume that there is no specPatch, and allow any strategy."""
    if (request.kind.group, request.kind.kind) != (nodeconfig.GROUP, nodeconfig.KIND):
        kind = wording.quote(request.kind.kind)
        return AdmissionResponse(warnings=[f"Keel's webhook does not check a {kind}. Limit its rules to nodeconfigs."])
    if request.operation not in ("CREATE", "UPDATE") or _keeps_the_spec(request):
        return AdmissionResponse()

    effective = read_keelconfigs() if read_keelconfigs else None
    result = _check_spec(
        request.object.spec, effective if isinstance(effective, EffectiveConfig) else EffectiveConfig(), registry
    )
    if isinstance(effective, EffectiveConfig):
        return result
    # What a KeelConfig that is not known may have fixed is no ground for a refusal.
    tolerated = [each for each in result.problems if effective or each.reason == "UnknownStrategy"]
    why = (
        [f"Keel's webhook could not use the KeelConfigs, so it only warns: {effective.message}"]
        if effective and tolerated
        else []
    )
    warnings = [*why, *(each.message for each in tolerated), *result.warnings]
    return AdmissionResponse([each for each in result.problems if each not in tolerated], warnings)


def _check_spec(spec: object, effective: EffectiveConfig, registry: Registry) -> AdmissionResponse:
    problems, config = [], None
    try:
        config = _parse(spec, effective)
    except InvalidConfigError as error:
        problems = error.problems
        # A fault in another field need not hide those of the type and its params.
        if isinstance(spec, dict):
            with contextlib.suppress(InvalidConfigError):
                config = _parse({name: spec[name] for name in _RENDERED_FIELDS if name in spec}, effective)
    if config is None:
        return AdmissionResponse(problems)
    if isinstance(spec, dict) and (config.spec.source or spec.get("source") is not None):
        registry = unfetched.NO_TYPES
    unlikely = [*validate.warnings(config, registry), *(error for error, _ in validate.unknown_names(config))]
    warnings = [each.message for each in unlikely]
    return AdmissionResponse([*problems, *unfetched.problems(config, registry)], warnings)


def answer(request: AdmissionRequest, result: AdmissionResponse) -> dict[str, Any]:
    response: dict[str, Any] = {"uid": request.uid, "allowed": not result.problems}
    if result.problems:
        response["status"] = {"code": HTTPStatus.BAD_REQUEST, "message": _denial(result.problems)}
    if result.warnings:
        response["warnings"] = result.warnings[:_MOST_SHOWN]
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def _keeps_the_spec(request: AdmissionRequest) -> bool:
    """Tell whether an update changes at most spec.suspend. That must stay possible for a spec that is now invalid."""
    if request.operation != "UPDATE" or request.old_object is None:
        return False
    return _without_suspend(request.object.spec) == _without_suspend(request.old_object.spec)


def _without_suspend(spec: object) -> object:
    return {name: value for name, value in spec.items() if name != "suspend"} if isinstance(spec, dict) else spec


def _parse(spec: object, effective: EffectiveConfig) -> NodeConfig:
    # Metadata is the API server's to check, and may not have a name or a namespace yet.
    raw = {"metadata": {"name": "under-review"}, "spec": spec}
    return effective.parse(raw) if isinstance(spec, dict) else nodeconfig.parse(raw)


def _denial(problems: list[InputError]) -> str:
    if len(problems) == 1:
        return problems[0].message
    lines = [f"{len(problems)} problems:", *(f"- {each.message}" for each in problems[:_MOST_SHOWN])]
    if problems[_MOST_SHOWN:]:
        lines.append(f"- and {len(problems) - _MOST_SHOWN} more: see keel validate.")
    return "\n".join(lines)
