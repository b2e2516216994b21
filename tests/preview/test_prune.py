"""`keel plan --prune`, with a real agent."""

import json

import pytest

from tests.cli import running

pytestmark = pytest.mark.slow


def test_deletions_and_renames_are_shown_and_a_renamed_config_has_no_conflict(lab):
    def managed(config):
        config["metadata"]["labels"] = {"repo": lab.namespace}
        return config

    agent = lab.agent("a").start(ready=False)
    kept, needy = lab.file("kept"), lab.file("needy", dependsOn=[{"name": "dropped"}])
    stored = [kept, lab.file("old", path="/motd"), lab.file("dropped", deletionPolicy="Revert"), lab.file("broken")]
    lab.plane.apply(*map(managed, stored), needy)
    for name in ("kept", "old", "dropped", "broken", "needy"):
        agent.wait_for_entry(name, lastResult="success")
    files = [
        kept,
        lab.file("new", "edited\n", "/motd"),
        lab.file("typo", "{{ .Node.Name | contains `a` }}", only={"zoen": "x"}),
    ]
    broken = lab.file("broken", interval="soon")
    prune, here = ["--prune", "-l", f"repo={lab.namespace}"], lab.namespace

    done = lab.plan(*files, broken, flags=[*prune, "-o", "json"])

    found = {each["name"]: each for each in json.loads(done.stdout)}
    assert done.returncode == 2
    assert {
        name: (each["origin"], each.get("deletionPolicy"), each.get("renamedTo")) for name, each in found.items()
    } == {
        "kept": ("existing", None, None),
        "new": ("new", None, None),
        "typo": ("new", None, None),
        "old": ("deleted", "Orphan", f"{here}/new"),
        "dropped": ("deleted", "Revert", None),
    }
    assert found["new"]["groups"][0]["diff"].endswith("-text\n+edited\n")
    assert f"{here}/needy depends on {here}/dropped" in done.stderr
    assert "Write: contains .Node.Name `a`" in done.stderr
    assert f"{here}/typo: its nodeSelector matches no node. No node has the label zoen" in done.stderr

    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "hunter22"}}
    done = lab.plan(kept, secret, flags=[*prune, "-o", "markdown"])

    assert done.returncode == 3
    assert "**4 configs: 3 would be deleted, 1 unchanged**" in done.stdout
    assert f"deletionPolicy Revert: its changes are reverted on 1 node: {agent.node}" in done.stdout
    assert "hunter22" not in done.stdout
    assert (len(lab.stored("nodeconfigs")), lab.leftovers(), (agent.root / "motd").read_text()) == (5, [], "text\n")
    assert "is not a label selector" in lab.plan(kept, flags=["--prune", "-l", "a b"]).stderr

    arguments = lab.arguments(kept)
    with (lab.directory / "change.yaml").open("a") as file:
        file.write("---\napiVersion: v1\nkind: Secret\nstringData:\n  key: *hunter22\n")
    done = running.keel(*arguments, *prune, "-o", "markdown")

    assert (done.returncode, "hunter22" in done.stdout, "would be deleted" in done.stdout) == (2, False, False)
    assert "Incomplete: the files have 1 error" in done.stdout

    (lab.directory / "repo/more").mkdir(parents=True)
    (lab.directory / "repo/kustomization.yaml").write_text("resources: [more]")
    done = running.keel("plan", "-f", str(lab.directory / "repo"), *arguments[3:], *prune, "-o", "markdown")

    assert ("use -k" in done.stdout, "Add -R" in done.stdout) == (True, True)


def test_the_configs_are_planned_without_a_pruned_keelconfig(lab, request):
    request.addfinalizer(lambda: lab.plane.request("DELETE", lab.url("keelconfigs")))
    metadata = {"name": "site", "namespace": lab.namespace, "labels": {"repo": lab.namespace}}
    spec = {"specPatch": {"params": {"mode": "0600"}}}
    site = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": metadata, "spec": spec}
    lab.plane.apply(site, lab.file("patched"))
    flags = [f"--config-namespace={lab.namespace}", "--prune", "-l", f"repo={lab.namespace}", "--timeout=1s"]

    done = lab.plan(flags=[*flags, "-o", "json"])

    found = {each["name"]: each["origin"] for each in json.loads(done.stdout) if each["namespace"] == lab.namespace}
    assert (done.returncode, found) == (3, {"patched": "affected", "site": "deleted"})
