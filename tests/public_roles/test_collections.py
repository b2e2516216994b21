"""Types from collections and from unpacked bundles, through the real engine."""

from pathlib import Path

import pytest

from keel.errors import InputError, KeelError
from keel.registry import catalog
from keel.registry.versions import Bundle
from tests.engine import support
from tests.registry import roles


def writing(text, **files):
    return {"tasks/main.yml": [{"ansible.builtin.copy": {"dest": "/out", "content": text}}], **files}


def ensure(root, registry, name):
    config_type = registry.refreshed([name]).get(name)
    return support.ensure(root, config_type.role, version=config_type.version, roles_paths=registry.roles_paths)


def collection(top, text):
    """Write acme.node, whose role outer uses its role inner and its filter by their short and full names."""
    home = top / "ansible_collections/acme/node"
    roles.write(home / "roles", {"tasks/main.yml": None, "meta/main.yml": {"dependencies": ["inner"]}}, "outer")
    roles.write(home / "roles", writing("{{ where | default('') | acme.node.tagged }}"), "inner")
    (home / "plugins/filter").mkdir(parents=True)
    filters = f"class FilterModule:\n    def filters(self):\n        return {{'tagged': lambda x: '{text}' + x}}\n"
    (home / "plugins/filter/tags.py").write_text(filters)
    return home


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/tmp").mkdir(parents=True)
    return tmp_path / "root"


def test_a_collections_role_is_a_type_and_a_bundles_comes_first(tmp_path, root, monkeypatch):
    collection(tmp_path / "installed", "installed")
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path / "installed"))
    registry, written = catalog.load(), []
    assert {"acme.node.inner", "acme.node.outer"} <= registry.types.keys()
    for name in ("one", "two"):
        collection(tmp_path / name / "collections", name)
        (tmp_path / name / "group_vars").mkdir()
        (tmp_path / name / "group_vars/all.yml").write_text("where: ' in a bundle'")
    for name in (None, "one", "two", None):
        found = registry.with_bundle(Bundle(tmp_path / name, name)) if name else registry
        result = ensure(root, found, "acme.node.outer")
        assert result.ok, result.detail
        written.append((root / "out").read_text())
    assert written == ["installed", "one in a bundle", "two in a bundle", "installed"]


def test_a_bundles_role_may_have_a_built_in_name_and_use_an_added_role(tmp_path, root):
    roles.write(tmp_path / "added", writing("added"), "helper")
    failing = {"tasks/main.yml": [{"no_such_module": {}}]}
    roles.write(tmp_path / "bundle/roles", {"meta/main.yml": {"dependencies": ["helper"]}}, "sysctl")
    roles.write(tmp_path / "bundle/roles", failing, "wrong")
    roles.write(tmp_path / "bundle/roles", {"defaults/main.yml": "["}, "broken")
    registry = catalog.load([tmp_path / "added"]).with_bundle(Bundle(tmp_path / "bundle", "digest"))
    assert ensure(root, registry, "sysctl").ok
    assert (root / "out").read_text() == "added"
    assert "(roles/wrong/tasks/main.yml:1" in ensure(root, registry, "wrong").message
    assert [each.message.split(":")[0] for each in registry.problems().values()] == ["roles/broken/defaults/main.yml"]


def test_a_bundle_cannot_replace_keels_collection(tmp_path):
    (tmp_path / "collections/ansible_collections/keel/host").mkdir(parents=True)
    with pytest.raises(KeelError, match="namespace keel"):
        catalog.load().with_bundle(Bundle(tmp_path, "digest"))


def test_an_edit_anywhere_in_a_collection_is_a_new_version_of_its_roles(tmp_path, monkeypatch):
    home = collection(tmp_path, "first")
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path))
    before = catalog.load().refreshed(["acme.node.outer"])
    assert before.rescanned().get("acme.node.outer") is before.get("acme.node.outer")
    (home / "roles/inner/tasks/main.yml").write_text("[]")
    assert before.rescanned().get("acme.node.outer").version != before.get("acme.node.outer").version


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("acme.node.outre", 'Did you mean "acme.node.outer"?'),
        ("acme.other.role", "Name acme.other in the requirements.yml of a bundle"),
        ("ansible.posix.role", "ansible.posix has no roles"),
    ],
)
def test_an_unknown_role_of_a_collection_gets_a_next_step(tmp_path, monkeypatch, name, advice):
    collection(tmp_path, "any")
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path))
    with pytest.raises(InputError) as caught:
        catalog.load().get(name)
    assert advice in caught.value.message


@pytest.mark.parametrize("name", ["needs_collection", "password_filter"])
def test_the_common_collections_and_libraries_are_there(root, name):
    result = ensure(root, catalog.load([Path(__file__).parents[1] / "data/roles"]), name)
    assert result.ok, result.detail


@pytest.mark.parametrize(
    "task",
    [
        pytest.param({"acme.gone.thing": {}, "when": False}, id="module"),
        pytest.param({"debug": {"msg": "{{ 1 | acme.gone.thing }}"}}, id="filter"),
        pytest.param({"debug": {"msg": "{{ lookup('acme.gone.thing') }}"}}, id="lookup"),
        pytest.param({"include_role": {"name": "acme.gone.thing"}}, id="role"),
    ],
)
def test_a_missing_collections_message_says_how_to_add_it(tmp_path, root, task):
    result = ensure(root, roles.registry_with(tmp_path / "roles", {"tasks/main.yml": [task]}), "demo")
    assert result.message.startswith("The collection acme.gone is not installed. Name acme.gone in the requirements")


def test_a_role_in_a_subdirectory_is_a_type_by_its_path(tmp_path, root):
    roles.write(tmp_path / "roles/group", writing("below"), "inner")
    for registry in (catalog.load([tmp_path / "roles"]), catalog.load().with_bundle(Bundle(tmp_path, "digest"))):
        assert ensure(root, registry, "group/inner").changed
        assert (root / "out").read_text() == "below"
        (root / "out").unlink()
        assert registry.find("group/../group/inner") is registry.find("file/tasks") is None
