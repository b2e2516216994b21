"""Every check, in the order in which one fault leads to the next."""

from collections.abc import Callable, Iterator

from keel.errors import KeelError
from keel.fleet.doctor import access, cluster, keelconfigs, maintenance, modes, roles, workloads
from keel.fleet.doctor.findings import Finding, Findings
from keel.fleet.doctor.subject import Subject
from keel.fleet.lookup import Scope

_CHECKS: dict[str, Callable[[Subject], Findings]] = {
    "crd": cluster.definitions,
    "agent": workloads.agent,
    "nodes": workloads.coverage,
    "controller": workloads.controller,
    "mode": modes.agreement,
    "size": modes.size,
    "rbac": access.rights,
    "policies": access.policies,
    "webhook": access.webhook,
    "versions": workloads.versions,
    "roles": roles.loading,
    "keelconfig": keelconfigs.loading,
    "maintenance": maintenance.check,
    "paused": cluster.pauses,
    "configs": cluster.configs,
}


def run(scope: Scope) -> Iterator[tuple[str, Finding]]:
    """Yield each check's name with each of its findings. A check that cannot be made says so."""
    subject = Subject(scope)
    try:
        yield from (("server", finding) for finding in cluster.server(subject))
    except KeelError as error:
        yield "server", Finding("problem", error.message)
        return
    for name, check in _CHECKS.items():
        try:
            yield from ((name, finding) for finding in check(subject))
        except KeelError as error:
            yield name, Finding("unchecked", error.message)
