"""Who may change next. Pure, and time is an argument. docs/reference/rollouts.md states the rules."""

import itertools
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import Enum, auto

from keel.api.progress import State
from keel.api.v1 import annotations
from keel.api.v1.noderollout import NodeRolloutSpec, Slot
from keel.controller.rollout import slots, snapshot
from keel.controller.rollout.snapshot import Decision, Gates, Hold, RolloutSnapshot

_DONE = (State.APPLIED, State.DRIFTED)
_NEVER = datetime.min.replace(tzinfo=UTC)


class Verdict(Enum):
    """What a rollout would say to a node that asks."""

    ADMIT = auto()
    FULL = auto()
    OTHERS_FIRST = auto()
    REFUSE = auto()
    """It is stalled or suspended, or will not take this node."""


def decide(record: NodeRolloutSpec, seen: RolloutSnapshot, now: datetime, gates: Gates | None = None) -> Decision:
    """Return the NodeRollout that should replace this one. Nothing in it may be acted on before it is stored."""
    if seen.generation < record.generation:
        return Decision(record, Hold("RollingOut", "The controller is catching up with an edit."))
    decider = Decider(record, seen, now, gates or {})
    complete = decider.is_complete()
    # Nothing else would ever clear the failure of a node that has left.
    kept = {name: each for name, each in decider.failures.items() if not complete or seen.node(name, each.node_uid)}
    changes = {
        "generation": seen.generation,
        "run_requested_at": seen.run_requested_at or record.run_requested_at,
        "slots": decider.slots,
        "failures": kept,
    }
    ends = (each.soaking_since + seen.rollout.soak_time for each in decider.slots.values() if each.soaking_since)
    return Decision(record.model_copy(update=changes), decider.hold(), complete, min(ends, default=None))


