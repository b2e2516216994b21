"""Taking an edit out of a file's bytes."""

import dataclasses
import functools
import json
import os
import random
import weakref

import hypothesis
import pytest
from hypothesis import strategies

from keel.builtin import block as block_type
from keel.builtin import config_merge
from keel.builtin import line as line_type
from keel.builtin.config_merge import keys, merge
from keel.builtin.shared import edits
from keel.builtin.shared.edits import writes
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.state import originals, revert_notes
from keel.state.revert_record import NewOwner, Role
from tests.builtin import test_config_merge
from tests.builtin.kernel_support import AWKWARD

SEEDS = 40
THEIRS = b"# BEGIN keel m\ntheirs\n# END keel m\n"


REVERTS = {"line": line_type.revert, "block": block_type.revert, "key": config_merge.revert}


def line(wanted, match="", present=True, before=""):
    edit = line_type.LineEdit(wanted, match, present, before, "/f")
    return edit, edit.apply


def block(content, present=True, marker=b"m", before=""):
    edit = block_type.BlockEdit(marker, before, content, present, "/f")
    return edit, edit.apply


def merged(name, fragment, absent=False):
    edit = keys.KeysEdit("/f", fragment.encode(), format_name=name, absent=absent)
    return edit, edit.apply


def attach(monkeypatch, path):
    """A module's process would end, and so close the descriptor."""
    monkeypatch.setattr(revert_notes, "current", notes := revert_notes.NotesFile())
    notes.attach(str(path))
    weakref.finalize(notes, os.close, notes._file[0])


@pytest.fixture(autouse=True)
def _unsynced(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


@pytest.fixture
def reverted(tmp_path, monkeypatch):
    """Make each step, which is an edit or another writer's replacement, and return the file after the revert.

    No copy of the file is saved, so the edits are reverted one by one.
    """

    def run(content, *steps, sensitive=False, damage=(b"", b"")):
        secrets = revert_notes.secrets_of([b"hunter2"] * sensitive)
        (notes := tmp_path / "notes").write_bytes(
            revert_notes.RevertNotes(sensitive=sensitive, secrets=secrets).encode()
        )
        attach(monkeypatch, notes)
        for first, second in steps:
            new = content.replace(first, second) if isinstance(first, bytes) else second(content)
            if new != content and not isinstance(first, bytes):
                first.keep("/f", content)
            content = new
        (tmp_path / "f").write_bytes(content)
        revert_notes.current.data, done = (
            revert_notes.decode(notes.read_bytes().replace(*damage)),
            Report(tmp_path),
        )
        edits.revert(done, REVERTS)
        first_try = (tmp_path / "f").read_bytes()
        edits.revert(done, REVERTS)
        assert (tmp_path / "f").read_bytes() == first_try
        run.kept, run.stored = done.kept, notes.read_text()
        return first_try

    return run


def test_awkward_text_survives_a_round_trip(reverted):
    for name in AWKWARD.keys() - {"nul", "mixed-line-endings"}:
        each = AWKWARD[name]
        for edit in (line(b"ours"), line(b"ours", "."), line(b"ours", ".", present=False), block(b"ours")):
            assert reverted(each.encode(), edit) == each.encode(), name


def test_edits_that_nobody_else_follows_are_reverted_byte_for_byte(reverted):
    steps = [line(b"a=1", "^a"), line(b"a=2", "^a"), line(b"a=3", "^a="), line(b"b", present=False), block(b"x")]

    @hypothesis.given(
        strategies.lists(strategies.sampled_from([b"a=0", b"a=1", b"b", b"c", b"", b"\xff"]), max_size=5),
        strategies.sampled_from([b"\n", b"\r\n"]),
        strategies.booleans(),
        strategies.lists(strategies.sampled_from(steps), min_size=1, max_size=3),
    )
    def check(texts, end, ended, chosen):
        content = end.join([b"top", *texts, b"last"]) + end * ended
        assert reverted(content, *chosen) == content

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
        pytest.param(b"x\nM\n", [line(b"x", present=False), line(b"x"), (b"M", b"N")], b"x\nN\n", id="out-then-in"),
        pytest.param(b"k=0\nM\nk=0\n", [line(b"k=1", "^k", before="M")], b"k=0\nM\nk=0\n", id="old-line-also-below"),
        pytest.param(b"a\nM\nx\n", [line(b"x", before="M"), (b"a\nx", b"a")], b"a\nM\nx\n", id="only-theirs-is-left"),
        pytest.param(THEIRS + b"M\n", [block(b"x", False), block(b"x")], THEIRS + b"M\n", id="block-out-then-in"),
        pytest.param(b"M\n" + THEIRS, [block(b"x", before="M")], b"M\n" + THEIRS, id="block-moved"),
        pytest.param(b'{"a": 1}', [merged("yaml", "a: x\nb: z"), (b"{", b'{"c": 1, ')], b'{"c": 1, "a": 1}', id="json"),
        pytest.param(b'{"a": [1]}', [merged("yaml", "a: 2"), (b'{"a": 2}', b"a: 2\n")], b"a: [1]\n", id="json-no-more"),
        pytest.param(b"a: 1\n", [merged("yaml", "a: 2"), (b"2", b"3")], b"a: 3\n", id="key-changed-by-another"),
        pytest.param(b"", [merged("yaml", "m: {a: 1}"), (b"a: 1", b"a: 1\n  b: 2")], b"m:\n  b: 2\n", id="shared-map"),
    ],
)
def test_what_others_wrote_later_stays(reverted, before, steps, after):
    assert reverted(before, *steps) == after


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
def test_merged_keys_return_to_their_earlier_values_or_go(reverted, name, before, fragments):
    assert reverted(before.encode(), *(merged(name, each) for each in fragments)).decode() == before
    emptied = reverted(before.encode(), merged(name, before, absent=True))
    assert merge.parse(name, emptied, "/f").data == merge.parse(name, before.encode(), "/f").data


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        (b"hunter2\n", line(b"hunter2", present=False)),
        (b"a\nhunter2,admin\n", line(b"x", "hunter2", present=False)),
        (b'{"k": ["hunter2", 1]}', merged("json", '{"k": ["hunter2"]}')),
        (b'{"hunter2": 1}', merged("json", '{"hunter2": 0}', absent=True)),
        (b"# BEGIN keel m\nhunter2\n# END keel m\n", block(b"rotated")),
        (json.dumps({"k": "hunter2"}).encode(), merged("json", '{"k": "hunter2"}', absent=True)),
    ],
)
def test_what_may_be_the_secret_itself_is_not_kept_and_the_revert_says_so(reverted, before, edit):
    assert reverted(before, edit, sensitive=True) == edit[1](before)
    assert ("hunter2" in reverted.stored, "was not kept" in reverted.kept[0]) == (False, True)


