"""What is shipped for a repository of configs, judged by kustomize and by a JSON Schema validator."""

import json
import re
import shutil

import jsonschema
import pytest
import referencing
import yaml

from keel.api.v1.keelconfig import KeelConfig
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.validation import schema
from keel.scaffold import schemas
from tests.bed import commands, needs, tools

DEPLOY = tools.REPOSITORY / "deploy"
COMPONENT = DEPLOY / "components/name-references"
SHIPPED = {each.name: each.read_text() for each in (DEPLOY / "schemas").iterdir()}
FILE = "type: file, params: {path: /a, content: x}"


def keel_object(kind, name, spec):
    return {"apiVersion": "keel.tlspu.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def test_kustomize_renames_every_reference(tmp_path):
    a_map, a_secret = {"name": "map"}, {"name": "secret"}
    uses = {
        "valuesFrom": [
            {"name": "map", "configMapKeyRef": a_map | {"key": "k"}},
            {"name": "secret", "secretKeyRef": a_secret | {"key": "k"}},
        ],
        "watchConfigMaps": [a_map],
        "source": {"configMapRef": a_map, "secretRef": a_secret},
        "dependsOn": [{"name": "base"}, {"role": "base"}, {"name": "elsewhere", "namespace": "other"}],
    }
    redirect = dict.fromkeys(("secretRef", "certSecretRef", "proxySecretRef"), a_secret)
    settings = {
        "specPatch": uses,
        "defaultContexts": [a_map, a_map | {"namespace": "other"}],
        "defaultNamespaceContexts": ["map"],
        "packageRedirects": [redirect | {"verify": {"secretRef": a_secret}}],
        "imageRedirects": [{"imagePullSecrets": [a_secret]}],
    }
    objects = [("NodeConfig", "base", {}), ("NodeConfig", "user", uses), ("KeelConfig", "settings", settings)]
    (tmp_path / "all.yaml").write_text("\n---\n".join(json.dumps(keel_object(*each)) for each in objects))
    shutil.copytree(COMPONENT, tmp_path / "keel")
    (tmp_path / "kustomization.yaml").write_text(
        "{namePrefix: p-, namespace: ns, resources: [all.yaml], components: [keel],"
        " configMapGenerator: [{name: map, literals: [k=v]}], secretGenerator: [{name: secret, literals: [k=v]}]}"
    )

    text = commands.run(needs.tool("kubectl"), "kustomize", tmp_path).stdout

    built = {each["kind"]: each for each in yaml.safe_load_all(text)}
    for given, kind in ((a_map, "ConfigMap"), (a_secret, "Secret")):
        given["name"] = built[kind]["metadata"]["name"]
        assert re.fullmatch(r"p-(map|secret)-\w{10}", given["name"])
    uses["valuesFrom"][0]["configMapKeyRef"] |= a_map
    uses["valuesFrom"][1]["secretKeyRef"] |= a_secret
    uses["dependsOn"][0]["name"] = "p-base"
    settings["defaultContexts"][0] = a_map | {"namespace": "ns"}
    settings["defaultNamespaceContexts"] = [a_map["name"]]
    assert built["NodeConfig"]["spec"] == uses
    assert built["KeelConfig"]["spec"] == settings


def references_in(node, path):
    if node.get("properties", {}).get("name", {}).get("description") in ("The object's name.", "A NodeConfig's name."):
        yield path
    for name, each in node.get("properties", {}).items():
        yield from references_in(each.get("items", each), f"{path}/{name}")


@pytest.mark.parametrize("model", [NodeConfig, KeelConfig])
def test_no_reference_of_the_models_lacks_a_setting(model):
    entries = yaml.safe_load((COMPONENT / "name-references.yaml").read_text())["nameReference"]
    paths = {one["path"] for each in entries for one in each["fieldSpecs"] if one["kind"] == model.__name__}
    needed = set(references_in(schema.of(model)["properties"]["spec"], "spec"))
    assert needed
    assert needed <= {each.removesuffix("/name") for each in paths}


def faults(document):
    known = [(name, referencing.Resource.from_contents(json.loads(text))) for name, text in SHIPPED.items()]
    validator = jsonschema.Draft7Validator({"$ref": "any.json"}, registry=referencing.Registry().with_resources(known))
    return [each.json_path for each in validator.iter_errors(document)]


def test_the_schemas_are_current_and_sound():
    assert schemas.files(schemas.built_in_types()) == SHIPPED, "Run make generate."
    for text in SHIPPED.values():
        jsonschema.Draft7Validator.check_schema(json.loads(text))


def test_the_schemas_accept_every_example():
    paths = (tools.REPOSITORY / "examples").rglob("*.yaml")
    found = [(path.name, each) for path in paths for each in yaml.safe_load_all(path.read_text()) if each]
    assert len(found) > 20
    assert [(name, fault) for name, each in found for fault in faults(each)] == []


@pytest.mark.parametrize(
    ("spec", "where"),
    [
        pytest.param("type: file, params: {path: /a, contents: x, content: x}", ".params", id="misspelled-param"),
        pytest.param("type: file, params: {content: x}", ".params", id="missing-param"),
        pytest.param("type: file", "", id="no-params"),
        pytest.param("type: file, params: {path: /a, content: x, mode: 644}", ".params.mode", id="unquoted-number"),
        pytest.param("type: file, params: {path: /a, content: x, mode: rwx}", ".params.mode", id="broken-rule"),
        pytest.param("type: file, params: {path: /a, state: gone}", ".params.state", id="not-a-choice"),
        pytest.param("type: service, params: {unit: a, enabled: sure}", ".params.enabled", id="not-a-boolean"),
        pytest.param("steps: [{name: a, type: file, params: {content: x}}]", ".steps[0].params", id="in-a-step"),
        pytest.param(f"steps: [{{name: A_b, {FILE}}}]", ".steps[0].name", id="step-name"),
        pytest.param(f"type: own, steps: [{{name: a, {FILE}}}]", ".type", id="type-beside-steps"),
        pytest.param("interval: 1h", "", id="no-type"),
        pytest.param(f"{FILE}, nodeselector: {{}}", "", id="misspelled-field"),
        pytest.param(f"{FILE}, nodeSelector: {{zone: a}}", ".nodeSelector", id="a-pods-selector"),
        pytest.param(f"{FILE}, interval: 1d", ".interval", id="days"),
        pytest.param(f"{FILE}, deletionPolicy: Delete", ".deletionPolicy", id="enum"),
        pytest.param(f"{FILE}, rollout: {{maxUnavailable: '1'}}", ".rollout.maxUnavailable", id="quoted-count"),
        pytest.param(f"{FILE}, rollout: {{maxUnavailable: 10%}}, interval: 1h30m, when: null", None, id="fine"),
        pytest.param("type: file, params: {path: /a, content: x, mode: '{{ .Values.m }}'}", None, id="template"),
        pytest.param("type: service, params: {unit: a, enabled: 'Yes'}", None, id="boolean-word"),
        pytest.param("type: own_role, params: {any: x}, vars: {a: [1]}", None, id="added-type"),
    ],
)
def test_the_schemas_point_at_a_mistake(spec, where):
    found = faults(keel_object("NodeConfig", "a", yaml.safe_load(f"{{{spec}}}")))
    assert set(found) == (set() if where is None else {f"$.spec{where}"})


def test_the_schemas_know_the_kinds():
    assert faults(keel_object("KeelConfig", "a", {"defaultInterval": "1d"})) == ["$.spec.defaultInterval"]
    assert faults(keel_object("Nodeconfig", "a", {})) == ["$.kind"]
    assert faults({"apiVersion": "v1", "kind": "ConfigMap"}) == []
