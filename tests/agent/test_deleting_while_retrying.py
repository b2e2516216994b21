import pytest

from tests import samples
from tests.bed import fleets

pytestmark = pytest.mark.slow

# The interval caps the backoff, so each is tried once a second.
FAILING = {"type": "line", "params": {"path": "/missing", "line": "text"}, "interval": "1s"}


def test_a_deleted_config_is_not_tried_again_even_once_it_could_succeed(agent):
    agent.create("failing", **FAILING)
    agent.wait_for_runs("failing", 2)

    agent.delete("failing")
    agent.catch_up()
    causes = agent.causes("failing")
    (agent.root / "missing").write_text("theirs\n")
    # By this one's third try, the other's next would have been due.
    agent.create("clock", **FAILING | {"params": {"path": "/other", "line": "text"}})
    agent.wait_for_runs("clock", 3)

    assert causes[:2] == ["FirstRun", "Retry"]
    assert agent.causes("failing") == causes
    assert (agent.root / "missing").read_text() == "theirs\n"
    assert list((agent.root / "var/lib/keel").rglob("*failing*")) == []


def test_a_config_made_again_under_that_name_has_none_of_the_backoff(agent):
    spec = FAILING | {"interval": "1h"}
    agent.create("failing", **spec)
    agent.wait_for_runs("failing", 2)
    agent.delete("failing")
    agent.catch_up()
    tries = len(agent.causes("failing"))
    (agent.root / "missing").touch()

    agent.create("failing", **spec)

    agent.wait_for_entry("failing", phase="Applied", changed=True)
    assert agent.causes("failing")[tries:] == ["FirstRun"]


def test_a_revert_removes_what_the_failed_tries_changed(tmp_path):
    with fleets.running(tmp_path) as fleet:
        agent = fleet.join("node")
        agent.stop()
        write = {"ansible.builtin.shell": "echo tried >>/app.conf"}
        samples.write_role(agent.roles, "half", write, {"ansible.builtin.fail": {}}, owns=["/app.conf"])
        (agent.root / "app.conf").write_text("vendor\n")
        agent.start().create("half", type="half", interval="1s", deletionPolicy="Revert")
        agent.wait_for_runs("half", 2)
        agent.wait(lambda: agent.stored("half")["metadata"].get("finalizers"), "the finalizer")
        assert fleet.contents("/app.conf")[0].startswith("vendor\ntried\ntried\n")

        agent.delete("half")

        fleet.wait_until_gone("half")
        agent.catch_up()
        assert fleet.contents("/app.conf") == ["vendor\n"]
