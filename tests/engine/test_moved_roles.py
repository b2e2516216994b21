import json

from tests import samples
from tests.engine import support


def test_a_pending_handler_runs_after_its_role_has_moved(tmp_path):
    root, state = tmp_path / "root", tmp_path / "state"
    root.mkdir()
    task = {"keel.host.file": {"path": "/a", "content": ""}, "notify": "Follow up"}
    handler = {"name": "Follow up", "keel.host.file": {"path": "/blocked/handled", "content": ""}}
    files = {"handlers/main.yml": json.dumps([handler])}
    old, new = (samples.write_role(tmp_path / place, "app", task, files=files) for place in ("old", "new"))
    (root / "blocked").touch()
    assert not support.ensure(root, old, state_dir=state).ok
    (root / "blocked").unlink()

    support.assert_succeeded(support.ensure(root, new, state_dir=state), changed=True)

    assert (root / "blocked/handled").exists()
    support.assert_succeeded(support.ensure(root, new, state_dir=state), changed=False)
