"""The controller's side of maintenance, as a node sees it."""

from datetime import datetime, timedelta
from typing import Protocol

from keel.api.progress import NodeInfo
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Answer, NodeAdmissionSpec


class Cluster(Protocol):
    def admission(self) -> NodeAdmissionSpec | None:
        """Return this node's grants and offer, or None while they are not known."""

    def fault(self) -> str:
        """Return why they are not known, if that is an error."""

    def answer(self, answer: Answer) -> None:
        """Store the answer, unless it is there already, or raise KeelError."""

    def read_node(self) -> NodeInfo:
        """Return the Node as the API server has it now, or raise KeelError."""

    def is_new(self) -> bool:
        """Return whether the Node has the start-up taint."""

    def settings(self) -> Maintenance | None:
        """Return the KeelConfigs' maintenance block."""

    def now(self) -> datetime:
        """Return the API server's time."""

    def wake(self, key: str, delay: timedelta = timedelta(0)) -> None:
        """Bring a config into a pass."""
