import dataclasses
from datetime import UTC, datetime, timedelta

import pytest

from keel.api.v1 import nodeconfig
from keel.api.v1.revision import InputVersion
from keel.api.v1.status import NodeEntry
from keel.reconcile import report
from keel.reconcile.select import decide, resolve
from keel.reconcile.select.decide import LastRun, Rest, Run, Wait
from tests import samples

NOW = datetime(2026, 10, 15, 12, tzinfo=UTC)


def resolved(inputs=(), **spec):
    config = nodeconfig.parse(samples.nodeconfig(**spec))
    candidate = resolve.Candidate(config.ref, 3, config.spec.node_selector, config, inputs)
    return resolve.resolve(candidate, timedelta(minutes=10))


def ran(seconds_ago, failures=0, requeued=None, **fields):
    usual = {"last_result": "success", "observed_generation": 3, "revision": resolved().revision}
    return LastRun(NodeEntry(last_run_time=NOW - timedelta(seconds=seconds_ago), **usual | fields), failures, requeued)


def failed(seconds_ago, failures, **fields):
    return ran(seconds_ago, failures, last_result="error", **fields)


def wait(seconds):
    return Wait(timedelta(seconds=seconds))


@pytest.mark.parametrize(
    ("last", "decision"),
    [
        pytest.param(None, Run("FirstRun"), id="never-run"),
        pytest.param(ran(240), wait(360), id="inside-the-default-interval"),
        pytest.param(ran(600), Run("IntervalElapsed"), id="at-the-interval"),
        pytest.param(ran(240, observed_generation=2), Run("SpecChanged"), id="spec-edited"),
        pytest.param(ran(240, trigger_digest="old"), Run("TriggerChanged"), id="trigger-changed"),
        pytest.param(ran(240, revision="other"), Run("RevisionChanged"), id="result-of-another-object"),
        pytest.param(ran(240, revision=""), wait(360), id="entry-without-a-revision"),
        pytest.param(ran(240, requeued="Rebooted"), Run("Rebooted"), id="rebooted"),
        pytest.param(ran(240, restart_pending=True), Run("Retry"), id="restart-pending"),
        pytest.param(ran(-3600), Run("ClockSetBack"), id="clock-set-back"),
        pytest.param(failed(0, 0), Run("Retry"), id="failed-under-an-earlier-agent"),
        pytest.param(failed(0, 1), wait(1), id="first-failure"),
        pytest.param(failed(3, 4), wait(5), id="backoff-doubles"),
        pytest.param(failed(0, 10_000), wait(300), id="backoff-is-capped"),
        pytest.param(failed(0, 9, observed_generation=2), Run("SpecChanged"), id="an-edit-ends-the-backoff"),
        pytest.param(failed(9999, 1, phase="RolledBack", requeued="Rebooted"), Rest(), id="rolled-back"),
        pytest.param(failed(0, 1, phase="RolledBack", observed_generation=2), Rest(), id="rolled-back-rollout-edited"),
        pytest.param(failed(0, 1, phase="RolledBack", revision="bad"), Run("RevisionChanged"), id="corrected"),
        pytest.param(ran(9999, phase="Reverted"), Rest(), id="reverted"),
        pytest.param(ran(0, phase="Reverted", restart_pending=True), Run("Retry"), id="reverted-but-not-restarted"),
    ],
)
def test_only_a_recent_run_of_the_same_inputs_delays_the_next(last, decision):
    assert decide.decide(resolved(), {}, last, NOW) == decision


@pytest.mark.parametrize(("interval", "seconds"), [("30s", 30), ("1ms", 1)])
def test_backoff_stays_within_the_interval_but_never_spins(interval, seconds):
    assert decide.decide(resolved(interval=interval), {}, failed(0, 9, revision=""), NOW) == wait(seconds)


def test_the_longest_interval_that_go_allows_does_not_overflow():
    assert isinstance(decide.decide(resolved(interval="2562047h"), {}, ran(1, revision=""), NOW), Wait)


@pytest.mark.parametrize(
    ("spec", "selected"),
    [
        pytest.param({}, True, id="omitted"),
        pytest.param({"nodeSelector": {}}, True, id="empty"),
        pytest.param({"nodeSelector": {"matchLabels": {"role": "worker"}}}, True, id="matching"),
        pytest.param({"nodeSelector": {"matchLabels": {"role": "edge"}}}, False, id="excluding"),
    ],
)
def test_the_selector_decides_first(spec, selected):
    assert isinstance(decide.decide(resolved(**spec), {"role": "worker"}, None, NOW), Run) == selected


def test_a_changed_input_is_a_new_revision_of_the_same_generation():
    old, new = (
        resolved((InputVersion("ConfigMap", "watched", "uid", version),), watchConfigMaps=[{"name": "watched"}])
        for version in "12"
    )

    assert old.revision != new.revision
    assert old.trigger_digest != new.trigger_digest


@pytest.mark.parametrize(
    ("stored", "entry", "news"),
    [
        pytest.param(None, ran(0), True, id="first-result"),
        pytest.param(ran(600), ran(0), False, id="steady-no-op"),
        pytest.param(ran(600, changed=True), ran(0), True, id="first-no-op"),
        pytest.param(ran(600, changed=True), ran(0, changed=True), True, id="another-change"),
        pytest.param(ran(600), failed(0, 1), True, id="new-outcome"),
        pytest.param(failed(5, 1), failed(0, 2), False, id="same-failure"),
        pytest.param(ran(600, observed_generation=2), ran(0), True, id="new-generation"),
        pytest.param(ran(600, trigger_digest="old"), ran(0, trigger_digest="new"), True, id="new-trigger"),
    ],
)
def test_only_a_meaningful_result_is_persisted(stored, entry, news):
    assert report.is_news(entry.entry, stored and stored.entry) == news


@pytest.mark.parametrize(
    ("last", "decision"),
    [
        pytest.param(ran(240, role_digest="new"), wait(360), id="the-same"),
        pytest.param(ran(240, role_digest="old"), Run("RoleChanged"), id="edited"),
        pytest.param(failed(1, 9, role_digest="old"), Run("RoleChanged"), id="edited-after-the-last-retry"),
        pytest.param(failed(1, 9, role_digest="new"), Rest(), id="no-retry-left"),
        pytest.param(
            failed(1, 1, role_digest="old", phase="RolledBack"), Run("RoleChanged"), id="edited-after-rollback"
        ),
        pytest.param(failed(1, 1, role_digest="new", phase="RolledBack"), Rest(), id="rolled-back"),
        pytest.param(dataclasses.replace(ran(240), assumed_role="new"), wait(360), id="upgraded"),
        pytest.param(dataclasses.replace(ran(240), assumed_role="old"), Run("RoleChanged"), id="upgraded-and-edited"),
    ],
)
def test_another_version_of_the_role_runs_at_once(last, decision):
    config = dataclasses.replace(resolved(), role_digest="new", most_retries=2)
    assert decide.decide(config, {}, last, NOW) == decision
