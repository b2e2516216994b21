"""What needs a rollout's admission, on one node and through the real engine."""

import dataclasses
from datetime import timedelta

import pytest

from keel.api.v1 import nodeconfig
from keel.api.v1.status import NodeEntry
from keel.facts.snapshot import Facts
from keel.reconcile import local
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.select import resolve
from keel.reconcile.select.admission import AdmissionControl, Completed, Unavailable
from keel.reconcile.select.decide import LastRun
from keel.reconcile.settings import Settings
from keel.registry import catalog
from keel.state.journal import ChangePhase, Record
from tests import samples
from tests.reconcile.passes import Passes


class Controller:
    def __init__(self):
        self.admits = True
        self.requests = []
        self.stored = Unavailable("")

    def ask(self, ref, revision, change, meanwhile, retry=False):
        self.requests.append(change)
        return "ticket" if self.admits else None

    def completed(self, resolved):
        return self.stored

    def recall(self, *_):
        """Tickets are the agent's business."""

    proceed = withdraw = recall


def test_a_repair_needs_no_admission_and_an_edited_role_does(tmp_path):
    def write_role(content):
        task = {"keel.host.file": {"path": "/app", "content": content}}
        samples.write_role(tmp_path / "roles", "app", task, owns=["/app"])

    def apply():
        passes.apply(samples.nodeconfig(type="app", rollout={}), admissions=controller)
        return (passes.root / "app").read_text(), len(set(controller.requests))

    write_role("old")
    passes, controller = Passes(tmp_path / "root", tmp_path / "roles"), Controller()
    assert apply() == ("old", 1)
    controller.admits = False
    (passes.root / "app").write_text("drift")
    assert apply() == ("old", 1)
    write_role("new")
    assert apply() == ("old", 2)
    controller.admits = True
    assert apply() == ("new", 2)


def test_a_node_that_has_rolled_back_enforces_the_completed_revision_while_it_waits_for_the_next(busybox_root):
    def config(content):
        guards = {"healthCheck": {"command": "grep -q good /app", "timeout": "1ms"}, "onFailureStrategy": "rollback"}
        return samples.nodeconfig(params={"path": "/app", "content": content}, rollout={}, **guards)

    def apply(content):
        passes.apply(config(content), admissions=controller)
        return (passes.root / "app").read_text()

    passes, controller = Passes(busybox_root), Controller()
    assert apply("good") == "good"
    [completed] = local.candidates([nodeconfig.parse(config("good"))], lambda _: ())
    controller.stored = Completed(completed, node_is_new=False)
    assert [apply("bad"), apply("as bad")] == ["good", "good"]

    controller.admits = False
    (passes.root / "app").write_text("drift")
    assert apply("good, and corrected") == "good"
    controller.admits = True
    assert apply("good, and corrected") == "good, and corrected"


FAILED = NodeEntry(last_result="error", phase="Failed", reason="RoleFailed")
APPLIED = NodeEntry(last_result="success", phase="Applied")
STUCK = FAILED.model_copy(update={"reason": "RollbackFailed"})


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        pytest.param({}, "asks", id="failed"),
        pytest.param({"reverting": True}, "asks", id="failed-revert"),
        pytest.param({"due": False}, "rests", id="backoff-or-no-retries-left"),
        pytest.param({"conflict": True}, "rests", id="conflict"),
        pytest.param({"renders": False}, "runs", id="render-error"),
        pytest.param({"before": APPLIED}, "runs", id="had-succeeded"),
        pytest.param({"before": APPLIED.model_copy(update={"phase": "Waiting"})}, "asks", id="another-had-succeeded"),
        pytest.param({"phase": ChangePhase.VERIFYING}, "runs", id="died-in-its-slot"),
        pytest.param({"entry": STUCK, "open": True}, "runs", id="open-rollback"),
        pytest.param({"entry": STUCK, "open": True, "run_request": "now"}, "asks", id="run-after-the-rollback"),
        pytest.param({"entry": STUCK}, "asks", id="backup-was-lost"),
        pytest.param({"ticket": "", "new": True}, "runs", id="new-node"),
        pytest.param({"ticket": "", "new": False}, "asks", id="no-longer-new"),
    ],
)
def test_only_a_retry_that_can_change_the_host_asks_for_a_slot(tmp_path, case, expected):
    content = "text" if case.get("renders", True) else "{{ .Nothing }}"
    config = nodeconfig.parse(samples.nodeconfig(params={"path": "/app", "content": content}, rollout={}))
    [candidate] = local.candidates([config], lambda _: ())
    candidate = dataclasses.replace(candidate, reverting="reverting" in case, run_request=case.get("run_request"))
    resolved, controller = resolve.resolve(candidate, timedelta(minutes=1)), Controller()
    settings = Settings(tmp_path, tmp_path / "state", timedelta(minutes=1))
    renderer = Reconciler(settings, catalog.load(()), None, lambda: False).renderer
    renderer.conflict = lambda _: case.get("conflict")
    gate, record = AdmissionControl(controller, renderer, settings, Facts()), Record(config="a/b", boot_id="")
    if "open" in case:
        (tmp_path / "state/undo/id").mkdir(parents=True)

    def review(admission, entry, due=True, phase=ChangePhase.DONE):
        last = entry and LastRun(entry.model_copy(update={"revision": resolved.revision}))
        return gate.review(resolved, record.model_copy(update={"admission": admission, "phase": phase}), last, due=due)

    admission = review(None, None).admission.model_copy(update={"ticket": case.get("ticket", "ticket")})
    if "before" in case:
        admission = review(admission, case["before"]).admission
    controller.admits, controller.stored = False, Completed(candidate, case.get("new", False))
    found = review(admission, case.get("entry", FAILED), case.get("due", True), case.get("phase", ChangePhase.DONE))

    words = {(True, True): "asks", (False, True): "rests", (False, False): "runs"}
    assert words[found.asked, found.retry_held] == expected
