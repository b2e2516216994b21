import ast
import os
import shutil
from pathlib import Path

import pytest

from keel import resources
from keel.api.effective import builtin_types
from keel.errors import InputError, KeelError
from keel.registry import catalog
from tests.registry import roles

SPEC = {"argument_specs": {"main": {"short_description": "Greet", "options": {"who": {"required": True}}}}}
BUILT_IN = sorted(path.name for path in resources.ROLES.iterdir() if path.is_dir())
WORDS_WITH_ANOTHER_MEANING = {
    ("api", "mount"),
    ("api", "service"),  # A kind of systemd unit.
    ("rollback", "service"),
    ("fleet", "service"),  # A Kubernetes Service.
    ("fleet", "user"),  # Of the API server.
    ("kube", "user"),
    ("host", "user"),  # A kind of namespace.
    ("gotemplate", "block"),  # A keyword.
    ("host", "block"),  # The mode of an inhibitor.
    ("registry", "block"),
    ("registry", "package"),  # The stock module, and an argument of it.
    ("cli", "package"),  # A label in the history, for whatever type has changed one.
    ("cli", "line"),  # Of the history file.
    ("manifests", "file"),  # As opposed to the cluster.
    ("rollback", "file"),  # As opposed to a directory or a link.
    ("reconcile", "file"),
    ("state", "file"),
    *((package, "directory") for package in ("api", "cli", "reconcile", "rollback", "scaffold", "state")),
    ("state", "line"),  # The part of a file that was edited.
    ("state", "block"),
}


def refusal(*roles_paths):
    with pytest.raises(KeelError) as caught:
        catalog.load(roles_paths)
    assert "\n" not in caught.value.message
    return caught.value.message


def problem(directory, name="demo"):
    """Return what is wrong with the one role that does not load."""
    registry = catalog.load([directory])
    assert (list(registry.problems()), sorted(registry.types)) == ([name], BUILT_IN)
    with pytest.raises(InputError) as caught:
        registry.get(name)
    assert "\n" not in caught.value.message
    return caught.value.message


def test_each_directory_is_a_type_beside_the_built_in_ones(tmp_path):
    roles.write(tmp_path / "a", {}, "acme.ntp")
    roles.write(tmp_path / "b", {}, "zone-info")
    registry = catalog.load([tmp_path / "a", tmp_path / "b"])
    assert [each.name for each in registry] == sorted([*BUILT_IN, "acme.ntp", "zone-info"])
    assert registry.get("acme.ntp").role == tmp_path / "a" / "acme.ntp"
    assert registry.roles_paths == (tmp_path / "a", tmp_path / "b", resources.ROLES)


def test_no_python_names_a_type():
    found = {
        (path.parts[0], node.value)
        for path in (each.relative_to(resources.PACKAGE) for each in resources.PACKAGE.rglob("*.py"))
        if path.parts[0] not in ("builtin", "ansible_runtime")
        for node in ast.walk(ast.parse((resources.PACKAGE / path).read_text()))
        if isinstance(node, ast.Constant) and node.value in BUILT_IN
    }
    assert found - WORDS_WITH_ANOTHER_MEANING == set()


def test_the_built_in_roles_say_which_package_settings_they_follow():
    packages = {"package", "package_repository", "package_upgrade"}
    assert builtin_types.that_follow("defaultPackageInterval") == {*packages, "download", "archive"}
    assert builtin_types.that_follow("packageRedirects") == {"package_repository", "download", "archive"}


def test_a_relative_roles_path_is_made_absolute(tmp_path, monkeypatch):
    role = roles.write(tmp_path / "roles", {})
    monkeypatch.chdir(tmp_path)
    assert catalog.load([Path("roles")]).get("demo").role == role


def test_a_path_given_twice_is_read_once(tmp_path):
    roles.write(tmp_path, {})
    assert catalog.load([tmp_path, tmp_path, resources.ROLES]).roles_paths == (tmp_path, resources.ROLES)


def test_a_mounted_config_map_is_read_through_its_lasting_links(tmp_path):
    roles.write(tmp_path / "..2026_01_01", {})
    (tmp_path / "..data").symlink_to("..2026_01_01")
    (tmp_path / "demo").symlink_to("..data/demo")
    (tmp_path / "README.md").write_text("Roles")
    registry = catalog.load([tmp_path])
    assert set(registry.types) == {*BUILT_IN, "demo"}
    assert registry.get("demo").role == tmp_path / "demo"


