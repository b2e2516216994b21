import pytest

from keel.api.v1 import annotations

RUN_FIELDS = ("lastResult", "lastRunTime", "observedGeneration", "revision")


def _request_run(agent, name, value):
    annotation = f"{annotations.RUN_REQUESTED_AT}={value}"
    agent.plane.kubectl("-n", agent.namespace, "annotate", "--overwrite", "nc", name, annotation)


def test_a_suspended_config_runs_nowhere_keeps_its_last_run_and_runs_at_once_when_resumed(agent):
    agent.create_file("held", interval="1h")
    applied = agent.wait_for_entry("held")

    agent.edit("held", suspend=True)
    _request_run(agent, "held", "now")
    agent.catch_up()
    assert agent.entry("held") == applied

    agent.edit("held", params={"content": "new"})
    waiting = agent.wait_for_entry("held", phase="Waiting", reason="Suspended")
    version = agent.stored("held")["metadata"]["resourceVersion"]
    agent.catch_up()
    assert [waiting[name] for name in RUN_FIELDS] == [applied[name] for name in RUN_FIELDS]
    assert (agent.stored("held")["metadata"]["resourceVersion"], len(agent.runs("held"))) == (version, 1)

    agent.edit("held", suspend=False)
    agent.wait_for_entry("held", phase="Applied", observedGeneration=4)
    assert (agent.root / "held").read_text() == "new"


def test_a_paused_node_runs_nothing_until_the_annotation_goes(agent):
    agent.patch_node({"metadata": {"annotations": {annotations.PAUSED: "true"}}})
    agent.wait(lambda: agent.metrics()[("keel_paused",)], "the pause")

    agent.create_file("held")
    assert "lastResult" not in agent.wait_for_entry("held", phase="Waiting", reason="Paused")
    assert not (agent.root / "held").exists()

    agent.patch_node({"metadata": {"annotations": {annotations.PAUSED: None}}})
    agent.wait_for_entry("held", phase="Applied", changed=True)


def test_a_run_request_bypasses_the_interval_once_on_the_nodes_that_it_names(agent):
    agent.create_file("asked", interval="1h")
    agent.wait_for_entry("asked")

    _request_run(agent, "asked", annotations.run_request("first", ["another-node"]))
    agent.catch_up()
    _request_run(agent, "asked", annotations.run_request("second", ["another-node", agent.node]))
    agent.wait_for_entry("asked", runRequestedAt="second")
    agent.stop()
    agent.start().catch_up()

    assert agent.causes("asked") == ["FirstRun", "Requested"]


@pytest.mark.parametrize(("value", "paused"), [("true", True), ("", True), ("disk swap", True), ("False", False)])
def test_any_value_but_false_pauses(value, paused):
    assert annotations.is_paused({annotations.PAUSED: value}) == paused


@pytest.mark.parametrize(
    ("value", "token"),
    [("", None), ("Fri Dec 25 09:00:00", "Fri Dec 25 09:00:00"), ("1 on=a, b", "1"), ("1 on=ab,c", None)],
)
def test_a_run_request_is_for_every_node_unless_it_lists_some(value, token):
    assert annotations.run_request_for({annotations.RUN_REQUESTED_AT: value}, "b") == token
