"""KeelConfigs on a real API server, with the real controller and agents."""

import json
import operator
import subprocess
import sys
import threading

import pytest

from keel.kube import client, keelconfigs
from tests.bed import agents, controllers, fleets, supply, wait
from tests.keelconfig.effective import HOME, keelconfig
from tests.redirects import redirected
from tests.redirects.redirected import LOGIN, TOOL, VENDOR

pytestmark = pytest.mark.slow

KEELCONFIGS = f"/apis/keel.tlspu.io/v1/namespaces/{HOME}/keelconfigs"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
WAITING = {"phase": "Waiting", "reason": "AwaitingAdmission"}


@pytest.fixture(scope="module")
def shared_fleet(tmp_path_factory):
    with fleets.pair(tmp_path_factory.mktemp("fleet")) as running:
        yield running


@pytest.fixture
def fleet(shared_fleet):
    yield shared_fleet
    for each in shared_fleet.list("nodeconfigs"):
        shared_fleet.agents[0].delete(each["metadata"]["name"])
    if shared_fleet.plane.request("DELETE", KEELCONFIGS)["items"]:
        for each in (*shared_fleet.agents, shared_fleet.controller):
            each.wait(lambda each=each: not each.logged("configuration loaded")[-1]["keelconfigs"], "no configuration")


def store_context(fleet, name, namespace, **data):
    metadata = {"name": name, "namespace": namespace}
    fleet.plane.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


def load(fleet, **spec):
    """Store a KeelConfig, and return once every agent has it."""

    def counts():
        return [len(each.logged("configuration loaded")) for each in fleet.agents]

    before = counts()
    fleet.plane.apply(keelconfig(**spec))
    wait.until(lambda: all(map(operator.gt, counts(), before)), "the agents to load it", timeout=120)


def wait_for_ready_reason(fleet, name, reason):
    def judged():
        stored = fleet.plane.request("GET", f"{KEELCONFIGS}/{name}")
        ready = stored["status"]["conditions"][0]
        return (ready["reason"], ready.get("observedGeneration")) == (
            reason,
            stored["metadata"]["generation"],
        ) and ready

    return wait.until(judged, f"{name} to be {reason}")


def wait_for_contents(fleet, path, *wanted):
    wait.until(lambda: fleet.contents(path) == list(wanted), f"{path} to hold {wanted}", timeout=120)


def test_a_context_is_a_trigger_and_only_its_users_get_a_new_revision(fleet):
    first, _ = fleet.agents
    first.create_file("plain", interval="1h")
    fleet.wait_for("plain", "Ready")
    untouched = first.entry("plain")
    fleet.plane.apply(
        keelconfig(defaultContexts=[{"name": "site"}], defaultNamespaceContexts=["team"]),
        keelconfig("stray", fleet.namespace, specPatch={"suspend": True}),
    )
    wait_for_ready_reason(fleet, "main", "Loaded")
    first.create_file("zone", "{{ .Context.dns.zone }}.{{ .Context.dns.domain }}", interval="1h")
    assert f"ConfigMap {HOME}/site" in first.wait_for_entry("zone", reason="ContextNotFound")["message"]

    store_context(fleet, "site", HOME, dns="zone: a\ndomain: test")
    wait_for_contents(fleet, "/zone", "a.test", "a.test")
    store_context(fleet, "team", fleet.namespace, dns="zone: b")
    wait_for_contents(fleet, "/zone", "b.test", "b.test")
    first.wait(lambda: first.stored("zone")["status"].get("revision") == first.entry("zone")["revision"], "agreement")
    fleet.wait_for("zone", "Ready")
    assert (first.entry("plain"), len(first.runs("plain"))) == (untouched, 1)


def test_a_new_configuration_obeys_the_rollout_and_a_waiting_node_keeps_the_old_one(fleet):
    first, second = fleet.agents

    def configure(mirror, soak):
        patch = {"rollout": {"soak": soak, "canary": {"matchLabels": {"name": "first"}}}}
        redirects = [{"oldPrefix": "a.test/", "newPrefix": mirror}]
        fleet.plane.apply(keelconfig(specPatch=patch, imageRedirects=redirects, defaultContexts=[{"name": "tags"}]))

    store_context(fleet, "tags", HOME, pause="1")
    configure("old.test/", "0s")
    for agent in fleet.agents:
        agent.catch_up()
    first.create_file("image", '{{ imageRedirect "a.test/pause" }}:{{ .Context.pause }}', driftPolicy="Immediate")
    fleet.wait_for_completion("image")
    configure("new.test/", "1h")
    wait_for_contents(fleet, "/image", "new.test/pause:1", "old.test/pause:1")
    store_context(fleet, "tags", HOME, pause="2")
    second.wait_for_entry("image", **WAITING)
    (second.root / "image").write_text("drift")
    wait.until(lambda: fleet.contents("/image")[1] == "old.test/pause:1", "the repair")

    configure("new.test/", "0s")
    wait_for_contents(fleet, "/image", "new.test/pause:2", "new.test/pause:2")


