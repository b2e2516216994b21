import pytest

from tests import samples

pytestmark = pytest.mark.slow


def test_a_failed_restart_is_pending_in_status_and_retried_even_with_the_journal_lost(
    namespace, new_agent, systemd_host
):
    unit, state = f"app-{namespace}", f"/var/lib/{namespace}"
    systemd_host.add_unit(unit, f"{samples.KEEP_RUNNING}ExecStartPre=/bin/test -e /run/{unit}\n", start=False)
    agent = new_agent(f"--state-dir=/host{state}", host=systemd_host).start()
    agent.create_file(namespace, services=[unit], interval="1h")
    assert unit in agent.wait_for_entry(namespace, lastResult="error", restartPending=True)["message"]
    agent.stop()

    systemd_host.run("rm", "-r", state)
    systemd_host.run("touch", f"/run/{unit}")

    agent.start().wait_for_entry(namespace, lastResult="success", restartPending=False, changed=False)
    assert systemd_host.run("systemctl", "is-active", unit).stdout == "active\n"


def test_when_the_restart_kills_the_agent_the_next_one_restarts_nothing_and_reports_success(
    namespace, new_agent, systemd_host
):
    unit = f"runtime-{namespace}"
    agent = new_agent(host=systemd_host)
    kill = f"ExecStop=/bin/sh -c 'kill -KILL $$(cat {agent.pid_file})'\n"
    count = f"ExecStartPre=/bin/sh -c 'echo started >>/run/{unit}'\n"
    systemd_host.add_unit(unit, samples.KEEP_RUNNING + kill + count)
    agent.start().create_file(namespace, services=[unit], interval="1h")
    assert agent.process.wait(timeout=120) != 0
    assert agent.entry(namespace) is None

    agent.start().wait_for_entry(namespace, lastResult="success", restartPending=False)

    assert systemd_host.run("cat", f"/run/{unit}").stdout.split() == ["started", "started"]
    agent.stop()
    systemd_host.add_unit(unit, samples.KEEP_RUNNING, start=False)  # It must kill nothing when the host stops.


def test_a_re_created_config_inherits_the_restart_that_the_host_still_needs(namespace, new_agent, systemd_host):
    unit = f"app-{namespace}"
    agent = new_agent(host=systemd_host).start()
    agent.create_file(namespace, services=[unit])
    agent.wait_for_entry(namespace, restartPending=True)
    agent.delete(namespace)
    agent.catch_up()
    systemd_host.add_unit(unit, samples.KEEP_RUNNING)
    before = systemd_host.invocation_id(unit)

    agent.create_file(namespace, services=[unit])

    agent.wait_for_entry(namespace, lastResult="success", reason="Restarted")
    assert systemd_host.invocation_id(unit) != before
