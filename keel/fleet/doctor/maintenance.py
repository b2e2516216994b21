"""Checks that nodes can go into maintenance, and that none is stuck there."""

import re

from keel.api.v1 import annotations, maintenance
from keel.fleet import lookup
from keel.fleet.doctor import access, findings
from keel.fleet.doctor.findings import Finding, Findings
from keel.fleet.doctor.subject import Subject
from keel.fleet.lookup import Scope
from keel.fleet.maintenance import model, overview, reading
from keel.fleet.maintenance.model import Overview
from keel.fleet.maintenance.reading import Reading
from keel.kube import resources
from keel.kube.client import Query
from keel.maintenance.windows import Calendar

_KURED_IMAGE = re.compile(r"(^|/)kured([:@]|$)")
_LOOK = "See what the nodes wait for: keel maintenance"


def check(subject: Subject) -> Findings:
    seen = reading.read(Scope(subject.client, subject.namespace), subject.config_namespace)
    found = overview.of(seen)
    yield from _stuck(found)
    yield from _stray_cordons(seen)
    if not (seen.configs or seen.settings):
        yield findings.ok("No NodeConfig sets a disruption.")
        return
    yield from (Finding("unchecked", gap) for gap in seen.gaps)
    if found.enabled is False:
        yield findings.problem(
            f"No KeelConfig in {seen.config_namespace} enables maintenance, so the disruption of "
            f"{lookup.some([resources.key_of(raw) for raw in seen.configs])} keeps every change waiting.",
            "Set spec.maintenance in one; {} takes the defaults.",
        )
    elif not seen.has_crd:
        yield findings.problem("Maintenance is on, but cannot work without the CRD of ClusterMaintenance.")
    elif found.problem:
        yield findings.problem(f"The controller reports: {found.problem.message}", _LOOK)
    elif found.enabled:
        yield findings.ok(f"A KeelConfig in {seen.config_namespace} enables maintenance.")
    yield from _left_out(seen, found)
    yield from _kured(subject, seen)
    yield from access.for_maintenance(subject)


def _stuck(found: Overview) -> Findings:
    for each in found.nodes:
        if each.stage != model.WAITING and each.obstacle and each.obstacle.stalled:
            yield findings.problem(
                f"{each.name} keeps its slot. {each.obstacle.reason}: {each.obstacle.message}", _LOOK
            )
    if blocked := [each for each in found.nodes if each.obstacle and each.obstacle.reason == "DrainBlocked"]:
        yield findings.warning(f"A blocked drain holds back {lookup.some([each.name for each in blocked])}.", _LOOK)


def _stray_cordons(seen: Reading) -> Findings:
    strays = sorted(name for name, node in seen.nodes.items() if node.cordon_is_ours and name not in seen.record.visits)
    if strays and not seen.knows_record:
        message = f"Keel has cordoned {lookup.some(strays)}, and you may not get the ClusterMaintenance to see why."
        yield Finding("unchecked", message)
    elif strays:
        yield findings.problem(
            f"Keel's cordon is on {lookup.some(strays)}, with no maintenance under way there.",
            f"Check the node, then: kubectl uncordon {strays[0]} && "
            f"kubectl annotate node {strays[0]} {annotations.CORDONED}-",
        )


def _left_out(seen: Reading, found: Overview) -> Findings:
    """Leaving a node out may be meant, until it asks."""
    if seen.settings is None:
        return
    asking = {each.obstacle.reason for each in found.nodes if each.obstacle}
    calendar = Calendar(seen.settings, seen.now)
    if never := sorted(name for name, node in seen.nodes.items() if calendar.opening(node.labels) is None):
        yield Finding(
            "problem" if "NoWindow" in asking else "warning",
            f"No maintenance window selects {lookup.some(never)}, so a change with a disruption never gets there.",
            "Add a window, or widen a window's nodeSelector.",
        )
    drains = any(maintenance.drains(raw["spec"]["disruption"]) for raw in seen.configs)
    if drains and len(seen.nodes) == 1 and not seen.settings.drain.skip:
        yield Finding(
            "problem" if "SingleNode" in asking else "warning",
            f"{min(seen.nodes)} is the only node, so it is never drained, and a change that needs a drain waits.",
            "Set maintenance.drain.skip to change it with its pods running.",
        )


def _kured(subject: Subject, seen: Reading) -> Findings:
    rebooting = [resources.key_of(raw) for raw in seen.configs if maintenance.may_reboot(raw["spec"]["disruption"])]
    daemonsets = lookup.list_if_allowed(subject.client, Query(resources.DAEMONSETS)) if rebooting else []
    if daemonsets is None:
        yield Finding("unchecked", "You may not list DaemonSets, so it is not known whether kured reboots nodes too.")
    for raw in daemonsets or ():
        if any(_KURED_IMAGE.search(each.get("image", "")) for each in raw["spec"]["template"]["spec"]["containers"]):
            yield findings.warning(
                f"kured (DaemonSet {resources.key_of(raw)}) and {lookup.some(rebooting)} both reboot nodes, "
                "and kured does not heed Keel's budgets.",
                "Remove kured, as in docs/how-to/from-kured.md. Or leave reboots to it, with disruption: Drain.",
            )
