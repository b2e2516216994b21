"""Ansible stays loaded only while there is work for it."""

import pytest

from tests.engine import support


def servers(agent):
    """An agent that has just started may also have a short-lived child."""
    children = support.descendants(agent.process.pid)
    return [each for each in children if "keel.ansible_runtime.forkserver" in each.arguments()]


@pytest.mark.parametrize(
    "flags", [("--engine=warm", "--engine-idle-timeout=1s"), ("--engine=cold",)], ids=["warm", "cold"]
)
def test_the_idle_agent_is_one_process(new_agent, flags):
    agent = new_agent(*flags).start()
    assert support.descendants(agent.process.pid) == []
    agent.create_file("a")
    agent.wait_for_runs("a", 1)
    agent.wait(lambda: not support.descendants(agent.process.pid), "the servers to end and be reaped")
    assert (agent.root / "a").read_text() == "text"


def test_a_new_node_starts_the_engine_once_a_config_selects_it_though_no_role_can_run_yet(new_agent):
    agent = new_agent()
    agent.create_file("elsewhere", nodeSelector={"matchLabels": {"role": "other"}})
    agent.start()
    assert servers(agent) == []
    agent.create_file("waits", dependsOn=[{"name": "missing"}])
    agent.wait(lambda: servers(agent), "the servers to start")
    assert agent.runs("waits") == []
