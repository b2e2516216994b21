"""A NodeConfig's status, and each node's entry in it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainSerializer, ValidationError

from keel import terminal
from keel.api.validation.model import LenientModel

MESSAGE_BYTES = 512
SHORT_OF_REVERTED = ("PartlyReverted", "NothingRecorded")
ROLLBACK_INCOMPLETE = "RollbackIncomplete"
NEVER_CHANGED = "The host is left alone: no change by this config is recorded."
NO_RETRIES_LEFT = "No retries are left; use keel run."
_ELLIPSIS = "..."


class Phase(StrEnum):
    APPLIED = "Applied"
    FAILED = "Failed"
    WAITING = "Waiting"
    DRIFTED = "Drifted"
    SKIPPED = "Skipped"
    ROLLED_BACK = "RolledBack"
    REVERTED = "Reverted"


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _in_whole_seconds(time: datetime) -> str:
    return _in_utc(time).isoformat(timespec="seconds").replace("+00:00", "Z")


Time = Annotated[datetime, AfterValidator(_in_utc), PlainSerializer(_in_whole_seconds, when_used="json")]


class StatusModel(LenientModel):
    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Tickets(StatusModel):
    """A node's side of a rollout. A ticket is a random word that stands for one change on one node."""

    requested: str = Field(default="", description="The ticket with which the node waits to be admitted.")
    revision: str = Field(default="", description="The revision that it asks to run.")
    used: str = Field(default="", description="The last ticket under which a run has ended.")
    returned: str = Field(default="", description="The last ticket that was granted when it was no longer wanted.")


class MaintenanceRequest(StatusModel):
    """A node asks to be taken out of service. All its configs ask with one ticket."""

    requested: str = Field(default="", description="The node's ticket.")
    disruption: str = Field(default="", description="The level that this config needs.")
    after: tuple[str, ...] | None = Field(
        default=None, description="The NodeConfigs that it depends on and that ask too. It goes only with them."
    )


class NodeEntry(StatusModel):
    """The last result that one node stored."""

    last_run_time: Time | None = Field(
        default=None, description="When the stored run took place. Later runs with the same result are not stored."
    )
    last_result: Literal["success", "error"] | None = Field(default=None, description="How the run ended.")
    changed: bool = Field(default=False, description="Whether the run changed the host.")
    observed_generation: int = Field(
        default=0, description="The generation that this node ran.", json_schema_extra={"format": "int64"}
    )
    trigger_digest: str | None = Field(
        default=None, description="A SHA-256 of the watched ConfigMaps' names, UIDs and resource versions."
    )
    restart_pending: bool = Field(default=False, description="Whether a service restart is still pending.")
    message: str = Field(default="", description="One line on the outcome. For a failure: what failed, and what to do.")
    # Not a Phase: an entry that a later release wrote must stay readable.
    phase: str | None = Field(default=None, description=f"The node's phase: {', '.join(Phase)}.")
    reason: str = Field(default="", description="The outcome as one CamelCase word, for programs.")
    step: str | None = Field(default=None, description="The step at which the run failed.")
    revision: str = Field(
        default="", description="A digest of the NodeConfig's UID, its spec and the versions of its inputs."
    )
    node_uid: str = Field(
        default="", alias="nodeUID", description="The Node's UID. An entry with another UID counts as no entry."
    )
    run_requested_at: str | None = Field(
        default=None, description="The last value of the annotation run-requested-at that this node has run for."
    )
    role_digest: str | None = Field(
        default=None, description="The version of the added role that this node ran. Absent for a built-in type."
    )
    pending_role_digest: str | None = Field(
        default=None, description="Another version of that role, which this node has and has yet to run."
    )
    rollout: Tickets | None = Field(default=None, description="Present once the node has taken part in a rollout.")
    reboot_pending: bool | None = Field(default=None, description="True while the change awaits a reboot.")
    maintenance: MaintenanceRequest | None = Field(
        default=None, description="Present while the node waits for maintenance, or is in it, for this config."
    )


