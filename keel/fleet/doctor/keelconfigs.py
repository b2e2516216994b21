"""Checks that the KeelConfigs load, and that they are where Keel reads them."""

from keel.api.effective.config import EffectiveConfig
from keel.api.effective.merge import SetError
from keel.api.v1 import keelconfig
from keel.fleet import install, lookup
from keel.fleet.doctor import findings
from keel.fleet.doctor.findings import Findings
from keel.fleet.doctor.subject import Subject
from keel.kube import keelconfigs, resources
from keel.kube.client import Query


def loading(subject: Subject) -> Findings:
    namespace = subject.config_namespace or keelconfig.DEFAULT_NAMESPACE
    own = subject.client.list(Query(resources.KEELCONFIGS, namespace))
    try:
        effective = keelconfigs.combine(namespace, own)
    except SetError as error:
        yield findings.problem(
            f"The KeelConfigs in {namespace} do not load: {error.message}",
            "Fix them now: running agents keep the previous configuration, and none can start.",
        )
    else:
        yield findings.ok(f"The KeelConfigs in {namespace} load, and there are {len(own)}.")
        yield from _contexts(subject, effective)
    readers = [*subject.workloads(install.AGENT), *subject.workloads(install.CONTROLLER)]
    if len(namespaces := sorted({namespace, *(each.config_namespace for each in readers)})) > 1:
        yield findings.problem(
            f"Agents and controller read KeelConfigs in {lookup.some(namespaces)}, so they may disagree on revisions.",
            "Give all of them the same --config-namespace.",
        )
    everywhere = subject.client.list(Query(resources.KEELCONFIGS, metadata_only=True))
    if strays := [resources.key_of(each) for each in everywhere if each["metadata"]["namespace"] not in namespaces]:
        message = f"Keel reads only the KeelConfigs in {namespace}, and ignores {lookup.some(strays)}."
        yield findings.warning(message, f"Move each to {namespace}, or delete it.")


def _contexts(subject: Subject, effective: EffectiveConfig) -> Findings:
    for each in effective.spec.default_contexts:
        key = each.namespace or effective.namespace, each.name
        if lookup.list_if_allowed(subject.client, Query(resources.CONFIGMAPS, *key, metadata_only=True)) == []:
            yield findings.problem(
                f"The default context {'/'.join(key)} does not exist, so every NodeConfig that uses .Context fails.",
                "Create that ConfigMap, or take it out of defaultContexts.",
            )
