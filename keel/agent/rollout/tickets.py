"""This node's side of each rollout: what it asks for, what it has been granted, and what it answers."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from keel.api.v1 import status
from keel.api.v1.nodeadmission import NodeAdmission
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry, Phase, Tickets
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.resources import Object
from keel.kube.watch import Watch
from keel.reconcile.select import admission

_WAITING = "waiting for the controller to admit this node; with no controller running, none is (see keel doctor)."


class Grants:
    """The node's NodeAdmission, watched from when it is first needed. Calls `on_change` with NodeConfigs' keys."""

    def __init__(self, client: Client, node_name: str, on_change: Callable[[str], None]) -> None:
        self._node_name = node_name
        self._on_change = on_change
        self._watch = Watch(client, resources.ADMISSIONS, name=node_name, transform=_reduce, on_change=self._changed)
        self._started = threading.Event()

    def ticket(self, ref: ConfigRef) -> str:
        if not self._started.is_set():
            self._started.set()
            self._watch.start()
        grant = (self._watch.get(self._node_name) or {}).get(ref.uid)
        return grant.ticket if grant else ""

    def fault(self) -> str:
        return self._watch.error.message if self._watch.error and not self._watch.synced.is_set() else ""

    def stop(self) -> None:
        self._watch.stop()

    def _changed(self, _: str) -> None:
        for grant in (self._watch.get(self._node_name) or {}).values():
            self._on_change(grant.config)


def _reduce(raw: Object) -> Object:
    return dict(NodeAdmission.model_validate(raw).spec.grants)


@dataclass
class _Standing:
    ref: ConfigRef
    tickets: Tickets = field(default_factory=Tickets)
    change: str = ""
    """What the requested ticket stands for."""
    waiting: str = ""
    """Why nothing runs, while the request is not granted."""
    running: str = ""
    """The ticket that the config's next result belongs to."""
    begun: str = ""
    """The last ticket under which a run began, perhaps an earlier agent's."""
    reviewed: bool = False
    """Until it is, a grant may be for a run that an earlier agent began, and that this one will finish."""
    shown: tuple[Tickets, str] = (Tickets(), "")

    def update(self, **tickets: str) -> None:
        self.tickets = self.tickets.model_copy(update=tickets)


class TicketBook:
    """For the scheduling loop alone. A request dies with its agent, whose successor returns the grant."""

    def __init__(self, grants: Grants) -> None:
        self._grants = grants
        self._standings: dict[str, _Standing] = {}
        self._node_uid = ""

    def open(self, ref: ConfigRef, stored: NodeEntry | None, node_uid: str) -> None:
        """Take up where an earlier agent's entry leaves off. What was said for an earlier Node counts for nothing."""
        if node_uid != self._node_uid:
            self._node_uid, self._standings = node_uid, {}
        if self._find(ref) is None and stored and stored.rollout and stored.node_uid == node_uid:
            answers = Tickets(used=stored.rollout.used, returned=stored.rollout.returned)
            self._standings[ref.key] = _Standing(ref, answers, shown=(stored.rollout, ""))

    def recall(self, ref: ConfigRef, ticket: str) -> None:
        self._standing(ref).begun = ticket

    def ask(self, ref: ConfigRef, revision: str, change: str, meanwhile: str) -> str | None:
        standing = self._standing(ref)
        if standing.change != change:
            standing.change = change
            standing.update(requested=secrets.token_hex(8), revision=revision)
        standing.running, standing.reviewed = "", True
        standing.waiting = status.one_line(f"{self._grants.fault() or _WAITING} {meanwhile}")
        return standing.tickets.requested if self._grants.ticket(ref) == standing.tickets.requested else None

    def proceed(self, ref: ConfigRef, ticket: str) -> None:
        standing = self._standing(ref)
        if ticket != standing.tickets.requested:
            self.withdraw(ref)
        standing.running, standing.waiting, standing.reviewed = ticket, "", True

    def withdraw(self, ref: ConfigRef) -> None:
        if standing := self._find(ref):
            standing.change = standing.waiting = standing.running = ""
            standing.reviewed = True
            standing.update(requested="", revision="")

    def finish(self, ref: ConfigRef) -> None:
        """Note that a run has ended. One of the completed revision belongs to no ticket."""
        if (standing := self._find(ref)) and standing.running:
            standing.update(used=standing.running)
            self.withdraw(ref)

    def is_waiting(self, ref: ConfigRef) -> bool:
        standing = self._find(ref)
        return bool(standing and standing.waiting)

    def has_news(self, ref: ConfigRef) -> bool:
        """Answer a grant that is not wanted, and tell whether the entry needs writing."""
        if (standing := self._find(ref)) is None or not standing.reviewed:
            return False
        granted = self._grants.ticket(ref)
        if granted not in ("", standing.tickets.requested, standing.tickets.used, standing.running):
            standing.update(**{"used" if granted == standing.begun else "returned": granted})
        return standing.shown != (standing.tickets, standing.waiting)

    def show(self, ref: ConfigRef, entry: NodeEntry) -> NodeEntry:
        """Return the entry as it is to be stored."""
        if (standing := self._find(ref)) is None:
            return entry
        standing.shown = standing.tickets, standing.waiting
        news: dict[str, object] = {"rollout": standing.tickets}
        if standing.waiting:
            failure = f" Its last run failed: {entry.message}" if entry.phase == Phase.FAILED else ""
            message = status.one_line(standing.waiting + failure)
            news |= {"phase": Phase.WAITING, "reason": admission.AWAITING_ADMISSION, "message": message}
        return entry.model_copy(update=news)

    def forget(self, key: str) -> None:
        self._standings.pop(key, None)

    def stop(self) -> None:
        self._grants.stop()

    def _find(self, ref: ConfigRef) -> _Standing | None:
        standing = self._standings.get(ref.key)
        return standing if standing and standing.ref == ref else None

    def _standing(self, ref: ConfigRef) -> _Standing:
        if self._find(ref) is None:
            self._standings[ref.key] = _Standing(ref)
        return self._standings[ref.key]
