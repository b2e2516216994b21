"""A write that was killed leaves a temporary file, which may hold a Secret. No later write of that path need come."""

import pytest

pytestmark = pytest.mark.slow

HOLD = "/bin/sh -c 'touch /reached; until [ -e /open ]; do sleep 0.05; done' %s"


def test_the_temporary_file_goes_although_its_config_is_deleted_or_moves_on(new_agent, busybox_root):
    agent, directory = new_agent(root=busybox_root), busybox_root / "app"
    directory.mkdir()

    def kill_in_a_write(name, type, **params):
        agent.create(name, type=type, params={"path": f"/app/{name}", "validate": HOLD, **params})
        agent.start().wait((busybox_root / "reached").exists, "the write")
        agent.kill()
        (busybox_root / "reached").unlink()
        assert list(directory.glob(".*"))

    kill_in_a_write("deleted", "file", content="text")
    agent.delete("deleted")
    kill_in_a_write("moved", "line", line="text", create="true")
    agent.edit("moved", params={"path": "/app/elsewhere"})
    (busybox_root / "open").touch()

    agent.start().wait_for_entry("moved", phase="Applied")
    agent.wait(
        lambda: not list(busybox_root.glob("var/lib/keel/originals/*deleted*")), "the deleted one's record to go"
    )

    assert [each.name for each in directory.iterdir()] == ["elsewhere"]
