"""Reading what maintenance depends on, as a user who may lack some rights."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import pydantic

from keel.api.effective.config import EffectiveConfig
from keel.api.effective.merge import SetError
from keel.api.progress import NodeInfo
from keel.api.v1 import clustermaintenance, keelconfig, status
from keel.api.v1.clustermaintenance import ClusterMaintenance, ClusterMaintenanceSpec
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Answer
from keel.errors import KeelError
from keel.fleet import install, lookup
from keel.fleet.lookup import Scope
from keel.fleet.status import entries
from keel.fleet.status.desired import DesiredReader
from keel.kube import resources
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError, Ignoring
from keel.kube.resources import Object

_MOST_READ_SINGLY = 20


@dataclass(frozen=True)
class Reading:
    now: datetime
    """By the API server's clock, as the controller has it."""
    nodes: Mapping[str, NodeInfo]
    settings: Maintenance | None
    """None if maintenance is off, or if `knows_settings` is false."""
    configs: Sequence[Object] = ()
    """The NodeConfigs that set a disruption, with specPatch applied and every node's entry in status.nodes."""
    record: ClusterMaintenanceSpec = field(default_factory=ClusterMaintenanceSpec)
    answers: Mapping[str, Answer] = field(default_factory=dict)
    config_namespace: str = keelconfig.DEFAULT_NAMESPACE
    knows_settings: bool = True
    knows_record: bool = True
    has_crd: bool = True
    has_controller: bool | None = None
    """None if that is not known."""
    gaps: Sequence[str] = ()
    """What could not be read, and what is missing for that."""


def read(scope: Scope, config_namespace: str | None) -> Reading:
    """Raise KeelError if the Nodes or the NodeConfigs cannot be read. Any other lack is a gap."""
    client, gaps = scope.client, list[str]()
    nodes = {each.name: each for page in client.pages(Query(resources.NODES)) for each in map(NodeInfo.of, page.items)}
    if (stored := lookup.list_if_allowed(client, Query(resources.NODECONFIGS))) is None:
        stored = lookup.configs(scope)
        gaps.append(f"You may list NodeConfigs only in some namespaces. Those in {scope.namespace} are shown.")
    in_use = (status.overview_of(raw).config_namespace for raw in stored)
    namespace = config_namespace or next(filter(None, in_use), keelconfig.DEFAULT_NAMESPACE)
    known = _keelconfigs(client, namespace, gaps)
    effective = known or EffectiveConfig(namespace)
    configs = [raw for raw in map(dict, map(effective.patched, stored)) if raw["spec"].get("disruption")]
    configs = _with_every_entry(client, configs, nodes, gaps)
    record, has_crd = _record(client, gaps)
    return Reading(
        now=client.now(),
        nodes=nodes,
        settings=effective.spec.maintenance,
        configs=configs,
        record=record or ClusterMaintenanceSpec(),
        answers=_answers(client, record.visits if record else (), gaps),
        config_namespace=namespace,
        knows_settings=known is not None,
        knows_record=record is not None,
        has_crd=has_crd,
        has_controller=install.has_controller(client, namespace) if configs else None,
        gaps=gaps,
    )


def _keelconfigs(client: Client, namespace: str, gaps: list[str]) -> EffectiveConfig | None:
    found = DesiredReader(client, namespace).keelconfigs(namespace)
    if isinstance(found, EffectiveConfig):
        return found
    if isinstance(found, SetError):
        gaps.append(
            f"The KeelConfigs in {namespace} do not load, so budgets and windows are not known. {found.message}"
        )
    else:
        gaps.append(f"You may not list KeelConfigs in {namespace}, so budgets and windows are not known.")
    return None


def _with_every_entry(
    client: Client, configs: list[Object], nodes: Mapping[str, NodeInfo], gaps: list[str]
) -> list[Object]:
    reports = entries.read(client) if configs else {}
    if reports is None and any(status.overview_of(raw).status_mode == "reports" for raw in configs):
        gaps.append("You may not list NodeReports, so the nodes that wait are missing.")
    uids = {name: node.uid for name, node in nodes.items()}
    return [entries.folded(raw, reports or {}, uids) for raw in configs]


def _record(client: Client, gaps: list[str]) -> tuple[ClusterMaintenanceSpec | None, bool]:
    """Return the record, or None if it is closed to the user, and whether its CRD may be there."""
    try:
        return ClusterMaintenance.model_validate(client.get(resources.MAINTENANCES, clustermaintenance.NAME)).spec, True
    except pydantic.ValidationError:
        message = f"This Keel cannot read the ClusterMaintenance {clustermaintenance.NAME}. Upgrade the keel command."
        raise KeelError(reason="UnreadableMaintenance", message=message) from None
    except ApiError as error:
        if error.status == 404:  # The controller creates it for the first node.
            return ClusterMaintenanceSpec(), error.reason != "ResourceNotServed"
        if error.status != 403:
            raise
    gaps.append("You may not get the ClusterMaintenance, so it is not known which nodes are in maintenance.")
    return None, True


def _answers(client: Client, names: Collection[str], gaps: list[str]) -> dict[str, Answer]:
    with Ignoring(403, 404):
        return dict(_each_answer(client, list(names) if len(names) <= _MOST_READ_SINGLY else [None]))
    gaps.append("You may not list NodeAdmissions, so what the agents wait for is missing.")
    return {}


def _each_answer(client: Client, names: Sequence[str | None]) -> Iterator[tuple[str, Answer]]:
    for page in (page for name in names for page in client.pages(Query(resources.ADMISSIONS, name=name))):
        for raw in page.items:
            if said := (raw.get("status") or {}).get("visit"):
                yield raw["metadata"]["name"], Answer.model_validate(said)
