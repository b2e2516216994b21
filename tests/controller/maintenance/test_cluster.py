"""Visits by the real controller, under its shipped rights, with real PodDisruptionBudgets."""

import contextlib
import functools
from datetime import UTC, datetime, timedelta

import pytest

from tests.bed import agents, controllers, wait, workloads
from tests.controller.maintenance.support import KEELCONFIGS, MARKS, Visiting
from tests.controller.reporting import Reporting
from tests.controller.support import DOWN, KEEL, READY

# The controller's own node goes last. Any other may go as soon as the delay after its own requests has ended.
FLAGS = "--status-interval=100ms", "--maintenance-delay=300ms", "--lease-retry-period=200ms", "--node-name=b"
TAINT = {"key": "keel.tlspu.io/unconfigured", "effect": "NoSchedule"}
CLOSED = {"start": f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}", "duration": "1h", "timeZone": "UTC"}
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def running(plane, tmp_path_factory):
    controller = controllers.Controller(plane, tmp_path_factory.mktemp("controller"), *FLAGS)
    workloads.allow_maintenance(plane)
    with workloads.running(plane) as pods, contextlib.closing(controller):
        yield controller.start(), pods


@pytest.fixture
def controller(running):
    return running[0]


@pytest.fixture
def fleet(plane, running):
    fleet = Visiting(plane, running[1])
    fleet.enable()
    fleet.add_nodes("a", "b")
    yield fleet
    fleet.clear()


def stuck_in_its_drain(fleet):
    fleet.workloads.pod("default", "db", "a")
    fleet.workloads.budget("default", "never", "db", minAvailable=1)
    fleet.add_config("x")
    fleet.request("a", "x")
    fleet.accept("a")
    wait.until(lambda: "never" in fleet.visits()["a"].get("message", ""), "the drain to meet the budget")
    assert fleet.is_cordoned("a")


def test_two_configs_with_a_budget_of_one_each_cost_each_node_one_drain(fleet, controller):
    evictions = controller.metrics()["keel_maintenance_evictions_total",]
    for name in "ab":
        fleet.workloads.pod("default", f"web-{name}", name)
    for name in "xy":
        fleet.add_config(name, rollout={"maxUnavailable": 1})
    for name in "ab":
        fleet.request(name, "x", "y")
    assert "a is in maintenance" in fleet.condition("x", "Reconciling", "BudgetFull")
    assert (fleet.granted("a"), fleet.is_cordoned("a")) == ([], False)
    for name, other in ("ab", "ba"):
        assert fleet.drained(name)["cordoned"]
        assert (fleet.workloads.on(name), fleet.is_cordoned(name), fleet.is_cordoned(other)) == ([], True, False)
        assert controller.metrics()["keel_maintenance_budget_used", "0"] == 1
        fleet.done(name)
    fleet.wait_for("y", "Applied", "2/2")
    fleet.wait_for_end("b")
    assert controller.metrics()["keel_maintenance_evictions_total",] == evictions + 2
    assert fleet.events("a") == ["MaintenanceOffered", "Draining", "MaintenanceStarted", "MaintenanceEnded"]
    assert (fleet.marks("a"), fleet.is_cordoned("b")) == (set(), False)


@slow
def test_an_admins_cordon_fills_the_budget_and_outlasts_a_visit_that_is_asked_for(fleet):
    fleet.patch_node("a", {"spec": {"unschedulable": True}})
    fleet.add_config("x")
    fleet.request("b", "x")
    assert "a is cordoned" in fleet.condition("x", "Reconciling", "BudgetFull")
    fleet.request("a", "x")
    fleet.condition("x", "Reconciling", "CordonedByOthers")
    fleet.patch_node("a", {"metadata": {"annotations": {"keel.tlspu.io/maintenance-now": "1"}}})
    fleet.drained("a")
    fleet.done("a")
    fleet.wait_for_end("a")
    assert (fleet.is_cordoned("a"), fleet.marks("a"), fleet.visits()) == (True, set(), {})