class Summary(StatusModel):
    """How many nodes match, and their state at the current revision. The other counts add up to matched."""

    matched: int = Field(default=0, description="Nodes that the selector matches.")
    applied: int = Field(default=0, description="Nodes whose last run of this revision succeeded.")
    failed: int = Field(default=0, description="Nodes whose last run of this revision failed.")
    waiting: int = Field(default=0, description="Nodes that have yet to finish this revision.")
    drifted: int = Field(default=0, description="Nodes that report that they differ from this revision.")
    unreachable: int = Field(
        default=0, description="Nodes that have been NotReady since before this revision, and have not run it."
    )


class Condition(StatusModel):
    """One aspect of the state of all matching nodes."""

    type: str = Field(description="Ready, Reconciling or Stalled.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether the condition holds.")
    reason: str = Field(default="", description="Why, as one CamelCase word.")
    message: str = Field(default="", description="Why, in one line.")
    observed_generation: int | None = Field(
        default=None, description="The generation that was judged.", json_schema_extra={"format": "int64"}
    )
    last_transition_time: Time | None = Field(default=None, description="When status last changed.")


def unjudged(message: str) -> Condition:
    """Return a new object's condition: kstatus takes one with none for healthy."""
    never = datetime.fromtimestamp(0, UTC)
    return Condition(type="Ready", status="Unknown", reason="Pending", message=message, last_transition_time=never)


_UNJUDGED = unjudged("The controller has not seen this NodeConfig yet.")


class NodeConfigStatus(StatusModel):
    """What the nodes have done. Each node's agent writes its own entry, and the controller sums them up."""

    observed_generation: int = Field(
        default=-1,
        description="The generation that the controller last judged. Until there is a summary: the generation that "
        "some node last ran, or -1 before any has.",
        json_schema_extra={"format": "int64"},
    )
    revision: str | None = Field(default=None, description="The revision that every matching node should apply.")
    revision_time: Time | None = Field(default=None, description="When that revision began.")
    summary: Summary | None = Field(default=None, description="The matching nodes, counted by state.")
    applied_of_matched: str | None = Field(default=None, description="Two of the counts as text, such as 3/5.")
    status_mode: str | None = Field(
        default=None,
        description="Is reports while the controller sums up NodeReports. Then nodes is a sample of those that fail.",
    )
    config_namespace: str | None = Field(
        default=None, description="Where the controller reads KeelConfigs. Absent while keel-system has none to read."
    )
    conditions: list[Condition] = Field(
        default=[_UNJUDGED],
        description="Ready, Reconciling and Stalled, as kstatus reads them.",
        json_schema_extra={
            "default": [_UNJUDGED.to_json()],
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        },
    )
    nodes: dict[str, NodeEntry] = Field(
        default={},
        description="Each node's last stored result, by node name. With NodeReports, only some failing nodes.",
        json_schema_extra={
            "default": {},  # A JSON Patch can add an entry only if this exists.
            "x-kubernetes-map-type": "atomic",  # Otherwise managedFields, which every agent is sent, would list it all.
        },
    )

    def condition(self, kind: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == kind), None)


def overview_of(raw_object: Mapping[str, Any]) -> NodeConfigStatus:
    """Return a stored NodeConfig's status without the nodes' entries. One that cannot be read counts as new."""
    try:
        return NodeConfigStatus.model_validate({**(raw_object.get("status") or {}), "nodes": {}})
    except (OverflowError, ValidationError):
        return NodeConfigStatus()


def entry_of(raw_object: Mapping[str, Any], node_name: str) -> NodeEntry | None:
    """Return a node's entry in a stored NodeConfig. One that cannot be read counts as none."""
    try:
        return NodeEntry.model_validate(raw_object["status"]["nodes"][node_name])
    except (KeyError, TypeError, OverflowError, ValidationError):
        return None


def leaves_something(entry: NodeEntry) -> bool:
    """Return whether the entry is of a revert that left some of the config's changes behind."""
    return entry.phase == Phase.REVERTED and entry.reason in SHORT_OF_REVERTED and entry.message != NEVER_CHANGED


def one_line(text: str) -> str:
    """Return `text` as a status message: printable, on one line, and at most MESSAGE_BYTES of UTF-8."""
    words = " ".join(text.split())[: MESSAGE_BYTES + 1]
    encoded = terminal.printable(words).encode()
    if len(encoded) <= MESSAGE_BYTES:
        return encoded.decode()
    return encoded[: MESSAGE_BYTES - len(_ELLIPSIS)].decode(errors="ignore") + _ELLIPSIS
