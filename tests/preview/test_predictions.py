"""The real pass and planner, with an engine that says what each check finds."""

from datetime import UTC, datetime, timedelta

import pytest

from keel.agent.preview import proposals
from keel.api.v1 import nodeconfig
from keel.api.v1.nodeplan import Prediction
from keel.api.v1.status import NodeEntry, Phase
from keel.engine.request import EnsureResult
from keel.facts.snapshot import Facts
from keel.reconcile.preview.run import Previewer, Scene
from keel.reconcile.select import resolve
from keel.reconcile.select.resolve import Candidate
from keel.reconcile.settings import Settings
from keel.registry import catalog
from keel.state.journal import Journal, PendingCheck, Record, RolledBack
from tests import samples

HOUR = timedelta(hours=1)
REGISTRY = catalog.load(())
FINDINGS = {
    "same": EnsureResult(ok=True, changed=False),
    "differs": EnsureResult(ok=True, changed=True),
    "fails": EnsureResult(ok=False, changed=False, reason="RoleFailed", message="No."),
    "blind": EnsureResult(ok=True, changed=False, unchecked=("Run it",)),
    "blind, fails": EnsureResult(ok=False, changed=False, reason="RoleFailed", message="No.", unchecked=("Run it",)),
}
CHANGED, UNCHANGED = ("changed", "WouldChange"), ("unchanged", "Unchanged")
CONFLICT, WAITING = ("failed", "Conflict"), ("waiting", "DependencyNotReady")
AFTER = ("unknown", "AfterDependency")
NOWHERE = {"matchLabels": {"no": "node"}}


class Engine:
    def wait_for_orphans(self, owner, cancelled):
        pass

    def ensure(self, request, cancelled):
        return FINDINGS[request.variables["content"]]


def config(name, finding="differs", *, path=None, born=None, after=None, **spec):
    spec |= {"dependsOn": [{"name": after}]} if after else {}
    raw = samples.nodeconfig(name, params={"path": path or f"/{name}", "content": finding}, **spec)
    raw["metadata"] |= {"creationTimestamp": f"{born}-01-01T00:00:00Z"} if born else {}
    parsed = nodeconfig.parse(raw)
    return Candidate(parsed.ref, 1, parsed.spec.node_selector, parsed)


def live(name, reason="Changed", *, born=2020, **options):
    candidate = config(name, born=born, **options)
    phase = {"Changed": Phase.APPLIED, "DependencyNotReady": Phase.WAITING}.get(reason, Phase.FAILED)
    revision = resolve.resolve(candidate, HOUR).revision
    run = {"last_run_time": datetime.now(UTC), "last_result": "success" if phase == Phase.APPLIED else "error"}
    return candidate, NodeEntry(phase=phase, reason=reason, revision=revision, **run)


def preview(root, proposed, stored):
    candidates = {each.ref.key: each for each, _ in stored}
    entries = {each.ref.key: entry for each, entry in stored}
    scene = Scene(Facts(), "", False, candidates, entries, proposed, {}, HOUR)
    return Previewer(Settings(root, root / "state", HOUR), REGISTRY, Engine()).preview(scene, lambda: False)


def predict(root, proposed, stored):
    found = preview(root, proposed, stored)
    return {each.config.removeprefix("default/"): (each.state, each.reason) for each in found}


