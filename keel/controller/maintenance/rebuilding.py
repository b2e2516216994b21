"""Finds the open visits again once the ClusterMaintenance has been deleted. Each node's offer is a copy of its own."""

from keel.api import progress
from keel.api.v1 import maintenance
from keel.api.v1.clustermaintenance import ClusterMaintenanceSpec, Visit
from keel.api.v1.nodeadmission import NodeAdmission, Stage
from keel.kube.client import Client, Query
from keel.kube.resources import ADMISSIONS, NODES

_UNKNOWN = "Unknown"


def from_offers(client: Client) -> ClusterMaintenanceSpec:
    """Read from the API server, since a cache may still show an offer that has ended, or lack a new one."""
    visits, now = {}, client.now().replace(microsecond=0)
    for raw in (raw for page in client.pages(Query(ADMISSIONS)) for raw in page.items if raw["spec"].get("visit")):
        name, spec = raw["metadata"]["name"], NodeAdmission.model_validate(raw).spec
        owners = [each["uid"] for each in raw["metadata"].get("ownerReferences") or ()]
        node = next((each for each in client.list(Query(NODES, name=name)) if each["metadata"]["uid"] in owners), None)
        if node and (offer := spec.visit):
            visits[name] = Visit(
                node_uid=node["metadata"]["uid"],
                ticket=offer.ticket,
                stage=offer.stage,
                since=now,
                disruption=offer.disruption,
                configs=sorted(each.config for each in spec.grants.values()),
                not_after=offer.not_after,
                result=_UNKNOWN if offer.stage == Stage.RESTORING else "",
                reboot_timeout=offer.reboot_timeout,
                new_node=progress.is_unconfigured(node) and not offer.cordoned,
                cordoned=offer.cordoned,
                marked=maintenance.drains(offer.disruption),
                granted=offer.stage in (Stage.DRAINED, Stage.RESTORING),
            )
    return ClusterMaintenanceSpec(visits=visits)
