"""`keel plan` against real Nodes, pods and PodDisruptionBudgets. The test answers in place of the agents."""

import json

import pytest
import yaml

from keel import logs
from keel.api.v1.nodeplan import Prediction
from keel.cli.commands import plan
from keel.fleet.preview import impact
from tests import samples
from tests.fleet import visiting
from tests.keelconfig import effective


@pytest.fixture
def planning(fleet, tmp_path, monkeypatch):
    """Return a function that plans two configs over five nodes, of which the last does not answer."""
    a, b, c, d, _ = map(fleet.node, "abcde")
    needs = {
        "motd": {a: ("Reboot", "yes"), b: ("RebootIfNeeded", "maybe"), c: ("InPlace", "no"), d: ("", "no")},
        "second": {a: ("RebootIfNeeded", "maybe"), b: ("Drain", "no"), c: ("", "no"), d: ("", "no")},
    }

    def answer(name, node):
        level, reboot = needs[name][node]
        state, reason = ("changed", "WouldChange") if level else ("unchanged", "Unchanged")
        return Prediction(
            config=f"{fleet.namespace}/{name}", state=state, reason=reason, disruption=level, reboot=reboot
        )

    def ask(_client, parts, *_):
        names = [each.config.ref.name for part in parts for each in part.subjects]
        return {(fleet.namespace, node): tuple(answer(name, node) for name in names) for node in (a, b, c, d)}

    def config(name):
        spec = {"nodeSelector": {"matchLabels": {"fleet": fleet.namespace}}, "disruption": "Reboot"}
        return samples.nodeconfig(name, fleet.namespace, params={"path": f"/{name}", "content": "x"}, **spec)

    def run(*flags, configs=needs, more=()):
        path = tmp_path / "change.yaml"
        path.write_text(yaml.safe_dump_all([*map(config, configs), *more]))
        return fleet.keel("plan", "-f", path, "--config-namespace", fleet.namespace, *flags)

    monkeypatch.setattr(plan, "_ask", ask)
    monkeypatch.setattr(logs, "configure", lambda *_, **__: None)
    return run


def totals(done):
    first, *others = (each["maintenance"] for each in json.loads(done.stdout))
    assert others == [first] * len(others)
    return first


def test_each_node_counts_once_and_the_window_is_named(fleet, planning):
    window, start = visiting.closed_window()
    visiting.enable(fleet.plane, fleet.namespace, windows=[window], budgets=[{"maxUnavailable": "100%"}])
    done, found = planning(), totals(planning("-o", "json"))
    text = " ".join(done.stdout.split())

    counts = {name: found[name] for name in ("nodes", "drains", "reboots", "maybeReboots", "unknown")}
    assert counts == {"nodes": 3, "drains": 2, "reboots": 1, "maybeReboots": 1, "unknown": 1}
    assert (done.returncode, done.stderr, found["heldBack"], found["blockers"]) == (3, "", [], [])
    assert "maintenance: 3 nodes, 2 drains, 1 reboot, 1 more if a role asks" in text
    assert "disruption: Reboot; reboot: yes" in text
    assert f"window: opens at {start:%Y-%m-%d %H:%M} UTC" in text


def test_the_keelconfigs_among_the_files_count(fleet, planning):
    def given(**spec):
        return [effective.keelconfig(namespace=fleet.namespace, **spec)]

    assert "Maintenance is off, so these nodes would wait" in planning().stderr
    settings = {"budgets": [{"maxUnavailable": 0}], "drain": {"skip": True}, "windows": [visiting.closed_window()[0]]}
    done = planning("-o", "json", more=given(maintenance=settings))
    assert "these files turn it on" in done.stderr
    assert (totals(done)["drains"], [each["reason"] for each in totals(done)["heldBack"]]) == (0, ["BudgetFull"] * 3)
    visiting.enable(fleet.plane, fleet.namespace)
    assert "These files turn maintenance off" in planning(more=given()).stderr


def test_a_keelconfig_that_only_turns_maintenance_on_shows_the_drains_that_follow(fleet, planning):
    fleet.create(disruption="Reboot")
    done = planning("-o", "json", configs=(), more=[effective.keelconfig(namespace=fleet.namespace, maintenance={})])
    assert (done.returncode, totals(done)["drains"]) == (3, 2)


@pytest.mark.parametrize("singly", [20, 0], ids=["node-by-node", "all-pods"])
def test_blocking_pods_are_named_only_on_nodes_that_would_be_drained(fleet, planning, monkeypatch, singly):
    monkeypatch.setattr(impact, "_MOST_READ_SINGLY", singly)
    plane, base = fleet.plane, f"/api/v1/namespaces/{fleet.namespace}"
    owners = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "db", "uid": "db", "controller": True}]
    plane.request("POST", f"{base}/serviceaccounts", {"metadata": {"name": "app"}})
    for name, node in zip(("bare", "db", "not-drained"), fleet.nodes, strict=False):
        metadata = {"name": name, "labels": {"app": name}, "ownerReferences": owners if name == "db" else []}
        spec = {"nodeName": node, "serviceAccountName": "app", "containers": [{"name": "app", "image": "app"}]}
        plane.request("POST", f"{base}/pods", {"metadata": metadata, "spec": spec})
        plane.request("PATCH", f"{base}/pods/{name}/status", {"status": {"phase": "Running"}})
    budget = {"metadata": {"name": "quorum"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}}
    plane.request("POST", f"/apis/policy/v1/namespaces/{fleet.namespace}/poddisruptionbudgets", budget)

    text, found = " ".join(planning().stdout.split()), totals(planning("-o", "json"))["blockers"]
    plane.request("DELETE", f"{base}/pods?gracePeriodSeconds=0")

    assert [(each["node"], each["lasting"]) for each in found] == [(fleet.nodes[0], True), (fleet.nodes[1], False)]
    assert f"would block the drain of {fleet.nodes[0]}: Pod {fleet.namespace}/bare has no controller" in text
    assert "held by the PodDisruptionBudget quorum" in text


def test_a_user_who_may_not_list_pods_still_gets_the_plan(fleet, planning):
    fleet.become("nodeconfigs", "keelconfigs")
    fleet.allow_everywhere("nodes")
    done = planning("-o", "json")
    assert (totals(done)["drains"], totals(done)["blockers"], "may not list pods" in done.stderr) == (2, None, True)
