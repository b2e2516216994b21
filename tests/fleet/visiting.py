"""The objects of maintenance, written as the controller and the agents would write them."""

import contextlib
from datetime import UTC, datetime, timedelta

from tests.bed import controlplane
from tests.fleet import support
from tests.keelconfig import effective

KEEL = "/apis/keel.tlspu.io/v1"
RECORD = f"{KEEL}/clustermaintenances"


def create(plane, kind, name, spec):
    body = {"apiVersion": "keel.tlspu.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    plane.request("POST", f"{KEEL}/{kind.lower()}s", body)


def closed_window(**fields):
    """Return a daily window that opens in a few hours, and its start."""
    start = (datetime.now(UTC) + timedelta(hours=6)).replace(minute=0, second=0, microsecond=0)
    return {"start": f"{start:%H:%M}", "duration": "1h", "timeZone": "UTC", **fields}, start


def enable(plane, namespace, **settings):
    path = f"{KEEL}/namespaces/{namespace}/keelconfigs"
    plane.request("DELETE", path)
    plane.request("POST", path, effective.keelconfig(namespace=namespace, maintenance=settings))


def ask(fleet, node, level="Drain", **fields):
    entry = {"phase": "Waiting", "reason": "AwaitingMaintenance", "message": "it waits for maintenance"}
    entry |= {"revision": "earlier", "observedGeneration": 0}
    entry |= {"rollout": {"requested": "r", "revision": fleet.revision()}}
    fleet.report(node, **entry | {"maintenance": {"requested": "t", "disruption": level}} | fields)


def judge(fleet, reason, message="words", *, stalled=False):
    said = {"reason": reason, "message": message, "observedGeneration": fleet.stored()["metadata"]["generation"]}
    conditions = [{"type": "Ready", "status": "False", **said}, {"type": "Stalled", "status": str(stalled), **said}]
    fleet.set_status(revision=fleet.revision(), conditions=conditions)


def visit(fleet, node, stage, answer=None, **fields):
    plane, uid = fleet.plane, fleet.plane.get("node", node)["metadata"]["uid"]
    entry = {"nodeUID": uid, "ticket": "t", "stage": stage, "since": support.now(), "disruption": "Drain"}
    with contextlib.suppress(controlplane.RequestError):
        create(plane, "ClusterMaintenance", "cluster", {})
    visits = {node: entry | {"configs": [f"{fleet.namespace}/motd"], "reason": "", "message": ""} | fields}
    plane.request("PATCH", f"{RECORD}/cluster", {"spec": {"visits": visits}})
    with contextlib.suppress(controlplane.RequestError):
        create(plane, "NodeAdmission", node, {})
    if answer:
        plane.request("PATCH", f"{KEEL}/nodeadmissions/{node}/status", {"status": {"visit": {"ticket": "t"} | answer}})


def clear(plane, namespace, nodes):
    plane.request("DELETE", RECORD)
    plane.request("DELETE", f"{KEEL}/namespaces/{namespace}/keelconfigs")
    for node, plural in ((node, plural) for node in nodes for plural in ("nodeadmissions", "nodereports")):
        plane.request("DELETE", f"{KEEL}/{plural}?fieldSelector=metadata.name={node}")
