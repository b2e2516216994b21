"""Ansible stays loaded only while there is work for it."""

import pytest

from tests.engine import support


def children_once_started(agent):
    """To watch its roles, the agent finds libc, which runs ldconfig. That can be after it is ready."""
    agent.start().wait_for_log("roles read")
    return support.descendants(agent.process.pid)


@pytest.mark.parametrize(
    "flags", [("--engine=warm", "--engine-idle-timeout=1s"), ("--engine=cold",)], ids=["warm", "cold"]
)
def test_the_idle_agent_is_one_process(new_agent, flags):
    agent = new_agent(*flags)
    assert children_once_started(agent) == []
    agent.create_file("a")
    agent.wait_for_runs("a", 1)
    agent.wait(lambda: not support.descendants(agent.process.pid), "the servers to end and be reaped")
    assert (agent.root / "a").read_text() == "text"


def test_a_new_node_starts_the_engine_once_a_config_selects_it_though_no_role_can_run_yet(new_agent):
    agent = new_agent()
    agent.create_file("elsewhere", nodeSelector={"matchLabels": {"role": "other"}})
    assert children_once_started(agent) == []
    agent.create_file("waits", dependsOn=[{"name": "missing"}])
    agent.wait(lambda: support.descendants(agent.process.pid), "the servers to start")
    assert agent.runs("waits") == []
