import json

import pytest

from keel.api.v1 import annotations


def request_for(fleet, node):
    return annotations.run_request_for(fleet.stored()["metadata"].get("annotations", {}), node)


def test_a_request_reaches_the_named_nodes_or_all(fleet):
    first, second = map(fleet.node, "ab")
    fleet.create()
    token = fleet.json("run", "motd", "--node", first)["requestedAt"]
    assert (request_for(fleet, first), request_for(fleet, second)) == (token, None)
    assert f"have not answered yet: {first}" in fleet.keel("run", "motd", "--node", second).stderr
    everyone = fleet.json("run", "motd")
    assert everyone["nodes"] == [first, second]
    assert request_for(fleet, first) == request_for(fleet, second) == everyone["requestedAt"] != token


def test_a_node_that_could_never_answer_is_refused(fleet):
    other = fleet.node("other", selected=False)
    fleet.create()
    for flags, said in [
        (["--node", other], f"does not match {other}"),
        (["--node", f"{other}s"], f'Did you mean "{other}"?'),
        ([], "matches no node"),
    ]:
        done = fleet.keel("run", "motd", *flags)
        assert (done.returncode, said in done.stderr) == (2, True), done
    assert "annotations" not in fleet.stored()["metadata"]


def test_what_holds_a_run_back_gets_a_warning(fleet):
    node = fleet.node("a")
    fleet.create(suspend=True)
    fleet.pause(node)
    done = fleet.keel("run", "motd", "--wait", "--timeout", "10ms")
    assert done.returncode == 1
    for said in ("is suspended", f"is removed: {node}", "still stands"):
        assert said in done.stderr


@pytest.mark.parametrize(("failed", "code"), [(False, 0), (True, 1)])
def test_wait_counts_only_runs_for_this_request(fleet, meanwhile, failed, code):
    first, second = map(fleet.node, "ab")
    fleet.create()
    for node in (first, second):
        fleet.report(node, runRequestedAt="earlier")
    meanwhile(
        lambda: fleet.report(first, failed=failed, runRequestedAt=request_for(fleet, first)),
        lambda: fleet.report(second, runRequestedAt=request_for(fleet, second)),
    )
    done = fleet.keel("run", "motd", "--wait", "-o", "json")
    assert done.returncode == code
    assert [each["state"] for each in json.loads(done.stdout)["results"]] == [
        "failed" if failed else "applied",
        "applied",
    ]


def test_wait_ends_when_a_later_request_leaves_the_node_out(fleet, meanwhile):
    first, second = map(fleet.node, "ab")
    fleet.create()
    meanwhile(lambda: fleet.keel("run", "motd", "--node", second))
    assert fleet.json("run", "motd", "--node", first, "--wait")["results"][0]["reason"] == "Superseded"


def test_an_old_request_that_is_put_back_is_no_answer(fleet, meanwhile):
    node = fleet.node("a")
    fleet.create()
    old = {"metadata": {"annotations": {annotations.RUN_REQUESTED_AT: "earlier"}}}
    fleet.plane.request("PATCH", f"{fleet.configs}/motd", old)
    fleet.report(node, runRequestedAt="earlier")
    meanwhile(lambda: fleet.plane.request("PATCH", f"{fleet.configs}/motd", old))
    assert fleet.json("run", "motd", "--wait")["results"][0]["reason"] == "Superseded"
