"""Plans of a kustomization that generates Secrets and ConfigMaps which the cluster does not have yet."""

import base64
import json
import os
import shutil
import uuid
from pathlib import Path

import yaml

from tests.bed import agents, commands, fleets, needs, tools, wait
from tests.cli import running
from tests.preview import support

LOGIN = {"name": "v", "secretKeyRef": {"name": "login", "key": "key"}}
GUIDE = tools.REPOSITORY / "docs/how-to/gitops.md"
SITE = {"name": "v", "configMapKeyRef": {"name": "site", "key": "key"}}


def passes_the_gates(plan, directory):
    """Run the guide's jq commands as they are printed."""
    needs.tool("jq")
    (directory / "plan.json").write_text(plan)
    gates = [line for line in GUIDE.read_text().splitlines() if line.startswith("jq ")]
    return commands.run("sh", "-c", " && ".join([f"cd {directory}", *gates]), check=False).returncode == 0


def test_only_what_needs_a_new_secret_is_unknown_and_nothing_fails(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(needs.tool('kubectl')).parent}:{os.environ['PATH']}")
    value, prod = uuid.uuid4().hex, tmp_path / "prod"
    shutil.copytree(tools.REPOSITORY / "deploy/components/name-references", prod / "names")
    source = {"oci": f"127.0.0.1:1/roles@sha256:{'a' * 64}", "secretRef": {"name": "login"}}
    configs = [
        lab.file("secret", "{{ .Values.v }}", valuesFrom=[LOGIN]),
        lab.file("after", dependsOn=[{"name": "secret"}]),
        lab.config("pulled", type="site", source=source),
        lab.file("public", "{{ .Values.v }}", valuesFrom=[SITE]),
    ]
    (prod / "configs.yaml").write_text(yaml.safe_dump_all(configs))
    settings = {"namespace": lab.namespace, "resources": ["configs.yaml"], "components": ["names"]}
    settings["secretGenerator"] = [{"name": "login", "literals": [f"key={value}"]}]
    settings["configMapGenerator"] = [{"name": "site", "literals": ["key=mirror"]}]
    (prod / "kustomization.yaml").write_text(yaml.safe_dump(settings))
    home = f"--config-namespace={lab.namespace}"
    agent = lab.agent("a", home).start()

    done = running.keel("plan", "-k", prod, f"--kubeconfig={lab.kubeconfig}", "-n", lab.namespace, home, "-o", "json")

    groups = {each["name"]: each["groups"] for each in json.loads(done.stdout)}
    assert support.results(groups) == {
        "secret": [("unknown", "SecretWithheld")],
        "after": [("unknown", "AfterDependency")],
        "pulled": [("unknown", "SecretWithheld")],
        "public": [("changed", "WouldChange")],
    }
    assert (done.returncode, "+mirror" in groups["public"][0]["diff"]) == (3, True)
    assert "unknown until the Secret login-" in groups["secret"][0]["message"]
    assert all("add a RoleBinding" in groups[name][0]["message"] for name in ("secret", "pulled"))
    shown = done.stdout + done.stderr + json.dumps(agent.logged())
    assert (value in shown, base64.b64encode(value.encode()).decode() in shown) == (False, False)
    assert passes_the_gates(done.stdout, tmp_path)
    for reason in ("NoAnswer", "InternalError", "KeelConfigUnseen"):
        assert not passes_the_gates(done.stdout.replace("SecretWithheld", reason, 1), tmp_path)


def test_a_new_secret_hides_no_result_that_is_certain_without_it(lab):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": "text"}}
    # The cluster's Secret has a key that something other than the files put there.
    stored = secret | {"metadata": {"name": "filled"}}
    lab.plane.request("POST", f"/api/v1/namespaces/{lab.namespace}/secrets", stored)
    source = {"oci": f"127.0.0.1:1/roles@sha256:{'a' * 64}", "secretRef": {"name": "login"}}
    in_no_map = {"configMapRef": {"name": "roles"}, "sha256": "b" * 64}

    def reading(name, key):
        return [{"name": "v", "secretKeyRef": {"name": name, "key": key}}]

    def switch(key):
        return {"name": key, "configMapKeyRef": {"name": "when", "key": key}}

    fleets.open_secrets(lab.plane, lab.namespace)
    right = {"verb": "list", "resource": "secrets", "namespace": lab.namespace}
    wait.until(lambda: agents.is_allowed(lab.plane, "shipped-agent", **right), "the agent's rights")
    lab.agent("a", home := f"--config-namespace={lab.namespace}").start()
    code, groups = lab.groups(
        secret,
        stored | {"stringData": {}},
        lab.file("no-key", valuesFrom=reading("login", "kee")),
        lab.file("filled", valuesFrom=reading("filled", "key")),
        lab.config("pulled", type="site", source=source),
        lab.file("no-map", valuesFrom=[LOGIN, SITE | {"name": "site"}]),
        lab.config("no-bundle", type="site", source=in_no_map, valuesFrom=[LOGIN]),
        lab.config("not-here", type="site", source=source, when="{{ .Values.off }}", valuesFrom=[switch("off")]),
        lab.file("here", when="{{ .Values.on }}", valuesFrom=[LOGIN, switch("on")]),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "when"}, "data": {"on": "true", "off": "false"}},
        flags=[home],
    )

    assert support.results(groups) == {
        "no-key": [("failed", "KeyNotFound")],
        "filled": [("unknown", "SecretWithheld")],
        "pulled": [("unknown", "SecretWithheld")],
        "no-map": [("failed", "SourceNotFound")],
        "no-bundle": [("failed", "SourceNotFound")],
        "not-here": [("skipped", "WhenFalse")],
        "here": [("unknown", "SecretWithheld")],
    }
    assert (code, "no ConfigMap" in groups["no-map"][0]["message"]) == (1, True)


def test_a_user_who_may_not_read_the_secret_hears_that_applying_it_will_not_help(lab, request):
    user, rbac = f"planner-{lab.namespace}", "/apis/rbac.authorization.k8s.io/v1"
    kinds = ["nodes", "nodeconfigs", "keelconfigs", "nodeplans", "nodeplanresults"]
    rules = [{"apiGroups": ["*"], "resources": kinds, "verbs": ["*"]}]
    binding = {"roleRef": {"kind": "ClusterRole", "name": user}, "subjects": [{"kind": "User", "name": user}]}
    lab.plane.request("POST", f"{rbac}/clusterroles", {"metadata": {"name": user}, "rules": rules})
    lab.plane.request("POST", f"{rbac}/clusterrolebindings", {"metadata": {"name": user}, **binding})
    request.addfinalizer(lambda: lab.plane.request("DELETE", f"{rbac}/clusterrolebindings/{user}"))
    wait.until(lambda: agents.is_allowed(lab.plane, user, verb="list", resource="nodes"), "the user's rights")
    lab.kubeconfig = lab.plane.user_kubeconfig(user)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": "text"}}
    source = {"oci": f"127.0.0.1:1/roles@sha256:{'a' * 64}", "secretRef": {"name": "pull"}}
    configs = [lab.file("secret", valuesFrom=[LOGIN]), lab.config("pulled", type="site", source=source)]

    said = lab.plan(
        secret, secret | {"metadata": {"name": "pull"}}, *configs, flags=[f"--config-namespace={lab.namespace}"]
    ).stderr

    assert f"You may not get the Secret {lab.namespace}/login" in said
    assert f"{lab.namespace}/pull" in said
