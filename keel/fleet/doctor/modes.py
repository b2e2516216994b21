"""Checks of --status-mode: that all agree on it, and that it suits the cluster's size."""

import json

from keel.fleet import install, lookup
from keel.fleet.doctor import findings
from keel.fleet.doctor.findings import Findings
from keel.fleet.doctor.subject import Subject, Workload
from keel.fleet.status import entries
from keel.kube import resources

SWITCH_PAST_NODES = 100
"""Up to here status.nodes serves. docs/reference/scale.md has the figures."""
# An entry takes about 500 bytes, and twice that with a long failure.
_BYTES_A_NODE = 1000

_SWITCH = (
    "Set statusMode: reports in the chart, or give agents and controller --status-mode=reports. "
    "See docs/reference/scale.md."
)


def agreement(subject: Subject) -> Findings:
    daemonsets, deployments = subject.require(install.AGENT), subject.workloads(install.CONTROLLER)
    agents, controllers = ({each.status_mode for each in group} for group in (daemonsets, deployments))
    if "reports" in agents and not controllers:
        message = "The agents are in reports mode and there is no controller, so no NodeConfig's status shows results."
        yield findings.problem(message, "Install the controller, with --status-mode=reports.")
    elif len(agents | controllers) > 1:
        yield findings.warning(
            f"The agents are in {_both(agents)} mode, and the controller in {_both(controllers) or 'no'} mode. "
            "No result is lost, but status.nodes is neither whole nor small.",
            "Give all of them the same --status-mode.",
        )
    elif behind := _pods_not_in(subject, daemonsets[0].status_mode):
        message = f"These pods have yet to switch to {_both(agents)} mode: {lookup.some(behind)}."
        yield findings.warning(message, "Wait for their update, or delete them.")
    else:
        yield findings.ok(f"Results are kept in {_both(agents)} mode.")


def size(subject: Subject) -> Findings:
    if subject.status_modes == {"reports"}:
        yield findings.ok("Reports mode serves a cluster of any size.")
        return
    most_bytes = SWITCH_PAST_NODES * _BYTES_A_NODE
    sizes = {
        resources.key_of(raw): len(json.dumps(raw.get("status"), separators=(",", ":"))) for raw in subject.configs
    }
    nodes = entries.count_up_to(subject.client, resources.NODES, SWITCH_PAST_NODES + 1)
    if (nodes or 0) > SWITCH_PAST_NODES:
        message = f"There are over {SWITCH_PAST_NODES} nodes, and each one's result is sent to all the others."
        yield findings.warning(message, _SWITCH)
    elif large := sorted(key for key, each in sizes.items() if each > most_bytes):
        message = f"The status of {lookup.some(large)} is over {most_bytes // 1000} KB, and each result rewrites it."
        yield findings.warning(message, _SWITCH)
    elif nodes is None:
        yield findings.Finding("unchecked", "You may not list Nodes, so it is not known how many there are.")
    else:
        yield findings.ok(f"Nodes mode serves up to {SWITCH_PAST_NODES} nodes, and there are {nodes}.")


def _both(modes: set[str]) -> str:
    return " and ".join(sorted(modes))


def _pods_not_in(subject: Subject, mode: str) -> list[str]:
    return [
        pod["metadata"]["name"]
        for component in (install.AGENT, install.CONTROLLER)
        for pod in subject.pods(component)
        if Workload(component, {"spec": {"template": pod}}).status_mode != mode
    ]
