"""KeelConfigs among the files of apply, render, validate and dump."""

import json

import pytest
import yaml

from tests.cli import running
from tests.cli.running import keel_here, manifest, save


def keelconfig(name="site", namespace=None, **spec):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    head = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": metadata}
    return yaml.safe_dump({**head, "spec": spec}, sort_keys=False)


def config_map(name, namespace=None, **data):
    metadata = {"name": name, "namespace": namespace}
    return yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


def rendered(directory, *documents, flags=()):
    done = keel_here("render", "-f", save(directory, *documents), "-o", "json", *flags)
    return done, json.loads(done.stdout)[-1].get("params")


PATCH = {"params": {"mode": "0600"}}
PATCHING = keelconfig(specPatch=PATCH)
ZONE = manifest(content="{{ .Context.zone }}")
STORED = {
    "apiVersion": "keel.tlspu.io/v1",
    "kind": "KeelConfig",
    "metadata": {"name": "site", "namespace": "keel-system", "uid": "u", "generation": 2, "managedFields": []},
    "spec": {"specPatch": PATCH},
    "status": {"observedGeneration": 2},
}
TYPED_LIST = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfigList"}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(PATCHING, id="no-namespace"),
        pytest.param(yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [STORED]}), id="kubectl-get"),
        pytest.param(
            json.dumps(TYPED_LIST | {"items": [{k: STORED[k] for k in ("metadata", "spec")}]}) + "\n", id="typed-list"
        ),
        pytest.param(f"{PATCHING}---\n{keelconfig('a', specPatch={'params': {'mode': '0777'}})}", id="name-order"),
    ],
)
def test_a_keelconfig_counts_in_every_form(tmp_path, text):
    done, params = rendered(tmp_path, manifest(), text)
    assert (done.returncode, params["mode"]) == (0, "0600")


def test_one_in_another_namespace_is_warned_of_until_that_is_chosen(tmp_path):
    documents = keelconfig(namespace="ops", specPatch=PATCH), manifest()
    done, params = rendered(tmp_path, *documents)
    assert (done.returncode, "mode" in params) == (0, False)
    assert "config.yaml:5:3: the KeelConfig site has no effect" in done.stderr
    assert rendered(tmp_path, *documents, flags=["--config-namespace=ops"])[1]["mode"] == "0600"


@pytest.mark.parametrize(
    ("maps", "zone"),
    [
        pytest.param([config_map("all", zone="a")], "a", id="no-namespace"),
        pytest.param([config_map("all", "keel-system", zone="a"), config_map("all", zone="b")], "a", id="named-wins"),
        pytest.param([config_map("own", zone="b"), config_map("all", zone="a")], "b", id="namespace-context"),
        pytest.param([config_map("all", "other", zone="a")], None, id="elsewhere"),
        pytest.param([config_map("all", zone="a"), config_map("own", zone=1)], None, id="override-is-unreadable"),
    ],
)
def test_contexts_are_found_among_the_files(tmp_path, maps, zone):
    defaults = keelconfig(defaultContexts=[{"name": "all"}], defaultNamespaceContexts=["own"])
    done, params = rendered(tmp_path, defaults, *maps, ZONE)
    assert (params and params["content"], done.returncode == 0) == (zone, zone is not None)


FAULTS = {
    "field": (
        PATCHING.replace("specPatch", "specPach"),
        '6:3: spec.specPach is not a known field. Did you mean "specPatch"?',
    ),
    "kind": (
        PATCHING.replace("KeelConfig", "Keelconfig"),
        '2:1: kind cannot be "Keelconfig". Did you mean "KeelConfig"?',
    ),
    "no-kind": (PATCHING.replace("kind: KeelConfig\n", ""), "1:1: kind is missing. For a KeelConfig"),
    "far-kind": (PATCHING.replace("KeelConfig", "Site"), '2:1: kind cannot be "Site". Write "KeelConfig".'),
    "version": (PATCHING.replace("/v1", "/v2"), "1:1: apiVersion cannot be"),
    "syntax": (PATCHING.replace("  specPatch", "\tspecPatch"), "6:1: this line is indented with a tab"),
    "key-twice": (f"{PATCHING}spec: {{}}\n", '9:1: the key "spec" is already set'),
    "twice": (
        f"{PATCHING}---\n{keelconfig(namespace='keel-system')}",
        "13:3: the KeelConfig keel-system/site is already",
    ),
    "no-such-default": (keelconfig(defaultOnFailureStrategy="x"), "6:3: KeelConfig site: spec.defaultOnFailure"),
    "bad-patch": (keelconfig(specPatch={"intervall": "1m"}), "7:5: KeelConfig site: spec.specPatch would break"),
}


