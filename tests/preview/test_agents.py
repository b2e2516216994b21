"""`keel plan`, with real agents."""

import base64
import json
import signal
import subprocess
import threading
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest

from keel.api.v1 import annotations, nodeplan
from keel.controller.gc.plans import sweep
from keel.kube import client
from tests import samples
from tests.bed import agents, wait
from tests.cli import running
from tests.preview import support

pytestmark = pytest.mark.slow

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def test_a_plan_predicts_the_diff_and_the_restarts_that_then_happen(lab, systemd_host):
    host, name = systemd_host, lab.namespace
    units = {role: f"{role}-{name}.service" for role in ("restarted", "reloaded", "stopped", "spared", "owed")}
    reloading = f"{samples.KEEP_RUNNING}ExecReload=/bin/touch /run/reloaded-{name}\n"
    for role in ("restarted", "reloaded", "stopped", "spared"):
        host.add_unit(units[role], reloading, start=role != "stopped")
    agent = lab.agent("a", f"--state-dir=/host/var/lib/{name}", host=host).start()
    path = host.root / f"etc/{name}/app"
    spared = lab.file("same", path=f"/etc/{name}/same", services=[units["spared"]])
    owed = lab.file("owed", path=f"/etc/{name}/owed", services=["misspelled"])
    lab.plane.apply(lab.file("app", "one\n", f"/etc/{name}/app"), spared, owed)
    agent.wait_for_entry("app", lastResult="success")
    agent.wait_for_entry("same", lastResult="success")
    agent.wait_for_entry("owed", restartPending=True)
    host.add_unit(units["owed"], samples.KEEP_RUNNING)
    before = {role: host.invocation_id(unit) for role, unit in units.items()}
    change = [
        lab.file("app", "{{ .Node.Name }}\n", f"/etc/{name}/app", services=[units["restarted"]]),
        lab.file(
            "soft", path=f"/etc/{name}/soft", services=[units["reloaded"], units["stopped"]], serviceAction="Reload"
        ),
        lab.file("owed", path=f"/etc/{name}/owed", services=[units["owed"]]),
        spared,
    ]

    code, groups = lab.groups(*change)

    assert code == 3
    assert {
        key: [(each["reason"], each["restarts"], each["reloads"]) for each in of] for key, of in groups.items()
    } == {
        "app": [("WouldChange", [units["restarted"]], [])],
        "soft": [("WouldChange", [], [units["reloaded"]])],
        "owed": [("RestartOwed", [units["owed"]], [])],
        "same": [("Unchanged", [], [])],
    }
    assert groups["app"][0]["diff"].endswith(f"-one\n+{agent.node}\n")
    assert path.read_text() == "one\n"
    assert {role: host.invocation_id(unit) for role, unit in units.items()} == before
    host.run("test", "!", "-e", f"/run/reloaded-{name}")

    lab.plane.apply(*change)
    for key, generation in (("app", 2), ("soft", 1), ("owed", 2)):
        agent.wait_for_entry(key, lastResult="success", observedGeneration=generation, restartPending=False)

    assert path.read_text() == f"{agent.node}\n"
    assert {role for role, unit in units.items() if host.invocation_id(unit) != before[role]} == {"restarted", "owed"}
    host.run("test", "-e", f"/run/reloaded-{name}")
    assert lab.plan(*change).returncode == 0


def test_equal_results_are_grouped_and_nothing_is_changed_or_left(lab):
    started = [
        lab.agent(name, labels=labels) for name, labels in (("a", {"zone": "x"}), ("b", {"zone": "x"}), ("c", {}))
    ]
    for agent in started:
        agent.start(ready=False)
    lab.plane.create_node(f"{lab.namespace}-elsewhere")
    lab.plane.apply(lab.file("motd", "old\n"))
    for agent in started:
        agent.wait_for_entry("motd", lastResult="success")

    def traces():
        counted = [{key: n for key, n in each.metrics().items() if key[0] == "keel_runs_total"} for each in started]
        return [support.everything_under(each.root) for each in started], lab.stored("nodeconfigs"), counted

    before = traces()
    proposal = lab.file("motd", "{{ if index .Node.Labels `zone` }}new{{ else }}{{ len 3 }}{{ end }}\n")
    del proposal["metadata"]["namespace"]

    done = lab.plan(proposal)

    a, b, c = (each.node for each in started)
    total, _, _, head, failed, cause, changed, *diff = done.stdout.splitlines()
    assert done.returncode == 1
    assert total == "1 config: 1 would fail"
    assert head.startswith(f"{lab.namespace}/motd: matches 3 of ")
    assert head.endswith("; 1 would fail; 2 would change")
    assert (failed, changed) == (f"  1 node would fail: {c}", f"  2 nodes would change: {a}, {b}")
    assert "spec.params.content" in cause
    assert diff[-2:] == ["-old", "+new"]
    assert all(before[2])
    assert traces() == before
    assert lab.leftovers() == []


