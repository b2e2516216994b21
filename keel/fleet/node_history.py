"""Asking one node's agent for its history. It travels as a plan does, so it needs no right that a plan does not."""

import math
import time
import uuid
from collections.abc import Callable
from datetime import timedelta

from keel.api.v1 import nodeplan
from keel.api.v1.nodeplan import NodePlanResultSpec, NodePlanSpec
from keel.api.validation import duration
from keel.errors import KeelError
from keel.fleet import lookup
from keel.fleet.lookup import Scope
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.state import history
from keel.state.history import History

NO_ANSWER = "NoAnswer"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_ON_THE_NODE = "On the node itself, run: keel history --root /"


def namespace_to_ask_in(scope: Scope) -> str:
    """Return one that has NodeConfigs, since an agent may watch no other."""
    found = lookup.list_if_allowed(scope.client, Query(resources.NODECONFIGS, metadata_only=True)) or ()
    used = {each["metadata"]["namespace"] for each in found}
    return scope.namespace if scope.namespace in used or not used else min(used)


def ask(
    client: Client, node: str, namespace: str, timeout: timedelta, warn: Callable[[str], None], *, everywhere: bool
) -> History:
    """Return what the node has stored. An answer covers one namespace, and names the others to ask in."""
    lookup.listed_node(client, node)
    first = _ask_in(client, node, namespace, timeout)
    own = history.parse(stored := list(first.history or ()))
    for other, answers in sorted((first.history_elsewhere or {}).items()) if everywhere else ():
        fault = "The agent does not watch that namespace."
        if answers:
            try:
                stored += _ask_in(client, node, other, timeout).history or ()
                continue
            except KeelError as error:
                if error.reason != "Forbidden" and not (isinstance(error, ApiError) and error.status == 404):
                    raise
                fault = error.message
        warn(f"The changes of NodeConfigs in {other} are left out. {fault} {_ON_THE_NODE}")
    return own._replace(entries=history.parse(stored).entries)  # Each answer counts the same faulty lines.


def _ask_in(client: Client, node: str, namespace: str, timeout: timedelta) -> NodePlanResultSpec:
    """Whatever happens, the request and its answer are deleted again."""
    name, timeout = f"history-{uuid.uuid4().hex[:16]}", min(timeout, nodeplan.LONGEST_LIFE)
    results = Query(resources.PLAN_RESULTS, namespace, label_selector=f"{nodeplan.LABEL}={name}")
    spec = NodePlanSpec(ttl_seconds=math.ceil(timeout.total_seconds()), configs=[], history_of=node)
    body = resources.PLANS.body({"name": name}, spec.model_dump(mode="json", by_alias=True, exclude_none=True))
    try:
        client.list(results)  # No node is asked for someone who may not hear the answer.
        stored = client.create(resources.PLANS, body, namespace=namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        needed = "A node's history needs the rights of keel plan: the roles keel-edit and keel-configure-nodes."
        raise KeelError(reason="Forbidden", message=f"{error.message} {needed}") from error
    try:
        if "historyOf" not in stored["spec"]:
            message = "The cluster's CRDs are older than this command, and cannot ask for a history. Upgrade Keel."
            raise KeelError(reason="OldCRD", message=message)
        answer = _wait(client, results, stored["metadata"]["uid"], node, timeout)
    finally:
        with Ignoring(403, 404):  # The controller deletes what is left.
            client.delete(resources.PLANS, name, namespace=namespace)
            client.delete_all(results)
    if answer is None:
        message = (
            f"The agent on {node} did not answer in {duration.format(timeout)}. It may be down, be of an older "
            f"release, or not watch the namespace {namespace}: see keel doctor, or give -n. {_ON_THE_NODE}"
        )
        raise KeelError(reason=NO_ANSWER, message=message)
    if answer.history is None:
        raise KeelError(reason="HistoryUnreadable", message=f"{node}: {answer.history_error or 'It sent no history.'}")
    return answer


def _wait(client: Client, results: Query, uid: str, node: str, timeout: timedelta) -> NodePlanResultSpec | None:
    deadline, pause = time.monotonic() + timeout.total_seconds(), _FIRST_PAUSE
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, _LONGEST_PAUSE)
        for each in client.list(results):
            if (each["spec"]["planUID"], each["spec"]["node"]) == (uid, node):
                return NodePlanResultSpec.model_validate(each["spec"])
    return None
