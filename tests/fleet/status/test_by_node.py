"""`keel nodes`, `keel status --node`, and several configs at once."""

import json

import pytest

from tests import samples


def label(fleet, name, **labels):
    fleet.plane.request("PATCH", f"{fleet.configs}/{name}", {"metadata": {"labels": labels}})


def requested(fleet):
    items = fleet.plane.request("GET", fleet.configs)["items"]
    return [each["metadata"]["name"] for each in items if each["metadata"].get("annotations")]


def move_to_reports(fleet):
    stored = fleet.stored()
    for node, entry in stored["status"]["nodes"].items():
        entries = {f"{fleet.namespace}/motd": entry | {"configUID": stored["metadata"]["uid"]}}
        report = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeReport", "metadata": {"name": node}}
        spec = {"nodeUID": entry["nodeUID"], "entries": entries}
        fleet.plane.request("POST", "/apis/keel.tlspu.io/v1/nodereports", report | {"spec": spec})
    fleet.set_status(nodes=dict.fromkeys(stored["status"]["nodes"]), statusMode="reports")


@pytest.mark.parametrize("mode", ["nodes", "reports"])
def test_nodes_come_worst_first_and_agree_with_the_status_of_the_config(fleet, mode):
    fleet.create()
    fine, same, pending, old, failed, silent, left = map(fleet.node, "abcdefg")
    for node in (fine, same, left):
        fleet.report(node)
    fleet.report(pending, restartPending=True)
    fleet.report(old, revision="earlier")
    fleet.report(failed, failed=True)
    fleet.plane.request("PATCH", f"/api/v1/nodes/{left}", {"metadata": {"labels": {"fleet": None}}})
    if mode == "reports":
        move_to_reports(fleet)

    found = [each for each in fleet.json("nodes") if each["name"] in fleet.nodes]
    selected = fleet.keel("nodes", "-l", f"fleet={fleet.namespace}").stdout.splitlines()
    one = fleet.json("status", "--node", failed)
    by_config = fleet.states()
    for node in fleet.nodes if mode == "reports" else ():
        if node != silent:
            fleet.plane.request("DELETE", f"/apis/keel.tlspu.io/v1/nodereports/{node}")

    assert [each["name"] for each in found] == [failed, pending, old, silent, fine, same, left]
    assert [(each["name"], each["state"]) for each in found] == [*(each[:2] for each in by_config), (left, "unmatched")]
    assert [one["reason"] for each in found for one in each["problems"]] == [each[2] for each in by_config[:4]]
    assert [line.split()[0] for line in selected[1:]] == [each["name"] for each in found[:-1]]
    assert selected[1].split()[1:4] + selected[1].split()[5:] == [
        *("failed", "0/1", "1", f"{fleet.namespace}/motd:", "DiskFull")
    ]
    assert (one["state"], [(each["name"], each["reason"]) for each in one["configs"]]) == (
        "failed",
        [("motd", "DiskFull")],
    )


def test_a_node_lists_its_worst_config_first_and_can_be_waited_for(fleet, meanwhile):
    node, _ = fleet.node("a"), fleet.node("b")
    fleet.create()
    meanwhile(lambda: fleet.report(node))
    assert fleet.keel("status", "--node", node, "--watch").returncode == 0

    fleet.create("new")
    title, _, *rows = fleet.keel("status", "--node", node).stdout.splitlines()
    assert title == f"{node}: 1 of 2 configs applied, 1 waiting"
    assert [row.split()[:2] for row in rows] == [
        [f"{fleet.namespace}/new", "waiting"],
        [f"{fleet.namespace}/motd", "applied"],
    ]
    fleet.become("nodeconfigs")
    limited = fleet.keel("status", "motd", "--node", node, "-o", "json")
    assert (json.loads(limited.stdout)["state"], "may not list Nodes" in limited.stderr) == ("applied", True)
    refused = fleet.keel("history", "--node", node)
    assert (refused.returncode, "keel-configure-nodes" in refused.stderr) == (2, True)


def test_a_wait_for_a_node_is_no_success_if_its_config_is_deleted_or_may_have_yet_to_run(fleet, meanwhile):
    node = fleet.node("a")
    fleet.create()
    fleet.create("brief")
    meanwhile(lambda: fleet.plane.request("DELETE", f"{fleet.configs}/brief"))
    deleted = fleet.keel("status", "brief", "--node", node, "--watch")
    fleet.become("nodeconfigs")
    blind = fleet.keel("status", "--node", node, "--watch")
    assert (deleted.returncode, blind.returncode) == (2, 2)
    assert ("was deleted" in deleted.stderr, "Cannot tell" in blind.stderr) == (True, True)


def test_names_labels_and_files_choose_configs_and_only_one_name_gives_an_object(fleet, tmp_path):
    fleet.node("a")
    for name in ("motd", "one", "two"):
        fleet.create(name)
    label(fleet, "one", team="a")
    (tmp_path / "deep").mkdir()
    for name in ("one", "two"):
        (tmp_path / f"deep/{name}.json").write_text(json.dumps(samples.nodeconfig(name, fleet.namespace)))

    def names(*arguments):
        return [each["name"] for each in fleet.json(*arguments)]

    assert fleet.json("status", "one")["name"] == "one"
    assert names("status", "two", "motd") == ["two", "motd"]
    assert names("status", "-l", "team=a") == names("status", "-Rf", tmp_path, "-l", "team=a") == ["one"]
    assert names("run", "-Rf", tmp_path) == requested(fleet) == ["one", "two"]


def test_bad_choices_are_refused_before_any_run_is_asked_for(fleet):
    node = fleet.node("a")
    fleet.create()
    fleet.plane.request(
        "POST", fleet.configs, samples.nodeconfig("nowhere", fleet.namespace, nodeSelector={"matchLabels": {"a": "b"}})
    )
    for arguments, words in [
        (["run"], "Give a NAME"),
        (["run", "motd", "missing"], 'no NodeConfig "missing"'),
        (["run", "motd", "nowhere"], "matches no node"),
        (["run", "-l", ""], "-l is empty"),
        (["run", "-l", "a=b"], 'matches "a=b"'),
        (["run", "motd", "-l", "a=b"], "Give names, or else"),
        (["run", "-f", "no-such-file.yaml"], "no-such-file.yaml"),
        (["nodes", "-l", "a in"], "is not a label selector"),
        (["status", "--node", "missing"], 'no Node "missing"'),
    ]:
        done = fleet.keel(*arguments)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert requested(fleet) == []

    done = fleet.keel("run", "-l", "!team", "--node", node)
    assert (requested(fleet), "nowhere is left out" in done.stderr) == (["motd"], True)


def test_a_wait_for_several_ends_with_the_first_failure_and_not_with_the_first_success(fleet, meanwhile):
    node = fleet.node("a")
    fleet.create()
    fleet.create("slow")
    meanwhile(lambda: fleet.report(node), lambda: fleet.report(node, failed=True))
    done = fleet.keel("status", "motd", "slow", "--watch", "-o", "json")
    assert (done.returncode, [each["state"] for each in json.loads(done.stdout)]) == (1, ["failed", "waiting"])
