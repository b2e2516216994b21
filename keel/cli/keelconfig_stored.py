"""The cluster's KeelConfigs, as the user may read them."""

from collections.abc import Sequence

from keel.cli import output
from keel.fleet import lookup
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object


def read(client: Client, namespace: str, *, chosen: bool) -> Sequence[Object]:
    """List a namespace's KeelConfigs. Warn if it has none while another has, unless the user has `chosen` it."""
    try:
        stored = client.list(Query(resources.KEELCONFIGS, namespace))
    except ApiError as error:
        if error.status != 404:
            raise
        return []
    if not (stored or chosen):
        everywhere = lookup.list_if_allowed(client, Query(resources.KEELCONFIGS, metadata_only=True)) or ()
        if others := sorted({each["metadata"]["namespace"] for each in everywhere}):
            output.warning(
                f"There is no KeelConfig in {namespace}, but there is in {lookup.some(others)}. "
                "If Keel is installed there, give --config-namespace."
            )
    return stored