def test_a_redirects_secret_reaches_plans_and_runs_and_a_new_one_is_a_new_revision(fleet):
    first, _ = fleet.agents

    def store_login(password):
        secret = {"metadata": {"name": "mirror", "namespace": HOME}, "stringData": LOGIN | {"password": password}}
        fleet.plane.apply({"apiVersion": "v1", "kind": "Secret", **secret})

    fleet.open_secrets(HOME)
    with supply.serving({"/tool": TOOL}) as mirror:
        mirror.login = supply.basic(LOGIN["username"], "second-hunter2")
        redirect = {"oldPrefix": VENDOR, "newPrefix": f"{mirror.url}/", "secretRef": {"name": "mirror"}}
        load(fleet, packageRedirects=[redirect])
        wait_for_ready_reason(fleet, "main", "Loaded")
        config = redirected.download(spec={"interval": "1h"})
        config["metadata"]["namespace"] = fleet.namespace
        store_login("first-hunter2")
        planned = fleet.keel("plan", "-f-", stdin=json.dumps(config))
        assert (planned.returncode, "2 nodes" in planned.stdout, mirror.requests) == (3, True, []), planned

        fleet.plane.apply(config)
        refused = first.wait_for_entry("tool", lastResult="error")
        assert "401" in refused["message"]
        store_login("second-hunter2")
        fleet.wait_for("tool", "Ready")

    assert fleet.contents("/tool") == [TOOL.decode()] * 2
    assert first.entry("tool")["revision"] != refused["revision"]
    assert "hunter2" not in repr((planned, refused, first.logged(), first.stored("tool")))
    assert redirected.files_with("hunter2", first.root) == []


def test_a_set_that_does_not_load_is_shown_leaves_the_last_one_and_stops_a_start(fleet):
    first, _ = fleet.agents
    fleet.plane.apply(keelconfig("a", defaultOnFailureStrategy="retry", specPatch={"params": {"content": "good"}}))
    first.create_file("kept", interval="1h")
    wait_for_contents(fleet, "/kept", "good", "good")
    fleet.plane.apply(keelconfig("b", defaultOnFailureStrategy="rollback", specPatch={"params": {"content": "next"}}))
    for name in ("a", "b"):
        assert 'but in a it is "retry"' in wait_for_ready_reason(fleet, name, "ConflictingDefaults")["message"]
    for process in (first, fleet.controller):
        process.wait_for_log("the previous configuration stays")
    first.create_file("later")
    wait_for_contents(fleet, "/later", "good", "good")

    root = first.root.with_name("another")
    root.mkdir()
    agent = ["agent", "--node-name=x", f"--host-root={root}", f"--kubeconfig={agents.shipped_kubeconfig(fleet.plane)}"]
    for command in (agent, ["controller", f"--kubeconfig={controllers.shipped_kubeconfig(fleet.plane)}"]):
        done = subprocess.run([sys.executable, "-m", "keel", *command], capture_output=True, text=True, check=False)
        assert done.returncode == 2
        assert "error: KeelConfig b: spec.defaultOnFailureStrategy" in done.stderr

    fleet.plane.request("PATCH", f"{KEELCONFIGS}/b", {"spec": {"defaultOnFailureStrategy": None}})
    wait_for_ready_reason(fleet, "a", "Loaded")
    wait_for_contents(fleet, "/kept", "next", "next")


def test_a_run_keeps_the_configuration_that_it_began_with_and_a_queued_one_gets_the_next(fleet):
    first, _ = fleet.agents

    def create(name, apply):
        image, only = f'{{{{ imageRedirect "a/{name}" }}}}', {"matchLabels": {"name": "first"}}
        params = {"check": f"grep -qx {image} /seen", "apply": f"{apply}; echo {image} >>/seen"}
        first.create(name, type="script", params=params, nodeSelector=only, dependsOn=[{"role": "outside"}])
        first.wait_for_entry(name, phase="Waiting")

    create("held", ">/began; until test -e /go-on; do sleep 0.1; done")
    create("queued", "true")
    load(fleet, clusterRoles=["outside"], imageRedirects=[{"oldPrefix": "a/", "newPrefix": "old/"}])
    first.wait((first.root / "began").exists, "the run")
    load(fleet, clusterRoles=["outside"], imageRedirects=[{"oldPrefix": "a/", "newPrefix": "new/"}])
    (first.root / "go-on").touch()

    assert [each["result"] for each in first.wait_for_runs("held", 2) + first.wait_for_runs("queued", 1)] == [
        "success"
    ] * 3
    assert sorted((first.root / "seen").read_text().split()) == ["new/held", "new/queued", "old/held"]


