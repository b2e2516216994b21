"""Checks of who may do what: the service accounts' rights, the admission policies and the webhook."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from keel.fleet import install, lookup
from keel.fleet.doctor import findings, workloads
from keel.fleet.doctor.findings import Findings
from keel.fleet.doctor.subject import Subject, Workload
from keel.kube import resources
from keel.kube.client import Query
from keel.kube.resources import Object, Resource

_WEBHOOK = "keel"
_POLICIES = {
    "keel-configure-nodes": "whoever may write a NodeConfig in any namespace is root on every node",
    "keel-revert": "whoever may delete a NodeConfig can have it reverted on every node",
    "keel-keelconfigs": "whoever may write a KeelConfig is root on every node",
    "keel-planned-keelconfigs": "a plan can propose KeelConfigs that its author may not write",
    "keel-contexts": "whoever may write a context ConfigMap can change every node",
    "keel-completed-revisions": "a namespace's admin can have waiting nodes run any spec as root",
    "keel-stored-specs": "the controller's token can forge the spec that a new node runs, or that keel undo puts back",
    "keel-plan-results": "a namespace's admin can forge the answers to a plan",
    "keel-controller-finalizer": "the controller can change more of a NodeConfig than its finalizer",
    "keel-controller-taint": "the controller can change more of a Node than its taint",
    "keel-own-node": "one node's agent can write another node's status",
    "keel-own-report": "one node's agent can write another node's NodeReport",
    "keel-own-events": "one node's agent can record Events in another node's name",
    "keel-own-results": "one node's agent can answer a plan for another node",
}
_IN_SUM = "Users and agents can do more than they should. -v shows each policy and its risk."
_MISSING = "{count} admission policies are missing: {names}. " + _IN_SUM
_UNBOUND = "{count} admission policies have no binding that denies: {names}. " + _IN_SUM

_AGENT_REPORT_VERBS = ("get", "list", "watch", "create", "update", "delete")
_CONTROLLER_VERBS = {
    resources.NODECONFIGS: ("patch",),
    resources.NODES: ("patch",),
    resources.ROLLOUTS: ("list", "create", "update", "delete"),
    resources.ADMISSIONS: ("create", "patch"),
    resources.COMPLETED_REVISIONS: ("create", "update", "delete"),
    resources.CONFIG_REVISIONS: ("list", "create", "patch", "delete"),
    resources.PLANS: ("delete",),
    resources.REPORTS: ("list", "watch", "delete"),
}
_MAINTENANCE_POLICIES = {"keel-own-admission": "one node's agent can say that another node's maintenance is done"}
_ENABLE_MAINTENANCE = "Set maintenance.enabled in the chart, or add deploy/components/maintenance."


@dataclass(frozen=True)
class _Right:
    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.resource.plural, self.subresource, self.name)))
        return f"{self.verb} {target}" + (f" in {self.namespace}" if self.namespace else "")


def rights(subject: Subject) -> Findings:
    return _granted(subject, _needs, "", findings.REINSTALL)


def for_maintenance(subject: Subject) -> Findings:
    yield from _granted(subject, _maintenance_needs, " for maintenance", _ENABLE_MAINTENANCE)
    yield from _enforced(subject, _MAINTENANCE_POLICIES, _ENABLE_MAINTENANCE)


def _granted(subject: Subject, needs: Callable[[Workload], Iterator[_Right]], purpose: str, fix: str) -> Findings:
    for workload in (*subject.require(install.AGENT), *subject.workloads(install.CONTROLLER)):
        account = workload.pod_spec.get("serviceAccountName", "default")
        title = f"The service account {workload.namespace}/{account}"
        if lacking := [str(each) for each in needs(workload) if not _allows(subject, workload, account, each)]:
            yield findings.problem(f"{title} may not {', '.join(lacking)}.", fix)
        else:
            yield findings.ok(f"{title} has the rights that the {workload.component} needs{purpose}.")


def _maintenance_needs(workload: Workload) -> Iterator[_Right]:
    if workload.component == install.AGENT:
        yield _Right("patch", resources.ADMISSIONS, subresource="status")
        return
    verbs = ("list", "create", "update", "cordon-nodes")
    yield from (_Right(verb, resources.MAINTENANCES) for verb in verbs)
    yield from (_Right("list", resource) for resource in (resources.PODS, resources.DISRUPTION_BUDGETS))
    yield _Right("create", resources.PODS, subresource="eviction")
    yield _Right("create", resources.EVENTS)


def _needs(workload: Workload) -> Iterator[_Right]:
    is_agent = workload.component == install.AGENT
    for resource in (resources.NODES, resources.ADMISSIONS):
        yield from (_Right(verb, resource) for verb in ("list", "watch"))
    for namespace in workload.watched_namespaces or [""]:
        for resource in (resources.NODECONFIGS, resources.CONFIGMAPS, resources.COMPLETED_REVISIONS, resources.PLANS):
            yield from (_Right(verb, resource, namespace) for verb in ("list", "watch"))
        yield _Right("patch", resources.NODECONFIGS, namespace, subresource="status")
        if is_agent:
            yield _Right("get", resources.NODECONFIGS, namespace)
            yield _Right("create", resources.EVENTS, namespace)
            yield _Right("create", resources.PLAN_RESULTS, namespace)
    yield from (_Right(verb, resources.KEELCONFIGS, workload.config_namespace) for verb in ("list", "watch"))
    if is_agent:
        yield from (_Right(verb, resources.REPORTS) for verb in _AGENT_REPORT_VERBS)
        yield _Right("get", resources.NAMESPACES, name="kube-system")
        yield _Right("answer-plans", resources.PLAN_RESULTS)
    else:
        yield from (_Right(verb, resource) for resource, verbs in _CONTROLLER_VERBS.items() for verb in verbs)
        yield _Right("patch", resources.KEELCONFIGS, workload.config_namespace, subresource="status")
        namespace = workload.lease_namespace
        yield _Right("create", resources.LEASES, namespace)
        yield from (_Right(verb, resources.LEASES, namespace, install.LEASE) for verb in ("get", "update"))


def _allows(subject: Subject, workload: Workload, account: str, right: _Right) -> bool:
    spec = {
        "user": f"system:serviceaccount:{workload.namespace}:{account}",
        "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{workload.namespace}"],
        "resourceAttributes": {
            "verb": right.verb,
            "group": right.resource.group,
            "resource": right.resource.plural,
            "subresource": right.subresource,
            "namespace": right.namespace,
            "name": right.name,
        },
    }
    return bool(subject.client.create(resources.ACCESS_REVIEWS, {"spec": spec})["status"]["allowed"])


def policies(subject: Subject) -> Findings:
    return _enforced(subject, _POLICIES, findings.REINSTALL)


def _enforced(subject: Subject, dangers: Mapping[str, str], fix: str) -> Findings:
    bindings = [each["spec"] for each in subject.client.list(Query(resources.POLICY_BINDINGS))]
    enforced = {each.get("policyName") for each in bindings if "Deny" in each.get("validationActions", ())}
    for name, danger in dangers.items():
        if lookup.get_if_present(subject.client, resources.POLICIES, name) is None:
            yield findings.Finding(
                "problem", f"The admission policy {name} is missing, so {danger}.", fix, name, _MISSING
            )
        elif name not in enforced:
            message = f"The admission policy {name} has no binding that denies, so {danger}."
            yield findings.Finding("problem", message, fix, name, _UNBOUND)
        else:
            yield findings.ok(f"The admission policy {name} is enforced.")


def webhook(subject: Subject) -> Findings:
    configuration = lookup.get_if_present(subject.client, resources.WEBHOOKS, _WEBHOOK)
    for hook in (configuration or {}).get("webhooks", ()):
        yield from _reach(subject, hook["clientConfig"])
    deployments = subject.workloads(install.WEBHOOK)
    if configuration is None and deployments:
        yield findings.problem(f"There is no ValidatingWebhookConfiguration {_WEBHOOK}, so the webhook is never asked.")
    elif configuration is None:
        yield findings.ok("The webhook, which is optional, is not installed.")
    if deployments:
        yield from workloads.pods(subject, deployments[0])


def _reach(subject: Subject, client_config: Object) -> Findings:
    service = client_config.get("service")
    if service is None:
        yield findings.Finding("unchecked", f"The webhook is outside the cluster, at {client_config.get('url')}.")
        return
    if not client_config.get("caBundle"):
        yield findings.problem(
            "The webhook has no caBundle, so the API server cannot trust it.",
            "Check that cert-manager is installed and has issued the certificate, or let the chart make one.",
        )
    title = f"The webhook's Service {service['namespace']}/{service['name']}"
    labels = f"kubernetes.io/service-name={service['name']}"
    slices = subject.client.list(Query(resources.ENDPOINT_SLICES, service["namespace"], label_selector=labels))
    if any(each.get("conditions", {}).get("ready", True) for one in slices for each in one.get("endpoints") or ()):
        yield findings.ok(f"{title} has a ready endpoint.")
    else:
        yield findings.problem(
            f"{title} has no ready endpoint, so no NodeConfig can be checked.",
            f"Fix its pods, or do without it: kubectl delete validatingwebhookconfiguration {_WEBHOOK}",
        )
