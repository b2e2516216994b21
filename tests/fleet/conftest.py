import time
import types

import pytest

from keel.fleet.status import poll
from tests.fleet import support


@pytest.fixture
def fleet(control_plane, namespace):
    made = support.Fleet(control_plane, namespace)
    yield made
    control_plane.request("DELETE", made.configs)
    for node in made.nodes:
        control_plane.request("DELETE", f"/api/v1/nodes/{node}")


@pytest.fixture
def meanwhile(monkeypatch):
    """Return a function that queues steps. A command that waits takes one in place of each pause."""
    steps = []

    def pause(_):
        assert steps, "the command is still waiting"
        steps.pop(0)()

    monkeypatch.setattr(poll, "time", types.SimpleNamespace(monotonic=time.monotonic, sleep=pause))
    yield lambda *more: steps.extend(more)
    assert not steps, "the command stopped waiting too soon"
