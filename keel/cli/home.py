"""Keel's own namespace."""

from pathlib import Path

from keel.api.v1 import keelconfig
from keel.api.validation import names
from keel.kube.client import Client
from keel.kube.keelconfigs import Location

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def own_namespace(client: Client) -> str:
    in_a_pod = client.in_cluster and _OWN_NAMESPACE.exists()
    return _OWN_NAMESPACE.read_text().strip() if in_a_pod else keelconfig.DEFAULT_NAMESPACE


def keelconfigs(client: Client, chosen: str | None) -> Location:
    namespace = chosen or own_namespace(client)
    names.check_namespace(namespace)
    return Location(namespace, chosen=bool(chosen))
