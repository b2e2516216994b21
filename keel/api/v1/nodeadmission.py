"""What the controller and the agents tell each other during a rollout.

An agent that wants to change its host makes up a ticket, and shows it in its status entry. The controller copies the
ticket to that node's NodeAdmission. The agent answers every ticket that it finds there, as used or as returned, and
never asks with the same one twice. So a slot is freed only on the node's own word, and a late write admits nothing.
"""

import base64
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field

from keel.api.v1.nodeconfig import NodeConfigSpec
from keel.api.v1.revision import InputVersion
from keel.api.v1.status import StatusModel, Time
from keel.api.validation.model import LenientModel

_FORMAT = "The version of this object's format."


class Grant(LenientModel):
    """Permission to make one change."""

    config: str = Field(description="The NodeConfig, as namespace/name.")
    ticket: str = Field(description="The ticket that the node asked with.")


class Stage(StrEnum):
    """How far a node's maintenance has come. The controller writes the first four, and the agent the rest."""

    OFFERED = "Offered"
    DRAINING = "Draining"
    DRAINED = "Drained"
    RESTORING = "Restoring"
    ACCEPTED = "Accepted"
    CHANGING = "Changing"
    REBOOTING = "Rebooting"
    VERIFYING = "Verifying"
    HELD = "Held"
    DONE = "Done"


class Offer(StatusModel):
    """The controller's side of a node's maintenance."""

    ticket: str = Field(description="The ticket that the node asked with.")
    # Not a Stage: one that a later release wrote must stay readable.
    stage: str = Field(description="Offered, Draining, Drained or Restoring. Drained is written after the grants.")
    disruption: str = Field(default="", description="The highest level that the node has been prepared for.")
    cordoned: bool = Field(default=False, description="Whether the Node must be cordoned for work to go on.")
    not_after: Time | None = Field(default=None, description="No work begins after this, by the API server's clock.")
    reboot_timeout: str = Field(default="15m", description="The cluster's rebootTimeout.")


class Answer(StatusModel):
    """The agent's side of a node's maintenance."""

    ticket: str = Field(default="", description="The ticket that it answers.")
    stage: str = Field(default="", description="Accepted, Changing, Rebooting, Verifying, Held or Done.")
    boot_id: str = Field(default="", alias="bootID", description="The host's boot ID, once it has rebooted.")
    reason: str = Field(default="", description="For Held and Done: why, in CamelCase.")
    message: str = Field(default="", description="What the agent waits for, or the reason in one line.")


class NodeAdmissionStatus(StatusModel):
    """What the node's agent answers."""

    visit: Answer | None = Field(default=None, description=Answer.__doc__)


class NodeAdmissionSpec(LenientModel):
    """The changes that one node may make now."""

    format_version: Literal[1] = Field(default=1, description=_FORMAT)
    grants: dict[str, Grant] = Field(default={}, description="By the NodeConfig's UID.")
    visit: Offer | None = Field(default=None, description=Offer.__doc__)


class NodeAdmission(LenientModel):
    """Tells one node's agent that it has a slot in a rollout. It has the Node's name. The controller writes it."""

    spec: NodeAdmissionSpec


class StoredInput(LenientModel):
    """A ConfigMap or Secret, as it was."""

    kind: str = Field(description="ConfigMap or Secret.")
    name: str = Field(description="The object's name.")
    uid: str = Field(default="", description="Its UID. Empty if it did not exist.")
    resource_version: str = Field(default="", description="Its resource version.")
    data: dict[str, str] = Field(
        default={}, description="A ConfigMap's keys that are used, in base64. Never a Secret's."
    )

    @classmethod
    def of(cls, version: InputVersion, keys: Iterable[str]) -> Self:
        kept = () if version.kind == "Secret" else (key for key in keys if key in version.data)
        data = {key: base64.b64encode(version.data[key]).decode() for key in kept}
        return cls(
            kind=version.kind, name=version.name, uid=version.uid, resource_version=version.resource_version, data=data
        )

    def version(self) -> InputVersion:
        data = {key: base64.b64decode(text, validate=True) for key, text in self.data.items()}
        return InputVersion(self.kind, self.name, self.uid, self.resource_version, data)


class CompletedRevisionSpec(LenientModel):
    """All that a node needs to run the revision, but for Secrets' values."""

    format_version: Literal[1] = Field(default=1, description=_FORMAT)
    config_uid: str = Field(
        alias="configUID", description="The NodeConfig's UID. With another, this counts for nothing."
    )
    revision: str = Field(description="The revision.")
    generation: int = Field(description="The NodeConfig's generation then.", json_schema_extra={"format": "int64"})
    completed_at: Time = Field(description="When its rollout ended.")
    config: dict[str, Any] = Field(description="The NodeConfig's effective spec then. Empty if it did not fit.")
    config_spec: dict[str, Any] = Field(
        default={},
        description="Its spec as it was stored, which an admission policy verifies. Earlier releases left it out.",
    )
    inputs: list[StoredInput] = Field(default=[], description="The ConfigMaps and Secrets that it names.")


class CompletedRevision(LenientModel):
    """The last revision of a NodeConfig whose rollout ended. It has the NodeConfig's name. The controller writes it."""

    spec: CompletedRevisionSpec


def stored_inputs(spec: NodeConfigSpec, inputs: Iterable[InputVersion]) -> list[StoredInput]:
    def used_keys(version: InputVersion) -> list[str]:
        if any(each.name == version.name for each in spec.cluster_defaults.contexts):
            return list(version.data)
        sources = (
            each for each in spec.values_from if (each.kind, each.reference.name) == (version.kind, version.name)
        )
        return [each.reference.key for each in sources]

    return [StoredInput.of(each, used_keys(each)) for each in sorted(inputs)]
