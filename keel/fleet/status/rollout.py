"""A rollout's state: in the controller's words, and by its NodeRollout if the user may read that."""

import re
from dataclasses import dataclass, replace

from keel.api.v1 import status
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.fleet import lookup
from keel.kube.resources import Object

ADMITTED = "Admitted", "it has a slot, and has yet to report"
WITHHELD = "AwaitingMaintenance", "it has a slot, and may change once it is drained"
NO_CONTROLLER = "No controller is running, so no node is admitted. Run keel doctor."
# As earlier releases printed it.
_UNSEEN_IN_JSON = "No controller has seen this revision, so no node is admitted. If that lasts, run keel doctor."
_TALLY = re.compile(r"^\d+ of \d+ nodes have [\w ]+\. ?")
_ROUTINE = ("Changing: ", "Soaking for ", "Waiting for ")
_WHOLE_CLUSTER = ("MaintenanceOff", "SingleNode")
MAINTENANCE_STALLS = (*_WHOLE_CLUSTER, "NoWindow", "NodeHeld", "NodeNotBack")
_MAINTENANCE_WAITS = (
    "AwaitingWindow",
    "BudgetFull",
    "CordonedByOthers",
    "DrainBlocked",
    "OfferUnanswered",
    "DependencyNotReady",
)


def why_unseen(subject: str, has_controller: bool | None) -> str:
    if has_controller is False:
        return NO_CONTROLLER
    running = "is running, and " if has_controller else ""
    return f"The controller {running}has yet to see {subject}. If that lasts, run keel doctor."


@dataclass(frozen=True)
class RolloutStatus:
    seen: bool
    """Whether a controller has judged this revision. If not, the next three say nothing."""
    stalled: bool
    reason: str
    message: str
    max_failures: int
    changing: tuple[str, ...] | None
    """None, like the next two, if the NodeRollout is closed to the user."""
    soaking: tuple[str, ...] | None
    withheld: tuple[str, ...] | None
    """Those that have a slot, but may change nothing until they are drained."""
    has_controller: bool | None = None
    """Whether one holds the Lease. None if that is not known."""

    @property
    def is_held_by_maintenance(self) -> bool:
        return self.reason in (*MAINTENANCE_STALLS, *_MAINTENANCE_WAITS)

    @property
    def no_node_can_go(self) -> bool:
        return self.stalled and self.reason in _WHOLE_CLUSTER

    @property
    def is_node_lost(self) -> bool:
        return self.stalled and self.reason == "NodeNotBack"

    @property
    def stall_in_brief(self) -> str:
        return "The rollout has stalled" + ("." if self.reason == "RolloutStalled" else f" ({self.reason}).")

    @property
    def without_tally(self) -> str:
        return _TALLY.sub("", self.message)

    def of_node(self, name: str) -> str | None:
        if name in (self.changing or ()):
            return "changing"
        if name in (self.withheld or ()):
            return "withheld"
        return "soaking" if name in (self.soaking or ()) else None

    def stays_stalled(self, failures: int) -> bool:
        """Return whether the cause of the stall is still there, with so many nodes failed."""
        return failures >= {"RolloutStalled": self.max_failures + 1, "CanariesFailed": 1}.get(self.reason, 0)

    def describe(self) -> str:
        if not self.seen:
            return why_unseen("this revision", self.has_controller)
        return f"Stalled: {self.message}" if self.stalled else self.message

    def to_json(self) -> Object:
        message = self.describe() if self.seen else _UNSEEN_IN_JSON
        words = {"seen": self.seen, "stalled": self.stalled, "reason": self.reason, "message": message}
        return {**words, "changing": self.changing, "soaking": self.soaking, "withheld": self.withheld}


def status_of(raw: Object, revision: str | None, record: NodeRolloutSpec | None) -> RolloutStatus | None:
    if (rollout := raw["spec"].get("rollout")) is None:
        return None
    overview = status.overview_of(raw)
    ready, stalled = overview.condition("Ready"), overview.condition("Stalled")
    # A controller that cannot read an input names no revision, and says why.
    same_revision = None in (revision, overview.revision) or overview.revision == revision
    seen = ready is not None and ready.observed_generation == raw["metadata"]["generation"] and same_revision
    slots = sorted(record.slots.items()) if record else ()
    found = RolloutStatus(
        seen=seen,
        stalled=seen and stalled is not None and stalled.status == "True",
        reason=ready.reason if ready and seen else "",
        message=ready.message if ready and seen else "",
        max_failures=rollout.get("maxFailures", 0),
        changing=tuple(name for name, each in slots if not (each.answered or each.withheld)) if record else None,
        withheld=tuple(name for name, each in slots if each.withheld and not each.answered) if record else None,
        soaking=tuple(name for name, each in slots if each.answered) if record else None,
    )
    if record and not raw["spec"].get("disruption"):
        return _caught_up(found, record, rollout.get("soak", "0s"))
    return found


def _caught_up(found: RolloutStatus, record: NodeRolloutSpec, soak: str) -> RolloutStatus:
    """Name who changes and soaks as the NodeRollout does, since the conditions are written later."""
    said = found.without_tally
    if not all(sentence.startswith(_ROUTINE) for sentence in said.split(". ")):
        return found
    if any(each.answered and not each.soaking_since for each in record.slots.values()):
        return found  # Only the controller knows why that soak has not begun.
    groups = {"Changing": found.changing, f"Soaking for {soak}": found.soaking}
    present = " ".join(f"{words}: {lookup.some(names)}." for words, names in groups.items() if names)
    if not present and said.startswith("Waiting for "):
        return found
    return replace(found, message=found.message.removesuffix(said) + (present or "No node is changing or soaking."))
