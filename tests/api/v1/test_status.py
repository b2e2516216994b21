from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keel.api.v1 import status
from keel.api.v1.status import NodeEntry


def stored(entry):
    return {"status": {"nodes": {"a": entry}}}


def test_an_entry_is_written_under_the_specs_names_in_whole_utc_seconds():
    time = datetime.fromisoformat("2026-10-15T14:00:00.9+02:00")
    entry = NodeEntry(last_run_time=time, last_result="success", phase=status.Phase.APPLIED, node_uid="u")
    assert entry.to_json() == {
        "lastRunTime": "2026-10-15T12:00:00Z",
        "lastResult": "success",
        "changed": False,
        "observedGeneration": 0,
        "restartPending": False,
        "message": "",
        "phase": "Applied",
        "reason": "",
        "revision": "",
        "nodeUID": "u",
    }


def test_an_entry_from_a_later_release_is_still_read():
    entry = status.entry_of(stored({"phase": "Later", "later": 1, "restartPending": True}), "a")
    assert entry == NodeEntry(phase="Later", restart_pending=True)


@pytest.mark.parametrize(
    "raw", [{}, {"status": None}, {"status": {"nodes": []}}, stored(7), stored({"lastRunTime": "noon"})], ids=str
)
def test_an_unreadable_entry_counts_as_none(raw):
    assert status.entry_of(raw, "a") is None


@pytest.mark.parametrize(
    ("text", "line"),
    [
        pytest.param(" a\r\n\tb ", "a b", id="white-space"),
        pytest.param("a\x1b\udcff", r"a\x1b\udcff", id="unprintable"),
        pytest.param("a" * 512, "a" * 512, id="just-fits"),
        pytest.param("é" * 257, "é" * 254 + "...", id="cut-between-characters"),
    ],
)
def test_a_message_keeps_what_fits_on_one_line(text, line):
    assert status.one_line(text) == line


@given(st.text(), st.integers(1, 200))
def test_a_message_is_one_line_of_at_most_512_bytes(text, repeats):
    line = status.one_line(text * repeats)
    assert len(line.encode()) <= 512
    assert len(line.splitlines()) <= 1
