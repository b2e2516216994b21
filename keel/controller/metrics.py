"""The controller's own metrics."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from keel.api.progress import State
from keel.api.v1.nodeadmission import Stage
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.status import NodeConfigStatus
from keel.controller.maintenance import model
from keel.controller.maintenance.model import Decision
from keel.controller.maintenance.reconciler import VisitReconciler


@dataclass(eq=False)
class StatusMetrics(Collector):
    """Reports each NodeConfig's summary and slots. Only the leader does, so that a sum over the replicas is right."""

    is_leader: Callable[[], bool]
    statuses: Callable[[], Mapping[str, NodeConfigStatus]]
    records: Callable[[], list[NodeRolloutSpec]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        leading = self.is_leader()
        yield GaugeMetricFamily("keel_controller_leader", "1 while this controller leads.", value=leading)
        nodes = GaugeMetricFamily("keel_nodeconfig_nodes", "Matching nodes, by state.", labels=["config", "state"])
        ready = GaugeMetricFamily("keel_nodeconfig_ready", "1 while the NodeConfig is Ready.", labels=["config"])
        stalled = GaugeMetricFamily("keel_nodeconfig_stalled", "1 while the NodeConfig is Stalled.", labels=["config"])
        slots = GaugeMetricFamily("keel_rollout_places", "Slots held in a rollout.", labels=["config", "state"])
        awaiting = GaugeMetricFamily(
            "keel_nodeconfig_awaiting_maintenance", "1 while it waits for a window or a budget.", labels=["config"]
        )
        for key, new_status in self.statuses().items() if leading else ():
            for state in State:
                nodes.add_metric([key, state.value], getattr(new_status.summary, state.value))
            for gauge, kind in ((ready, "Ready"), (stalled, "Stalled")):
                condition = new_status.condition(kind)
                gauge.add_metric([key], condition is not None and condition.status == "True")
            reasons = (each.reason for each in new_status.conditions)
            awaiting.add_metric([key], any(each in ("AwaitingWindow", "BudgetFull") for each in reasons))
        for record in self.records() if leading else ():
            soaking = sum(each.answered for each in record.slots.values())
            slots.add_metric([record.config, "changing"], len(record.slots) - soaking)
            slots.add_metric([record.config, "soaking"], soaking)
        yield from (nodes, ready, stalled, awaiting, slots)


@dataclass(eq=False)
class MaintenanceMetrics(Collector):
    """Reports the leader's last decision on maintenance."""

    is_leader: Callable[[], bool]
    visits: VisitReconciler
    now: Callable[[], datetime]

    def collect(self) -> Iterator[GaugeMetricFamily | CounterMetricFamily]:
        ended = CounterMetricFamily("keel_maintenance_visits_total", "Visits that have ended.", labels=["result"])
        for result, count in self.visits.results.copy().items():
            ended.add_metric([result], count)
        yield ended
        yield CounterMetricFamily("keel_maintenance_evictions_total", "Pods evicted.", value=self.visits.evictions)
        decision = self.visits.decision if self.is_leader() else None
        rows = _rows(decision, self.now()) if decision else {}
        for name, (words, labels) in _GAUGES.items():
            gauge = GaugeMetricFamily(name, words, labels=labels)
            for values, number in rows.get(name, {}).items():
                gauge.add_metric(values, number)
            yield gauge


_GAUGES = {
    "keel_maintenance_nodes": ("Nodes that wait for maintenance or are in it.", ["stage"]),
    "keel_maintenance_waiting_nodes": ("Nodes that wait for maintenance, by what for.", ["reason"]),
    "keel_maintenance_budget_limit": ("How many nodes a budget lets be out of service.", ["budget"]),
    "keel_maintenance_budget_used": ("How many nodes count against a budget.", ["budget"]),
    "keel_maintenance_stage_seconds": ("How long a node's visit has been at its stage.", ["node", "stage"]),
    "keel_maintenance_problem": ("1 while a node is held, not back, or cannot be drained.", ["node", "reason"]),
}


def _rows(decision: Decision, now: datetime) -> dict[str, Mapping[tuple[str, ...], float]]:
    visits = decision.record.visits
    stages = {name: model.stage_of(each) for name, each in visits.items()}
    counts = Counter(stage for stage, _ in stages.values()) + Counter(Waiting=len(decision.waiting))
    problems = {name: each.reason for name, each in decision.waiting.items() if name in decision.record.backoffs}
    problems |= {name: each.reason for name, each in visits.items()}
    return {
        "keel_maintenance_nodes": {(str(stage),): counts[stage] for stage in (*Stage, "Waiting")},
        "keel_maintenance_waiting_nodes": Counter((each.reason,) for each in decision.waiting.values()),
        "keel_maintenance_budget_limit": {(str(index),): each.limit for index, each in enumerate(decision.budgets)},
        "keel_maintenance_budget_used": {
            (str(index),): len(each.unavailable) for index, each in enumerate(decision.budgets)
        },
        "keel_maintenance_stage_seconds": {
            (name, stage): max(0, (now - since).total_seconds()) for name, (stage, since) in stages.items()
        },
        "keel_maintenance_problem": {each: 1 for each in problems.items() if each[1] in model.PROBLEMS},
    }
