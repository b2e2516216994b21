"""The cordon, and the marks that keep other tools off a Node. Keel removes only what it has set.

Each function reads the Node afresh, and writes only over that version. One that is gone or replaced is left alone.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from keel.api.v1 import annotations
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import NODES, Object
from keel.maintenance import pods

# The policy keel-controller-taint names these too.
AUTOSCALER_MARKS = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", pods.DO_NOT_DISRUPT)
LOAD_BALANCER_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"
# Listed with the marks once anyone has cordoned the Node. If it is schedulable after that, someone wants it so.
_WAS_CORDONED = "spec.unschedulable"
_ATTEMPTS = 5


@dataclass
class _Marks:
    """The part of a Node that maintenance writes."""

    unschedulable: bool
    labels: dict[str, str]
    annotations: dict[str, str]

    @classmethod
    def of(cls, node: Object) -> Self:
        labels, marks = (dict(node["metadata"].get(each) or {}) for each in ("labels", "annotations"))
        return cls(bool((node.get("spec") or {}).get("unschedulable")), labels, marks)

    @property
    def listed(self) -> set[str]:
        return set(self.annotations.get(annotations.MAINTENANCE, "").split(",")) - {""}

    def store_list(self, keys: set[str]) -> None:
        self.annotations.pop(annotations.MAINTENANCE, None)
        if keys:
            self.annotations[annotations.MAINTENANCE] = ",".join(sorted(keys))

    def add(self, values: dict[str, str], key: str) -> None:
        if key not in values:
            values[key] = "true"
            self.store_list(self.listed | {key})

    def remove(self, values: dict[str, str], key: str) -> None:
        if key in self.listed and values.get(key) == "true":  # Whoever gave it another value has taken it over.
            del values[key]
        self.store_list(self.listed - {key})


def cordon(client: Client, name: str, uid: str, *, unschedulable: bool, exclude_from_load_balancers: bool) -> None:
    """Set the marks, and cordon if asked. Another's cordon stays theirs, and an uncordon is never reversed."""

    def edit(node: _Marks) -> None:
        if unschedulable and not node.unschedulable:
            if _WAS_CORDONED in node.listed or annotations.CORDONED in node.annotations:
                return
            node.unschedulable, node.annotations[annotations.CORDONED] = True, "true"
        if unschedulable:
            node.store_list(node.listed | {_WAS_CORDONED})
        for key in AUTOSCALER_MARKS:
            node.add(node.annotations, key)
        if exclude_from_load_balancers:
            node.add(node.labels, LOAD_BALANCER_LABEL)

    _update(client, name, uid, edit)


def is_cordoned(client: Client, name: str, uid: str) -> bool:
    """Return whether the Node is unschedulable, whoever made it so."""
    node = _read(client, name, uid)
    return node is not None and _Marks.of(node).unschedulable


def disown(client: Client, name: str, uid: str) -> None:
    """If someone has lifted Keel's cordon, remove its annotation, so that their next cordon stays theirs."""

    def edit(node: _Marks) -> None:
        if not node.unschedulable:
            node.annotations.pop(annotations.CORDONED, None)

    _update(client, name, uid, edit)


def uncordon(client: Client, name: str, uid: str) -> None:
    """Lift Keel's own cordon, and its exclusion from load balancers."""

    def edit(node: _Marks) -> None:
        if node.annotations.pop(annotations.CORDONED, None) is not None:
            node.unschedulable = False
        node.remove(node.labels, LOAD_BALANCER_LABEL)

    _update(client, name, uid, edit)


def unmark(client: Client, name: str, uid: str) -> None:
    """Remove the marks that Keel has set. This ends the visit, so the Node can be cordoned for the next."""

    def edit(node: _Marks) -> None:
        node.remove(node.labels, LOAD_BALANCER_LABEL)
        for key in AUTOSCALER_MARKS:
            node.remove(node.annotations, key)
        node.store_list(set())

    _update(client, name, uid, edit)


def clear_request(client: Client, name: str, uid: str, value: str) -> None:
    """Remove maintenance-now, unless it has been asked for again."""

    def edit(node: _Marks) -> None:
        if node.annotations.get(annotations.MAINTENANCE_NOW) == value:
            del node.annotations[annotations.MAINTENANCE_NOW]

    _update(client, name, uid, edit)


def _read(client: Client, name: str, uid: str) -> Object | None:
    return next((each for each in client.list(Query(NODES, name=name)) if each["metadata"]["uid"] == uid), None)


def _update(client: Client, name: str, uid: str, edit: Callable[[_Marks], None]) -> None:
    for attempts_left in reversed(range(_ATTEMPTS)):
        if (node := _read(client, name, uid)) is None:
            return
        old, new = _Marks.of(node), _Marks.of(node)
        edit(new)
        if new == old:
            return
        changes = {"labels": _patch(old.labels, new.labels), "annotations": _patch(old.annotations, new.annotations)}
        metadata = {"resourceVersion": node["metadata"]["resourceVersion"], **changes}
        patch = {"metadata": metadata, "spec": {"unschedulable": new.unschedulable or None}}
        try:
            with Ignoring(404):
                client.merge_patch(NODES, name, patch, metadata_only=True)
        except ApiError as error:
            if error.status != 409 or not attempts_left:
                raise
        else:
            return


def _patch(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    return {key: new.get(key) for key in {*old, *new} if old.get(key) != new.get(key)}
