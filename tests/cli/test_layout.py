import shlex

import pytest
import wcwidth
from hypothesis import given, settings
from hypothesis import strategies as st

from keel.cli import layout

NODE = "ip-10-120-133-201.eu-central-1.compute.internal"
HEADS = ["NODE", "STATE", "REASON", "LAST-RUN", "MESSAGE"]


def lines(heads, rows, width=80):
    return [line for block in layout.table(heads, rows, width) for line in block]


@pytest.mark.parametrize("text", ["plain", "設定ファイル", "cafe\u0301", "한국어", "\U0001f680", "a\u200bb"])
def test_text_is_as_wide_as_a_terminal_makes_it(text):
    assert layout.cells(text) == wcwidth.wcswidth(text)


@pytest.mark.parametrize(
    ("text", "wrapped"),
    [
        pytest.param("aaaa bbbb cccc dddd eeee", ["x: aaaa bbbb cccc", "   dddd eeee"], id="hangs"),
        pytest.param("on node-pool-a-with-gpu", ["x: on", "node-pool-a-with-gpu"], id="a-name-takes-the-indent"),
        pytest.param(f"{NODE} failed", [f"x: {NODE}", "   failed"], id="a-name-wider-than-the-screen"),
        pytest.param("so write {{ .A | b }}", ["x: so write", "   {{ .A | b }}"], id="template"),
        pytest.param("1 failed now, 2 waiting", ["x: 1 failed now,", "   2 waiting"], id="number-and-noun"),
        pytest.param("設定" * 6, ["x: " + "設定" * 4, "   " + "設定" * 2], id="no-spaces"),
        pytest.param("a\nb", ["x: a", "   b"], id="own-lines"),
        pytest.param("See then: keel doctor", ["x: See then:", "     keel doctor"], id="command"),
    ],
)
def test_a_message_wraps_at_words(text, wrapped):
    assert layout.wrap(text, 20, "x: ", "   ") == wrapped


@pytest.mark.parametrize("name", ["containerd-registry-mirrors", f"'{'a b ' * 12}'", f'--file="{"a - " * 12}"'])
def test_a_wrapped_command_can_be_pasted(name):
    command = f"keel logs --since 24h {name} -n platform --node {NODE}"
    _, *shown = layout.wrap(f"Read it with: {command}", 80, "note: ", " " * 6)
    assert max(map(len, shown)) <= 80
    assert shlex.split("\n".join(shown).replace("\\\n", "")) == shlex.split(command)


def test_a_message_wraps_in_its_column_if_there_is_room():
    assert lines(["NODE", "MESSAGE"], [["設定", "word " * 8 + "end"], ["cafe\u0301", "short"]], 40) == [
        "NODE  MESSAGE",
        "設定  word word word word word word word",
        "      word end",
        "cafe\u0301  short",
    ]


def test_what_does_not_fit_goes_below_and_is_said_once():
    rows = [
        [NODE, "failed", "DiskFull", "5m", "the disk is full"],
        *[[NODE, "waiting", "AwaitingAdmission", "3d", "It waits for a slot."]] * 2,
    ]
    assert lines(HEADS, rows) == [
        f"{'NODE':47}  STATE    LAST-RUN",
        f"{NODE}  failed   5m",
        "    DiskFull: the disk is full",
        f"{NODE}  waiting  3d",
        f"{NODE}  waiting  3d",
        "    These 2: AwaitingAdmission: It waits for a slot.",
    ]


def test_one_long_name_costs_the_other_rows_nothing():
    rows = [["n" * 75, "file", "applied"], *[["motd", "file", "applied"]] * 5]
    assert lines(["NAME", "TYPE", "STATE"], rows)[:4] == [
        "NAME  TYPE  STATE",
        "n" * 75,
        "      file  applied",
        "motd  file  applied",
    ]


WORDS = st.text("abc設", min_size=1, max_size=10)
ROWS = st.tuples(st.text("xyz.-", min_size=2, max_size=40), WORDS, WORDS, WORDS, st.lists(WORDS).map(" ".join))


@settings(max_examples=60)
@given(st.lists(ROWS, min_size=1, max_size=6), st.integers(40, 120))
def test_every_table_fits_and_loses_nothing(rows, width):
    shown = lines(HEADS, rows, width)
    assert max(map(wcwidth.wcswidth, shown)) <= width
    for name, *others in rows:
        assert name in " ".join(shown).split()
        assert all(cell.replace(" ", "") in "".join(shown).replace(" ", "") for cell in others)
