"""What a role sees under `keel apply`: the node's name, its groups, vars, values and contexts."""

import json

import pytest
import yaml

from keel.engine.request import Inventory
from keel.registry import catalog
from keel.registry.versions import Bundle
from tests.bed import commands, tools
from tests.cli.running import KEEL, keel
from tests.engine import support
from tests.registry import roles

ROLES = tools.REPOSITORY / "tests/data/roles"
CASES = "node_name param_beats_set_fact spec_default raw_param null_default_bool nested_param unlisted_param odd_spec"
JINJA = "{{ 6 * 7 }}"
NO_FACTS = roles.keel_meta(gather_facts=False)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/tmp").mkdir(parents=True)
    return tmp_path / "root"


def document(kind, name, **fields):
    version = "keel.tlspu.io/v1" if kind.endswith("Config") else "v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def writing(expression):
    return {"ansible.builtin.copy": {"dest": "/out", "content": f"{{{{ {expression} | to_json }}}}"}}


def run(root, *documents, command="apply", node=None):
    directory = root.parent
    (directory / "in.yaml").write_text(yaml.safe_dump_all(documents))
    (directory / "facts.json").write_text(json.dumps({"Node": node or {"Name": "node-1"}}))
    files = ["-f", directory / "in.yaml", "--facts-file", directory / "facts.json", "--roles-path", directory / "roles"]
    return keel(command, *map(str, files), *(["--root", str(root)] if command == "apply" else []))


def written(root):
    return json.loads((root / "out").read_text())


def test_the_small_roles_that_once_failed_pass(systemd_host):
    files = [word for name in CASES.split() for word in ("-f", ROLES / name / "example.yaml")]
    apply = systemd_host.pod(*KEEL, "apply", *files, "--roles-path", ROLES, "--root", "/host")
    done = commands.run(*apply, check=False)
    assert (done.returncode, done.stdout.count("default/")) == (0, len(CASES.split())), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "groups", "seen"),
    [
        pytest.param("a.example.org", ("kube-node", "plugin"), "a.example.org", id="dots"),
        pytest.param("localhost", (), "localhost", id="localhost"),
        pytest.param("all", (), "all", id="all"),
        pytest.param("etcd", ("etcd",), "etcd", id="a-groups-name"),
        pytest.param("", (), "from-the-root", id="no-name"),
    ],
)
def test_the_inventory_holds_this_node_alone(tmp_path, root, name, groups, seen):
    (root / "proc/sys/kernel").mkdir(parents=True)
    (root / "proc/sys/kernel/hostname").write_text("from-the-root\n")
    names = "inventory_hostname, inventory_hostname_short, group_names, groups, ansible_play_hosts, hostvars | list"
    role = support.role(tmp_path, writing(f"[{names}, hostvars[inventory_hostname].x]"))
    inventory = Inventory(groups=groups, host_vars={"x": JINJA}, defaults={"x": "default"})
    support.assert_succeeded(
        support.ensure(root, role, facts={"Node": {"Name": name}}, inventory=inventory), changed=True
    )
    members = {"ungrouped": []} | {group: [seen] for group in ("all", *(groups or ["ungrouped"]))}
    assert written(root) == [seen, seen.split(".")[0], list(groups or ["ungrouped"]), members, [seen], [seen], 42]


def test_a_bundles_group_vars_rank_below_vars_and_its_host_vars_above(tmp_path, root):
    roles.write(tmp_path / "b/roles", {"tasks/main.yml": [writing("[a, b, c, d]")]} | roles.spec(b={"required": True}))
    for name, given in {"group_vars/all": "abc", "group_vars/web": "b", "host_vars/n": "d"}.items():
        (tmp_path / "b" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "b" / f"{name}.yml").write_text(yaml.safe_dump(dict.fromkeys(given, name)))
    found = catalog.load().with_bundle(Bundle(tmp_path / "b", "digest")).get("demo")
    assert found.inventory_vars == set("abcd")
    inventory = Inventory("n", ("web",), {"c": "vars", "d": "vars"}, {"a": "the spec's default"})
    assert support.ensure(root, found.role, version=found.version, inventory=inventory).ok
    assert written(root) == ["group_vars/all", "group_vars/web", "vars", "host_vars/n"]


