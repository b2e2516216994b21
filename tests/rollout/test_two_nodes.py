"""The agents and the controller together. Each test has a NodeConfig of its own."""

import json
import os

import pytest

from tests import samples
from tests.bed import fleets, wait

pytestmark = pytest.mark.slow

TAINT = {"key": "keel.tlspu.io/unconfigured", "effect": "NoSchedule"}
# The first node takes the only slot, and keeps it.
ENDLESS_SOAK = {"soak": "1h", "canary": {"matchLabels": {"name": "first"}}}
NO_SOAK = ENDLESS_SOAK | {"soak": "0s"}
WAITING = {"phase": "Waiting", "reason": "AwaitingAdmission"}


@pytest.fixture(scope="module", params=["nodes", "reports"])
def shared_fleet(tmp_path_factory, request):
    with fleets.pair(tmp_path_factory.mktemp("fleet"), f"--status-mode={request.param}") as running:
        running.open_secrets()
        yield running


@pytest.fixture
def fleet(shared_fleet):
    yield shared_fleet
    for agent in shared_fleet.agents[2:]:
        shared_fleet.leave(agent)
    for each in shared_fleet.list("nodeconfigs"):
        shared_fleet.agents[0].delete(each["metadata"]["name"])


def store(fleet, kind, name, value):
    data = {"stringData" if kind == "Secret" else "data": {"value": value}}
    fleet.plane.apply(
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": fleet.namespace}} | data
    )
    return {"name": "value", f"{kind[0].lower()}{kind[1:]}KeyRef": {"name": name, "key": "value"}}


def taints(fleet, agent):
    return [each["key"] for each in fleet.plane.get("nodes", agent.node)["spec"].get("taints", ())]


def test_a_waiting_and_a_new_node_enforce_the_completed_revision_with_its_values(fleet):
    first, second = fleet.agents
    source = store(fleet, "ConfigMap", "site", "old")
    spec = {"valuesFrom": [source], "driftPolicy": "Immediate", "requiredForScheduling": True}
    first.create_file("site", "{{ .Values.value }}", rollout=NO_SOAK, **spec)
    fleet.wait_for_completion("site")
    first.edit("site", rollout=ENDLESS_SOAK)
    store(fleet, "ConfigMap", "site", "new")
    wait.until(lambda: fleet.contents("/site") == ["new", "old"], "the canary's change")
    assert "completed revision is enforced" in second.wait_for_entry("site", **WAITING)["message"]

    (second.root / "site").write_text("drift")
    wait.until(lambda: fleet.contents("/site") == ["new", "old"], "the repair")

    third = fleet.join("third", taints=[TAINT])
    third.wait_for_entry("site", lastResult="success", **WAITING)
    wait.until(lambda: TAINT["key"] not in taints(fleet, third), "the taint to go")
    assert fleet.contents("/site") == ["new", "old", "old"]

    first.edit("site", rollout=NO_SOAK)
    fleet.wait_for_completion("site")
    assert fleet.contents("/site") == ["new"] * 3


def test_plan_and_status_tell_of_every_node(fleet):
    first, _ = fleet.agents
    first.create_file("planned", "old")
    fleet.wait_for("planned", "Ready")
    proposed = samples.nodeconfig("planned", fleet.namespace, params={"path": "/planned", "content": "new"})

    plan = fleet.keel("plan", "-f", "-", stdin=json.dumps(proposed))
    status = fleet.keel("status", "planned", "-o", "json")

    assert (plan.returncode, plan.stderr, status.returncode) == (3, "", 0)
    assert all(word in plan.stdout for word in ("first", "second", "-old", "+new"))
    assert all(f'"{agent.node}"' in status.stdout for agent in fleet.agents)
    assert fleet.contents("/planned") == ["old", "old"]


def test_a_rotated_secret_rolls_out_and_a_node_that_waits_says_why_it_enforces_nothing(fleet):
    first, second = fleet.agents
    source = store(fleet, "Secret", "login", "hunter2")
    first.create_file("login", "{{ .Values.value }}", valuesFrom=[source], rollout=NO_SOAK)
    fleet.wait_for_completion("login")
    stored = json.dumps(fleet.list("completedrevisions"))
    assert not any(word in stored for word in ("hunter2", "aHVudGVyMg"))
    first.edit("login", rollout=ENDLESS_SOAK)
    store(fleet, "Secret", "login", "hunter3")
    wait.until(lambda: fleet.contents("/login") == ["hunter3", "hunter2"], "the canary's change")
    second.wait(lambda: "/login has changed" in second.entry("login")["message"], "the reason for the wait")
    second.catch_up()
    assert fleet.contents("/login") == ["hunter3", "hunter2"]


