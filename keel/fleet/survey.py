"""Reading what a config's standing depends on, once or until there is a verdict."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

import pydantic

from keel.api import nodeconfig, revision
from keel.api.ledger import NodeRollout, NodeRolloutSpec
from keel.api.progress import NodeInfo
from keel.api.revision import InputVersion
from keel.errors import InputError, KeelError
from keel.fleet import lookup, standing
from keel.fleet.standing import Standing
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object

POLL_SECONDS = 1.0
_NODES_FRESH_SECONDS = 15.0

T = TypeVar("T")


class Survey:
    """Nodes are many and slow to change, so one list of them serves for a while."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._nodes: list[NodeInfo] | None = None
        self._listed_at: float | None = None

    def nodes(self) -> list[NodeInfo] | None:
        """Return None if the user may not list them."""
        if self._listed_at is None or time.monotonic() - self._listed_at > _NODES_FRESH_SECONDS:
            found = lookup.list_if_allowed(self._client, Query(resources.NODES))
            self._nodes = None if found is None else [NodeInfo.of(each) for each in found]
            self._listed_at = time.monotonic()
        return self._nodes

    def of(self, raw: Object) -> Standing:
        return standing.of(raw, self.nodes(), self._revision(raw), self._ledger(raw))

    def again(self, earlier: Standing) -> Standing:
        """Read the same NodeConfig anew. A verdict never rests on an old list of Nodes."""
        ref = earlier.ref
        raw = lookup.get_if_present(self._client, resources.NODECONFIGS, ref.name, ref.namespace)
        if raw is None or raw["metadata"]["uid"] != ref.uid:
            raise KeelError(reason="ConfigGone", message=f"NodeConfig {ref.key} was deleted during the wait.")
        now = self.of(raw)
        if now.verdict and not earlier.verdict:
            self._listed_at = None
            return self.of(raw)
        return now

    def _ledger(self, raw: Object) -> NodeRolloutSpec | None:
        """It only adds detail, so one that cannot be had is done without."""
        if raw["spec"].get("rollout") is None:
            return None
        try:
            return NodeRollout.model_validate(self._client.get(resources.ROLLOUTS, raw["metadata"]["uid"])).spec
        except pydantic.ValidationError:
            return None
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return None

    def _revision(self, raw: Object) -> str | None:
        """Return "" for a malformed config, as its agents do, and None if an input is closed to the user."""
        if nodeconfig.is_reverting(raw):
            return revision.of_revert(raw["metadata"]["uid"])
        try:
            config = nodeconfig.parse(raw)
        except InputError:
            return ""
        inputs = []
        for each in config.spec.inputs:
            query = Query(resources.INPUTS[each.kind], config.ref.namespace, each.name, metadata_only=True)
            found = lookup.list_if_allowed(self._client, query)
            if found is None:
                return None
            inputs.append(_version(each.kind, each.name, found))
        return revision.of(config.ref.uid, config.spec, inputs)


def poll(first: T, read: Callable[[T], T], timeout: timedelta | None, warn: Callable[[str], None]) -> Iterator[T]:
    """Yield `first`, then fresh readings until the time is up. An API server that is away is waited for."""
    deadline = time.monotonic() + (timeout.total_seconds() if timeout else float("inf"))
    latest, failing = first, False
    yield latest
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(POLL_SECONDS, left))
        try:
            latest, failing = read(latest), False
        except ApiError as error:
            if error.status is not None and error.status < 500 and error.status != 429:
                raise
            if not failing:
                warn(f"{error.message} Still trying.")
            failing = True
        else:
            yield latest


def _version(kind: str, name: str, found: Sequence[Object]) -> InputVersion:
    if not found:
        return InputVersion(kind, name)
    return InputVersion(kind, name, found[0]["metadata"]["uid"], found[0]["metadata"]["resourceVersion"])
