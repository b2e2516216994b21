"""Finds the entries whose Node no longer exists."""

from collections.abc import Mapping

from keel.controller.cache import entries
from keel.kube.client import Client, Query
from keel.kube.resources import NODES

# Each costs two of the 10,000 operations that a JSON Patch may have.
_MOST_AT_ONCE = 1000
_MOST_BY_NAME = 5


def confirm(client: Client, suspected: Mapping[str, str | None]) -> list[str]:
    """Return the suspects that the API server does not know either.

    A cache may lag behind a Node that has just joined. A list made after its entry was seen cannot.
    """
    return _gone(client, suspected)[:_MOST_AT_ONCE]


def are_gone(client: Client, suspected: Mapping[str, str | None]) -> bool:
    return len(_gone(client, suspected)) == len(suspected)


def _gone(client: Client, suspected: Mapping[str, str | None]) -> list[str]:
    names: list[str | None] = [None] if len(suspected) > _MOST_BY_NAME else list(suspected)
    listed = (raw["metadata"] for name in names for raw in client.list(Query(NODES, name=name, metadata_only=True)))
    return sorted(entries.orphaned(suspected, {each["name"]: each["uid"] for each in listed}))
