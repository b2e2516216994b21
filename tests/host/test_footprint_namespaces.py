import pytest

from keel.host import footprint


@pytest.mark.parametrize(
    ("key", "known"), [("kernel/shmmax", False), ("fs/mqueue/msg_max", False), ("vm/swappiness", True)]
)
def test_a_value_that_the_pod_has_its_own_of_is_never_taken_for_unchanged(tmp_path, key, known):
    file = tmp_path / "proc/sys" / key
    file.parent.mkdir(parents=True)
    file.write_text("1\n")
    assert footprint.is_unchanged(tmp_path, footprint.digests(tmp_path, [f"/proc/sys/{key}"])) == known