@slow
@pytest.mark.parametrize("drained", [False, True])
def test_a_deleted_node_frees_its_slot_and_is_a_failure_only_once_drained(fleet, drained):
    fleet.add_config("x")
    for name in "ab":
        fleet.request(name, "x")
    fleet.add_nodes("c")
    fleet.drained("a") if drained else fleet.wait_for_stage("a", "Offered")
    fleet.plane.request("DELETE", "/api/v1/nodes/a")
    fleet.wait_for_end("a")
    if drained:
        assert "a: NodeDeleted" in fleet.condition("x", "Stalled", "RolloutStalled")
        assert fleet.visits() == {}
    else:
        fleet.wait_for_stage("b", "Offered")


@slow
def test_a_node_that_is_late_from_its_reboot_is_reported_and_uncordoned_only_in_its_new_boot(fleet, controller):
    fleet.enable(rebootTimeout="500ms")
    daemon = fleet.workloads.pod("default", "cni", "a", owner="DaemonSet")
    fleet.add_config("x")
    fleet.request("a", "x")
    fleet.drained("a")
    fleet.answer("a", "Rebooting")
    fleet.patch_node("a", {"status": DOWN})
    fleet.workloads.set_status(daemon, **workloads.readiness(False))
    fleet.condition("x", "Stalled", "NodeNotBack")
    assert controller.metrics()["keel_maintenance_problem", "a", "NodeNotBack"] == 1
    controller.stop()
    fleet.patch_node("a", {"status": READY})
    fleet.done("a", bootID="second")
    controller.start()
    wait.until(lambda: "new boot" in fleet.visits()["a"].get("message", ""), "the wait for the boot")
    fleet.patch_node("a", {"status": {"nodeInfo": {"bootID": "second"}}})
    wait.until(lambda: "cni" in fleet.visits()["a"].get("message", ""), "the wait for the daemon")
    assert fleet.is_cordoned("a")
    fleet.workloads.set_status(daemon, **workloads.readiness(True))
    fleet.wait_for("x", "Progressing", "1/2")
    fleet.wait_for_end("a")
    assert not fleet.is_cordoned("a")


@slow
def test_the_autoscalers_are_kept_off_until_the_soak_ends_and_an_earlier_mark_stays(fleet):
    fleet.enable(soak="1h")
    fleet.patch_node("a", {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}})
    fleet.add_config("x")
    fleet.request("a", "x")
    fleet.drained("a")
    fleet.done("a")
    wait.until(lambda: fleet.visits()["a"].get("soakingSince"), "the soak")
    assert (fleet.marks("a") >= MARKS, fleet.is_cordoned("a")) == (True, False)
    fleet.enable(soak="0s")
    fleet.wait_for_end("a")
    assert fleet.marks("a") == {"karpenter.sh/do-not-disrupt"}


@slow
def test_a_new_node_reboots_behind_its_taint_with_no_window_slot_or_cordon(fleet, controller):
    fleet.enable(windows=[CLOSED])
    fleet.add_config("x", requiredForScheduling=True)
    fleet.add_config("y")
    fleet.add_nodes("new", taints=[TAINT])
    fleet.request("new", "x", "y", slot=False)
    assert not fleet.drained("new")["cordoned"]
    fleet.patch_node("new", {"status": DOWN})
    fleet.report("x", "new", maintenance=None)
    fleet.request("a", "x")
    fleet.condition("x", "Reconciling", "AwaitingWindow")
    fleet.enable()
    fleet.wait_for_stage("a", "Offered")
    assert (TAINT in fleet.node("new")["spec"]["taints"], fleet.is_cordoned("new")) == (True, False)
    fleet.done("new")
    wait.until(lambda: TAINT not in fleet.node("new")["spec"].get("taints", ()), "the taint to go")


@slow
def test_deleting_the_config_in_mid_drain_leaves_no_cordon(fleet):
    stuck_in_its_drain(fleet)
    fleet.plane.request("DELETE", f"{fleet.configs}/x")
    fleet.wait_for_end("a")
    assert (fleet.is_cordoned("a"), fleet.marks("a"), fleet.workloads.on("a")) == (False, set(), ["db"])


