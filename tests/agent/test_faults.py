import subprocess
import sys

import pytest

from tests import samples
from tests.bed import proxy

pytestmark = pytest.mark.slow


def _gated_role(agent):
    """A type whose run writes its param, then waits for the test to make /open."""
    script = "echo $1 >>/started; until [ -e /open ]; do sleep 0.05; done; echo $1 >>/finished"
    task = {"ansible.builtin.command": {"argv": ["/bin/sh", "-c", script, "sh", "{{ word }}"]}}
    samples.write_role(agent.roles, "blocked", task)


@pytest.fixture
def blocked(new_agent, busybox_root):
    agent = new_agent(root=busybox_root)
    _gated_role(agent)
    agent.start().create("slow", type="blocked", params={"word": "first"}, interval="1h")
    agent.wait((agent.root / "started").exists, "the run to start")
    return agent


def test_edits_made_while_the_api_server_is_out_of_reach_are_not_missed(control_plane, new_agent):
    with proxy.Proxy(control_plane) as link:
        agent = new_agent(kubeconfig=link.kubeconfig).start()
        agent.create_file("far", interval="1h")
        agent.wait_for_entry("far")
        link.refuse()
        agent.edit("far", params={"content": "new"})
        agent.wait_for_log("watch failed")
        assert agent.probe("/healthz")[0] == 200

        link.recover()

        agent.wait_for_entry("far", observedGeneration=2)
        assert (agent.root / "far").read_text() == "new"


def test_an_edit_during_a_run_runs_again(blocked):
    blocked.edit("slow", params={"word": "second"})
    (blocked.root / "open").touch()

    blocked.wait_for_entry("slow", observedGeneration=2)

    assert (blocked.root / "finished").read_text().split() == ["first", "second"]


def test_a_result_never_counts_for_an_object_re_created_during_the_run(blocked):
    blocked.delete("slow")
    blocked.create("slow", type="blocked", params={"word": "second"}, nodeSelector={"matchLabels": {"go": "yes"}})
    (blocked.root / "open").touch()
    blocked.catch_up()
    assert (len(blocked.runs("slow")), blocked.entry("slow")) == (1, None)

    blocked.patch_node({"metadata": {"labels": {"go": "yes"}}})

    blocked.wait_for_entry("slow", lastResult="success")
    assert (blocked.root / "finished").read_text().split() == ["first", "second"]


def test_deletion_lets_a_run_finish_and_drops_one_that_is_still_queued(new_agent, busybox_root):
    agent = new_agent(root=busybox_root)
    _gated_role(agent)
    for name in ("a-running", "b-waiting"):
        agent.create(name, type="blocked", params={"word": name})
    agent.start().wait((agent.root / "started").exists, "the run to start")

    for name in ("b-waiting", "a-running"):
        agent.delete(name)
    # The worker is busy, so only its queue shows what the watch has seen. The deletions add two at most.
    depth = agent.metrics()["keel_queue_depth",]
    for name in "xyz":
        agent.create(name, type="nothing")
    agent.wait(lambda: agent.metrics()["keel_queue_depth",] > depth + 2, "the watch to get past the deletions")
    (agent.root / "open").touch()
    agent.catch_up()

    assert (agent.root / "finished").read_text().split() == ["a-running"]


def test_a_result_that_cannot_be_written_is_written_later_and_nothing_runs_twice(
    control_plane, namespace, new_agent, systemd_host
):
    unit = f"app-{namespace}"
    systemd_host.add_unit(unit, samples.KEEP_RUNNING)
    bind = ["create", "clusterrolebinding", f"--user={namespace}"]
    rights = ["--verb=get,list,watch", "--resource=nodes,namespaces,nodeconfigs"]
    control_plane.kubectl("create", "clusterrole", namespace, *rights)
    control_plane.kubectl(*bind, namespace, f"--clusterrole={namespace}")
    agent = new_agent(host=systemd_host, kubeconfig=control_plane.user_kubeconfig(namespace)).start()
    agent.create_file(namespace, services=[unit], interval="1h")
    agent.wait(lambda: len(agent.logged("status was not written")) > 1, "two refused writes")
    invocation = systemd_host.invocation_id(unit)

    control_plane.kubectl(*bind, f"{namespace}-writes", "--clusterrole=cluster-admin")

    agent.wait_for_entry(namespace, changed=True, message="configuration applied, services restarted")
    assert (agent.causes(namespace), systemd_host.invocation_id(unit)) == (["FirstRun"], invocation)


