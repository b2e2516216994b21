"""Checks of the agent's DaemonSet, the controller's Deployment and their pods."""

import posixpath
from collections import defaultdict

import keel
from keel.fleet import install, lookup
from keel.fleet.doctor import findings, placement
from keel.fleet.doctor.findings import Findings
from keel.fleet.doctor.subject import Subject, Workload
from keel.kube import resources
from keel.kube.client import Query
from keel.kube.resources import Object

_PULL_FAULTS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def agent(subject: Subject) -> Findings:
    daemonsets = subject.workloads(install.AGENT)
    if not daemonsets:
        yield findings.problem("There is no agent DaemonSet, so nothing is applied.")
    for daemonset in daemonsets:
        faults = list(_host_access(daemonset))
        yield from faults or [findings.ok(f"{daemonset.title} has the access to the host that it needs.")]
    if daemonsets:
        yield from pods(subject, daemonsets[0])


def _host_access(daemonset: Workload) -> Findings:
    spec, container = daemonset.pod_spec, daemonset.container
    root = posixpath.normpath((daemonset.setting("host-root") or ["/host"])[-1])
    volumes = {each["name"] for each in spec.get("volumes", ()) if each.get("hostPath", {}).get("path") == "/"}
    mounts = {posixpath.normpath(each["mountPath"]): each for each in container.get("volumeMounts", ())}
    mount = mounts.get(root, {})
    mounted = mount.get("name") in volumes and not mount.get("subPath")
    security = container.get("securityContext", {})
    # containerd drops the seLinuxOptions of a privileged container, so one that needs them lists capabilities.
    added = set(security.get("capabilities", {}).get("add", ()))
    has_own_label = security.get("seLinuxOptions") and added & {"ALL", "SYS_ADMIN"}
    needs = [
        (mounted, f"does not mount the host's / at {root}", f"Mount a hostPath volume of / at {root}."),
        (not mount.get("readOnly"), "mounts the host read-only", "Remove readOnly from the mount."),
        (
            not mounted or mount.get("mountPropagation") in ("HostToContainer", "Bidirectional"),
            "does not see what the host mounts later",
            f"Set mountPropagation: HostToContainer on the mount at {root}.",
        ),
        (spec.get("hostPID"), "cannot enter the host or reach systemd", "Set hostPID: true."),
        (spec.get("hostNetwork"), "is not on the host's network", "Set hostNetwork: true."),
        (
            security.get("privileged") or has_own_label,
            "is not privileged",
            "Set securityContext.privileged: true on the container.",
        ),
    ]
    for met, fault, fix in needs:
        if not met:
            yield findings.problem(f"{daemonset.title} {fault}.", fix)


def pods(subject: Subject, workload: Workload) -> Findings:
    """Name the pods that are not ready, grouped by why."""
    found = subject.pods(workload.component)
    kubectl = f"kubectl -n {workload.namespace}"
    if not found:
        kind, name = workload.raw["kind"].lower(), workload.raw["metadata"]["name"]
        fix = f"Its events say why, such as the namespace's Pod Security labels: {kubectl} describe {kind} {name}"
        yield findings.problem(f"{workload.title} has no pods.", fix)
        return
    unready: dict[str, list[Object]] = defaultdict(list)
    for pod in found:
        if reason := install.why_unready(pod):
            unready[reason].append(pod)
    for reason, group in unready.items():
        names = [each["metadata"]["name"] for each in group]
        if reason in _PULL_FAULTS:
            fault = f"cannot pull the image {group[0]['spec']['containers'][0]['image']}"
            fix = "Build and push the image, then name it in deploy/components/image/ or in Helm values."
        elif reason == "MountNotShared":
            nodes = lookup.some([each["spec"]["nodeName"] for each in group])
            fault = f"cannot start, since / is not a shared mount on {nodes}"
            fix = "Run this there, now and at each boot before the container runtime starts: mount --make-rshared /"
        elif reason == "CrashLoopBackOff":
            fault, fix = "keep crashing", f"Read why: {kubectl} logs --previous {names[0]}"
        else:
            fault, fix = f"are not ready ({reason})", f"Read why: {kubectl} describe pod {names[0]}"
        yield findings.problem(f"Pods of the {workload.component} {fault}: {lookup.some(names)}.", fix)
    if not unready:
        yield findings.ok(f"{len(found)} of {len(found)} {workload.component} pods are ready.")


def coverage(subject: Subject) -> Findings:
    specs = [each.pod_spec for each in subject.require(install.AGENT)]
    served = {pod["spec"].get("nodeName") for pod in subject.pods(install.AGENT)}
    nodes = [each["metadata"] for each in subject.client.list(Query(resources.NODES, metadata_only=True))]
    missed: list[str] = []
    left_out: list[str] = []
    for node in nodes:
        if node["name"] not in served:
            selected = any(placement.admits(each, node) for each in specs)
            (missed if selected else left_out).append(node["name"])
    if missed:
        fix = "Check the DaemonSet's tolerations against these nodes, and that they have room for a pod."
        yield findings.problem(f"No agent is on {lookup.some(missed)}.", fix)
    if left_out:
        fix = "Leave them out of each NodeConfig's nodeSelector too, or it waits for them."
        yield findings.warning(f"The DaemonSet's nodeSelector or affinity leaves out {lookup.some(left_out)}.", fix)
    if not missed and not left_out:
        yield findings.ok(f"{len(nodes)} of {len(nodes)} nodes have an agent.")


def controller(subject: Subject) -> Findings:
    deployments = subject.workloads(install.CONTROLLER)
    if not deployments:
        yield findings.problem("There is no controller Deployment, so no NodeConfig becomes Ready.")
        return
    deployment = deployments[0]
    yield from pods(subject, deployment)
    namespace = deployment.lease_namespace
    lease = (lookup.get_if_present(subject.client, resources.LEASES, install.LEASE, namespace) or {}).get("spec", {})
    if install.is_held(lease, subject.client.now()):
        yield findings.ok(f"{lease['holderIdentity']} leads.")
    else:
        yield findings.problem(
            f"No controller holds the Lease {namespace}/{install.LEASE}, so summaries and conditions are out of date.",
            f"Read why: kubectl -n {deployment.namespace} logs deployment/{deployment.raw['metadata']['name']}",
        )


def versions(subject: Subject) -> Findings:
    """Compare the images' tags with this command's version. A tag that is not a version says nothing."""
    subject.require(install.AGENT)
    users: dict[str, set[str]] = defaultdict(set)
    for component in (install.AGENT, install.CONTROLLER, install.WEBHOOK):
        for workload in subject.workloads(component):
            specs = [workload.pod_spec, *(pod["spec"] for pod in subject.pods(component))]
            for container in (each for spec in specs for each in spec["containers"] if each["name"] == component):
                users[install.version(container)].add(component)
    if unknown := users.pop("", None):
        message = f"The image of the {' and '.join(sorted(unknown))} has no version in its tag."
        yield findings.warning(message, "Tag images with Keel's version, so that skew can be seen.")
    if users.keys() - {keel.__version__}:
        found = "; ".join(f"{', '.join(sorted(names))} {version}" for version, names in sorted(users.items()))
        fix = "Finish the upgrade, or use the keel command of the cluster's release."
        yield findings.warning(f"Versions differ: this command {keel.__version__}; {found}.", fix)
    elif not unknown:
        yield findings.ok(f"The images and this command are all {keel.__version__}.")