@slow
def test_a_controller_that_finds_no_config_and_no_keelconfig_still_lifts_its_cordon(fleet, controller):
    stuck_in_its_drain(fleet)
    controller.stop()
    for collection in (fleet.configs, KEELCONFIGS):
        fleet.plane.request("DELETE", collection)
    controller.start()
    fleet.wait_for_end("a")
    assert (fleet.is_cordoned("a"), fleet.marks("a")) == (False, set())


@slow
def test_deleting_the_record_frees_no_slot_and_strands_no_cordon(fleet):
    fleet.enable(budgets=[{"maxUnavailable": 2}])
    stuck_in_its_drain(fleet)
    fleet.request("b", "x")
    fleet.drained("b")
    fleet.plane.request("DELETE", f"{KEEL}/clustermaintenances/cluster")
    fleet.answer("b", "Rebooting")
    wait.until(lambda: fleet.visits().get("b", {}).get("agentStage") == "Rebooting", "the visits to be found again")
    assert (sorted(fleet.visits()), fleet.is_cordoned("b"), fleet.granted("a")) == (["a", "b"], True, [])
    fleet.plane.request("DELETE", "/api/v1/namespaces/default/pods/db", {"gracePeriodSeconds": 0})
    fleet.wait_for_stage("a", "Drained")
    for name in "ab":
        fleet.done(name)
    for name in "ab":
        fleet.wait_for_end(name)
        assert (fleet.is_cordoned(name), fleet.marks(name)) == (False, set())


@slow
def test_a_drained_node_that_is_uncordoned_and_cordoned_again_begins_no_work_and_keeps_that_cordon(fleet):
    fleet.add_config("x")
    fleet.request("a", "x")
    assert "notAfter" not in fleet.drained("a")
    fleet.patch_node("a", {"spec": {"unschedulable": None}})
    wait.until(lambda: fleet.admission("a")["visit"].get("notAfter"), "the offer to run out")
    fleet.patch_node("a", {"spec": {"unschedulable": True}})
    fleet.done("a", reason="WindowClosed")
    fleet.wait_for_end("a")
    assert (fleet.is_cordoned("a"), fleet.marks("a")) == (True, set())


@slow
def test_a_node_that_is_uncordoned_in_mid_drain_gets_no_grant(fleet):
    stuck_in_its_drain(fleet)
    fleet.patch_node("a", {"spec": {"unschedulable": None}})
    fleet.plane.request("DELETE", "/api/v1/namespaces/default/pods/db", {"gracePeriodSeconds": 0})
    fleet.wait_for_end("a")
    assert (fleet.granted("a"), fleet.is_cordoned("a"), fleet.marks("a")) == ([], False, set())
    assert "MaintenanceStarted" not in fleet.events("a")


@slow
def test_a_budget_that_never_allows_an_eviction_is_named_and_another_node_goes(fleet):
    stuck_in_its_drain(fleet)
    fleet.request("b", "x")
    fleet.enable(drain={"timeout": "1s"})
    fleet.wait_for_stage("b", "Offered")
    fleet.request("a", "x")
    message = fleet.condition("x", "Reconciling", "DrainBlocked")
    assert "default/db" in message
    assert "never" in message
    assert (fleet.is_cordoned("a"), fleet.granted("a"), fleet.workloads.on("a")) == (False, [], ["db"])


def blocked_before_the_cordon(fleet):
    version = fleet.node("a")["metadata"]["resourceVersion"]
    fleet.add_config("x")
    fleet.request("a", "x")
    fleet.accept("a")
    fleet.wait_for_end("a")
    fleet.request("a", "x")
    message = fleet.condition("x", "Reconciling", "DrainBlocked")
    assert (fleet.node("a")["metadata"]["resourceVersion"], fleet.granted("a")) == (version, [])
    assert fleet.workloads.on("a") == ["db"]
    return message


@slow
def test_two_budgets_on_one_pod_block_before_the_cordon(fleet):
    fleet.workloads.pod("default", "db", "a")
    for name in ("one", "two"):
        fleet.workloads.budget("default", name, "db", minAvailable=0)
    message = blocked_before_the_cordon(fleet)
    assert all(each in message for each in ("default/db", "one", "two"))


