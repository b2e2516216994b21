"""The record on which the controller decides who is in maintenance, by compare-and-swap. No agent reads it."""

from typing import Any, Final, Literal

from pydantic import Field

from keel.api.v1.status import Time
from keel.api.validation.model import LenientModel

NAME: Final = "cluster"
# Otherwise managedFields would list every key once more.
_ATOMIC: dict[str, Any] = {"x-kubernetes-map-type": "atomic"}


class Visit(LenientModel):
    """One node's maintenance, for every config that needs it. It holds a slot of each budget that selects the node."""

    node_uid: str = Field(alias="nodeUID", description="The Node's UID.")
    ticket: str = Field(description="The ticket that the node asked with.")
    stage: str = Field(description="Offered, Draining, Drained or Restoring. The agent's is in its NodeAdmission.")
    since: Time = Field(description="When that stage began, by the API server's clock.")
    disruption: str = Field(description="The highest level that its configs ask for.")
    configs: list[str] = Field(default=[], description="Its NodeConfigs, as namespace/name.")
    not_after: Time | None = Field(default=None, description="When the window lets no more work begin.")
    reason: str = Field(default="", description="What it waits for, or why it was given up, in CamelCase.")
    message: str = Field(default="", description="The same in one line.")


class Backoff(LenientModel):
    """A node that could not be drained, and is passed over for a while."""

    node_uid: str = Field(alias="nodeUID", description="The Node's UID.")
    until: Time = Field(description="When it may go again.")
    failures: int = Field(default=1, description="How many of its drains have failed in a row.")
    reason: str = Field(default="", description="Why the last one failed, in CamelCase.")
    message: str = Field(default="", description="The same in one line.")


class ClusterMaintenanceSpec(LenientModel):
    """Who is in maintenance, and who is passed over."""

    format_version: Literal[1] = Field(default=1, description="The version of this object's format.")
    visits: dict[str, Visit] = Field(default={}, description="By node name.", json_schema_extra=_ATOMIC)
    backoffs: dict[str, Backoff] = Field(default={}, description="By node name.", json_schema_extra=_ATOMIC)
    paused_until: Time | None = Field(default=None, description="After three failed drains in a row, no node goes.")


class ClusterMaintenance(LenientModel):
    """The nodes that are out of service for Keel. There is one, named cluster. The controller writes it."""

    spec: ClusterMaintenanceSpec
