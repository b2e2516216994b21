"""One config with steps, from its plan to its revert, with real agents and the controller."""

import json

import pytest

from tests import samples
from tests.bed import fleets, wait

pytestmark = pytest.mark.slow

SECRET = {"name": "token", "secretKeyRef": {"name": "login", "key": "token"}}
ROLLOUT = {"canary": {"matchLabels": {"name": "first"}}}


@pytest.fixture
def fleet(tmp_path):
    with fleets.pair(tmp_path, "--status-mode=reports") as running:
        running.open_secrets()
        metadata = {"name": "login", "namespace": running.namespace}
        running.plane.apply(
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": "hunter22"}}
        )
        yield running


def config(fleet, content, *more):
    raw = samples.with_steps(
        ("make", "script", {"check": "test -e /made", "apply": "touch /made", "revert": "rm /made"}),
        ("edit", "line", {"path": "/made", "line": "x"}),
        ("login", "file", {"path": "/login", "content": "{{ .Values.token }}"}),
        ("app", "file", {"path": "/app", "content": content}),
        *more,
        name="app",
        valuesFrom=[SECRET],
        rollout=ROLLOUT,
        driftPolicy="Immediate",
        deletionPolicy="Revert",
        onFailureStrategy="rollback",
    )
    return raw | {"metadata": {"name": "app", "namespace": fleet.namespace}}


def test_steps_are_planned_rolled_out_rolled_back_on_one_node_and_reverted(fleet):
    first, second = fleet.agents
    first.create_file("after", dependsOn=[{"name": "app"}])
    second.wait_for_entry("after", phase="Waiting")
    plan = fleet.keel("plan", "-f-", stdin=json.dumps(config(fleet, "one")))
    assert ("unknown" in plan.stdout, "+one" in plan.stdout, "hunter22" in plan.stdout) == (True, True, False), plan

    fleet.plane.apply(config(fleet, "one"))
    fleet.wait_for_completion("app")
    fleet.wait_for("after", "Ready")
    assert (fleet.contents("/made"), fleet.contents("/login")) == (["x\n"] * 2, ["hunter22"] * 2)
    assert first.metrics()["keel_changes_total", "steps"] == 1

    fleet.plane.apply(config(fleet, "two", ("bad", "script", {"check": "false", "apply": "exit 3", "revert": "true"})))
    first.wait_for_entry("app", phase="RolledBack", step="bad", reason="ScriptFailed")
    second.wait_for_entry("app", phase="Waiting")
    assert fleet.contents("/app") == ["one", "one"]
    earlier = len(second.runs("app"))
    (second.root / "app").write_text("drift")
    wait.until(lambda: fleet.contents("/app") == ["one", "one"], "the completed revision's repair")
    second.wait(lambda: any(each["changed"] for each in second.runs("app")[earlier:]), "the repair's last write")
    wait.until(lambda: not (second.root / "var/lib/keel/undo").exists(), "the repair's backup to go")
    state = [each for agent in fleet.agents for each in agent.root.glob("var/lib/keel/**/*") if each.is_file()]
    assert not [each for each in state if b"hunter22" in each.read_bytes()]

    first.delete("app")
    fleet.wait_until_gone("app")
    assert [fleet.contents(path) for path in ("/made", "/login", "/app")] == [[None, None]] * 3
