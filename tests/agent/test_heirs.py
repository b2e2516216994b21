"""A rename, while the new config's spec cannot be fetched."""

import yaml

from keel.api import nodeconfig
from keel.host.originals import Originals
from tests import samples
from tests.bed import agents, tools, wait


def grant(plane, user, *, fetching):
    shipped = yaml.safe_load_all((tools.REPOSITORY / "deploy/base/rbac-agent.yaml").read_text())
    [rules] = [each["rules"] for each in shipped if each["kind"] == "ClusterRole"]
    for rule in rules:
        if rule["resources"] == ["nodeconfigs"] and not fetching:
            rule["verbs"].remove("get")
    identity = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": user}}
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": user},
        "subjects": [{"kind": "User", "name": user}],
    }
    plane.apply(identity | {"kind": "ClusterRole", "rules": rules}, identity | {"kind": "ClusterRoleBinding"} | binding)
    right = {"verb": "get", "group": nodeconfig.GROUP, "resource": "nodeconfigs"}
    wait.until(lambda: agents.is_allowed(plane, user, **right) == fetching, "the change of rights")


def test_originals_wait_for_an_heir_that_is_still_being_fetched(control_plane, namespace, new_agent):
    grant(control_plane, namespace, fetching=True)
    agent = new_agent(kubeconfig=control_plane.user_kubeconfig(namespace)).start()
    (agent.root / "app").write_text("before Keel")
    params, originals = {"path": "/app", "content": "text"}, Originals(agent.root / "var/lib/keel")
    agent.create("old", params=params)
    agent.create_file("clock", interval="200ms")
    for name in ("old", "clock"):
        agent.wait_for_entry(name, lastResult="success")

    grant(control_plane, namespace, fetching=False)
    control_plane.apply(samples.nodeconfig("new", namespace, params=params))
    agent.wait_for_log("a NodeConfig was not fetched")
    agent.delete("old")
    agent.wait_for_runs("clock", len(agent.runs("clock")) + 3)
    grant(control_plane, namespace, fetching=True)

    agent.wait(lambda: not originals.has(f"{namespace}/old"), "the old config's record to go")
    assert "/app" in originals.read(f"{namespace}/new").paths
