"""How an install of Keel is found, in whichever namespace it is, and what its pods say."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from keel.errors import KeelError
from keel.fleet import lookup
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import Object, Resource

NAMESPACE = "keel-system"
AGENT_ACCOUNT = "keel-agent"
LEASE = "keel-controller"
AGENT, CONTROLLER, WEBHOOK = "agent", "controller", "webhook"

_CLOCK_SKEW = timedelta(seconds=30)
# The container runtime refuses the mount's propagation in these words, under a reason that says nothing.
_NOT_SHARED = re.compile(r"is not a shared (or slave )?mount")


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


def container(pod_spec: Object, component: str) -> Object:
    containers: list[Object] = pod_spec["containers"]
    return next((each for each in containers if each["name"] == component), containers[0])


def setting(of: Object, flag: str) -> list[str]:
    """Return the values that a container gives a flag, or else the flag's variable."""
    words = [*of.get("command", ()), *of.get("args", ())]
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if values := [parts[index + 1] for index, part in enumerate(parts[:-1]) if part == f"--{flag}"]:
        return values
    variable = f"KEEL_{flag.upper().replace('-', '_')}"
    given = {each["name"]: each.get("value", "") for each in of.get("env", ())}
    return list(given.get(variable, "").split())


def watched_namespaces(of: Object) -> list[str]:
    """Return the namespaces that a container is limited to. Empty means all."""
    return [name for listed in setting(of, "namespace") for name in listed.split(",") if name]


def version(of: Object) -> str:
    """Return the version in the tag of a container's image, if it has one."""
    tag = re.search(r":v?(\d+\.\d+\.\d+)[\w.-]*(@|$)", of["image"])
    return tag[1] if tag else ""


def is_meant_to_run(pod: Object) -> bool:
    has_ended = pod.get("status", {}).get("phase") in ("Failed", "Succeeded")
    return not (has_ended or pod["metadata"].get("deletionTimestamp"))


def why_unready(pod: Object) -> str | None:
    status = pod.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    if conditions.get("Ready", {}).get("status") == "True":
        return None
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    states = [state for each in containers for key in ("state", "lastState") for state in each.get(key, {}).values()]
    is_running = any("running" in each.get("state", {}) for each in containers)
    if not is_running and any(_NOT_SHARED.search(state.get("message", "")) for state in states):
        return "MountNotShared"
    reasons = [each.get("state", {}).get("waiting", {}).get("reason") for each in containers]
    reasons += [conditions.get(kind, {}).get("reason") for kind in ("PodScheduled", "Ready")]
    return str(next(filter(None, reasons), status.get("phase", "Pending")))


def has_controller(client: Client, home: str) -> bool | None:
    """Return whether one leads, or None if that is not certain. The Lease may be in any namespace."""
    for namespace in (None, home):
        with contextlib.suppress(KeelError):
            leases = client.list(Query(resources.LEASES, namespace, LEASE))
            leads = any(is_held(each.get("spec", {}), client.now()) for each in leases)
            return leads if leases or namespace is None else None
    return None


def is_held(lease_spec: Object, now: datetime) -> bool:
    if not (lease_spec.get("holderIdentity") and lease_spec.get("renewTime")):
        return False
    lasts = timedelta(seconds=lease_spec.get("leaseDurationSeconds", 0))
    return now < datetime.fromisoformat(lease_spec["renewTime"]) + lasts + _CLOCK_SKEW
