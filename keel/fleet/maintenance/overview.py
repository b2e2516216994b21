"""What a reading adds up to, by the rules that the controller acts on. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from keel.api.progress import NodeInfo
from keel.api.v1 import annotations, maintenance, nodeconfig, status
from keel.api.v1.clustermaintenance import Visit
from keel.api.v1.maintenance import Disruption
from keel.api.v1.nodeadmission import Answer, Stage
from keel.api.v1.status import Condition
from keel.fleet.maintenance import model
from keel.fleet.maintenance.model import NodeState, Overview
from keel.fleet.maintenance.reading import Reading
from keel.fleet.status import desired, rollout
from keel.kube import resources
from keel.kube.resources import Object
from keel.maintenance import obstacles
from keel.maintenance.obstacles import Fleet, Obstacle

_AT_WORK = (Stage.CHANGING, Stage.REBOOTING, Stage.VERIFYING, Stage.HELD, Stage.DONE)
# By the controller's stage. Any other word is the node's own invention, or a later release's.
_ANSWERS: dict[str, tuple[Stage, ...]] = {Stage.OFFERED: (Stage.ACCEPTED, Stage.DONE), Stage.DRAINED: _AT_WORK}
_NO_CRD = Obstacle(
    obstacles.OFF.reason,
    "The CRD clustermaintenances.keel.tlspu.io is missing. Install Keel's CRDs with: kubectl apply -f deploy/crds/",
    stalled=True,
)
_SETBACKS = ("DrainBlocked", "OfferUnanswered")
_QUEUED = "No window or budget holds it back. It goes once its rollouts admit it."
_NEW = Obstacle("NewNode", "It has the start-up taint, so it needs no window or budget unless it has pods to evict.")


@dataclass(frozen=True)
class _Config:
    key: str
    ready: Condition | None
    """None unless the controller has judged this generation."""
    halt: Obstacle | None
    """Why a node goes without this config."""


@dataclass(frozen=True)
class _Request:
    config: _Config
    level: Disruption
    has_failed: bool


def of(reading: Reading) -> Overview:
    configs = [(_config(raw), raw) for raw in reading.configs]
    problem = _problem(reading, [each for each, _ in configs])
    visits, settings = reading.record.visits, reading.settings
    fleet = Fleet(settings, reading.nodes, reading.record, reading.now) if settings else None
    requests: dict[str, list[_Request]] = {}
    for config, raw in configs:
        for name, level in _asking(raw, reading.nodes):
            has_failed = raw["status"]["nodes"][name].get("lastResult") == "error"
            requests.setdefault(name, []).append(_Request(config, level, has_failed))
    states = [_in_maintenance(name, visit, reading.answers.get(name)) for name, visit in visits.items()]
    for name in requests.keys() - visits.keys():
        known = fleet if reading.knows_record else None
        states.append(_waiting(reading.nodes[name], requests[name], problem, known, reading.has_controller))
    pending = {
        name for raw in reading.configs for name, each in _entries(raw, reading.nodes) if each.get("rebootPending")
    }
    return Overview(
        enabled=reading.settings is not None if reading.knows_settings else None,
        problem=problem,
        nodes=sorted(states, key=_gravity),
        budgets=fleet.budgets if fleet else (),
        windows=model.next_windows(fleet.calendar, reading.nodes.values(), reading.now) if fleet else (),
        reboot_pending=sorted(pending - {each.name for each in states}),
        gaps=reading.gaps,
    )


def _gravity(state: NodeState) -> tuple[bool, bool, str]:
    return state.stage == model.WAITING, not (state.obstacle and state.obstacle.stalled), state.name


def _config(raw: Object) -> _Config:
    key, overview = resources.key_of(raw), status.overview_of(raw)
    ready, stalled = (overview.condition(kind) if desired.is_judged(raw) else None for kind in ("Ready", "Stalled"))
    halt = None
    if raw["spec"].get("suspend") is True:
        halt = Obstacle("Suspended", f"{key} is suspended. Clear spec.suspend to go on.")
    elif stalled and stalled.status == "True" and stalled.reason not in (*rollout.MAINTENANCE_STALLS, "NodesFailed"):
        halt = Obstacle(stalled.reason, f"{key}: {stalled.message}", stalled=True)
    return _Config(key, ready, halt)


def _problem(reading: Reading, configs: Sequence[_Config]) -> Obstacle | None:
    if reading.knows_settings and reading.settings is None:
        fix = "Set spec.maintenance in one; {} takes the defaults."
        message = f"No KeelConfig in {reading.config_namespace} enables maintenance. {fix}"
        return Obstacle(obstacles.OFF.reason, message, stalled=True)
    if not reading.has_crd:
        return _NO_CRD
    # Only the controller knows whether it has its rights.
    said = (each.ready for each in configs if each.ready and each.ready.reason == obstacles.OFF.reason)
    return next((Obstacle(each.reason, each.message, stalled=True) for each in said), None)


def _entries(raw: Object, nodes: Mapping[str, NodeInfo]) -> Iterator[tuple[str, Object]]:
    """Yield the entries of today's Nodes. They stay unparsed, since there may be tens of thousands."""
    for name, entry in raw["status"]["nodes"].items():
        if name in nodes and entry.get("nodeUID") == nodes[name].uid:
            yield name, entry


