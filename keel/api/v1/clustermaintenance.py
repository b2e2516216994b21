"""The record on which the controller decides who is in maintenance, by compare-and-swap. No agent reads it."""

from typing import Final, Literal

from pydantic import Field

from keel.api.v1.status import Time
from keel.api.validation import schema
from keel.api.validation.model import LenientModel

NAME: Final = "cluster"
# Otherwise managedFields would list every key once more.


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
    result: str = Field(default="", description="From Restoring on: Succeeded, or why not, in CamelCase.")
    reboot_timeout: str = Field(default="15m", description="The rebootTimeout that the agent is told.")
    new_node: bool = Field(default=False, description="A tainted node with no pod to evict, which holds no slot.")
    waived: bool = Field(default=False, description="Whether maintenance-now has waived the window.")
    request: str = Field(default="", description="A value of maintenance-now that is used, and yet to be removed.")
    cordoned: bool = Field(default=False, description="Whether the Node is to be cordoned and drained.")
    marked: bool = Field(default=False, description="Whether the Node may carry marks that Keel has set.")
    ready_daemons: list[str] = Field(default=[], description="The DaemonSet and mirror pods that were Ready before.")
    cordoned_at: Time | None = Field(default=None, description="When the cordon was seen to hold.")
    emptied_at: Time | None = Field(default=None, description="When the last pod had gone.")
    granted: bool = Field(default=False, description="Whether the batch is closed, so that the agent may work.")
    agent_stage: str = Field(default="", description="The stage that the agent last answered with.")
    heard_at: Time | None = Field(default=None, description="When that answer was first seen.")
    boot_id: str = Field(default="", alias="bootID", description="The boot that the agent last reported.")
    stale_boot_id: str = Field(default="", alias="staleBootID", description="The Node's boot ID as Restoring began.")
    restored: bool = Field(default=False, description="Whether the node is back, so that the cordon is lifted.")
    soaking_since: Time | None = Field(default=None, description="When the soak began.")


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
    visits: dict[str, Visit] = Field(default={}, description="By node name.", json_schema_extra=schema.ATOMIC)
    backoffs: dict[str, Backoff] = Field(default={}, description="By node name.", json_schema_extra=schema.ATOMIC)
    failed_drains: list[str] = Field(default=[], description="The nodes whose drains have timed out in a row.")
    paused_until: Time | None = Field(default=None, description="After three failed drains in a row, no node goes.")


class ClusterMaintenance(LenientModel):
    """The nodes that are out of service for Keel. There is one, named cluster. The controller writes it."""

    spec: ClusterMaintenanceSpec
