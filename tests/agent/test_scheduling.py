import datetime
import shutil

import pytest

pytestmark = pytest.mark.slow


def _times(records):
    return [datetime.datetime.fromisoformat(record["timestamp"]) for record in records]


def test_a_successful_run_repeats_on_the_interval_and_repairs_drift(agent):
    agent.create_file("often", interval="1s")
    agent.wait_for_entry("often", changed=True)

    (agent.root / "often").write_text("edited")

    agent.wait(lambda: (agent.root / "often").read_text() == "text", "the repair")
    assert agent.causes("often")[:2] == ["FirstRun", "IntervalElapsed"]


def test_the_default_interval_serves_a_config_that_sets_none(new_agent):
    agent = new_agent("--default-interval=1s").start()
    agent.create_file("own", interval="1h")
    agent.create_file("default")

    agent.wait_for_runs("default", 2)

    assert len(agent.runs("own")) == 1


def test_a_spec_edit_bypasses_the_interval_and_other_edits_do_not(control_plane, agent):
    agent.create_file("edited", interval="1h")
    first = agent.wait_for_entry("edited", observedGeneration=1)

    control_plane.kubectl("-n", agent.namespace, "annotate", "nc", "edited", "note=nothing")
    agent.catch_up()
    agent.edit("edited", params={"content": "new"})

    second = agent.wait_for_entry("edited", observedGeneration=2, changed=True)
    assert (agent.root / "edited").read_text() == "new"
    assert agent.causes("edited") == ["FirstRun", "SpecChanged"]
    assert first["revision"] != second["revision"]
    assert "triggerDigest" not in second


def test_the_interval_holds_across_an_agent_restart_and_an_edit_meanwhile_is_seen(agent):
    for name in ("kept", "edited"):
        agent.create_file(name, interval="1h")
        agent.wait_for_entry(name)
    kept = agent.stored("kept")
    assert agent.stop() == 0
    agent.edit("edited", params={"content": "new"})

    agent.start().wait_for_entry("edited", observedGeneration=2)
    agent.catch_up()

    assert (agent.causes("kept"), agent.stored("kept")) == (["FirstRun"], kept)


def test_the_nodes_own_generation_decides_and_the_top_level_one_does_not(new_agent):
    late, early = new_agent().start(), new_agent().start()
    late.create_file("shared", interval="1h")
    late.wait_for_entry("shared")
    late.stop()
    early.edit("shared", params={"content": "new"})
    early.wait_for_entry("shared", observedGeneration=2)
    assert early.stored("shared")["status"]["observedGeneration"] == 2

    late.start().wait_for_entry("shared", observedGeneration=2)

    assert (late.root / "shared").read_text() == "new"


def test_a_failed_run_backs_off_and_an_identical_failure_is_written_once(agent):
    agent.create_file("broken", content="{{ .Node.Hostnme }}", interval="1h")
    entry = agent.wait_for_entry("broken", lastResult="error", phase="Failed", reason="RenderFailed")
    stored = agent.stored("broken")

    agent.wait_for_runs("broken", 3)
    # A start is logged before the moment that the backoff counts from, and an end after it.
    first, second, third = _times(agent.logged("run started", config=f"{agent.namespace}/broken")[:3])
    agent.catch_up()

    # Lower bounds only, which no slow machine can break.
    assert (second - first).total_seconds() >= 1
    assert (third - second).total_seconds() >= 2
    assert "Hostname" in entry["message"]
    assert agent.stored("broken") == stored
    assert not (agent.root / "broken").exists()


def test_a_failed_run_is_retried_until_its_cause_is_gone(agent):
    (agent.root / "blocked").mkdir()
    agent.create_file("blocked", interval="1h")
    agent.wait_for_entry("blocked", lastResult="error")

    (agent.root / "blocked").rmdir()

    agent.wait_for_entry("blocked", lastResult="success", changed=True, observedGeneration=1)


def test_deleting_a_config_stops_its_runs_and_leaves_the_host_as_it_is(agent):
    agent.create_file("gone", interval="1s")
    agent.wait_for_entry("gone")

    agent.delete("gone")
    agent.catch_up()
    runs = len(agent.causes("gone"))
    agent.create_file("clock", interval="1s")
    agent.wait_for_runs("clock", 2)

    assert len(agent.causes("gone")) == runs
    assert (agent.root / "gone").read_text() == "text"
    agent.wait(lambda: not list(agent.root.glob("var/lib/keel/journal/*gone*")), "its record to go")


def test_a_lost_journal_costs_one_run_and_a_warning(agent):
    agent.create_file("forgotten", interval="1h")
    agent.wait_for_entry("forgotten")
    agent.stop()
    shutil.rmtree(agent.root / "var/lib/keel")

    agent.start().wait_for_entry("forgotten", changed=False)
    agent.catch_up()

    assert agent.causes("forgotten") == ["FirstRun", "JournalLost"]
    assert agent.logged(level="warning", config=f"{agent.namespace}/forgotten")


def test_a_reboot_makes_a_run_due_within_the_interval(new_agent, fresh_host):
    agent = new_agent(host=fresh_host).start()
    agent.create("volatile", params={"path": "/run/volatile", "content": "text"}, interval="1h")
    agent.wait_for_entry("volatile")
    agent.stop()

    fresh_host.reboot()
    agent.start().wait_for_runs("volatile", 2)

    assert agent.causes("volatile") == ["FirstRun", "Rebooted"]
    assert fresh_host.run("cat", "/run/volatile").stdout == "text"


def test_a_config_in_a_namespace_that_is_not_watched_is_left_alone(control_plane, agent):
    elsewhere = control_plane.create_namespace()
    url = f"/apis/keel.tlspu.io/v1/namespaces/{elsewhere}/nodeconfigs"
    sample = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeConfig", "metadata": {"name": "far"}}
    control_plane.request("POST", url, sample | {"spec": {"type": "nothing"}})

    agent.catch_up()

    assert control_plane.get("nc", "far", elsewhere)["status"]["nodes"] == {}
