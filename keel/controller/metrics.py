"""The controller's own metrics."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from keel.api.progress import State
from keel.api.v1.noderollout import NodeRolloutSpec
from keel.api.v1.status import NodeConfigStatus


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
        for key, new_status in self.statuses().items() if leading else ():
            for state in State:
                nodes.add_metric([key, state.value], getattr(new_status.summary, state.value))
            for gauge, kind in ((ready, "Ready"), (stalled, "Stalled")):
                condition = new_status.condition(kind)
                gauge.add_metric([key], condition is not None and condition.status == "True")
        for record in self.records() if leading else ():
            soaking = sum(each.answered for each in record.slots.values())
            slots.add_metric([record.config, "changing"], len(record.slots) - soaking)
            slots.add_metric([record.config, "soaking"], soaking)
        yield from (nodes, ready, stalled, slots)
