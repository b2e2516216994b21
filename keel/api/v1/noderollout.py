"""The record on which the controller decides a rollout's admissions, by compare-and-swap. No agent reads it.

It is cluster-scoped, since a revert must go on while its namespace is being emptied and takes no new object.
"""

from typing import Literal

from pydantic import Field

from keel.api.v1.status import Time
from keel.api.validation import schema
from keel.api.validation.model import LenientModel

# Otherwise managedFields would list every key once more.


class Slot(LenientModel):
    """One node's share of the budget."""

    node_uid: str = Field(alias="nodeUID", description="The Node's UID.")
    revision: str = Field(description="The revision that it was admitted to.")
    ticket: str = Field(default="", description="The ticket that was granted. Empty for a node that has recovered.")
    withheld: bool | None = Field(default=None, description="True while the grant waits for the node to be drained.")
    answered: bool = Field(default=False, description="Whether the node has used or returned the ticket.")
    touched: bool = Field(
        default=False, description="Whether a run has ended in this slot, so that a soak must follow."
    )
    soaking_since: Time | None = Field(default=None, description="When the soak began, by the API server's clock.")
    ready_since: Time | None = Field(
        default=None, description="When the Node said that it became Ready. Another value begins the soak anew."
    )


class NodeFailure(LenientModel):
    """An admitted change that went wrong."""

    node_uid: str = Field(alias="nodeUID", description="The Node's UID.")
    revision: str = Field(description="The revision that failed. Under another, the node goes first instead.")
    ticket: str = Field(default="", description="The ticket that it ran under.")
    reason: str = Field(default="", description="The reason in the node's entry, or NodeDeleted.")
    run_time: Time | None = Field(default=None, description="When it ran, by the node's clock.")


class NodeRolloutSpec(LenientModel):
    """Who is changing or soaking, and who has failed."""

    format_version: Literal[1] = Field(default=1, description="The version of this object's format.")
    config: str = Field(description="The NodeConfig, as namespace/name.")
    config_uid: str = Field(alias="configUID", description="The NodeConfig's UID.")
    generation: int = Field(
        default=0, description="The latest generation that was decided on.", json_schema_extra={"format": "int64"}
    )
    run_requested_at: str = Field(default="", description="The last value seen of the annotation run-requested-at.")
    slots: dict[str, Slot] = Field(
        default={}, alias="places", description="By node name.", json_schema_extra=schema.ATOMIC
    )
    failures: dict[str, NodeFailure] = Field(default={}, description="By node name.", json_schema_extra=schema.ATOMIC)


class NodeRollout(LenientModel):
    """The slots and failures of one NodeConfig's rollout, named by its UID. The controller writes it."""

    spec: NodeRolloutSpec
