"""A real agent on a host that really reboots. The test is the controller, so that it can stop at any stage."""

import json
import textwrap

import pytest

from tests import samples
from tests.bed import controlplane, machines, needs, wait, workloads

pytestmark = pytest.mark.slow

ADMISSIONS = "/apis/keel.tlspu.io/v1/nodeadmissions"
APPLIED = {"phase": "Applied", "lastResult": "success"}


class Node:
    def __init__(self, machine):
        self.machine, self.agent, self.host = machine, machine.agent, machine.host
        self.plane, self.url = self.agent.plane, f"{ADMISSIONS}/{machine.agent.node}"
        self.ticket = ""

    def until(self, condition, what):
        return wait.until(lambda: not self.machine.come_back() and condition(), what, timeout=180)

    def entry(self, name, **fields):
        """Wait for an entry with these fields. None stands for a field that is absent."""

        def matching():
            found = self.agent.entry(name)
            return found if found and all(found.get(key) == value for key, value in fields.items()) else None

        return self.until(matching, f"{name} to report {fields}")

    def request(self, name):
        def asking():
            found = self.agent.entry(name) or {}
            is_new = found.get("maintenance", {}).get("requested") not in (None, self.ticket)
            return found if is_new and found["rollout"]["requested"] else None

        return self.until(asking, f"{name} to ask for maintenance")

    def answer(self, stage):
        def matching():
            found = self.plane.request("GET", self.url).get("status", {}).get("visit", {})
            return found if (found.get("ticket"), found.get("stage")) == (self.ticket, stage) else None

        return self.until(matching, f"the answer {stage}")

    def offer(self, *names):
        [self.ticket] = {self.request(name)["maintenance"]["requested"] for name in names}
        self.say(stage="Offered", disruption="Reboot", cordoned=False, notAfter=None, rebootTimeout="15m")
        self.answer("Accepted")

    def say(self, **visit):
        self.plane.request("PATCH", self.url, {"spec": {"visit": {"ticket": self.ticket, **visit}}})

    def cordon(self, value=True):
        self.agent.patch_node({"spec": {"unschedulable": value}})

    def grant(self, *names):
        grants = {
            self.agent.stored(name)["metadata"]["uid"]: {
                "config": f"{self.agent.namespace}/{name}",
                "ticket": self.agent.entry(name)["rollout"]["requested"],
            }
            for name in names
        }
        self.plane.request("PATCH", self.url, {"spec": {"grants": grants}})
        return [each["ticket"] for each in grants.values()]

    def admit(self, *names, **visit):
        self.offer(*names)
        self.cordon()
        tickets = self.grant(*names)
        self.say(stage="Drained", cordoned=True, **visit)
        return tickets

    def text(self, name):
        file = self.host.root / name
        return file.read_text() if file.exists() else None

    def add_role(self, name, tasks):
        (self.agent.roles / name / "tasks").mkdir(parents=True)
        (self.agent.roles / name / "meta").mkdir()
        (self.agent.roles / name / "meta/keel.yml").write_text("version: 1\ngather_facts: false\n")
        (self.agent.roles / name / "tasks/main.yml").write_text(textwrap.dedent(tasks))
        self.agent.stop()
        self.agent.start(ready=False)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, debian_root):
    needs.control_plane()
    with controlplane.running() as plane:
        plane.install_crds()
        plane.kubectl("create", "namespace", "keel-system")
        workloads.allow_maintenance(plane)
        settings = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "spec": {"maintenance": {}}}
        plane.apply(settings | {"metadata": {"name": "site", "namespace": "keel-system"}})
        plane.request("POST", ADMISSIONS, settings | {"kind": "NodeAdmission", "metadata": {"name": "one"}, "spec": {}})
        with machines.running(plane, plane.create_namespace(), tmp_path_factory.mktemp("one"), "one") as machine:
            yield Node(machine)


@pytest.fixture
def node(shared):
    shared.machine.boots = 1
    yield shared
    shared.plane.kubectl("delete", "nodeconfigs", "--all", "--namespace", shared.agent.namespace, "--wait=false")
    shared.plane.request("PATCH", shared.url, {"spec": {"grants": None, "visit": None}})
    shared.cordon(False)
    stored = shared.host.root / "var/lib/keel/maintenance/visit.json"
    shared.until(lambda: not json.loads(stored.read_text())["requests"], "the requests to go")


