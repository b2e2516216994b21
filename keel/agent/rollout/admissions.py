"""Gives the reconciler its admissions and completed revisions from the cluster."""

from dataclasses import dataclass

from keel.agent.inputs.node import NodeKeeper
from keel.agent.rollout.completed import CompletedRevisions
from keel.agent.rollout.tickets import TicketBook
from keel.api.v1.nodeconfig import ConfigRef
from keel.reconcile.select.admission import Completed, Unavailable
from keel.reconcile.select.resolve import Resolved


@dataclass(frozen=True)
class ClusterAdmissions:
    tickets: TicketBook
    revisions: CompletedRevisions
    node: NodeKeeper

    def recall(self, resolved: Resolved, ticket: str) -> None:
        self.tickets.recall(resolved.ref, ticket)

    def ask(self, resolved: Resolved, change: str, meanwhile: str) -> str | None:
        return self.tickets.ask(resolved.ref, resolved.revision, change, meanwhile)

    def proceed(self, resolved: Resolved, ticket: str) -> None:
        self.tickets.proceed(resolved.ref, ticket)

    def withdraw(self, resolved: Resolved) -> None:
        self.tickets.withdraw(resolved.ref)

    def finish(self, ref: ConfigRef) -> None:
        """Note that a run has ended."""
        self.tickets.finish(ref)
        if not self.tickets.is_waiting(ref):
            self.revisions.release(ref.key)

    def forget(self, key: str) -> None:
        self.tickets.forget(key)
        self.revisions.forget(key)

    def stop(self) -> None:
        self.tickets.stop()
        self.revisions.stop()

    def completed(self, resolved: Resolved) -> Completed | Unavailable | None:
        assert self.node.view
        return self.revisions.get(resolved.candidate, self.node.view)
