import io
import json
import re
import textwrap
from pathlib import Path

import pytest

from keel import manifests
from keel.api.v1 import nodeconfig
from keel.errors import InputError
from tests.manifests.samples import OBJECT, TEXT, good_names, messages, named

JSON = json.dumps(OBJECT)
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "motd"}}
UNTYPED = {"metadata": OBJECT["metadata"], "spec": OBJECT["spec"]}
FORMS = {
    "plain": TEXT,
    **{name: TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "powershell": ("\ufeff" + TEXT.replace("\n", "\r\n")).encode("utf-16-le"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "no-final-newline": TEXT.rstrip(),
    "comments": "# Motd\n--- # Here\n" + TEXT.replace("1h", "1h  # Hourly"),
    "empty-documents": f"---\n---\n\n# Nothing\n---\n{TEXT}...\n---\nnull\n---",
    "directive": f"# Motd\n%YAML 1.1\n---\n{TEXT}",
    "joined-files-with-marks": f"\ufeff{json.dumps(SECRET)}\n---\n\ufeff{TEXT}",
    "indented": textwrap.indent(TEXT, "    "),
    "flow-style": json.dumps(OBJECT, ensure_ascii=False).replace('"kind"', "kind"),
    "anchors": TEXT.replace("  name: motd", "  name: motd\n  ownerReferences: [&a {path: /etc/motd}]").replace(
        "    path: /etc/motd", "    <<: *a"
    ),
    "json-surrogate-pairs": JSON,
    "json-tabs": json.dumps(OBJECT, indent="\t"),
    "json-escaped-slashes": JSON.replace("/", r"\/"),
    "json-utf-16": JSON.encode("utf-16"),
    "json-concatenated": json.dumps(SECRET) + JSON,
    "json-between-dashes": f"---\n{json.dumps(SECRET)}\n---\n{JSON}",
    "json-with-a-comment": json.dumps(OBJECT, ensure_ascii=False) + " # Motd",
    "list": json.dumps({"apiVersion": "v1", "kind": "List", "items": [SECRET, OBJECT]}),
    "typed-list": json.dumps({"apiVersion": "keel.tlspu.io/v1", "kind": "NodeConfigList", "items": [UNTYPED]}),
    "empty-lists": f"kind: List\nitems: []\n---\nkind: List\nitems:\n---\n{TEXT}",
    "config-map": f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: motd}}\n---\n{TEXT}",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_to_save_a_manifest_gives_the_same_config(load, form):
    loaded = load(FORMS[form])
    assert (messages(loaded), loaded.notes) == ([], [])
    assert [each.config for each in loaded.documents] == [nodeconfig.parse(OBJECT)]


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_kubectl_get_output_gives_what_was_applied(load, control_plane, namespace, output):
    control_plane.kubectl("apply", "-n", namespace, "-f", "-", stdin=TEXT)
    [document] = load(
        control_plane.kubectl("get", "nc", "-n", namespace, "-o", output, "--show-managed-fields")
    ).documents
    assert (document.namespace, document.problems) == (namespace, [])
    assert document.config.spec == nodeconfig.parse(OBJECT).spec


def test_a_directory_is_read_in_name_order_without_its_subdirectories(tmp_path):
    (tmp_path / "sub.yaml").mkdir()
    for path, name in {"c.yaml": "c", "a.yml": "a", "b.json": "b", "d.txt": "d", "sub.yaml/e.yaml": "e"}.items():
        (tmp_path / path).write_text(named(name), encoding="utf-8")
    assert [each.name for each in manifests.load([str(tmp_path)]).documents] == ["a", "b", "c"]


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16"))))
    [document] = manifests.load(["-"]).documents
    error = InputError(reason="Any", message="wrong.", field=("spec", "type"))
    assert document.describe(error) == "<stdin>:6:3: wrong."


@pytest.mark.parametrize(("api_version", "kind"), [("apps/v1", "DaemonSet"), ("node.eks.aws/v1alpha1", "NodeConfig")])
def test_other_kinds_are_skipped_with_a_note(load, api_version, kind):
    loaded = load(f"{TEXT}---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: b}}")
    assert (good_names(loaded), messages(loaded)) == (["motd"], [])
    assert loaded.notes == [f'a.yaml:13:1: skipped {kind} "b", which is not Keel\'s.']


def test_a_mapping_file_is_read_like_a_manifest(tmp_path):
    path = tmp_path / "facts.yaml"
    path.write_bytes("Node:\r\n  Name: é\r\n".encode("utf-16"))
    mapping, describe = manifests.load_mapping(path)
    assert mapping == {"Node": {"Name": "é"}}
    assert describe(InputError(reason="Any", message="wrong.", field=("Node", "Name"))) == f"{path}:2:3: wrong."


@pytest.mark.parametrize("page", ["nodeconfig.md", "commands.md"])
def test_the_examples_in_the_docs_load(load, page):
    text = (Path(__file__).parents[2] / "docs/reference" / page).read_text()
    examples = re.findall(r"```yaml\n(apiVersion.*?)```", text, re.DOTALL)
    loaded = load("---\n".join(examples))
    assert messages(loaded) == []
    assert len(loaded.documents) >= len(examples) > 0
