import contextlib
import json
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keel.api.validation import duration

GO_ANSWERS = [
    json.loads(line) for line in (Path(__file__).parents[2] / "data/durations.jsonl").read_text().splitlines()
]
PIECES = st.sampled_from([*"0123456789.+- ", "ns", "us", "ms", "s", "m", "h", "d", "9223372036854775808"])


@pytest.mark.parametrize("case", GO_ANSWERS, ids=lambda case: ascii(case["input"]))
def test_durations_parse_as_in_go(case):
    if case.get("error"):
        with pytest.raises(duration.DurationError):
            duration.parse_nanoseconds(case["input"])
    else:
        assert duration.parse_nanoseconds(case["input"]) == case["nanoseconds"]


@given(st.text() | st.lists(PIECES).map("".join))
def test_any_text_parses_to_an_int64_or_raises_a_duration_error(text):
    with contextlib.suppress(duration.DurationError):
        assert -(2**63) <= duration.parse_nanoseconds(text) < 2**63


@given(st.timedeltas(timedelta(microseconds=1), timedelta(hours=2562047)))
def test_a_formatted_duration_parses_back(span):
    assert duration.parse_positive(duration.format(span)) == span


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (600, "10m"), (5400, "1h30m"), (10, "10s"), (-0.5, "-0.5s")])
def test_format_leaves_out_zero_parts(seconds, text):
    assert duration.format(timedelta(seconds=seconds)) == text


def test_a_positive_duration_never_rounds_to_zero():
    assert duration.parse_positive("1ns") == timedelta(microseconds=1)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("1d", "write 24h."),
        ("1.5d", "write 36h."),
        ("1w2d", "write 216h."),
        ("10 minutes", "write 10m."),
        ("1H 30M", "write 1h30m."),
        ("10", "such as 10m"),
        ("0s", "Use a positive duration"),
        ("-1m", "Use a positive duration"),
        pytest.param("9" * 5000 + "h", "at most 2562047h", id="thousands-of-digits"),
    ],
)
def test_a_refusal_says_what_to_write(text, fix):
    with pytest.raises(duration.DurationError) as raised:
        duration.parse_positive(text)
    assert fix in raised.value.message
