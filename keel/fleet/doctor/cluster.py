"""Checks of the API server, the CRDs, and what is held back or failing."""

import re
from collections.abc import Iterator

from keel.api.crd import generate
from keel.api.v1 import annotations
from keel.fleet import install, lookup
from keel.fleet.doctor import findings
from keel.fleet.doctor.findings import Finding, Findings
from keel.fleet.doctor.subject import Subject
from keel.fleet.status.poll import Poller
from keel.kube import resources
from keel.kube.client import Query
from keel.kube.resources import Object

OLDEST_KUBERNETES = (1, 30)
_MISSING = "{count} CRDs are missing: {names}."


def server(subject: Subject) -> Findings:
    version = str(subject.client.version().get("gitVersion", ""))
    message = f"{subject.client.server_url} runs Kubernetes {version}"
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_KUBERNETES:
        oldest = ".".join(map(str, OLDEST_KUBERNETES))
        yield findings.problem(f"{message}, which cannot enforce Keel's policies.", f"Upgrade to {oldest} or later.")
    else:
        yield findings.ok(f"{message}.")


def definitions(subject: Subject) -> Findings:
    for wanted in map(generate.definition, generate.RESOURCES):
        name = wanted["metadata"]["name"]
        installed = lookup.get_if_present(subject.client, resources.CRDS, name)
        if installed is None:
            yield Finding("problem", f"The CRD {name} is missing.", findings.REINSTALL, name, _MISSING)
        elif lacking := missing_parts(wanted, installed):
            yield findings.problem(f"The CRD {name} is older than this Keel: it lacks {lookup.some(lacking)}.")
        else:
            yield findings.ok(f"The CRD {name} has every field that this Keel uses.")


def missing_parts(wanted: Object, installed: Object) -> list[str]:
    """Return what the installed CRD lacks. The API server silently drops such a field."""
    [version] = wanted["spec"]["versions"]
    served = {each["name"]: each for each in installed["spec"]["versions"] if each["served"]}
    if version["name"] not in served:
        return [f"the version {version['name']}"]
    theirs = served[version["name"]]
    parts = [
        f"the subresource {each}"
        for each in version.get("subresources", ())
        if each not in theirs.get("subresources", ())
    ]
    return [*parts, *_missing_fields(version["schema"]["openAPIV3Schema"], theirs["schema"]["openAPIV3Schema"], "")]


def _missing_fields(wanted: Object, installed: Object, path: str) -> Iterator[str]:
    for name, schema in wanted.get("properties", {}).items():
        if name in installed.get("properties", {}):
            yield from _missing_fields(schema, installed["properties"][name], f"{path}{name}.")
        else:
            yield f"{path}{name}"
    for key in ("items", "additionalProperties"):
        if isinstance(wanted.get(key), dict) and isinstance(installed.get(key), dict):
            yield from _missing_fields(wanted[key], installed[key], f"{path}*.")


def pauses(subject: Subject) -> Findings:
    nodes = [each["metadata"] for each in subject.client.list(Query(resources.NODES, metadata_only=True))]
    if paused := [each["name"] for each in nodes if annotations.is_paused(each.get("annotations", {}))]:
        fix = f"Resume with: kubectl annotate node {paused[0]} {annotations.PAUSED}-"
        yield findings.warning(f"Nothing runs on the paused {lookup.some(paused)}.", fix)
    else:
        yield findings.ok("No node is paused.")


def configs(subject: Subject) -> Findings:
    found = []
    reader = Poller(subject.client, subject.config_namespace)
    statuses = [reader.of(raw) for raw in subject.configs]
    for each in statuses:
        ref = each.ref
        if failed := [node for node in each.nodes if node.state == "failed"]:
            names = lookup.some([node.name for node in failed], each.counts["failed"])
            message = f"{ref.key} fails on {names}: {failed[0].message}"
            fix = f"Read it in full: keel logs {ref.name} -n {ref.namespace} --node {failed[0].name}"
            found.append(findings.problem(message, fix))
        elif each.counts["failed"]:
            fix = f"See which: keel status {ref.name} -n {ref.namespace} --all-nodes"
            found.append(findings.problem(f"{ref.key} fails on {each.counts['failed']} nodes.", fix))
        elif not each.knows_entries:
            found.append(Finding("unchecked", f"The results of {ref.key} are in NodeReports, which you may not list."))
        elif each.revision is None and each.caveat:
            found.append(Finding("unchecked", f"The revision of {ref.key} is not known. {each.caveat}"))
        elif each.revision is None:
            found.append(Finding("unchecked", f"{ref.key} watches ConfigMaps that you may not list."))
        if each.state == "stalled" and each.rollout and not (failed or each.rollout.is_held_by_maintenance):
            fix = f"See the nodes: keel status {ref.name} -n {ref.namespace}"
            found.append(findings.warning(f"The rollout of {ref.key} has stalled. {each.rollout.message}", fix))
        if each.suspended:
            found.append(findings.warning(f"{ref.key} is suspended.", "Clear spec.suspend to resume."))
    # These come first, since the user may not be allowed to read the DaemonSet.
    yield from found
    watched = [each.watched_namespaces for each in subject.workloads(install.AGENT)]
    namespaces = sorted({name for each in watched for name in each}) if all(watched) else []
    if unwatched := [each.ref.key for each in statuses if namespaces and each.ref.namespace not in namespaces]:
        yield findings.problem(
            f"No agent runs {lookup.some(unwatched)}: the agents watch only {lookup.some(namespaces)}.",
            "Move each to a watched namespace, or add its own to agent.namespaces (the agent's --namespace).",
        )
    elif not found:
        yield findings.ok(f"No NodeConfig is failing, of {len(statuses)}.")
