"""The fields that let NodeConfigs work together."""

from keel.api import progress
from keel.api.progress import NodeInfo
from keel.api.v1 import status
from tests import samples


def test_a_dependent_says_what_it_waits_for_and_runs_as_soon_as_that_succeeds(agent):
    agent.create_file("dependent", interval="1h", dependsOn=[{"role": "base"}])
    assert "lastResult" not in agent.wait_for_entry("dependent", phase="Waiting", reason="DependencyNotReady")

    agent.create_file("provider", content="{{ .Typo }}", provides=["base"], interval="1h")
    agent.wait_for_entry("dependent", message=f"waiting for {agent.namespace}/provider (role base)")
    assert not (agent.root / "dependent").exists()

    agent.edit("provider", params={"content": "fixed"})
    agent.wait_for_entry("dependent", phase="Applied")

    agent.stop()
    agent.edit("dependent", params={"content": "new"})
    agent.start().wait_for_entry("dependent", phase="Applied", observedGeneration=2)


def test_a_dependent_that_joins_a_batch_does_not_run_before_its_dependencys_new_revision(new_agent, busybox_root):
    agent = new_agent(root=busybox_root)
    script = "echo {{ word }} >>/order; until [ -e /open ]; do sleep 0.05; done"
    samples.write_role(agent.roles, "note", {"ansible.builtin.shell": script})
    agent.create("a-base", type="note", params={"word": "old"})
    agent.create_file("b-restarting", services=["app"])  # Its restart makes the batch wait for more.
    agent.start().wait((agent.root / "order").exists, "the first run")

    agent.edit("a-base", params={"word": "new"})
    agent.create("c-dependent", type="note", params={"word": "dependent"}, dependsOn=[{"name": "a-base"}])
    (agent.root / "open").touch()

    agent.wait_for_entry("c-dependent", phase="Applied")
    assert (agent.root / "order").read_text().split() == ["old", "new", "dependent"]


def test_a_false_when_is_skipped_counts_as_not_matched_and_is_judged_again_on_new_facts(agent):
    agent.create_file("maybe", when='{{ eq (index .Node.Labels "go") "yes" }}', interval="1h")
    entry = agent.wait_for_entry("maybe", phase="Skipped")
    node = NodeInfo(agent.node, entry["nodeUID"])
    assert progress.is_skipped(node, status.entry_of(agent.stored("maybe"), agent.node), entry["revision"])
    assert not (agent.root / "maybe").exists()

    agent.patch_node({"metadata": {"labels": {"go": "yes"}}})

    agent.wait_for_entry("maybe", phase="Applied", changed=True)


def test_a_configs_own_timeout_ends_its_run(new_agent):
    agent = new_agent()
    samples.write_role(agent.roles, "hang", {"ansible.builtin.pause": {"minutes": 60}})

    agent.start().create("slow", type="hang", timeout="1s")

    assert "after 1s" in agent.wait_for_entry("slow", reason="TimedOut")["message"]
