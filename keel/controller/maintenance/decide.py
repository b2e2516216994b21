"""Who is in maintenance, and what happens to each next. Pure, and time is an argument."""

import heapq
from collections.abc import Mapping
from datetime import datetime, timedelta

from keel.api.v1.clustermaintenance import Backoff, ClusterMaintenanceSpec, Visit
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Grant, NodeAdmissionSpec, Offer, Stage
from keel.controller.maintenance import holds, model, picking
from keel.controller.maintenance.model import Decision, Observed
from keel.controller.maintenance.requests import Requests
from keel.controller.maintenance.stages import Progress, Stepper
from keel.maintenance.obstacles import Fleet

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_DRAINS_TO_PAUSE = 3
_MOST_BACKOFFS = 500


def decide(record: ClusterMaintenanceSpec, observed: Observed, now: datetime) -> Decision:
    """Return the ClusterMaintenance that should replace this one, and what to do once it is stored."""
    now = now.replace(microsecond=0)  # As it is stored.
    # A visit that ends here still counts, so the next node is picked on a record that no longer has it.
    fleet = Fleet(observed.settings or Maintenance(), observed.nodes, record, now)
    asked = Requests(record, observed, now)
    batches = {name: asked.batch(name, visit) for name, visit in record.visits.items()}
    moved = {name: Stepper(name, record, observed, fleet, batch, now).advance() for name, batch in batches.items()}
    picks = picking.pick(record, observed, asked, fleet, now)
    visits = {name: each.visit for name, each in moved.items() if each.visit} | picks.visits
    times = [
        *(each.due for each in moved.values()),
        *(each.until for each in picks.waiting.values()),
        *(now + observed.batching[name] for name in picks.waiting.keys() & observed.batching.keys()),
    ]
    return Decision(
        record=_with_setbacks(record, moved, now).model_copy(update={"visits": visits}),
        offers={name: _offer(each, batches[name].grants if name in batches else {}) for name, each in visits.items()},
        steps={name: each.step for name, each in moved.items() if each.visit and each.step} | picks.steps,
        waiting=picks.waiting,
        holds=holds.by_config(visits, picks),
        budgets=fleet.budgets if observed.settings else (),
        due=min(filter(None, times), default=None),
    )


def _offer(visit: Visit, grants: dict[str, Grant]) -> NodeAdmissionSpec:
    """Return what the agent is told. It hears of Drained only together with all the batch's grants."""
    stage = visit.stage
    if stage == Stage.DRAINED and not visit.granted:
        stage = Stage.DRAINING.value if visit.marked else Stage.OFFERED.value
    offer = Offer(
        ticket=visit.ticket,
        stage=stage,
        disruption=visit.disruption,
        cordoned=visit.cordoned,
        not_after=visit.not_after,
        reboot_timeout=visit.reboot_timeout,
    )
    return NodeAdmissionSpec(grants=grants, visit=offer)


def _with_setbacks(
    record: ClusterMaintenanceSpec, moved: Mapping[str, Progress], now: datetime
) -> ClusterMaintenanceSpec:
    """Pass over the nodes that could not be drained, and pause after three of them in a row."""
    # One that has run out is kept for a while, so that the next is longer.
    backoffs = {name: each for name, each in record.backoffs.items() if now < each.until + 7 * _DAY}
    failed, paused_until = list(record.failed_drains), record.paused_until
    for name, each in moved.items():
        before = record.visits[name]
        if each.setback:
            backoffs[name] = _backoff(before, backoffs.get(name), *each.setback, now)
            if before.cordoned_at and each.setback[0] == model.BLOCKED and name not in failed:
                failed.append(name)
        elif each.visit and each.visit.stage == Stage.DRAINED != before.stage:
            backoffs.pop(name, None)
            failed = [] if before.cordoned else failed
    if len(failed) >= _DRAINS_TO_PAUSE:
        failed, paused_until = [], now + _HOUR
    changes = {
        "backoffs": dict(heapq.nlargest(_MOST_BACKOFFS, backoffs.items(), key=lambda each: each[1].until)),
        "failed_drains": failed,
        "paused_until": paused_until if paused_until and paused_until > now else None,
    }
    return record.model_copy(update=changes)


def _backoff(visit: Visit, earlier: Backoff | None, reason: str, message: str, now: datetime) -> Backoff:
    failures = earlier.failures + 1 if earlier and earlier.node_uid == visit.node_uid else 1
    # A try that ended before the cordon has disturbed no pod, so the next comes sooner.
    first, longest = (_HOUR, _DAY) if visit.cordoned_at else (timedelta(minutes=5), _HOUR)
    until = now + min(first * (1 << min(failures - 1, 10)), longest)
    shown = reason if reason == model.UNANSWERED else model.BLOCKED
    return Backoff(node_uid=visit.node_uid, until=until, failures=failures, reason=shown, message=message)