def test_group_vars_can_name_another_python_than_the_hosts(tmp_path, root):
    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/python3").touch(0o755)
    roles.write(tmp_path / "b/roles", {"tasks/main.yml": [writing("ansible_python_interpreter")]})
    (tmp_path / "b/group_vars").mkdir()
    for given, seen in (("{}", "/usr/bin/python3"), ("ansible_python_interpreter: /opt/python", "/opt/python")):
        (tmp_path / "b/group_vars/all.yml").write_text(given)
        found = catalog.load().with_bundle(Bundle(tmp_path / "b", seen)).get("demo")
        assert support.ensure(root, found.role, version=found.version).ok
        assert written(root) == seen


def test_jinja_in_a_secret_a_fact_or_a_context_stays_text_and_no_secret_is_stored_or_shown(tmp_path, root):
    tasks = [
        {"ansible.builtin.set_fact": {"again": "{{ through }}"}},
        {"ansible.builtin.template": {"src": "out.j2", "dest": "/out"}},
    ]
    files = {"tasks/main.yml": tasks, "tasks/revert.yml": roles.TASKS, "templates/out.j2": "{{ again | to_json }}"}
    roles.write(tmp_path / "roles", files | NO_FACTS)
    through = [
        "{{ keel_values.token }}",
        "<{{ keel_facts.Node.Labels.a }}>",
        "{{ keel_context.site }}",
        "{{ keel_context.site | dict2items | map(attribute='key') | list }}",
    ]
    values = [{"name": "token", "secretKeyRef": {"name": "s", "key": "k"}}]
    documents = [
        document("NodeConfig", "a", spec={"type": "demo", "vars": {"through": through}, "valuesFrom": values}),
        document("Secret", "s", stringData={"k": f"hunter2 {JINJA}"}),
        document("ConfigMap", "shared", data={"site": yaml.safe_dump({JINJA: [JINJA, True]})}),
        document("KeelConfig", "k", spec={"defaultNamespaceContexts": ["shared"]}),
    ]
    done = run(root, *documents, node={"Name": "n", "Labels": {"a": JINJA}})
    assert done.returncode == 0, done.stdout + done.stderr
    assert written(root) == [f"hunter2 {JINJA}", f"<{JINJA}>", {JINJA: [JINJA, True]}, [JINJA]]
    stored = b"".join(path.read_bytes() for path in (root / "var").rglob("*") if path.is_file())
    assert (b"keel_values.token" in stored, b"hunter2" in stored) == (True, False)
    shown = run(root, *documents, command="render", node={"Name": "n"}).stdout
    assert (yaml.safe_load(shown)["vars"], "hunter2" in shown) == ({"through": through}, False)


def test_what_only_a_run_can_judge_fails_before_the_roles_first_task(tmp_path, root):
    roles.write(tmp_path / "roles", {"tasks/main.yml": [writing("keel_context.x | default(1)")]} | NO_FACTS, "shared")
    roles.write(tmp_path / "roles", {"tasks/main.yml": [writing("1")]} | roles.spec(port={"type": "int"}) | NO_FACTS)
    done = run(
        root,
        document("NodeConfig", "a", spec={"type": "shared"}),
        document("NodeConfig", "b", spec={"type": "demo", "vars": {"port": "{{ inventory_hostname }}"}}),
    )
    assert done.returncode == 1
    assert "Add a var to spec.vars that refers to keel_context" in done.stdout + done.stderr
    assert "argument 'port'" in done.stdout + done.stderr
    assert not (root / "out").exists()
