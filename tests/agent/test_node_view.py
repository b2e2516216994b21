"""A real agent, as `keel history --node`, `keel nodes` and its Events show it."""

import json

from keel.state import history
from keel.state.history import Entry
from tests.bed import agents
from tests.cli.running import keel_here


def test_each_repair_has_an_event_and_an_entry_which_outlasts_the_agent(control_plane, namespace, new_agent):
    def keel(*arguments):
        return keel_here(*arguments, "--kubeconfig", control_plane.kubeconfig, "-n", namespace, "-o", "json")

    def listed(group, plural):
        return control_plane.request("GET", f"/apis/{group}/v1/namespaces/{namespace}/{plural}")["items"]

    agent = new_agent(agents.REPORTS, labels={"own": namespace}).start()
    agent.create_file("app", interval="1h", nodeSelector={"matchLabels": {"own": namespace}})
    agent.wait_for_runs("app", 1)
    (agent.root / "app").write_text("drifted")
    assert keel("run", "app", "--wait", "--timeout", "30s").returncode == 0
    agent.wait(lambda: len(listed("events.k8s.io", "events")) == 2, "an Event for each change")
    notes = {each["note"] for each in listed("events.k8s.io", "events")}
    assert notes == {f"{agent.node}: configuration applied. Paths: /app."}
    [node] = json.loads(keel("nodes", "-l", f"own={namespace}").stdout)
    assert (node["name"], node["state"], node["summary"]["applied"]) == (agent.node, "applied", 1)

    agent.stop()
    silent = keel("history", "--node", agent.node, "--timeout", "200ms")
    assert (silent.returncode, "did not answer" in silent.stderr) == (1, True)
    agent.start()
    entries = json.loads(keel("history", "--node", agent.node).stdout)

    assert [(each["action"], each["cause"], each["paths"]) for each in entries] == [
        ("changed", None, ["/app"]),
        ("changed", "Requested", ["/app"]),
    ]
    assert b"Requested" in (agent.root / "var/lib/keel/history-repeats.jsonl").read_bytes()
    assert {each["revision"] for each in entries} == {agent.entry("app")["revision"]}
    assert entries == json.loads(keel_here("history", "--root", agent.root, "-o", "json").stdout)
    assert listed("keel.tlspu.io", "nodeplans") == listed("keel.tlspu.io", "nodeplanresults") == []
    assert "There is no Node" in keel("history", "--node", "nowhere").stderr


def test_an_answer_has_only_the_changes_of_its_namespace_and_each_other_is_asked(control_plane, namespace, new_agent):
    """A namespace's admin can read every answer that is put there."""
    other, gone, unwatched = (f"{namespace}-{each}" for each in ("other", "gone", "unwatched"))
    control_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": other}})
    agent = new_agent(f"--namespace={other}", f"--namespace={gone}").start()
    (state_dir := agent.root / "var/lib/keel").mkdir(parents=True, exist_ok=True)
    (state_dir / "history.jsonl").write_text('{"paths": ["/private", \n{"version": 2, "paths": ["/private"]}')
    for each in (other, namespace, gone, unwatched):
        path = "/own" if each == namespace else "/private"
        history.append(state_dir, Entry(each, f"{each}/app", "changed", paths=(path,)))

    base = f"/apis/keel.tlspu.io/v1/namespaces/{namespace}"
    spec = {"ttlSeconds": 60, "configs": [], "historyOf": agent.node}
    plan = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodePlan", "metadata": {"name": "history"}, "spec": spec}
    control_plane.request("POST", f"{base}/nodeplans", plan)
    agent.wait(lambda: control_plane.request("GET", f"{base}/nodeplanresults")["items"], "the answer")
    answer = json.dumps(control_plane.request("GET", f"{base}/nodeplanresults"))
    assert ("/own" in answer, "/private" in answer) == (True, False)

    asked = ("history", "--node", agent.node, "--kubeconfig", control_plane.kubeconfig, "-o", "json", "-n", namespace)
    assert [each["namespace"] for each in json.loads(keel_here(*asked).stdout)] == [namespace]
    whole = keel_here(*asked, "-A")
    assert [each["namespace"] for each in json.loads(whole.stdout)] == [other, namespace]
    warnings = " ".join(whole.stderr.split())
    assert [each in warnings for each in (gone, unwatched, "1 line could not", "wrote 1 line")] == [True] * 4