@pytest.mark.parametrize(
    ("name", "before", "fragment"),
    [
        ("json", '{"a": 1}', '{"hunter2": {"role": "admin"}}'),
        ("json", '{"a": {"hunter2": [1]}}', '{"a": {"hunter2": 2}}'),
        ("yaml", "a:\n  hunter2:\n    - 1\n", "a: {hunter2: 2, aHVudGVyMg: 3}"),
        ("toml", "[hunter2]\nk = 'x'\n", "hunter2.k = 2"),
    ],
)
def test_a_key_from_a_secret_is_in_no_note_and_is_still_reverted(reverted, name, before, fragment):
    assert reverted(before.encode(), merged(name, fragment), sensitive=True).decode() == before
    assert ("hunter2" in reverted.stored, "aHVudGVyMg" in reverted.stored, reverted.kept) == (False, False, [])


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        (b"k=vendor\n", line(b"k=1", "k")),
        (THEIRS.replace(b"theirs", b"vendor"), block(b"x")),
        (b"k: vendor\n", merged("yaml", "k: 1")),
    ],
)
def test_damaged_text_in_a_note_is_not_put_back(reverted, before, edit):
    assert reverted(before, edit, damage=(b"vendor", b"vandal")) == edit[1](before)
    assert "damaged" in reverted.kept[0]


@pytest.mark.parametrize("edit", [line(b"x"), line(b"a", present=False), block(b"x"), merged("yaml", "b: 1")])
@pytest.mark.parametrize(
    ("save", "cause"),
    [(lambda text: text.replace(b"\n", b"\r"), "CR alone"), (lambda text: text.decode().encode("utf-16"), "UTF-16")],
)
def test_a_revert_refuses_a_file_that_is_no_longer_lines_of_text(reverted, edit, save, cause):
    before = b"a: 1\n" if isinstance(edit[0], keys.KeysEdit) else b"a\nb\nc\n"
    with pytest.raises(KeelError, match=cause):
        reverted(before, edit, (edit[1](before), save(edit[1](before))))


