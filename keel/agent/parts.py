"""The pieces of an agent that outlive a pass."""

import threading
from dataclasses import dataclass

from keel.agent.admissions import ClusterAdmissions
from keel.agent.configs import Configs
from keel.agent.drift import Drift
from keel.agent.events import Events
from keel.agent.history import History
from keel.agent.metrics import Metrics
from keel.agent.node import NodeKeeper
from keel.agent.publisher import Publisher
from keel.agent.spread import FleetSize
from keel.host.originals import Originals
from keel.host.systemd import Systemd
from keel.kube.triggers import Triggers
from keel.schedule import Schedule


@dataclass(frozen=True)
class Parts:
    node: NodeKeeper
    configs: Configs
    triggers: Triggers
    publisher: Publisher
    events: Events
    metrics: Metrics
    history: History
    drift: Drift
    admissions: ClusterAdmissions
    originals: Originals
    fleet_size: FleetSize
    schedule: Schedule
    systemd: Systemd
    stopping: threading.Event