def test_five_configs_share_one_reboot_and_are_verified_after_it(node):
    names = ["a", "b", "c", "d", "e"]
    check = {"command": "cat /proc/sys/kernel/random/boot_id >>/checked"}
    node.agent.create_file("a", disruption="Reboot", healthCheck=check)
    node.agent.create_file("b", disruption="Reboot", dependsOn=[{"name": "a"}])
    node.agent.create_file("c", disruption="Reboot", dependsOn=[{"name": "b"}])
    node.agent.create_file("d", disruption="Drain")
    node.agent.create_file("e", disruption="InPlace")
    node.agent.create_file("plain", dependsOn=[{"name": "c"}])
    assert node.request("c")["maintenance"]["after"] == [f"{node.agent.namespace}/b"]
    node.offer(*names)
    assert node.entry("a", reason="Draining")["phase"] == "Waiting"
    node.cordon()
    tickets = node.grant(*names)
    node.agent.kill()  # The tickets outlive it, and a grant alone lets nothing run.
    node.agent.start(ready=False)
    node.agent.catch_up()
    assert [node.text(name) for name in names] == [None] * 5

    node.say(stage="Drained", cordoned=True)
    done = node.answer("Done")

    assert (done["reason"], done["bootID"], node.machine.boots) == ("", node.machine.boot_id(), 2)
    assert node.text("checked").split() == [node.machine.boot_id()]
    for name, ticket in zip(names, tickets, strict=True):
        assert node.entry(name, maintenance=None, rebootPending=None, **APPLIED)["rollout"]["used"] == ticket
    assert node.agent.entry("a")["reason"] == "Rebooted"
    node.entry("plain", **APPLIED)
    assert all(each["result"] == "success" for name in (*names, "plain") for each in node.agent.runs(name))
    assert len(node.agent.runs("plain")) == 1


def test_a_config_that_would_change_nothing_asks_for_nothing_and_drift_gets_one_visit_a_day(node):
    node.agent.create_file("same", driftPolicy="Immediate")
    node.entry("same", **APPLIED)
    node.agent.edit("same", disruption="Drain")
    assert "maintenance" not in node.entry("same", observedGeneration=2, **APPLIED)

    (node.host.root / "same").write_text("drift")
    assert node.request("same")["phase"] == "Drifted"
    assert node.text("same") == "drift"
    node.admit("same")
    node.entry("same", maintenance=None, **APPLIED)
    assert (node.text("same"), node.machine.boots) == ("text", 1)

    (node.host.root / "same").write_text("again")
    node.entry("same", phase="Drifted", reason="Contested", maintenance=None)
    node.agent.request_run("same")
    node.request("same")
    assert node.text("same") == "again"


@pytest.mark.parametrize(
    ("offer", "reason"),
    [
        pytest.param({}, "Uncordoned", id="uncordoned"),
        pytest.param({"notAfter": "2020-01-01T00:00:00Z"}, "WindowClosed", id="window-closed"),
    ],
)
def test_no_work_begins_on_a_node_that_is_back_in_service_or_after_the_window(node, offer, reason):
    node.agent.create_file("late", disruption="Reboot")
    node.offer("late")
    [ticket] = node.grant("late")
    node.cordon(bool(offer))
    node.say(stage="Drained", cordoned=True, **offer)

    assert node.answer("Done")["reason"] == reason
    asked = node.request("late")["rollout"]
    assert (asked["returned"], node.text("late"), node.machine.boots) == (ticket, None, 1)


def test_a_change_that_is_unhealthy_after_its_reboot_holds_the_node_until_a_correction_joins(node):
    check = {"command": "grep -q good /held", "timeout": "1s"}
    node.agent.create_file("held", "bad", disruption="Reboot", healthCheck=check)
    [ticket] = node.admit("held")

    assert "health check" in node.answer("Held")["message"]
    node.until(lambda: node.entry("held", reason="HealthCheckFailed")["rollout"]["used"] == ticket, "the answer")
    failures = len(node.agent.runs("held"))
    node.until(lambda: len(node.agent.runs("held")) > failures, "a retry")
    assert node.machine.boots == 2

    node.agent.edit("held", params={"content": "good"})
    node.until(lambda: node.agent.entry("held")["rollout"]["requested"], "the correction's request")
    assert node.text("held") == "bad"
    node.grant("held")
    assert node.answer("Done")["reason"] == ""
    node.entry("held", maintenance=None, **APPLIED)
    assert (node.text("held"), node.machine.boots) == ("good", 3)