def _asking(raw: Object, nodes: Mapping[str, NodeInfo]) -> Iterator[tuple[str, Disruption]]:
    """Yield each node that asks, with its level. That is never above the config's own."""
    selector = None if nodeconfig.is_reverting(raw) else nodeconfig.readable_selector(raw)
    revision = status.overview_of(raw).revision if desired.is_judged(raw) else None
    for name, entry in _entries(raw, nodes):
        asked, tickets, node = entry.get("maintenance") or {}, entry.get("rollout") or {}, nodes[name]
        is_current = revision in (None, tickets.get("revision")) if tickets.get("requested") else node.unconfigured
        if asked.get("requested") and is_current and (selector is None or selector.matches(node.labels)):
            levels = (asked.get("disruption"), raw["spec"]["disruption"])
            yield name, next((each for each in maintenance.LEVELS if each in levels), "Drain")


def _in_maintenance(name: str, visit: Visit, answer: Answer | None) -> NodeState:
    """The agent's own answer comes first, since the record has it only once a controller has copied it."""
    said = answer if answer and answer.ticket == visit.ticket else Answer(stage=visit.agent_stage)
    stage, since, reason, message = visit.stage, visit.since, visit.reason, visit.message
    if said.stage in _ANSWERS.get(stage, ()):
        stage, since = said.stage, (visit.heard_at if said.stage == visit.agent_stage else None) or since
    if stage == Stage.HELD and reason not in rollout.MAINTENANCE_STALLS:
        reason, message = "NodeHeld", f"{said.reason}: {said.message}"
    elif stage == said.stage and said.message and reason not in rollout.MAINTENANCE_STALLS:
        reason, message = said.reason, said.message
    obstacle = Obstacle(reason, message, stalled=reason in rollout.MAINTENANCE_STALLS) if reason or message else None
    return NodeState(name, stage, visit.disruption, tuple(sorted(visit.configs)), obstacle, since)


def _waiting(
    node: NodeInfo, requests: list[_Request], problem: Obstacle | None, fleet: Fleet | None, has_controller: bool | None
) -> NodeState:
    going = [each for each in requests if not each.config.halt]
    level = max((each.level for each in going or requests), key=maintenance.LEVELS.index)
    obstacle = problem or (_obstacle(node, going, level, fleet, has_controller) if going else requests[0].config.halt)
    return NodeState(
        node.name, model.WAITING, level, tuple(sorted(each.config.key for each in going or requests)), obstacle
    )


def _obstacle(
    node: NodeInfo, requests: list[_Request], level: str, fleet: Fleet | None, has_controller: bool | None
) -> Obstacle:
    if node.paused:
        return Obstacle("Paused", f"{node.name} has the annotation {annotations.PAUSED}. Remove it to go on.")
    if node.is_down and not (node.unconfigured or any(each.has_failed for each in requests)):
        return Obstacle("NodeNotReady", f"{node.name} is NotReady. Fix the node, or delete it.")
    if fleet and (found := fleet.obstacle(node, level)):
        holds_anyway = node.leaving or found.reason in _SETBACKS or fleet.needs_its_peers(node)
        return _NEW if node.unconfigured and not holds_anyway else found
    if not (judged := [(each.config.key, each.config.ready) for each in requests if each.config.ready]):
        return Obstacle("Pending", rollout.why_unseen(requests[0].config.key, has_controller))
    if fleet is None and has_controller is not False:
        key, ready = judged[0]
        return Obstacle(ready.reason, f"{key}: {ready.message}")
    news = [f"{key}: {ready.message}" for key, ready in judged if ready.reason in ("RollingOut", "DependencyNotReady")]
    return Obstacle(model.QUEUED, " ".join([rollout.NO_CONTROLLER if has_controller is False else _QUEUED, *news[:1]]))