CASES = {
    "a-bystander-is-left-out": ([config("a", "same")], [live("b"), live("c", "RoleFailed")], {"a": UNCHANGED}),
    "when-is-false": ([config("a", when="false")], [], {"a": ("skipped", "WhenFalse")}),
    "when-turns-false": ([config("a", when="false")], [live("a")], {"a": ("released", "WhenFalse")}),
    "stops-matching": ([config("a", nodeSelector=NOWHERE)], [live("a")], {"a": ("released", "NotSelected")}),
    "suspended": ([config("a", suspend=True)], [], {"a": ("skipped", "Suspended")}),
    "audited": ([config("a", enforcement="Audit", services=["x"])], [], {"a": ("drifted", "Drifted")}),
    "rollout-and-health-check": (
        [config("a", rollout={}, healthCheck={"command": "false"}, onFailureStrategy="rollback")],
        [],
        {"a": CHANGED},
    ),
    "no-systemd": ([config("a", services=["x"])], [], {"a": ("failed", "SystemdUnavailable")}),
    "new-loses-a-path": ([config("a", path="/b")], [live("b")], {"a": CONFLICT}),
    "senior-takes-a-path": (
        [config("a", path="/b", born=2010)],
        [live("a", born=2010), live("b")],
        {"a": CHANGED, "b": CONFLICT},
    ),
    "moving-frees-a-loser": (
        [config("a", "same", born=2010)],
        [live("a", path="/b", born=2010), live("b", "Conflict")],
        {"a": UNCHANGED, "b": CHANGED},
    ),
    "a-loser-stays-one": (
        [config("a", "same", path="/b", born=2010)],
        [live("a", path="/b", born=2010), live("b", "Conflict")],
        {"a": UNCHANGED},
    ),
    "after-an-applied-one": ([config("a", after="b")], [live("b")], {"a": CHANGED}),
    "after-a-failed-one": ([config("a", after="b")], [live("b", "RoleFailed")], {"a": WAITING}),
    "after-a-missing-one": ([config("a", after="b")], [], {"a": WAITING}),
    "frees-a-dependent": ([config("a")], [live("b", "DependencyNotReady", after="a")], {"a": CHANGED, "b": CHANGED}),
    "fails-for-lack-of-a-change": (
        [config("a", "fails", after="b"), config("b"), config("c", after="a")],
        [],
        {"a": AFTER, "b": CHANGED, "c": AFTER},
    ),
    "fails-by-itself": (
        [config("a", "fails", after="b"), config("b", "same")],
        [],
        {"a": ("failed", "RoleFailed"), "b": UNCHANGED},
    ),
    "no-check-mode": ([config("a", "blind")], [], {"a": ("unknown", "NoCheckMode")}),
    "fails-after-a-task-left-out": ([config("a", "blind, fails")], [], {"a": ("unknown", "NoCheckMode")}),
}


@pytest.mark.parametrize(("proposed", "stored", "expected"), CASES.values(), ids=CASES)
def test_a_prediction_follows_from_the_node_s_other_configs(tmp_path, proposed, stored, expected):
    assert predict(tmp_path, proposed, stored) == expected
    assert list(tmp_path.iterdir()) == []


def test_a_revision_that_was_rolled_back_would_stay_so(tmp_path):
    candidate, entry = live("a", "RolledBack", onFailureStrategy="rollback")
    rolled_back = RolledBack(revision=entry.revision, reason="RestartFailed", message="It was undone.")
    Journal(tmp_path / "state").write(Record(config="default/a", rolled_back=rolled_back))

    assert predict(tmp_path, [candidate], [(candidate, entry)]) == {"a": ("failed", "RolledBack")}
    fixed = config("a", "same", onFailureStrategy="rollback")
    assert predict(tmp_path, [fixed], [(candidate, entry)]) == {"a": UNCHANGED}


def test_a_root_without_systemd_still_names_the_services(tmp_path):
    [said] = preview(tmp_path, [config("a", services=["x", "y"])], [])
    assert said.message.startswith("It would restart x.service, y.service. ")


def test_a_pending_health_check_makes_the_result_unknown(tmp_path):
    Journal(tmp_path / "state").write(Record(config="default/a", check=PendingCheck()))
    checked = config("a", "same", healthCheck={"command": "true"})

    assert predict(tmp_path, [checked], []) == {"a": ("unknown", "HealthCheckOwed")}
    assert predict(tmp_path, [config("a", "same")], []) == {"a": UNCHANGED}


def test_long_diffs_are_cut_to_fit_and_stay_distinct():
    def cut(ending):
        diffs = {"short": "+a\n", "long": "+é\n" * 1000 + ending}
        given = [
            Prediction(config=key, state="changed", reason="WouldChange", diff=diff) for key, diff in diffs.items()
        ]
        return [each.diff for each in proposals.bounded(given, 100)]

    short, long = cut("+x\n")
    assert short == "+a\n"
    assert long.startswith("+é\n" * 24 + "The diff goes on for 3907 more bytes")
    assert cut("+y\n")[1] != long
