"""Nodes' entries as a command reads them: from a node's report if it has one, and otherwise from status.nodes."""

from collections.abc import Iterable, Mapping

from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object, Resource

Reports = Mapping[str, Object]
"""Each report's spec, by node name."""


def read(client: Client, only: Iterable[str] | None = None) -> Reports | None:
    """Return the NodeReports, or None if the user may not list them. An install without the CRD has none."""
    queries = [Query(resources.REPORTS, name=name) for name in ([None] if only is None else only)]
    try:
        pages = (page for query in queries for page in client.pages(query))
        return {raw["metadata"]["name"]: raw["spec"] for page in pages for raw in page.items}
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None if error.status == 403 else {}


def count_up_to(client: Client, resource: Resource, most: int) -> int | None:
    """Return how many there are, or `most` if there are more, with one small request. None if that is closed."""
    with Ignoring(403, 404):
        return len(next(client.pages(Query(resource, metadata_only=True), size=most)).items)
    return None


def folded(config: Object, reports: Reports, node_uids: Mapping[str, str] | None) -> Object:
    """Return the NodeConfig as it would be if every agent wrote to status.nodes. Without UIDs, every report counts."""
    key, status = resources.key_of(config), config.get("status") or {}
    entries = dict(status.get("nodes") or {})
    for name, report in reports.items():
        if node_uids is None or node_uids.get(name) == report.get("nodeUID"):
            entry = (report.get("entries") or {}).get(key)
            if entry and entry.get("configUID") == config["metadata"]["uid"]:
                entries[name] = entry
            else:
                entries.pop(name, None)
    return config | {"status": status | {"nodes": entries}}