def test_a_secret_is_in_no_request_result_or_output(lab):
    def secret(name, value):
        data = {"key": base64.b64encode(value.encode()).decode()}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": lab.namespace},
            "data": data,
        }

    def using(name, content="{{ .Values.v }}"):
        return lab.file(name, content, valuesFrom=[{"name": "v", "secretKeyRef": {"name": name, "key": "key"}}])

    old, new = uuid.uuid4().hex, uuid.uuid4().hex
    lab.plane.kubectl("-n", lab.namespace, "create", "role", "secrets", "--verb=list,watch", "--resource=secrets")
    lab.plane.kubectl("-n", lab.namespace, "create", "rolebinding", "secrets", "--role=secrets", "--user=shipped-agent")
    names = ("edited", "rotated", "dropped")
    lab.plane.apply(*(secret(name, old) for name in names), *map(using, names))
    agent = lab.agent("a").start()
    for name in names:
        agent.wait_for_entry(name, lastResult="success")
    lab.node("silent")  # It keeps the objects there to be looked at.
    change = [using("edited", "a={{ .Values.v }}"), secret("edited", old), secret("rotated", new), lab.file("dropped")]

    with subprocess.Popen([*running.KEEL, *lab.arguments(*change)], stderr=subprocess.PIPE, text=True) as command:
        [result] = wait.until(lambda: lab.stored("nodeplanresults"), "the answer")
        [request] = lab.stored("nodeplans")
        command.send_signal(signal.SIGTERM)
        said = command.communicate(timeout=60)[1]

    found = {each["config"].partition("/")[2]: each for each in result["spec"]["predictions"]}
    assert {name: (each["state"], "hidden" in each["diff"]) for name, each in found.items()} == {
        "edited": ("changed", True),
        "rotated": ("unknown", False),
        "dropped": ("changed", True),
    }
    assert found["edited"]["diff"].startswith("--- /edited\n+++ /edited\nThe content differs")
    assert result["metadata"]["ownerReferences"][0]["uid"] == request["metadata"]["uid"]
    shown = json.dumps([request, result, said, agent.logged()])
    assert not [each for each in (old, new) if each in shown or base64.b64encode(each.encode()).decode() in shown]
    assert command.returncode == 130
    assert lab.leftovers() == []


def test_what_cannot_be_checked_is_unknown_and_never_passes_for_no_change(lab, busybox_root):
    agent = lab.agent("a", labels={"agent": "yes"}, root=busybox_root)
    samples.write_role(agent.roles, "site", {"name": "Touch it", "ansible.builtin.command": "touch /touched"})
    agent.start()
    silent = lab.node("silent")

    code, groups = lab.groups(lab.config("custom", type="site", only={"agent": "yes"}))

    assert (code, support.results(groups)) == (3, {"custom": [("unknown", "NoCheckMode")]})
    assert '"Touch it"' in groups["custom"][0]["message"]
    assert not (busybox_root / "touched").exists()

    agent.patch_node({"metadata": {"annotations": {annotations.PAUSED: "true"}}})
    wait.until(lambda: agent.metrics()["keel_paused",], "the pause to show")
    code, groups = lab.groups(lab.file("motd", only={"agent": "yes"}))

    assert (code, support.results(groups)) == (3, {"motd": [("waiting", "Paused")]})

    agent.stop()

    code, groups = lab.groups(lab.file("motd"), flags=["--timeout=100ms"])

    assert (code, support.results(groups)) == (3, {"motd": [("unknown", "NoAnswer")]})
    assert groups["motd"][0]["nodes"] == [agent.node, silent]