@contextlib.contextmanager
def without_the_right(plane, verb, resource, **more):
    url = "/apis/rbac.authorization.k8s.io/v1/clusterroles/keel-controller-maintenance"
    rules, name = plane.request("GET", url)["rules"], "/".join(filter(None, [resource, more.get("subresource")]))
    is_allowed = functools.partial(agents.is_allowed, plane, controllers.ACCOUNT, verb=verb, resource=resource, **more)
    plane.request("PATCH", url, {"rules": [each for each in rules if name not in each["resources"]]})
    try:
        wait.until(lambda: not is_allowed(), "the right to go")
        yield
    finally:
        plane.request("PATCH", url, {"rules": rules})
        wait.until(is_allowed, "the right to return")


@slow
def test_a_missing_right_to_evict_is_named_before_the_cordon(fleet):
    fleet.workloads.pod("default", "db", "a")
    with without_the_right(fleet.plane, "create", "pods", subresource="eviction"):
        assert "pods/eviction" in blocked_before_the_cordon(fleet)


@slow
def test_without_its_rights_or_its_settings_nothing_changes_and_the_status_says_what_to_enable(fleet, controller):
    with without_the_right(fleet.plane, "list", "clustermaintenances", group="keel.tlspu.io"):
        controller.stop()
        fleet.plane.request("DELETE", KEELCONFIGS)
        logged = len(controller.logged())
        controller.start()
        fleet.add_config("x")
        fleet.request("a", "x")
        message = fleet.condition("x", "Stalled", "MaintenanceOff")
        assert all(each in message for each in ("spec.maintenance", "maintenance.enabled", "components/maintenance"))
        assert {each["level"] for each in controller.logged()[logged:]} == {"info"}
        assert fleet.admission("a") == {}
    fleet.enable()
    fleet.wait_for_stage("a", "Offered")


@slow
def test_the_only_node_waits_until_its_drain_is_skipped(fleet, controller):
    fleet.plane.request("DELETE", "/api/v1/nodes/b")
    fleet.workloads.pod("default", "dns", "a")
    fleet.workloads.budget("default", "dns", minAvailable=1)
    fleet.add_config("x")
    fleet.request("a", "x")
    assert "drain.skip" in fleet.condition("x", "Stalled", "SingleNode")
    controller.stop()
    written = len(controller.writes("default/x"))
    controller.start().wait_for_log("started leading")
    fleet.catch_up()
    assert len(controller.writes("default/x")) == written, "the conditions flapped under a new leader"
    fleet.enable(drain={"skip": True})
    assert not fleet.drained("a")["cordoned"]
    assert (fleet.is_cordoned("a"), fleet.workloads.on("a")) == (False, ["dns"])


@slow
def test_the_grant_waits_for_the_volumes_to_be_unmounted(fleet):
    fleet.patch_node("a", {"status": {"volumesInUse": ["kubernetes.io/csi/disk^1"]}})
    fleet.add_config("x")
    fleet.request("a", "x")
    fleet.accept("a")
    fleet.wait_to_hear("x", "disk^1")
    assert fleet.granted("a") == []
    fleet.patch_node("a", {"status": {"volumesInUse": None}})
    fleet.wait_for_stage("a", "Drained")


class VisitingWithReports(Visiting, Reporting):
    def report(self, name, node, **fields):
        stored = self.read(name)
        entry = {"lastResult": "success", "phase": "Applied", "revision": stored["status"]["revision"]} | fields
        self._store(stored, node, {key: value for key, value in entry.items() if value is not None})


@slow
def test_upgrades_that_are_asked_for_in_reports_leave_the_config_ready(fleet):
    reporting = VisitingWithReports(fleet.plane)
    reporting.uids = fleet.uids
    reporting.add_config("x")
    for name in "ab":
        reporting.report("x", name)
    ready = reporting.wait_for("x", "Applied", "2/2")
    applied = {"phase": "Applied", "reason": "UpgradesPending", "lastResult": "success", "revision": ready["revision"]}
    for name in "ab":
        reporting.request(name, "x", **applied)
    reporting.drained("a")
    reporting.catch_up()
    assert reporting.read("x")["status"]["conditions"] == ready["conditions"]