def test_a_role_that_changes_something_in_every_run_gets_one_reboot_and_then_asks_no_more(node):
    node.add_role("restless", "- ansible.builtin.file: {path: /restless, state: touch}")
    node.agent.create("restless", type="restless", params={}, disruption="Reboot")
    node.admit("restless")

    assert node.answer("Done")["reason"] == "NotConverged"
    runs = len(node.agent.runs("restless"))
    node.until(lambda: len(node.agent.runs("restless")) > runs, "another check")
    node.entry("restless", phase="Failed", reason="NotConverged", maintenance=None)
    assert node.machine.boots == 2


def test_a_roles_reboot_task_ends_the_role_and_it_goes_on_after_the_boot(node):
    tasks = """
        - ansible.builtin.copy: {dest: /before, content: x}
        - ansible.builtin.reboot:
        - ansible.builtin.shell: cat /proc/sys/kernel/random/boot_id >/after
          args: {creates: /after}
    """
    node.add_role("rebooting", tasks)
    node.agent.create("task", type="rebooting", params={}, disruption="RebootIfNeeded")
    node.admit("task")

    assert node.answer("Done")["reason"] == ""
    assert (node.text("after").strip(), node.machine.boots) == (node.machine.boot_id(), 2)
    request = node.agent.request_run("task")
    node.entry("task", runRequestedAt=request, maintenance=None, **APPLIED)


def test_a_reboot_waits_for_the_package_manager_and_fails_at_its_timeout(node):
    node.host.run("systemd-run", "--unit=keel-package.service", "sleep", "infinity")
    node.agent.create_file("stuck", disruption="Reboot")
    node.admit("stuck", rebootTimeout="4s")

    assert node.answer("Held")["reason"] == "RebootFailed"
    failed = node.entry("stuck", phase="Failed", reason="RebootFailed", rebootPending=True)
    assert ("keel-package.service" in failed["message"], node.machine.boots) == (True, 1)

    node.host.run("systemctl", "reboot", check=False)  # Anyone's reboot will do.
    assert node.answer("Done")["reason"] == ""
    node.entry("stuck", rebootPending=None, **APPLIED)


def test_steps_that_fail_on_a_drained_node_are_rolled_back_there_and_do_not_hold_it(node):
    node.host.add_unit("shipper", samples.KEEP_RUNNING)
    invocation = node.host.invocation_id("shipper")
    steps = [{"name": name, "type": "file", "params": {"path": f"/{name}", "content": "x"}} for name in ("one", "two")]
    guarded = {"services": ["shipper"], "healthCheck": {"command": "test ! -e /two", "timeout": "1s"}}
    node.agent.create(
        "undone-steps", type="", params={}, steps=steps, disruption="Drain", onFailureStrategy="rollback", **guarded
    )
    node.request("undone-steps")
    assert (node.text("one"), node.host.invocation_id("shipper")) == (None, invocation)
    [ticket] = node.admit("undone-steps")

    assert node.answer("Done")["reason"] == "HealthCheckFailed"
    assert node.entry("undone-steps", phase="RolledBack", maintenance=None)["rollout"]["used"] == ticket
    assert (node.text("one"), node.text("two"), node.machine.boots) == (None, None, 1)


def test_a_revert_waits_for_a_visit_of_its_own(node):
    node.agent.create_file("undone", deletionPolicy="Revert")
    node.entry("undone", **APPLIED)
    url = f"/apis/keel.tlspu.io/v1/namespaces/{node.agent.namespace}/nodeconfigs/undone"
    held = {"metadata": {"finalizers": ["keel.tlspu.io/revert"]}, "spec": {"disruption": "Reboot"}}
    node.plane.request("PATCH", url, held)
    node.agent.delete("undone")
    try:
        assert (node.request("undone")["phase"], node.text("undone")) == ("Waiting", "text")
        node.admit("undone")
        node.entry("undone", phase="Reverted", rebootPending=None, maintenance=None)
        assert (node.text("undone"), node.machine.boots) == (None, 2)
    finally:
        node.plane.request("PATCH", url, {"metadata": {"finalizers": None}})