class Decider:
    """Works out one decision: frees the slots that have ended, then admits nodes to the free ones."""

    def __init__(self, record: NodeRolloutSpec, seen: RolloutSnapshot, now: datetime, gates: Gates) -> None:
        self._seen, self._gates = seen, gates
        self.slots, self.failures = slots.release_slots(record, seen, now, gates)
        self._handed_back = {name for name, each in record.slots.items() if _was_returned(name, each, seen)}
        self._on_record = {name for name, each in self.failures.items() if each.revision == seen.revision}
        # A template that does not render, or a later run that fails, needs no admission to count.
        reported = {name for name, state in seen.states.items() if state == State.FAILED}
        changing = {name for name, each in self.slots.items() if not each.answered}
        self._failed = self._on_record | seen.retries | (reported - seen.requests.keys() - changing)
        self._freed = record.slots.keys() - self.slots.keys()
        self._impaired = {name for name, each in self.failures.items() if seen.node(name, each.node_uid)}
        self._impaired |= {name for name, each in self.slots.items() if each.answered and self._is_down(name)}
        self._lacking: dict[str, set[str]] = {}
        self._stall = self._too_many_failures()
        self._unproven = bool(self._no_proof())
        self._review_withheld()
        self._changing = sum(not each.answered for each in self.slots.values())
        # Nobody who is admitted here is done, so neither answer can change on the way.
        self._canaries_hold = bool(self._awaited_canaries())
        self._repairs = self._awaited_repairs()
        # Its visit has ended while this rollout could not be judged, and its result may be a failure.
        self._unheard = any(not each.answered and name not in gates for name, each in self.slots.items())
        self._admit()

    def verdict(self, name: str) -> Verdict:
        """Return what a node that asks would be told, if it had a visit."""
        found = self._verdict(name) if self._is_candidate(name) else Verdict.REFUSE
        return Verdict.OTHERS_FIRST if found is Verdict.ADMIT and self._unheard else found

    def take(self, name: str) -> None:
        """Give the node a slot."""
        seen, gate = self._seen, self._gates.get(name)
        self.slots[name] = Slot(
            node_uid=seen.nodes[name].uid,
            revision=seen.revision,
            ticket=seen.requests[name],
            withheld=True if seen.disruption and not (gate and gate.grants) else None,
            touched=name in self.slots,
        )
        self._changing += 1
        self._repairs.discard(name)

    def urgency(self, name: str) -> int:
        """Return 2 for a node that an earlier change may have broken, 1 for a canary, and -1 for a retry."""
        if self._tries_again(name):
            return -1
        return 2 if name in self._impaired else int(name in self._seen.canaries)

    def is_complete(self) -> bool:
        return self._seen.all_applied and not (self.slots or self._stall)

    def _review_withheld(self) -> None:
        """Grant the tickets of the nodes that are drained, unless the rollout has stopped since it admitted them."""
        for name, slot in list(self.slots.items()):
            if slot.withheld and self._refuses(name):
                self.slots[name] = slots.withdrawn(slot)
                if not slot.touched:
                    del self.slots[name]
            elif slot.withheld and self._gates[name].grants:
                self.slots[name] = slot.model_copy(update={"withheld": None})

    def _admit(self) -> None:
        someone_waits = False
        for name in self._queue():
            verdict = self._verdict(name)
            someone_waits |= verdict is Verdict.FULL
            if verdict is Verdict.ADMIT and not (someone_waits and self._would_prolong_its_soak(name)):
                self.take(name)

    def _refuses(self, name: str) -> bool:
        if self._seen.suspended or (self._stall and not self._tries_again(name)):
            return True
        return self._unproven and name not in self._impaired and name not in self._seen.canaries

    def _verdict(self, name: str) -> Verdict:
        if self._refuses(name):
            return Verdict.REFUSE
        awaits_canaries = self._canaries_hold and name not in self._seen.canaries
        if name not in self._impaired and (
            self._repairs or awaits_canaries or self._canaries_without_the_role_of(name)
        ):
            return Verdict.OTHERS_FIRST
        held = self.slots.get(name)
        # One that is down in its own slot takes nothing from anyone, and only this may bring it back.
        others = self._changing if held and self._is_down(name) else len(self.slots) - bool(held)
        return Verdict.FULL if others >= self._seen.budget else Verdict.ADMIT

    def hold(self) -> Hold | None:
        if self._stall:
            return self._stall
        seen = self._seen
        asking = seen.requests.keys() - self.slots.keys()
        if asking - seen.canaries and self.slots.keys() <= self._failed and (unproven := self._no_proof()):
            return unproven
        visiting = {name for name, each in self._gates.items() if name in self.slots and each.out_of_service}
        changing = [name for name, each in self.slots.items() if not each.answered and name not in visiting]
        soaking = [name for name, each in self.slots.items() if each.soaking_since]
        groups: dict[str, Iterable[str]] = {
            "In maintenance": visiting,
            "Changing": (name for name in changing if not self._is_down(name)),
            "Admitted, and now NotReady": filter(self._is_down, changing),
            "Changed, and not Ready since": self.slots.keys() - {*visiting, *changing, *soaking},
            f"Soaking for {seen.rollout.soak}": soaking,
        }
        if asking and not self.slots:
            groups["Failed before, so going first"] = self._awaited_repairs()
            groups["Canaries go first"] = self._awaited_canaries()
            groups["Canaries that have yet to run the new role"] = {
                each for name in asking for each in self._canaries_without_the_role_of(name)
            } - self._awaited_canaries()
            groups["Not admitted while NotReady"] = filter(self._is_down, asking)
        parts = [f"{words}: {snapshot.some(names)}." for words, group in groups.items() if (names := list(group))]
        return Hold("RollingOut", " ".join(parts)) if parts else None

    def _is_down(self, name: str) -> bool:
        return name in self._seen.nodes and self._seen.nodes[name].is_down

    def _is_candidate(self, name: str) -> bool:
        node, held = self._seen.nodes[name], self.slots.get(name)
        if node.paused or (held and not (held.answered and held.node_uid == node.uid)):
            return False
        # A new Node may need this very config to become Ready.
        return not node.is_down or node.unconfigured or name in self._impaired or self._last_run_failed(name)

    def _last_run_failed(self, name: str) -> bool:
        return self._seen.entries[name].last_result == "error"

    def _tries_again(self, name: str) -> bool:
        return name in self._seen.retries or (name in self._on_record and name in self._impaired)

    def _would_prolong_its_soak(self, name: str) -> bool:
        """A node that retried in its own slot each time would never give that up."""
        return name in self.slots and self._tries_again(name) and not self._is_down(name)

    def _queue(self) -> list[str]:
        """Return the candidates in order. Retries alternate with first tries, so that neither starves the other."""
        seen, gates = self._seen, self._gates
        asking = (
            [name for name in gates if slots.ticket_in_visit(name, seen, gates)] if seen.disruption else seen.requests
        )
        ranked = sorted(filter(self._is_candidate, asking), key=self._rank)
        last = [name for name in ranked if self._would_prolong_its_soak(name)]
        again = {name for name in ranked if self._tries_again(name)}
        repairs = [name for name in ranked if name not in again and name in self._impaired]
        fresh = [name for name in ranked if name not in again and name not in self._impaired]
        retries = sorted(again.difference(last), key=self._rank_of_retry)
        # Under contention a slot is given away in the decision that frees it, so no turn has to be stored.
        sides = (fresh, retries) if self._freed & self._failed else (retries, fresh)
        queue = [*repairs, *filter(None, itertools.chain(*itertools.zip_longest(*sides))), *last]
        # A visit that was opened for this config has counted on its slot.
        return sorted(queue, key=lambda name: not gates[name].listed) if seen.disruption else queue

    def _rank_of_retry(self, name: str) -> tuple[object, ...]:
        return name in self._freed, self._seen.entries[name].last_run_time or _NEVER, name

    def _rank(self, name: str) -> tuple[object, ...]:
        groups = self._impaired, self._handed_back, self._seen.canaries
        return *(name not in each for each in groups), not self._last_run_failed(name), name

    def _is_expected(self, name: str) -> bool:
        """Return whether the node has yet to run this revision, and is able to."""
        return self._seen.states.get(name) == State.WAITING and not self._seen.nodes[name].paused

    def _awaited_repairs(self) -> set[str]:
        """Return those that an earlier revision failed on. They may be slower to ask than the healthy ones."""
        without_slot = self._impaired - self._on_record - self.slots.keys()
        return {name for name in without_slot if self._is_expected(name) and not self._is_down(name)}

    def _awaited_canaries(self) -> set[str]:
        seen = self._seen
        asking = {name for name in seen.canaries & seen.requests.keys() if self._is_candidate(name)}
        expected = set(filter(self._is_expected, seen.canaries))
        # One that has failed may retry for ever.
        return (expected | asking | (seen.canaries & self.slots.keys())) - self._failed

    def _canaries_without_the_role_of(self, name: str) -> set[str]:
        """Return the canaries that have not run the role which the node asks for. Its files may reach them later."""
        seen, digest = self._seen, self._seen.entries[name].pending_role_digest
        if not digest or name in seen.canaries:
            return set()
        if digest not in self._lacking:
            done = (each for each in seen.canaries if seen.states.get(each) in _DONE)
            able = (each for each in done if not (seen.nodes[each].paused or self._is_down(each)))
            self._lacking[digest] = {each for each in able if seen.entries[each].role_digest != digest}
        return self._lacking[digest]

    def _no_proof(self) -> Hold | None:
        """Return a hold if no canary exists or has succeeded, so that an untried change does not reach all nodes."""
        seen = self._seen
        if seen.rollout.canary and not seen.canaries and seen.needs_canary:
            message = "spec.rollout.canary selects none of the matching nodes. Label one, or remove it."
            return Hold("NoCanary", message, stalled=True)
        failed = seen.canaries & self._failed
        passed = any(seen.states.get(name) in _DONE for name in seen.canaries - failed)
        if failed and not passed and not self._awaited_canaries():
            return Hold("CanariesFailed", f"No canary has succeeded. {self._cause(min(failed))}", stalled=True)
        return None

    def _too_many_failures(self) -> Hold | None:
        allowed = self._seen.rollout.max_failures
        if len(self._failed) <= allowed:
            return None
        count = f"{len(self._failed)} failed and maxFailures is {allowed}, so no more nodes are admitted."
        return Hold("RolloutStalled", f"{count} {self._cause(min(self._on_record or self._failed))}", stalled=True)

    def _cause(self, name: str) -> str:
        seen = self._seen
        failure = self.failures[name] if name in self._on_record else None
        go_on = f"To go on without it, use keel run or set {annotations.RUN_REQUESTED_AT}."
        if failure and failure.reason == slots.NODE_DELETED:
            return f"{name}: {failure.reason}: the Node was deleted while it changed or soaked. {go_on}"
        if failure and not seen.node(name, failure.node_uid):
            return f"{name}: {failure.reason}: it has since been deleted, or no longer matches. {go_on}"
        entry = seen.entries.get(name)
        if entry and seen.states.get(name) == State.FAILED and (name in seen.retries or name not in seen.requests):
            return f"{name}: {entry.reason}: {entry.message}"
        return f"{name}: {failure.reason if failure else 'Failed'}: it has yet to succeed with this revision."


def _was_returned(name: str, slot: Slot, seen: RolloutSnapshot) -> bool:
    entry = seen.entry(name, slot.node_uid)
    return bool(entry and entry.rollout and slot.ticket and entry.rollout.returned == slot.ticket)
