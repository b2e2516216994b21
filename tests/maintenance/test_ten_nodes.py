"""Ten real agents and the real controller, killed at each stage. Three of the hosts really reboot."""

import random

import pytest

from keel.api.v1.nodeadmission import Stage
from tests.bed import fleets
from tests.maintenance import support

pytestmark = pytest.mark.slow

SEED = 16
BUDGET = 3
STAGES = [each.value for each in Stage if each != Stage.HELD]
LEASE = "/apis/coordination.k8s.io/v1/namespaces/keel-system/leases/keel-controller"
BOOTED = {"booted": "yes"}
EVERYWHERE, REBOOTING = "abc", "de"


class Killer:
    """Kills the controller and an agent at each stage, each after a random number of nodes have passed it."""

    def __init__(self, fleet):
        self._fleet, chance = fleet, random.Random(SEED)
        self.spared = {(who, stage): chance.randrange(3) for who in ("controller", "agent") for stage in STAGES}
        self._seen = {stage: [] for stage in STAGES}
        # Few nodes come to these two, so their hosts stay there until both kills are made.
        self._releases = {
            "Rebooting": lambda host: host.run("systemctl", "stop", "keel-package.service"),
            "Verifying": lambda host: (host.root / "healthy").touch(),
        }
        self.spared |= {key: 0 for key in self.spared if key[1] in (*self._releases, "Offered")}  # That one is brief.
        for machine in fleet.machines:
            machine.host.run("systemd-run", "--unit=keel-package.service", "sleep", "infinity")

    def strike(self):
        fleet, victims = self._fleet, set()
        for agent, stage in self._stages():
            if agent not in self._seen[stage]:
                self._seen[stage].append(agent)
            for who, process in (("controller", fleet.controller), ("agent", agent)):
                if self._seen[stage].index(agent) >= self.spared.get((who, stage), len(fleet.agents)):
                    del self.spared[who, stage]
                    victims.add(process)
        for each in victims:
            assert each.process.poll() is None
            each.kill()
        if fleet.controller in victims:  # Or else the next would wait for it to run out.
            fleet.plane.kubectl("delete", "--raw", LEASE, check=False)
        for each in victims:
            each.start(ready=False)
        for stage in self._releases.keys() - {stage for _, stage in self.spared}:
            release = self._releases.pop(stage)
            for machine in fleet.machines:
                release(machine.host)

    def _stages(self):
        agents = {each.node: each for each in self._fleet.agents}
        for each in self._fleet.list("nodeadmissions"):
            offer, answer = each["spec"].get("visit"), each.get("status", {}).get("visit", {})
            if answer.get("stage") == "Rebooting" and "Rebooting" not in self._releases:  # The host may be down.
                continue
            for side in (offer, answer) if offer else ():
                if side.get("ticket") == offer["ticket"]:
                    assert side["stage"] in STAGES, side
                    yield agents[each["metadata"]["name"]], side["stage"]


@pytest.mark.usefixtures("debian_root")
def test_each_node_is_drained_once_and_the_budget_holds_through_kills_at_each_stage(tmp_path):
    with fleets.running(tmp_path, maintenance=True, pods=True, controller_flags=support.QUICK) as fleet:
        support.enable(fleet, budget=0)  # A freeze, so that no machine is too slow to batch the requests.
        names = [f"node-{index}" for index in range(10)]
        for index, name in enumerate(names):
            fleet.boot(name, BOOTED) if index % 4 == 0 else fleet.join(name)
        fleet.workloads.replicas("default", "web", names)
        fleet.workloads.budget("default", "web", maxUnavailable=2)
        create, on_hosts = fleet.agents[0].create_file, {"nodeSelector": {"matchLabels": BOOTED}}
        create("a", disruption="Drain")
        create("b", disruption="RebootIfNeeded", dependsOn=[{"name": "a"}])
        create("c", disruption="Drain", rollout={"maxUnavailable": 5})
        create("d", disruption="Reboot", dependsOn=[{"name": "b"}], **on_hosts)
        create("e", disruption="Reboot", healthCheck={"command": "test -e /healthy", "timeout": "5m"}, **on_hosts)
        support.await_requests(fleet, *EVERYWHERE)
        support.await_requests(fleet, *REBOOTING, agents=[each.agent for each in fleet.machines])
        killer = Killer(fleet)

        def is_done():
            killer.strike()
            return support.is_at_rest(fleet) and all(fleet.condition(each, "Ready") for each in EVERYWHERE + REBOOTING)

        with support.watching(fleet) as witness:
            support.enable(fleet, budget=BUDGET, soak="1s")
            fleet.until(is_done, "every node to be changed", timeout=400)
            seen = witness.history()

        assert killer.spared == {}
        assert seen.drains == dict.fromkeys(names, 1)
        assert [each.boots for each in fleet.machines] == [2, 2, 2]
        assert (seen.most_out, seen.down_in_service) == (BUDGET, set())
        assert min(seen.ready_pods[seen.ready_pods.index(10) :]) in (8, 9)
        for agent in fleet.agents:
            [outage] = seen.outages[agent.node]
            for name in EVERYWHERE + (REBOOTING if agent.host else ""):
                assert outage.includes(agent.root / name), f"{agent.node} ran {name} while it was in service"
        assert fleet.controller.logged("failure counted") == []
