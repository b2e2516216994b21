"""The controller's write, as a JSON Patch that applies only to what was judged."""

from collections.abc import Iterable

from keel.api.v1.status import NodeConfigStatus
from keel.controller import writing
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.status.sample import Edits
from keel.kube.resources import Object

_OPTIONAL = ("revision", "revisionTime", "statusMode", "configNamespace")


def operations(
    stored: CachedConfig, new_status: NodeConfigStatus, departed: Iterable[str], edits: Edits | None = None
) -> list[Object]:
    """Store the status and remove the entries of `departed`. The resource version is not tested: agents move it."""
    found = [writing.holds("/metadata/uid", stored.ref.uid), writing.holds("/metadata/generation", stored.generation)]
    # A status builds on the last one, so neither a lagging cache nor a former leader may replace a newer one.
    found += [
        writing.holds(f"/status/{name}", stored.status.get(name)) for name in ("revision", "summary", "conditions")
    ]
    fields = new_status.to_json()
    del fields["nodes"]
    found += [{"op": "add", "path": f"/status/{name}", "value": value} for name, value in fields.items()]
    unset = [name for name in _OPTIONAL if name in stored.status and name not in fields]
    found += [{"op": "remove", "path": f"/status/{name}"} for name in unset]
    uids = stored.node_uids()
    for name in departed:
        path = _path(name)
        found += [writing.holds(f"{path}/nodeUID", uids[name]), {"op": "remove", "path": path}]
    for name, entry in (edits or {}).items():
        change = {"op": "remove"} if entry is None else {"op": "add", "value": entry}
        found += [writing.holds(_path(name), stored.listed.get(name)), {**change, "path": _path(name)}]
    return found


def _path(node: str) -> str:
    return "/status/nodes/" + node.replace("~", "~0").replace("/", "~1")
