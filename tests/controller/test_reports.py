"""Reports mode, with the real controller and the real commands."""

import contextlib
import json
import threading

import pytest

from keel.api.v1 import nodeconfig
from keel.controller import taint
from keel.controller.cache.caches import Caches
from keel.controller.status import modes, sample
from keel.controller.writing import NotYetError
from keel.fleet.status import poll
from keel.kube import client
from keel.kube.keelconfigs import Location
from tests.bed import controllers, wait
from tests.cli import running
from tests.controller import support
from tests.controller.reporting import RAN, Reporting
from tests.controller.support import FAILED, READY, Cluster

TAINTED = {"spec": {"taints": [{"key": nodeconfig.UNCONFIGURED_TAINT, "effect": "NoSchedule"}]}}


@pytest.fixture
def fleet(cluster):
    return Reporting(cluster.plane)


def is_tainted(fleet, node):
    return bool(fleet.plane.get("node", node)["spec"].get("taints"))


def status(fleet, *arguments):
    done = running.keel_here("status", *arguments, "--kubeconfig", fleet.plane.kubeconfig, "-n", "default", "-ojson")
    return json.loads(done.stdout)


def test_a_revision_takes_few_writes_failures_stay_small_and_departed_nodes_are_pruned(fleet, start, monkeypatch):
    nodes = [f"node-{index:02}" for index in range(42)]
    fleet.join(*nodes, status=READY)
    fleet.create("motd")
    fleet.report_all("motd", nodes, **FAILED | {"message": "x" * 512, "observedGeneration": 1})
    controller = start("--status-mode=reports")
    stored = fleet.wait_for("motd", "NodesFailed", "0/42")
    assert list(stored["nodes"]) == nodes[: sample.SIZE]
    assert len(json.dumps(stored)) < 12_000

    monkeypatch.setattr(poll, "MOST_NODES_LISTED", 41)
    sampled, whole = status(fleet, "motd", "--watch"), status(fleet, "motd", "--all-nodes")
    assert (sampled["sampled"], whole["sampled"], len(whole["nodes"])) == (True, False, 42)
    assert (sampled["summary"], sampled["nodes"]) == (whole["summary"], whole["nodes"][: sample.SIZE])
    with monkeypatch.context() as patched:  # Neither long list may be asked for.
        patched.delattr(poll.Poller, "nodes")
        patched.delattr(poll.entries, "read")
        assert status(fleet) == [sampled]

    for _ in range(2):
        fleet.plane.request("DELETE", f"/api/v1/nodes/{nodes.pop(0)}")
    wait.until(lambda: list(fleet.wait_for("motd", "NodesFailed", "0/40")["nodes"]) == nodes[:10], "a new sample")
    wait.until(lambda: len(fleet.list("nodereports")) == 40, "the reports of deleted Nodes to go")

    before = len(controller.writes("default/motd"))
    fleet.edit("motd", interval="1h")
    fleet.wait_for("motd", "Progressing", "0/40")
    fleet.report_all("motd", nodes)
    assert fleet.wait_for("motd", "Applied", "40/40")["nodes"] == {}
    assert len(controller.writes("default/motd")) - before <= 14

    fleet.plane.request("DELETE", f"/api/v1/nodes/{nodes[0]}")
    fleet.join(nodes[0])
    fleet.wait_for("motd", "Progressing", "39/40")


def test_a_rollout_the_taint_and_a_revert_go_by_reports(fleet, start):
    fleet.join("a", "b", status=READY)
    fleet.patch_node("b", TAINTED)
    fleet.create("motd", rollout={}, deletionPolicy="Revert", requiredForScheduling=True)
    start("--status-mode=reports")
    for reason, phase in (("Progressing", "Applied"), ("Reverting", "Reverted")):
        fleet.wait_for("motd", reason, "0/2")
        fleet.ask("motd", "a", "b")
        for node in "ab":
            fleet.wait_for_slot("motd", node)
            fleet.wait_to_hear("motd", f"Changing: {node}")
            assert is_tainted(fleet, "b") == (phase == "Applied")
            fleet.finish("motd", node, phase=phase)
        if phase == "Applied":
            revision = fleet.wait_for("motd", "Applied", "2/2")["revision"]
            assert [each["spec"]["revision"] for each in fleet.list("completedrevisions")] == [revision]
            wait.until(lambda: not is_tainted(fleet, "b"), "the taint to go")
            fleet.plane.request("DELETE", f"{fleet.configs}/motd")
    wait.until(lambda: not fleet.list("nodeconfigs"), "the finalizer to go")


