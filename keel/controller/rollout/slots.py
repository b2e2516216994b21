"""What the nodes' answers do to a rollout's slots and failures. Pure, and time is an argument."""

from datetime import datetime, timedelta

from keel.api.compact import Entry
from keel.api.progress import State
from keel.api.v1.noderollout import NodeFailure, NodeRolloutSpec, Slot
from keel.api.v1.status import Phase, Tickets
from keel.controller.rollout.snapshot import Gates, RolloutSnapshot

NODE_DELETED = "NodeDeleted"
UNCONFIRMED = "ResultMissed"


def release_slots(
    record: NodeRolloutSpec, seen: RolloutSnapshot, now: datetime, gates: Gates
) -> tuple[dict[str, Slot], dict[str, NodeFailure]]:
    """Return the slots that are still held, and the failures that still count."""
    slots, failures = dict(record.slots), dict(record.failures)
    if seen.run_requested_at not in ("", record.run_requested_at):  # These can never clear their own.
        failures = {name: each for name, each in failures.items() if seen.node(name, each.node_uid)}

    for name, failure in list(failures.items()):
        if _has_recovered(name, failure, seen):
            del failures[name]
            # It has made the change by a retry of its own, and that soaks like any other.
            slot = slots.get(name) or Slot(node_uid=failure.node_uid, revision=seen.revision, answered=True)
            slots[name] = slot.model_copy(update={"touched": True, "soaking_since": None})

    for name, slot in list(slots.items()):
        entry = seen.entry(name, slot.node_uid)
        tickets = (entry and entry.rollout) or Tickets()
        if slot.withheld and (slot.revision, slot.ticket) != (seen.revision, ticket_in_visit(name, seen, gates)):
            slot = slots[name] = withdrawn(slot)  # noqa: PLW2901
        if name in seen.deleted and slot.answered and not (slot.touched or slot.ticket):  # Nothing was granted.
            del slots[name]
        elif name in seen.deleted:
            failures[name] = NodeFailure(node_uid=slot.node_uid, revision=slot.revision, reason=NODE_DELETED)
            del slots[name]
        elif entry and not slot.answered and tickets.used == slot.ticket:
            failures.pop(name, None)
            if found := _failure_in(entry, slot):
                failures[name] = found
            slots[name] = slot.model_copy(update={"answered": True, "touched": True})
        elif not slot.answered and tickets.returned == slot.ticket:
            slots[name] = slot.model_copy(update={"answered": True})

    away = {name for name, each in gates.items() if each.listed and each.out_of_service}
    kept = {name: _soaked(name, each, seen, now, away=name in away) for name, each in slots.items()}
    return {name: each for name, each in kept.items() if each}, failures


def ticket_in_visit(name: str, seen: RolloutSnapshot, gates: Gates) -> str | None:
    """Return the rollout ticket of a node whose visit has room for this config."""
    gate, wanted = gates.get(name), seen.visits_wanted.get(name)
    return (
        seen.requests.get(name) if gate and wanted and seen.node(name, gate.node_uid) and gate.covers(wanted) else None
    )


def withdrawn(slot: Slot) -> Slot:
    """End a slot whose grant was withheld. The node has never seen its ticket, so it cannot return it."""
    return slot.model_copy(update={"withheld": None, "answered": True, "ticket": ""})


def _has_recovered(name: str, failure: NodeFailure, seen: RolloutSnapshot) -> bool:
    entry = seen.entry(name, failure.node_uid)
    if entry is None or entry.revision != seen.revision or not seen.node(name, failure.node_uid):
        return False
    if seen.states.get(name, State.APPLIED) not in (State.APPLIED, State.DRIFTED):
        return False
    # A lagging cache may show a success from before the failure.
    is_later = entry.last_run_time and failure.run_time and entry.last_run_time > failure.run_time
    return bool(is_later or (entry.rollout and entry.rollout.used == failure.ticket))


def _failure_in(entry: Entry, slot: Slot) -> NodeFailure | None:
    failed = entry.last_result == "error" or entry.phase in (Phase.FAILED, Phase.ROLLED_BACK)
    if not failed and entry.revision == slot.revision:
        return None
    return NodeFailure(
        node_uid=slot.node_uid,
        revision=slot.revision,
        ticket=slot.ticket,
        reason=entry.reason if failed else UNCONFIRMED,
        run_time=entry.last_run_time,
    )


def _soaked(name: str, slot: Slot, seen: RolloutSnapshot, now: datetime, *, away: bool) -> Slot | None:
    """Return the slot with its soak brought up to date, or None once it is free."""
    if not slot.answered:
        return slot
    if not slot.touched or name in seen.unselected:
        return None
    node = seen.node(name, slot.node_uid)
    if node is None:  # The cache has yet to hear of it.
        return slot
    if node.is_down or away:
        return slot.model_copy(update={"soaking_since": None, "ready_since": None})
    if not seen.rollout.soak_time:
        return None
    # Comparing the Node's own word for equality sees a flap that no controller saw, and needs no common clock.
    flapped, start = slot.ready_since != node.ready_since, _next_whole_second(now)
    if slot.soaking_since is None or flapped or slot.soaking_since > start:  # A start in the future says nothing.
        return slot.model_copy(update={"soaking_since": start, "ready_since": node.ready_since})
    return None if now >= slot.soaking_since + seen.rollout.soak_time else slot


def _next_whole_second(time: datetime) -> datetime:
    """Round up, since times are stored in whole seconds and a soak must not come out short."""
    return time.replace(microsecond=0) + timedelta(seconds=bool(time.microsecond))
