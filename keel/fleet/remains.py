"""What a revert has left on the nodes. The status goes with the object, so Events have the last word."""

from keel.api.v1 import status
from keel.fleet.status.model import ConfigStatus
from keel.kube import client as kube
from keel.kube import resources
from keel.kube.client import Client, Query


def in_status(config: ConfigStatus) -> dict[str, str]:
    """Return the message of each node whose revert fell short."""
    return {
        each.name: each.entry.message for each in config.nodes if each.entry and status.leaves_something(each.entry)
    }


def in_events(client: Client, config: ConfigStatus) -> dict[str, str]:
    about = Query(resources.EVENTS, config.ref.namespace, field_selector=kube.field_is("regarding.uid", config.ref.uid))
    notes = (each.get("note", "") for each in client.list(about) if each.get("reason") in status.SHORT_OF_REVERTED)
    return {node: message for node, _, message in (note.partition(": ") for note in notes)}
