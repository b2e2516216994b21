"""Reading a NodeConfig's history, and choosing a revision from it."""

from dataclasses import dataclass

from keel.api.v1 import history
from keel.api.v1.history import NodeConfigRevisionSpec
from keel.api.v1.nodeconfig import ConfigRef
from keel.errors import InputError
from keel.fleet import lookup
from keel.fleet.lookup import Scope
from keel.kube import resources
from keel.kube.client import Query
from keel.kube.resources import Object

_CAUSE = "The controller keeps the history: if this lasts, it is not running or cannot write it. See: keel doctor"


@dataclass(frozen=True)
class History:
    ref: ConfigRef
    config: Object
    revisions: list[NodeConfigRevisionSpec]
    """Oldest first."""

    def is_current(self, revision: NodeConfigRevisionSpec) -> bool:
        return revision.is_of(self.config["spec"])

    @property
    def caveat(self) -> str | None:
        if not self.revisions:
            return f"{self.ref.key} has no history. {_CAUSE}"
        if not self.is_current(self.revisions[-1]):
            return f"The current spec of {self.ref.key} is not in its history yet. {_CAUSE}"
        return None

    def numbered(self, number: int) -> NodeConfigRevisionSpec:
        if found := next((each for each in self.revisions if each.number == number), None):
            return found
        numbers = ", ".join(str(each.number) for each in self.revisions)
        raise self._absence(f"{self.ref.key} has no revision {number}. It has: {numbers}.")

    def before(self, revision: NodeConfigRevisionSpec) -> NodeConfigRevisionSpec | None:
        return next((each for each in reversed(self.revisions) if each.number < revision.number), None)

    def last_ready(self) -> NodeConfigRevisionSpec:
        """Return the newest that became Ready, apart from the current spec."""
        earlier = [each for each in reversed(self.revisions) if not self.is_current(each)]
        if found := next((each for each in earlier if each.has_been_ready), None):
            return found
        if earlier:
            raise self._absence(f"No earlier revision of {self.ref.key} became Ready. Choose one with --to.")
        raise self._absence(f"{self.ref.key} has no earlier revision. Apply the spec that you want.")

    def _absence(self, message: str) -> InputError:
        return InputError(reason="NotFound", message=message if self.revisions else str(self.caveat))


def read(scope: Scope, name: str) -> History:
    config = lookup.config(scope, name)
    ref = ConfigRef(config["metadata"]["namespace"], name, config["metadata"]["uid"])
    query = Query(resources.CONFIG_REVISIONS, ref.namespace, label_selector=history.selector(ref.uid))
    return History(ref, config, list(history.read(scope.client.list(query), ref.uid).values()))
