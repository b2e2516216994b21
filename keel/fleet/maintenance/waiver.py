"""Letting one node go outside its window, and telling what that does and does not do."""

from collections.abc import Iterator
from datetime import UTC, datetime

from keel.api.v1 import annotations
from keel.api.v1.nodeadmission import Stage
from keel.fleet import lookup
from keel.fleet.maintenance import model
from keel.fleet.maintenance.model import Overview
from keel.kube import resources
from keel.kube.client import Client

SCOPE = (
    "This waives, once, the window, the wait after a failed drain, and someone else's cordon, which stays. "
    "Budgets, rollouts and PodDisruptionBudgets still hold."
)


def send(client: Client, name: str) -> str:
    """Annotate the Node, and return the value. It is new each time, so an earlier request's removal leaves it."""
    uid, token = lookup.node(client, name)["metadata"]["uid"], datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    metadata = {"uid": uid, "annotations": {annotations.MAINTENANCE_NOW: token}}
    client.merge_patch(resources.NODES, name, {"metadata": metadata}, metadata_only=True)
    return token


def warnings(name: str, after: Overview) -> Iterator[str]:
    """Yield why the node does not go at once, by an overview from after the request."""
    state = after.of_node(name)
    withdraw = f"Withdraw it with: kubectl annotate node {name} {annotations.MAINTENANCE_NOW}-"
    if state is None and not after.gaps:
        yield f"{name} waits for no maintenance, so the request may apply to a later change. {withdraw}"
    elif state and state.stage == Stage.HELD:
        yield f"{name} is Held. If it is not cordoned, this ends its maintenance. Otherwise: kubectl uncordon {name}"
    elif state and state.stage == Stage.RESTORING:
        yield f"{name} is Restoring. This has Keel uncordon it, without waiting for its Node or its DaemonSets' pods."
        yield f"If it is past that step, the request lets its next maintenance ignore the window. {withdraw}"
    elif state and state.stage == model.WAITING and state.obstacle and state.obstacle.reason != model.QUEUED:
        yield f"{name} still waits. {state.obstacle.reason}: {state.obstacle.message}"
