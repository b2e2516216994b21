"""What an agent does when the files of an added role change."""

import json

from keel.api.v1 import annotations


def write(agent, path, content):
    (agent.roles / path).parent.mkdir(parents=True, exist_ok=True)
    (agent.roles / path).write_text(json.dumps(content))


def pause(agent, value):
    agent.patch_node({"metadata": {"annotations": {annotations.PAUSED: value}}})


def test_an_upgrade_runs_nothing_and_a_burst_of_edits_to_a_dependency_runs_once(new_agent):
    agent = new_agent()
    write(agent, "outer/meta/main.yml", {"dependencies": ["inner"]})
    write(agent, "inner/tasks/main.yml", [{"debug": {"msg": "first"}}])
    agent.start().create("site", type="outer", params={})
    first = agent.wait_for_entry("site", lastResult="success")["roleDigest"]

    agent.stop()
    url = f"/apis/keel.tlspu.io/v1/namespaces/{agent.namespace}/nodeconfigs/site/status"
    agent.plane.request("PATCH", url, {"status": {"nodes": {agent.node: {"roleDigest": None}}}})
    agent.start().catch_up()
    assert "roleDigest" not in agent.entry("site")
    assert "RoleChanged" not in agent.causes("site")

    for number in range(5):
        write(agent, "inner/tasks/main.yml", [{"debug": {"msg": number}}])
    second = agent.wait(lambda: agent.entry("site").get("roleDigest"), "the run")
    assert second != first
    assert agent.causes("site").count("RoleChanged") == 1

    agent.stop()
    pause(agent, "true")
    write(agent, "inner/tasks/main.yml", [{"debug": {"msg": "first"}}])
    agent.start().wait_for_entry("site", roleDigest=second, pendingRoleDigest=first)
    pause(agent, None)
    assert "pendingRoleDigest" not in agent.wait_for_entry("site", roleDigest=first)

    write(agent, "outer/meta/argument_specs.yml", [])
    agent.wait_for_entry("site", reason="InvalidRole")
    agent.wait(lambda: agent.logged("roles read")[-1]["not_loaded"], "all roles to be read again")
    assert [each["role"] for each in agent.logged("role does not load")] == ["outer"]
    assert agent.logged("roles read")[-1]["not_loaded"] == 1
