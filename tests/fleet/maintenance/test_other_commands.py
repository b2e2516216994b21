"""`keel status`, `run`, `render`, `history` and `undo`, for a config with a disruption."""

import pytest

from keel.api.v1 import annotations, history
from tests.cli import running
from tests.fleet import support, visiting


def token(fleet):
    return fleet.stored()["metadata"]["annotations"][annotations.RUN_REQUESTED_AT]


@pytest.fixture
def node(fleet):
    fleet.create(disruption="Drain")
    made = fleet.node("a")
    visiting.ask(fleet, made)
    return made


def test_a_withheld_slot_is_not_shown_as_changing(fleet, node):
    other, uid = fleet.node("b"), fleet.stored()["metadata"]["uid"]
    visiting.ask(fleet, node, reason="Draining")
    visiting.ask(fleet, other, reason="Rebooting")
    down = [{"type": "Ready", "status": "Unknown", "lastTransitionTime": support.now()}]
    fleet.plane.request("PATCH", f"/api/v1/nodes/{other}/status", {"status": {"conditions": down}})
    slot = {"nodeUID": "any", "revision": fleet.revision(), "ticket": "r"}
    places = {node: slot | {"withheld": True}, other: slot}
    visiting.create(fleet.plane, "NodeRollout", uid, {"config": "any/motd", "configUID": uid, "places": places})
    found, text = fleet.json("status", "motd"), fleet.keel("status", "motd")
    fleet.plane.request("DELETE", f"{visiting.KEEL}/noderollouts/{uid}")

    assert (found["rollout"]["withheld"], found["rollout"]["changing"]) == ([node], [other])
    assert [line.split()[1:3] for line in text.stdout.splitlines()[-2:]] == [
        ["waiting", "Draining"],
        ["changing", "Rebooting"],
    ]
    assert (found["nodes"][0]["disruption"], "keel maintenance" in text.stderr) == ("Drain", True)


def test_the_implied_rollout_is_seen_without_the_keelconfigs(fleet, node):
    visiting.judge(fleet, "NoWindow", stalled=True)
    fleet.set_status(configNamespace="keel-system")
    fleet.become("nodeconfigs")
    found = fleet.json("status", "motd")
    assert (found["state"], found["rollout"]["reason"]) == ("stalled", "NoWindow")


@pytest.mark.parametrize("reason", ["MaintenanceOff", "NoWindow", "SingleNode", "NodeHeld", "NodeNotBack"])
def test_waiting_goes_on_for_a_window_and_ends_when_a_person_is_needed(fleet, node, meanwhile, reason):
    for command in (["status", "motd", "--watch"], ["run", "motd", "--wait"]):
        visiting.judge(fleet, "AwaitingWindow")
        meanwhile(lambda: visiting.judge(fleet, reason, "Do something.", stalled=True))
        done = fleet.keel(*command)
        assert (done.returncode, "Do something." in done.stdout, "keel maintenance" in done.stderr) == (1, True, True)


def test_a_retry_does_not_hang_a_run_while_maintenance_is_off(fleet, node):
    visiting.ask(fleet, node, phase="Failed", lastResult="error", revision=fleet.revision())
    visiting.judge(fleet, "MaintenanceOff", stalled=True)
    [result] = fleet.json("run", "motd", "--wait", "--timeout", "1s")["results"]
    assert (result["state"], result["reason"]) == ("failed", "MaintenanceOff")


def test_a_pending_reboot_is_not_applied(fleet, node, meanwhile):
    fleet.report(node, rebootPending=True, maintenance=None, rollout=None)
    [shown] = fleet.json("status", "motd")["nodes"]
    assert (shown["state"], shown["reason"], shown["rebootPending"]) == ("waiting", "RebootPending", True)
    meanwhile(lambda: fleet.report(node, runRequestedAt=token(fleet)), lambda: fleet.report(node, rebootPending=None))
    assert fleet.keel("run", "motd", "--wait").returncode == 0


def test_the_implied_rollout_is_neither_shown_nor_written(fleet, tmp_path):
    fleet.create(disruption="Drain", interval="1h")
    stored = fleet.stored()
    uid, earlier = stored["metadata"]["uid"], stored["spec"] | {"interval": "2h", "disruption": "InPlace"}
    spec = {"configUID": uid, "number": 1, "generation": 1, "time": support.now(), "configSpec": earlier}
    metadata = {"name": "motd-1", "labels": {history.UID_LABEL: uid}}
    body = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeConfigRevision", "metadata": metadata, "spec": spec}
    fleet.plane.request("POST", f"{visiting.KEEL}/namespaces/{fleet.namespace}/nodeconfigrevisions", body)
    path = running.save(tmp_path, running.manifest(spec={"disruption": "Drain"}))

    runs = [running.keel_here("render", "-f", path), fleet.keel("history", "motd", "--revision", 1, "-o", "json")]
    runs.append(fleet.keel("undo", "motd", "--to", 1, "--yes"))

    assert [(each.returncode, "rollout" in each.stdout) for each in runs] == [(0, False)] * 3
    assert fleet.stored()["spec"] == stored["spec"] | {"interval": "2h"}
    assert "keeps the disruption Drain" in runs[2].stderr