class Configs:
    """Configs that edit one file, with their records as the agent keeps them."""

    def __init__(self, root, monkeypatch, content):
        root.mkdir()
        self.file, self.store, self._monkeypatch = root / "f", originals.Originals(root), monkeypatch
        self.file.write_bytes(content)

    def apply(self, key, step):
        (edit, change), old, record = step, self.file.read_bytes(), self.store.read(key)
        role = record.roles.setdefault("type", Role(changed=True, reverts=True))
        notes = self._attach(record)
        edit.want("/f")
        if (new := change(old)) != old:
            writes.keep("/f", old, new)
            edit.keep("/f", old)
            self.file.write_bytes(new)
        role.notes, record.wants = revert_notes.decode(revert_notes.current.data.encode()).notes, notes.wants
        self.store.write(record)

    def revert(self, key):
        record = self.store.read(key)
        new_owners = [
            NewOwner(other, ["/f"], [], self.store.read(other).wants) for other in self.store.configs() if other != key
        ]
        self.store.hand_over(record, new_owners)
        if record.roles:
            self._attach(record)
            edits.revert(Report(self.file.parent), REVERTS)
            self.store.pass_on_writes(record, "type")
        self.store.write(dataclasses.replace(record, roles={}))
        self.store.release(key, {})
        return self.file.read_bytes()

    def _attach(self, record):
        notes = self.store.create(record.config) / originals.NOTES_FILE
        notes.write_bytes(revert_notes.RevertNotes(notes=record.roles["type"].notes).encode())
        attach(self._monkeypatch, notes)
        return revert_notes.current.data


def random_text_edits(chance):
    texts = [b"a=0", b"a=1", b"b", b"M", b"", b"\xff"]
    content = chance.choice([b"\n", b"\r\n"]).join(chance.choices(texts, k=chance.randrange(7)))

    def step():
        options = {"present": chance.random() < 0.6, "before": chance.choice(["", "M"])}
        if chance.random() < 0.3:
            return block(chance.choice(texts), marker=chance.choice([b"m", b"n"]), **options)
        return line(chance.choice([b"a=1", b"a=2", b"b"]), chance.choice(["", "^a", "=0"]), **options)

    return chance.choice([b"", b"\xef\xbb\xbf"]) + content, step


def random_merges(name, chance):
    def value(depth):
        if depth and chance.random() < 0.5:
            return data(depth - 1)
        return chance.choice([1, 2.5, True, "x, #y", "two\nlines\n", [], [1, 2], [{"a": 1}]])

    def data(depth):
        return {key: value(depth) for key in chance.sample(["a", "b", "c.d", "e"], chance.randrange(4))}

    def written():
        return chance.choice(test_config_merge.WRITERS[name])(data(2))

    return written().encode(), lambda: merged(name, written(), absent=chance.random() < 0.3)


MAKERS = {"text": random_text_edits} | {name: functools.partial(random_merges, name) for name in merge.FORMATS}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_file_that_only_configs_wrote_gets_its_original_bytes_in_any_order(tmp_path, monkeypatch, kind):
    for seed in range(SEEDS):
        chance = random.Random(seed)
        content, step = MAKERS[kind](chance)
        node = Configs(tmp_path / str(seed), monkeypatch, content)
        for key in chance.choices("abc", k=chance.randint(1, 5)):
            node.apply(key, step())
        for key in chance.sample(node.store.configs(), len(node.store.configs())):
            node.revert(key)
        assert node.file.read_bytes() == content, seed


@pytest.mark.parametrize("name", merge.FORMATS)
def test_a_merge_that_is_reverted_key_by_key_gives_the_original_data(reverted, name):
    for seed in range(SEEDS):
        content, step = random_merges(name, random.Random(seed))
        assert merge.parse(name, reverted(content, step()), "/f").data == merge.parse(name, content, "/f").data, seed


def test_the_saved_bytes_never_take_out_what_a_person_or_another_config_wrote(tmp_path, monkeypatch):
    node = Configs(tmp_path / "node", monkeypatch, b"top")
    for key in "abc":
        node.apply(key, line(key.encode()))
    node.store.release("b", {"a": ["/f"], "c": ["/f"]})
    assert node.revert("a") == b"top\nb\nc\n"
    assert node.revert("c") == b"top\nb\n"

    node.apply("a", line(b"a"))
    node.file.write_bytes(b"by hand\n" + node.file.read_bytes())
    node.apply("a", line(b"again"))
    assert node.revert("a") == b"by hand\ntop\nb\n"


def test_a_file_gets_its_original_bytes_after_a_later_revision_was_rolled_back(tmp_path, monkeypatch):
    node = Configs(tmp_path / "node", monkeypatch, content := b"a: [1,\n    2] # why\nb: 0")
    node.apply("a", merged("yaml", "a: {k: 1}"))
    good = node.file.read_bytes()
    node.apply("a", merged("yaml", "a: {k: 2}"))
    node.file.write_bytes(good)
    assert node.revert("a") == content


def test_a_damaged_copy_of_an_edited_file_is_not_installed(tmp_path, monkeypatch):
    node = Configs(tmp_path / "node", monkeypatch, b"k=0\n")
    node.apply("a", line(b"k=1", "k"))
    (node.store.directory("a") / revert_notes.sha256(b"k=0\n")).write_bytes(b"")
    assert node.revert("a") == b"k=0\n"
