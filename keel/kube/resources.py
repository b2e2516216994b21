"""The kinds of object that Keel asks the API server for, and where they live."""

from dataclasses import dataclass
from typing import Any
from urllib import parse

from keel.api.v1 import keelconfig, nodeconfig
from keel.kube.errors import ApiError

Object = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    """A collection on the API server. The core group is the empty string."""

    group: str
    version: str
    plural: str
    kind: str

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        """Return the URL path of the collection, of one object, or of a part of it."""
        parts = ["apis", self.group, self.version] if self.group else ["api", self.version]
        if namespace is not None:
            parts += ["namespaces", namespace]
        parts += [part for part in (self.plural, name, subresource) if part is not None]
        for part in parts:
            # Such a name would turn a request for one object into a request for something else.
            if part in ("", ".", "..") or "/" in part:
                raise ApiError(
                    reason="InvalidName", message=f"{part!r} cannot name a {self.kind} or a namespace. Check the name."
                )
        return "".join(f"/{parse.quote(part, safe='')}" for part in parts)

    def body(self, metadata: Object, spec: Object) -> Object:
        """Return an object of this kind, to be created or replaced."""
        api_version = f"{self.group}/{self.version}".removeprefix("/")
        return {"apiVersion": api_version, "kind": self.kind, "metadata": metadata, "spec": spec}

    def describe(self, namespace: str | None = None, name: str | None = None) -> str:
        """Return the words for one object, or for the collection, in a message."""
        if name is not None:
            return f"{self.kind} {namespace}/{name}" if namespace else f"{self.kind} {name}"
        return f"{self.plural} in {namespace}" if namespace else self.plural


NODECONFIGS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, nodeconfig.PLURAL, nodeconfig.KIND)
KEELCONFIGS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, keelconfig.PLURAL, keelconfig.KIND)
ADMISSIONS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "nodeadmissions", "NodeAdmission")
ROLLOUTS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "noderollouts", "NodeRollout")
MAINTENANCES = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "clustermaintenances", "ClusterMaintenance")
COMPLETED_REVISIONS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "completedrevisions", "CompletedRevision")
CONFIG_REVISIONS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "nodeconfigrevisions", "NodeConfigRevision")
REPORTS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "nodereports", "NodeReport")
PLANS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "nodeplans", "NodePlan")
PLAN_RESULTS = Resource(nodeconfig.GROUP, nodeconfig.VERSION, "nodeplanresults", "NodePlanResult")
NODES = Resource("", "v1", "nodes", "Node")
SECRETS = Resource("", "v1", "secrets", "Secret")
CONFIGMAPS = Resource("", "v1", "configmaps", "ConfigMap")
EVENTS = Resource("events.k8s.io", "v1", "events", "Event")
NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
PODS = Resource("", "v1", "pods", "Pod")
DISRUPTION_BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")
DAEMONSETS = Resource("apps", "v1", "daemonsets", "DaemonSet")
DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
ENDPOINT_SLICES = Resource("discovery.k8s.io", "v1", "endpointslices", "EndpointSlice")
CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition")
ACCESS_REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview")
_ADMISSION = "admissionregistration.k8s.io"
POLICIES = Resource(_ADMISSION, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
POLICY_BINDINGS = Resource(_ADMISSION, "v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding")
WEBHOOKS = Resource(_ADMISSION, "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration")
INPUTS = {each.kind: each for each in (CONFIGMAPS, SECRETS)}


def key_of(raw: Object) -> str:
    """Return "namespace/name", or the name alone for an object that has no namespace."""
    metadata = raw["metadata"]
    return "/".join(part for part in (metadata.get("namespace"), metadata["name"]) if part)
