import itertools

import pytest

from tests.bed import fleets

pytestmark = pytest.mark.slow

NODES = 10
GUARDS = {
    "healthCheck": {"command": "grep -q good /app.conf", "timeout": "1s"},
    "onFailureStrategy": "rollback",
    "rollout": {"maxUnavailable": 1, "canary": {"matchLabels": {"canary": "true"}}},
}


def admission_order(fleet):
    """Return the start and end of each node's last run, in order."""
    found = []
    for agent in fleet.agents:
        started, finished = (agent.logged(event)[-1]["timestamp"] for event in ("run started", "run finished"))
        found.append((started, finished, agent.node))
    return sorted(found)


def test_a_bad_change_touches_one_of_ten_nodes_which_recovers_and_r3_the_correction_goes_on_unaided(tmp_path):
    with fleets.running(tmp_path) as fleet:
        for number in range(NODES):
            fleet.join(f"node-{number}", {"canary": str(number == 7).lower()})
        canary = fleet.agents[7]
        for agent in fleet.agents:
            (agent.root / "app.conf").write_text("good, from the vendor")
        before = [(agent.root / "app.conf").stat() for agent in fleet.agents if agent is not canary]

        canary.create("app", params={"path": "/app.conf", "content": "bad"}, **GUARDS)
        assert "node-7" in fleet.wait_for("app", "Stalled")["message"]
        assert canary.wait_for_entry("app", phase="RolledBack")["lastResult"] == "error"
        others = [agent for agent in fleet.agents if agent is not canary]
        for agent in others:
            agent.wait_for_entry("app", phase="Waiting", reason="AwaitingAdmission")
        assert fleet.contents("/app.conf") == ["good, from the vendor"] * NODES
        assert [(agent.root / "app.conf").stat().st_ctime_ns for agent in others] == [
            each.st_ctime_ns for each in before
        ]
        assert [len(agent.causes("app")) for agent in fleet.agents] == [agent is canary for agent in fleet.agents]

        canary.edit("app", params={"content": "good, from Keel"})
        fleet.wait_for_completion("app")
        assert fleet.contents("/app.conf") == ["good, from Keel"] * NODES
        order = admission_order(fleet)
        assert order[0][2] == "node-7"
        assert all(one[1] <= following[0] for one, following in itertools.pairwise(order))
