"""Real controllers whose wall clock is stepped. The API server keeps the true time."""

import contextlib
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.bed import controllers, wait
from tests.controller.support import KEEL, READY

pytestmark = pytest.mark.slow

SOAK_SECONDS = 5
PLANS = f"{KEEL}/namespaces/default/nodeplans"
# The kernel's clock is shared, so the step is made in the process: argv[1] is a file that holds it, in hours.
WITH_A_STEPPED_CLOCK = """
import datetime, pathlib, sys
import keel.controller.process
from keel.cli import main

hours, true = pathlib.Path(sys.argv.pop(1)), datetime.datetime

class Stepped(true):
    @classmethod
    def now(cls, tz=None):
        return true.now(tz) + datetime.timedelta(hours=int(hours.read_text()))

for name, module in list(sys.modules.items()):
    if name.startswith(("keel.controller", "keel.kube")) and getattr(module, "datetime", None) is true:
        module.datetime = Stepped
main.main()
"""


class SteppedController(controllers.Controller):
    def __init__(self, plane, directory):
        super().__init__(plane, directory, "--status-interval=100ms", "--lease-retry-period=200ms")
        self._hours = directory / "hours"
        self.step(0)

    def step(self, hours):
        (new := self._hours.with_suffix(".new")).write_text(str(hours))
        new.replace(self._hours)

    def _command(self, *arguments):
        return [sys.executable, "-c", WITH_A_STEPPED_CLOCK, self._hours, "controller", *arguments]


@pytest.fixture
def start(cluster, tmp_path_factory):
    def start_controller():
        controller = SteppedController(cluster.plane, tmp_path_factory.mktemp("controller"))
        return stack.enter_context(contextlib.closing(controller)).start()

    with contextlib.ExitStack() as stack:
        yield start_controller


@pytest.mark.parametrize("hours", [pytest.param(1, id="forwards"), pytest.param(-1, id="backwards")])
def test_a_soak_takes_its_time_under_one_leader_and_across_a_change_of_leader(cluster, start, hours):
    leader = start()
    wait.until(leader.is_leader, "a leader")
    start().step(hours)
    cluster.join("a", "b", "c", status=READY)
    cluster.create("motd", rollout={"soak": f"{SOAK_SECONDS}s"})
    cluster.wait_for("motd", "Progressing", "0/3")
    cluster.ask("motd", "a", "b", "c")
    cluster.wait_for_slot("motd", "a")

    def seconds_of_soak(node, following, disturb):
        began = time.monotonic()
        cluster.finish("motd", node)
        cluster.wait_to_hear("motd", f"Soaking for {SOAK_SECONDS}s: {node}.")
        disturb()
        cluster.patch_node("c", {"metadata": {"labels": {"wake": node}}})
        wait.until(lambda: cluster.changing("motd") == [following], "the soak to end", timeout=SOAK_SECONDS + 30)
        return time.monotonic() - began

    assert seconds_of_soak("a", "b", lambda: leader.step(hours)) >= SOAK_SECONDS
    leader.step(0)
    assert seconds_of_soak("b", "c", leader.stop) >= SOAK_SECONDS - 1


@pytest.mark.parametrize("hours", [pytest.param(1, id="forwards"), pytest.param(-1, id="backwards")])
def test_only_an_expired_plan_is_deleted_and_a_revision_begins_at_the_true_time(cluster, start, hours):
    start().step(hours)
    for name, seconds in (("awaited", 600), ("expired", 1)):
        body = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodePlan", "metadata": {"name": name}}
        cluster.plane.request("POST", PLANS, body | {"spec": {"ttlSeconds": seconds, "configs": []}})
    try:
        wait.until(lambda: [each["metadata"]["name"] for each in cluster.list("nodeplans")] == ["awaited"], "the sweep")
    finally:
        cluster.plane.request("DELETE", PLANS)

    cluster.create("motd")
    cluster.edit("motd", interval="1h")
    began = datetime.fromisoformat(cluster.wait_for("motd", "NoMatchingNodes", "0/0")["revisionTime"])
    assert abs(datetime.now(UTC) - began) < timedelta(minutes=5)
