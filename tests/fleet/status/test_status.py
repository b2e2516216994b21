import json
from datetime import timedelta

import pytest

from keel.api.v1 import annotations, nodeconfig, revision
from keel.fleet.status import poll
from keel.kube.errors import ApiError
from tests.cli import running

DOWN = [{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2020-01-01T00:00:00Z"}]
SUMMARY = dict.fromkeys(("matched", "applied", "failed", "waiting", "drifted", "unreachable"), 0)


def test_every_matching_node_is_shown_with_failures_first(fleet):
    good, silent, paused, bad = map(fleet.node, "abcd")
    other = fleet.node("e", selected=False)
    fleet.create()
    fleet.pause(paused)
    fleet.report(good)
    fleet.report(bad, failed=True)
    fleet.report(other, failed=True)
    assert fleet.states() == [
        (bad, "failed", "DiskFull"),
        (silent, "waiting", "Pending"),
        (paused, "waiting", "Paused"),
        (good, "applied", "Changed"),
    ]
    done = fleet.keel("status", "motd")
    assert done.returncode == 0
    assert "1 of 4 applied, 1 failed, 2 waiting" in done.stdout
    assert f"keel logs motd -n {fleet.namespace} --node {bad}" in done.stderr
    assert fleet.keel("status").stdout.splitlines()[1].split() == ["motd", "file", "failed", "1/4", "1", "2", "0"]


@pytest.mark.parametrize("failed", [False, True])
@pytest.mark.parametrize("change", ["spec", "configmap", "node"])
def test_a_stale_result_is_never_shown_as_current(fleet, change, failed):
    node = fleet.node("a")
    fleet.create(watchConfigMaps=[{"name": "trigger"}])
    fleet.report(node, failed=failed)
    assert fleet.states()[0][1] == ("failed" if failed else "applied")
    if change == "spec":
        fleet.edit(interval="1h")
    elif change == "configmap":
        fleet.plane.request(
            "POST", f"/api/v1/namespaces/{fleet.namespace}/configmaps", {"metadata": {"name": "trigger"}}
        )
    else:
        fleet.report(node, failed=failed, nodeUID="an-earlier-node")
    assert fleet.states() == [(node, "waiting", "Pending")]


def test_only_a_node_that_was_down_before_this_revision_is_unreachable(fleet):
    node = fleet.node("a", conditions=DOWN)
    fleet.create()
    fleet.set_status(revision=fleet.revision(), revisionTime="2021-01-01T00:00:00Z")
    assert fleet.states() == [(node, "unreachable", "NodeNotReady")]
    assert fleet.keel("status", "motd", "--watch").returncode == 0
    fleet.edit(interval="1h")
    assert fleet.states() == [(node, "waiting", "NodeNotReady")]


def test_watch_ends_after_the_last_node_even_one_that_joined_late(fleet, meanwhile):
    first = fleet.node("a")
    fleet.create()
    meanwhile(lambda: (fleet.node("b"), fleet.report(first)), lambda: None, lambda: fleet.report(fleet.nodes[1]))
    done = fleet.keel("status", "motd", "--watch")
    assert done.returncode == 0
    lines = [line.rpartition(": ")[2] for line in done.stderr.splitlines()]
    assert lines == ["0 of 1 applied, 1 waiting", "1 of 2 applied, 1 waiting", "2 of 2 applied"]


def test_watch_fails_with_the_first_failure(fleet, meanwhile):
    node, _ = map(fleet.node, "ab")
    fleet.create()
    meanwhile(lambda: fleet.report(node, failed=True))
    done = fleet.keel("status", "motd", "--watch", "-o", "json")
    assert (done.returncode, json.loads(done.stdout)["state"]) == (1, "failed")


def test_watch_does_not_follow_a_config_that_was_made_anew(fleet, meanwhile):
    fleet.node("a")
    fleet.create()
    meanwhile(lambda: (fleet.plane.request("DELETE", fleet.configs), fleet.create()))
    done = fleet.keel("status", "motd", "--watch")
    assert done.returncode == 2
    assert "was deleted" in done.stderr


def test_a_wait_outlasts_a_server_that_is_away_but_not_a_refusal(meanwhile):
    statuses, warnings = [None, 503, 401], []

    def read(_):
        raise ApiError(reason="Any", message="Away.", status=statuses.pop(0))

    meanwhile(*[lambda: None] * 3)
    with pytest.raises(ApiError):
        list(poll.poll("first", read, timedelta(hours=1), warnings.append))
    assert warnings == ["Away. Still trying."]


@pytest.mark.parametrize("name", [["motd"], []])
def test_watch_fails_when_the_time_is_up(fleet, name):
    fleet.node("a")
    fleet.create()
    done = fleet.keel("status", *name, "--watch", "--timeout", "10ms")
    assert (done.returncode, done.stdout.count("motd")) == (1, 1)


def test_a_terminal_gets_a_bar(fleet):
    node, _ = map(fleet.node, "ab")
    fleet.create()
    fleet.report(node)
    flags = ["--kubeconfig", fleet.kubeconfig, "-n", fleet.namespace]
    assert f"[{'#' * 12}{'-' * 12}]" in running.keel_on_terminal("status", "motd", "-w", "--timeout=10ms", *flags)


def test_a_user_who_may_not_list_nodes_relies_on_the_controller(fleet, meanwhile):
    node, _ = map(fleet.node, "ab")
    fleet.create()
    fleet.report(node)
    fleet.become("nodeconfigs")
    done = fleet.keel("status")
    assert done.stdout.splitlines()[1].split()[2:4] == ["unknown", "1/?"]
    assert "may not list Nodes" in done.stderr
    assert fleet.keel("status", "motd", "--watch").returncode == 2
    fleet.set_status(revision="earlier", summary=SUMMARY, conditions=[{"type": "Ready", "status": "True"}])
    meanwhile(lambda: fleet.set_status(revision=fleet.revision()))
    assert fleet.keel("status", "motd", "--watch").returncode == 0


def test_a_result_is_unknown_to_a_user_who_may_not_list_its_configmaps(fleet):
    node = fleet.node("a")
    fleet.create(watchConfigMaps=[{"name": "trigger"}])
    fleet.report(node)
    fleet.become("nodeconfigs")
    assert fleet.states() == [(node, "unknown", "Changed")]
    done = fleet.keel("status", "motd", "--watch")
    assert done.returncode == 2
    assert "may not list ConfigMaps" in done.stderr


def test_the_namespace_is_the_contexts_and_an_absence_says_where_to_look(fleet, tmp_path):
    name, empty = f"motd-{fleet.namespace}", fleet.plane.create_namespace()
    fleet.create(name)
    content = json.loads(fleet.kubeconfig.read_text())
    content["contexts"] += [
        {"name": each, "context": {"cluster": "bed", "user": "bed", "namespace": each}}
        for each in (fleet.namespace, empty)
    ]
    (tmp_path / "config").write_text(json.dumps(content | {"current-context": empty}))
    for arguments, code, said in [
        ([name], 2, f"in the namespace {empty}. Look in {fleet.namespace} with -n"),
        ([f"{name}x"], 2, f'Did you mean "{name}", in {fleet.namespace}?'),
        ([], 0, "or use -A"),
        ([name, "-A"], 0, "matches no node"),
        ([name, "--context", fleet.namespace], 0, "matches no node"),
        (["--context", "none"], 2, "Cannot use the kubeconfig"),
        (["--timeout", "1s"], 2, "needs --watch"),
    ]:
        done = running.keel_here("status", "--kubeconfig", tmp_path / "config", *arguments)
        assert (done.returncode, said in done.stderr) == (code, True), done


def judged(fleet, reason, message, true=None):
    """Write the conditions as the controller would."""
    words = {"reason": reason, "message": message, "observedGeneration": fleet.stored()["metadata"]["generation"]}
    conditions = [{"type": kind, "status": str(kind == true), **words} for kind in ("Ready", "Stalled")]
    fleet.set_status(revision=fleet.revision(), summary=SUMMARY, conditions=conditions)


def asks(fleet, node, **fields):
    tickets = {"requested": "t", "revision": fleet.revision()}
    fleet.report(
        node, **{"phase": "Waiting", "reason": "AwaitingAdmission", "revision": "old", "rollout": tickets} | fields
    )


def labels(done):
    return [line.split()[1] for line in done.stdout.partition("MESSAGE\n")[2].splitlines()]


def test_a_rollout_shows_who_changes_soaks_waits_and_has_rolled_back(fleet):
    changing, soaking, waiting, bad = map(fleet.node, "abcd")
    fleet.create(rollout={})
    asks(fleet, changing)
    asks(fleet, waiting)
    fleet.report(soaking)
    fleet.report(bad, failed=True, phase="RolledBack")
    assert "rollout: No controller is running" in fleet.keel("status", "motd").stdout

    uid, slot = fleet.stored()["metadata"]["uid"], {"nodeUID": "u", "revision": "r"}
    spec = {"config": "motd", "configUID": uid, "places": {changing: slot, soaking: slot | {"answered": True}}}
    record = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeRollout", "metadata": {"name": uid}, "spec": spec}
    fleet.plane.request("POST", "/apis/keel.tlspu.io/v1/noderollouts", record)
    judged(fleet, "RolloutStalled", "d broke.", true="Stalled")
    done = fleet.keel("status", "motd", "--watch")
    assert (done.returncode, labels(done)) == (1, ["rolled-back", "changing", "waiting", "soaking"])
    assert "rollout: Stalled: d broke." in done.stdout
    shown = fleet.json("status", "motd")
    assert (shown["state"], shown["rollout"]["changing"]) == ("stalled", [changing])
    assert [each["reason"] for each in shown["nodes"]] == ["DiskFull", "Admitted", "AwaitingAdmission", "Changed"]

    fleet.become("nodeconfigs")
    assert fleet.json("status", "motd")["rollout"] == shown["rollout"] | dict.fromkeys(
        ("changing", "soaking", "withheld")
    )


def test_the_rollouts_line_agrees_with_the_rows_while_the_conditions_lag(fleet):
    first, second = map(fleet.node, "ab")
    fleet.create(rollout={"soak": "2s"})
    fleet.report(first)
    asks(fleet, second)
    uid = fleet.stored()["metadata"]["uid"]
    slot = {"nodeUID": "u", "revision": "r", "answered": True, "soakingSince": "2020-01-01T00:00:00Z"}
    spec = {"config": "motd", "configUID": uid, "places": {first: slot}}
    record = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeRollout", "metadata": {"name": uid}, "spec": spec}
    fleet.plane.request("POST", "/apis/keel.tlspu.io/v1/noderollouts", record)
    tally = "0 of 2 nodes have applied this revision."

    judged(fleet, "RollingOut", f"{tally} Changing: {first}.")
    done = fleet.keel("status", "motd")
    assert f"1 of 2 applied, 1 waiting\nrollout: Soaking for 2s: {first}.\n" in done.stdout
    assert labels(done) == ["waiting", "soaking"]

    judged(fleet, "RollingOut", f"{tally} Admitted, and now NotReady: {first}.")
    assert f"rollout: Admitted, and now NotReady: {first}.\n" in fleet.keel("status", "motd").stdout


def test_watch_follows_a_rollout_past_an_allowed_failure_and_through_the_last_soak(fleet, meanwhile):
    first, last = map(fleet.node, "ab")
    fleet.create(rollout={"maxFailures": 1})
    meanwhile(
        lambda: (fleet.report(first, failed=True), judged(fleet, "NodesFailed", "Changing: b.")),
        lambda: (fleet.report(first), fleet.report(last), judged(fleet, "RollingOut", "Soaking: b.")),
        lambda: judged(fleet, "Applied", "Done.", true="Ready"),
    )
    done = fleet.keel("status", "motd", "--watch")
    assert done.returncode == 0
    assert [each.removeprefix("note: ") for each in done.stderr.splitlines() if "rollout" in each][1:] == [
        "rollout: Changing: b.",
        "rollout: Soaking: b.",
    ]


def test_watch_follows_a_revert_until_the_object_is_gone(fleet, meanwhile):
    def set_finalizers(*names):
        fleet.plane.request("PATCH", f"{fleet.configs}/motd", {"metadata": {"finalizers": names}})

    matching, former = fleet.node("a"), fleet.node("b", selected=False)
    fleet.create(deletionPolicy="Revert")
    set_finalizers(nodeconfig.REVERT_FINALIZER)
    fleet.report(former)
    reverted = {"phase": "Reverted", "revision": revision.of_revert(fleet.stored()["metadata"]["uid"])}
    fleet.plane.request("DELETE", f"{fleet.configs}/motd")
    fleet.report(matching, **reverted)
    done = fleet.keel("status", "motd")
    assert "(file, reverting): 1 of 2 reverted, 1 waiting" in done.stdout
    assert labels(done) == ["waiting", "reverted"]
    meanwhile(lambda: fleet.report(former, **reverted), set_finalizers)
    done = fleet.keel("status", "motd", "--watch")
    assert (done.returncode, done.stdout.endswith("is gone.\n")) == (0, True)


@pytest.mark.parametrize("retry_fails", [False, True])
def test_run_waits_for_each_slot_in_a_rollout_unless_it_stays_stalled(fleet, meanwhile, retry_fails):
    def answering():
        return {"runRequestedAt": fleet.stored()["metadata"]["annotations"][annotations.RUN_REQUESTED_AT]}

    bad, queued = map(fleet.node, "ab")
    fleet.create(rollout={})
    fleet.report(bad, failed=True)
    judged(fleet, "RolloutStalled", "a broke.", true="Stalled")
    meanwhile(lambda: asks(fleet, queued, **answering()), lambda: fleet.report(bad, failed=retry_fails, **answering()))
    if not retry_fails:
        meanwhile(lambda: fleet.report(queued, rollout=None))
    reasons = [each["reason"] for each in fleet.json("run", "motd", "--wait")["results"]]
    assert reasons == (["DiskFull", "RolloutStalled"] if retry_fails else ["Changed", "Changed"])
