"""The pieces of an agent that outlive a pass."""

import threading
from dataclasses import dataclass

from keel.agent.heartbeat import Heartbeat
from keel.agent.history import History
from keel.agent.inputs.configs import Configs
from keel.agent.inputs.drift import Drift
from keel.agent.inputs.node import NodeKeeper
from keel.agent.metrics import Metrics
from keel.agent.rollout.admissions import ClusterAdmissions
from keel.agent.spread import FleetSize
from keel.agent.status.events import Events
from keel.agent.status.publisher import Publisher
from keel.host.systemd import Systemd
from keel.kube.triggers import Triggers
from keel.schedule import Schedule
from keel.state.originals import Originals


@dataclass(frozen=True)
class Parts:
    node: NodeKeeper
    configs: Configs
    triggers: Triggers
    publisher: Publisher
    events: Events
    metrics: Metrics
    history: History
    heartbeat: Heartbeat
    drift: Drift
    admissions: ClusterAdmissions
    originals: Originals
    fleet_size: FleetSize
    schedule: Schedule
    systemd: Systemd
    stopping: threading.Event
