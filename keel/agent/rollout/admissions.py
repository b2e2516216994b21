"""Gives the reconciler its admissions and completed revisions from the cluster."""

from keel.agent.inputs.node import NodeKeeper
from keel.agent.rollout.completed import CompletedRevisions
from keel.agent.rollout.tickets import Grants, TicketBook
from keel.api.v1.nodeconfig import ConfigRef
from keel.reconcile.select.admission import Completed, Unavailable
from keel.reconcile.select.resolve import Resolved


class ClusterAdmissions(TicketBook):
    """The tickets, and the completed revision of each config that waits for one."""

    def __init__(self, grants: Grants, revisions: CompletedRevisions, node: NodeKeeper) -> None:
        super().__init__(grants)
        self.revisions = revisions
        self._node = node

    def finish(self, ref: ConfigRef) -> None:
        super().finish(ref)
        if not self.is_waiting(ref):
            self.revisions.release(ref.key)

    def forget(self, key: str) -> None:
        super().forget(key)
        self.revisions.forget(key)

    def is_waiting(self, ref: ConfigRef) -> bool:
        state = self._find(ref)
        return super().is_waiting(ref) or bool(state and state.notice)

    def stop(self) -> None:
        self._grants.stop()
        self.revisions.stop()

    def completed(self, resolved: Resolved) -> Completed | Unavailable | None:
        assert self._node.view
        return self.revisions.get(resolved.candidate, self._node.view)
