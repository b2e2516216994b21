"""`keel maintenance` beside the real controller. The test plays the agents."""

import json
from collections import Counter

from tests.bed import controllers, wait, workloads
from tests.cli import running
from tests.controller.support import READY
from tests.fleet import visiting


def test_the_command_says_what_the_controller_does(cluster, start):
    def keel(*arguments):
        return running.keel_here("maintenance", *arguments, "--kubeconfig", cluster.plane.kubeconfig)

    def agree_on(**expected):
        def agree():
            nodes = json.loads(keel("-o", "json").stdout)["nodes"]
            waiting = Counter(each["reason"] for each in nodes if each["stage"] == "Waiting")
            theirs = {
                key[1]: n for key, n in controller.metrics().items() if key[0] == "keel_maintenance_waiting_nodes"
            }
            return {each["name"]: each["reason"] or each["stage"] for each in nodes} == expected and waiting == theirs

        wait.until(agree, f"both to say {expected}")

    controllers.shipped_kubeconfig(cluster.plane)
    workloads.allow_maintenance(cluster.plane)
    cluster.join("a", "b", status=READY)
    cluster.create("motd", disruption="Drain")
    controller = start("--maintenance-delay=1ms")
    revision = cluster.wait_for("motd", "Progressing", "0/2")["revision"]
    for node in ("a", "b"):
        asking = {"rollout": {"requested": node, "revision": revision}, "phase": "Waiting", "revision": ""}
        cluster.report("motd", node, maintenance={"requested": node, "disruption": "Drain"}, **asking)
    agree_on(a="MaintenanceOff", b="MaintenanceOff")

    visiting.enable(cluster.plane, controllers.NAMESPACE, windows=[visiting.closed_window()[0]])
    agree_on(a="AwaitingWindow", b="AwaitingWindow")

    assert keel("now", "b").returncode == 0
    agree_on(a="AwaitingWindow", b="Offered")
    assert "still waits. BudgetFull" in keel("now", "a").stderr
    agree_on(a="BudgetFull", b="Offered")