@pytest.mark.parametrize(("text", "said"), FAULTS.values(), ids=FAULTS)
def test_a_set_that_does_not_load_is_bad_input_to_every_command(tmp_path, text, said):
    path = save(tmp_path, text, manifest())
    for command in (["render"], ["validate"], ["dump", "config"]):
        done = keel_here(*command, "-f", path)
        assert done.returncode == 2
        assert f"config.yaml:{said}" in done.stderr
        assert "motd" not in done.stdout


def test_nothing_is_applied_under_a_set_that_does_not_load(tmp_path):
    (root := tmp_path / "root").mkdir()
    done = running.keel("apply", "-f", save(tmp_path, manifest(), FAULTS["syntax"][0]), "--root", root, "-o", "json")
    assert (done.returncode, list(root.iterdir())) == (2, [])
    assert [each["result"] for each in json.loads(done.stdout)] == ["error", "error"]


def test_a_fault_that_the_patch_brings_says_so(tmp_path):
    done, _ = rendered(tmp_path, keelconfig(specPatch={"params": {"path": None}}), manifest())
    assert "path is required by the type file. Add it. (This is with the KeelConfigs' specPatch" in done.stderr


@pytest.mark.parametrize(
    ("command", "keelconfigs", "code", "label"),
    [
        pytest.param("validate", [], 0, "warning:", id="the-cluster-may-define-it"),
        pytest.param("validate", [PATCHING], 2, "error:", id="the-files-do-not"),
        pytest.param("render", [], 2, "error:", id="render"),
        pytest.param("validate", [keelconfig(onFailureStrategies=[{"name": "calm"}])], 0, "", id="defined"),
    ],
)
def test_a_named_strategy_needs_its_definition(tmp_path, command, keelconfigs, code, label):
    done = keel_here(command, "-f", save(tmp_path, *keelconfigs, manifest(spec={"onFailureStrategy": "calm"})))
    assert (done.returncode, done.stderr.partition(" ")[0]) == (code, label)


def test_a_dump_is_a_keelconfig_that_dumps_to_itself(tmp_path):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2}\n"
    redirect = {"oldPrefix": "https://a.test/", "secretRef": {"name": "login"}}
    first = keelconfig("a", defaultInterval="90m", packageRedirects=[redirect], clusterRoles=["z"])
    second = keelconfig("b", specPatch={"timeout": None}).replace("spec:\n", "spec:\n  clusterRoles: ['y', '1e3']\n")
    dumped = keel_here("dump", "config", "-f", save(tmp_path, second, secret, first)).stdout
    path = save(tmp_path, dumped)

    assert "hunter2" not in dumped
    assert keel_here("validate", "-f", path).stdout == "valid keel-system/combined (KeelConfig)\n"
    assert json.loads(keel_here("dump", "config", "-f", path, "-o", "json").stdout)["spec"] == {
        "defaultInterval": "90m",
        "specPatch": {"timeout": None},
        "clusterRoles": ["1e3", "y", "z"],
        "packageRedirects": [redirect],
    }


def test_files_without_a_keelconfig_are_no_dump(tmp_path):
    done = keel_here("dump", "config", "-f", save(tmp_path, manifest()))
    assert (done.returncode, done.stdout, "found no KeelConfig" in done.stderr) == (2, "", True)
