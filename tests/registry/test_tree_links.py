from keel.registry.versions import Tree
from tests.registry import roles


def test_a_directory_keeps_its_files_when_a_deeper_link_to_it_comes_first(tmp_path):
    roles.write(tmp_path, {"vars/main.yml": "a: 1", "tests/roles/demo/README": ""})
    (tmp_path / "demo/tests/roles/demo/vars").symlink_to("../../../vars")
    names = [each.name for each in Tree.read(tmp_path / "demo").files]
    assert [name for name in names if "vars" in name] == ["vars/main.yml"]
