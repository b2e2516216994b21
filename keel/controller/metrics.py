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
    verdicts: Callable[[], Mapping[str, NodeConfigStatus]]
    ledgers: Callable[[], list[NodeRolloutSpec]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        leading = self.is_leader()
        yield GaugeMetricFamily("keel_controller_leader", "1 while this controller leads.", value=leading)
        nodes = GaugeMetricFamily("keel_nodeconfig_nodes", "Matching nodes, by state.", labels=["config", "state"])
        ready = GaugeMetricFamily("keel_nodeconfig_ready", "1 while the NodeConfig is Ready.", labels=["config"])
        stalled = GaugeMetricFamily("keel_nodeconfig_stalled", "1 while the NodeConfig is Stalled.", labels=["config"])
        places = GaugeMetricFamily("keel_rollout_places", "Places held in a rollout.", labels=["config", "state"])
        for key, verdict in self.verdicts().items() if leading else ():
            for state in State:
                nodes.add_metric([key, state.value], getattr(verdict.summary, state.value))
            for gauge, kind in ((ready, "Ready"), (stalled, "Stalled")):
                condition = verdict.condition(kind)
                gauge.add_metric([key], condition is not None and condition.status == "True")
        for ledger in self.ledgers() if leading else ():
            soaking = sum(each.answered for each in ledger.places.values())
            places.add_metric([ledger.config, "changing"], len(ledger.places) - soaking)
            places.add_metric([ledger.config, "soaking"], soaking)
        yield from (nodes, ready, stalled, places)