class Stepped:
    """A controller that takes one step when it is told to, and whose watch of reports can be left behind."""

    def __init__(self, api, mode):
        location = Location("keel-system", chosen=False)
        self.caches = Caches(api, location, lambda _: None, needs_reports=mode.needs_reports)
        self.lift = lambda: taint.lift(api, self.caches, set)
        self._reconciler = support.worker(api, self.caches, mode).reconciler
        self.caches.start()
        self.caches.keelconfigs.load(threading.Event())
        wait.until(self.caches.are_current, "the caches")

    def step(self, fleet):
        """Judge the NodeConfig as it is now stored, and return its status."""
        version = fleet.read("motd")["metadata"]["resourceVersion"]
        wait.until(lambda: self.caches.config("default/motd").resource_version == version, "the NodeConfig")
        self._reconciler.reconcile(self.caches.config("default/motd"))
        return fleet.read("motd")["status"]

    def hear(self, *names):
        wait.until(lambda: sorted(self.caches.reports.all()) == list(names), f"the reports of {names}")


@pytest.fixture
def stepped(fleet):
    def make(mode):
        made = Stepped(api, modes.BY_NAME[mode])
        stack.callback(made.caches.stop)
        return made

    with contextlib.ExitStack() as stack:
        api = stack.enter_context(contextlib.closing(client.connect(controllers.shipped_kubeconfig(fleet.plane))))
        yield make


def write_to_status(fleet, node, **fields):
    Cluster.report(fleet, "motd", node, **RAN | fields)


def test_switching_to_reports_and_back_loses_no_entry(fleet, stepped):
    fleet.join("a", "b", "c")
    fleet.create("motd")
    old, new = stepped("nodes"), stepped("reports")
    old.step(fleet)
    for node in "abc":
        write_to_status(fleet, node, restartPending=True)
    fleet.report("motd", "a")
    fleet.report("motd", "b", restartPending=True)
    for each in (old, new):
        each.hear("a", "b")
    seen = old.step(fleet)
    assert (seen["appliedOfMatched"], list(seen["nodes"]), "statusMode" in seen) == ("1/3", ["a", "b", "c"], False)
    seen = new.step(fleet)
    assert (seen["appliedOfMatched"], list(seen["nodes"]), seen["statusMode"]) == ("1/3", ["c"], "reports")

    # One agent goes back and runs again before it deletes its report. The other's copy is trimmed before it does.
    write_to_status(fleet, "a", lastRunTime="2024-06-01T00:00:00Z")
    write_to_status(fleet, "b", restartPending=True)
    assert list(new.step(fleet)["nodes"]) == ["a", "c"]
    for node in "ab":
        fleet.withdraw(node)
    for each in (old, new):
        each.hear()
    assert new.step(fleet)["nodes"]["b"]["restartPending"]
    seen = old.step(fleet)
    assert (seen["appliedOfMatched"], list(seen["nodes"]), "statusMode" in seen) == ("1/3", ["a", "b", "c"], False)


def test_a_lagging_watch_of_reports_trims_nothing(fleet, stepped):
    fleet.join("a")
    fleet.create("motd")
    fleet.report("motd", "a", restartPending=True)
    controller = stepped("reports")
    controller.caches.reports.stop()
    write_to_status(fleet, "a", restartPending=True)
    fleet.withdraw("a")
    assert list(controller.step(fleet)["nodes"]) == ["a"]


def test_a_lagging_watch_of_reports_lifts_no_taint_completes_nothing_and_releases_nothing(fleet, stepped):
    fleet.join("a", status=READY)
    fleet.patch_node("a", TAINTED)
    fleet.create("motd", rollout={}, deletionPolicy="Revert", requiredForScheduling=True)
    controller = stepped("reports")

    def judged():
        with contextlib.suppress(NotYetError):
            status = controller.step(fleet)
            # The API server throttles the first watch of a kind while it fills its cache.
            return status.get("revision") and status["conditions"][0]["reason"] != "ControllerBlocked"

    wait.until(judged, "a status")
    controller.caches.reports.stop()
    write_to_status(fleet, "a")
    fleet.report("motd", "a", **FAILED)
    for act in (lambda: controller.step(fleet), controller.lift):
        with pytest.raises(NotYetError):
            act()
    assert (is_tainted(fleet, "a"), fleet.list("completedrevisions")) == (True, [])

    fleet.plane.request("PATCH", f"{fleet.configs}/motd/status", {"status": {"nodes": {"a": None}}})
    fleet.edit("motd", nodeSelector={"matchLabels": {"no": "node"}})
    fleet.plane.request("DELETE", f"{fleet.configs}/motd")
    with pytest.raises(NotYetError):
        controller.step(fleet)
    fleet.plane.request("PATCH", f"{fleet.configs}/motd", {"metadata": {"finalizers": None}})


def test_without_the_right_to_read_reports_only_reports_mode_is_unready(fleet):
    with contextlib.closing(client.connect(fleet.plane.user_kubeconfig("nobody"))) as api:
        location = Location("keel-system", chosen=False)
        old, new = (Caches(api, location, lambda _: None, needs_reports=mode).reports for mode in (False, True))
        for each in (old, new):
            each.start()
        wait.until(old.is_healthy, "nodes mode to do without")
        wait.until(lambda: "list nodereports" in new.unready(), "reports mode to say what it lacks")
        assert (old.outdated({}, []), new.is_healthy()) == (set(), False)
        for each in (old, new):
            each.stop()
