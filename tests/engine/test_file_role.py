"""The file type, through ansible-runner."""

import json
import os
from pathlib import Path

import pytest

from tests.bed import needs
from tests.engine import support

TEXTS = json.loads((Path(__file__).parents[1] / "data/awkward-text.json").read_text())


def test_awkward_text_is_written_exactly(root, role):
    each_text = {
        "include_role": {"name": "file", "rolespec_validate": False},
        "vars": {"path": "/{{ item.name }}", "content": "{{ item.text }}"},
        "loop": "{{ texts }}",
    }
    texts = [{"name": name, "text": text} for name, text in TEXTS.items()]
    support.assert_succeeded(support.ensure(root, role(each_text), {"texts": texts}, seconds=600), changed=True)
    assert {path.name: path.read_bytes().decode() for path in root.iterdir()} == TEXTS


@pytest.mark.parametrize("name", ["jinja-pipe-lookup", "octal-0644", "vault-header", "empty"])
def test_awkward_text_as_a_param_converges(root, name):
    for changed in (True, False):
        result = support.ensure(root, support.FILE, {"path": "/f", "content": TEXTS[name]})
        support.assert_succeeded(result, changed=changed)
        assert (root / "f").read_bytes() == TEXTS[name].encode()


def test_the_largest_content_lands_inside_the_root_under_its_literal_name(root):
    (root / "link").symlink_to("/real")
    content = "".join(f"{number:09}\n" for number in range(150_000))
    params = {"path": "/../link/$HOME/~/{{ é }}", "content": content, "mode": "0o600"}
    support.assert_succeeded(support.ensure(root, support.FILE, params), changed=True)
    file = root / "real/$HOME/~/{{ é }}"
    assert (file.read_text() == content, file.stat().st_mode & 0o7777) == (True, 0o600)
    assert sorted(os.listdir(root)) == ["link", "real"]


def test_check_mode_writes_nothing_and_nothing_carries_over(root):
    (root / "f").write_text("old\n")
    (root / "f").chmod(0o600)
    engine = support.new_engine(root, state_dir=None)
    params = {"path": "/f", "content": "new\n"}
    checked = engine.ensure(
        support.request(support.FILE, params | {"mode": "400"}, check=True, diff=True), support.never
    )
    support.assert_succeeded(checked, changed=True)
    assert checked.diff == "old mode 0600\nnew mode 0400\n--- /f\n+++ /f\n@@ -1 +1 @@\n-old\n+new\n"
    assert (root / "f").read_text() == "old\n"

    real = engine.ensure(support.request(support.FILE, params), support.never)
    assert ((root / "f").read_text(), (root / "f").stat().st_mode & 0o777, real.diff) == ("new\n", 0o644, "")
    assert real.warnings == ('/f goes from mode 0600 to the wider default 0644. Set mode: "0600" to keep it.',)


def test_a_wholly_read_only_host_gets_the_modules_own_reason_and_message(root):
    needs.root()
    command = support.ensure_command(root, support.FILE, {"path": "/f", "content": ""})
    result = support.result_of(support.in_mount_namespace(f"mount -t tmpfs -o ro test {root}", *command))
    assert (result.ok, result.changed, result.interrupted, result.reason) == (False, False, False, "ReadOnlyFilesystem")
    assert result.message == "Cannot write /f: its file system is read-only. Remount it, or choose another path."
