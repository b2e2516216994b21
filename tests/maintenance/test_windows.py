from datetime import UTC, datetime

import pytest

from keel.api.v1.maintenance import Maintenance
from keel.maintenance.windows import Calendar, Opening


def utc(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=UTC)


def window(start, duration, zone="UTC", *days, **more):
    return {"start": start, "duration": duration, "timeZone": zone, "days": list(days), **more}


BERLIN, WEEKEND = "Europe/Berlin", window("22:00", "6h", "UTC", "Sat", "Sun")


# 2026-01-03 is a Saturday. Berlin skips 02:00 to 03:00 on 03-29, and repeats it on 10-25.
@pytest.mark.parametrize(
    ("windows", "now", "start", "not_after"),
    [
        pytest.param([WEEKEND], "01-01 12:00", "01-03 22:00", "01-04 03:45", id="before"),
        pytest.param([WEEKEND], "01-05 03:44", "01-04 22:00", "01-05 03:45", id="days-name-the-start"),
        pytest.param([WEEKEND], "01-05 03:45", "01-10 22:00", "01-11 03:45", id="too-late-for-a-reboot"),
        pytest.param([window("00:00", "160h", "UTC", "Sat")], "01-09 12:00", "01-03 00:00", "01-09 15:45", id="long"),
        pytest.param(
            [window("10:00", "1h"), window("11:00", "1h")], "01-01 10:50", "01-01 10:00", "01-01 11:45", id="touching"
        ),
        pytest.param([window("22:00", "1h", BERLIN)], "03-28 12:00", "03-28 21:00", "03-28 21:45", id="winter"),
        pytest.param([window("22:00", "1h", BERLIN)], "03-29 12:00", "03-29 20:00", "03-29 20:45", id="summer"),
        pytest.param([window("02:30", "1h", BERLIN)], "03-28 12:00", "03-29 01:00", "03-29 01:45", id="skipped"),
        pytest.param([window("02:30", "30m", BERLIN)], "10-24 12:00", "10-25 00:30", "10-25 00:45", id="repeated"),
        pytest.param([window("02:30", "30m", BERLIN)], "10-25 01:30", "10-26 01:30", "10-26 01:45", id="only-once"),
        pytest.param([window("22:00", "6h", BERLIN)], "10-24 12:00", "10-24 20:00", "10-25 01:45", id="elapsed-time"),
        pytest.param(
            [window("02:15", "1h", "Australia/Lord_Howe")], "10-03 00:00", "10-03 15:30", "10-03 16:15", id="half-a-gap"
        ),
        pytest.param(
            [window("01:00", "1h", "Pacific/Kiritimati", "Sun")], "01-03 00:00", "01-03 11:00", "01-03 11:45", id="east"
        ),
    ],
)
def test_a_window_opens_at_its_wall_time_and_ends_a_reboot_early(windows, now, start, not_after):
    opening = Calendar(Maintenance(windows=windows), utc(now)).opening({})
    assert opening == Opening(utc(start), utc(not_after))
    assert opening.includes(utc(now)) == (start <= now)


def test_a_window_is_only_for_the_nodes_that_it_selects():
    settings = Maintenance(windows=[window("10:00", "1h", nodeSelector={"matchLabels": {"pool": "a"}})])
    calendar = Calendar(settings, utc("01-01 00:00"))
    assert (calendar.opening({"pool": "a"}).start, calendar.opening({"pool": "b"})) == (utc("01-01 10:00"), None)
