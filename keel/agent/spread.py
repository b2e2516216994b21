"""Random waits that keep a large fleet from asking the API server all at once. A small one never waits.

The fleet's size is the largest summary.matched or status.nodes that the agent has fetched. No run waits for a write.
A write that frees a slot in a rollout does not wait, nor do those of a node that has the start-up taint.
"""

import random
from datetime import timedelta
from pathlib import Path

import structlog

from keel.errors import KeelError
from keel.kube.errors import ApiError
from keel.reconcile.select import decide
from keel.state import directory as state_directory
from keel.state import store
from keel.state.journal import Journal

SMALL_FLEET = 20
# What the whole fleet asks of the API server in a second.
READS = 1000
REPORT_WRITES = 200
STARTS = 100
# A write to status.nodes handles every node's entry, and writes that overlap make each other begin again.
STATUS_ENTRIES = 500

_LONGEST = timedelta(minutes=5)
_MOST_DOUBLINGS = 6  # About half a minute between attempts.

log = structlog.get_logger()


def window(nodes: int, rate: float) -> timedelta:
    return min(timedelta(seconds=max(0, nodes - SMALL_FLEET) / rate), _LONGEST)


def delay(nodes: int, rate: float) -> timedelta:
    return window(nodes, rate) * random.random()


def retry(failures: int, error: ApiError | None) -> timedelta:
    pause = decide.backoff(min(failures, _MOST_DOUBLINGS)) * random.uniform(0.5, 1)
    return pause + timedelta(seconds=error.retry_after if error else 0)


_FLEET = store.Format(1, lambda fields: min(int(fields["nodes"]), 1_000_000))


class FleetSize:
    """Stores the number of nodes on the host, since an agent has to know it before its first request."""

    def __init__(self, state_dir: Path) -> None:
        self._journal = Journal(state_dir)
        self._path = state_dir / "fleet.json"
        self._nodes = _FLEET.read_or(self._path, 0)

    def start_delay(self) -> timedelta:
        """Return a random wait before the start, or none if a change is open or a restart is pending."""
        records = (self._journal.read(key) for key in self._journal.configs())
        if self._nodes <= SMALL_FLEET or any(record and record.unfinished for record in records):
            return timedelta(0)
        return delay(self._nodes, STARTS)

    def note(self, nodes: int) -> None:
        if abs(nodes - self._nodes) <= max(SMALL_FLEET, self._nodes // 10):
            return
        try:
            with state_directory.lock(self._path.parent, cancelled=lambda: True) as held:  # Or else after a later pass.
                if held:
                    _FLEET.write(self._path, {"nodes": nodes})
                    self._nodes = nodes
        except KeelError as error:
            self._nodes = nodes
            log.warning("the fleet's size was not stored", message=error.message)
