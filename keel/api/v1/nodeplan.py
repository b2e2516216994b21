"""What `keel plan` and the agents tell each other.

A request has no status, and each node answers with an object of its own, so no agent hears another's answer.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, Final, Literal

from pydantic import Field

from keel.api.v1 import nodeconfig
from keel.api.v1.nodeadmission import StoredInput
from keel.api.validation.model import LenientModel

LABEL: Final = f"{nodeconfig.GROUP}/plan"
"""On a result: the name of its request."""
LONGEST_LIFE = timedelta(hours=1)
MOST_DIFF_BYTES = 512 * 1024

State = Literal["failed", "changed", "unknown", "waiting", "drifted", "released", "skipped", "unchanged"]
"""From the gravest down."""
_FORMAT = "The version of this object's format."


class Proposal(LenientModel):
    """A NodeConfig as it would be."""

    name: str = Field(description="Its name.")
    spec: dict[str, Any] = Field(description="Its spec.")


class NodePlanSpec(LenientModel):
    """One namespace's part of a change."""

    format_version: Literal[1, 2] = Field(
        default=1, description=f"{_FORMAT} It is 2 with configNamespace, which an agent must not overlook."
    )
    ttl_seconds: int = Field(
        ge=1, le=int(LONGEST_LIFE.total_seconds()), description="How long after its creation it expires."
    )
    namespaces: list[str] = Field(
        default=[], description="Each has a NodePlan of this name. Together they are checked as one change."
    )
    configs: list[Proposal] = Field(description="Each replaces the NodeConfig of its name, if there is one.")
    config_namespace: str | None = Field(
        default=None, description="Keel's namespace, if the change alters KeelConfigs. The NodePlan there says how."
    )
    keel_config: dict[str, Any] | None = Field(
        default=None,
        description="The spec of the KeelConfigs as they would be, combined. It counts only in Keel's namespace.",
    )
    config_maps: list[StoredInput] = Field(
        default=[], description="They stand in for the cluster's. A context is named namespace/name."
    )
    withheld_secrets: list[str] = Field(
        default=[], description="Secrets that the change may alter. Their values are never sent."
    )
    diff_bytes: int = Field(
        default=MOST_DIFF_BYTES, ge=0, le=MOST_DIFF_BYTES, description="How much room a result has for diffs."
    )
    history_of: str | None = Field(
        default=None, description="A Node's name. That node alone answers, with its history, and nothing is checked."
    )


class NodePlan(LenientModel):
    """Asks the agents what some NodeConfigs would do. `keel plan` creates it, and deletes it again."""

    spec: NodePlanSpec


class Prediction(LenientModel):
    """What one NodeConfig would do on one node."""

    config: str = Field(description="The NodeConfig, as namespace/name.")
    state: State = Field(description="What would become of it.")
    reason: str = Field(description="Why, in CamelCase.")
    message: str = Field(default="", description="Why, in one line.")
    diff: str = Field(default="", description="The change, as a unified diff.")
    restarts: tuple[str, ...] = Field(default=(), description="The units that would restart.")
    reloads: tuple[str, ...] = Field(default=(), description="The units that would reload.")
    warnings: tuple[str, ...] = Field(default=(), description="What else to know.")
    role_digest: str = Field(default="", description="The version of the added role that was checked.")
    role_files_digest: str = Field(default="", description="The same, without collections and built-in roles.")
    disruption: str = Field(default="", description="The level of the maintenance that the node would ask for.")
    reboot: Literal["yes", "no", "maybe"] = Field(default="no", description="Whether Keel would reboot the node.")


class NodePlanResultSpec(LenientModel):
    """One node's answer."""

    format_version: Literal[1] = Field(default=1, description=_FORMAT)
    plan_uid: str = Field(alias="planUID", description="The NodePlan's UID.")
    node: str = Field(description="The Node's name.")
    predictions: list[Prediction] = Field(default=[], description="One for each NodeConfig that concerns the node.")
    history: list[list[str]] | None = Field(
        default=None, description="For historyOf: this namespace's lines of the node's two histories."
    )
    history_elsewhere: dict[str, bool] | None = Field(
        default=None, description="The other namespaces that have lines, and whether the agent answers in each."
    )
    history_error: str | None = Field(default=None, description="Why the history could not be read.")


class NodePlanResult(LenientModel):
    """An agent's answer to a NodePlan. It can hold the contents of the node's files."""

    spec: NodePlanResultSpec


def expiry(raw: Mapping[str, Any]) -> datetime:
    """Return when a stored request expires. It counts from the API server's clock, and not from its author's."""
    created = datetime.fromisoformat(raw["metadata"]["creationTimestamp"])
    return created + timedelta(seconds=raw["spec"]["ttlSeconds"])
