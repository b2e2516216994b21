"""The specs that a NodeConfig has had, one object each."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Final, Literal

from pydantic import Field, ValidationError

from keel.api.v1 import nodeconfig, revision
from keel.api.v1.nodeconfig import NodeConfigSpec
from keel.api.v1.status import Time
from keel.api.validation.model import LenientModel
from keel.errors import KeelError

KEPT: Final = 10
UID_LABEL: Final = f"{nodeconfig.GROUP}/config-uid"
# Like a Deployment's paused and strategy: an edit of one makes no revision, and an undo leaves them alone.
_OUTSIDE = {NodeConfigSpec.model_fields[name].alias or name for name in revision.NOT_IN_THE_REVISION}


class NodeConfigRevisionSpec(LenientModel):
    """One spec. Only `ready` changes once it is stored."""

    format_version: Literal[1] = Field(default=1, description="The version of this object's format.")
    config_uid: str = Field(
        alias="configUID", description="The NodeConfig's UID. With another, this counts for nothing."
    )
    number: int = Field(description="Counts from 1. A spec that returns gets the next number.")
    generation: int = Field(description="The NodeConfig's generation then.", json_schema_extra={"format": "int64"})
    time: Time = Field(description="When the spec was written or, if that is not known, first seen.")
    manager: str = Field(default="", description="The field manager that wrote it, if that is known.")
    ready: bool = Field(default=False, description="Whether the NodeConfig became Ready with it.")
    ready_earlier: bool = Field(default=False, description="Whether it did so under an earlier number.")
    config_spec: dict[str, Any] = Field(description="The NodeConfig's spec, as it was stored.")

    @property
    def has_been_ready(self) -> bool:
        return self.ready or self.ready_earlier

    def is_of(self, spec: Mapping[str, Any]) -> bool:
        return same(content(self.config_spec), content(spec))


class NodeConfigRevision(LenientModel):
    """A spec that a NodeConfig has had, for keel history and keel undo. The controller writes it."""

    spec: NodeConfigRevisionSpec


def content(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of a stored spec that makes a revision."""
    return {key: value for key, value in spec.items() if key not in _OUTSIDE}


def restored(current: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    return content(earlier) | {key: value for key, value in current.items() if key in _OUTSIDE}


def same(one: object, other: object) -> bool:
    """Compare as JSON, since Python takes true for 1."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def selector(uid: str) -> str:
    return f"{UID_LABEL}={uid}"


def read(listed: Iterable[Mapping[str, Any]], uid: str) -> dict[str, NodeConfigRevisionSpec]:
    """Return the config's revisions by their objects' names, oldest first, or raise KeelError."""
    found = {}
    # The admission policy goes by this field. Anyone who may write the object may set its label.
    for raw in (each for each in listed if each["spec"].get("configUID") == uid):
        name = raw["metadata"]["name"]
        try:
            found[name] = NodeConfigRevision.model_validate(raw).spec
        except ValidationError:
            message = f"This Keel cannot read the NodeConfigRevision {name}. Upgrade Keel, or delete that object."
            raise KeelError(reason="UnreadableHistory", message=message) from None
    return dict(sorted(found.items(), key=lambda each: each[1].number))
