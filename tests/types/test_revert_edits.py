"""Taking an edit out of a file's bytes."""

import functools
import json

import hypothesis
import pytest
from hypothesis import strategies

from keel.ansible_runtime.ansible_collections.keel.host.plugins.module_utils import lines, progress
from keel.ansible_runtime.ansible_collections.keel.host.plugins.module_utils.merging import merge
from keel.ansible_runtime.ansible_collections.keel.host.plugins.module_utils.undoing import edits, keys, text
from keel.host import notebook
from tests.types.kernel_support import AWKWARD


def line(wanted, match="", present=True, before=""):
    change = functools.partial(lines.with_line, line=wanted, match=match, path="/f", before=before, present=present)
    return text.LineEdit(wanted, match, present, before), change


def block(content, present=True):
    return text.BlockEdit(b"m"), lambda old: lines.with_block(old, content, b"m", path="/f", present=present)


def merged(name, fragment, absent=False):
    wanted = merge.Merge("/f", fragment.encode(), format_name=name, absent=absent)
    return keys.KeysEdit(wanted), wanted.apply


@pytest.fixture
def undone(tmp_path, monkeypatch):
    """Make each step, which is an edit or another writer's replacement, and return the file after the undo."""

    def run(content, *steps, sensitive=False):
        (page := tmp_path / "page").write_bytes(notebook.Page(sensitive=sensitive).encode())
        monkeypatch.setattr(notebook, "current", notebook.Notebook())
        notebook.current.attach(str(page))
        for first, second in steps:
            new = content.replace(first, second) if isinstance(first, bytes) else second(content)
            if new != content and not isinstance(first, bytes):
                first.keep("/f", content)
            content = new
        (tmp_path / "f").write_bytes(content)
        notebook.current.page, done = notebook.decode(page.read_bytes()), progress.Progress(False)
        edits.undo(done, tmp_path)
        first_try = (tmp_path / "f").read_bytes()
        edits.undo(done, tmp_path)
        assert (tmp_path / "f").read_bytes() == first_try
        run.kept, run.stored = done.kept, page.read_text()
        return first_try

    return run


def test_awkward_text_survives_a_round_trip(undone):
    for name in AWKWARD.keys() - {"nul", "mixed-line-endings"}:
        each = AWKWARD[name]
        for edit in (line(b"ours"), line(b"ours", "."), line(b"ours", ".", present=False), block(b"ours")):
            assert undone(each.encode(), edit) == each.encode(), name


def test_edits_that_nobody_else_follows_are_undone_byte_for_byte(undone):
    steps = [line(b"a=1", "^a"), line(b"a=2", "^a"), line(b"a=3", "^a="), line(b"b", present=False), block(b"x")]

    @hypothesis.given(
        strategies.lists(strategies.sampled_from([b"a=0", b"a=1", b"b", b"c", b"", b"\xff"]), max_size=5),
        strategies.sampled_from([b"\n", b"\r\n"]),
        strategies.booleans(),
        strategies.lists(strategies.sampled_from(steps), min_size=1, max_size=3),
    )
    def check(texts, end, ended, chosen):
        content = end.join([b"top", *texts, b"last"]) + end * ended
        assert undone(content, *chosen) == content

    check()


@pytest.mark.parametrize(
    ("before", "steps", "after"),
    [
        pytest.param(b"a\n", [line(b"x"), (b"x\n", b"x\nb\n")], b"a\nb\n", id="line-added-after-ours"),
        pytest.param(b"k=0\n", [line(b"k=1", "^k"), (b"k=1", b"k=9")], b"k=9\n", id="ours-changed-by-another"),
        pytest.param(b"a\nx\nb\n", [line(b"x", present=False), (b"a\n", b"0\na\n")], b"0\na\nx\nb\n", id="moved"),
        pytest.param(b"k=0\n", [line(b"k=1", "^k"), line(b"k=2", "^k"), (b"2", b"1")], b"k=0\n", id="rolled-back"),
        pytest.param(b"a\n", [line(b"x"), (b"x\n", b"x\nb\nx\n")], b"a\nb\nx\n", id="same-line-below"),
        pytest.param(b"a\n", [line(b"x"), (b"a\n", b"b\nx\na\nc\n")], b"b\nx\na\nc\n", id="same-line-above"),
        pytest.param(b"a\n", [line(b"x"), (b"a\n", b"b\nc\n")], b"b\nc\n", id="anchor-gone"),
        pytest.param(b"a\n", [block(b"x"), block(b"y"), (b"a\n", b"b\n")], b"b\n", id="block"),
        pytest.param(b"a: 1\n", [merged("yaml", "a: 2"), (b"2", b"3")], b"a: 3\n", id="key-changed-by-another"),
        pytest.param(b"", [merged("yaml", "m: {a: 1}"), (b"a: 1", b"a: 1\n  b: 2")], b"m:\n  b: 2\n", id="shared-map"),
    ],
)
def test_what_others_wrote_later_stays(undone, before, steps, after):
    assert undone(before, *steps) == after


@pytest.mark.parametrize(
    ("name", "before", "fragments"),
    [
        (
            "yaml",
            "# top\na: 'x' # why\nm:\n  l:\n    - 1\n  e: {}\n",
            ["a: y\nm: {l: [2], n: {d: 1}}", "m: {e: {k: 1}}"],
        ),
        ("yaml", "a: 1\nt: |\n  two\n  lines\nz: 0\n", ["a: {b: 1}\nt: x", "a: {c: 2}"]),
        ("json", '{\n  "a": [1, 2],\n  "m": {\n    "k": null\n  }\n}\n', ['{"a": [3], "m": {"k": 1, "n": {"d": 1}}}']),
        (
            "toml",
            "v = 2 # why\n\n[p.\"a.b\"]\n  s = 'x'\n",
            ['v = 3\n[p."a.b"]\ns = "y"\nn = 1', "[q.r]\nk = 1\nl = 2"],
        ),
    ],
)
def test_merged_keys_return_to_their_earlier_values_or_go(undone, name, before, fragments):
    assert undone(before.encode(), *(merged(name, each) for each in fragments)).decode() == before
    emptied = undone(before.encode(), merged(name, before, absent=True))
    assert merge.parse(name, emptied, "/f").data == merge.parse(name, before.encode(), "/f").data


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        (b"hunter2\n", line(b"hunter2", present=False)),
        (b"# BEGIN keel m\nhunter2\n# END keel m\n", block(b"rotated")),
        (json.dumps({"k": "hunter2"}).encode(), merged("json", '{"k": "hunter2"}', absent=True)),
    ],
)
def test_what_may_be_the_secret_itself_is_not_kept_and_the_revert_says_so(undone, before, edit):
    assert undone(before, edit, sensitive=True) == edit[1](before)
    assert ("hunter2" in undone.stored, "was not kept" in undone.kept[0]) == (False, True)
