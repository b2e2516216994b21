"""A NodePlan's configs as candidates for a pass, and their predictions cut down to fit a result."""

import hashlib
from collections.abc import Mapping, Sequence

from keel.agent.inputs.configs import StoredConfig
from keel.api.effective import merge
from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import nodeconfig
from keel.api.v1.nodeconfig import ConfigRef, NodeConfig
from keel.api.v1.nodeplan import NodePlanSpec, Prediction, Proposal
from keel.api.v1.references import Input
from keel.api.v1.revision import InputVersion
from keel.bundles.fetcher import Fetcher
from keel.errors import InputError, KeelError
from keel.facts.snapshot import Facts
from keel.kube import triggers
from keel.kube.client import Client
from keel.reconcile.preview import prediction
from keel.reconcile.select.resolve import Candidate
from keel.render import render, values

_FORBIDDEN = "SecretForbidden"
# Such a Secret can also hold a CA or a proxy, and a server may answer a stranger with 404.
_A_LOGIN_MAY_FIX = {
    *("BundleUnauthorized", "BundleUnavailable", "InvalidLogin", "InvalidRedirect"),
    *("KeyNotFound", "SourceNotFound", _FORBIDDEN),
}


def effective_config_of(
    namespace: str, request: NodePlanSpec, home: NodePlanSpec | None, live: EffectiveConfig
) -> EffectiveConfig | KeelError:
    """Return the configuration that a request is checked under. `home` is the request of its name in Keel's namespace.

    A KeelConfig reaches every ConfigMap, and Keel's Secrets, so it counts only from where a real one would.
    """
    if request.config_namespace is None:
        return live
    if request.config_namespace != live.namespace:
        message = f"This agent reads the KeelConfigs of {live.namespace}. Give that as --config-namespace."
    elif home is None or home.keel_config is None or namespace not in home.namespaces:
        message = f"This agent cannot read the plan's KeelConfigs. Let it list NodePlans in {live.namespace}."
    else:
        try:
            spec = merge.parse_spec({"metadata": {"name": "of the plan"}, "spec": home.keel_config})
            return EffectiveConfig.of(live.namespace, {"of the plan": spec})
        except InputError as error:
            message = error.message
    return KeelError(reason=prediction.KEELCONFIG_UNSEEN, message=message)


def candidate(namespace: str, proposal: Proposal, live: StoredConfig | None, effective: EffectiveConfig) -> Candidate:
    """Return a proposal as a candidate. It takes the live config's identity, seniority and, if equal, revision."""
    ref = live.ref if live else ConfigRef(namespace, proposal.name)
    metadata = {"namespace": namespace, "name": proposal.name, "uid": ref.uid}
    if live and isinstance(live.config, NodeConfig) and (created := live.config.metadata.creation_timestamp):
        metadata["creationTimestamp"] = created.isoformat()
    raw = {"metadata": metadata, "spec": proposal.spec}
    try:
        config = effective.parse(raw)
    except InputError as error:
        return Candidate(ref, 0, nodeconfig.readable_selector(effective.patched(raw)), error)
    return Candidate(ref, 0, config.spec.node_selector, config)


def selects(each: Candidate | StoredConfig | None, labels: Mapping[str, str]) -> bool:
    return each is not None and (each.selector is None or each.selector.matches(labels))


def inputs(client: Client, config: NodeConfig, request: NodePlanSpec) -> tuple[InputVersion, ...] | KeelError:
    """Read each from the cluster, unless the request has a stand-in.

    Raises:
        ApiError: The API server is away.
    """
    found = []
    for each in config.spec.inputs:
        version = read(client, {config.ref.namespace: request}, config.ref.namespace, each)
        if isinstance(version, KeelError):
            return version
        found.append(version)
    return tuple(found)


def read(
    client: Client, requests: Mapping[str, NodePlanSpec], namespace: str, wanted: Input
) -> InputVersion | KeelError:
    """Return the stand-in from the namespace's request, or else the cluster's object."""
    stand_ins = (
        {("ConfigMap", each.name): each for each in requests[namespace].config_maps} if namespace in requests else {}
    )
    stand_in = stand_ins.get((wanted.kind, wanted.name))
    return stand_in.version() if stand_in else triggers.read_once(client, namespace, wanted)


def withheld(proposed: Candidate, request: NodePlanSpec, facts: Facts, fetcher: Fetcher) -> KeelError | None:
    """Return why a config that needs a Secret of the files cannot be checked. Its bundle has been asked for by now.

    A fault that the Secret would not fix comes first.
    """
    config, found, hidden = proposed.config, proposed.inputs, request.withheld_secrets
    if isinstance(config, KeelError):
        return None
    needed = [each.name for each in config.spec.inputs if each.kind == "Secret" and each.name in hidden]
    logins = [name for name in config.spec.source_secrets if name in hidden]
    if not (needed or logins):
        return None
    if not isinstance(found, tuple):  # The files may bring the RoleBinding too, which a plan does not see.
        return _unknown((needed or logins)[0], found) if found and found.reason == _FORBIDDEN else None
    others = [each for each in config.spec.values_from if each.kind != "Secret" or each.reference.name not in hidden]
    spec = config.spec.model_copy(update={"values_from": others})
    try:
        if not render.applies(config, facts, found):
            return None
        values.collect(config.model_copy(update={"spec": spec}), found)
    except InputError as error:
        return error
    # A bundle is pinned by its digest, so it does not matter which login has fetched it.
    if config.spec.source and isinstance(fault := fetcher.get(config), KeelError):
        return _unknown(logins[0], fault) if logins and fault.reason in _A_LOGIN_MAY_FIX else fault
    return _unknown(needed[0]) if needed else None


def _unknown(secret: str, fault: KeelError | None = None) -> KeelError:
    message = f"The result is unknown until the Secret {secret} is applied, since a plan sends no Secret's values."
    today = f" As the cluster is now: {fault.message}" if fault else ""
    return KeelError(reason=prediction.SECRET_WITHHELD, message=f"{message} Apply it with the other files.{today}")


def bounded(predictions: Sequence[Prediction], room: int) -> list[Prediction]:
    """Share the room among the diffs. What a short one does not need goes to the longer ones."""
    diffs = {each.config: each.diff.encode(errors="backslashreplace") for each in predictions if each.diff}
    kept = {}
    for position, (key, diff) in enumerate(sorted(diffs.items(), key=lambda item: len(item[1]))):
        share = room // (len(diffs) - position)
        room -= min(share, len(diff))
        kept[key] = diff.decode() if len(diff) <= share else _cut(diff, share)
    return [each.model_copy(update={"diff": kept.get(each.config, "")}) for each in predictions]


def _cut(diff: bytes, size: int) -> str:
    """Shorten a diff, and add a digest that keeps nodes apart whose diffs differ only further down."""
    head = diff[: diff.rfind(b"\n", 0, size) + 1]
    digest = hashlib.sha256(diff).hexdigest()[:12]
    return f"{head.decode()}The diff goes on for {len(diff) - len(head)} more bytes (digest {digest}).\n"
