import json
import os
import re
import subprocess
import sys

import pytest
import yaml

import keel as package
from tests.cli.running import KEEL, keel, keel_here, keel_on_terminal, manifest, save
from tests.registry import roles

HEAD = "apiVersion: keel.tlspu.io/v1\nkind: NodeConfig\nmetadata:\n  name: motd\nspec:\n"
GOOD = HEAD + "  type: file\n  params:\n    path: /etc/motd\n    content: |\n      grüß\n      dich\n"
OBJECT = yaml.safe_load(GOOD)
RENDERED = {
    "name": "motd",
    "namespace": "default",
    "type": "file",
    "params": {"path": "/etc/motd", "content": "grüß\ndich\n"},
    "services": [],
}
FROM_KUBECTL = OBJECT | {
    "metadata": {
        "name": "motd",
        "namespace": "default",
        "uid": "1",
        "generation": 2,
        "resourceVersion": "7",
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "managedFields": [{"manager": "kubectl"}],
    },
    "status": {"nodes": {"a": {"changed": True}}},
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/etc").mkdir(parents=True)
    (tmp_path / "root/etc/os-release").write_text('ID=debian\nVERSION_ID="12"\n')
    return tmp_path / "root"


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(GOOD.encode("utf-8-sig"), id="bom"),
        pytest.param(GOOD.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(GOOD.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(f"# why\n---\n---\n{GOOD}---\n# end\n".encode(), id="comments-and-empty-documents"),
        pytest.param(json.dumps(OBJECT, indent="\t").encode(), id="json"),
        pytest.param(yaml.dump({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}).encode(), id="list"),
        pytest.param(yaml.dump(FROM_KUBECTL).encode(), id="kubectl-get"),
    ],
)
def test_manifests_as_people_save_them_give_the_same_result(tmp_path, saved):
    (tmp_path / "a.yaml").write_bytes(saved)
    done = keel_here("render", "-f", tmp_path / "a.yaml", "-o", "json")
    assert (done.returncode, json.loads(done.stdout)) == (0, [RENDERED])


@pytest.mark.parametrize("command", ["validate", "render"])
@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        pytest.param(GOOD.replace("  type", "\ttype"), 6, "spaces", id="tab"),
        pytest.param(GOOD + "    path: /b\n", 12, "remove|keep", id="duplicate-key"),
        pytest.param(GOOD + "    mode: 0644\n", 12, 'quote.*"0644"', id="unquoted-number"),
        pytest.param(GOOD + '    mode: "0999"\n', 12, "octal", id="not-octal"),
        pytest.param(GOOD + "  interval: 1d\n", 12, "24h", id="days"),
        pytest.param(GOOD + "  servces: [a]\n", 12, '"services"', id="misspelled-field"),
        pytest.param(GOOD.replace("content", "contnet"), 9, '"content"', id="misspelled-param"),
        pytest.param(GOOD.replace("file", "fiel"), 6, '"file"', id="unknown-type"),
        pytest.param(GOOD + "  services:\n  - a\n  - --now\n", 14, "name one unit", id="option"),
    ],
)
def test_bad_input_gets_one_message_with_the_file_the_position_and_the_fix(tmp_path, command, text, line, fix):
    path = save(tmp_path, text)
    done = keel_here(command, "-f", path)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(rf"error: {re.escape(str(path))}:{line}:\d+: .*({fix}).*\n", done.stderr, re.IGNORECASE)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("a: " + "[" * 100_000, id="nesting"),
        pytest.param("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), id="aliases"),
        pytest.param(manifest(content="{{ if 1 }}" * 10_000), id="template-depth"),
        pytest.param("", id="empty"),
        pytest.param("\0\1\2", id="binary"),
    ],
)
def test_input_past_a_limit_or_with_nothing_in_it_gets_one_message(tmp_path, text):
    done = keel_here("validate", "-f", save(tmp_path, text))
    assert done.returncode == 2
    assert re.fullmatch(r"error: .*config\.yaml.*\n", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["valdate"], 'Did you mean "validate"?'),
        (["validate"], "Missing option"),
        (["validate", "-f", "none.yaml"], "none.yaml"),
        (["render", "-f", "config.yaml", "--facts-file", "none.json"], "none.json"),
        (["types", "--roles-path", "none"], "none: cannot list roles"),
        (["facts"], "--root"),
        (["apply", "-f", "config.yaml"], "--root"),
        (["apply", "-f", "config.yaml", "--root", "none"], "does not exist"),
        (["apply", "-f", "config.yaml", "--root", ".", "--default-timeout", "1d"], "24h"),
    ],
)
def test_bad_usage_exits_with_2(tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(save(tmp_path, GOOD).parent)
    done = keel_here(*arguments)
    assert done.returncode == 2
    assert said in done.stderr


def test_other_kinds_are_skipped_and_no_nodeconfig_is_bad_input(tmp_path):
    other = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"
    assert keel_here("validate", "-f", save(tmp_path, other, GOOD)).returncode == 0
    done = keel_here("validate", "-f", save(tmp_path, other))
    assert done.returncode == 2
    assert re.fullmatch(r"note: .*Deployment.*\nerror: .*found no NodeConfig.*\n", done.stderr)


def test_validate_reports_each_document(tmp_path):
    path = save(tmp_path, manifest("a", path="x"), "a: [\n", manifest("b"))
    assert keel_here("validate", "-f", path).stdout == "valid default/b\n"
    done = keel_here("validate", "-f", path, "-o", "json")
    assert done.returncode == 2
    summary = [(each["name"], each["valid"], len(each["errors"])) for each in json.loads(done.stdout)]
    assert summary == [("a", False, 1), ("", False, 1), ("b", True, 0)]


def test_one_name_given_twice_is_bad_input(tmp_path):
    done = keel_here("validate", "-f", save(tmp_path, manifest(), manifest(content="other")))
    assert (done.returncode, done.stdout) == (2, "valid default/motd\n")


def test_a_near_miss_warns_without_failing(tmp_path):
    roles.write(tmp_path / "roles", {"defaults/main.yml": {"servers": []}})
    path = save(tmp_path, manifest(type="demo", server="a"))
    done = keel_here("validate", "-f", path, "--roles-path", tmp_path / "roles")
    assert done.returncode == 0
    assert re.fullmatch(r'warning: .*config\.yaml:8:\d+: .*Did you mean "servers"\?\n', done.stderr)


def test_validate_reads_standard_input_and_loads_neither_ansible_nor_kubernetes():
    argv = [sys.executable, "-X", "importtime", "-m", "keel", "validate", "-f", "-"]
    done = subprocess.run(argv, input=GOOD, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.stdout == "valid default/motd\n"
    assert "pydantic" in imported
    assert not imported & {"ansible", "ansible_runner", "kubernetes"}


def test_render_prints_yaml_and_says_when_facts_are_empty(tmp_path):
    done = keel_here("render", "-f", save(tmp_path, GOOD))
    assert yaml.safe_load(done.stdout) == RENDERED
    assert "All facts are empty" in done.stderr


def test_render_ignores_the_selector_and_renders_services(tmp_path, root):
    spec = {"nodeSelector": {"matchLabels": {"a": "b"}}, "services": ["x-{{ .Node.OS }}"]}
    done = keel_here("render", "-f", save(tmp_path, manifest(spec=spec)), "--root", root, "-o", "json")
    assert (json.loads(done.stdout)[0]["services"], done.stderr) == (["x-debian"], "")


@pytest.mark.parametrize(("others", "code"), [([], 1), ([manifest("c", mode="9")], 2)])
def test_a_config_that_fails_on_these_facts_does_not_hide_the_others(tmp_path, others, code):
    path = save(tmp_path, manifest("a", content="{{ .Node.Labels.zone }}"), manifest("b"), *others)
    done = keel_here("render", "-f", path, "-o", "json")
    failed, good, *_ = json.loads(done.stdout)
    assert done.returncode == code
    assert set(failed) == {"name", "namespace", "error"}
    assert failed["error"].startswith(f"{path}:9:")
    assert good["params"]["path"] == "/etc/b"


def test_a_facts_file_replaces_local_facts(tmp_path, root):
    (tmp_path / "facts.yaml").write_text("Node: {Name: n1}")
    path = save(tmp_path, manifest(content="{{ .Node.Name }}/{{ .Node.OS }}"))
    done = keel_here("render", "-f", path, "--root", root, "--facts-file", tmp_path / "facts.yaml")
    assert yaml.safe_load(done.stdout)["params"]["content"] == "n1/"


def test_a_mistake_in_a_facts_file_has_a_position(tmp_path):
    (tmp_path / "facts.yaml").write_text("Node:\n  Nmae: n1")
    done = keel_here("render", "-f", save(tmp_path, GOOD), "--facts-file", tmp_path / "facts.yaml")
    assert done.returncode == 2
    assert re.fullmatch(r'error: .*facts\.yaml:2:\d+: .*"Name".*\n', done.stderr)


@pytest.mark.parametrize("form", ["text", "json"])
def test_facts_prints_what_a_facts_file_holds(tmp_path, root, form):
    (tmp_path / "facts").write_text(keel_here("facts", "--root", root, "-o", form).stdout)
    path = save(tmp_path, manifest(content="{{ .Node.OS }} {{ .Node.OSVersion }}"))
    done = keel_here("render", "-f", path, "--facts-file", tmp_path / "facts")
    assert yaml.safe_load(done.stdout)["params"]["content"] == "debian 12"


@pytest.mark.parametrize("version", ["1e3", "y"])
def test_facts_quotes_text_that_a_facts_file_would_give_another_type(tmp_path, version):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text(f"VERSION_ID={version}\n")
    (tmp_path / "facts").write_text(keel_here("facts", "--root", tmp_path).stdout)
    path = save(tmp_path, manifest(content="{{ .Node.OSVersion }}"))
    done = keel_here("render", "-f", path, "--facts-file", tmp_path / "facts", "-o", "json")
    assert json.loads(done.stdout)[0]["params"]["content"] == version


def test_types_lists_roles_from_the_environment_too(tmp_path, monkeypatch):
    roles.write(tmp_path / "a", roles.spec(who={"required": True}), "greet")
    roles.write(tmp_path / "b", {}, "plain")
    monkeypatch.setenv("KEEL_ROLES_PATH", f"{tmp_path}/a:{tmp_path}/b")
    assert re.search(r"^greet .*\n +params: who \(required\)$", keel_here("types").stdout, re.MULTILINE)
    listed = {each["name"]: each for each in json.loads(keel_here("types", "-o", "json").stdout)}
    assert [param["name"] for param in listed["file"]["params"] if param["required"]] == [
        "path"
    ]  # content depends on state.
    assert listed["plain"]["takesAnyParam"] is True


def test_version():
    assert keel("--version").stdout == f"keel {package.__version__}\n"


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*KEEL, "types"], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_content_cannot_send_controls_to_a_terminal(tmp_path):
    roles.write(tmp_path, {"meta/main.yml": {"galaxy_info": {"description": "a\x1b[2Jb"}}})
    assert r"a\x1b[2Jb" in keel_on_terminal("types", "--roles-path", tmp_path)
