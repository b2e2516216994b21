import json
import shutil

import click
import pytest
import yaml

import keel
from keel.api.v1 import nodeconfig
from keel.api.v1.selector import LabelSelector
from keel.cli import main
from keel.fleet.doctor import placement
from tests.bed import needs, tools
from tests.deploy import generate, support

WEBHOOK = {"webhook": {"enabled": True, "certificate": "cert-manager"}}
ROLES = {
    "paths": ["/opt/site/roles"],
    "configMaps": [{"role": "my_role", "name": "mine", "items": [{"key": "tasks.yml", "path": "tasks/main.yml"}]}],
    "volumes": [{"name": "site", "subPath": "roles", "source": {"persistentVolumeClaim": {"claimName": "site"}}}],
}
WORKLOADS = [("DaemonSet", "keel-agent"), ("Deployment", "keel-controller"), ("Deployment", "keel-webhook")]


def test_the_generated_files_are_current():
    needs.tool("helm")
    for path, text in generate.files().items():
        assert support.by_name(path.read_text()) == support.by_name(text), f"{path} is stale. Run: make generate"


@pytest.mark.parametrize(
    ("directory", "values"),
    [
        (".", {}),
        ("overlays/webhook", WEBHOOK),
        ("overlays/monitoring", {"monitoring": {"enabled": True}}),
        ("overlays/reports", {"statusMode": "reports"}),
        ("overlays/maintenance", {"maintenance": {"enabled": True}}),
    ],
)
def test_the_chart_installs_what_kustomize_does_but_for_the_namespace(directory, values):
    from_chart = support.templated(values)
    for (kind, _), each in from_chart.items():
        if kind == "CustomResourceDefinition":
            assert each["metadata"].pop("annotations") == {"helm.sh/resource-policy": "keep"}
    from_kustomize = dict(support.kustomized(directory))
    del from_kustomize["Namespace", support.NAMESPACE]

    assert from_chart == from_kustomize


def test_the_chart_holds_current_copies_of_the_crds():
    held = {path: path.read_text() for path in support.CHART.glob("files/crds/*")}
    assert held == generate.crd_copies(), "Run: make generate"


def test_nothing_is_a_link_which_flux_would_drop():
    assert [path for path in support.DEPLOY.rglob("*") if path.is_symlink()] == []


@pytest.mark.parametrize("name", ["kustomization.yaml", "nodeconfigs.yaml"])
def test_a_chart_that_lacks_a_crd_is_refused(tmp_path, name):
    chart = shutil.copytree(support.CHART, tmp_path / "chart")
    (chart / "files/crds" / name).unlink()
    result = support.helm("template", "keel", chart, check=False)
    assert result.returncode != 0
    assert f"The chart lacks files/crds/{name}" in result.stderr


@pytest.mark.parametrize(
    ("labels", "served"),
    [
        ({}, True),
        ({"eks.amazonaws.com/compute-type": "auto"}, True),
        ({"eks.amazonaws.com/compute-type": "fargate"}, False),
        ({"type": "virtual-kubelet"}, False),
        ({"kubernetes.io/os": "windows"}, False),
    ],
)
def test_the_agents_and_the_first_example_keep_to_nodes_with_a_linux_host(labels, served):
    node = {"name": "node", "labels": {"kubernetes.io/os": "linux"} | labels}
    hello = yaml.safe_load((tools.REPOSITORY / "examples/hello.yaml").read_text())
    assert placement.admits(support.pod_of(support.kustomized(".")[WORKLOADS[0]]), node) == served
    assert LabelSelector.model_validate(hello["spec"]["nodeSelector"]).matches(node["labels"]) == served


@pytest.mark.parametrize("workload", WORKLOADS[1:])
def test_a_deployment_can_run_where_every_node_is_reserved_for_the_system(workload):
    tolerations = support.pod_of(support.kustomized("overlays/webhook")[workload])["tolerations"]
    reserved = {"node-role.kubernetes.io/control-plane", "CriticalAddonsOnly"}
    assert {each["key"] for each in tolerations} == {*reserved, nodeconfig.UNCONFIGURED_TAINT}


