"""The checks that the API server makes of a new object's metadata. Stored objects have passed them."""

from typing import Any

from pydantic import ConfigDict, Field

from keel.api.v1.keelconfig import KeelConfig
from keel.api.v1.nodeconfig import Metadata, NodeConfig
from keel.api.v1.selector import LabelKey, LabelValue


class _StrictMetadata(Metadata):
    model_config = ConfigDict(extra="forbid")

    labels: dict[LabelKey, LabelValue] = Field(default={})
    generate_name: str = ""
    self_link: str = ""
    deletion_grace_period_seconds: int = 0
    finalizers: list[str] = Field(default=[])
    owner_references: list[dict[str, Any]] = Field(default=[])
    managed_fields: list[dict[str, Any]] = Field(default=[])


class StrictNodeConfig(NodeConfig):
    metadata: _StrictMetadata


class StrictKeelConfig(KeelConfig):
    metadata: _StrictMetadata
