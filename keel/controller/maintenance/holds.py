"""What a NodeConfig's conditions say of maintenance. Pure."""

from collections.abc import Mapping

from keel.api.v1.clustermaintenance import Visit
from keel.controller.maintenance import model
from keel.controller.maintenance.picking import Picks
from keel.controller.rollout import snapshot
from keel.controller.rollout.snapshot import Hold
from keel.maintenance.obstacles import Obstacle

_UNDER_WAY = "RollingOut"
# The first that holds for any node is the config's reason.
_ORDER = (
    *(model.HELD, model.NOT_BACK, "MaintenanceOff", "SingleNode", "NoWindow"),
    *(model.BLOCKED, model.UNANSWERED, "CordonedByOthers", "BudgetFull", "AwaitingWindow", model.DEPENDENCY),
)


def by_config(visits: Mapping[str, Visit], picks: Picks) -> dict[str, Hold]:
    found: dict[str, dict[str, dict[str, Obstacle]]] = {}

    def note(configs: list[str], name: str, obstacle: Obstacle) -> None:
        for key in configs:
            found.setdefault(key, {}).setdefault(obstacle.reason, {})[name] = obstacle

    for name, obstacle in picks.waiting.items():
        note(picks.affected[name], name, obstacle)
    for name, visit in visits.items():
        if visit.reason in model.PROBLEMS:
            note(visit.configs, name, Obstacle(visit.reason, f"{name}: {visit.message}", visit.reason != model.BLOCKED))
        elif visit.message:
            note(visit.configs, name, Obstacle(_UNDER_WAY, f"{name}: {visit.message}"))
    return {key: _hold(reasons) for key, reasons in found.items()}


def combine(rollout: Hold | None, visits: Hold | None, *, all_applied: bool) -> Hold | None:
    """Return the one to show. Upgrades that only wait leave a config Ready."""
    if visits is None or (all_applied and not visits.stalled):
        return rollout
    if rollout is None or visits.reason in (model.HELD, model.NOT_BACK):
        return visits
    if rollout.stalled:
        return rollout
    if visits.stalled or rollout.reason != _UNDER_WAY:
        return visits
    return Hold(visits.reason, f"{rollout.message} {visits.message}")


def _hold(reasons: Mapping[str, Mapping[str, Obstacle]]) -> Hold:
    under_way = reasons.get(_UNDER_WAY, {})
    detail = f" {under_way[min(under_way)].message}" if under_way else ""
    reason = next((each for each in _ORDER if each in reasons), None)
    if reason is None:
        waiting = [name for each, nodes in reasons.items() if each != _UNDER_WAY for name in nodes]
        who = f"Waiting for maintenance: {snapshot.some(waiting)}." if waiting else ""
        return Hold(_UNDER_WAY, f"{who}{detail}".strip())
    nodes = reasons[reason]
    # Of several windows, the next to open.
    first = nodes[min(nodes, key=lambda name: (str(nodes[name].until), name))]
    who = f"Waiting: {snapshot.some(nodes)}. " if len(nodes) > 1 or min(nodes) not in first.message else ""
    return Hold(reason, f"{who}{first.message}{'' if first.stalled else detail}", first.stalled)