def test_a_strategy_that_is_defined_later_ends_the_backoff_and_its_retries_run_out(fleet):
    first, _ = fleet.agents
    fails = {"path": "/missing", "line": "text"}
    first.create("limited", type="line", params=fails, onFailureStrategy="twice", interval="1s")
    first.wait_for_entry("limited", reason="UnknownStrategy")
    fleet.plane.apply(keelconfig(onFailureStrategies=[{"name": "twice", "strategy": {"retries": 1}}]))
    first.wait(lambda: "No retries are left" in first.entry("limited")["message"], "the last try")
    (first.root / "missing").touch()
    first.create_file("clock", interval="1s")
    first.wait_for_runs("clock", 4)
    assert [each["reason"] for each in first.runs("limited")].count("FileMissing") == 2

    assert fleet.keel("run", "limited").returncode == 0
    first.wait_for_entry("limited", lastResult="success")


def test_an_install_without_the_right_goes_on_unless_it_names_the_namespace(fleet, tmp_path):
    for verb in ("clusterrole", "clusterrolebinding"):
        rights = "--verb=get,list,watch --resource=nodes,namespaces,nodeconfigs" if verb == "clusterrole" else ""
        options = rights.split() or ["--clusterrole=older", "--user=older"]
        fleet.plane.kubectl("create", verb, "older", *options)
    fleet.plane.create_node("older")
    older = {"node": "older", "kubeconfig": fleet.plane.user_kubeconfig("older")}
    agent = agents.Agent(fleet.plane, fleet.namespace, tmp_path, **older)
    try:
        agent.flags.append(f"--config-namespace={HOME}")
        agent.start(ready=False).wait(lambda: "keelconfigs" in agent.probe("/readyz")[1], "the refusal")
        agent.stop()
        agent.flags.clear()
        agent.start()

        # Its watch of KeelConfigs is pausing, and the NodeConfig must not overtake it.
        fleet.plane.apply(keelconfig(specPatch={"params": {"content": "patched"}}))
        right = {"apiGroups": ["keel.tlspu.io"], "resources": ["keelconfigs"], "verbs": ["list", "watch"]}
        granting = [{"op": "add", "path": "/rules/-", "value": right}]
        fleet.plane.request("PATCH", f"{RBAC}/clusterroles/older", granting, "application/json-patch+json")
        asked = {"group": "keel.tlspu.io", "resource": "keelconfigs", "verb": "list"}
        wait.until(lambda: agents.is_allowed(fleet.plane, "older", **asked), "the right")
        agent.create_file("late")
        agent.wait_for_runs("late", 1)
        events = [each["event"] for each in agent.logged()]
        assert events.index("configuration loaded") < events.index("run started")
        assert (agent.root / "late").read_text() == "patched"
    finally:
        agent.close()
        fleet.plane.request("DELETE", "/api/v1/nodes/older")


def test_a_keelconfig_that_is_replaced_is_never_missing(fleet, monkeypatch):
    monkeypatch.setattr(keelconfigs, "_DELETION_SECONDS", 3600)
    seen, api = [], client.connect(fleet.plane.kubeconfig)
    watched = keelconfigs.KeelConfigs(
        api, keelconfigs.Location(fleet.namespace, chosen=True), lambda: seen.append(watched.current)
    )
    fleet.plane.apply(keelconfig("replaced", fleet.namespace, defaultInterval="1h"))
    watched.load(threading.Event())
    fleet.plane.kubectl("--namespace", fleet.namespace, "delete", "keelconfig", "replaced")
    fleet.plane.apply(keelconfig("replaced", fleet.namespace, defaultInterval="2h"))
    wait.until(lambda: seen[-1].spec.default_interval == "2h", "the replacement")
    watched.stop()
    assert {each.spec.default_interval for each in seen} == {"1h", "2h"}


def test_a_restarted_agent_goes_on_counting_the_retries(fleet):
    agent = fleet.agents[0]
    load(fleet, onFailureStrategies=[{"name": "twice", "strategy": {"retries": 1}}])
    # It leaves a restart pending, which alone would make a new agent run it.
    agent.create_file("spent", services=["absent"], onFailureStrategy="twice")
    agent.wait(lambda: "No retries are left" in (agent.entry("spent") or {}).get("message", ""), "the last try")

    agent.stop()
    agent.start().catch_up()

    assert agent.causes("spent") == ["FirstRun", "Retry"]