def test_a_malformed_a_hung_and_an_endless_config_do_not_stop_the_others(new_agent, busybox_root):
    agent = new_agent("--default-timeout=15s", root=busybox_root)
    # The pause is in Ansible's own process, so its end leaves no module to wait for.
    samples.write_role(agent.roles, "hang", {"ansible.builtin.pause": {"minutes": 60}})
    agent.create("a-hung", type="hang")
    agent.create("b-malformed", watchConfigMaps=[{"name": "Not A Name"}])
    agent.create_file("c-endless", content="{{ range 1000000000000 }}{{ end }}")
    agent.create("d-unknown", type="fiel")
    agent.create_file("e-good")

    agent.start().wait_for_entry("e-good", lastResult="success")

    assert agent.wait_for_entry("a-hung", lastResult="error")["reason"] == "TimedOut"
    assert agent.wait_for_entry("b-malformed", lastResult="error")["observedGeneration"] == 1
    assert agent.wait_for_entry("c-endless", lastResult="error")["reason"] == "RenderFailed"
    assert '"file"' in agent.wait_for_entry("d-unknown", lastResult="error", reason="UnknownType")["message"]


def test_a_missing_host_root_stops_start_up_by_name(control_plane, tmp_path):
    flags = [f"--host-root={tmp_path / 'host'}", f"--kubeconfig={control_plane.kubeconfig}", "--node-name=any"]

    done = subprocess.run([sys.executable, "-m", "keel", "agent", *flags], capture_output=True, text=True, check=False)

    assert done.returncode == 2
    assert str(tmp_path / "host") in done.stderr
    assert "hostPath" in done.stderr
    assert not (tmp_path / "host").exists()


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        pytest.param({"host_pid": False}, "HostPIDMissing", id="hostPID"),
        pytest.param({"privileged": False}, "NotPrivileged", id="privilege"),
    ],
)
def test_what_the_pod_lacks_is_named_at_start_up_and_by_each_run_that_needs_it(
    namespace, new_agent, systemd_host, pod, reason
):
    agent = new_agent(host=systemd_host).start(**pod)
    agent.create_file(namespace, services=["systemd-journald"])

    agent.wait_for_entry(namespace, lastResult="error", reason=reason, restartPending=True)

    named = {record["reason"] for record in agent.logged("the agent's access to the host is limited")}
    assert named >= {reason, "HostNetworkMissing"}
    assert (agent.root / namespace).read_text() == "text"


def test_two_agents_on_one_node_run_one_ensure_at_a_time(new_agent, blocked):
    second = new_agent(node=blocked.node, root=blocked.root)
    _gated_role(second)

    second.start().wait_for_log("waiting for another Keel process on this host")
    assert (blocked.root / "started").read_text().split() == ["first"]
    (blocked.root / "open").touch()

    second.wait_for_runs("slow", 1)
    assert blocked.wait_for_entry("slow")["lastResult"] == "success"


@pytest.mark.parametrize("agent_keeps_running", [True, False])
def test_the_entry_of_an_earlier_node_of_the_same_name_counts_for_nothing(control_plane, agent, agent_keeps_running):
    agent.create_file("reborn", interval="1h")
    agent.wait_for_entry("reborn")
    if not agent_keeps_running:
        agent.stop()
    (agent.root / "reborn").unlink()

    control_plane.request("DELETE", f"/api/v1/nodes/{agent.node}")
    uid = control_plane.create_node(agent.node)["metadata"]["uid"]
    if not agent_keeps_running:
        agent.start()

    agent.wait_for_entry("reborn", nodeUID=uid, changed=True)
    assert (agent.root / "reborn").exists()


def test_sigterm_stops_the_agent_in_a_hung_run_spares_the_command_and_reports_nothing(blocked):
    assert blocked.stop() == 0

    assert blocked.entry("slow") is None
    (blocked.root / "open").touch()
    blocked.start().wait_for_entry("slow", lastResult="success")
    assert (blocked.root / "finished").read_text().split() == ["first", "first"]


def test_every_flag_is_also_a_variable(new_agent, monkeypatch):
    monkeypatch.setenv("KEEL_DEFAULT_INTERVAL", "1s")
    agent = new_agent().start()
    agent.create_file("often")

    agent.wait_for_runs("often", 2)

    assert agent.causes("often")[1] == "IntervalElapsed"
