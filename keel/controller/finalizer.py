"""The finalizer of deletionPolicy: Revert. Pure."""

from keel.api import progress
from keel.api.compact import Entry
from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig, revision
from keel.api.v1.status import Phase
from keel.controller import writing
from keel.controller.cache.nodeconfig import CachedConfig
from keel.kube.resources import Object


def has_reverted(config_uid: str, node: NodeInfo, entry: Entry | None) -> bool:
    if entry is None or not progress.has_applied(entry):
        return False
    return (entry.phase, entry.node_uid, entry.revision) == (Phase.REVERTED, node.uid, revision.of_revert(config_uid))


def following_the_policy(stored: CachedConfig) -> list[Object]:
    """Return the patch that adds or removes the finalizer, if one is needed."""
    wanted, held = stored.raw_spec.get("deletionPolicy") == "Revert", nodeconfig.REVERT_FINALIZER in stored.finalizers
    if held and not wanted:
        return _set(stored, _others(stored))
    if wanted and not held and not stored.deleting:  # The API server refuses a new one from then on.
        return _set(stored, [*stored.finalizers, nodeconfig.REVERT_FINALIZER])
    return []


def release(stored: CachedConfig) -> list[Object]:
    """Return the patch that lets the object go, unless some node has reported since."""
    return [writing.holds("/metadata/resourceVersion", stored.resource_version), *_set(stored, _others(stored))]


def _others(stored: CachedConfig) -> list[str]:
    return [each for each in stored.finalizers if each != nodeconfig.REVERT_FINALIZER]


def _set(stored: CachedConfig, finalizers: list[str]) -> list[Object]:
    return [
        writing.holds("/metadata/uid", stored.ref.uid),
        writing.holds("/metadata/generation", stored.generation),
        writing.holds("/metadata/finalizers", list(stored.finalizers) or None),
        {"op": "add", "path": "/metadata/finalizers", "value": finalizers},
    ]