@pytest.mark.parametrize("name", ["meta/argument_specs.yml", "meta/argument_specs.yaml", "meta/main.yml"])
def test_the_argument_spec_is_read_wherever_ansible_reads_it(tmp_path, name):
    demo = roles.registry_with(tmp_path, {name: SPEC}).get("demo")
    assert (demo.description, demo.params["who"].required, demo.takes_any_param) == ("Greet", True, False)


def test_an_ordinary_role_gets_facts_and_any_param_and_has_no_footprint(tmp_path):
    demo = roles.registry_with(tmp_path, {"meta/main.yml": {"galaxy_info": {"description": "Time"}}}).get("demo")
    assert (demo.description, demo.gather_facts, demo.takes_any_param, demo.footprint) == ("Time", True, True, None)


def test_keel_meta_turns_off_fact_gathering(tmp_path):
    assert roles.registry_with(tmp_path, roles.keel_meta(gather_facts=False)).get("demo").gather_facts is False


def test_defaults_give_types_even_from_a_directory_with_ansible_tags(tmp_path):
    files = {
        "defaults/main/a.yml": "port: 1\nenabled: no\nmode: 0644\nday: 2026-01-01\nansible_user: x",
        "defaults/main/more/b.yaml": "raw: !unsafe '{{'\nhosts: !unsafe [a]\nkey: !vault |\n  $ANSIBLE_VAULT;1.1\n",
        "defaults/main/notes.txt": "not: [yaml",
    }
    params = roles.registry_with(tmp_path, files).get("demo").params
    assert {name: param.kind for name, param in params.items()} == {
        "port": "int",
        "enabled": "bool",
        "hosts": "list",
        **dict.fromkeys(["mode", "day", "raw", "key"], "str"),
    }


def test_a_role_that_would_run_nothing_is_no_type(tmp_path):
    registry = roles.registry_with(tmp_path, {"tasks/main.yml": None, "tasks/shared.yml": roles.TASKS})
    with pytest.raises(InputError, match=r"demo has no tasks/main\.yml"):
        registry.get("demo")


def test_a_role_of_only_dependencies_is_a_type(tmp_path):
    registry = roles.registry_with(tmp_path, {"tasks/main.yml": None, "meta/main.yml": {"dependencies": ["other"]}})
    assert "demo" in registry.types


@pytest.mark.parametrize(("name", "advice"), [("fiel", 'Did you mean "file"?'), ("zzz", "--roles-path")])
def test_an_unknown_type_gets_a_next_step(name, advice):
    with pytest.raises(InputError) as caught:
        catalog.load().get(name)
    assert (caught.value.reason, caught.value.field) == ("UnknownType", ("spec", "type"))
    assert advice in caught.value.message


@pytest.mark.parametrize(("name", "fault"), [(" ", "is empty"), ("file", str(resources.ROLES / "file"))])
def test_an_empty_or_taken_name_stops_start_up(tmp_path, name, fault):
    role = roles.write(tmp_path, {}, name)
    message = refusal(tmp_path)
    assert str(role) in message
    assert fault in message


def test_two_added_roles_of_one_name_stop_start_up(tmp_path):
    first, second = roles.write(tmp_path / "a", {}), roles.write(tmp_path / "b", {})
    assert refusal(first.parent, second.parent).startswith(f'{second}: the type "demo" is already defined by {first}.')


def test_an_added_role_wins_over_a_later_built_in_type(tmp_path, monkeypatch):
    roles.write(tmp_path / "built-in", {}, "later")
    added = roles.write(tmp_path / "added", {}, "later")
    monkeypatch.setattr(resources, "ROLES", tmp_path / "built-in")
    assert catalog.load().get("later").built_in
    assert catalog.load([added.parent]).get("later").role == added


@pytest.mark.parametrize("name", ["kernel_arguments", "package_upgrade"])
def test_a_role_that_an_earlier_keel_ran_keeps_its_name(tmp_path, name):
    added = roles.write(tmp_path, {}, name)
    assert catalog.load([tmp_path]).get(name).role == added


def test_an_odd_name_fails_only_its_role(tmp_path):
    roles.write(tmp_path, {}, "{{ x }}")
    assert "may hold only" in problem(tmp_path, "{{ x }}")


def test_a_rescan_finds_roles_that_came_went_or_were_fixed(tmp_path):
    gone, fixed = roles.write(tmp_path, {}, "gone"), roles.write(tmp_path, {"defaults/main.yml": "["}, "fixed")
    roles.write(tmp_path, {}, "same")
    before = catalog.load([tmp_path]).refreshed(["gone", "fixed", "same"])
    shutil.rmtree(gone)
    (fixed / "defaults/main.yml").write_text("{}")
    roles.write(tmp_path, {}, "new")
    after = before.rescanned()
    assert set(after.types) == {*BUILT_IN, "fixed", "new", "same"}
    assert after.get("same") is before.get("same")


