"""Real agents, the controller and a real registry."""

import threading

import pytest
import yaml

from tests import samples
from tests.bed import fleets, wait
from tests.bundles import support

pytestmark = pytest.mark.slow
PARAMS = {"mark_path": "/mark"}


@pytest.fixture
def registry(tmp_path):
    with support.registry(tmp_path / "registry") as started:
        yield started


@pytest.fixture
def fleet(tmp_path, registry):
    with fleets.running(tmp_path) as started:
        started.open_secrets()
        secret = {"metadata": {"name": "pull"}, "stringData": registry.secret()}
        started.plane.request("POST", f"/api/v1/namespaces/{started.namespace}/secrets", secret)
        yield started


def wait_for_bundles(agent, *files):
    def kept():
        return {each.name for each in (agent.root / "var/lib/keel/bundles").iterdir() if each.is_dir()}

    wait.until(lambda: kept() == {each.manifest_digest for each in files}, f"{len(files)} bundles to be kept")


def test_a_version_is_planned_applied_enforced_in_an_outage_and_reverted(tmp_path, fleet, registry):
    files = one, two, _ = [support.bundle(tmp_path, version) for version in ("v1", "v2", "v3")]
    first, second, third = map(registry.push, files)
    agent = fleet.join("only")
    spec = {"type": "mark", "params": PARAMS, "deletionPolicy": "Revert"}
    agent.create("mark", **spec, source=first)
    entry = agent.wait_for_entry("mark", phase="Applied")
    assert (fleet.contents("/mark"), len(agent.runs("mark"))) == (["v1\n"], 1)

    rotated = {"stringData": {"note": "rotated"}}
    fleet.plane.request("PATCH", f"/api/v1/namespaces/{fleet.namespace}/secrets/pull", rotated)
    proposed = yaml.safe_dump(samples.nodeconfig("mark", fleet.namespace, **spec, source=second))
    plan = fleet.keel("plan", "-f-", stdin=proposed)
    assert (plan.returncode, "-v1\n+v2\n" in plan.stdout) == (3, True), plan
    wait_for_bundles(agent, one)
    assert (agent.entry("mark")["revision"], len(agent.runs("mark"))) == (entry["revision"], 1)

    # A failed fetch is retried, and a server that hangs holds up no other config.
    registry.stop()
    plan = fleet.keel("plan", "-f-", f"--bundle={two.path}", stdin=proposed)
    assert (plan.returncode, "-v1\n+v2\n" in plan.stdout) == (3, True), plan
    released = threading.Event()
    with support.web_server({"/b": lambda _: released.wait(60)}) as server:
        agent.create("hangs", type="mark", source={"url": f"{server.url}/b", "sha256": "0" * 64})
        wait.until(lambda: server.asked, "the download to begin")
        agent.edit("mark", source=second)
        agent.wait_for_entry("mark", reason="BundleUnavailable")
        assert agent.entry("hangs") is None
        agent.delete("hangs")
        released.set()
    wait_for_bundles(agent, one)
    registry.start()
    agent.wait_for_entry("mark", phase="Applied", observedGeneration=2)
    wait_for_bundles(agent, two)

    registry.stop()
    agent.stop()
    (agent.root / "mark").write_text("drift")
    agent.start()
    agent.request_run("mark")
    wait.until(lambda: fleet.contents("/mark") == ["v2\n"], "the repair")

    agent.edit("mark", source=third)
    agent.wait_for_entry("mark", reason="BundleUnavailable")
    agent.delete("mark")
    fleet.wait_until_gone("mark")
    assert fleet.contents("/reverted") == ["v2\n"]
    wait_for_bundles(agent)


def test_a_rollout_enforces_the_completed_version_until_the_next_can_be_fetched(tmp_path, fleet, registry):
    one, two = (support.bundle(tmp_path, version) for version in ("v1", "v2"))
    agent = fleet.join("first")
    agent.create("mark", type="mark", params=PARAMS, source=registry.push(one), rollout={"maxUnavailable": 1})
    fleet.wait_for_completion("mark")

    unpushed = f"{registry.host}/team/roles@sha256:{two.manifest_digest}"
    agent.edit("mark", source={"oci": unpushed})
    agent.wait_for_entry("mark", reason="BundleUnavailable")
    fleet.wait_for("mark", "Stalled")
    fleet.join("second")
    wait.until(lambda: fleet.contents("/mark") == ["v1\n", "v1\n"], "the new node to get the completed version")

    registry.push(two)
    fleet.keel("run", "mark")
    fleet.wait_for_completion("mark")
    assert fleet.contents("/mark") == ["v2\n", "v2\n"]
