"""The stored ClusterMaintenance. Only the leader writes it, so it reads it once and then remembers what it wrote."""

import time

import pydantic
import structlog

from keel.api.v1.clustermaintenance import NAME, ClusterMaintenance, ClusterMaintenanceSpec
from keel.controller.maintenance import rebuilding
from keel.errors import KeelError
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import MAINTENANCES, Object

LOOK_FOR_IT_SECONDS = 5

log = structlog.get_logger()


class VisitStore:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: tuple[str, ClusterMaintenanceSpec] | None = None
        self._refused_until = float("-inf")

    def forget(self) -> None:
        """Read it anew next time, since another leader may have written. A stale write would be refused."""
        self._known = None

    def read(self) -> ClusterMaintenanceSpec | None:
        """Return None if the install lacks the CRD or the right."""
        if self._known is None and time.monotonic() >= self._refused_until:
            try:
                found = self._client.list(Query(MAINTENANCES, name=NAME))
                self._known = _parse(found[0]) if found else self._rebuild()
            except ApiError as error:
                if error.status not in (403, 404):
                    raise
                self._refused_until = time.monotonic() + LOOK_FOR_IT_SECONDS
        return self._known[1] if self._known else None

    def swap(self, spec: ClusterMaintenanceSpec) -> None:
        """Store it, unless the stored one is no longer the one that was read."""
        version = self._known[0] if self._known else ""
        self.forget()  # Even a write that gets no answer may have landed.
        self._known = self._write(version, spec)

    def _rebuild(self) -> tuple[str, ClusterMaintenanceSpec]:
        spec = rebuilding.from_offers(self._client)
        if not spec.visits:
            return "", spec
        stored = self._write("", spec)
        log.warning("the ClusterMaintenance was missing, and has been rebuilt", nodes=sorted(spec.visits))
        return stored

    def _write(self, version: str, spec: ClusterMaintenanceSpec) -> tuple[str, ClusterMaintenanceSpec]:
        metadata = {"name": NAME, **({"resourceVersion": version} if version else {})}
        fields = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        body = MAINTENANCES.body(metadata, {"formatVersion": spec.format_version, **fields})
        return _parse((self._client.replace if version else self._client.create)(MAINTENANCES, body))


def _parse(raw: Object) -> tuple[str, ClusterMaintenanceSpec]:
    try:
        return raw["metadata"]["resourceVersion"], ClusterMaintenance.model_validate(raw).spec
    except pydantic.ValidationError:
        message = f"This controller cannot read the ClusterMaintenance {NAME}. Run the release that wrote it."
        raise KeelError(reason="LedgerUnreadable", message=message) from None
