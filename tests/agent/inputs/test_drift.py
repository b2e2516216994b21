import os
import shutil

import pytest

from keel.agent.inputs import drift
from keel.api.v1 import annotations

pytestmark = pytest.mark.slow

PARAMS = {"path": "/etc/deep/file", "content": "text", "mode": "0640"}


@pytest.fixture
def agent(new_agent, monkeypatch):
    monkeypatch.delenv("KEEL_ALWAYS_RUN")
    return new_agent().start()


def _is_right(path):
    try:
        return (path.read_text(), path.stat().st_mode & 0o777) == ("text", 0o640)
    except FileNotFoundError:
        return False


def _rename_over(path):
    path.with_name("new").write_text("theirs")
    path.with_name("new").rename(path)


def test_each_kind_of_drift_is_repaired_at_once_and_keels_own_writes_start_nothing(agent):
    path = agent.root / "etc/deep/file"
    agent.create("watched", params=PARAMS, interval="1h", driftPolicy="Immediate")
    agent.create_file("unwatched", interval="1h")
    agent.wait_for_entry("unwatched")
    (agent.root / "unwatched").write_text("theirs")
    kinds = [
        lambda path: path.write_text("edited in place"),
        _rename_over,
        lambda path: path.chmod(0o666),
        os.unlink,
        lambda path: shutil.rmtree(agent.root / "etc"),
    ]

    for count, kind in enumerate(kinds, start=1):
        agent.wait_for_runs("watched", count)
        kind(path)
        agent.wait(lambda: _is_right(path), f"repair {count}")
    agent.wait_for_runs("watched", 6)
    os.utime(path, (0, 0))
    agent.catch_up()

    assert agent.causes("watched") == ["FirstRun", *["Drift"] * 5]
    assert (agent.root / "unwatched").read_text() == "theirs"

    agent.stop()
    path.write_text("while the agent was down")
    agent.start().wait(lambda: _is_right(path), "the repair after a start")


def test_against_another_writer_repairs_back_off_and_the_status_says_so(agent):
    path = agent.root / "etc/deep/file"
    agent.create("fought", params=PARAMS, interval="1h", driftPolicy="Immediate")

    def fight():
        if _is_right(path):
            path.write_text("theirs")
        entry = agent.entry("fought") or {}
        return entry.get("reason") == "Contested" and entry

    assert agent.wait(fight, "the agent to back off")["phase"] == "Drifted"
    assert agent.logged("another writer keeps changing the host back")
    agent.wait(lambda: _is_right(path) and agent.entry("fought")["phase"] == "Applied", "the repair, once left alone")


def test_repairs_wait_longer_and_longer_until_a_quiet_spell():
    streak, now, waits = drift.Streak(), 0, []
    for _ in range(8):
        waits.append(streak.delay(now))
        assert streak.delay(now + waits[-1] / 2) == waits[-1] / 2
        now += waits[-1]
        streak.end_hold(now, repaired=True)

    assert waits == [0, 0, 0, 0, 0, 1, 2, 4]
    assert streak.delay(now + drift.QUIET_SECONDS + 1) == 0


def test_drift_that_needed_no_repair_does_not_slow_the_next():
    streak = drift.Streak()
    for _ in range(20):
        assert streak.delay(0) == 0
        streak.end_hold(0, repaired=False)


def test_an_audit_reports_drift_as_it_comes_and_goes_and_touches_nothing(agent):
    path = agent.root / "file"
    path.write_text("theirs")
    params = {"path": "/file", "content": "text"}
    agent.create("audit", params=params, services=["app"], interval="1h", enforcement="Audit", driftPolicy="Immediate")

    agent.wait_for_entry("audit", phase="Drifted", lastResult="success", changed=False, restartPending=False)
    assert path.read_text() == "theirs"

    path.write_text("text")
    agent.wait_for_entry("audit", phase="Applied", changed=False)


def test_a_correct_file_costs_no_ansible_run_unless_one_is_asked_for(agent):
    agent.create_file("cheap", interval="200ms")
    assert [run["from_footprint"] for run in agent.wait_for_runs("cheap", 3)[:3]] == [False, True, True]

    agent.plane.kubectl("-n", agent.namespace, "annotate", "nc", "cheap", f"{annotations.RUN_REQUESTED_AT}=now")
    agent.wait_for_entry("cheap", runRequestedAt="now")

    assert [run["from_footprint"] for run in agent.runs("cheap")].count(False) == 2
    assert agent.metrics()["keel_footprint_runs_total", "file"] >= 2


def test_the_older_config_keeps_its_path_across_a_restart_and_the_other_takes_over_when_it_goes(agent):
    path = agent.root / "one"
    spec = {"interval": "1h", "driftPolicy": "Immediate"}
    # Its trigger is known only a moment after the agent starts, which must not let the other in.
    agent.create("a-old", params={"path": "/one", "content": "old"}, watchConfigMaps=[{"name": "slow"}], **spec)
    agent.create("b-young", params={"path": "/one", "content": "young"}, **spec)
    agent.wait_for_entry("a-old", lastResult="success")
    assert (
        f"{agent.namespace}/a-old" in agent.wait_for_entry("b-young", reason="Conflict", lastResult="error")["message"]
    )
    agent.stop()
    agent.start().catch_up()
    agent.stop()
    agent.edit("a-old", params={"content": "{{ .Typo }}"})  # Nor does a mistake in it.
    agent.start().wait_for_entry("a-old", reason="RenderFailed")
    agent.catch_up()
    assert (path.read_text(), any(run["changed"] for run in agent.runs("b-young"))) == ("old", False)

    agent.delete("a-old")

    agent.wait_for_entry("b-young", lastResult="success")
    assert path.read_text() == "young"
