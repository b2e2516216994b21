"""What an agent asks of the API server in each status mode, and the switch between them."""

import json

import pytest

from tests import samples
from tests.agent import rights
from tests.bed import agents, controlplane, needs

pytestmark = pytest.mark.slow

USER = "shipped-agent"
WRITES = ("create", "update", "patch", "delete")


@pytest.fixture(scope="module")
def audit_log(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "audit.log"


@pytest.fixture(scope="module")
def control_plane(audit_log):
    needs.control_plane()
    with controlplane.running(api_server_flags=controlplane.audit_flags(audit_log, [USER])) as plane:
        plane.install_crds()
        yield plane


@pytest.fixture
def requests_made(audit_log):
    """Return a function that gives the (verb, resource) of each request since its last call."""
    read = 0

    def since_last_time(*verbs):
        nonlocal read
        lines = audit_log.read_text().split("\n")[:-1] if audit_log.exists() else []
        found, read = [json.loads(line) for line in lines[read:]], len(lines)
        return [
            (each["verb"], each["objectRef"]["resource"])
            for each in found
            if each["verb"] in verbs and "objectRef" in each
        ]

    since_last_time()
    return since_last_time


def set_status(agent, name, status):
    url = f"/apis/keel.tlspu.io/v1/namespaces/{agent.namespace}/nodeconfigs/{name}/status"
    return agent.plane.request("PATCH", url, {"status": status})


def test_other_nodes_writes_cost_no_request_and_an_edit_costs_one_read_and_one_write(agent, requests_made):
    agent.create("broken", type="nothing", onFailureStrategy="rollback", suspend=True)
    agent.wait_for_entry("broken", reason="Suspended")
    # A write can be read before it is in the audit log.
    agent.wait(lambda: ("patch", "nodeconfigs") in requests_made("patch"), "the first write to be audited")
    for number in range(3):
        stored = set_status(agent, "broken", {"nodes": {f"other-{number}": {"reason": "Theirs"}}})
    set_status(agent, "broken", {"summary": {"matched": 4}, "observedGeneration": 77})

    agent.edit("broken", suspend=False)
    agent.wait_for_entry("broken", lastResult="error")
    # A stop queues a write again whose answer is still on its way.
    agent.wait(lambda: agent.metrics()["keel_status_writes_pending",] == 0, "the write's answer")
    agent.stop()

    assert [each for each in requests_made("get", "list", *WRITES) if each[1] == "nodeconfigs"] == [
        ("get", "nodeconfigs"),
        ("patch", "nodeconfigs"),
    ]
    assert "other-" not in json.dumps(stored["metadata"])
    status = agent.stored("broken")["status"]
    assert (len(status["nodes"]), status["observedGeneration"]) == (4, 77)


def test_configs_that_end_together_share_a_write_and_the_report_keeps_up_with_deletions(new_agent, requests_made):
    agent = new_agent(agents.REPORTS)
    for name in "abcd":
        agent.create(name, type="nothing")
    agent.start().wait_for_entry("d", lastResult="error")
    report, node = agent.report(), agent.plane.get("nodes", agent.node)["metadata"]
    assert report["metadata"]["ownerReferences"][0]["uid"] == report["spec"]["nodeUID"] == node["uid"]
    assert (report["metadata"]["generation"], len(report["spec"]["entries"])) == (1, 4)

    agent.delete("a")
    agent.wait(lambda: len(agent.report()["spec"]["entries"]) == 3, "the entry to go")
    kept = agent.report()["spec"]
    agent.plane.request("DELETE", f"/apis/keel.tlspu.io/v1/nodereports/{agent.node}")
    assert agent.wait(agent.report, "the report to come back")["spec"] == kept

    agent.plane.request("DELETE", f"/api/v1/nodes/{agent.node}")
    uid = agent.plane.create_node(agent.node)["metadata"]["uid"]
    agent.wait_for_entry("d", nodeUID=uid)
    assert agent.report()["metadata"]["ownerReferences"][0]["uid"] == uid
    assert ("patch", "nodeconfigs") not in requests_made(*WRITES)


def test_a_restart_writes_nothing_in_either_mode_and_a_lost_entry_is_written_again(agent, requests_made):
    agent.create_file("file", interval="1h")
    changed = agent.wait_for_entry("file", changed=True)
    agent.stop()
    old = changed | {"lastRunTime": "2020-01-01T00:00:00Z"}
    set_status(agent, "file", {"nodes": {agent.node: old}})
    requests_made()

    for runs, flags, writes in (
        (2, [], []),
        (3, [agents.REPORTS], [("create", "nodereports")]),
        (4, [agents.REPORTS], []),
    ):
        agent.switch(*flags).wait_for_runs("file", runs)
        agent.wait_for_entry("file", **old)
        agent.stop()
        assert [each for each in requests_made(*WRITES) if each[1] != "events"] == writes

    agent.edit("file", interval="1s")
    agent.switch().wait_for_entry("file", observedGeneration=2)
    set_status(agent, "file", {"nodes": None})
    agent.wait_for_entry("file", observedGeneration=2)


def test_a_switch_in_either_direction_keeps_a_pending_restart_and_applies_nothing_again(
    namespace, new_agent, systemd_host
):
    unit, state = f"app-{namespace}", f"/var/lib/{namespace}"
    systemd_host.add_unit(unit, f"{samples.KEEP_RUNNING}ExecStartPre=/bin/test -e /run/{unit}\n", start=False)
    agent = new_agent(f"--state-dir=/host{state}", host=systemd_host).start()
    agent.create_file(f"done-{namespace}", interval="1h")
    agent.create_file(namespace, services=[unit], interval="1h")
    done = agent.wait_for_entry(f"done-{namespace}", changed=True)
    agent.wait_for_entry(namespace, restartPending=True)
    agent.edit(namespace, suspend=True, interval="2h")
    agent.wait_for_entry(namespace, reason="Suspended")

    agent.switch(agents.REPORTS).wait_for_entry(namespace, restartPending=True)
    assert agent.entry(f"done-{namespace}") == done
    # As the controller would, and as a stale sample might.
    set_status(agent, namespace, {"nodes": {agent.node: {"restartPending": False}}})
    set_status(agent, f"done-{namespace}", {"nodes": None})
    agent.switch().wait(lambda: agent.report() is None, "the report to go")
    assert (agent.entry(namespace)["restartPending"], agent.entry(f"done-{namespace}")) == (True, done)
    set_status(agent, f"done-{namespace}", {"nodes": None})  # By a controller that has yet to hear of the deletion.
    agent.wait_for_entry(f"done-{namespace}", **done)
    assert agent.causes(f"done-{namespace}") == ["FirstRun"]

    agent.stop()
    systemd_host.run("rm", "-r", state)  # So the status alone knows of the restart.
    systemd_host.run("touch", f"/run/{unit}")
    agent.edit(namespace, suspend=False)
    agent.switch(agents.REPORTS).wait_for_entry(namespace, lastResult="success", restartPending=False, changed=False)
    assert systemd_host.run("systemctl", "is-active", unit).stdout == "active\n"


def test_a_report_that_cannot_be_moved_is_kept_true_meanwhile(control_plane, namespace, new_agent):
    rights.grant(control_plane, namespace, "patch", "nodeconfigs/status", allowed=False)
    agent = new_agent(agents.REPORTS, kubeconfig=control_plane.user_kubeconfig(namespace))
    agent.create("broken", type="nothing")
    agent.start().wait_for_entry("broken", observedGeneration=1)

    agent.switch().edit("broken", interval="1h")
    agent.wait(
        lambda: agent.report()["spec"]["entries"][f"{namespace}/broken"]["observedGeneration"] == 2, "the result"
    )

    rights.grant(control_plane, namespace, "patch", "nodeconfigs/status", allowed=True)
    agent.wait(lambda: agent.report() is None, "the report to go")
    assert agent.entry("broken")["observedGeneration"] == 2
