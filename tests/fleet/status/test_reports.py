"""The commands where agents write NodeReports, and where KeelConfigs bear on a revision."""

import pytest

from keel.api.v1 import revision
from keel.kube import keelconfigs

KEEL = "/apis/keel.tlspu.io/v1"
KIND = {"apiVersion": "keel.tlspu.io/v1"}


@pytest.fixture
def switch(fleet):
    """Return a function that moves a node's entry from status.nodes to its report."""
    made = set()

    def move(node, **fields):
        stored = fleet.stored()
        entry = stored["status"]["nodes"][node] | {"configUID": stored["metadata"]["uid"]} | fields
        spec = {"nodeUID": entry["nodeUID"], "entries": {f"{fleet.namespace}/motd": entry}}
        if node in made:
            fleet.plane.request("DELETE", f"{KEEL}/nodereports/{node}")
        body = KIND | {"kind": "NodeReport", "metadata": {"name": node}, "spec": spec}
        fleet.plane.request("POST", f"{KEEL}/nodereports", body)
        made.add(node)
        fleet.set_status(nodes={node: None})

    yield move
    for node in made:
        fleet.plane.request("DELETE", f"{KEEL}/nodereports/{node}")


def judge(fleet, of_revision, ready, **fields):
    generation = fleet.stored()["metadata"]["generation"]
    conditions = [{"type": "Ready", "status": str(ready), "observedGeneration": generation}]
    fleet.set_status(revision=of_revision, observedGeneration=generation, conditions=conditions, **fields)


def test_a_small_cluster_reads_the_same_in_both_modes(fleet, switch):
    good, bad, _ = map(fleet.node, "abc")
    fleet.create()
    fleet.report(good)
    fleet.report(bad, failed=True)
    commands = ("status",), ("status", "motd"), ("logs", "motd", "--node", bad)
    before = [fleet.json(*each) for each in commands]
    assert before[2]["failure"]["message"] == "the disk is full"
    for node in (good, bad):
        switch(node)
        assert [fleet.json(*each) for each in commands] == before


def test_run_and_watch_wait_for_reports(fleet, switch, meanwhile):
    node = fleet.node("a")
    fleet.create()

    def answer():
        fleet.report(node)
        switch(node, runRequestedAt=fleet.stored()["metadata"]["annotations"]["keel.tlspu.io/run-requested-at"])

    meanwhile(answer)
    assert [each["state"] for each in fleet.json("run", "motd", "--wait")["results"]] == ["applied"]
    fleet.edit(interval="1h")
    meanwhile(answer)
    assert fleet.keel("status", "motd", "--watch").returncode == 0


def test_a_user_who_may_not_read_reports_gets_the_summary_only_while_it_is_current(fleet):
    fleet.create()
    judge(fleet, fleet.revision(), True, statusMode="reports", summary={"matched": 7, "applied": 7})
    fleet.become("nodeconfigs")
    shown = fleet.keel("status", "motd", "--watch")
    assert (shown.returncode, "7 of 7 applied" in shown.stdout, "a sample" in shown.stderr) == (0, True, True)
    assert "may not list NodeReports" in fleet.keel("run", "motd", "--wait", "--node", "a").stderr
    fleet.edit(interval="1h")
    assert fleet.json("status", "motd")["state"] == "unknown"


def configure(fleet, name, **spec):
    """Store a KeelConfig in the test's namespace."""
    body = KIND | {"kind": "KeelConfig", "metadata": {"name": name}, "spec": spec}
    return fleet.plane.request("POST", f"{KEEL}/namespaces/{fleet.namespace}/keelconfigs", body)


@pytest.fixture
def patched(fleet):
    """Return the revision that one of two nodes has applied, under a KeelConfig that leaves the other out."""
    chosen, _ = map(fleet.node, "ab")
    fleet.plane.request("PATCH", f"/api/v1/nodes/{chosen}", {"metadata": {"labels": {"site": "yes"}}})
    fleet.create()
    stored = configure(
        fleet, "site", defaultInterval="1h", specPatch={"nodeSelector": {"matchLabels": {"site": "yes"}}}
    )
    config = keelconfigs.combine(fleet.namespace, [stored]).parse(fleet.stored())
    effective = revision.of(config.ref.uid, config.spec, [])
    fleet.report(chosen, revision=effective)
    yield effective
    fleet.plane.request("DELETE", f"{KEEL}/namespaces/{fleet.namespace}/keelconfigs")


def gist(fleet, *flags):
    shown = fleet.json("status", "motd", *flags)
    return shown["state"], shown["revision"], shown["summary"]["matched"]


def test_keelconfigs_are_applied_where_the_flag_or_the_controller_says(fleet, patched):
    assert gist(fleet, "--config-namespace", fleet.namespace) == ("applied", patched, 1)
    assert gist(fleet)[:2] == ("unknown", None)
    judge(fleet, "stale", False, configNamespace=fleet.namespace, summary={"matched": 2})
    assert gist(fleet) == ("applied", patched, 1)


@pytest.mark.parametrize("fault", ["closed", "unloadable"])
def test_unknown_keelconfigs_leave_the_controller_s_word_while_it_is_current(fleet, patched, fault):
    judge(fleet, patched, True, configNamespace=fleet.namespace, summary={"matched": 1, "applied": 1})
    if fault == "closed":
        fleet.become("nodeconfigs")
    else:
        configure(fleet, "broken", defaultOnFailureStrategy="absent")
    assert gist(fleet) == ("applied", patched, None if fault == "closed" else 1)
    assert "KeelConfigs in" in fleet.keel("status").stderr
    fleet.edit(interval="2h")
    assert gist(fleet)[:2] == ("unknown", None)
