"""Keeps each node's NodeAdmission equal to what the ledgers say."""

from collections.abc import Callable, Mapping

from keel.api.v1 import nodeconfig
from keel.api.v1.nodeadmission import Grant, NodeAdmissionSpec
from keel.api.v1.noderollout import Slot
from keel.kube.client import Client
from keel.kube.errors import ApiError
from keel.kube.resources import ADMISSIONS, Object


def reduce(raw: Object) -> Object:
    return {"tickets": {uid: each["ticket"] for uid, each in (raw["spec"].get("grants") or {}).items()}}


def sync(
    client: Client,
    known: Mapping[str, Object],
    config: tuple[str, str],
    places: Mapping[str, Slot],
    before_write: Callable[[], None],
) -> None:
    """Grant the ticket of each place, and no other. `config` is a key and a UID. Each write touches only its grant."""
    key, uid = config
    granted = {name: each["tickets"][uid] for name, each in known.items() if uid in each["tickets"]}
    wanted = {name: each for name, each in places.items() if each.ticket}
    for name in sorted(granted.keys() - wanted.keys()):
        before_write()
        _patch(client, name, {"spec": {"grants": {uid: None}}})
    for name, place in wanted.items():
        if granted.get(name) == place.ticket:
            continue
        spec = NodeAdmissionSpec(grants={uid: Grant(config=key, ticket=place.ticket)}).model_dump(by_alias=True)
        owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": place.node_uid}
        body = {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec}
        before_write()
        if not _patch(client, name, body):
            before_write()
            client.create(ADMISSIONS, {"apiVersion": nodeconfig.API_VERSION, "kind": ADMISSIONS.kind, **body})


def _patch(client: Client, name: str, patch: Object) -> bool:
    """Return whether the object exists."""
    try:
        client.merge_patch(ADMISSIONS, name, patch)
    except ApiError as error:
        if error.reason != "NotFound":
            raise
        return False
    return True
