"""Gives a node's maintenance what it needs of the cluster."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from keel.agent.inputs.node import NodeKeeper
from keel.agent.rollout.tickets import Grants
from keel.api.progress import NodeInfo
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Answer, NodeAdmissionSpec
from keel.errors import KeelError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.keelconfigs import KeelConfigs
from keel.kube.resources import ADMISSIONS, NODES
from keel.schedule import Schedule

_RIGHTS = "Enable maintenance.enabled in the chart, or deploy/components/maintenance, and apply Keel's CRDs."


@dataclass(frozen=True)
class MaintenanceClient:
    client: Client
    node_name: str
    grants: Grants
    node: NodeKeeper
    keelconfigs: KeelConfigs
    schedule: Schedule

    def admission(self) -> NodeAdmissionSpec | None:
        return self.grants.spec()

    def fault(self) -> str:
        return self.grants.fault()

    def answer(self, answer: Answer) -> None:
        if self.grants.answer() == answer.to_json():
            return
        try:
            patch = {"status": {"visit": answer.to_json()}}
            self.client.merge_patch(ADMISSIONS, self.node_name, patch, subresource="status", metadata_only=True)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            message = f"This agent may not patch nodeadmissions/status. {_RIGHTS}"
            raise KeelError(reason=error.reason, message=message) from error

    def read_node(self) -> NodeInfo:
        for raw in self.client.list(Query(NODES, name=self.node_name)):  # Agents may list, and not get.
            return NodeInfo.of(raw)
        raise KeelError(reason="NodeNotFound", message=f'There is no Node "{self.node_name}".')

    def is_new(self) -> bool:
        return bool(self.node.view and self.node.view.unconfigured)

    def settings(self) -> Maintenance | None:
        return self.keelconfigs.current.spec.maintenance if self.keelconfigs.current else None

    def now(self) -> datetime:
        return self.client.now()

    def wake(self, key: str, delay: timedelta = timedelta(0)) -> None:
        self.schedule.add(key, delay)
