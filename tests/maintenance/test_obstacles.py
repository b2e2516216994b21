from datetime import UTC, datetime, timedelta

import pytest

from keel.api.progress import NodeInfo
from keel.api.v1.clustermaintenance import Backoff, ClusterMaintenanceSpec, Visit
from keel.api.v1.maintenance import Maintenance
from keel.maintenance.obstacles import Fleet

NOW = datetime(2026, 1, 5, 12, tzinfo=UTC)
LABELS = {"cp": {"node-role.kubernetes.io/control-plane": ""}, "ceph": {"ceph": "yes"}, "east": {"zone": "east"}}
FIELDS = {
    "down": {"ready": False},
    "cordoned": {"cordoned": True},
    "ours": {"cordoned": True, "cordon_is_ours": True},
    "leaving": {"leaving": True},
    "now": {"maintenance_now": "1"},
}
CEPH = {"matchLabels": LABELS["ceph"]}
EVENING = {"start": "18:00", "duration": "1h", "timeZone": "UTC"}


def budgets(*limits, **more):
    return {"budgets": [{"maxUnavailable": each} for each in limits], **more}


def obstacle_of_the_first(case, settings, disruption="Drain"):
    nodes, visits, backoffs = {}, {}, {}
    for name, words in zip("abcdefghij", map(str.split, case.split(", ")), strict=False):
        labels = {key: value for word in words for key, value in LABELS.get(word, {}).items()}
        nodes[name] = NodeInfo(name, name, labels, **{k: v for word in words for k, v in FIELDS.get(word, {}).items()})
        if "visit" in words:
            fields = {"stage": "Drained", "since": NOW, "disruption": "Drain", "new_node": "new" in words}
            visits[name] = Visit(node_uid=name, ticket="t", **fields)
        if "failed" in words:
            backoffs[name] = Backoff(node_uid="earlier" if "reborn" in words else name, until=NOW + timedelta(hours=1))
    record = ClusterMaintenanceSpec(visits=visits, backoffs=backoffs)
    return Fleet(Maintenance.model_validate(settings), nodes, record, NOW).obstacle(nodes["a"], disruption)


@pytest.mark.parametrize(
    ("case", "settings", "reason"),
    [
        ("up, up", {}, None),
        *((f"up, {other}", {}, "BudgetFull") for other in ("visit", "down", "cordoned", "leaving")),
        ("up, visit down cordoned", budgets(2), None),
        ("up, visit new down", {}, None),
        ("down, visit", {}, None),
        ("ours, visit", {}, "BudgetFull"),
        ("ours, up", {}, None),
        ("up, up", budgets("1%"), None),
        ("up, visit, up", budgets("66%"), "BudgetFull"),
        ("up, visit, up", budgets("67%"), None),
        ("down now, up", budgets(0), "BudgetFull"),
        ("up, up", budgets("0%"), "BudgetFull"),
        ("up, visit", budgets(5, 1), "BudgetFull"),
        ("ceph, ceph visit", {"budgets": [{"maxUnavailable": 1, "nodeSelector": CEPH}]}, "BudgetFull"),
        ("ceph, visit", {"budgets": [{"maxUnavailable": 1, "nodeSelector": CEPH}]}, None),
        ("east, east visit", budgets(5, topologyKey="zone"), None),
        ("up, east visit", budgets(5, topologyKey="zone"), "BudgetFull"),
        ("cp, visit", budgets(5), "BudgetFull"),
        ("up, cp visit", budgets(5), "BudgetFull"),
        ("cp, cp down", budgets(5), "BudgetFull"),
        ("cp, cp cordoned, down", budgets(5), None),
        ("cordoned, up", {}, "CordonedByOthers"),
        ("leaving now, up", {}, "CordonedByOthers"),
        ("failed, up", {}, "DrainBlocked"),
        ("failed reborn, up", {}, None),
        ("up, up", {"windows": [EVENING]}, "AwaitingWindow"),
        ("up, up", {"windows": [EVENING | {"nodeSelector": CEPH}]}, "NoWindow"),
        ("now failed cordoned, up", {"windows": [EVENING]}, None),
        ("now, visit", {}, "BudgetFull"),
        ("now", {}, "SingleNode"),
        ("up", {"drain": {"skip": True}}, None),
    ],
)
def test_what_keeps_a_node_from_its_drain(case, settings, reason):
    assert getattr(obstacle_of_the_first(case, settings), "reason", None) == reason


def test_the_only_node_may_change_in_place():
    assert obstacle_of_the_first("up", {}, "InPlace") is None
