"""What the agent keeps in the state directory."""

import pytest

from keel.agent.spread import FleetSize
from keel.state import directory as state_directory
from tests import samples
from tests.bed import wait


def test_the_fleets_size_is_not_written_while_another_process_holds_the_lock(tmp_path):
    size = FleetSize(tmp_path)
    with state_directory.lock(tmp_path, lambda: False):
        size.note(5000)
        assert list(tmp_path.iterdir()) == []
    size.note(5000)
    assert [each.name for each in tmp_path.iterdir()] == ["fleet.json"]


@pytest.mark.parametrize("seen", [True, False], ids=["deletion-seen", "created-again-while-the-agent-is-down"])
def test_a_deleted_configs_pending_handler_does_not_fire_for_a_later_config_of_its_name(new_agent, seen):
    agent = new_agent()
    handler = '[{name: reload, keel.host.file: {path: "{{ mark }}", content: fired}}]'
    task = {"keel.host.file": {"path": "/app", "content": "x"}, "notify": "reload"}
    samples.write_role(agent.roles, "app", task, files={"handlers/main.yml": handler})
    agent.start().create("app", type="app", params={"mark": "/app/below-a-file"})
    agent.wait_for_entry("app", lastResult="error")
    pending = agent.root / "var/lib/keel/handlers"
    assert list(pending.iterdir())

    if not seen:
        agent.stop()
    agent.delete("app")
    if seen:
        wait.until(lambda: not list(pending.iterdir()), "the handler to be forgotten")
    agent.create("app", type="app", params={"mark": "/fired"})
    if not seen:
        agent.start()

    assert not agent.wait_for_entry("app", lastResult="success")["changed"]
    assert not (agent.root / "fired").exists()
