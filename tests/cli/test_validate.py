"""`keel validate` reports what nodes would find, and fails only for what can run on none."""

import pytest

from tests import samples
from tests.cli.running import keel_here, manifest, save

VALUES = {"valuesFrom": [{"name": "token", "secretKeyRef": {"name": "s", "key": "k"}}]}
FLATCAR = {"when": '{{ eq .Node.OS "flatcar" }}'}


def needs(name, other, **spec):
    return manifest(name, spec={"dependsOn": [{"name": other}], **spec})


def pool(name, operator="In"):
    return {"nodeSelector": {"matchExpressions": [{"key": "pool", "operator": operator, "values": [name]}]}}


def owner(name, path="/etc/motd", **spec):
    return manifest(name, path=path, spec=spec)


def editor(name):
    return manifest(name, type="line", path="/etc/motd", line=name)


CASES = {
    "cycle": ([needs("a", "b"), needs("b", "a")], "error", "default/a -> default/b -> default/a"),
    "cycle-on-some-nodes": ([needs("a", "b"), needs("b", "a", **FLATCAR)], "warning", "forms a cycle"),
    "cycle-on-no-node": ([needs("a", "b", **pool("x")), needs("b", "a", **pool("z"))], None, ""),
    "two-owners": ([owner("a"), owner("b", "/etc//./motd")], "warning", "/etc/motd is also owned by default/a"),
    "owner-and-editor": ([editor("a"), owner("b")], "warning", "also edited by default/a"),
    "two-editors": ([editor("a"), editor("b")], None, ""),
    "owners-in-two-pools": ([owner("a", **pool("x")), owner("b", **pool("x", "NotIn"))], None, ""),
    "owners-that-can-meet": ([owner("a", **pool("x", "NotIn")), owner("b", **pool("z", "NotIn"))], "warning", "also"),
    "owner-and-audit": ([owner("a"), owner("b", enforcement="Audit")], None, ""),
    "fact": ([manifest(content="a\n{{ .Node.HostName }}")], "error", 'line 2: .Node has no field "HostName". Did you'),
    "fact-without-its-section": ([manifest(content="{{ .Hostname }}")], "error", 'mean ".Node.Hostname"'),
    "fact-in-a-service": ([manifest(spec={"services": ["{{ .Cluster.Id }}"]})], "error", "spec.services[0]"),
    "fact-in-when": ([manifest(spec={"when": '{{ eq .Node.Os "a" }}'})], "error", 'Did you mean "OS"'),
    "fact-behind-when": ([manifest(content="{{ .Node.HostName }}", spec=FLATCAR)], "warning", "HostName"),
    "fact-in-a-branch": ([manifest(content="{{ if .Node.OS }}{{ .Node.HostName }}{{ end }}")], "warning", "HostName"),
    "fact-after-or": ([manifest(content="{{ or .Node.OS (lower .Node.HostName) }}")], "warning", "HostName"),
    "fact-in-a-range": ([manifest(content="{{ range .Node.Labels }}{{ $.Node.Os }}{{ end }}")], "warning", '"Os"'),
    "fact-inside-with": ([manifest(content="{{ with .Node }}{{ .HostName }}{{ end }}")], "warning", '"Hostname"'),
    "fact-after-brackets": ([manifest(content="{{ (.Node).HostName }}")], "warning", '"Hostname"'),
    "field-of-a-text": ([manifest(content="{{ .Node.OS.Name }}")], "error", ".Node.OS has no fields"),
    "another-dot": ([manifest(content="{{ with .Node }}{{ .Hostname }}{{ .Labels.any }}{{ end }}")], None, ""),
    "value": ([manifest(content="{{ .Values.tokn }}", spec=VALUES)], "warning", 'Did you mean "token"'),
    "declared-value": ([manifest(content="{{ .Values.token }}{{ .Context.any }}", spec=VALUES)], None, ""),
}


@pytest.mark.parametrize(("documents", "level", "words"), CASES.values(), ids=CASES)
def test_what_a_node_would_find_is_reported(tmp_path, documents, level, words):
    done = keel_here("validate", "-f", save(tmp_path, *documents))
    assert (done.returncode, done.stderr.partition(":")[0] or None) == (2 if level == "error" else 0, level)
    assert words in done.stderr


@pytest.mark.parametrize(
    ("role", "words"),
    [
        pytest.param({}, "so all that it changes will stay", id="no-footprint"),
        pytest.param({"owns": ["/a"]}, "besides the files it owns", id="more-than-its-files"),
        pytest.param({"footprint": {"owns": ["/a"], "complete": True}}, "", id="only-its-files"),
        pytest.param({"files": {"tasks/revert.yml": "[]"}}, "", id="with-a-revert"),
    ],
)
def test_revert_is_a_warning_for_a_type_that_cannot_revert_itself(tmp_path, role, words):
    samples.write_role(tmp_path / "roles", "app", {"debug": {}}, **role)
    file = save(tmp_path, manifest(type="app", spec={"deletionPolicy": "Revert"}))
    done = keel_here("validate", "-f", file, "--roles-path", tmp_path / "roles")
    assert (done.returncode, bool(done.stderr), words in done.stderr) == (0, bool(words), True)


@pytest.mark.parametrize("revert", [{}, {"revert": "rm /a"}], ids=["without", "with"])
def test_revert_is_a_warning_for_a_script_that_has_none(tmp_path, revert):
    script = manifest(type="script", check="true", apply="true", **revert, spec={"deletionPolicy": "Revert"})
    assert (
        "reverts nothing without params.revert" in keel_here("validate", "-f", save(tmp_path, script)).stderr
    ) != bool(revert)
