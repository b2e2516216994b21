"""Keeps each node's NodeAdmission equal to what the NodeRollouts say."""

from collections.abc import Mapping

from keel.api.v1.nodeadmission import Grant, NodeAdmissionSpec
from keel.api.v1.noderollout import Slot
from keel.kube.client import Client
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import ADMISSIONS, Object


def sync(client: Client, known: Mapping[str, Object], config: tuple[str, str], slots: Mapping[str, Slot]) -> None:
    """Grant the ticket of each slot, and no other. `config` is a key and a UID. Each write touches only its grant."""
    key, uid = config
    granted = {name: each["tickets"][uid] for name, each in known.items() if uid in each["tickets"]}
    wanted = {name: each for name, each in slots.items() if each.ticket and not each.withheld}
    for name in sorted(granted.keys() - wanted.keys()):
        with Ignoring("NotFound"):
            client.merge_patch(ADMISSIONS, name, {"spec": {"grants": {uid: None}}})
    for name, slot in wanted.items():
        if granted.get(name) == slot.ticket:
            continue
        grants = {uid: Grant(config=key, ticket=slot.ticket)}
        write(client, name, slot.node_uid, NodeAdmissionSpec(grants=grants))


def write(client: Client, name: str, node_uid: str, spec: NodeAdmissionSpec) -> None:
    """Add these grants to the node's NodeAdmission, and replace its offer if `spec` has one."""
    fields = spec.model_dump(mode="json", by_alias=True, exclude_none=True)
    metadata = {"name": name, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node_uid}]}
    whole_offer = {"visit": spec.visit.model_dump(mode="json", by_alias=True)} if spec.visit else {}
    try:
        client.merge_patch(ADMISSIONS, name, ADMISSIONS.body(metadata, fields | whole_offer))
    except ApiError as error:
        if error.reason != "NotFound":
            raise
        client.create(ADMISSIONS, ADMISSIONS.body(metadata, fields))
