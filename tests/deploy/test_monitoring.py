import json
import re
import types
from datetime import datetime
from pathlib import Path

import pytest
import yaml

from keel import metrics
from keel.agent.metrics import Metrics
from keel.api.v1.status import Condition, NodeConfigStatus, Summary
from keel.controller.metrics import MaintenanceMetrics, StatusMetrics
from tests.bed import commands, needs
from tests.deploy import support

FILES = support.CHART / "files"
SUFFIXES = {"counter": ["_total"], "histogram": ["_bucket", "_count", "_sum"], "gauge": [""]}


def dashboard_queries():
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def test_every_metric_that_a_rule_or_the_dashboard_names_is_served():
    registry = metrics.registry({})
    Metrics(registry, queue_depth=int, unsent=int, paused=bool)
    registry.register(StatusMetrics(bool, dict, list))
    idle = types.SimpleNamespace(results={}, evictions=0, decision=None)
    registry.register(MaintenanceMetrics(bool, idle, datetime.now))
    served = {family.name + suffix for family in registry.collect() for suffix in SUFFIXES[family.type]}

    for name in ("alerts.yaml", "dashboard.json"):
        named = set(re.findall(r"\b(?:keel|process)_\w+", (FILES / name).read_text()))
        assert named
        assert named - served == set()


@pytest.mark.parametrize(("reason", "value"), [("AwaitingWindow", 1), ("BudgetFull", 1), ("NoWindow", 0)])
def test_only_a_wait_that_ends_by_itself_silences_the_alert_on_ready(reason, value):
    found = NodeConfigStatus(summary=Summary(), conditions=[Condition(type="Ready", status="False", reason=reason)])
    registry = metrics.registry({})
    registry.register(StatusMetrics(lambda: True, lambda: {"ns/a": found}, list))

    assert registry.get_sample_value("keel_nodeconfig_awaiting_maintenance", {"config": "ns/a"}) == value


def test_the_alerts_fire_for_lasting_faults_and_for_nothing_else():
    commands.run(needs.tool("promtool"), "check", "rules", FILES / "alerts.yaml")
    commands.run(needs.tool("promtool"), "test", "rules", *Path(__file__).parent.glob("*alerts_test.yaml"))


def test_the_dashboard_s_queries_parse(tmp_path):
    queries = [each.replace("$__rate_interval", "5m") for each in dashboard_queries()]
    rules = [{"record": f"query{index}", "expr": each} for index, each in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))

    checked = commands.run(needs.tool("promtool"), "check", "rules", tmp_path / "rules.yaml")

    assert f"{len(rules)} rules found" in checked.stdout


def in_lua(value):
    if isinstance(value, list):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        return f"{{{', '.join(f'[{json.dumps(key)}] = {in_lua(each)}' for key, each in value.items())}}}"
    return json.dumps(value)


def judged(generation=2, failed=0, **conditions):
    listed = [{"type": kind, "status": held, "observedGeneration": generation} for kind, held in conditions.items()]
    return {"status": {"conditions": listed, "summary": {"failed": failed}}}


@pytest.mark.parametrize(
    ("fields", "health"),
    [
        pytest.param({}, "Progressing", id="no-status"),
        pytest.param(judged(Ready="True"), "Healthy", id="ready"),
        pytest.param(judged(1, Ready="True"), "Progressing", id="ready-before-an-edit"),
        pytest.param(judged(1, failed=1, Ready="False", Stalled="True"), "Progressing", id="stalled-before-an-edit"),
        pytest.param(judged(Ready="False", Reconciling="True", Stalled="False"), "Progressing", id="rolling-out"),
        pytest.param(judged(Ready="False", Stalled="True"), "Degraded", id="stalled"),
        pytest.param(judged(failed=1, Ready="False"), "Degraded", id="a-node-failed"),
        pytest.param(judged(Ready="False") | {"spec": {"suspend": True}}, "Suspended", id="suspended"),
    ],
)
def test_argo_cd_judges_only_the_current_generation(fields, health):
    [script] = yaml.safe_load((support.DEPLOY / "argocd/health.yaml").read_text())["data"].values()
    config = {"metadata": {"generation": 2}, "spec": {}} | fields
    program = f"obj = {in_lua(config)}\nlocal function judge()\n{script}\nend\nio.write(judge().status)"

    assert commands.run(needs.tool("lua"), "-", stdin=program).stdout == health
