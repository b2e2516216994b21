"""`choose_by`. The jobs' tests have containerd read the result."""

import tomllib

import pytest

from keel.builtin.config_merge import choices
from keel.errors import KeelError
from tests import samples
from tests.reconcile import passes

CONTENT = "# By version.\n--- 2\n[old]\nkey = 1\n--- 3 4 # And later.\n[new]\nkey = 1\n"


def merged(old, content=CONTENT):
    return choices.Choices("/a.toml", content.encode(), "version", format_name=None, absent=False).apply(old.encode())


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "as-saved-on-windows"])
@pytest.mark.parametrize(("version", "table"), [("2", "old"), ("3", "new"), ('"4"', "new")])
def test_the_files_value_picks_the_fragment(version, table, mark, newline):
    result = tomllib.loads(merged(f"version = {version}{newline}", mark + CONTENT.replace("\n", newline)).decode())
    assert result == tomllib.loads(f"version = {version}\n{table}.key = 1")


@pytest.mark.parametrize(
    ("old", "content", "reason", "words"),
    [
        pytest.param("version = 5", CONTENT, "NoMatchingFragment", "has version 5", id="another-value"),
        pytest.param("[a]\nversion = 2", CONTENT, "NoMatchingFragment", "has no version", id="no-such-key"),
        pytest.param("version = 2", "a = 1", "InvalidParam", "heading", id="no-heading"),
        pytest.param("version = 2", f"a = 1\n{CONTENT}", "InvalidParam", "heading", id="keys-above-the-first"),
        pytest.param("version = 2", "--- # 2\na = 1", "InvalidParam", "No heading", id="no-value"),
        pytest.param("version = 2", f"{CONTENT}--- 2\na = 1", "InvalidParam", "Two fragments", id="repeated"),
        pytest.param("version = 2", "--- 2\nversion = 3", "InvalidParam", "changes version", id="changes-the-key"),
        pytest.param("version = 2", "--- 2\ra = 1\r", "InvalidParam", "Cannot read content", id="cr-alone"),
        pytest.param("version = 2", f"{CONTENT}oops\n", "InvalidParam", "line 8", id="a-mistake-in-another"),
    ],
)
def test_what_does_not_pick_one_fragment_is_refused(old, content, reason, words):
    with pytest.raises(KeelError) as caught:
        merged(old, content)
    assert (caught.value.reason, words in caught.value.message) == (reason, True), caught.value.message


def test_the_role_merges_the_chosen_fragment_and_a_revert_takes_it_back(tmp_path):
    config = samples.nodeconfig(
        type="config_merge", params={"path": "/a.toml", "content": CONTENT, "choose_by": "version"}
    )
    with passes.Passes(tmp_path / "root") as node:
        (file := node.root / "a.toml").write_text("version = 3\n")
        assert node.summary(config) == ("success", True, True)
        assert tomllib.loads(file.read_text()) == {"version": 3, "new": {"key": 1}}
        assert node.revert(config).result == "success"
        assert tomllib.loads(file.read_text()) == {"version": 3}
