"""Finding the host's Python from outside the host."""

from keel.ansible_runtime import host_python


def test_the_python_of_a_root_is_found_through_its_own_links(tmp_path):
    (tmp_path / "usr/bin").mkdir(parents=True)
    (tmp_path / "usr/bin/python3").symlink_to("/usr/bin/python3.11")
    assert host_python.find(tmp_path) is None

    (tmp_path / "usr/bin/python3.11").touch(0o755)
    assert host_python.find(tmp_path) == "/usr/bin/python3"