def test_new_facts_roll_out_like_a_new_revision(fleet):
    first, second = fleet.agents
    first.create_file("zone", '{{ index .Node.Labels "zone" }}', rollout=NO_SOAK)
    fleet.wait_for_completion("zone")
    first.create("sees-the-label", type="nothing", nodeSelector={"matchLabels": {"zone": "north"}})
    for agent in fleet.agents:
        agent.patch_node({"metadata": {"labels": {"zone": "north"}}})
        agent.wait_for_entry("sees-the-label")
    first.edit("zone", rollout=ENDLESS_SOAK)  # Any edit makes a run due, and this one keeps the revision.
    wait.until(lambda: sorted(fleet.contents("/zone")) == ["", "north"], "one node's change")
    waiting = second if fleet.contents("/zone")[0] else first
    waiting.wait_for_entry("zone", **WAITING)
    assert sorted(fleet.contents("/zone")) == ["", "north"]

    waiting.patch_node({"metadata": {"labels": {"zone": None}}})
    entry = waiting.wait_for_entry("zone", phase="Applied")
    assert entry["rollout"]["requested"] == ""


def test_nodes_that_are_labelled_later_are_not_new_and_wait_for_a_slot(fleet):
    first, second = fleet.agents
    first.patch_node({"metadata": {"labels": {"late": "true"}}})
    first.create_file("late", rollout=NO_SOAK, nodeSelector={"matchLabels": {"late": "true"}})
    fleet.wait_for_completion("late")
    third = fleet.join("latecomer")
    third.catch_up()
    first.edit("late", rollout={"soak": "1h", "canary": None})
    for agent in (second, third):
        agent.patch_node({"metadata": {"labels": {"late": "true"}}})
    wait.until(lambda: fleet.contents("/late").count("text") == 2, "one node's change")
    waiting = fleet.agents[fleet.contents("/late").index(None)]
    waiting.wait_for_entry("late", **WAITING)
    waiting.catch_up()
    assert fleet.contents("/late").count("text") == 2


def test_without_a_controller_nothing_is_admitted_and_what_was_applied_needs_no_admission(fleet):
    first, second = fleet.agents
    first.create_file("lone", "old")
    fleet.wait_for("lone", "Ready")
    fleet.controller.stop()
    try:
        generation = first.edit("lone", rollout=NO_SOAK)["metadata"]["generation"]
        for agent in fleet.agents:
            agent.wait_for_entry("lone", phase="Applied", observedGeneration=generation)
        first.edit("lone", params={"content": "new"})
        for agent in fleet.agents:
            assert "waits for a slot" in agent.wait_for_entry("lone", **WAITING)["message"]
        assert fleet.contents("/lone") == ["old", "old"]
        first.stop()  # Its ticket is then granted, with nobody to use it.
    finally:
        fleet.controller.start()
    ticket = first.entry("lone")["rollout"]["requested"]
    wait.until(lambda: ticket in json.dumps(fleet.list("nodeadmissions")), "the grant")
    first.start()
    fleet.wait_for_completion("lone")
    assert (fleet.contents("/lone"), first.entry("lone")["rollout"]["returned"]) == (["new", "new"], ticket)
    assert second.entry("lone")["rollout"]["returned"] == ""


def test_a_rolled_back_revision_is_left_alone_until_a_run_is_asked_for(fleet):
    first, _ = fleet.agents
    check = {"command": "test -e /healthy", "timeout": "1s"}
    first.create_file("fussy", rollout=NO_SOAK, healthCheck=check, onFailureStrategy="rollback", interval="1s")
    fleet.wait_for("fussy", "Stalled")
    for agent in fleet.agents:
        (agent.root / "healthy").touch()
    first.stop()
    first.start().catch_up()
    assert (len(first.causes("fussy")), fleet.contents("/fussy")) == (1, [None, None])

    assert fleet.keel("run", "fussy").returncode == 0
    fleet.wait_for_completion("fussy")
    assert fleet.contents("/fussy") == ["text", "text"]


def test_retries_take_a_slot_and_end_a_stall_once_the_cause_has_passed(fleet):
    first, _ = fleet.agents
    check = {"command": "test -e /cured", "timeout": "1ms"}
    first.create_file("flaky", rollout={"maxUnavailable": 1, "maxFailures": 1}, healthCheck=check, interval="1s")
    fleet.wait_for("flaky", "Stalled")
    fleet.controller.stop()
    try:
        for agent in fleet.agents:

            def waits(agent=agent):
                ticket = agent.entry("flaky")["rollout"]["requested"]
                return ticket and ticket not in json.dumps(fleet.list("nodeadmissions"))

            agent.wait(waits, "a request for a retry")
            (agent.root / "cured").touch()
        first.stop()
        first.start()
        for agent in fleet.agents:
            agent.catch_up()
            assert (agent.entry("flaky")["phase"], agent.entry("flaky")["reason"]) == ("Failed", "HealthCheckFailed")
        assert "exited with 1. Its retry waits for a slot." in fleet.keel("status", "flaky").stdout
    finally:
        fleet.controller.start()
    fleet.wait_for_completion("flaky")


