"""examples/bundle, with a requirement, reaches the node through a registry and with no image build."""

import shutil

import pytest
import yaml

from tests import samples
from tests.bed import tools
from tests.bundles import support
from tests.e2e.operating import NAMESPACE, PATIENCE


@pytest.fixture
def registry(operator, tmp_path, monkeypatch):
    """On this machine's end of the link to the node, with a pull Secret in the cluster."""
    operator.install("deploy")
    with support.registry(tmp_path / "registry", operator.cluster.plane.address) as started:
        monkeypatch.setenv("DOCKER_CONFIG", started.environment["DOCKER_CONFIG"])
        monkeypatch.setenv("no_proxy", operator.cluster.plane.address, prepend=",")
        secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson"}
        metadata = {"name": "pull", "namespace": NAMESPACE}
        operator.cluster.plane.apply(secret | {"metadata": metadata, "stringData": started.secret()})
        yield started


def test_a_repository_reaches_the_node_and_its_next_version_is_planned_and_awaited(operator, node, registry, tmp_path):
    role = {"tasks/main.yml": support.copying("{{ banner_text }}\n", "/etc/required"), "meta/main.yml": "{}"}
    required = {"name": "required", "src": support.git_repository(tmp_path / "required", role), "version": "v1"}
    repository = shutil.copytree(tools.REPOSITORY / "examples/bundle", tmp_path / "repository")
    files = {"requirements.yml": yaml.safe_dump([required]), "roles/banner/meta/main.yml": "dependencies: [required]"}
    support.write(repository, files)
    bundle, manifest = tmp_path / "roles.tar.gz", tmp_path / "banner.yaml"

    def publish(tag):
        operator.keel("bundle", "build", repository, "--file", bundle)
        pushed = operator.keel("bundle", "push", bundle, f"oci://{registry.host}/roles:{tag}", "--ca-file", registry.ca)
        source = yaml.safe_load(pushed.stdout)["source"] | {"secretRef": {"name": "pull"}}
        manifest.write_text(yaml.safe_dump(samples.nodeconfig("banner", NAMESPACE, "banner", source=source)))

    def on_the_node_once_ready():
        operator.kubectl("wait", "--for=condition=Ready", "nc/banner", PATIENCE)
        return node.run("cat", "/etc/banner", "/etc/required").stdout

    name = operator.cluster.node.name
    publish("v1")
    operator.kubectl("apply", "-f", manifest)
    assert on_the_node_once_ready() == f"{name}: Authorized use only\nAuthorized use only\n"

    support.write(repository, {"group_vars/all.yml": "banner_text: Keep out\n"})
    publish("v2")
    plan = operator.keel("plan", "-f", manifest, check=False)
    assert plan.returncode == 3, plan
    assert f"-{name}: Authorized use only\n+{name}: Keep out\n" in plan.stdout

    registry.stop()
    operator.kubectl("apply", "-f", manifest)
    operator.kubectl("wait", "--for=condition=Ready=false", "nc/banner", PATIENCE)
    assert node.run("cat", "/etc/required").stdout == "Authorized use only\n"
    registry.start()
    assert on_the_node_once_ready() == f"{name}: Keep out\nKeep out\n"
