"""Whether the agents can load their added roles, as their logs tell."""

import itertools

from keel.api.logrecords import RoleNotLoaded, RolesRead
from keel.errors import KeelError
from keel.fleet import install, lookup
from keel.fleet.agentlog import AgentLog
from keel.fleet.doctor import findings
from keel.fleet.doctor.findings import Finding, Findings
from keel.fleet.doctor.subject import Subject

_MOST_LOGS = 10
_FIX = "Fix or remove the role. Only the NodeConfigs that use it fail."


def loading(subject: Subject) -> Findings:
    """Read the newest agents' logs, which are the least likely to have been rotated."""
    running = [each for each in subject.pods(install.AGENT) if each.get("status", {}).get("phase") == "Running"]
    running.sort(key=lambda each: each["metadata"]["creationTimestamp"], reverse=True)
    nodes: dict[tuple[str, str], list[str]] = {}
    read, cause = 0, "No agent's log says which roles it has read. A new agent pod logs that as it starts."
    for pod in running[:_MOST_LOGS]:
        try:
            problems = _problems(AgentLog(subject.client, pod))
        except KeelError as error:
            problems, cause = None, error.message
        read += problems is not None
        for each in problems or ():
            nodes.setdefault((each.role, each.message), []).append(pod["spec"]["nodeName"])
    for (role, message), names in sorted(nodes.items()):
        yield findings.problem(f"{role} does not load on {lookup.some(sorted(names))}: {message}", _FIX)
    if read and not nodes:
        yield findings.ok(f"Every role loads, by the logs of {read} of {len(running)} agents.")
    elif running and not read:
        yield Finding("unchecked", cause)


def _problems(log: AgentLog) -> list[RoleNotLoaded] | None:
    latest = next(log.newest_first(RolesRead), None)
    if latest is None:
        return None
    return list(itertools.islice(log.newest_first(RoleNotLoaded), latest.not_loaded)) if latest.not_loaded else []
