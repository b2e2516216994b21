"""What needs a rollout's admission, on one node and through the real engine."""

from keel.api.v1 import nodeconfig
from keel.reconcile import local
from keel.reconcile.select.admission import Completed, Unavailable
from tests import samples
from tests.reconcile.passes import Passes


class Controller:
    def __init__(self):
        self.admits = True
        self.requests = []
        self.stored = Unavailable("")

    def ask(self, ref, revision, change, meanwhile):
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
