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
from keel.errors import InputError, KeelError
from keel.registry.catalog import Registry
from keel.render import validate

KeelConfigReader = Callable[[], EffectiveConfig | KeelError]

_MOST_SHOWN = 100
_FIELDS_OF_THE_PLAN = ("type", "params", "services")


class _Kind(LenientModel):
    group: str = ""
    kind: str


class _Object(LenientModel):
    spec: Any = None


class Request(LenientModel):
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
    request: Request


@dataclass(frozen=True)
class AdmissionResponse:
    problems: list[InputError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read(body: bytes) -> Request:
    try:
        return _Review.model_validate_json(body).request
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{wording.dotted(first['loc'])}: {first['msg']}"
        raise InputError(reason="InvalidReview", message=f"{fault}. Send an AdmissionReview v1 in JSON.") from None


def judge(request: Request, registry: Registry, read_keelconfigs: KeelConfigReader | None = None) -> AdmissionResponse:
    """Without `read_site`, the cluster is taken to have no specPatch, and any strategy."""
    if (request.kind.group, request.kind.kind) != (nodeconfig.GROUP, nodeconfig.KIND):
        kind = wording.quote(request.kind.kind)
        return AdmissionResponse(warnings=[f"Keel's webhook does not check a {kind}. Limit its rules to nodeconfigs."])
    if request.operation not in ("CREATE", "UPDATE") or _keeps_the_spec(request):
        return AdmissionResponse()

    site = read_keelconfigs() if read_keelconfigs else None
    verdict = _judge_spec(
        request.object.spec, site if isinstance(site, EffectiveConfig) else EffectiveConfig(), registry
    )
    if isinstance(site, EffectiveConfig):
        return verdict
    # What a KeelConfig that is not known may have mended is no ground for a refusal.
    doubts = [each for each in verdict.problems if site or each.reason == "UnknownStrategy"]
    why = [f"Keel's webhook could not use the KeelConfigs, so it only warns: {site.message}"] if site and doubts else []
    warnings = [*why, *(each.message for each in doubts), *verdict.warnings]
    return AdmissionResponse([each for each in verdict.problems if each not in doubts], warnings)


def _judge_spec(spec: object, site: EffectiveConfig, registry: Registry) -> AdmissionResponse:
    problems, config = [], None
    try:
        config = _parse(spec, site)
    except InvalidConfigError as error:
        problems = error.problems
        # A fault in another field need not hide those of the type and its params.
        if isinstance(spec, dict):
            with contextlib.suppress(InvalidConfigError):
                config = _parse({name: spec[name] for name in _FIELDS_OF_THE_PLAN if name in spec}, site)
    if config is None:
        return AdmissionResponse(problems)
    doubts = [*validate.warnings(config, registry), *(error for error, _ in validate.unknown_names(config))]
    warnings = [each.message for each in doubts]
    return AdmissionResponse([*problems, *validate.problems(config, registry)], warnings)


def answer(request: Request, verdict: AdmissionResponse) -> dict[str, Any]:
    response: dict[str, Any] = {"uid": request.uid, "allowed": not verdict.problems}
    if verdict.problems:
        response["status"] = {"code": HTTPStatus.BAD_REQUEST, "message": _denial(verdict.problems)}
    if verdict.warnings:
        response["warnings"] = verdict.warnings[:_MOST_SHOWN]
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def _keeps_the_spec(request: Request) -> bool:
    """A stored spec can turn invalid, as when its role is removed. It must stay possible to suspend and release it."""
    if request.operation != "UPDATE" or request.old_object is None:
        return False
    return _without_suspend(request.object.spec) == _without_suspend(request.old_object.spec)


def _without_suspend(spec: object) -> object:
    return {name: value for name, value in spec.items() if name != "suspend"} if isinstance(spec, dict) else spec


def _parse(spec: object, site: EffectiveConfig) -> NodeConfig:
    # Metadata is the API server's to check, and may not have a name or a namespace yet.
    raw = {"metadata": {"name": "under-review"}, "spec": spec}
    return site.parse(raw) if isinstance(spec, dict) else nodeconfig.parse(raw)


def _denial(problems: list[InputError]) -> str:
    if len(problems) == 1:
        return problems[0].message
    lines = [f"{len(problems)} problems:", *(f"- {each.message}" for each in problems[:_MOST_SHOWN])]
    if problems[_MOST_SHOWN:]:
        lines.append(f"- and {len(problems) - _MOST_SHOWN} more: see keel validate.")
    return "\n".join(lines)
