"""A bad rollout is suspended, undone and resumed, with real agents in reports mode and the shipped policies."""

import json

import pytest

from tests import samples
from tests.bed import fleets, wait
from tests.deploy import support

pytestmark = pytest.mark.slow

BAD = ("bad", "script", {"check": "false", "apply": "exit 3"})


def test_a_bad_rollout_is_suspended_undone_and_resumed(tmp_path):
    def apply(content, *more):
        rollout = {"canary": {"matchLabels": {"name": "first"}}}
        raw = samples.with_steps(("app", "file", {"path": "/app", "content": content}), *more, rollout=rollout)
        tracked = {"argocd.argoproj.io/tracking-id": "nodes"}
        fleet.plane.apply(raw | {"metadata": {"name": "app", "namespace": fleet.namespace, "annotations": tracked}})

    def suspend(value):
        patch = json.dumps({"spec": {"suspend": value}})
        fleet.plane.kubectl("patch", "nc", "app", "-n", fleet.namespace, "--type=merge", "-p", patch)

    def notes():
        return [each["note"] for each in fleet.plane.request("GET", "/apis/events.k8s.io/v1/events")["items"]]

    def history():
        return [(each["revision"], each["ready"]) for each in json.loads(fleet.keel("history", "app", "-ojson").stdout)]

    with fleets.pair(tmp_path, "--status-mode=reports") as fleet:
        fleet.plane.kubectl("apply", "-f", support.DEPLOY / "base/policy-configure-nodes.yaml")
        apply("one")
        fleet.wait_for_completion("app")
        apply("two \x1b[2J", BAD)
        fleet.wait_for("app", "Stalled")
        shown = fleet.keel("status", "app").stdout
        assert ("STEP" in shown, " bad " in shown) == (True, True), shown
        wait.until(lambda: any(each.startswith("first: Step bad: ") for each in notes()), "the Event")

        suspend(True)
        undone = fleet.keel("undo", "app", "--yes")
        assert (undone.returncode, "\x1b" in undone.stdout, "-  - name: bad" in undone.stdout) == (0, False, True), (
            undone
        )
        assert ("Argo CD manages" in undone.stderr, "stays suspended" in undone.stderr) == (True, True)
        assert fleet.agents[0].stored("app")["spec"]["suspend"]
        assert fleet.contents("/app") == ["two \x1b[2J", "one"]

        suspend(None)
        fleet.wait_for_completion("app")
        assert fleet.contents("/app") == ["one", "one"]
        wait.until(lambda: history() == [(2, False), (3, True)], "the history")
