"""The names and labels by which an install of Keel is found, in whichever namespace it is."""

from collections.abc import Sequence

from keel.fleet import lookup
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object, Resource

NAMESPACE = "keel-system"
AGENT_ACCOUNT = "keel-agent"
LEASE = "keel-controller"
AGENT, CONTROLLER, WEBHOOK = "agent", "controller", "webhook"


def find(client: Client, resource: Resource, component: str, namespace: str, fields: str = "") -> Sequence[Object]:
    """Return a component's objects. A user who may not look everywhere gets those in the two likely namespaces.

    Raises:
        ApiError: None was found, and there may be some where the user cannot look.
    """
    labels = f"app.kubernetes.io/name=keel,app.kubernetes.io/component={component}"
    try:
        return client.list(Query(resource, label_selector=labels, field_selector=fields))
    except ApiError as error:
        for candidate in dict.fromkeys((NAMESPACE, namespace)) if error.status == 403 else ():
            if found := lookup.list_if_allowed(
                client, Query(resource, candidate, label_selector=labels, field_selector=fields)
            ):
                return found
        raise
