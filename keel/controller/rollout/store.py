"""The stored NodeRollouts. Only the leader writes them, so it reads them once and then remembers what it wrote."""

from dataclasses import dataclass

import pydantic

from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.noderollout import NodeRollout, NodeRolloutSpec
from keel.errors import KeelError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import ROLLOUTS, Object


@dataclass(frozen=True)
class _Known:
    config: str
    version: str
    spec: NodeRolloutSpec | None
    """None if this release cannot read it."""

    @classmethod
    def of(cls, raw: Object) -> "_Known":
        try:
            spec = NodeRollout.model_validate(raw).spec
        except pydantic.ValidationError:
            spec = None
        return cls(raw["spec"].get("config", ""), raw["metadata"]["resourceVersion"], spec)


class RolloutStore:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, _Known] | None = None

    def forget(self) -> None:
        """Read them anew next time, since another leader may have written. A stale write would be refused."""
        self._known = None

    def configs(self) -> dict[str, str]:
        """Return the key of each config that has a NodeRollout, by its UID."""
        return {uid: each.config for uid, each in self._all().items()}

    def remembered(self) -> list[NodeRolloutSpec]:
        """Return them without a request. Any thread may call this."""
        return [each.spec for each in (self._known or {}).copy().values() if each.spec]

    def read(self, ref: ConfigRef) -> NodeRolloutSpec:
        known = self._all().get(ref.uid)
        if known is None:
            return NodeRolloutSpec(config=ref.key, config_uid=ref.uid)
        if known.spec is None:
            message = f"This controller cannot read the NodeRollout {ref.uid}. Run the release that wrote it."
            raise KeelError(reason="LedgerUnreadable", message=message)
        return known.spec

    def swap(self, spec: NodeRolloutSpec) -> None:
        """Store it, unless the stored one is no longer the one that was read."""
        everything, uid = self._all(), spec.config_uid
        known = everything.get(uid)
        metadata = {"name": uid, **({"resourceVersion": known.version} if known else {})}
        body = ROLLOUTS.body(metadata, spec.model_dump(mode="json", by_alias=True, exclude_none=True))
        try:
            answer = self._client.replace(ROLLOUTS, body) if known else self._client.create(ROLLOUTS, body)
        except ApiError:
            self.forget()  # Even a write that got no answer may have landed.
            raise
        everything[uid] = _Known.of(answer)

    def delete(self, uid: str) -> None:
        try:
            self._client.delete(ROLLOUTS, uid)
        finally:
            self.forget()

    def _all(self) -> dict[str, _Known]:
        if self._known is None:
            self._known = {raw["metadata"]["name"]: _Known.of(raw) for raw in self._client.list(Query(ROLLOUTS))}
        return self._known