def test_a_change_is_checked_as_a_whole_across_namespaces_and_with_its_configmaps(lab):
    other = lab.plane.create_namespace()
    agent = lab.agent("a", f"--namespace={other}").start()
    site = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site", "namespace": lab.namespace}}
    values = [{"name": "v", "configMapKeyRef": {"name": "site", "key": "name"}}]
    lab.plane.apply(site | {"data": {"name": "old\n"}}, lab.file("live", "{{ .Values.v }}", valuesFrom=values))
    agent.wait_for_entry("live", lastResult="success")
    first = lab.file("first")
    first["metadata"]["namespace"] = other
    second = lab.file("second", dependsOn=[{"name": "first", "namespace": other}])
    broken = lab.config("broken", params={"pth": "/a"})

    code, groups = lab.groups(site | {"data": {"name": "new\n"}}, second, first, broken)

    assert code == 2
    assert support.results(groups) == {name: [("changed", "WouldChange")] for name in ("first", "second", "live")}
    assert groups["live"][0]["diff"].endswith("-old\n+new\n")


def test_an_agent_ignores_an_expired_request_and_a_malformed_one_stops_nothing(lab):
    def request(name, seconds, **spec):
        fields = {"ttlSeconds": seconds, "configs": [{"name": "motd", "spec": spec}]}
        body = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodePlan", "metadata": {"name": name}, "spec": fields}
        return lab.plane.request("POST", lab.url("nodeplans"), body)

    expired = request("a-expired", 1, type="nothing")
    wait.until(lambda: datetime.now(UTC) > nodeplan.expiry(expired), "the request to expire")
    request("b-malformed", 600, type=["file"], later="field")

    lab.agent("a").start()

    [result] = wait.until(lambda: lab.stored("nodeplanresults"), "an answer")
    assert result["metadata"]["labels"] == {nodeplan.LABEL: "b-malformed"}
    assert [each["state"] for each in result["spec"]["predictions"]] == ["failed"]

    stopping, api = threading.Event(), client.connect(lab.plane.kubeconfig)
    threading.Thread(target=sweep, args=[api, lambda: True, stopping], daemon=True).start()
    try:
        wait.until(lambda: len(lab.stored("nodeplans")) == 1, "the sweep")
    finally:
        stopping.set()
    assert lab.stored("nodeplans")[0]["metadata"]["name"] == "b-malformed"


def test_an_agent_that_may_not_read_plans_works_on_and_says_so_once(lab):
    agents.shipped_kubeconfig(lab.plane)
    rules = lab.plane.request("GET", f"{RBAC}/clusterroles/shipped-agent")["rules"]
    name = lab.namespace
    earlier = [each for each in rules if not each["resources"][0].startswith("nodeplan")]
    lab.plane.request("POST", f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": earlier})
    lab.plane.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--user={name}")
    wait.until(lambda: agents.is_allowed(lab.plane, name, verb="watch", resource="nodes"), "the agent's rights")

    agent = lab.agent("a", kubeconfig=lab.plane.user_kubeconfig(name)).start()
    agent.create_file("motd")

    agent.wait_for_entry("motd", lastResult="success")
    agent.wait_for_log("watch failed")
    assert [each["watch"] for each in agent.logged(level="warning") if "watch" in each] == [f"nodeplans in {name}"]
    assert agent.probe("/readyz")[0] == 200


def test_a_check_that_hangs_ends_with_its_plan_and_before_the_next_run(lab, busybox_root):
    agent = lab.agent("a", root=busybox_root).start()
    hanging = lab.config("slow", type="script", params={"check": "echo $$ >/pid; exec sleep 600", "apply": "true"})
    with subprocess.Popen([*running.KEEL, *lab.arguments(hanging), "--timeout=1h"]) as command:
        pid = agent.wait(lambda: (busybox_root / "pid").exists() and (busybox_root / "pid").read_text(), "the check")
        command.send_signal(signal.SIGINT)

    agent.catch_up()

    assert not Path(f"/proc/{pid.strip()}/root").exists()
    assert (command.returncode, lab.leftovers()) == (130, [])
