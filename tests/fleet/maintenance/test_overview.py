from datetime import UTC, datetime, timedelta

from keel.api.progress import NodeInfo
from keel.api.v1.clustermaintenance import Backoff, ClusterMaintenanceSpec, Visit
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeadmission import Answer
from keel.cli import maintenance_text
from keel.fleet.maintenance import overview, waiver
from keel.fleet.maintenance.reading import Reading

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def test_five_thousand_nodes_come_to_a_few_paragraphs_in_80_columns(capsys):
    names = [f"ip-10-0-0-{index}.eu-central-1.compute.internal" for index in range(5000)]
    nodes = {name: NodeInfo(name, name, cordoned=index >= 4700) for index, name in enumerate(names)}
    asked = {"maintenance": {"requested": "t", "disruption": "Drain"}, "rollout": {"requested": "r"}}
    config = {"metadata": {"namespace": "ns", "name": "a", "generation": 1}, "spec": {"disruption": "Drain"}}
    config["status"] = {"nodes": {name: asked | {"nodeUID": name} for name in names}}
    visit = {"ticket": "t", "stage": "Draining", "since": NOW, "disruption": "Drain", "configs": ["ns/a"]}
    # Each drain waits for a pod of its own, so no two are alike.
    visits = {name: Visit(nodeUID=name, message=f"Pod {i} \x1b[2J", **visit) for i, name in enumerate(names[:200])}
    backoffs = {names[200]: Backoff(nodeUID=names[200], until=NOW + timedelta(hours=1), message="A pod stayed.")}
    record = ClusterMaintenanceSpec(visits=visits, backoffs=backoffs)
    settings = Maintenance.model_validate({"budgets": [{"maxUnavailable": "10%"}]})

    maintenance_text.overview(overview.of(Reading(NOW, nodes, settings, [config], record)), all_nodes=False)

    text = capsys.readouterr().out
    lines, words = text.splitlines(), " ".join(text.split())
    assert (max(map(len, lines)) <= 80, len(lines) < 80, "\x1b" in text) == (True, True, False), text
    for part in ("200 nodes in maintenance, 4800 waiting", "500 of 500 used", "4499 nodes Waiting", "A pod stayed."):
        assert part in words
    assert "300 nodes Waiting" in words
    assert "keel maintenance now NODE" in words
    assert "Also 194 Draining. For every node, add --all-nodes." in words


def state_of_a(nodes, *, ready=None, record=None, answer=None):
    asked = {"nodeUID": "a", "maintenance": {"requested": "t", "disruption": "Drain"}, "rollout": {"requested": "r"}}
    config = {"metadata": {"namespace": "ns", "name": "x", "generation": 1}, "spec": {"disruption": "Drain"}}
    config["status"] = {"nodes": {"a": asked | {"rollout": {"requested": "r", "revision": "new"}}}}
    if ready:
        condition = {"type": "Ready", "status": "False", "observedGeneration": 1, "lastTransitionTime": NOW.isoformat()}
        config["status"] |= {"observedGeneration": 1, "revision": "new", "conditions": [condition | ready]}
    known = {each.name: each for each in nodes}
    answers = {"a": answer} if answer else {}
    return overview.of(Reading(NOW, known, Maintenance(), [config], record or ClusterMaintenanceSpec(), answers))


def offered(stage):
    return ClusterMaintenanceSpec(
        visits={"a": Visit(nodeUID="a", ticket="t", stage=stage, since=NOW, disruption="Drain")}
    )


def test_a_node_cannot_make_up_its_stage():
    found = state_of_a([NodeInfo("a", "a")], record=offered("Offered"), answer=Answer(ticket="t", stage="Waiting"))
    assert found.of_node("a").stage == "Offered"


def test_a_new_control_plane_node_is_shown_to_wait_for_its_peers():
    role = {"node-role.kubernetes.io/control-plane": ""}
    found = state_of_a([NodeInfo("a", "a", role, unconfigured=True), NodeInfo("b", "b", role, ready=False)])
    assert found.of_node("a").obstacle.reason == "BudgetFull"


def test_a_node_is_shown_to_wait_for_a_dependency():
    ready = {"reason": "DependencyNotReady", "message": "a goes only together with ns/y."}
    found = state_of_a([NodeInfo("a", "a"), NodeInfo("b", "b")], ready=ready)
    assert "together with ns/y" in found.of_node("a").obstacle.message


def test_a_request_late_in_a_visit_warns_that_it_may_apply_to_the_next():
    warnings = waiver.warnings("a", state_of_a([NodeInfo("a", "a")], record=offered("Restoring")))
    assert "maintenance-now-" in " ".join(warnings)
