"""Folding reports into a status, at sizes and over times that need no API server."""

import itertools
import json
from datetime import UTC, datetime

import pytest

from keel.api import compact
from keel.api.progress import NodeInfo
from keel.api.v1.status import Condition, NodeConfigStatus, Summary, entry_of
from keel.controller.cache.entries import NodeEntries
from keel.controller.cache.nodeconfig import CachedConfig
from keel.controller.cache.reports import Report, Reports
from keel.controller.status import conditions, sample
from keel.controller.status.pacing import Pace
from tests import samples

APPLIED = {"lastResult": "success", "phase": "Applied", "revision": "r"}


def stored(**status):
    raw = samples.nodeconfig("motd", "default")
    raw["metadata"] |= {
        "uid": "u",
        "generation": 1,
        "resourceVersion": "1",
        "creationTimestamp": "2024-01-01T00:00:00Z",
    }
    return CachedConfig.of(raw | {"status": status})


def raw_report(node, **entries):
    named = {f"default/{name}": {"configUID": "u", "nodeUID": node} | each for name, each in entries.items()}
    return {"metadata": {"name": node, "resourceVersion": "1"}, "spec": {"nodeUID": node, "entries": named}}


def fold(config, nodes, reports):
    fleet = NodeEntries.of(config, {name: NodeInfo(name, name) for name in nodes}, reports)
    everyone = fleet.nodes.values()
    found = conditions.judge(
        conditions.ConfigTarget(1, "r"), everyone, fleet.entries, NodeConfigStatus(), datetime.now(UTC)
    )
    return found, sample.edits(fleet, found)


def test_thousands_of_long_failures_leave_a_small_sample_with_every_reason():
    reasons = {f"node-{index:04}": "Rare" if index == 2999 else "Common" for index in range(3000)}
    failed = {"lastResult": "error", "revision": "r", "message": "x" * 512}
    reports = {name: Report.of(raw_report(name, motd=failed | {"reason": each})) for name, each in reasons.items()}
    found, edits = fold(stored(), reasons, reports)
    assert (found.summary.failed, len(edits), edits["node-2999"]["reason"]) == (3000, sample.SIZE, "Rare")
    assert len(json.dumps(found.to_json() | {"nodes": edits})) < 12_000
    assert fold(stored(nodes=edits), reasons, reports)[1] == {}


@pytest.mark.parametrize(
    ("report", "applied", "trimmed"),
    [
        pytest.param(raw_report("a", motd=APPLIED), 1, True, id="agrees"),
        pytest.param(raw_report("a", other=APPLIED), 0, True, id="has-no-entry"),
        pytest.param(raw_report("a", motd=APPLIED | {"configUID": "earlier"}), 0, True, id="of-an-earlier-config"),
        pytest.param(raw_report("earlier", motd={}), 1, False, id="of-an-earlier-node"),
    ],
)
def test_a_node_s_own_report_is_the_truth_as_a_whole(report, applied, trimmed):
    found, edits = fold(stored(nodes={"a": APPLIED | {"nodeUID": "a"}}), ["a"], {"a": Report.of(report)})
    assert (found.summary.applied, edits) == (applied, {"a": None} if trimmed else {})


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"nodeUID": "a", "lastRunTime": "2024-01-01T02:00:00+02:00", "rollout": {"used": "t"}, "later": 1, **APPLIED},
        {"lastRunTime": "soon"},
        {"lastResult": "perhaps"},
    ],
)
def test_a_compact_entry_reads_as_a_whole_one_does(fields):
    small, whole = compact.read(fields), entry_of({"status": {"nodes": {"a": fields}}}, "a")
    assert (small and small.to_json()) == (whole and whole.to_json())
    assert small is None or (compact.read(dict(fields), small) is small and not set(dict(whole)) - set(dir(small)))


def test_a_switch_of_thousands_of_nodes_is_trimmed_in_a_few_writes():
    listed, wanted, writes = {f"node-{index}": {} for index in range(5000)}, {}, 0
    config = stored(nodes=listed)
    for name in list(listed):
        wanted[name] = None
        if len(wanted) % 11 == 0 and sample.is_worth_a_write(wanted, config):
            config, wanted = stored(nodes={each: {} for each in config.listed if each not in wanted}), {}
            writes += 1
    assert writes <= 12
    assert len(config.listed) <= 2 * sample.SIZE


def test_a_report_wakes_only_the_configs_whose_entry_changed():
    woken = []
    reports = Reports(None, woken.append, required=True)
    for two in (APPLIED, APPLIED, APPLIED | {"revision": "next"}):
        reports._watch._apply("MODIFIED", raw_report("a", one=APPLIED, two=two))
    assert woken == ["", "default/two"]


def progressing(applied, matched):
    done = applied == matched
    reason = "Applied" if done else ("Progressing", "RollingOut")[applied % 2]
    truths = {"Ready": done, "Reconciling": not done}
    listed = [Condition(type=kind, status=str(holds), reason=reason) for kind, holds in truths.items()]
    summary = Summary(matched=matched, applied=applied, waiting=matched - applied)
    return NodeConfigStatus(revision="r", summary=summary, conditions=listed)


def counts_written(matched, answering, seconds_apart):
    pace, written = Pace(2), [progressing(0, matched)]
    pace.written(written[0], NodeConfigStatus(), 0)
    for applied in range(1, answering + 1):
        found, now = progressing(applied, matched), applied * seconds_apart
        due = max(pace.due(found, written[-1], applied, now), pace.written_at + pace.interval)  # As StatusWriter does.
        if due < now + (seconds_apart if applied < answering else 3601):
            pace.written(found, written[-1], now)
            written.append(found)
    return [each.summary.applied for each in written]


@pytest.mark.parametrize(
    ("matched", "answering", "seconds_apart"),
    [
        pytest.param(1000, 1000, 0.05, id="a-minute"),
        pytest.param(1000, 1000, 4, id="an-hour"),
        pytest.param(100, 100, 600, id="a-day-of-soaks"),
        pytest.param(1000, 900, 1, id="some-never-answer"),
    ],
)
def test_a_revision_takes_about_ten_writes_and_the_last_count_is_among_them(matched, answering, seconds_apart):
    counts = counts_written(matched, answering, seconds_apart)
    assert len(counts) <= 14
    assert counts[-1] == answering
    assert max(later - earlier for earlier, later in itertools.pairwise(counts)) <= matched // 5


@pytest.mark.parametrize("nodes_a_second", [200, 100, 30])
def test_a_large_fleet_takes_no_more_writes_than_a_small_one_though_it_takes_longer(nodes_a_second):
    small, large = (counts_written(nodes, nodes, 1 / nodes_a_second) for nodes in (500, 5000))
    assert len(large) <= len(small)


def test_a_new_reason_does_not_wait_for_the_size_of_the_fleet():
    pace, before = Pace(2), progressing(999, 5000)
    pace.written(before, NodeConfigStatus(), 0)
    assert pace.due(progressing(1000, 5000), before, "a fifth", 1) == 20
    assert pace.due(progressing(5000, 5000), before, "a reason", 2) == 2


@pytest.mark.parametrize(("applied", "longest"), [(900, 3600), (999, 60)])
def test_a_straggler_does_not_leave_the_counts_stale(applied, longest):
    found = progressing(applied, 1000)
    assert Pace(2, found.revision, lesser_writes=20).due(found, found, "news", 0) == longest
