"""What needs a rollout's admission, on one node and through the real engine."""

from keel.reconcile.gate import Unavailable
from tests import samples
from tests.reconcile.passes import Passes


class Controller:
    def __init__(self):
        self.admits = True
        self.requests = []

    def ask(self, resolved, change, meanwhile):
        self.requests.append(change)
        return "ticket" if self.admits else None

    def completed(self, resolved):
        return Unavailable("")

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