def test_the_chart_has_the_package_s_version():
    chart = yaml.safe_load((support.CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == keel.__version__


def test_one_file_names_the_image_of_every_pod(tmp_path):
    copy = shutil.copytree(support.DEPLOY, tmp_path / "deploy")
    naming = copy / "components/image/kustomization.yaml"
    naming.write_text(naming.read_text().replace("newName: localhost/keel", "newName: registry.example.com/keel"))

    for directory in (".", "overlays/webhook", "overlays/monitoring", "overlays/reports"):
        built = support.kustomized(copy / directory)
        images = {support.pod_of(built[key])["containers"][0]["image"] for key in WORKLOADS if key in built}
        assert images == {f"registry.example.com/keel:{keel.__version__}"}


def test_values_reach_the_pods_as_flags_that_the_commands_accept():
    digest = f"sha256:{'0' * 64}"
    proxy = {"name": "HTTPS_PROXY", "value": "http://proxy.example.com:3128"}
    agent = {"namespaces": ["a", "b"], "defaultInterval": "1h", "defaultTimeout": "90s", "port": 1234}
    agent |= {"extraArgs": ["--facts-interval=1m"], "extraEnv": [proxy], "tolerations": [], "nodeSelector": {"a": "b"}}
    image = {"repository": "example.com:5000/keel", "digest": digest, "pullSecrets": ["pull"]}
    elsewhere = {"name": "KEEL_CONFIG_NAMESPACE", "value": "other"}
    values = {**WEBHOOK, "roles": ROLES, "agent": agent, "image": image, "statusMode": "reports"}
    values["controller"] = {"extraEnv": [elsewhere]}

    built = support.templated(values, "elsewhere")

    pods = {key[1].removeprefix("keel-"): support.pod_of(built[key]) for key in WORKLOADS}
    flags = {}
    for name, pod in pods.items():
        [container] = pod["containers"]
        command, *args = container["args"]
        assert command == container["name"] == name
        assert container["image"] == f"example.com:5000/keel@{digest}"
        assert pod["imagePullSecrets"] == [{"name": "pull"}]
        required = ["--node-name=any"] if name == "agent" else []
        flags[name] = main.group.get_command(click.Context(main.group), name).make_context(name, args + required).params
        assert {"name": "http", "containerPort": int(flags[name]["http_address"][1:])} in container["ports"]
    assert flags["agent"]["namespace"] == ("a", "b")
    durations = ("default_interval", "default_timeout", "facts_interval")
    assert [flags["agent"][name].total_seconds() for name in durations] == [3600, 90, 60]
    assert flags["agent"]["status_mode"] == flags["controller"]["status_mode"] == "reports"
    own = {"name": "KEEL_CONFIG_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
    assert own in pods["agent"]["containers"][0]["env"]
    node_name = {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    assert pods["controller"]["containers"][0]["env"] == [node_name, elsewhere]
    contexts = built["Role", "keel-read-contexts"]
    assert (contexts["metadata"]["namespace"], contexts["rules"][0]["resources"]) == ("elsewhere", ["configmaps"])
    assert proxy in pods["agent"]["containers"][0]["env"]
    assert pods["agent"]["tolerations"] == [{"key": nodeconfig.UNCONFIGURED_TAINT, "operator": "Exists"}]
    assert pods["agent"]["nodeSelector"] == {"a": "b", "kubernetes.io/os": "linux"}
    for name in ("agent", "webhook"):
        assert list(map(str, flags[name]["roles_paths"])) == [
            "/opt/site/roles",
            "/roles/configmaps",
            "/roles/volumes/site",
        ]
        volumes = {each["name"]: each for each in pods[name]["volumes"]}
        mounted = {each["mountPath"]: volumes[each["name"]] for each in pods[name]["containers"][0]["volumeMounts"]}
        assert mounted["/roles/configmaps/my_role"]["configMap"]["items"] == ROLES["configMaps"][0]["items"]
        assert mounted["/roles/volumes/site"]["persistentVolumeClaim"] == {"claimName": "site"}
    assert support.NAMESPACE not in json.dumps(
        [each for key, each in built.items() if key[0] != "CustomResourceDefinition"]
    )


def test_on_openshift_the_agent_has_an_scc_and_the_other_pods_fix_no_user():
    built = support.templated({**WEBHOOK, "openshift": {"enabled": True}}, "elsewhere")

    for workload in WORKLOADS[1:]:
        pod = support.pod_of(built[workload])
        fields = pod["securityContext"] | pod["containers"][0]["securityContext"]
        assert fields["runAsNonRoot"]
        assert not fields.keys() & {"runAsUser", "runAsGroup", "fsGroup"}
    constraints = built["SecurityContextConstraints", "keel-agent"]
    for need in ("PrivilegedContainer", "HostDirVolumePlugin", "HostNetwork", "HostPorts", "HostPID"):
        assert constraints[f"allow{need}"]
    binding = built["RoleBinding", "keel-use-scc"]
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "keel-agent", "namespace": "elsewhere"}]
    [rule] = built["Role", binding["roleRef"]["name"]]["rules"]
    assert (rule["resourceNames"], rule["verbs"]) == (["keel-agent"], ["use"])


def test_a_security_context_in_the_values_replaces_only_its_own_fields():
    given = {"seLinuxOptions": {"type": "super_t"}, "privileged": False, "runAsGroup": 1000650000}
    components = {name: {"securityContext": given} for name in ("agent", "controller")}
    built = support.templated({**components, "webhook": WEBHOOK["webhook"] | {"securityContext": given}})
    for workload in WORKLOADS:
        shipped = support.pod_of(support.kustomized("overlays/webhook")[workload])["containers"][0]["securityContext"]
        assert support.pod_of(built[workload])["containers"][0]["securityContext"] == shipped | given


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"webhok": {}}, "webhok"),
        ({"maintenance": {"enable": True}}, "enable"),
        ({"statusMode": "report"}, "statusMode"),
        ({"agent": {"namespace": ["a"]}}, "namespace"),
        ({"agent": {"namespaces": ["A b"]}}, "namespaces"),
        ({"agent": {"defaultInterval": "1d"}}, "defaultInterval"),
        ({"agent": {"defaultTimeout": "0s"}}, "defaultTimeout"),
        ({"agent": {"maxUnavailable": 0}}, "maxUnavailable"),
        ({"agent": {"resources": {"request": {}}}}, "request"),
        ({"image": {"repository": "example.com/keel:1.0"}}, "repository"),
        ({"agent": {"securityContext": {"selinuxOptions": {}}}}, "selinuxOptions"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"policies": {"configureNodes": None}}, "configureNodes"),
        ({"roles": {"configMaps": [{"role": "a", "name": "a"}]}}, "items"),
        ({"webhook": {"certificate": "mine"}}, "certificate"),
    ],
)
def test_a_mistaken_value_is_refused_by_name(values, named):
    result = support.helm("template", "keel", support.CHART, values=values, check=False)
    assert result.returncode != 0
    assert named in result.stderr.partition("schema")[2]
