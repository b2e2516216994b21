"""Under -k, a message names what the user can find: the directory, the object and the field."""

import os
import re
from pathlib import Path

import pytest
import yaml

from tests.bed import needs, tools
from tests.cli import running

SETTINGS = "{apiVersion: keel.tlspu.io/v1, kind: KeelConfig, metadata: {name: site}, spec: {defaultInterval: 1d}}"
READS = {"valuesFrom": [{"name": "v", "secretKeyRef": {"name": "login", "key": "key"}}]}


@pytest.fixture
def validate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(needs.tool('kubectl')).parent}:{os.environ['PATH']}")

    def run(*documents, **settings):
        Path("prod").mkdir(exist_ok=True)
        running.save(Path("prod"), *documents)
        Path("prod/kustomization.yaml").write_text(yaml.safe_dump({"resources": ["config.yaml"], **settings}))
        return running.keel_here("validate", "-k", "prod").stderr

    return run


def test_an_error_names_the_directory_the_object_and_the_field(validate):
    said = validate(
        running.manifest("slow", spec={"interval": "1d"}),
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {key: not base64}}\n",
        "{apiVersion: v1, kind: Service, metadata: {name: web}}\n",
        SETTINGS,
        namespace="nodes",
    )
    for start in (
        "error: kustomization prod: NodeConfig nodes/slow: spec.interval: ",
        "error: kustomization prod: KeelConfig nodes/site: spec.defaultInterval",
        "error: kustomization prod: Secret nodes/login: the Secret has",
        'note: kustomization prod: skipped Service "web"',
    ):
        assert start in said
    assert not re.search(r":\d+:\d+", said)


def test_the_field_is_added_where_the_message_lacks_it(validate):
    said = validate(running.manifest("one", path="/a"), running.manifest("two", path="/a", content="other"))
    assert "kustomization prod: NodeConfig default/two: spec.params" in said


@pytest.mark.parametrize(
    ("namespace", "follows", "advice"),
    [
        pytest.param("default", False, "name-references", id="no-component"),
        pytest.param("nodes", True, "namespace: nodes", id="generator-in-no-namespace"),
        pytest.param("default", True, "", id="followed"),
    ],
)
def test_a_name_that_did_not_follow_its_generator_gets_a_warning(validate, namespace, follows, advice):
    config = yaml.safe_load(running.manifest(spec=READS))
    config["metadata"]["namespace"] = namespace
    component = os.path.relpath(tools.REPOSITORY / "deploy/components/name-references", "prod")
    generators = [{"name": "login", "literals": ["key=text"]}]
    said = validate(yaml.safe_dump(config), secretGenerator=generators, components=[component] * follows)
    assert ("spec.valuesFrom[0] reads the Secret login, but" in said, advice in said) == (bool(advice), True), said


def test_each_kind_of_reference_gets_the_warning_also_with_a_prefix_and_a_suffix(validate):
    source = {"configMapRef": {"name": "site"}, "sha256": "a" * 64}
    pulled = {"oci": f"registry.example.com/roles@sha256:{'a' * 64}", "secretRef": {"name": "login"}}
    said = validate(
        running.manifest("one", spec={"watchConfigMaps": [{"name": "site"}, {"name": "ite"}], "source": source}),
        running.manifest("two", spec={"source": pulled, **READS}),
        secretGenerator=[{"name": "login", "literals": ["key=text"]}],
        configMapGenerator=[{"name": "site", "literals": ["key=text"]}],
        namePrefix="prod-",
        nameSuffix="-eu",
    )
    assert re.findall(r"spec\.(\S+) reads the \w+ \w+, but kustomize has named it prod-", said) == [
        *("watchConfigMaps[0]", "source.configMapRef", "valuesFrom[0]", "source.secretRef")
    ], said