def test_a_roles_path_must_be_a_directory_of_roles(tmp_path):
    role = roles.write(tmp_path, {})
    assert refusal(tmp_path / "none").startswith(f"{tmp_path}/none: cannot list roles")
    assert refusal(role).startswith(f"{role}: this is one role")


def owning(entry, **options):
    return roles.spec(**options) | roles.keel_meta(footprint={"owns": [entry]})


def ruled(name, rule, **options):
    return roles.spec(**options) | roles.keel_meta(params={name: {"rules": [rule]}})


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"meta/argument_specs.yml": "a: [\n"}, "argument_specs.yml:2: is not valid YAML"),
        ({"meta/argument_specs.yml": "- a"}, "is not a mapping"),
        ({"meta/argument_specs.yml": "main: {}"}, "has no argument_specs"),
        ({"meta/argument_specs.yml": "argument_specs: {options: {}}"}, "names no entry point"),
        ({"meta/argument_specs.yml": "argument_specs: {main: {options: [a]}}"}, "argument_specs.main.options"),
        ({"defaults/main.yml": "a: \0"}, "is not valid YAML"),
        (roles.spec(a="str"), "options.a: Input should be a mapping"),
        (roles.spec(a={"type": "string"}), "options.a.type"),
        (roles.spec(a={"requried": True}), 'Write "required"'),
        (roles.spec(a={"aliases": ["b"]}, b={}), '"b" names two params'),
        ({"meta/keel.yml": "gather_facts: false"}, "has no version"),
        ({"meta/keel.yml": "version: 2\nnew_key: 1"}, "has version 2, and this Keel reads only version 1"),
        ({"meta/keel.yml": "version: true"}, "version: Input should be a valid integer"),
        (roles.keel_meta(follows=["packageRedirects"]), "only for built-in types"),
        pytest.param({"defaults/main.yml": "- " * 100_000}, "nested more than 200", id="deep"),
        (roles.keel_meta(gather_fact=False), 'Did you mean "gather_facts"?'),
        (roles.keel_meta(gather_facts="no"), "gather_facts: Input should be a valid boolean"),
        (roles.keel_meta(footprint={"own": []}), 'footprint.own is not a known key. Did you mean "owns"?'),
        ({"meta/keel.yml": "version: 1\nfootprint:\n  owns: [{path}]"}, "footprint.owns.0"),
        (owning("{pth}", path={}), 'Did you mean "path"?'),
        (owning("{{ path }}", path={}), "Braces may only hold"),
        (owning("etc/x"), "is relative"),
        (owning("/{a}", a={"type": "dict"}), "a is no text"),
        (owning("/{a}/{b}", a={"type": "list"}, b={"type": "list"}), "two lists"),
        (ruled("b", {"pattern": "x", "message": "X."}, a={}), 'no param "b"'),
        (ruled("a", {"pattern": "(", "message": "X."}, a={}), "not a regular expression"),
        (ruled("a", {"pattern": "x"}, a={}), "message: Field required"),
        (ruled("a", {"pattern": "x", "message": "X."}, a={"type": "dict"}), "is a dict"),
    ],
)
def test_a_broken_role_fails_only_itself_and_is_named(tmp_path, files, fault):
    role = roles.write(tmp_path, files)
    message = problem(tmp_path)
    assert message.startswith(f"{role}/")
    assert fault in message


def test_a_fifo_among_the_defaults_is_refused_and_not_waited_for(tmp_path):
    role = roles.write(tmp_path, roles.spec(a={}) | {"defaults/main/a.yml": "a: 1"})
    os.mkfifo(role / "defaults/main/b.yml")
    assert "b.yml: is not a regular file" in problem(tmp_path)


def test_keys_that_only_ansible_uses_are_left_to_it(tmp_path):
    option = {"type": "dict", "apply_defaults": True, "options": {"b": {}}, "version_added": "1", "required_by": {}}
    assert roles.registry_with(tmp_path, roles.spec(a=option)).get("demo").params["a"].kind == "dict"


def test_defaults_in_json_may_escape_a_character_as_a_surrogate_pair(tmp_path):
    for name, text in {"tasks/main.yml": "[]", "defaults/main.json": r'{"greeting": "\ud83d\ude00"}'}.items():
        (tmp_path / "greet" / name).parent.mkdir(parents=True)
        (tmp_path / "greet" / name).write_text(text)
    assert catalog.load([tmp_path]).get("greet").params["greeting"].default == "\N{GRINNING FACE}"
