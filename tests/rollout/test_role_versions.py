"""An added role has a version, which rolls out like an edit of the spec."""

import json
import shutil

import pytest

from tests import samples
from tests.bed import fleets, wait

pytestmark = pytest.mark.slow

CANARY = {"canary": {"matchLabels": {"name": "first"}}}


@pytest.fixture(scope="module", params=["nodes", "reports"])
def fleet(tmp_path_factory, request):
    with fleets.pair(tmp_path_factory.mktemp("fleet"), f"--status-mode={request.param}") as running:
        yield running


def ship(roles, text):
    """Replace the role `note` as the kubelet updates a mounted ConfigMap."""
    role = roles / "note"
    version = role / f"..{len(list(role.glob('..*')))}-{text}"
    (version / "tasks").mkdir(parents=True)
    task = {"fail": {"msg": "bad"}} if text == "bad" else {"copy": {"dest": "/note", "content": text}}
    (version / "tasks/main.yml").write_text(json.dumps([task]))
    (role / "..data_tmp").symlink_to(version.name)
    (role / "..data_tmp").replace(role / "..data")
    if not (role / "tasks").is_symlink():
        (role / "tasks").symlink_to("..data/tasks")


def says(fleet, kind, text):
    wait.until(lambda: text in str(fleet.condition("note", kind)), f"{kind} to say {text}")


def test_a_new_version_goes_to_the_canary_first_and_a_fix_ends_a_stall(fleet, tmp_path):
    first, second = fleet.agents
    first.create_file("other")
    first.create("note", type="note", params={}, rollout=CANARY)
    first.wait_for_entry("note", reason="UnknownType")
    for agent in fleet.agents:
        ship(agent.roles, "one")
    wait.until(lambda: fleet.contents("/note") == ["one", "one"], "a role that is added after the start")
    fleet.wait_for_completion("note")
    one = first.entry("note")["roleDigest"]
    assert second.entry("note")["roleDigest"] == one
    assert "roleDigest" not in first.entry("other")

    ship(second.roles, "bad")
    says(fleet, "Reconciling", "Canaries that have yet to run the new role")
    assert not fleet.condition("note", "Ready")
    ship(first.roles, "bad")
    says(fleet, "Stalled", "RolloutStalled")
    assert second.entry("note")["roleDigest"] == one

    for agent in fleet.agents:
        ship(agent.roles, "two")
    wait.until(lambda: fleet.contents("/note") == ["two", "two"], "the fixed role")
    fleet.wait_for("note", "Ready")
    two = second.entry("note")["roleDigest"]
    assert two != one
    assert "pendingRoleDigest" not in second.entry("note")
    assert first.causes("other") == ["FirstRun"]
    shown = json.loads(fleet.keel("status", "note", "-o", "json").stdout)
    assert [each["roleDigest"] for each in shown["nodes"]] == [two, two]
    assert two in fleet.keel("status", "note").stdout

    if "--status-mode=nodes" in first.flags:
        shutil.copytree(first.roles / "note/tasks", tmp_path / "note/tasks")
        manifest = json.dumps(samples.nodeconfig("note", fleet.namespace, type="note", params={}, rollout=CANARY))
        plan = ("plan", "-f", "-", f"--roles-path={tmp_path}")
        assert "version" not in fleet.keel(*plan, stdin=manifest).stderr
        (tmp_path / "note/tasks/main.yml").write_text("- ping:\n")
        assert f"another version ({two})" in fleet.keel(*plan, stdin=manifest).stderr
        (tmp_path / "note").rename(tmp_path / "unshipped")
        manifest = json.dumps(samples.nodeconfig("new", fleet.namespace, type="unshipped", params={}))
        assert "--roles-path sends none" in fleet.keel(*plan, stdin=manifest).stderr
