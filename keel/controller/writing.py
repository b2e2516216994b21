"""What the controller's writes have in common."""

from dataclasses import dataclass
from datetime import timedelta

from keel.api.v1 import nodeconfig
from keel.api.v1.nodeconfig import ConfigRef
from keel.errors import KeelError
from keel.kube.errors import ApiError
from keel.kube.resources import Object

LOOK_AGAIN = timedelta(seconds=1)
LONGEST_RETRY = timedelta(seconds=30)


class NotYetError(Exception):
    """A cache is behind, or this controller has stopped leading. Nothing is wrong: look again soon."""


@dataclass
class Attempts:
    """How one kind of write has been going."""

    failures: int = 0

    def failed(self, error: KeelError) -> timedelta | None:
        """Count a failure and return the pause, or None for a first one that is most likely a lost race."""
        self.failures += 1
        # A failed test is a 422, like a refusal.
        if self.failures == 1 and isinstance(error, ApiError) and error.status in (404, 409, 422):
            return None
        delay = min(LOOK_AGAIN * (1 << min(self.failures - 1, 10)), LONGEST_RETRY)
        return max(delay, timedelta(seconds=error.retry_after if isinstance(error, ApiError) else 0))


def owner(ref: ConfigRef) -> Object:
    """Return the reference by which an object is deleted with its NodeConfig."""
    return {"apiVersion": nodeconfig.API_VERSION, "kind": nodeconfig.KIND, "name": ref.name, "uid": ref.uid}


def holds(path: str, value: object) -> Object:
    """Return a JSON Patch's test. Null matches a missing key."""
    return {"op": "test", "path": path, "value": value}
