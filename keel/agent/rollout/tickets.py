"""This node's side of each rollout: what it asks for, what it has been granted, and what it answers."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from keel.api import progress
from keel.api.v1 import status
from keel.api.v1.nodeadmission import NodeAdmission, NodeAdmissionSpec
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry, Phase, Tickets
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.resources import Object
from keel.kube.watch import Watch
from keel.reconcile.select import admission
from keel.reconcile.select.admission import Notice

VISIT = "/visit"
"""The key that says that the node's maintenance wants attention."""


class Grants:
    """The node's NodeAdmission, watched from when it is first needed. Calls `on_change` with NodeConfigs' keys."""

    def __init__(self, client: Client, node_name: str, on_change: Callable[[str], None]) -> None:
        self._node_name = node_name
        self._on_change = on_change
        self._watch = Watch(client, resources.ADMISSIONS, name=node_name, transform=_reduce, on_change=self._changed)

    def ticket(self, ref: ConfigRef) -> str:
        grant = (self.spec() or NodeAdmissionSpec()).grants.get(ref.uid)
        return grant.ticket if grant else ""

    def spec(self) -> NodeAdmissionSpec | None:
        """Return None until the watch has listed."""
        self._watch.start()
        if found := self._watch.get(self._node_name):
            spec: NodeAdmissionSpec = found["spec"]
            return spec
        return NodeAdmissionSpec() if self._watch.synced.is_set() else None

    def answer(self) -> Object | None:
        return (self._watch.get(self._node_name) or {}).get("answer")

    def fault(self) -> str:
        return self._watch.error.message if self._watch.error and not self._watch.synced.is_set() else ""

    def stop(self) -> None:
        self._watch.stop()

    def _changed(self, _: str) -> None:
        spec = self.spec() or NodeAdmissionSpec()
        for key in (VISIT, *(grant.config for grant in spec.grants.values())):
            self._on_change(key)


def _reduce(raw: Object) -> Object:
    return {"spec": NodeAdmission.model_validate(raw).spec, "answer": (raw.get("status") or {}).get("visit")}


@dataclass
class _TicketState:
    ref: ConfigRef
    tickets: Tickets = field(default_factory=Tickets)
    change: str = ""
    """What the requested ticket stands for."""
    waiting: str = ""
    """Why nothing runs, while the request is not granted."""
    retry: bool = False
    """Whether the request is for another try of a change that has failed."""
    running: str = ""
    """The ticket that the config's next result belongs to."""
    begun: str = ""
    """The last ticket under which a run began, perhaps an earlier agent's."""
    reviewed: bool = False
    """Until it is, a grant may be for a run that an earlier agent began, and that this one will finish."""
    notice: Notice | None = None
    shown: tuple[Tickets, str, Notice | None] | None = (Tickets(), "", None)

    def update(self, **tickets: str) -> None:
        self.tickets = self.tickets.model_copy(update=tickets)


class TicketBook:
    """Keeps each config's tickets. After a restart, the grant for an old request is returned. Not thread-safe."""

    def __init__(self, grants: Grants) -> None:
        self._grants = grants
        self._states: dict[str, _TicketState] = {}
        self._node_uid = ""

    def open(self, ref: ConfigRef, stored: NodeEntry | None, node_uid: str) -> None:
        """Take up where an earlier agent's entry leaves off. What was said for an earlier Node counts for nothing."""
        if node_uid != self._node_uid:
            self._node_uid, self._states = node_uid, {}
        if self._find(ref) is None and stored and stored.rollout and stored.node_uid == node_uid:
            answers = Tickets(used=stored.rollout.used, returned=stored.rollout.returned)
            self._states[ref.key] = _TicketState(
                ref, answers, shown=None if stored.maintenance else (stored.rollout, "", None)
            )

    def recall(self, ref: ConfigRef, ticket: str) -> None:
        self._state(ref).begun = ticket

    def ask(self, ref: ConfigRef, revision: str, change: str, meanwhile: str, *, retry: bool = False) -> str | None:
        state = self._state(ref)
        if state.change != change:
            state.change = change
            state.update(requested=secrets.token_hex(8), revision=revision)
        state.running, state.reviewed, state.retry = "", True, retry
        state.waiting = status.one_line(f"{self._grants.fault() or progress.AWAITS_SLOT} {meanwhile}")
        return state.tickets.requested if self._grants.ticket(ref) == state.tickets.requested else None

    def ask_with(self, ref: ConfigRef, revision: str, ticket: str) -> None:
        state = self._state(ref)
        state.update(requested=ticket, revision=revision)
        state.change = state.waiting = state.running = ""
        state.reviewed = True

    def describe(self, ref: ConfigRef, notice: Notice | None) -> None:
        if state := self._state(ref) if notice else self._find(ref):
            state.notice, state.reviewed = notice, True

    def proceed(self, ref: ConfigRef, ticket: str) -> None:
        state = self._state(ref)
        if ticket != state.tickets.requested:
            self.withdraw(ref)
        state.running, state.waiting, state.reviewed = ticket, "", True

    def withdraw(self, ref: ConfigRef) -> None:
        if state := self._find(ref):
            state.change = state.waiting = state.running = ""
            state.reviewed = True
            state.update(requested="", revision="")

    def finish(self, ref: ConfigRef) -> None:
        """Note that a run has ended. One of the completed revision belongs to no ticket."""
        if (state := self._find(ref)) and state.running:
            state.update(used=state.running)
            self.withdraw(ref)

    def is_waiting(self, ref: ConfigRef) -> bool:
        state = self._find(ref)
        return bool(state and state.waiting)

    def has_news(self, ref: ConfigRef) -> bool:
        """Answer a grant that is not wanted, and tell whether the entry needs writing."""
        if (state := self._find(ref)) is None or not state.reviewed:
            return False
        granted = self._grants.ticket(ref)
        if granted not in ("", state.tickets.requested, state.tickets.used, state.running):
            state.update(**{"used" if granted == state.begun else "returned": granted})
        return state.shown != (state.tickets, state.waiting, state.notice)

    def show(self, ref: ConfigRef, entry: NodeEntry) -> NodeEntry:
        """Return the entry as it is to be stored."""
        if entry.reboot_pending and entry.phase in (Phase.APPLIED, Phase.REVERTED):
            entry = entry.model_copy(update={"phase": Phase.WAITING})
        if (state := self._find(ref)) is None:
            return entry
        state.shown = state.tickets, state.waiting, state.notice
        news: dict[str, object] = {"rollout": state.tickets}
        if state.notice:
            return state.notice.over(entry).model_copy(update=news)
        if state.reviewed:
            news["maintenance"] = None
        # A request beside the phase Failed is how the controller knows a retry.
        keeps_failure = state.retry and (entry.phase, entry.revision) == (Phase.FAILED, state.tickets.revision)
        if state.waiting and not keeps_failure:
            failed = entry.phase in (Phase.FAILED, Phase.ROLLED_BACK)
            failure = f" Its last run failed: {entry.message}" if failed else ""
            message = status.one_line(state.waiting + failure)
            news |= {"phase": Phase.WAITING, "reason": admission.AWAITING_ADMISSION, "message": message}
        return entry.model_copy(update=news)

    def forget(self, key: str) -> None:
        self._states.pop(key, None)

    def _find(self, ref: ConfigRef) -> _TicketState | None:
        state = self._states.get(ref.key)
        return state if state and state.ref == ref else None

    def _state(self, ref: ConfigRef) -> _TicketState:
        if self._find(ref) is None:
            self._states[ref.key] = _TicketState(ref)
        return self._states[ref.key]
