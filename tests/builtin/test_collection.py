"""The collection keel.host, which import-linter cannot see, and its agreement with the roles."""

import ast
import importlib.util
import re
import subprocess
import sys

import pytest
import yaml
from ansible.parsing import plugin_docs

from keel import resources
from tests.engine import support

COLLECTION = resources.ANSIBLE_RUNTIME / "ansible_collections/keel/host"
MODULES = {path.stem: path for path in (COLLECTION / "plugins/modules").glob("*.py")}
ENTERED_BY_THE_LAUNCHER = {"package", "package_facts", "setup", "stock_package", "unit_state"}


def options_of(module):
    return plugin_docs.read_docstring(str(MODULES[module]), ignore_errors=False)["doc"].get("options", {})


def test_the_plugins_import_nothing_of_the_agent():
    trees = [ast.parse(path.read_text()) for path in COLLECTION.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {f"{getattr(node, 'module', '')}.{each.name}".lstrip(".") for node in nodes for each in node.names}
    packages = {name.split(".")[1] for name in names if name.startswith("keel.")}
    assert packages == {"ansible_runtime", "builtin", "errors", "host", "state"}


def test_no_module_loads_a_slow_library():
    script = "import runpy, sys; [runpy.run_path(path) for path in sys.argv[1:]]; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, *MODULES.values()], text=True).split()
    assert "keel.builtin.sysfs" in loaded
    assert {"pydantic", "structlog", "yaml"}.isdisjoint(loaded)


def test_each_module_that_enters_the_host_or_takes_exact_text_has_the_action():
    routes = yaml.safe_load((COLLECTION / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]
    assert routes == {name: {"action_plugin": "keel.host.builtin"} for name in MODULES.keys() - ENTERED_BY_THE_LAUNCHER}
    assert not any(each.get("no_log") for name in ENTERED_BY_THE_LAUNCHER for each in options_of(name).values())


@pytest.mark.parametrize("role", sorted(resources.ROLES.iterdir()), ids=lambda role: role.name)
def test_a_type_is_a_role_and_a_python_module_that_agree_on_its_params(role):
    [task] = yaml.safe_load((role / "tasks/main.yml").read_text())
    [action] = (key for key in task if key.startswith("keel.host."))
    options = options_of(action.removeprefix("keel.host."))
    params = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert importlib.util.find_spec(f"keel.builtin.{role.name}")
    assert {name for name, each in options.items() if each.get("required")} <= task[action].keys() <= options.keys()
    assert params.keys() <= {word for path in role.glob("tasks/*") for word in re.findall(r"\w+", path.read_text())}
    for name in params.keys() & options.keys():
        assert set(params[name].get("choices", ())) <= set(options[name].get("choices", ())), name


@pytest.mark.parametrize("name", ["keel.host.script", "script"])
def test_a_short_name_that_a_stock_action_has_too_still_means_keels_module(busybox_root, tmp_path_factory, name):
    task = {name: {"check": "test -e /made", "apply": "echo >/made"}, "collections": ["keel.host"]}
    result = support.ensure(busybox_root, support.role(tmp_path_factory.mktemp("roles"), task))
    support.assert_succeeded(result, changed=True)
    assert (busybox_root / "made").exists()