def test_revert_brings_back_the_vendors_file_after_two_changes_and_an_agent_restart(fleet):
    first, _ = fleet.agents
    for agent in fleet.agents:
        (agent.root / "vendor").write_bytes(b"from the vendor\xff")
        (agent.root / "vendor").chmod(0o640)
        os.chown(agent.root / "vendor", 12, 34)
    for name in ("vendor", "fresh"):
        first.create(name, params={"path": f"/{name}", "content": "one", "mode": "0600", "owner": "0"})
        fleet.wait_for(name, "Ready")
        first.edit(name, params={"content": "two"}, deletionPolicy="Revert")
        fleet.wait_for(name, "Ready")
        first.wait(lambda name=name: first.stored(name)["metadata"].get("finalizers"), "the finalizer")
    first.stop()
    for name in ("vendor", "fresh"):
        first.delete(name)
    fleet.agents[1].wait_for_entry("vendor", phase="Reverted")
    assert (first.root / "vendor").read_text() == "two"
    first.start()
    for name in ("vendor", "fresh"):
        fleet.wait_until_gone(name)
    assert fleet.contents("/fresh") == [None, None]
    for agent in fleet.agents:
        found = (agent.root / "vendor").stat()
        assert (agent.root / "vendor").read_bytes() == b"from the vendor\xff"
        assert (found.st_mode & 0o7777, found.st_uid, found.st_gid) == (0o640, 12, 34)
        wait.until(lambda agent=agent: not backups(agent, b"from the vendor"), "the backups to go")


def backups(agent, content):
    files = (path for path in (agent.root / "var/lib/keel").rglob("*") if path.is_file())
    return [path for path in files if "vendor" in path.name or content in _read(path)]


def _read(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def test_a_revert_obeys_the_rollout_and_takes_dependents_first(fleet):
    first, second = fleet.agents
    first.create_file("base", deletionPolicy="Revert")
    first.create_file("upper", deletionPolicy="Revert", dependsOn=[{"name": "base"}], rollout=NO_SOAK)
    fleet.wait_for_completion("upper")
    first.edit("upper", rollout=ENDLESS_SOAK)
    for name in ("base", "upper"):
        first.delete(name)
    first.wait_for_entry("base", phase="Reverted")
    second.wait_for_entry("upper", **WAITING)
    assert "the revert of" in second.wait_for_entry("base", reason="DependencyNotReady")["message"]
    assert fleet.contents("/base") == fleet.contents("/upper") == [None, "text"]

    first.edit("upper", rollout=NO_SOAK)
    for name in ("upper", "base"):
        fleet.wait_until_gone(name)
    assert fleet.contents("/base") == fleet.contents("/upper") == [None, None]


def test_renaming_a_config_is_no_outage_and_the_new_owner_reverts_to_what_was_there_before_keel(fleet):
    first, _ = fleet.agents
    for agent in fleet.agents:
        (agent.root / "renamed").write_text("before Keel")
    spec = {"params": {"path": "/renamed", "content": "text"}, "deletionPolicy": "Revert"}
    first.create("old-name", **spec)
    fleet.wait_for("old-name", "Ready")
    written = [(agent.root / "renamed").stat().st_ctime_ns for agent in fleet.agents]
    first.delete("old-name")
    first.create("renamed", **spec)
    fleet.wait_until_gone("old-name")
    fleet.wait_for("renamed", "Ready")
    assert [(agent.root / "renamed").stat().st_ctime_ns for agent in fleet.agents] == written

    first.delete("renamed")
    fleet.wait_until_gone("renamed")
    assert fleet.contents("/renamed") == ["before Keel"] * 2


def test_a_node_that_waits_for_a_dependency_asks_for_no_slot(fleet):
    first, second = fleet.agents
    first.patch_node({"metadata": {"labels": {"lacking": "true"}}})
    first.create("needed", type="nothing", nodeSelector={"matchLabels": {"lacking": "true"}})
    first.wait_for_entry("needed")  # Until it has seen the label, nothing holds its dependent back.
    first.create_file("needy", dependsOn=[{"name": "needed"}], rollout={})
    second.wait_for_entry("needy", phase="Applied")
    assert first.wait_for_entry("needy", reason="DependencyNotReady")["rollout"]["requested"] == ""

    first.patch_node({"metadata": {"labels": {"lacking": None}}})
    fleet.wait_for_completion("needy")
    assert first.entry("needy")["rollout"]["returned"] == ""


def test_a_revert_leaves_the_file_to_a_new_owner_that_awaits_admission_and_a_malformed_config_waits_for_a_slot(fleet):
    first, second = fleet.agents
    for name in ("passed-on", "malformed"):
        first.create_file(name, deletionPolicy="Revert")
        fleet.wait_for(name, "Ready")
    nobody = {"canary": {"matchLabels": {"no": "node"}}}
    first.create("new-owner", params={"path": "/passed-on", "content": "text"}, rollout=nobody)
    first.edit("malformed", rollout=ENDLESS_SOAK, watchConfigMaps=[{"name": "Not a name"}])
    for name in ("passed-on", "malformed"):
        first.delete(name)
    fleet.wait_until_gone("passed-on")
    first.wait_for_entry("malformed", phase="Reverted")
    second.wait_for_entry("malformed", **WAITING)
    assert (fleet.contents("/passed-on"), fleet.contents("/malformed")) == (["text", "text"], [None, "text"])
    first.edit("malformed", deletionPolicy="Orphan")
    fleet.wait_until_gone("malformed")
