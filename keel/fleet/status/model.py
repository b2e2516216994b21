"""The state of one NodeConfig, and of each of its nodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from keel.api import progress
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NO_RETRIES_LEFT, ROLLBACK_INCOMPLETE, NodeEntry, Phase, Summary
from keel.fleet.status.rollout import RolloutStatus
from keel.kube.resources import Object

# Gravest first. A result is unknown when the user may not read all that the revision depends on.
_STATES = ("failed", "drifted", "unknown", "waiting", "unreachable", "applied")


@dataclass(frozen=True)
class NodeStatus:
    """One node's state. The reason and message are about the present revision; the entry may be older."""

    name: str
    state: str
    reason: str
    message: str
    entry: NodeEntry | None = None
    paused: bool = False
    ready: bool = True
    slot: str | None = None
    """Withheld, changing or soaking, while it holds a slot in a rollout."""
    reads_spec_otherwise: bool = False
    """Whether its agent has seen this generation, and got another revision from it."""
    agent_fault: tuple[str, str] | None = None
    """A reason and a message, if its agent is known to be unable to run the config."""
    cause: str = ""
    """A more exact word for why it waits. It does not replace the reason, whose values programs know."""

    @property
    def shown_reason(self) -> str:
        return self.cause or self.reason

    @property
    def asks(self) -> bool:
        """Return whether it asks for a slot, other than for a retry."""
        entry = self.entry
        asks = self.disruption or (entry and entry.rollout and entry.rollout.requested)
        return bool(entry and asks and not progress.awaits_retry(entry))

    @property
    def disruption(self) -> str | None:
        """Return the level of the maintenance that it waits for, or is in."""
        asked = self.entry and self.entry.maintenance
        return asked.disruption if asked and asked.requested else None

    @property
    def reboot_pending(self) -> bool:
        return bool(self.entry and self.entry.reboot_pending)

    @property
    def step(self) -> str | None:
        """Return the step at which the present revision failed."""
        return self.entry.step if self.entry and self.state == "failed" else None

    @property
    def may_retry(self) -> bool:
        """Return whether it has failed, and has neither rolled back nor given up."""
        if self.state != "failed" or self.entry is None or self.entry.phase != Phase.FAILED:
            return False
        return self.entry.reason != ROLLBACK_INCOMPLETE and not self.entry.message.startswith(NO_RETRIES_LEFT)

    @property
    def label(self) -> str:
        """Return the state, or a more telling word for it."""
        phase = self.entry.phase if self.entry else None
        if self.state == "failed" and self.slot != "changing":
            return "rolled-back" if phase == Phase.ROLLED_BACK else self.state
        if self.slot == "withheld":
            return self.state
        return self.slot or ("reverted" if (self.state, phase) == ("applied", Phase.REVERTED) else self.state)

    @property
    def last_run_time(self) -> datetime | None:
        return self.entry.last_run_time if self.entry else None

    @property
    def roles(self) -> dict[str, str]:
        """Return the versions of an added role, under the entry's names for them."""
        ran, pending = (self.entry.role_digest, self.entry.pending_role_digest) if self.entry else (None, None)
        return {name: each for name, each in {"roleDigest": ran, "pendingRoleDigest": pending}.items() if each}

    def to_json(self) -> Object:
        words = {"name": self.name, "state": self.state, "reason": self.reason, "message": self.message}
        stage = {"phase": self.entry.phase if self.entry else None, "turn": self.slot}
        stage |= {"cause": self.cause} if self.cause else {}
        stage |= {"step": self.step} if self.step else {}
        stage |= {"disruption": self.disruption} if self.disruption else {}
        marks = {"paused": self.paused, **({"rebootPending": True} if self.reboot_pending else {})}
        return {**words, "lastRunTime": timestamp(self.last_run_time), **marks, **stage, **self.roles}


@dataclass(frozen=True)
class ConfigStatus:
    ref: ConfigRef
    type: str
    suspended: bool
    annotations: Mapping[str, str]
    revision: str | None
    nodes: Sequence[NodeStatus]
    knows_nodes: bool
    """If not, `nodes` holds those that have an entry, and only the controller can say that none is missing."""
    has_controller: bool
    controller_agrees: bool
    audit: bool = False
    rollout: RolloutStatus | None = None
    reverting: bool = False
    summary: Summary | None = None
    """The controller's counts, if `nodes` is only a sample."""
    knows_entries: bool = True
    caveat: str = ""
    """Why the KeelConfigs are not known, if so. The revision is then the controller's."""
    disruption: str | None = None

    @property
    def shown_type(self) -> str:
        return self.type or "steps"

    @property
    def matched(self) -> int:
        return self.summary.matched if self.summary else len(self.nodes)

    @property
    def counts(self) -> dict[str, int]:
        if self.summary is None:
            return count(self.nodes)
        known = {state: getattr(self.summary, state, 0) for state in _STATES}
        return known | {"unknown": self.matched - sum(known.values())}

    @property
    def can_finish(self) -> bool:
        if self.caveat:
            return self.has_controller
        return self.revision is not None and (self.knows_nodes or self.has_controller)

    @property
    def result(self) -> Literal["applied", "failed"] | None:
        """Return how the wait ends, or None while it goes on. An unreachable node holds nothing back."""
        states = {state for state, number in self.counts.items() if number}
        if self.rollout and self.rollout.seen and not self.audit:
            if self.rollout.stalled:
                return "failed"
            if "waiting" in states or not (self.controller_agrees or "failed" in states):
                return None  # It goes on past the failures that it allows, and its last node may still be soaking.
        if self.reverting or (self.rollout and not self.rollout.seen and not self.audit):
            return "failed" if "failed" in states else None
        if not self.knows_nodes and self.controller_agrees:
            return "applied"
        if "failed" in states:
            return "failed"
        if self.caveat and not self.controller_agrees:  # A specPatch may have added a rollout.
            return None
        done = {"applied", "unreachable", *(["drifted"] if self.audit else [])}
        return "applied" if self.knows_nodes and self.revision and states <= done else None

    @property
    def state(self) -> str:
        if self.reverting:
            return "reverting"
        if self.suspended:
            return "suspended"
        if self.rollout and self.rollout.stalled:
            return "stalled"
        if self.knows_nodes and not self.matched:
            return "unmatched"
        if self.result != "failed" and self.counts["drifted"]:
            return "drifted"
        is_known = self.knows_nodes and self.knows_entries and self.revision is not None
        return self.result or ("waiting" if is_known else "unknown")

    def to_json(self) -> Object:
        return {
            "name": self.ref.name,
            "namespace": self.ref.namespace,
            "type": self.type,
            "state": self.state,
            "revision": self.revision or None,
            "summary": {"matched": self.matched if self.knows_nodes else None, **self.counts},
            "sampled": self.summary is not None,
            "nodes": [each.to_json() for each in self.nodes],
            "reverting": self.reverting,
            **({"disruption": self.disruption} if self.disruption else {}),
            "rollout": self.rollout.to_json() if self.rollout else None,
        }


def failures_first(nodes: Sequence[NodeStatus]) -> list[NodeStatus]:
    return sorted(nodes, key=lambda each: (_STATES.index(each.state), each.name))


def count(nodes: Sequence[NodeStatus]) -> dict[str, int]:
    counts = Counter(each.state for each in nodes)
    return {state: counts[state] for state in _STATES}


def timestamp(time: datetime | None) -> str | None:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else None
