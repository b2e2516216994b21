"""A rename, while the new config's spec cannot be fetched."""

from keel.state.originals import Originals
from tests import samples
from tests.agent import rights


def test_originals_wait_for_a_new_owner_that_is_still_being_fetched(control_plane, namespace, new_agent):
    rights.grant(control_plane, namespace, "get", "nodeconfigs", allowed=True)
    agent = new_agent(kubeconfig=control_plane.user_kubeconfig(namespace)).start()
    (agent.root / "app").write_text("before Keel")
    params, originals = {"path": "/app", "content": "text"}, Originals(agent.root / "var/lib/keel")
    agent.create("old", params=params)
    agent.create_file("clock", interval="200ms")
    for name in ("old", "clock"):
        agent.wait_for_entry(name, lastResult="success")

    rights.grant(control_plane, namespace, "get", "nodeconfigs", allowed=False)
    control_plane.apply(samples.nodeconfig("new", namespace, params=params))
    agent.wait_for_log("a NodeConfig was not fetched")
    agent.delete("old")
    agent.wait_for_runs("clock", len(agent.runs("clock")) + 3)
    rights.grant(control_plane, namespace, "get", "nodeconfigs", allowed=True)

    agent.wait(lambda: not originals.has(f"{namespace}/old"), "the old config's record to go")
    assert "/app" in originals.read(f"{namespace}/new").paths
